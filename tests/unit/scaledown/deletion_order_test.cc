#include "agent/scaledown/deletion_order.h"

#include <bit>

#include "tests/unit/property.h"
#include "tests/unit/scaledown/siblings.h"

namespace podcost::scaledown {
namespace {

using Indexes = std::vector<size_t>;

// For each pod, whether a ReplicaSet that sorts by `cost` must take it (1), must spare it (-1), or is free to choose.
std::vector<int> fates(const std::vector<Replica>& replicas, cost::Cost Replica::*cost, size_t victims) {
  std::vector<int> result;
  for (const Replica& pod : replicas) {
    size_t before = 0, not_after = 0;
    for (const Replica& other : replicas) {
      const bool level = other.tier == pod.tier;
      before += other.tier < pod.tier || (level && other.*cost < pod.*cost) ? 1 : 0;
      not_after += other.tier < pod.tier || (level && other.*cost <= pod.*cost) ? 1 : 0;
    }
    result.push_back(not_after <= victims ? 1 : before >= victims ? -1 : 0);
  }
  return result;
}

RC_GTEST_PROP(Corrections, AreTheFewestWritesAfterWhichTheTrulyCheapestGo, ()) {
  std::vector<Replica> replicas(pick(1, 6));
  const int64_t highest = pick_from({3, 30});
  std::string shown;
  for (Replica& replica : replicas) {
    replica = {pick(0, 5) < 5 ? DeletionTier::ready : DeletionTier::unready, static_cast<cost::Cost>(pick(-1, highest)),
               static_cast<cost::Cost>(pick(-1, highest))};
    shown += (replica.tier == DeletionTier::ready ? " " : " unready:") + std::to_string(replica.published) + "/" +
             std::to_string(replica.truth);
  }
  for (size_t victims = 0; victims <= replicas.size(); ++victims) {
    RC_LOG() << victims << " of (published/true)" << shown << "\n";
    const std::vector<int> right = fates(replicas, &Replica::truth, victims);
    const auto suffices = [&](unsigned written) {
      std::vector<Replica> after = replicas;
      for (size_t i = 0; i < after.size(); ++i) {
        if ((written >> i & 1) != 0) after[i].published = after[i].truth;
      }
      return fates(after, &Replica::published, victims) == right;
    };
    unsigned chosen = 0;
    const Indexes found = corrections(replicas, victims).value();
    for (const size_t i : found) chosen |= 1U << i;
    RC_ASSERT(suffices(chosen));
    for (unsigned other = 0; other < 1U << replicas.size(); ++other) {
      if (std::popcount(other) < std::popcount(chosen)) RC_ASSERT(!suffices(other));
    }
  }
}

TEST(Corrections, StaleCostsThatAreInTheRightOrderNeedNone) {
  const std::vector<Replica> replicas = {{DeletionTier::ready, 0, 50}, {DeletionTier::ready, 10, 60}};
  EXPECT_EQ(corrections(replicas, 1), Indexes{});
}

TEST(Corrections, AVictimsTrueCostCanBeWhereTheCutFalls) {
  const std::vector<Replica> replicas = {
      {DeletionTier::ready, 0, 10}, {DeletionTier::ready, 100, 3}, {DeletionTier::ready, 5, 20}};
  EXPECT_EQ(corrections(replicas, 2), Indexes{1});
}

TEST(Corrections, UnreadyPodsGoFirstAnyway) {
  const std::vector<Replica> replicas = {
      {DeletionTier::unready, 0, 99}, {DeletionTier::ready, 0, 9}, {DeletionTier::ready, 0, 0}};
  EXPECT_EQ(corrections(replicas, 1), Indexes{});
  EXPECT_EQ(corrections(replicas, 2), Indexes{1});
}

TEST(Corrections, TheExtremesOfInt32AreOrderedToo) {
  const std::vector<Replica> replicas = {{DeletionTier::ready, INT32_MAX, INT32_MIN},
                                         {DeletionTier::ready, INT32_MIN, INT32_MAX}};
  EXPECT_EQ(corrections(replicas, 1).value().size(), 2U);
}

TEST(DeletionOrder, IsTheReplicaSetControllers) {
  // From the last to go to the first: each differs from the one before in the rule that is next in weight.
  std::vector<model::Pod> pods;
  std::vector<cost::Cost> costs = {5, 5, 5, 5, 5, 5, 4, 99, 999, 9999};
  const auto next = [&]() -> model::Pod& {
    model::Pod& pod = pods.emplace_back(running_pod());
    pod.node = pod.name = std::to_string(pods.size());
    return pod;
  };
  next();
  next().created = kNoon;
  next().containers[0].restarts = 1;
  next().ready_since = kNoon;
  next().node = "shared";
  next().node = "shared";
  pods.back().created = kNoon;
  next();
  next().ready = false;
  next().phase = model::Pod::Phase::pending;
  next().node = "";
  EXPECT_EQ(deletion_order(pointers_to(pods), costs), (Indexes{9, 8, 7, 6, 5, 4, 3, 2, 1, 0}));
}

TEST(DeletionOrder, AgesWithinOnePowerOfTwoOfNanosecondsGoByUid) {
  std::vector<model::Pod> pods;
  // 2^36 ns is 68.7 s, and 2^37 ns 137.4 s.
  for (const auto& [uid, age] : {std::pair("a", 138s), {"b", 137s}, {"c", 69s}, {"d", 68s}}) {
    model::Pod& pod = pods.emplace_back(running_pod());
    pod.uid = uid;
    pod.ready_since = kNoon - age;
  }
  pods[2].containers[0].restarts = 5;
  const std::vector<cost::Cost> costs(pods.size());
  EXPECT_EQ(deletion_order(pointers_to(pods), costs, kNoon), (Indexes{3, 1, 2, 0}));
  pods[2].ready_since = pods[1].ready_since;
  EXPECT_EQ(deletion_order(pointers_to(pods), costs, kNoon), (Indexes{3, 2, 1, 0}));
}

}  // namespace
}  // namespace podcost::scaledown
