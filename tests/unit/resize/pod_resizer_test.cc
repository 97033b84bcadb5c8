#include "agent/resize/pod_resizer.h"

#include "agent/resize/lookups.h"
#include "tests/unit/property.h"
#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::resize {
namespace {

using sample::Answer;

// A Burstable pod whose memory limit of 64Mi may rise to 1Gi.
class ResizingAPod : public testing::Test {
 protected:
  ResizingAPod() {
    app().sizes.memory = {32 * kMiB, 64 * kMiB};
    app().applied = app().sizes;
    settings.resize["app"].memory = settings::Bounds<Bytes>{{}, 1024 * kMiB};
    restart();
  }

  model::Container& app() { return pod.containers[0]; }
  void restart(PodResizer::Rules rules = {}) {
    rules.jitter = sample::no_jitter;
    resizer = PodResizer(rules, resizer.killed());
  }
  bool kill(Bytes limit = 64 * kMiB, Bytes used = {}, bool earlier = false) {
    return resizer.container_killed(settings, "app", {.limit = limit, .used = used}, earlier, now);
  }
  PodResizer::Decision decide(Duration after = {}) {
    now += after;
    const auto known = [this](const std::string& /*container*/) { return known_need; };
    return resizer.decide({pod, settings, &autoscalers, pod_limit, api_is_backing_off, now, wall(), known,
                           ceilings ? &*ceilings : nullptr, requested_by_others},
                          budget);
  }
  WallTime wall() const { return kNoon + std::chrono::floor<std::chrono::seconds>(now - kStart); }
  void read(Bytes need) {
    resizer.container_read("app", {.need = need.count(), .limit = app().sizes.memory.limit.count()}, std::nullopt, now);
  }
  static Answer forbidden() { return {Answer::Kind::refused, 403, "exceeded quota"}; }
  PodResizer::Accepted accept(const ResizePlan& plan) {
    app().applied = app().sizes = plan.sizes(pod).at("app");
    return resizer.accepted(++pod.version, wall(), now);
  }

