#include "agent/resize/resize.h"

#include "tests/unit/property.h"
#include "tests/unit/support.h"

namespace podcost::resize {
namespace {

using model::Resource;
using model::Size;
using Qos = model::Pod::Qos;

Size<Millicores> milli(int64_t request, int64_t limit) { return {Millicores(request), Millicores(limit)}; }

Qos qos_of(const model::Sizes& sizes) {
  const auto is_fixed = [](const auto& size) { return size.limit > 0 && size.request == size.limit; };
  if (sizes == model::Sizes{}) return Qos::best_effort;
  return is_fixed(sizes.cpu) && is_fixed(sizes.memory) ? Qos::guaranteed : Qos::burstable;
}

// A pod of one container, with a kubelet that applies each resize at once.
struct ResizedPod {
  ResizedPod(Size<Millicores> cpu, Size<Bytes> memory) {
    app().applied = app().sizes = {cpu, memory};
    pod.qos = qos_of(app().sizes);
    bounds() = {settings::Bounds<Millicores>{{}, Millicores(4000)}, settings::Bounds<Bytes>{{}, 512 * kMiB}};
  }

  model::Container& app() { return pod.containers[0]; }
  const Size<Bytes>& memory() { return app().sizes.memory; }
  const Size<Millicores>& cpu() { return app().sizes.cpu; }
  settings::ContainerBounds& bounds() { return settings.resize["app"]; }

  void observe(double need_mib, int64_t wanted_millicores, Duration span = 1s) {
    const Bytes need = scaled(kMiB, need_mib);
    const cgroups::Bytes current = (need + cache).count();
    const Millicores wanted(wanted_millicores);
    const bool throttled = cpu().limit > 0 && wanted > cpu().limit;
    now += span;
    monitors["app"].check_memory(
        {.current = current, .working_set = current, .need = need.count(), .limit = memory().limit.count()}, now);
    monitors["app"].add({.span = span,
                         .millicores = to_double(throttled ? cpu().limit : wanted),
                         .periods = span / 100ms,
                         .throttled_periods = throttled ? span / 100ms : 0,
                         .cpu_stall = crowded ? span / 2 : 0s,
                         .peak_need = need},
                        kSettle, now);
  }

  ResizePlan plan() {
    return plan_resize({.pod = pod,
                        .settings = settings,
                        .monitors = monitors,
                        .killed = killed,
                        .autoscalers = autoscalers ? &*autoscalers : nullptr,
                        .pod_cgroup_is_stale = stale,
                        .settle = kSettle,
                        .now = now});
  }

  void act() {
    const ResizePlan made = plan();
    obstacles.clear();
    for (const Obstacle& obstacle : made.obstacles) {
      EXPECT_NE(obstacle.fix, "") << obstacle.message;
      obstacles += obstacle.text();
    }
    for (const Change& change : made.changes) {
      const bool was_short = change.reason != ResizeReason::give_back && change.reason != ResizeReason::lasting_use;
      monitors["app"].resized(change.resource(), was_short, now);
      changes.push_back(change);
    }
    app().applied = app().sizes = made.sizes(pod).at("app");
  }

  void run(Duration time, double need_mib, int64_t wanted_millicores = 0) {
    for (const Instant end = now + time; now < end; act()) observe(need_mib, wanted_millicores, 10s);
  }

