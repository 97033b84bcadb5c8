#include "agent/scaledown/grants.h"
#include "tests/unit/property.h"
#include "tests/unit/scaledown/siblings.h"

namespace podcost::scaledown {
namespace {

using Asker = Room::Asker;
using Kind = Place::Kind;

const settings::Settings kDrains{.hold_for = 10min, .drain = true};

Place place_for(const std::vector<model::Pod>& pods, size_t which, const Room& room, WallTime wall = kNoon + 1min,
                const Grants& grants = {}) {
  return find_place(pods[which], kDrains, grants.peers(pointers_to(pods)), room, kCostKey, wall);
}

void hold(model::Pod& pod, bool draining = true) { pod.state.hold = {.since = kNoon, .draining = draining}; }

TEST(Places, AreAsManyAsThePodsThatHaveToGo) {
  auto pods = siblings(5);
  hold(pods[0]);
  EXPECT_EQ(place_for(pods, 1, {Asker::replica_set, 3}).kind, Kind::free);
  EXPECT_EQ(place_for(pods, 1, {Asker::replica_set, 4}).kind, Kind::none);
  EXPECT_EQ(place_for(pods, 0, {Asker::replica_set, 4}).kind, Kind::own);
  EXPECT_EQ(place_for(pods, 1, {Asker::evictor, std::nullopt}).kind, Kind::free);
}

TEST(Places, TheClockRunsOnWhenTheControllerChangesItsVictim) {
  auto pods = siblings(3);
  hold(pods[0]);
  pods[1].ready = false;
  const Place overtaken = place_for(pods, 1, {Asker::replica_set, 2});
  EXPECT_TRUE(overtaken.kind == Kind::taken_over && overtaken.since == kNoon && overtaken.given_up_by == pods.data());
  const Place expired = place_for(pods, 2, {Asker::daemon_set, 2}, kNoon + 10min);
  EXPECT_TRUE(expired.kind == Kind::taken_over && expired.since == kNoon);
}

TEST(Places, ABudgetCountsReadyPodsAndWhenItShrinksTheLaterHoldersGiveWay) {
  auto pods = siblings(4);
  hold(pods[0]);
  hold(pods[1]);
  pods[1].state.hold->since += 1s;
  EXPECT_EQ(place_for(pods, 1, {Asker::evictor, 2}).kind, Kind::own);
  pods[3].ready = false;
  EXPECT_EQ(place_for(pods, 0, {Asker::evictor, 2}).kind, Kind::own);
  EXPECT_EQ(place_for(pods, 1, {Asker::evictor, 2}).kind, Kind::none);
  EXPECT_EQ(place_for(pods, 3, {Asker::evictor, 2}).kind, Kind::free);
  EXPECT_EQ(place_for(pods, 3, {Asker::evictor, 4}).kind, Kind::none);
}

TEST(Places, AClaimThatHasLostIsNoPlaceToAHubThatOnlySeesItOnThePod) {
  auto pods = siblings(4);
  hold(pods[0], false);
  hold(pods[1], false);
  for (const Asker asker : {Asker::daemon_set, Asker::evictor}) {
    EXPECT_EQ(place_for(pods, 0, {asker, 3}).kind, Kind::none);
    EXPECT_EQ(place_for(pods, 0, {asker, 2}).kind, Kind::own);
  }
}

// Each hub sees the stored claims in the same order, but late.
RC_GTEST_PROP(Places, TwoHubsWithLateWatchesLetNoMoreDrainThanTheBudgetAllows, ()) {
  struct Hub {
    std::vector<model::Pod> pods;
    Grants grants;
    size_t seen = 0;
  };
  const auto count = static_cast<size_t>(pick(2, 8));
  const int64_t spare = pick(0, 3);
  const Room room{Asker::evictor, static_cast<int64_t>(count) - spare};
  std::array<Hub, 2> hubs{Hub{siblings(count)}, Hub{siblings(count)}};
  std::vector<std::pair<size_t, Hub*>> claims;
  std::set<size_t> claimed;
  int64_t draining = 0;
  const auto catch_up = [&](Hub& hub) {
    const auto [which, claimant] = claims[hub.seen++];
    hold(hub.pods[which], false);
    hub.grants.seen(hub.pods[which]);
    if (claimant == &hub && claim_stands(hub.pods[which], pointers_to(hub.pods), room)) ++draining;
  };
  for (int step = 0; step < 30; ++step) {
    Hub& hub = hubs.at(pick(0, 1));
    const auto which = static_cast<size_t>(pick(0, static_cast<int64_t>(count) - 1));
    if (hub.seen < claims.size() && pick(0, 2) == 2) catch_up(hub);
    if (claimed.contains(which) || place_for(hub.pods, which, room, kNoon, hub.grants).kind != Kind::free) continue;
    hub.grants.grant(hub.pods[which], kNoon, kStart);
    claimed.insert(which);
    claims.emplace_back(which, &hub);
  }
  for (Hub& hub : hubs) {
    while (hub.seen < claims.size()) catch_up(hub);
  }
  RC_ASSERT(draining == std::min(spare, std::ssize(claims)));
}

TEST(Grants, StandInForTheWatchUntilItCatchesUp) {
  model::Pod pod = running_pod();
  Grants grants;
  grants.grant(pod, kNoon, kStart);
  EXPECT_EQ(grants.held_since(pod), kNoon);
  grants.forget_old(kStart + Grants::kLifetime);
  EXPECT_EQ(grants.held_since(pod), std::nullopt);

  hold(pod);
  grants.revoke(pod, kStart);
  EXPECT_EQ(grants.held_since(pod), std::nullopt);
  ++pod.version;  // and another hub has held it again
  EXPECT_EQ(grants.held_since(pod), kNoon);
}

TEST(Grants, OutlastOtherChangesButNotAnotherHubsRelease) {
  auto pods = siblings(3);
  Grants grants;
  grants.grant(pods[0], kNoon, kStart);
  ++pods[0].version;
  grants.seen(pods[0]);
  EXPECT_EQ(grants.held_since(pods[0]), kNoon);

  hold(pods[0]);
  ++pods[0].version;
  grants.seen(pods[0]);
  grants.grant(pods[0], kNoon, kStart);  // the controller has asked again
  pods[0].state.hold.reset();
  ++pods[0].version;
  grants.seen(pods[0]);
  EXPECT_EQ(grants.held_since(pods[0]), std::nullopt);

  hold(pods[1]);
  pods[2].ready = false;
  EXPECT_EQ(place_for(pods, 2, {Asker::replica_set, 2}, kNoon, grants).given_up_by, &pods[1]);
}

TEST(Grants, ARefusalThatNoAgentHeardOfIsOwedUntilOneHas) {
  model::Pod pod = running_pod();
  hold(pod);
  Grants grants;
  grants.grant(pod, kNoon, kStart);
  grants.owe(pod.uid, kStart);
  pod.state.hold.reset();
  ++pod.version;
  grants.seen(pod);
  grants.forget_old(kStart + 2 * kHoldLease);
  EXPECT_THAT(grants.debts(), testing::ElementsAre(std::pair(pod.uid, kNoon)));
  grants.settle(pod.uid, kStart);
  EXPECT_TRUE(grants.debts().empty());
}

TEST(Places, AMarkIsBelowEverySiblingButNotBelowOtherMarks) {
  auto pods = siblings(3);
  set_cost(pods[0], 7);
  set_cost(pods[1], -1);
  pods[1].state.mark = {.replaced = 4};
  EXPECT_EQ(mark_among(Grants().peers(pointers_to(pods)), kCostKey), -1);
  set_cost(pods[2], -20);
  EXPECT_EQ(mark_among(Grants().peers(pointers_to(pods)), kCostKey), -21);
}

TEST(Places, AnIdleSiblingIsMarkedBelowTheHeldPodUnlessThatGoesFirstAnyway) {
  auto pods = siblings(4);
  hold(pods[0], false);
  set_cost(pods[0], -1);
  const auto marked = [&](const std::set<std::string>& idle) {
    return substitutes_among(Grants().peers(pointers_to(pods)), idle, 1, kCostKey);
  };
  EXPECT_THAT(marked({"2", "3"}).pods, testing::ElementsAre(&pods[2]));
  EXPECT_EQ(marked({"2"}).mark, -2);
  EXPECT_TRUE(marked({"0", "2"}).pods.empty());
  pods[0].ready = false;
  EXPECT_TRUE(marked({"2"}).pods.empty());
}

}  // namespace
}  // namespace podcost::scaledown
