#include "agent/sample/report_keeper.h"

#include "tests/unit/property.h"
#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::sample {
namespace {

// An agent's keeper, and an API server that holds its NodeUsage.
class KeepingAReport : public testing::Test {
 protected:
  using Step = ReportKeeper::Next::Step;
  enum class Fault { none, unreachable, reply_lost };

  KeepingAReport() { restart(); }

  void restart(ReportKeeper::Rules rules = {}) {
    rules.jitter = no_jitter;
    keeper.emplace(rules, new_accumulator("epoch-" + std::to_string(++starts)));
    follow(keeper->start());
  }
  void kill(const std::string& id) { keeper->add(kWeb, Kill{.time = wall(), .pod = "web", .id = id}, wall()); }
  void run(std::chrono::seconds time) {
    for (; time > 0s; time -= 1s, now += 1s) {
      while (next.step != Step::nothing && now >= next_at) read();
      if (keeper->due(now)) write();
    }
  }
  void read() {
    const Answer found = fault == Fault::unreachable ? Answer{Answer::Kind::transient} : Answer{};
    if (next.step == Step::read_node) return follow(keeper->node_read(found, "node-uid"));
    follow(keeper->report_read(found.ok() && version.empty() ? kMissing : found, version, stored, now));
  }
  void write() {
    const ReportKeeper::Write sent = keeper->write({}, wall(), now);
    if (fault == Fault::unreachable) return follow(keeper->written({Answer::Kind::transient}, "", now));
    if (sent.version != version) return follow(keeper->written(version.empty() ? kMissing : kConflict, "", now));
    stored = sent.report;
    version = std::to_string(++writes);
    follow(fault == Fault::reply_lost ? keeper->written(kLostReply, "", now) : keeper->written({}, version, now));
  }
  void follow(ReportKeeper::Next asked) {
    next = std::move(asked);
    next_at = now + next.after;
  }
  WallTime wall() const { return kNoon + std::chrono::floor<std::chrono::seconds>(now - kStart); }

  std::optional<ReportKeeper> keeper;
  ReportKeeper::Next next;
  Instant now = kStart, next_at;
  Fault fault = Fault::none;
  Report stored;
  std::string version;
  int starts = 0, writes = 0;
};

TEST_F(KeepingAReport, ANewNodeReportsSoonAndThenOnceAnInterval) {
  run(11s);
  EXPECT_EQ(writes, 1);
  run(1h);
  EXPECT_EQ(writes, 13);
}

TEST_F(KeepingAReport, AKillIsReportedAtOnceButACrashLoopOnlyTwiceAMinute) {
  run(20s);
  kill("first");
  EXPECT_TRUE(keeper->owes_a_kill());
  run(1s);
  EXPECT_EQ(stored.node.oom_kills, 1);
  const int before = writes;
  for (int second = 0; second < 60; ++second, run(1s)) kill(std::to_string(second));
  EXPECT_EQ(writes - before, 2);
}

TEST_F(KeepingAReport, AKillIsReportedWithinThirtySecondsOfTheEndOfALongOutage) {
  run(20s);
  fault = Fault::unreachable;
  kill("a");
  run(20min);
  fault = Fault::none;
  run(30s);
  EXPECT_EQ(stored.node.oom_kills, 1);
}

TEST_F(KeepingAReport, ADeletedObjectIsMadeAgain) {
  run(20s);
  version.clear();
  kill("a");
  run(5s);
  EXPECT_FALSE(version.empty());
}

TEST_F(KeepingAReport, WithoutTheCrdItSaysSoAndTriesOnceAnInterval) {
  run(1s);
  keeper->write({}, wall(), now);
  const auto asked = keeper->written(kMissing, "", now);
  EXPECT_THAT(asked.complaint, Says("CRD is not installed"));
  EXPECT_EQ(asked.after, 5min);
}

TEST_F(KeepingAReport, ADryRunWritesNothingAndKeepsNoToken) {
  restart({.dry_run = true});
  kill("a");
  run(10min);
  EXPECT_EQ(writes, 0);
  EXPECT_FALSE(keeper->owes_a_kill());
}

// As the sampler does after a restart, each kill is told again unless the stored report has it.
RC_GTEST_FIXTURE_PROP(KeepingAReport, OutagesLostRepliesAndRestartsLoseAndDoubleNoKill, ()) {
  std::vector<std::string> ids;
  size_t told = 0;
  const auto run_and_tell = [&](std::chrono::seconds time) {
    run(time);
    for (; told < ids.size() && keeper->was_reported(ids[told]).has_value(); ++told) {
      if (keeper->was_reported(ids[told]) == false) kill(ids[told]);
    }
  };
  for (int64_t step = pick(1, 12); step > 0; --step) {
    fault = pick_from({Fault::none, Fault::unreachable, Fault::reply_lost});
    ids.push_back("container-" + std::to_string(step) + "-id");  // no id may be the start of another
    run_and_tell(pick_from({1s, 10s, 45s}));
    if (pick(0, 3) < 3) continue;
    restart();
    told = 0;
  }
  fault = Fault::none;
  run_and_tell(30s);
  run(45s);
  RC_ASSERT(stored.node.oom_kills == std::ssize(ids));
  RC_ASSERT(stored.workloads.at(0).kills.size() == ids.size());
}

TEST_F(KeepingAReport, ALearntNeedFromAShortageGoesOutAtOnceAndOutlivesARestart) {
  using Need = ReportKeeper::Need;
  run(20s);
  const int before = writes;
  keeper->add(kWeb, Need{100 * kMiB}, wall());
  keeper->add({.name = "unsampled"}, Need{100 * kMiB, true, false}, wall());
  run(1s);
  EXPECT_EQ(writes, before);
  for (const int mib : {300, 300, 310}) {
    keeper->add(kWeb, Need{mib * kMiB, true}, wall());
    run(40s);
    EXPECT_EQ(writes, before + 1);
  }
  EXPECT_EQ(stored.learnt_needs.size(), 1U);
  restart();
  run(1s);
  EXPECT_EQ(keeper->need_of(kWeb), 300 * kMiB);
}

TEST_F(KeepingAReport, WithTheLongestNamesAndAllItsDaysAReportStillFits) {
  run(1s);
  model::Pod pod = running_pod();
  pod.ns = std::string(63, 'n');
  for (int day = 0; day < kDaysRemembered; ++day) {
    for (int i = 0; i < 700; ++i) {
      pod.owner = {"StatefulSet", std::to_string(i) + std::string(250, 'x')};
      keeper->add(pod, "app", sample_of(99'000, 999'000, 240h), wall() + day * kDay);
      keeper->add(lasting_workload(pod, "app"), ReportKeeper::Need{(999'000 - day) * kMiB}, wall() + day * kDay);
    }
  }
  const Report report = keeper->write({}, wall() + 7 * kDay, now).report;
  EXPECT_FALSE(report.workloads.empty() || report.daily.empty() || report.learnt_needs.empty());
  EXPECT_LT(kube::encode_report(report).size(), kMaxReportBytes + 1024);
}

}  // namespace
}  // namespace podcost::sample
