#include "agent/scaledown/planner.h"

#include <numeric>

#include "agent/scaledown/idle_pod_search.h"
#include "tests/unit/property.h"
#include "tests/unit/scaledown/siblings.h"

namespace podcost::scaledown {
namespace {

using Conclusion = Planner::Conclusion;
using settings::TieBreak;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

// Pods, their true costs and their agents, around the shipped Planner.
struct Cluster {
  Cluster(std::vector<cost::Cost> costs, size_t nodes) : truth(std::move(costs)), pods(siblings(truth.size(), nodes)) {}

  void hear() {
    std::map<std::string, std::vector<Planner::Reading>> readings;
    for (size_t i = 0; i < pods.size(); ++i) {
      planner.expect(pods[i], settings::Publishing{.on_scale_down = true, .tie_break = tie_break});
      readings[pods[i].node].push_back({.uid = pods[i].uid,
                                        .published = pods[i].cost(kCostKey),
                                        .truth = truth[i],
                                        .fresh = true,
                                        .writable = true});
    }
    for (const auto& [node, its] : readings) {
      if (!silent.contains(node))
        planner.heard(node, value_of(zones, node), static_cast<int>(its.size()) + others[node], its);
    }
  }

  void write(const std::string& uid, std::optional<cost::Cost> mark) {
    const size_t i = std::stoul(uid);
    if (unwritable.contains(uid)) return planner.written(uid, mark.has_value(), std::nullopt);
    ++writes;
    planner.written(uid, mark.has_value(), mark.value_or(truth[i]));
    landed[i] = mark.value_or(truth[i]);
  }

  // The watch shows no write until the last has been made. Returns the true costs of the pods that the owner then
  // takes.
  std::vector<cost::Cost> scale_down(size_t victims) {
    hear();
    Planner::Step step;
    for (size_t round = 0; !(step = planner.next(pointers_to(pods), victims)).writes.empty(); ++round) {
      if (round > pods.size()) throw std::logic_error("it does not come to an end");
      for (const auto& [node, its] : step.writes) {
        for (const std::string& uid : its.marks) write(uid, step.mark);
        for (const std::string& uid : its.corrections) write(uid, std::nullopt);
      }
    }
    conclusion = step.conclusion;
    was_ahead = planner.is_ahead_of(pointers_to(pods));
    for (const auto& [i, cost] : landed) set_cost(pods[i], cost);
    // Among equal costs the owner takes the worst that it can.
    std::vector<size_t> order(pods.size());
    std::iota(order.begin(), order.end(), 0);
    const auto rank = [&](size_t i) {
      return std::tuple(deletion_tier_of(pods[i]), pods[i].cost(kCostKey), -int64_t{truth[i]});
    };
    std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return rank(a) < rank(b); });
    std::vector<cost::Cost> lost;
    for (size_t n = 0; n < victims; ++n) {
      lost.push_back(truth[order[n]]);
      ++taken[pods[order[n]].node];
    }
    std::sort(lost.begin(), lost.end());
    return lost;
  }

  std::vector<cost::Cost> truth;
  std::vector<model::Pod> pods;
  TieBreak tie_break = TieBreak::none;
  std::set<std::string> silent, unwritable;
  StringMap zones;
  std::map<std::string, int> others, taken;
  Planner planner{kCostKey};
  std::map<size_t, cost::Cost> landed;
  size_t writes = 0;
  bool was_ahead = false;
  Conclusion conclusion = Conclusion::in_order;
};

Cluster any_cluster() {
  std::vector<cost::Cost> truth(pick(2, 30));
  const int64_t highest = pick_from({1, 5, 1000});
  for (cost::Cost& cost : truth) cost = static_cast<cost::Cost>(pick(-1, highest));
  Cluster cluster(truth, pick(1, 4));
  const bool were_published = pick(0, 1) == 1;
  for (model::Pod& pod : cluster.pods) set_cost(pod, were_published ? pick(-1, highest) : 0);
  cluster.tie_break = pick_from({TieBreak::none, TieBreak::spread_zones, TieBreak::empty_nodes});
  return cluster;
}

std::vector<cost::Cost> cheapest(std::vector<cost::Cost> costs, size_t count) {
  std::sort(costs.begin(), costs.end());
  costs.resize(count);
  return costs;
}

