#include <random>

#include "tests/unit/cost/simulated_node.h"
#include "tests/unit/property.h"
#include "tests/unit/support.h"

namespace podcost::cost {
namespace {

// Stretches of idleness, plateaus, noise, ramps and flapping, at any scale.
void run_any_costs(SimulatedNode& node) {
  std::minstd_rand engine(pick(1, 1000));
  for (int64_t stretch = pick(0, 5); stretch > 0; --stretch) {
    const int64_t level = pick_from({0, 1, 7, 1000, -50, INT32_MAX, INT32_MIN});
    const int64_t shape = pick(0, 3);
    int64_t step = 0;
    node.run(pick(1, 50) * 5s, [&](size_t /*pod*/) {
      const auto chance = static_cast<int64_t>(engine() % 100);
      ++step;
      const std::array<int64_t, 4> costs = {level, level + level * (chance - 50) / 200, level * step / 10,
                                            chance < 50 ? 0 : level};
      return to_cost(static_cast<double>(costs.at(shape)), 1);
    });
  }
}

bool keeps_to(const std::vector<Instant>& writes, Duration interval, int burst) {
  for (int64_t first = 0; first < std::ssize(writes); ++first) {
    for (int64_t last = first; last < std::ssize(writes); ++last) {
      if (last - first + 1 > burst + (writes[last] - writes[first] + 1ms) / interval) return false;
    }
  }
  return true;
}

RC_GTEST_PROP(WritePolicy, NoSequenceOfCostsExceedsABudget, ()) {
  const Limits limits = pick_from({Limits{}, Limits{.node = {1min, 5}, .node_start = 3}});
  SimulatedNode node(pick(1, 6), limits);
  run_any_costs(node);
  for (const auto& pod : node.pods) RC_ASSERT(keeps_to(pod.writes, 4min, 4));
  RC_ASSERT(keeps_to(node.writes, limits.node.interval, limits.node.burst));
  for (int64_t i = 0; i < std::ssize(node.writes); ++i) {
    RC_ASSERT(i < limits.node_start + (node.writes[i] - kStart + 1ms) / limits.node.interval);
  }
}

RC_GTEST_PROP(WritePolicy, EveryLastingChangeIsPublishedInTheEnd, ()) {
  SimulatedNode node(1);
  run_any_costs(node);
  const Cost nearly_the_same = to_cost(node.pods[0].published() + 1.0, 1);
  const Cost lasting = pick_from({0, 1, nearly_the_same, -3, 999, INT32_MAX});
  for (int i = 0; i < 180 && node.pods[0].published() != lasting; ++i) node.run(1min, lasting);
  RC_ASSERT(node.pods[0].published() == lasting);
}

RC_GTEST_PROP(WritePolicy, WithAWriteInHandIdleToBusyIsPublishedByTheProbeThatShowsIt, ()) {
  SimulatedNode node(1);
  run_any_costs(node);
  const auto& pod = node.pods[0];
  for (int i = 0; i < 2000 && pod.published() != 0; ++i) node.run(5s, 0);
  RC_ASSERT(pod.published() == 0);
  // Turning idle never takes the last write.
  node.run(5s, pick_from({1, 2, 1000, INT32_MAX}));
  RC_ASSERT(pod.published() > 0);
}

TEST(WritePolicy, ARestartedAgentWritesNothingThatIsNearEnough) {
  SimulatedNode node(3);
  for (auto& pod : node.pods) pod.preset(1000);
  node.restart();
  std::minstd_rand engine(1);
  node.run(10min, [&](size_t pod) {
    return pod == 0 ? 1000 : pod == 1 ? 1010 : 980 + static_cast<Cost>(engine() % 40);
  });
  EXPECT_EQ(node.writes.size(), 0U);
}

TEST(WritePolicy, NoiseCostsAtMostAWriteAnHourAndAShiftBeneathItIsFollowed) {
  SimulatedNode node(1);
  std::minstd_rand engine(1);
  node.run(6h, [&](size_t /*pod*/) { return 90 + static_cast<Cost>(engine() % 21); });
  EXPECT_LE(node.writes.size(), 6U);
  node.run(1h, [&](size_t /*pod*/) { return 140 + static_cast<Cost>(engine() % 21); });
  EXPECT_NEAR(node.pods[0].published(), 150, 20);
}

TEST(WritePolicy, OnACrowdedNodeNoPodStarves) {
  SimulatedNode node(120);
  node.pods[0].preset(100);
  node.restart();
  node.run(1h, [&](size_t pod) { return pod == 0 ? 130 : (node.now - kStart) / 1min % 2 == 0 ? 1000 : 0; });
  EXPECT_EQ(node.pods[0].published(), 130);
  EXPECT_GE(node.writes.size(), 700U) << "the budget is used";
  for (const auto& pod : node.pods) EXPECT_GE(pod.writes.size(), 1U);
}

TEST(WritePolicy, ALevelThatWandersByAFewPercentIsFollowed) {
  SimulatedNode node(1);
  std::minstd_rand engine(1);
  Cost level = 1000;
  double off = 0;
  constexpr int kProbes = 4320;
  for (int i = 0; i < kProbes; ++i) {
    node.run(5s, level += static_cast<Cost>(engine() % 3) - 1);
    off += std::abs(level - node.pods[0].published()) / double{kProbes};
  }
  EXPECT_LT(off, 8);
  EXPECT_LT(node.writes.size(), 60U);
}

TEST(WritePolicy, APodThatIsShortOfWritesSpendsThemOnItsLongJobs) {
  SimulatedNode node(1);
  const auto job = [&](int seconds) {
    for (int age = 5; age <= seconds; age += 5) node.run(5s, age);
    const Cost at_its_end = node.pods[0].published();
    node.run(5s, 0);
    return at_its_end;
  };
  for (int round = 0; round < 12; ++round) {
    for (int i = 0; i < 25; ++i) job(20);
    const Cost before = node.pods[0].published();
    const Cost during = job(200);
    if (round < 2) continue;
    EXPECT_LE(before, 20) << round;
    EXPECT_GT(during, 20) << round;
  }
}

using Rank = Claim::Rank;

TEST(NodeBudget, AnEventGoesAfterAPodThatTurnedBusyAndBeforeARoutineWrite) {
  std::string order;
  NodeBudget({}, kStart)
      .spend({{{"a", Rank::routine, 1, kStart}, [&] { order += 'r'; }},
              {{"a", Rank::event, kUnmeasuredError, kStart}, [&] { order += 'e'; }},
              {{"a", Rank::urgent, 1, kStart}, [&] { order += 'u'; }}},
             0, kStart);
  EXPECT_EQ(order, "uer");
}

TEST(NodeBudget, AStartingAgentHasSixtyWritesAndThenOneInFiveSeconds) {
  NodeBudget budget({}, kStart);
  const std::vector<Claim> claims = {{"a", Rank::urgent, 1, kStart}};
  const auto granted_at = [&](Instant now) {
    int count = 0;
    while (count < 1000 && budget.grant(claims, 0, now)) ++count;
    return count;
  };
  EXPECT_EQ(granted_at(kStart), 60);
  EXPECT_EQ(granted_at(kStart + 4s), 0);
  EXPECT_EQ(granted_at(kStart + 5s), 1);
  EXPECT_EQ(granted_at(kStart + 24h), 60);
}

TEST(NodeBudget, WithinANamespaceTheLargestErrorGoesFirst) {
  const std::vector<Claim> claims = {
      {"a", Rank::routine, 0.2, kStart}, {"a", Rank::routine, 0.9, kStart}, {"a", Rank::routine, 0.5, kStart}};
  EXPECT_EQ(NodeBudget({}, kStart).grant(claims, 0, kStart), 1U);
}

TEST(NodeBudget, AReportOfAKillGoesFirstAndHasTheTokenThatWasSparedForIt) {
  NodeBudget budget({.node_start = 1}, kStart);
  std::vector<Claim> claims = {{"a", Rank::urgent, 1, kStart - 1h}};
  EXPECT_FALSE(budget.grant(claims, 1, kStart));
  claims.push_back({"", Rank::deadline, 0, kStart});
  EXPECT_EQ(budget.grant(claims, 1, kStart), 1U);
}

TEST(NodeBudget, WhatIsKeptBackGoesToThePodThatTurnsBusy) {
  NodeBudget budget({}, kStart);
  std::vector<Claim> claims = {{"a", Rank::routine, 1, kStart}};
  while (budget.grant(claims, 0, kStart)) {
  }
  claims = {{"b", Rank::routine, 1, kStart}, {"c", Rank::routine, 1, kStart}, {"a", Rank::urgent, 1, kStart}};
  while (const auto granted = budget.grant(claims, 0, kStart)) claims.erase(claims.begin() + *granted);
  for (const Claim& waiting : claims) EXPECT_NE(waiting.rank, Rank::urgent);
}

RC_GTEST_PROP(NodeBudget, WhenItIsShortNamespacesTakeTurnsHoweverLoudOneIs, ()) {
  std::vector<Claim> claims;
  const int64_t namespaces = pick(1, 4);
  for (int64_t ns = 0; ns < namespaces; ++ns) {
    claims.insert(claims.end(), pick(1, 5),
                  {std::to_string(ns), pick_from({Rank::routine, Rank::urgent}), pick_from({0.01, 1.0}), kStart});
  }
  NodeBudget budget({.node_start = 0}, kStart);
  std::map<std::string, int> turns;
  for (int i = 1; i <= 40; ++i) {
    if (const auto granted = budget.grant(claims, 0, kStart + i * Limits{}.node.interval)) ++turns[claims[*granted].ns];
  }
  for (const Claim& claim : claims) RC_ASSERT(turns[claim.ns] >= 36 / namespaces);
}

}  // namespace
}  // namespace podcost::cost