  model::Pod pod = running_pod();
  settings::Settings settings;
  model::Autoscalers autoscalers;
  std::optional<Bytes> pod_limit;
  std::optional<model::Ceilings> ceilings;
  Bytes known_need, requested_by_others;
  bool api_is_backing_off = false;
  Instant now = kStart;
  ResizeBudget budget{{2s, 20}, now};
  PodResizer resizer{{}, {}};
};

TEST_F(ResizingAPod, AKillRaisesTheLimitOnceAndEvenWhileTheApiBacksOff) {
  api_is_backing_off = true;
  EXPECT_TRUE(kill());
  const auto plan = decide().send;
  ASSERT_TRUE(plan);
  EXPECT_FALSE(decide(300ms).send) << "one is in flight";
  const auto result = accept(*plan);
  EXPECT_EQ(app().sizes.memory.limit, 192 * kMiB);
  EXPECT_EQ(result.event.reason, "Resized");
  EXPECT_EQ(result.reaction, 300ms);
  EXPECT_FALSE(decide(1min).send);
}

TEST_F(ResizingAPod, AKillByTheNodesShortageRaisesNothing) {
  EXPECT_FALSE(kill(64 * kMiB, 20 * kMiB));
  EXPECT_FALSE(decide().send);
}

TEST_F(ResizingAPod, AForbiddenRaiseIsToldAndCutDownToTheCeilingAtOnce) {
  kill();
  ASSERT_TRUE(decide().send);
  EXPECT_THAT(resizer.refused(pod, forbidden(), now).value().message, Says("exceeded quota"));
  const auto asking = decide();
  EXPECT_TRUE(asking.look_up_ceilings && !asking.send);
  ceilings = {.quotas = {{"team", {}, 36 * kMiB}}};
  accept(decide().send.value());
  EXPECT_EQ(app().sizes.memory.limit, 100 * kMiB);
}

TEST_F(ResizingAPod, AtACeilingItSaysSoAndTriesAgainWithinMinutes) {
  read(60 * kMiB);
  decide();
  resizer.refused(pod, forbidden(), now);
  for (const Duration pause : {15s, 30s, 60s, 120s, 240s, 240s}) {
    ceilings = {.quotas = {{"team", {}, Bytes{}}}};
    EXPECT_THAT(decide().events.at(0).message, Says("more than ResourceQuota team allows"));
    ceilings.reset();
    EXPECT_FALSE(decide(pause - 1s).look_up_ceilings);
    EXPECT_THAT(resizer.obstacles().at(0).message, Says("ResourceQuota team"));
    EXPECT_EQ(resizer.obstacles().at(0).fix, "raise that quota");
    EXPECT_TRUE(decide(1s).look_up_ceilings);
  }
  ceilings.emplace();
  accept(decide().send.value());
  EXPECT_EQ(app().sizes.memory.limit, 128 * kMiB);
}

TEST_F(ResizingAPod, ARefusalThatNoCeilingExplainsIsNarrowedDownByHalving) {
  ceilings.emplace();
  int requests = 0;
  for (int step = 0; step < 100; ++step) {
    read(app().sizes.memory.limit);
    const auto plan = decide(100ms).send;
    if (!plan) continue;
    ++requests;
    plan->sizes(pod).at("app").memory.limit <= 90 * kMiB ? void(accept(*plan))
                                                         : void(resizer.refused(pod, forbidden(), now));
  }
  EXPECT_TRUE(app().sizes.memory.limit > 84 * kMiB && requests <= 6) << requests;
}

TEST_F(ResizingAPod, ARefusalThatIsNoMatterOfSizePausesRescuesBriefly) {
  kill();
  ASSERT_TRUE(decide().send);
  for (const Duration pause : {15s, 30s, 60s}) {
    EXPECT_THAT(resizer.refused(pod, {Answer::Kind::refused, 422, "invalid"}, now).value().message, Says("invalid"));
    EXPECT_FALSE(decide(pause - 1s).send);
    ASSERT_TRUE(decide(1s).send);
  }
}

TEST_F(ResizingAPod, AGuaranteedRaiseThatTheNodeHasNoRoomForTakesWhatRoomThereIs) {
  for (const std::string obstacle : {"Deferred", "Infeasible"}) {
    restart();
    pod.qos = model::Pod::Qos::guaranteed;
    app().applied = {.memory = {64 * kMiB, 64 * kMiB}};
    app().sizes = {.memory = {128 * kMiB, 128 * kMiB}};
    pod.resize_obstacle = obstacle;
    ceilings.reset();
    EXPECT_TRUE(decide().look_up_ceilings);
    ceilings = {.allocatable = 1000 * kMiB};
    requested_by_others = 910 * kMiB;
    EXPECT_EQ(decide().send.value().sizes(pod).at("app").memory, (model::Size<Bytes>{90 * kMiB, 90 * kMiB}));

    restart();
    requested_by_others = 936 * kMiB;
    const auto plan = decide().send;
    ASSERT_EQ(plan.has_value(), obstacle == "Infeasible") << "a deferred one waits for room";
    if (plan) {
      EXPECT_EQ(plan->sizes(pod).at("app"), app().applied);
    }
  }
}

TEST_F(ResizingAPod, AYoungPodIsRaisedToWhatItsPredecessorsNeededOnceTheKubeletHasAdmittedIt) {
  resizer.set_hub_needs({{"app", 300 * kMiB}});
  EXPECT_FALSE(decide().send);
  pod.started = wall();
  EXPECT_EQ(accept(decide().send.value()).reasons, std::vector{ResizeReason::learnt});
  EXPECT_EQ(app().sizes.memory, (model::Size<Bytes>{32 * kMiB, 390 * kMiB}));
  for (const int mib : {1, 1, 100, 200, 300, 300}) {
    read(mib * kMiB);
    EXPECT_FALSE(decide(100ms).send) << "the need that it was raised for is no danger";
  }
}

TEST_F(ResizingAPod, ALearntNeedRaisesNeitherAnOldPodNorOneThatItFitsNorPastTheBound) {
  pod.started = wall() - 11min;
  known_need = 5000 * kMiB;
  EXPECT_FALSE(decide().send);
  pod.started = wall();
  known_need = 50 * kMiB;
  EXPECT_FALSE(decide().send);
  known_need = 5000 * kMiB;
  accept(decide().send.value());
  EXPECT_EQ(app().sizes.memory.limit, 1024 * kMiB);
  EXPECT_TRUE(decide().events.empty());
}

TEST_F(ResizingAPod, UnderAnotherRecommendersVpaThatSetsLimitsItRefusesAndNamesTheFix) {
  autoscalers.vertical = {{.name = "stock", .target = {.name = "web"}}};
  kill();
  const auto refusing = decide();
  EXPECT_FALSE(refusing.send);
  EXPECT_THAT(refusing.events.at(0).message, Says("controlledValues: RequestsOnly"));
  autoscalers.vertical[0].policies["*"].requests_only = true;
  EXPECT_TRUE(decide().send);
}

TEST_F(ResizingAPod, ACgroupRefreshThatTheKubeletRefusedDoesNotKeepTheRequestFromFollowingUse) {
  restart({.settle = 10s});
  app().applied = {.memory = {32 * kMiB, 1024 * kMiB}};
  app().sizes = {.memory = {32 * kMiB, 1023 * kMiB}};
  pod.resize_obstacle = "Error";
  accept(decide().send.value());
  pod.resize_obstacle.clear();
  resizer.container_read("app", {.need = 306 << 20}, sample::sample_of(0, 306, 10s), now);
  accept(decide(10s).send.value());
  EXPECT_GT(app().sizes.memory.request, 306 * kMiB);
}

TEST_F(ResizingAPod, AMissingSubresourceIsToldButNotAMissingPod) {
  kill();
  decide();
  EXPECT_THAT(resizer.refused(pod, sample::kMissing, now).value().message, Says("Kubernetes 1.33"));
  ASSERT_TRUE(decide(1h).send);
  EXPECT_FALSE(resizer.refused(pod, {Answer::Kind::missing, 404, "pods " + pod.name + " not found"}, now));
}

TEST_F(ResizingAPod, ADryRunAndAClusterWithResizingOffSendNothing) {
  kill();
  restart({.dry_run = true});
  const auto rehearsed = decide();
  EXPECT_TRUE(rehearsed.dry_run_plan && !rehearsed.send);
  EXPECT_FALSE(decide(1min).dry_run_plan);
  restart({.enabled = false});
  const auto blocked = decide();
  EXPECT_FALSE(blocked.send);
  EXPECT_THAT(blocked.events.at(0).message, Says("resize.enabled"));
}

TEST_F(ResizingAPod, AWaitForTheBudgetCountsOnce) {
  while (budget.take(true, now)) continue;
  kill();
  EXPECT_TRUE(decide().newly_throttled);
  EXPECT_FALSE(decide(1s).newly_throttled);
  EXPECT_TRUE(decide(1s).send);
}

TEST_F(ResizingAPod, AStalePodCgroupIsRefreshedAtEachStartButNotForEver) {
  kill();
  accept(decide().send.value());
  pod_limit = 64 * kMiB;
  int refreshes = 0;
  for (int start = 0; start < 20; ++start) {
    EXPECT_FALSE(decide(10s).send);
    resizer.container_started();
    if (const auto plan = decide().send) refreshes += accept(*plan).reasons.at(0) == ResizeReason::stale_cgroup ? 1 : 0;
  }
  EXPECT_EQ(refreshes, 8);
}

RC_GTEST_FIXTURE_PROP(ResizingAPod, LostRepliesALateWatchAndRestartsRaiseTheLimitOnceForOneKill, ()) {
  model::Sizes on_server = app().sizes;
  kill();
  for (int64_t step = pick(0, 20); step > 0; --step) {
    if (const auto plan = decide(pick_from<Duration>({100ms, 2s})).send) {
      const int64_t fate = pick(0, 2);
      if (fate != 0) on_server = plan->sizes(pod).at("app");
      if (fate == 2) accept(*plan);
      if (fate != 2) RC_ASSERT(!resizer.refused(pod, sample::kLostReply, now));
    }
    if (pick(0, 3) == 3) app().applied = app().sizes = on_server;
    if (pick(0, 5) < 5) continue;
    restart();
    app().applied = app().sizes = on_server;
    kill(app().sizes.memory.limit, {}, true);  // status shows the kill again, beside today's limit
  }
  app().applied = app().sizes = on_server;
  if (const auto plan = decide(5s).send) accept(*plan);
  RC_ASSERT(app().sizes.memory.limit == 192 * kMiB);
}

TEST(ResizeBudget, KeepsHalfOfItsBurstForRescues) {
  ResizeBudget budget({2s, 20}, kStart);
  int routine = 0, urgent = 0;
  while (budget.take(false, kStart)) ++routine;
  while (budget.take(true, kStart)) ++urgent;
  EXPECT_EQ(routine, 10);
  EXPECT_EQ(urgent, 10);
}

TEST(AutoscalerLookups, BothKindsAreListedOnceAndKeptForAMoment) {
  AutoscalerLookups lookups;
  EXPECT_TRUE(lookups.begin("shop"));
  EXPECT_FALSE(lookups.begin("shop"));
  EXPECT_FALSE(lookups.listed("shop", sample::kMissing, {}, kStart));
  EXPECT_EQ(lookups.find("shop", kStart), nullptr);
  EXPECT_TRUE(lookups.listed("shop", {}, {.horizontal = {{.name = "web"}}}, kStart));
  ASSERT_NE(lookups.find("shop", kStart + 29s), nullptr);
  EXPECT_EQ(lookups.find("shop", kStart + 29s)->horizontal.size(), 1U);
  EXPECT_EQ(lookups.find("shop", kStart + 30s), nullptr);
}

TEST(AutoscalerLookups, AFailureIsNotTakenForAnEmptyListAndIsTriedAgainSoon) {
  AutoscalerLookups lookups;
  lookups.begin("shop");
  lookups.listed("shop", sample::kLostReply, {}, kStart);
  lookups.listed("shop", {}, {}, kStart);
  EXPECT_EQ(lookups.find("shop", kStart + 4s), nullptr);
  EXPECT_FALSE(lookups.begin("shop"));
  EXPECT_EQ(lookups.find("shop", kStart + 5s), nullptr);
  EXPECT_TRUE(lookups.begin("shop"));
}

}  // namespace
}  // namespace podcost::resize
