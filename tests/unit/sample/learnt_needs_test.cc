#include "agent/sample/learnt_needs.h"

#include "agent/sample/daily_usage_tracker.h"
#include "tests/unit/property.h"
#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::sample {
namespace {

TEST(LearntNeeds, FadeOnlyAfterEightDaysOfSmallerNeeds) {
  LearntNeeds learnt_needs(10);
  learnt_needs.add(kWeb, 300 * kMiB, kNoon);
  learnt_needs.add(kWeb, {}, kNoon + 30 * kDay);
  learnt_needs.expire(kNoon + 60 * kDay);
  EXPECT_EQ(learnt_needs.need_of(kWeb), 300 * kMiB);
  learnt_needs.add(kWeb, 300 * kMiB, kNoon + 60 * kDay);
  learnt_needs.add(kWeb, 100 * kMiB, kNoon + 67 * kDay);
  EXPECT_EQ(learnt_needs.need_of(kWeb), 300 * kMiB);
  learnt_needs.add(kWeb, 100 * kMiB, kNoon + 68 * kDay);
  EXPECT_EQ(learnt_needs.need_of(kWeb), 100 * kMiB);
  learnt_needs.expire(kNoon + 109 * kDay);
  EXPECT_EQ(learnt_needs.need_of(kWeb), Bytes{});
}

TEST(LearntNeeds, TheIdlestMakesRoom) {
  LearntNeeds learnt_needs(2);
  for (const int day : {1, 0, 2, 1}) learnt_needs.add({.name = std::to_string(day)}, kMiB, kNoon + day * kDay);
  EXPECT_EQ(learnt_needs.all().size(), 2U);
  EXPECT_EQ(learnt_needs.need_of({.name = "0"}), Bytes{});
}

RC_GTEST_PROP(LearntNeeds, NodesReportsMergeAlikeInAnyOrderWithRepeatsAndRestarts, ()) {
  std::vector<LearntNeeds> nodes(3, LearntNeeds(10));
  LearntNeeds direct(10), hub(10);
  WallTime now = kNoon;
  for (int64_t step = pick(1, 12); step > 0; --step) {
    now += pick(0, 3) * kDay;
    const Bytes need = pick(1, 5) * 100 * kMiB;
    nodes[pick(0, 2)].add(kWeb, need, now);
    direct.add(kWeb, need, now);
    hub.merge(nodes[pick(0, 2)].all(), now);
    const auto stored = kube::decode_lessons(parse_json(kube::encode_lessons(hub.all())));
    hub = LearntNeeds(10);
    hub.merge(stored, now);
  }
  for (const LearntNeeds& node : nodes) hub.merge(node.all(), now);
  RC_ASSERT(hub.all() == direct.all());
}

std::map<Workload, DailyUsage> stored(DailyUsageTracker& daily_tracker, WallTime now) {
  return kube::decode_report(parse_json(kube::encode_report({.daily = daily_tracker.report(now)}))).daily;
}

TEST(DailyUsageTracker, KeepsEightDaysThroughARestart) {
  DailyUsageTracker before, after;
  before.add(kWeb, sample_of(1000, 900, 1h), kNoon);
  before.add(kWeb, sample_of(200, 100, 1h), kNoon + kDay);
  after.add(kWeb, sample_of(3000, 50), kNoon + kDay);
  after.adopt(stored(before, kNoon + kDay));
  const DailyUsage usage = stored(after, kNoon + 7 * kDay).at(kWeb);
  EXPECT_EQ(usage.first_seen, kNoon);
  EXPECT_EQ(usage.days.at(day_of(kNoon)).peak, 900 * kMiB);
  const DailyUsage::Day second = usage.days.at(day_of(kNoon) + 1);
  EXPECT_TRUE(second.seconds == 3601 && second.peak == 100 * kMiB);
  EXPECT_NEAR(to_double(second.busy), 200, 25);
  EXPECT_EQ(stored(after, kNoon + 8 * kDay).at(kWeb).days.size(), 1U);
  EXPECT_TRUE(stored(after, kNoon + 9 * kDay).empty());
}

TEST(DailyUsageTracker, IsBoundedAndOnlyAnEndedWorkloadMakesRoom) {
  DailyUsageTracker daily_tracker;
  for (size_t i = 0; i < kMaxDailyEntries; ++i) daily_tracker.add({.name = std::to_string(i)}, sample_of(1, 1), kNoon);
  daily_tracker.add(kWeb, sample_of(1, 1), kNoon);
  EXPECT_FALSE(daily_tracker.report(kNoon).contains(kWeb));
  daily_tracker.add(kWeb, sample_of(1, 1), kNoon + 1h);
  EXPECT_TRUE(daily_tracker.report(kNoon).contains(kWeb));
  EXPECT_EQ(daily_tracker.report(kNoon).size(), kMaxDailyEntries);
}

}  // namespace
}  // namespace podcost::sample
