#include "agent/sample/window.h"

#include "agent/sample/buckets.h"
#include "tests/unit/support.h"

namespace podcost::sample {
namespace {

cgroups::Bytes raw_mib(int64_t mib) { return (mib * kMiB).count(); }

cgroups::Usage memory_of(int64_t need_mib, int64_t cache_mib, int64_t peak_mib) {
  return {.current = raw_mib(need_mib + cache_mib), .need = raw_mib(need_mib), .peak = raw_mib(peak_mib)};
}

int64_t peak_mib_between(const cgroups::Usage& before, const cgroups::Usage& after) {
  Window window;
  window.observe(before, kStart);
  window.observe(before, kStart + 1s);
  return window.observe(after, kStart + 2s).value().peak_need / kMiB;
}

TEST(Window, ASampleIsWhatHappenedBetweenTwoReadings) {
  Window window;
  EXPECT_FALSE(window.observe({.cpu = 900s, .periods = 10, .throttled_periods = 1, .cpu_stall = 1s}, kStart));
  EXPECT_FALSE(window.millicores());
  const Sample sample =
      window.observe({.cpu = 901s, .periods = 30, .throttled_periods = 6, .cpu_stall = 1300ms}, kStart + 2s).value();
  EXPECT_EQ(sample.millicores, 500);
  EXPECT_TRUE(sample.span == 2s && sample.cpu_stall == 300ms && sample.memory_stall == 0s);
  EXPECT_TRUE(sample.periods == 20 && sample.throttled_periods == 5);
}

TEST(Window, ACounterThatRunsBackwardsOrAMomentsSpanGivesAGapAndNoSpike) {
  Window window;
  window.observe({.cpu = 900s}, kStart);
  EXPECT_FALSE(window.observe({.cpu = 1s}, kStart + 1s));
  EXPECT_FALSE(window.observe({.cpu = 1010ms}, kStart + 1001ms));
  EXPECT_DOUBLE_EQ(window.observe({.cpu = 1100ms}, kStart + 2s).value().millicores, 100);
}

TEST(Window, TheFirstMomentsOfANewCgroupCount) {
  Window window;
  window.begin_at_creation(kStart);
  const Sample sample = window.observe({.cpu = 250ms, .peak = raw_mib(50)}, kStart + 500ms).value();
  EXPECT_EQ(sample.millicores, 500);
  EXPECT_EQ(sample.peak_need, 50 * kMiB);
}

TEST(Window, ASpikeBetweenTwoReadingsIsCaughtByTheKernelsPeak) {
  EXPECT_EQ(peak_mib_between(memory_of(50, 10, 60), memory_of(50, 10, 310)), 300);
}

TEST(Window, NeitherPageCacheNorAnOldPeakIsTakenForNeed) {
  EXPECT_EQ(peak_mib_between(memory_of(50, 10, 60), memory_of(50, 900, 950)), 50);
  EXPECT_EQ(peak_mib_between(memory_of(50, 900, 950), memory_of(50, 0, 952)), 52);
  EXPECT_EQ(peak_mib_between(memory_of(50, 0, 900), memory_of(50, 0, 900)), 50);
}

TEST(Window, AMemoryCheckBetweenSamplesAddsToThePeak) {
  Window window;
  window.observe(memory_of(50, 0, 900), kStart);
  window.check_memory(memory_of(200, 0, 900));
  EXPECT_EQ(window.observe(memory_of(50, 0, 900), kStart + 1s).value().peak_need, 200 * kMiB);
}

TEST(Window, ShowsTheLastFiveMinutes) {
  Window window;
  cgroups::Usage usage{.need = raw_mib(500)};
  Instant now = kStart;
  const auto run = [&](int seconds, int millicores) {
    for (int i = 0; i < seconds; ++i) {
      usage.cpu += millicores * 1ms;
      window.observe(usage, now += 1s);
      usage.need = raw_mib(1);
    }
  };
  run(50, 2000);
  run(240, 100);
  EXPECT_NEAR(window.cpu_percentile(0.5), 100, 15);
  EXPECT_NEAR(window.cpu_percentile(0.9), 2000, 200);
  EXPECT_EQ(window.peak_need(), 500 * kMiB);
  run(80, 100);
  EXPECT_NEAR(window.cpu_percentile(0.99), 100, 15);
  EXPECT_EQ(window.peak_need(), kMiB);
}

TEST(CpuBuckets, StartWhereTheStoredFormatSays) {
  for (size_t n = 1; n < kCpuBuckets; ++n) {
    const double start = 5 * (std::pow(1.1, n) - 1) / 0.1;
    EXPECT_EQ(cpu_bucket(start + 0.01), n);
    EXPECT_EQ(cpu_bucket(start - 0.01), n - 1);
  }
  EXPECT_EQ(cpu_bucket(NAN), 0U);
  EXPECT_EQ(cpu_bucket(1e18), kCpuBuckets - 1);
}

}  // namespace
}  // namespace podcost::sample
