#include "cgroups/cgroup.h"
#include "cgroups/parse.h"
#include "tests/unit/support.h"

namespace podcost::cgroups {
namespace {

constexpr Bytes kMiB = 1 << 20;  // cgroups/ counts in plain numbers

const StringMap kV2Files = {
    {"/cgroup.controllers", "cpuset cpu io memory pids\n"},
    {"/c/cpu.stat",
     "usage_usec 2503117\nuser_usec 2000000\nsystem_usec 503117\ncore_sched.force_idle_usec 0\nnr_periods 120\n"
     "nr_throttled 30\nthrottled_usec 450000\nnr_bursts 0\nburst_usec 0\n"},
    {"/c/cpu.pressure",
     "some avg10=1.50 avg60=0.31 avg300=0.06 total=812345\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=700001\n"},
    {"/c/memory.pressure",
     "some avg10=0.00 avg60=0.00 avg300=0.00 total=99\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=77\n"},
    {"/c/memory.current", "104857600\n"},
    {"/c/memory.max", "268435456\n"},
    {"/c/memory.peak", "125829120\n"},
    {"/c/memory.events", "low 0\nhigh 0\nmax 41\noom 1\noom_kill 3\noom_group_kill 1\n"},
    {"/c/memory.stat",
     "anon 41943040\nfile 60817408\nkernel 2097152\nkernel_stack 65536\npagetables 262144\nsec_pagetables 0\n"
     "percpu 0\nsock 4096\nvmalloc 0\nshmem 8388608\nfile_mapped 4096\nfile_dirty 0\nanon_thp 2097152\n"
     "shmem_thp 0\ninactive_anon 50331648\nactive_anon 0\ninactive_file 31457280\nactive_file 20971520\n"
     "unevictable 0\nslab_reclaimable 1634304\nslab_unreclaimable 131072\nslab 1765376\npgfault 12001\n"}};

const StringMap kV1Files = {
    {"/cpu,cpuacct/c/cpuacct.usage", "2503117999\n"},
    {"/cpu,cpuacct/c/cpu.stat", "nr_periods 120\nnr_throttled 30\nthrottled_time 450000000\n"},
    {"/memory/c/memory.usage_in_bytes", "104857600\n"},
    {"/memory/c/memory.limit_in_bytes", "268435456\n"},
    {"/memory/c/memory.max_usage_in_bytes", "125829120\n"},
    {"/memory/c/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n"},
    {"/memory/c/memory.stat",
     "cache 0\nrss 0\nrss_huge 0\nshmem 0\ninactive_file 0\nactive_file 0\nhierarchical_memory_limit 268435456\n"
     "total_cache 60817408\ntotal_rss 41943040\ntotal_rss_huge 2097152\ntotal_shmem 8388608\n"
     "total_inactive_anon 50331648\ntotal_inactive_file 31457280\ntotal_active_file 20971520\n"}};

struct CgroupFiles : Folder {
  explicit CgroupFiles(const StringMap& files) {
    for (const auto& [name, text] : files) write(name, text);
  }
  Hierarchy hierarchy() const { return hierarchy_under(path()).value(); }
  Cgroup open() const { return Cgroup::open(hierarchy(), "/c").value(); }
};

TEST(CgroupRead, WhatIsInSwapIsNeedAndCountsOnce) {
  StringMap v1 = kV1Files, v2 = kV2Files;
  v1["/memory/c/memory.stat"] += "total_swap 20971520\n";
  v2["/c/memory.stat"] += "swapcached 4194304\npgscan 7000\n";
  v2["/c/memory.swap.current"] = "25165824\n";
  for (const StringMap& files : {v1, v2}) EXPECT_EQ(CgroupFiles(files).open().read().value().need / kMiB, 68);
}

TEST(CgroupRead, BothVersionsGiveTheSameUsage) {
  for (const StringMap& files : {kV1Files, kV2Files}) {
    const CgroupFiles root(files);
    SCOPED_TRACE(root.hierarchy().version);
    const Usage usage = root.open().read().value();
    EXPECT_EQ(usage.cpu, 2503117us);
    EXPECT_EQ(usage.throttled, 450ms);
    EXPECT_EQ(usage.periods, 120);
    EXPECT_EQ(usage.throttled_periods, 30);
    EXPECT_EQ(usage.current, 100 * kMiB);
    EXPECT_EQ(usage.working_set, 70 * kMiB);
    EXPECT_EQ(usage.anonymous, 40 * kMiB);
    EXPECT_EQ(usage.need / kMiB, 48) << "tmpfs files count, and page cache does not";
    EXPECT_EQ(usage.limit, 256 * kMiB);
    EXPECT_EQ(usage.peak, 120 * kMiB);
    EXPECT_EQ(usage.kills.processes, 3);
    EXPECT_EQ(read_kills(root.hierarchy(), "/c").value().processes, 3);
    EXPECT_EQ(read_limit(root.hierarchy(), "/c"), 256 * kMiB);
  }
}

void add_leaf(const CgroupFiles& root, const std::string& limit) {
  root.write("/c/container/memory.max", limit);
  root.write("/c/container/cpu.stat", "usage_usec 2503000\nnr_periods 200\nnr_throttled 20\nthrottled_usec 900000\n");
}

TEST(CgroupRead, CrunsLeafGivesTheLimitAndTheThrottlingThoughItAppearsLater) {
  const CgroupFiles root(kV2Files);
  root.write("/c/memory.max", "max\n");
  root.write("/c/cpu.stat", "usage_usec 900\nnr_periods 0\nnr_throttled 0\nthrottled_usec 0\n");
  Cgroup cgroup = root.open();
  const Usage before = cgroup.read().value();
  EXPECT_FALSE(before.limit);

  add_leaf(root, "134217728\n");
  root.write("/c/cpu.stat", "usage_usec 2503117\nnr_periods 0\nnr_throttled 0\nthrottled_usec 0\n");
  const Usage stirred = cgroup.read_since(before).value();
  for (const Usage& usage : {stirred, cgroup.read_since(stirred).value(), cgroup.read().value()}) {
    EXPECT_EQ(usage.limit, 128 * kMiB);
    EXPECT_EQ(usage.periods, 200);
    EXPECT_EQ(usage.throttled_periods, 20);
    EXPECT_EQ(usage.throttled, 900ms);
    EXPECT_EQ(usage.cpu, 2503117us);
  }
  root.write("/c/container/memory.max", "");
  EXPECT_FALSE(cgroup.read()) << "a leaf that has gone is not a limit that was lifted";
}

TEST(CgroupRead, ALateLeafIsFoundWithinAsManyReadsAgainOrOnceTheContainerHasRun) {
  for (const bool has_run : {false, true}) {
    const CgroupFiles root(kV2Files);
    root.write("/c/memory.max", "max\n");
    root.write("/c/cpu.stat", "usage_usec 900\n");
    Cgroup cgroup = root.open();
    for (int read = 0; read < 20; ++read) ASSERT_FALSE(cgroup.read().value().limit);

    add_leaf(root, "134217728\n");
    if (has_run) root.write("/c/cpu.stat", "usage_usec 2503117\n");
    int misses = 0;
    while (misses < 100 && !cgroup.read().value().limit) ++misses;
    EXPECT_EQ(misses, has_run ? 0 : 11) << "a quiet container is looked into at its 16th read, and its 32nd";
  }
}

TEST(CgroupRead, WithLimitsOnTheCgroupAndOnItsLeafTheTighterCounts) {
  for (const auto& [leaf, expected] : {std::pair{"max\n", 256}, {"536870912\n", 256}, {"134217728\n", 128}}) {
    const CgroupFiles root(kV2Files);
    add_leaf(root, leaf);
    const Usage usage = root.open().read().value();
    EXPECT_EQ(usage.limit, expected * kMiB);
    EXPECT_EQ(usage.throttled_periods, 30);
    EXPECT_EQ(usage.throttled, 900ms);
  }
}

TEST(CgroupRead, V2HasPressureAndGroupKills) {
  const Usage usage = CgroupFiles(kV2Files).open().read().value();
  EXPECT_EQ(usage.cpu_stall, 812345us);
  EXPECT_EQ(usage.memory_stall, 99us);
  EXPECT_EQ(usage.kills.groups, 1);
}

TEST(CgroupRead, WhatAnOlderKernelLacksIsAbsentAndNotZero) {
  const CgroupFiles root(kV2Files);
  for (const char* file : {"/c/memory.peak", "/c/cpu.pressure", "/c/memory.pressure"}) root.remove(file);
  const Usage usage = root.open().read().value();
  EXPECT_FALSE(usage.peak || usage.cpu_stall || usage.memory_stall);
}

TEST(CgroupRead, NoLimitIsAbsentOnBothVersions) {
  EXPECT_FALSE(parse_limit("max\n"));
  EXPECT_FALSE(parse_limit("9223372036854771712\n"));
  EXPECT_FALSE(parse_limit("9223372036854710272\n"));  // with 64 KiB pages
}

TEST(CgroupRead, TheWorkingSetIsNeverNegative) {
  const CgroupFiles root(kV2Files);
  root.write("/c/memory.current", "4096\n");
  EXPECT_EQ(root.open().read().value().working_set, 0);
}

// A removed cgroup's descriptors give an error, for which an emptied file stands in. Once one fails, all later ones do.
TEST(CgroupRead, VanishingAtAnyPointOfAReadGivesAGap) {
  const std::vector<std::string> needed = {"cpuacct.usage",         "cpu.stat",    "memory.current",
                                           "memory.usage_in_bytes", "memory.stat", "memory.events",
                                           "memory.oom_control"};
  for (const StringMap& files : {kV1Files, kV2Files}) {
    for (const auto& [name, text] : files) {
      if (std::count(needed.begin(), needed.end(), name.substr(name.rfind('/') + 1)) == 0) continue;
      const CgroupFiles root(files);
      Cgroup cgroup = root.open();
      root.write(name, "");
      EXPECT_FALSE(cgroup.read()) << name;
    }
  }
}

TEST(CgroupRead, AnotherCgroupAtTheSamePathIsNotMistakenForIt) {
  const CgroupFiles root(kV2Files);
  Cgroup cgroup = root.open();
  root.write("/c/memory.current", "");
  root.remove("/c");
  for (const auto& [name, text] : kV2Files) root.write(name, text);
  EXPECT_FALSE(cgroup.read());
  EXPECT_TRUE(root.open().read());
}

TEST(CgroupRead, AMissingCgroupIsNamedInTheError) {
  const CgroupFiles root(kV2Files);
  EXPECT_THAT(error_of(Cgroup::open(root.hierarchy(), "/gone")), Says("/gone: No such file"));
  EXPECT_FALSE(read_kills(root.hierarchy(), "/gone"));
}

TEST(CgroupRead, TheShortReadSeesAllOnceTheCgroupStirs) {
  const CgroupFiles root(kV2Files);
  Cgroup cgroup = root.open();
  const Usage first = cgroup.read().value();
  EXPECT_EQ(cgroup.read_since(first).value().working_set, first.working_set);
  root.write("/c/memory.current", "115343360\n");
  root.write("/c/memory.events", "oom_kill 4\n");
  EXPECT_EQ(cgroup.read_since(first).value().working_set, 80 * kMiB);
  EXPECT_EQ(cgroup.read_since(first).value().kills.processes, 4);
}

TEST(CgroupRead, MalformedNumbersAreNotCounts) {
  for (const char* text : {"", "\n", "-1\n", "12 kB\n", "1.5\n", "99999999999999999999\n"}) {
    EXPECT_FALSE(parse_count(text)) << text;
  }
  EXPECT_FALSE(parse_stall("full avg10=0.00 total=5\n"));
  EXPECT_FALSE(parse_stall("some avg10=0.00\nfull total=5\n"));
}

}  // namespace
}  // namespace podcost::cgroups