  static constexpr auto kSettle = 1min;
  model::Pod pod = running_pod();
  settings::Settings settings;
  std::map<std::string, ContainerMonitor> monitors;
  std::map<std::string, Bytes> killed;
  std::optional<model::Autoscalers> autoscalers{std::in_place};
  Bytes cache;
  bool crowded = false;
  bool stale = false;
  Instant now = kStart;
  std::vector<Change> changes;
  std::string obstacles;
};

TEST(Rescue, GrowthOfATenthOfTheLimitASecondIsNeverKilledThoughAResizeTakesTwoSeconds) {
  ResizedPod pod(milli(100, 0), mib(32, 64));
  pod.bounds().memory->upper = 1024 * kMiB;
  std::deque<Bytes> in_force(20, 64 * kMiB);
  for (double need = 5; need < 512; in_force.pop_front()) {
    ASSERT_LT(need, ratio(in_force.front(), kMiB));
    need += 0.01 * ratio(in_force.front(), kMiB);
    pod.observe(need, 0, 100ms);
    pod.act();
    in_force.push_back(pod.memory().limit);
  }
  EXPECT_EQ(pod.memory().request, 32 * kMiB) << "a rescue raises only the limit";
  EXPECT_LE(pod.changes.size(), 8U);
}

TEST(Rescue, AFastRampIsLeftAloneAsAContainerStartsAndNotOnceItHasLevelledOff) {
  for (const bool has_levelled_off : {false, true}) {
    ResizedPod pod(milli(100, 0), mib(32, 100));
    for (int second = 0; has_levelled_off && second < 4; ++second) pod.observe(1, 0);
    for (int tick = 1; tick <= 100; ++tick) {
      pod.observe(std::min(75, 3 * tick), 0, 100ms);
      pod.act();
    }
    EXPECT_EQ(pod.memory().limit > 100 * kMiB, has_levelled_off);
  }
}

TEST(Rescue, AContainerNearItsLimitIsWatchedClosely) {
  ResizedPod pod(milli(100, 0), mib(32, 100));
  pod.run(20s, 5);
  EXPECT_FALSE(pod.monitors["app"].is_near_limit());
  pod.run(20s, 60);
  EXPECT_TRUE(pod.monitors["app"].is_near_limit());
}

TEST(Rescue, PageCacheAloneGrowsNothing) {
  ResizedPod pod(milli(100, 0), mib(32, 64));
  pod.cache = 54 * kMiB;
  pod.run(10min, 10);
  EXPECT_EQ(pod.changes.size(), 0U);
}

TEST(Rescue, AGuaranteedPodsRequestMovesWithItsLimit) {
  ResizedPod pod(milli(100, 100), mib(64, 64));
  pod.run(10s, 62);
  EXPECT_GT(pod.memory().limit, 64 * kMiB);
  EXPECT_EQ(pod.memory().request, pod.memory().limit);
}

TEST(Rescue, ALeakStopsAtTheUpperBoundWithTheReason) {
  ResizedPod pod(milli(100, 0), mib(32, 64));
  for (int need = 10; need <= 510; need += 5) pod.run(10s, need);
  EXPECT_EQ(pod.memory().limit, 512 * kMiB);
  EXPECT_THAT(pod.obstacles, Says("upper bound of 512Mi"));
}

TEST(Rescue, AnOomLoopEndsByItselfAndEachKillRaisesOnce) {
  ResizedPod pod(milli(100, 0), mib(32, 64));
  size_t kills = 0;
  for (; pod.memory().limit < 300 * kMiB && kills < 10; ++kills) {
    pod.killed["app"] = pod.memory().limit;
    pod.act();
    pod.act();
  }
  EXPECT_LE(kills, 3U);
  EXPECT_EQ(pod.changes.size(), kills);
}

TEST(Rescue, AStalePodCgroupIsRefreshedByOneMiBWithinTheBoundsAndWithNoLowerLimit) {
  for (const int64_t limit : {256, 512}) {
    ResizedPod pod(milli(100, 0), mib(32, limit));
    pod.stale = true;
    pod.act();
    EXPECT_EQ(pod.memory(), limit == 512 ? mib(33, 512) : mib(32, 257));
  }
}

TEST(Rescue, WithdrawsADeferredRequestThatWouldHoldItUp) {
  ResizedPod pod(milli(100, 0), mib(32, 64));
  pod.app().sizes = {milli(2000, 0), mib(60, 64)};
  pod.pod.resize_obstacle = "Deferred";
  pod.observe(62, 0);
  EXPECT_TRUE(pod.plan().urgent);
  pod.act();
  EXPECT_EQ(pod.cpu(), milli(100, 0));
  EXPECT_TRUE(pod.memory().request == 32 * kMiB && pod.memory().limit > 64 * kMiB);
}

TEST(Resize, AnInfeasibleChangeIsWithdrawnAndADeferredOneIsWaitedFor) {
  for (const std::string obstacle : {"Infeasible", "Deferred"}) {
    ResizedPod pod(milli(100, 0), mib(32, 64));
    pod.app().sizes.cpu.request = Millicores(3000);
    pod.pod.resize_obstacle = obstacle;
    pod.run(10s, 10);
    EXPECT_EQ(pod.cpu().request, Millicores(obstacle == "Deferred" ? 3000 : 100));
  }
}

TEST(Resize, AnInfeasibleDecreaseIsWithdrawnAloneOrWithARescue) {
  for (const int need : {10, 62}) {
    ResizedPod pod(milli(2000, 2000), mib(64, 64));
    pod.app().sizes.cpu = milli(1500, 1500);
    pod.pod.resize_obstacle = "Infeasible";
    pod.run(10s, need);
    EXPECT_EQ(pod.cpu(), milli(2000, 2000));
    EXPECT_EQ(pod.memory().limit > 64 * kMiB, need == 62);
  }
}

TEST(Rescue, StopsAtThePodsOwnLimitAndLeavesTheRequestThoughThatPodIsGuaranteed) {
  ResizedPod pod(milli(100, 0), mib(32, 64));
  pod.pod.shared = {milli(100, 100), mib(100, 100)};
  pod.pod.qos = Qos::guaranteed;
  pod.run(20s, 95);
  EXPECT_EQ(pod.memory(), mib(32, 100));
  EXPECT_THAT(pod.obstacles, Says("the pod's own limit of 100Mi"));
  pod.app().sizes.memory = {};
  pod.run(10s, 95);
  EXPECT_THAT(pod.obstacles, Says("spec.resources"));
}

TEST(GivingBack, StarvationDuringStartUpSetsNoFloor) {
  ResizedPod pod(milli(100, 200), mib(32, 64));
  pod.bounds().cpu->lower = Millicores(200);
  pod.run(1min, 10, 1500);
  EXPECT_GE(pod.cpu().limit, Millicores(1500));
  pod.run(30min, 10, 20);
  EXPECT_EQ(pod.cpu().limit, Millicores(200));
}

TEST(Resize, ThrottlingRaisesTheCpuLimitUntilItEnds) {
  ResizedPod pod(milli(100, 100), mib(32, 64));
  pod.run(1min, 10, 700);
  EXPECT_TRUE(pod.cpu().limit >= Millicores(700) && pod.cpu().limit <= Millicores(1400)) << pod.cpu().limit.count();
}

TEST(Resize, WithNoLimitPressureRaisesTheRequestUpToTheBound) {
  ResizedPod pod(milli(1000, 0), mib(32, 64));
  pod.crowded = true;
  pod.run(1min, 10, 6000);
  EXPECT_EQ(pod.cpu(), milli(4000, 0));
}

TEST(Resize, RequestsFollowLastingUseButACriticalPodsAreNeverRaised) {
  for (const bool critical : {false, true}) {
    ResizedPod pod(milli(100, 0), mib(32, 512));
    pod.pod.critical = critical;
    pod.run(30s, 150);
    EXPECT_EQ(pod.memory(), mib(32, 512));
    pod.run(2min, 150);
    EXPECT_EQ(pod.memory().request >= 150 * kMiB, !critical);
    EXPECT_THAT(pod.obstacles, Says(critical ? "critical" : ""));
  }
}

TEST(Resize, ARequestThatAnotherAutoscalerUsesIsLookedUpAndLeftAlone) {
  ResizedPod pod(milli(100, 0), mib(32, 512));
  pod.autoscalers.reset();
  pod.run(30s, 150, 900);
  EXPECT_FALSE(pod.plan().needs_autoscalers);
  pod.run(2min, 150, 900);
  EXPECT_TRUE(pod.plan().needs_autoscalers);
  pod.autoscalers = {{{.name = "v", .target = {.name = "web"}, .policies = {{"*", {.controlled = {false, true}}}}}},
                     {{.name = "h", .target = {.name = "web"}, .divisors = {{Resource::cpu, ""}}}}};
  pod.run(2min, 150, 900);
  EXPECT_EQ(pod.changes.size(), 0U);
  EXPECT_THAT(pod.obstacles, Says("VerticalPodAutoscaler v"));
  EXPECT_THAT(pod.obstacles, Says("HorizontalPodAutoscaler h"));
}

TEST(Resize, ARescueOfTheLimitAloneWaitsForNoLookUp) {
  ResizedPod pod(milli(100, 0), mib(32, 64));
  pod.autoscalers.reset();
  pod.run(10s, 62);
  EXPECT_GT(pod.memory().limit, 64 * kMiB);
}

TEST(Resize, WhereItCannotActItSaysWhy) {
  ResizedPod best_effort({}, {}), restarting(milli(100, 0), mib(32, 64));
  restarting.app().restarts_to_resize.memory = true;
  for (ResizedPod* pod : {&best_effort, &restarting}) {
    pod->run(5min, 63);
    EXPECT_EQ(pod->changes.size(), 0U);
  }
  EXPECT_THAT(best_effort.obstacles, Says("BestEffort"));
  EXPECT_THAT(restarting.obstacles, Says("RestartContainer"));
}

TEST(GivingBack, NeedsALowerBoundAndGoesSlowlyDownToIt) {
  ResizedPod pod(milli(100, 0), mib(256, 512));
  pod.run(10min, 10);
  EXPECT_EQ(pod.changes.size(), 0U);
  pod.bounds().memory->lower = 100 * kMiB;
  pod.run(1min, 10);
  EXPECT_TRUE(pod.memory().limit < 512 * kMiB && pod.memory().limit >= 256 * kMiB);
  pod.run(30min, 10);
  EXPECT_EQ(pod.memory(), mib(100, 100));
}

TEST(GivingBack, StaysClearOfThePeakOfASizeThatWasKilledAndOfWhatIsInUse) {
  for (const std::string reason : {"peak", "kill", "cache"}) {
    ResizedPod pod(milli(100, 0), mib(32, 1024));
    pod.bounds().memory = {32 * kMiB, 1024 * kMiB};
    if (reason == "kill") pod.killed["app"] = 200 * kMiB;
    if (reason == "cache") pod.cache = 190 * kMiB;
    for (int minute = 0; minute < 30; ++minute) {
      pod.run(50s, 10);
      pod.run(10s, reason == "peak" ? 160 : 10);
    }
    EXPECT_TRUE(pod.memory().limit > 200 * kMiB && pod.memory().limit < 512 * kMiB) << reason;
  }
}

TEST(GivingBack, NeverReturnsToACpuLimitThatStarvedABurstyContainer) {
  ResizedPod pod(milli(100, 400), mib(32, 64));
  pod.bounds().cpu->lower = Millicores(100);
  for (int i = 0; i < 360; ++i) {
    // Three periods in ten want half a core.
    const int64_t limit = pod.cpu().limit.count();
    pod.monitors["app"].check_memory({}, pod.now += 10s);
    pod.monitors["app"].add({.span = 10s,
                             .millicores = 0.3 * static_cast<double>(std::min<int64_t>(500, limit)),
                             .periods = 30,
                             .throttled_periods = limit < 500 ? 30 : 0},
                            ResizedPod::kSettle, pod.now);
    pod.act();
  }
  EXPECT_LE(
      std::count_if(pod.changes.begin(), pod.changes.end(), [](auto& c) { return c.reason == ResizeReason::starved; }),
      2);
}

ResizedPod any_resized_pod() {
  const auto any_size = [](auto unit) {
    const int64_t limit = pick_from({64, 0, 100, 300, 1000});
    const int64_t request = limit == 0 ? pick_from({0, 50}) : limit - pick_from({0, 0, 1, 40});
    return Size<decltype(unit)>{request * unit, limit * unit};
  };
  const auto cpu = any_size(kMillicore);
  ResizedPod pod(cpu, any_size(kMiB));
  model::for_each_resource([&](auto resource) {
    const auto unit = resource.step();
    pod.bounds()[resource]->upper = pick_from({2000, 300, 100}) * unit;
    if (pick(0, 2) > 0) pod.bounds()[resource]->lower = pick_from({20, 60, 100}) * unit;
  });
  pod.pod.critical = pick(0, 4) == 4;
  return pod;
}

RC_GTEST_PROP(Resize, WhateverHappensTheQosClassAndTheBoundsHold, ()) {
  ResizedPod pod = any_resized_pod();
  for (int64_t stretch = pick(1, 6); stretch > 0; --stretch) {
    const double need = pick_from({1, 55, 95, 280, 3000});
    const int64_t millicores = pick_from({0, 60, 99, 290, 5000});
    pod.crowded = pick(0, 3) == 3;
    if (pick(0, 4) == 4) pod.killed["app"] = pod.memory().limit;
    for (int64_t step = pick(1, 40); step > 0; --step) {
      pod.stale = step == 37;
      pod.run(10s, need, millicores);
      RC_ASSERT(qos_of(pod.app().sizes) == pod.pod.qos);
    }
  }
  const auto check = [&]<typename Amount>(const Step<Amount>& step, ResizeReason reason) {
    const auto bounded = [](const Size<Amount>& size) { return size.limit > 0 ? size.limit : size.request; };
    const settings::Bounds<Amount> bounds = pod.bounds()[step.kResource].value();
    RC_ASSERT(step.to != step.from);
    RC_ASSERT((step.to.limit == 0) == (step.from.limit == 0));
    RC_ASSERT(step.to.request <= bounded(step.to));
    RC_ASSERT(!pod.pod.critical || step.to.request <= step.from.request);
    RC_ASSERT(bounded(step.to) <= std::max(bounds.upper, bounded(step.from)));
    if (reason == ResizeReason::stale_cgroup) return;
    RC_ASSERT(bounded(step.to) >= std::min(bounds.lower.value_or(Amount::max()), bounded(step.from)));
  };
  for (const Change& change : pod.changes)
    std::visit([&](const auto& step) { check(step, change.reason); }, change.step);
}

RC_GTEST_PROP(Resize, UnderSteadyUseNothingOscillates, ()) {
  ResizedPod pod = any_resized_pod();
  const double need = pick_from({1, 30, 55, 95, 280});
  const int64_t millicores = pick_from({0, 60, 99, 290, 5000});
  pod.run(25min, need, millicores);
  const size_t settled = pod.changes.size();
  pod.run(10min, need, millicores);
  RC_ASSERT(pod.changes.size() == settled);
}

}  // namespace
}  // namespace podcost::resize
