// A pod whose managedFields have been cleared, through the shipped codecs and the shipped Publication.
#include "agent/base/json.h"
#include "agent/cost/publication.h"
#include "agent/kube/decode.h"
#include "agent/kube/writes.h"
#include "tests/unit/support.h"

namespace podcost::kube {
namespace {

using cost::Publication;
using model::kDeletionCostKey;
using model::kDoNotDisruptKey;

class Untracked : public testing::Test {
 protected:
  void restart() { publication.emplace(config, pod(), kNoon, now); }
  model::Pod pod() const { return decode_pod({{"metadata", {{"annotations", annotations}}}}, kDeletionCostKey); }

  // Returns the number of writes.
  int run(cost::Cost cost, const Publication::Desired& desired = {}) {
    if (!publication) restart();
    int writes = 0;
    for (const Instant end = now + 20min; now < end; now += 5s) {
      publication->measured(cost, pod(), now);
      publication->review(pod(), desired, now);
      if (!publication->claim(pod(), now)) continue;
      for (const auto& [key, value] : annotations_in(publication->write(Publication::WriteKind::routine, pod(), now))) {
        annotations.erase(key);
        if (value) annotations[key] = *value;
      }
      publication->finished(Publication::WriteKind::routine, Publication::Outcome::stored, now);
      ++writes;
    }
    return writes;
  }

  static Publication::Desired protecting() { return {.protect = true, .state = {kNoon}}; }

  Publication::Config config;
  Instant now = kStart;
  StringMap annotations;
  std::optional<Publication> publication;
};

TEST_F(Untracked, EachChangeTakesOneWriteAndNothingStaysEvenAcrossRestarts) {
  for (const cost::Cost cost : {7, 500}) {
    EXPECT_EQ(run(cost, protecting()), 1);
    EXPECT_EQ(pod().cost(kDeletionCostKey), cost);
    EXPECT_TRUE(pod().is_protected());
    restart();
  }
  EXPECT_EQ(run(0), 1);
  EXPECT_EQ(annotations, StringMap{});
}

TEST_F(Untracked, WhatAReleasedAgentLeftIsKnownForPodcosts) {
  annotations = {{kDeletionCostKey, "7"},
                 {model::kSafeToEvictKey, "false"},
                 {kDoNotDisruptKey, "true"},
                 {model::kStateKey, R"({"v":1,"protectedSince":"2023-11-15T12:00:00Z"})"}};
  EXPECT_EQ(run(7, protecting()), 1);
  restart();
  run(7, {.costed = false});
  EXPECT_EQ(annotations, StringMap{});
}

TEST_F(Untracked, AnothersCostStaysAlsoIfItWasSetWhileTheAgentWasAway) {
  run(7);
  annotations[kDeletionCostKey] = "-100";
  restart();
  run(500);
  EXPECT_TRUE(publication->is_foreign());
  restart();
  run(500, {.costed = false});
  EXPECT_EQ(annotations, (StringMap{{kDeletionCostKey, "-100"}}));
}

TEST_F(Untracked, AnothersProtectionStaysWhetherItCameBeforeOursOrAfterOursRanOut) {
  annotations[kDoNotDisruptKey] = "true";
  run(0, protecting());
  run(0, {.state = {kNoon}});
  annotations[model::kSafeToEvictKey] = "false";
  restart();
  run(0);
  EXPECT_EQ(annotations, (StringMap{{model::kSafeToEvictKey, "false"}, {kDoNotDisruptKey, "true"}}));
}

TEST_F(Untracked, APodThatNeverOptedInIsNotTouched) {
  annotations = {{kDeletionCostKey, "7"}, {kDoNotDisruptKey, "true"}};
  EXPECT_EQ(run(0, {.costed = false}), 0);
}

TEST(Tracked, AProtectionThatAWebhookAddedIsNotPodcostsBesideAReleasedAgentsState) {
  const model::Pod pod = decode_pod(parse_json(R"({"metadata": {
    "annotations": {"karpenter.sh/do-not-disrupt": "true",
                    "podcost.dev/state": "{\"v\":1,\"protectedSince\":\"2023-11-15T12:00:00Z\"}"},
    "managedFields": [{"manager": "podcost", "fieldsV1": {"f:metadata": {"f:annotations": {"f:podcost.dev/state": {}}}}}]}})"),
                                    kDeletionCostKey);
  EXPECT_EQ(pod.state.protected_since, kNoon);
  EXPECT_FALSE(pod.is_protected());
}

}  // namespace
}  // namespace podcost::kube