RC_GTEST_PROP(Planner, TheCheapestGoForAtMostOneWriteEach, ()) {
  Cluster cluster = any_cluster();
  const auto victims = static_cast<size_t>(pick(1, std::ssize(cluster.pods) - 1));
  RC_ASSERT(cluster.scale_down(victims) == cheapest(cluster.truth, victims));
  RC_ASSERT(cluster.writes <= victims);
  RC_ASSERT(cluster.conclusion == (cluster.writes > 0 ? Conclusion::corrected : Conclusion::in_order));
  RC_ASSERT(cluster.was_ahead == (cluster.writes > 0));
  RC_ASSERT(!cluster.planner.is_ahead_of(pointers_to(cluster.pods)));
}

RC_GTEST_PROP(Planner, WhateverWritesFailItEndsAndNeverCallsAWrongOrderASuccess, ()) {
  Cluster cluster = any_cluster();
  for (const model::Pod& pod : cluster.pods) {
    if (pick(0, 3) == 3) cluster.unwritable.insert(pod.uid);
  }
  const auto victims = static_cast<size_t>(pick(1, std::ssize(cluster.pods) - 1));
  const bool is_right = cluster.scale_down(victims) == cheapest(cluster.truth, victims);
  RC_ASSERT(is_right || cluster.conclusion == Conclusion::write_failed);
}

TEST(Planner, OnePodOfAThousandTakesOneWrite) {
  std::vector<cost::Cost> truth(1000);
  for (size_t i = 0; i < truth.size(); ++i) truth[i] = i % 10 < 7 ? 5 : 0;
  Cluster cluster(truth, 10);
  EXPECT_THAT(cluster.scale_down(1), ElementsAre(0));
  EXPECT_EQ(cluster.writes, 1U);
}

