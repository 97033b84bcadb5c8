#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::sample {
namespace {

int64_t highest_peak(const WorkloadUsage& entry) {
  return *std::max_element(entry.peaks_mib.begin(), entry.peaks_mib.end());
}

void run_quietly(UsageAccumulator& accumulator, WallTime from, std::chrono::minutes time) {
  for (WallTime now = from; now < from + time; now += 1min) accumulator.add(kWeb, sample_of(100, 50, 1min), now);
}

// A spike and a kill at noon.
UsageAccumulator busy_accumulator() {
  UsageAccumulator accumulator = new_accumulator();
  accumulator.add(kWeb, sample_of(100, 900), kNoon);
  accumulator.add(kWeb, Kill{kNoon, "web-5d8f-abcde", "5a7c01fe5a7c", 1024 * kMiB}, kNoon);
  return accumulator;
}

TEST(UsageAccumulator, CountsAreCumulativeAcrossReports) {
  UsageAccumulator accumulator = new_accumulator();
  const Sample sample{.span = 1s, .millicores = 500, .periods = 10, .throttled_periods = 4, .cpu_stall = 30ms};
  accumulator.add(kWeb, sample, kNoon);
  const WorkloadUsage first = stored_report(accumulator, kNoon).workloads.at(0);
  accumulator.add(kWeb, sample, kNoon + 1s);
  accumulator.add(kWeb, sample_of(0, 1), kNoon + 2s);
  const WorkloadUsage second = stored_report(accumulator, kNoon + 2s).workloads.at(0);
  EXPECT_EQ(second.since_ms, first.since_ms);
  EXPECT_EQ(second.cpu_seconds.at(first.cpu_from), 2);
  EXPECT_EQ(second.cpu_seconds.at(0), 1);
  EXPECT_TRUE(second.periods == 20 && second.throttled_periods == 8 && second.cpu_stall == 60ms);
}

TEST(UsageAccumulator, AJobThatLivedAMomentIsInTheNextReportAndGoesAfterAnHour) {
  UsageAccumulator accumulator = new_accumulator();
  accumulator.add({"ci", "Job", "build-7", "main"}, sample_of(900, 30, 300ms), kNoon);
  const WorkloadUsage job = stored_report(accumulator, kNoon + 5min).workloads.at(0);
  EXPECT_EQ(job.workload.kind + "/" + job.workload.name, "Job/build-7");
  EXPECT_GT(sum_of(job.cpu_seconds), 0);
  EXPECT_EQ(stored_report(accumulator, kNoon + 60min).workloads.size(), 1U);
  EXPECT_EQ(stored_report(accumulator, kNoon + 70min).workloads.size(), 0U);
  EXPECT_EQ(accumulator.dropped(), 0);
}

TEST(UsageAccumulator, TooManyRunningWorkloadsDoNotDisplaceEachOtherAndAKillStillGetsIn) {
  UsageAccumulator accumulator = new_accumulator();
  const auto numbered = [](size_t number) { return Workload{"shop", "Pod", std::to_string(number), "main"}; };
  for (WallTime now = kNoon; now < kNoon + 3s; now += 1s) {
    for (size_t i = 0; i < kMaxEntries + 10; ++i) accumulator.add(numbered(i), sample_of(0, 1), now);
  }
  EXPECT_EQ(accumulator.dropped(), 30);
  accumulator.add(kWeb, Kill{kNoon, "web-5d8f-abcde", "5a7c01fe5a7c", kMiB}, kNoon + 2s);
  const Report report = stored_report(accumulator, kNoon + 2s);
  EXPECT_EQ(report.workloads.at(0).oom_kills, 1);
  for (size_t i = 1; i < report.workloads.size(); ++i) ASSERT_EQ(report.workloads[i].cpu_seconds.at(0), 3);
}

TEST(UsageAccumulator, PeaksAndKillsStayForAnHour) {
  UsageAccumulator accumulator = busy_accumulator();
  for (auto time = 0min; time < 75min; time += 5min) {
    run_quietly(accumulator, kNoon + time, 5min);
    const WorkloadUsage entry = stored_report(accumulator, kNoon + time + 5min).workloads.at(0);
    if (time == 60min) continue;
    EXPECT_EQ(highest_peak(entry), time < 60min ? 900 : 50) << time.count();
    EXPECT_EQ(entry.kills.size(), time < 60min ? 1U : 0U);
    EXPECT_EQ(entry.oom_kills, 1);
  }
}

TEST(UsageAccumulator, FailedWritesLoseNothingHoweverLongTheyFail) {
  UsageAccumulator accumulator = busy_accumulator();
  accumulator.add({"shop", "Job", "once", "main"}, sample_of(1, 1), kNoon);
  for (auto time = 0h; time < 5h; time += 1h) {
    run_quietly(accumulator, kNoon + time, 1h);
    accumulator.report({}, kNoon + time + 1h);
  }
  const Report report = stored_report(accumulator, kNoon + 5h);
  ASSERT_EQ(report.workloads.size(), 2U);
  EXPECT_EQ(highest_peak(report.workloads[0]), 900);
  EXPECT_EQ(report.workloads[0].kills.size(), 1U);
  EXPECT_EQ(sum_of(report.workloads[0].cpu_seconds), 5 * 3600 + 1);
  EXPECT_LE(report.workloads[0].peaks_mib.size(), 13U);
}

TEST(UsageAccumulator, AJumpOfTheWallClockEitherWayLosesNothing) {
  for (const auto jump : {24h * 365, 2h, -2h, -24h * 365}) {
    SCOPED_TRACE(jump.count());
    UsageAccumulator accumulator = new_accumulator();
    run_quietly(accumulator, kNoon - 30min, 30min);
    stored_report(accumulator, kNoon - 1s);
    accumulator.add(kWeb, sample_of(100, 900), kNoon);
    accumulator.add(kWeb, Kill{.time = kNoon}, kNoon);
    run_quietly(accumulator, kNoon + jump, 5min);
    const WorkloadUsage entry = stored_report(accumulator, kNoon + jump + 5min).workloads.at(0);
    EXPECT_EQ(highest_peak(entry), 900);
    EXPECT_EQ(entry.kills.size(), 1U);
    EXPECT_EQ(sum_of(entry.cpu_seconds), 35 * 60 + 1);
    EXPECT_LE(entry.peaks_mib.size(), 13U);
  }
}

TEST(UsageAccumulator, AfterAJumpBackOldPeaksStillLapse) {
  UsageAccumulator accumulator = busy_accumulator();
  stored_report(accumulator, kNoon);
  const WallTime earlier = kNoon - 24h * 365;
  for (auto time = 0min; time < 2h; time += 5min) {
    run_quietly(accumulator, earlier + time, 5min);
    stored_report(accumulator, earlier + time + 5min);
  }
  EXPECT_EQ(highest_peak(stored_report(accumulator, earlier + 2h).workloads.at(0)), 50);
}

TEST(UsageAccumulator, CountersThatBeginAgainAreToldApartEvenIfTheClockWentBack) {
  UsageAccumulator accumulator = busy_accumulator();
  const int64_t first = stored_report(accumulator, kNoon + 1min).workloads.at(0).since_ms;
  ASSERT_EQ(stored_report(accumulator, kNoon + 2h).workloads.size(), 0U);
  accumulator.add(kWeb, sample_of(1, 1), kNoon);
  EXPECT_NE(stored_report(accumulator, kNoon).workloads.at(0).since_ms, first);
}

TEST(UsageAccumulator, At250PodsAndAnyNumberOfJobsTheObjectStaysUnder256KiBAndCountsWhatIsDropped) {
  constexpr int kContainers = 500, kJobs = kMaxEntries - kContainers + 10;
  UsageAccumulator accumulator = new_accumulator();
  for (int i = 0; i < kContainers; ++i) {
    const Workload workload{"production-namespace", "ReplicaSet", repeated("n", 40) + std::to_string(i), "container"};
    accumulator.add(workload, sample_of(20, 2000, 100h), kNoon - 1h);
    accumulator.add(workload, sample_of(2000, 2000, 100h), kNoon);
  }
  accumulator.add({"ci", "Job", "killed", "main"}, Kill{.time = kNoon - 50min}, kNoon - 50min);
  for (int i = 1; i < kJobs; ++i)
    accumulator.add({"ci", "Job", std::to_string(i), "main"}, sample_of(900, 30), kNoon - 1min);

  const Report report = accumulator.report({}, kNoon);
  EXPECT_LT(kube::encode_report(report).size(), 254U << 10);
  EXPECT_GT(report.dropped, 0);
  EXPECT_EQ(report.dropped + std::ssize(report.workloads), kContainers + kJobs);
  const auto kept = [&](const std::string& what) {
    return std::count_if(report.workloads.begin(), report.workloads.end(),
                         [&](const WorkloadUsage& e) { return e.workload.kind == what || e.workload.name == what; });
  };
  EXPECT_EQ(kept("ReplicaSet"), kContainers);
  EXPECT_EQ(kept("killed"), 1);
}

TEST(UsageAccumulator, AFloodOfKillsIsCountedInFullAndListedInPart) {
  UsageAccumulator accumulator = new_accumulator();
  for (int i = 0; i < 100; ++i) accumulator.add(kWeb, Kill{.time = kNoon, .limit = Bytes(i)}, kNoon);
  const Report report = stored_report(accumulator, kNoon);
  EXPECT_EQ(report.node.oom_kills, 100);
  EXPECT_EQ(report.workloads.at(0).kills.back().limit, Bytes(99));
  EXPECT_EQ(report.dropped + std::ssize(report.workloads.at(0).kills), 100);
}

TEST(UsageAccumulator, ARestartedAgentGoesOnFromWhatWasStored) {
  UsageAccumulator earlier = busy_accumulator();
  const Report stored = stored_report(earlier, kNoon + 1s);
  UsageAccumulator accumulator = new_accumulator("another epoch");
  run_quietly(accumulator, kNoon + 10min, 1min);
  accumulator.adopt(stored);
  EXPECT_TRUE(accumulator.has_kill("5a7c01fe5a7c"));
  EXPECT_FALSE(accumulator.has_kill("000000000000"));
  const Report report = stored_report(accumulator, kNoon + 11min);
  EXPECT_EQ(report.epoch, "epoch");
  EXPECT_EQ(report.node.oom_kills, 1);
  EXPECT_EQ(report.workloads.at(0).since_ms, stored.workloads.at(0).since_ms);
  EXPECT_EQ(sum_of(report.workloads.at(0).cpu_seconds), 61);
  EXPECT_EQ(report.workloads.at(0).peaks_mib, (std::vector<int64_t>{900, 0, 50}));
}

}  // namespace
}  // namespace podcost::sample
