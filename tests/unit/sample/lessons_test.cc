#include "agent/sample/lessons.h"

#include "agent/sample/daybook.h"
#include "tests/unit/property.h"
#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::sample {
namespace {

TEST(Lessons, FadeOnlyAfterEightDaysOfSmallerNeeds) {
  Lessons lessons(10);
  lessons.add(kWeb, 300 * kMiB, kNoon);
  lessons.add(kWeb, {}, kNoon + 30 * kDay);
  lessons.expire(kNoon + 60 * kDay);
  EXPECT_EQ(lessons.need_of(kWeb), 300 * kMiB);
  lessons.add(kWeb, 300 * kMiB, kNoon + 60 * kDay);
  lessons.add(kWeb, 100 * kMiB, kNoon + 67 * kDay);
  EXPECT_EQ(lessons.need_of(kWeb), 300 * kMiB);
  lessons.add(kWeb, 100 * kMiB, kNoon + 68 * kDay);
  EXPECT_EQ(lessons.need_of(kWeb), 100 * kMiB);
  lessons.expire(kNoon + 109 * kDay);
  EXPECT_EQ(lessons.need_of(kWeb), Bytes{});
}

TEST(Lessons, TheIdlestMakesRoom) {
  Lessons lessons(2);
  for (const int day : {1, 0, 2, 1}) lessons.add({.name = std::to_string(day)}, kMiB, kNoon + day * kDay);
  EXPECT_EQ(lessons.all().size(), 2U);
  EXPECT_EQ(lessons.need_of({.name = "0"}), Bytes{});
}

RC_GTEST_PROP(Lessons, NodesReportsMergeAlikeInAnyOrderWithRepeatsAndRestarts, ()) {
  std::vector<Lessons> nodes(3, Lessons(10));
  Lessons direct(10), hub(10);
  WallTime now = kNoon;
  for (int64_t step = pick(1, 12); step > 0; --step) {
    now += pick(0, 3) * kDay;
    const Bytes need = pick(1, 5) * 100 * kMiB;
    nodes[pick(0, 2)].add(kWeb, need, now);
    direct.add(kWeb, need, now);
    hub.merge(nodes[pick(0, 2)].all(), now);
    const auto stored = kube::decode_lessons(parse_json(kube::encode_lessons(hub.all())));
    hub = Lessons(10);
    hub.merge(stored, now);
  }
  for (const Lessons& node : nodes) hub.merge(node.all(), now);
  RC_ASSERT(hub.all() == direct.all());
}

std::map<Workload, DailyUsage> stored(Daybook& daybook, WallTime now) {
  return kube::decode_report(parse_json(kube::encode_report({.daily = daybook.report(now)}))).daily;
}

TEST(Daybook, KeepsEightDaysThroughARestart) {
  Daybook before, after;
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

TEST(Daybook, IsBoundedAndOnlyAnEndedWorkloadMakesRoom) {
  Daybook daybook;
  for (size_t i = 0; i < kMaxDaybookEntries; ++i) daybook.add({.name = std::to_string(i)}, sample_of(1, 1), kNoon);
  daybook.add(kWeb, sample_of(1, 1), kNoon);
  EXPECT_FALSE(daybook.report(kNoon).contains(kWeb));
  daybook.add(kWeb, sample_of(1, 1), kNoon + 1h);
  EXPECT_TRUE(daybook.report(kNoon).contains(kWeb));
  EXPECT_EQ(daybook.report(kNoon).size(), kMaxDaybookEntries);
}

}  // namespace
}  // namespace podcost::sample