TEST(Planner, CorrectsTrueCostsWhereThatTakesFewerWrites) {
  Cluster cluster({0, 0, 0, 0, 0, 9}, 1);
  EXPECT_THAT(cluster.scale_down(4), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(cluster.landed, ElementsAre(std::pair(5, 9)));
}

TEST(Planner, AnUnknownCostIsTypicalAndNotIdle) {
  for (const auto& [victims, from_silent, conclusion] : {std::tuple(1, 0, Conclusion::corrected),
                                                         {2, 0, Conclusion::unknown_costs},
                                                         {5, 3, Conclusion::unknown_costs}}) {
    Cluster cluster({50, 0, 50, 2, 50, 100}, 2);
    cluster.silent = {"node-0"};
    cluster.scale_down(victims);
    EXPECT_EQ(cluster.taken["node-0"], from_silent) << victims;
    EXPECT_EQ(cluster.conclusion, conclusion) << victims;
  }
}

TEST(Planner, WhereTheCutFallsAmongASilentAgentsPodsChanceIsConfinedToThem) {
  Cluster cluster({5, 1, 5, 99, 5, 98}, 2);
  cluster.silent = {"node-0"};
  EXPECT_THAT(cluster.scale_down(2), ElementsAre(1, 5));
  EXPECT_EQ(cluster.conclusion, Conclusion::unknown_costs);
}

TEST(Planner, AnAgentSpeaksOnlyForItsOwnPods) {
  Cluster cluster({5, 9}, 2);
  cluster.hear();
  cluster.planner.heard("node-0", "", 1, {{.uid = "1", .truth = 0, .fresh = true, .writable = true}});
  EXPECT_THAT(cluster.planner.next(pointers_to(cluster.pods), 1).victims, ElementsAre("0"));
}

TEST(Planner, ASlowAgentIsStillAskedToWrite) {
  Cluster cluster({0, 50}, 2);
  set_cost(cluster.pods[0], 70);
  cluster.planner.expect(cluster.pods[0], settings::Publishing{});
  cluster.planner.expect(cluster.pods[1], settings::Publishing{});
  cluster.planner.found_slow("node-0");
  cluster.planner.heard("node-1", "", 1, {{.uid = "1", .truth = 90, .fresh = true}});
  EXPECT_THAT(cluster.planner.next(pointers_to(cluster.pods), 1).writes.at("node-0").marks, ElementsAre("0"));
}

TEST(Planner, ARoutineWriteInFlightCannotUpsetTheOrder) {
  const auto pods = siblings(2);
  Planner planner(kCostKey);
  for (const model::Pod& pod : pods) planner.expect(pod, settings::Publishing{});
  planner.heard("node-0", "", 2,
                {{.uid = "0", .published = 0, .in_flight = 80, .truth = 0, .fresh = true, .writable = true},
                 {.uid = "1", .published = 5, .truth = 5, .fresh = true, .writable = true}});
  EXPECT_THAT(planner.next(pointers_to(pods), 1).writes.at("node-0").marks, ElementsAre("0"));
}

TEST(Planner, EachAgentLooksForItsShareOfIdlePodsAndOnlyIfThatIsTooFewForMore) {
  for (const bool is_uneven : {false, true}) {
    const auto pods = siblings(40, 2);
    Planner planner(kCostKey);
    for (const model::Pod& pod : pods) planner.expect(pod, settings::Publishing{});
    EXPECT_THAT(planner.next_searches(4), ElementsAre(std::pair("node-0", 3), std::pair("node-1", 3)));
    const auto idle = [](const char* uid) { return Planner::Reading{.uid = uid, .truth = 0, .fresh = true}; };
    planner.heard("node-0", "", 20, {idle("0"), idle("2"), idle("4")}, true);
    planner.heard("node-1", "", 20, {{.uid = "1", .truth = is_uneven ? 5 : 0, .fresh = true}});
    EXPECT_EQ(planner.next_searches(4),
              (is_uneven ? std::map<std::string, size_t>{{"node-0", 4}} : std::map<std::string, size_t>{}));
    EXPECT_TRUE(planner.next_searches(4).empty());
  }
}

TEST(Planner, ADrainingPodStaysTheVictim) {
  Cluster cluster({0, 9}, 1);
  cluster.pods[1].state.hold = {.draining = true};
  EXPECT_THAT(cluster.scale_down(1), ElementsAre(9));
}

TEST(TieBreak, SpreadZonesEndsLevel) {
  Cluster cluster(std::vector<cost::Cost>(30), 6);
  cluster.zones = {{"node-0", "a"}, {"node-1", "a"}, {"node-2", "a"},
                   {"node-3", "b"}, {"node-4", "b"}, {"node-5", "c"}};
  cluster.tie_break = TieBreak::spread_zones;
  cluster.scale_down(18);
  std::map<std::string, int> left;
  for (const auto& [node, zone] : cluster.zones) left[zone] += 5 - cluster.taken[node];
  EXPECT_THAT(left, testing::Each(testing::Pair(testing::_, 4)));
}

TEST(TieBreak, EmptyNodesTakesFromTheNodesThatItCanEmpty) {
  Cluster cluster({0, 0, 0, 7, 0, 0, 0, 0, 0}, 3);
  cluster.others["node-1"] = 1;
  cluster.tie_break = TieBreak::empty_nodes;
  cluster.scale_down(3);
  EXPECT_THAT(cluster.taken, ElementsAre(std::pair("node-2", 3)));
}

std::vector<IdlePodSearch::Pod> last_costs(size_t count) {
  std::vector<IdlePodSearch::Pod> pods(count);
  for (size_t i = 0; i < count; ++i) pods[i] = {std::to_string(i), static_cast<cost::Cost>(count - i)};
  return pods;
}

TEST(IdlePodSearch, AsksTheLikeliestVictimsFirstAndEndsWhenItHasEnough) {
  IdlePodSearch search(last_costs(100), 2, kStart);
  const auto wave = search.next(kStart);
  ASSERT_EQ(wave.size(), IdlePodSearch::kWave);
  EXPECT_EQ(wave.front(), "99");
  EXPECT_FALSE(search.answered("99", kStart - 1ms, 0));
  EXPECT_TRUE(search.answered("99", kStart, 0));
  EXPECT_THAT(search.next(kStart), UnorderedElementsAre("83"));
  EXPECT_FALSE(search.is_over());
  search.answered("98", kStart, 0);
  EXPECT_TRUE(search.is_over());
}

TEST(IdlePodSearch, HangingProbesMakeRoomForOthers) {
  IdlePodSearch search(last_costs(20), 0, kStart);
  search.next(kStart);
  EXPECT_TRUE(search.next(kStart + 1ms).empty());
  EXPECT_EQ(search.next(kStart + IdlePodSearch::kSlowProbe).size(), 4U);
}

}  // namespace
}  // namespace podcost::scaledown
