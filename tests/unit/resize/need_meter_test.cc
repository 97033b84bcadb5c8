#include "agent/resize/need_meter.h"

#include <functional>

#include "tests/unit/support.h"

namespace podcost::resize {
namespace {

class MeasuringNeed : public testing::Test {
 protected:
  // `mib` takes the seconds since this call.
  int64_t run(std::chrono::seconds time, const std::function<double(int)>& mib) {
    for (int second = 0; second < time.count(); ++second) meter.add(scaled(kMiB, mib(second)), limit, now += 1s);
    return meter.need() / kMiB;
  }
  int64_t hold(std::chrono::seconds time, double mib) {
    return run(time, [&](int /*second*/) { return mib; });
  }

  NeedMeter meter;
  Bytes limit = 100'000 * kMiB;
  Instant now = kStart;
};

TEST_F(MeasuringNeed, WhatAStartTookCountsWithinSecondsAndForThePodsLife) {
  EXPECT_EQ(hold(2s, 300), 0);
  EXPECT_EQ(hold(3s, 300), 300);
  EXPECT_EQ(hold(72h, 100), 300);
}

TEST_F(MeasuringNeed, ABurstCountsOnTopOfTheStartForADay) {
  hold(1h, 100);
  hold(5s, 400);
  EXPECT_EQ(hold(5min, 100), 400);
  EXPECT_EQ(hold(24h, 100), 100);
}

TEST_F(MeasuringNeed, ASlowLeakTeachesOnlyItsFirstMinutesHoweverLongItRuns) {
  EXPECT_LE(run(48h, [](int second) { return 300 + second / 60.0; }), 310);
  EXPECT_GE(meter.need(), 300 * kMiB);
}

TEST_F(MeasuringNeed, AFastLeakTeachesNothingWhetherItIsSmoothOrComesInSteps) {
  for (const int step : {1, 5, 20}) {
    meter = {};
    limit = 4000 * kMiB;
    run(2000s, [&](int second) { return 2 * (second - second % step); });
    meter.finished();
    EXPECT_LE(meter.need(), 160 * kMiB) << step;
  }
}

TEST_F(MeasuringNeed, AShortRunCountsAsItEndsUnlessItEndsAtItsLimit) {
  limit = 512 * kMiB;
  for (const int mib : {300, 500}) {
    hold(2s, mib);
    meter.finished();
    EXPECT_EQ(meter.need(), 300 * kMiB);
  }
}

TEST_F(MeasuringNeed, AContainerWhoseStartWasNotSeenAddsOnlyItsBursts) {
  meter.join_late(300 * kMiB);
  EXPECT_EQ(hold(1h, 2000), 0) << "it may have leaked for weeks";
  hold(5s, 2500);
  EXPECT_EQ(hold(5min, 2000), 800);
}

}  // namespace
}  // namespace podcost::resize
