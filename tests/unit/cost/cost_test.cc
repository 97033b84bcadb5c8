#include "agent/cost/patch.h"
#include "agent/cost/protection.h"
#include "agent/kube/state_codec.h"
#include "tests/unit/support.h"

namespace podcost::cost {
namespace {

TEST(Cost, IsRoundedAwayFromZeroAndClampedToInt32) {
  EXPECT_EQ(to_cost(0, 5), 0);
  EXPECT_EQ(to_cost(1e-9, 1), 1);
  EXPECT_EQ(to_cost(-0.1, 1), -1);
  EXPECT_EQ(to_cost(2.1, 2), 5);
  EXPECT_EQ(to_cost(1.1, 100), 110);
  EXPECT_EQ(to_cost(1e10, 1), INT32_MAX);
  EXPECT_EQ(to_cost(-INFINITY, 1), INT32_MIN);
  EXPECT_EQ(to_cost(INFINITY, 0), 0);
}

TEST(LastValue, KeepsTheGreaterOfTheLastValueAndTheDefaultWhileProbesFail) {
  LastValue last;
  last.succeed(7);
  EXPECT_EQ(last.value(10, 5min, kStart), 7);
  last.fail(kStart);
  last.fail(kStart + 4min);
  EXPECT_EQ(last.value(0, 5min, kStart + 299s), 7);
  EXPECT_EQ(last.value(10, 5min, kStart + 299s), 10);
  EXPECT_EQ(last.value(2, 5min, kStart + 300s), 2);
  last.succeed(8);
  last.fail(kStart + 6min);
  EXPECT_EQ(last.value(0, 5min, kStart + 10min), 8);
}

TEST(LastValue, APodThatNeverAnsweredHasItsDefaultOrWhatAnEarlierAgentPublished) {
  LastValue last;
  last.fail(kStart);
  EXPECT_EQ(last.value(3, 5min, kStart), 3);
  last.inherit(40);
  EXPECT_EQ(last.value(3, 5min, kStart + 1min), 40);
  EXPECT_EQ(last.value(3, 5min, kStart + 5min), 3);
}

TEST(Protection, BeginsAtOnceAndIsReleasedLazily) {
  Protection protection;
  protection.observe(true, 1min, kNoon, kStart);
  EXPECT_TRUE(protection.wanted(6h, kStart));
  protection.observe(false, 1min, kNoon + 5s, kStart + 5s);
  protection.observe(true, 1min, kNoon + 60s, kStart + 60s);
  protection.observe(false, 1min, kNoon + 70s, kStart + 70s);
  EXPECT_EQ(protection.since(), kNoon);
  protection.observe(false, 1min, kNoon + 130s, kStart + 130s);
  EXPECT_FALSE(protection.wanted(6h, kStart + 130s));
}

TEST(Protection, RunsOutForAPodThatStaysBusyAlsoAcrossARestart) {
  Protection protection;
  protection.resume(kNoon, kNoon + 50min, kStart);
  EXPECT_TRUE(protection.wanted(1h, kStart + 9min));
  protection.observe(true, 1min, kNoon + 65min, kStart + 15min);
  EXPECT_FALSE(protection.wanted(1h, kStart + 15min));
  EXPECT_EQ(protection.overdue(1h, kStart + 15min), 5min);
  EXPECT_EQ(protection.since(), kNoon);
}

TEST(Protection, AStartInTheFutureDoesNotLengthenIt) {
  Protection protection;
  protection.resume(kNoon + 100h, kNoon, kStart);
  EXPECT_FALSE(protection.wanted(1h, kStart + 1h));
}

using Writer = model::Annotation::Writer;
using Patch = model::AnnotationChanges;

using CostIs = Wanted::CostIs;

Patch changes(const model::Annotations& present, const Wanted& wanted) {
  return patch_for({.annotations = present}, wanted, "cost").annotations;
}

TEST(Patch, CostZeroIsNoAnnotationAndWhatIsThereIsNotWrittenAgain) {
  const model::Annotations ours = {{"cost", {"5", Writer::podcost}}};
  EXPECT_EQ(changes({}, {CostIs::set, 0}), Patch{});
  EXPECT_EQ(changes({}, {CostIs::set, -5}), (Patch{{"cost", "-5"}}));
  EXPECT_EQ(changes(ours, {CostIs::set, 5}), Patch{});
  EXPECT_EQ(changes(ours, {CostIs::kept}), Patch{});
  EXPECT_EQ(changes(ours, {CostIs::set, 0}), (Patch{{"cost", std::nullopt}}));
}

TEST(Patch, ACostFromTheTemplateIsTakenOver) {
  EXPECT_EQ(changes({{"cost", {"100", Writer::creator}}}, {CostIs::set, 5}), (Patch{{"cost", "5"}}));
}

TEST(Patch, ProtectionSetsBothAutoscalersKeysAndTheStateInOnePatch) {
  const model::PodPatch patch = patch_for({}, {.protect = true, .state = {kNoon}}, "cost");
  EXPECT_EQ(patch.annotations, (Patch{{"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"},
                                      {"karpenter.sh/do-not-disrupt", "true"}}));
  EXPECT_EQ(kube::encode_state(patch.state.value()), R"({"protectedSince":"2023-11-15T12:00:00Z","v":1})");
}

TEST(Patch, ProtectionValuesFromTheTemplateAreLeftAlone) {
  const model::Pod pod{.annotations = {{model::kSafeToEvictKey, {"true"}}, {model::kDoNotDisruptKey, {"true"}}}};
  EXPECT_TRUE(patch_for(pod, {.protect = true, .state = {kNoon}}, "cost").empty());
  EXPECT_TRUE(patch_for(pod, {}, "cost").empty());
}

TEST(Patch, APodThatOptsOutLosesWhatPodcostWroteAndNothingElse) {
  for (const Writer writer : {Writer::podcost, Writer::creator, Writer::other}) {
    model::Pod pod{.annotations = {{"cost", {"5", writer}},
                                   {model::kSafeToEvictKey, {"false", writer}},
                                   {model::kDoNotDisruptKey, {"true", writer}},
                                   {model::kStateKey, {R"({"v":1,"killed":{"app":1}})", writer}}}};
    pod.state = kube::decode_state(pod.annotations);
    const model::PodPatch patch = patch_for(pod, {CostIs::withdrawn}, "cost");
    EXPECT_EQ(patch.annotations.size(), writer == Writer::podcost ? 3U : 0U);
    for (const auto& [key, value] : patch.annotations) EXPECT_FALSE(value) << key;
    EXPECT_EQ(patch.state, writer == Writer::podcost ? std::optional(model::State{}) : std::nullopt);
  }
}

}  // namespace
}  // namespace podcost::cost
