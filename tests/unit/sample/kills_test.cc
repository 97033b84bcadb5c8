#include "agent/sample/kills.h"

#include <set>

#include "tests/unit/property.h"
#include "tests/unit/support.h"

namespace podcost::sample {
namespace {

class CountingKills : public testing::Test {
 protected:
  void container_shows(int processes, const std::string& id = "a", int groups = 0) {
    counter.container_counter(id, {processes, groups}, false, wall(), now);
  }
  void pod_shows(int processes, int groups) { counter.pod_counter({processes, groups}, false, now); }
  void status_shows(const std::string& id = "a") { counter.termination({id, true, wall()}, false, now); }

  void pass(std::chrono::seconds time) {
    for (; time > 0s; time -= 1s) {
      now += 1s;
      for (FoundKill& kill : counter.take([&](const std::string& /*id*/) { return named; }, false, wall(), now)) {
        kills.push_back(std::move(kill));
      }
    }
  }
  size_t count_in_the_end() {
    pass(60s);
    return kills.size();
  }
  WallTime wall() const { return kNoon + std::chrono::floor<std::chrono::seconds>(now - kStart); }

  KillCounter counter;
  Instant now = kStart;
  bool named = true;
  std::vector<FoundKill> kills;
};

TEST_F(CountingKills, AKillCountsOnceWhicheverWitnessesSeeItAndInAnyOrder) {
  for (int witnesses = 1; witnesses < 8; ++witnesses) {
    std::string order = "cps";
    do {
      counter = {};
      kills.clear();
      for (const char witness : order) {
        if (witness == 'c' && (witnesses & 1) != 0) container_shows(3);
        if (witness == 'p' && (witnesses & 2) != 0) pod_shows(3, 1);
        if (witness == 's' && (witnesses & 4) != 0) status_shows();
        pass(1s);
      }
      if ((witnesses & 4) != 0) status_shows();
      EXPECT_EQ(count_in_the_end(), 1U) << witnesses << " " << order;
    } while (std::next_permutation(order.begin(), order.end()));
  }
}

TEST_F(CountingKills, ProcessesOnBothSidesOfAReadingAreOneKill) {
  container_shows(1);
  pod_shows(1, 0);
  now += 50ms;
  container_shows(3);
  pod_shows(3, 1);
  EXPECT_EQ(count_in_the_end(), 1U);
}

// The kernel counts the first process, then the group, then the other processes. Each counter may be read early (c, p)
// and late (C, P), status (s) may show the end, and any of these may be missed or held up.
void expect_one_kill_after_any_more(const KillCounter& counter, const std::string& unheard, size_t taken, Instant now,
                                    const std::string& story) {
  const auto is_named = [](const std::string& /*id*/) { return true; };
  for (const char witness : unheard) {
    KillCounter told = counter;
    const WallTime wall = kNoon + std::chrono::floor<std::chrono::seconds>(now - kStart);
    const cgroups::Kills shown = witness == 'c' || witness == 'p' ? cgroups::Kills{1, 0} : cgroups::Kills{3, 1};
    if (witness == 'c' || witness == 'C') told.container_counter("a", shown, false, wall, now);
    if (witness == 'p' || witness == 'P') told.pod_counter(shown, false, now);
    if (witness == 's') told.termination({"a", true, kNoon}, false, now);
    ASSERT_EQ(taken + KillCounter(told).take(is_named, true, wall, now).size(), 1U) << story << witness;

    std::string rest = unheard;
    // The pod's counter is told as it is read, so never an older reading after a newer.
    std::erase_if(rest, [&](char other) { return other == witness || (witness == 'P' && other == 'p'); });
    for (const std::chrono::seconds delay : {0s, 2s, 12s, 17s}) {
      KillCounter later = told;
      const size_t more = later.take(is_named, false, wall + delay, now + delay).size();
      expect_one_kill_after_any_more(later, rest, taken + more, now + delay,
                                     story + witness + " " + std::to_string(delay.count()) + "s ");
      if (testing::Test::HasFatalFailure()) return;
    }
  }
}

TEST_F(CountingKills, OnV2AKillOfThreeProcessesCountsOnceInEveryOrderAndDelayOfItsWitnesses) {
  counter.pod_counter({}, true, now);
  expect_one_kill_after_any_more(counter, "cCpPs", 0, now, "");
}

TEST_F(CountingKills, WithoutACountOfGroupsProcessesThatDieSecondsApartAreOneKill) {
  pod_shows(1, 0);
  container_shows(1);
  pass(2s);
  pod_shows(3, 0);
  container_shows(3);
  status_shows();
  EXPECT_EQ(count_in_the_end(), 1U);
}

TEST_F(CountingKills, WithoutACountOfGroupsTwoQuickKillsHideNoLaterOne) {
  pod_shows(1, 0);
  container_shows(1, "a");
  pass(3s);
  pod_shows(2, 0);
  container_shows(1, "b");
  EXPECT_EQ(count_in_the_end(), 2U);
  pod_shows(3, 0);
  EXPECT_EQ(count_in_the_end(), 3U);
}

TEST_F(CountingKills, AStaleReadingDoesNotMakeTheNextOneARise) {
  container_shows(3);
  container_shows(1);
  pass(20s);
  container_shows(3);
  EXPECT_EQ(count_in_the_end(), 1U);
}

TEST_F(CountingKills, AKillThatWasNeverNamedDoesNotDelayTheNext) {
  pod_shows(3, 1);
  EXPECT_EQ(count_in_the_end(), 1U);
  pod_shows(6, 2);
  container_shows(3, "b", 1);
  pass(1s);
  ASSERT_EQ(kills.size(), 2U);
  EXPECT_EQ(kills[1].container_id, "b");
  EXPECT_EQ(count_in_the_end(), 2U);
}

RC_GTEST_FIXTURE_PROP(CountingKills, OnV2ACrashLoopCountsExactlyWhicheverWitnessesAreLateOrMissing, ()) {
  pod_shows(0, 0);
  const int count = static_cast<int>(pick(1, 8));
  for (int kill = 1; kill <= count; ++kill) {
    const std::string id = std::to_string(kill);
    const auto maybe = [&](const auto& witness) {
      if (pick(0, 1) == 1) witness();
      pass(pick_from({0s, 2s, 17s}));
    };
    maybe([&] { pod_shows(3 * kill - 2, kill - 1); });
    maybe([&] { container_shows(1, id); });
    maybe([&] { container_shows(3, id, 1); });
    pod_shows(3 * kill, kill);
    pass(pick_from({0s, 17s}));
    maybe([&] { status_shows(id); });
  }
  RC_ASSERT(count_in_the_end() == static_cast<size_t>(count));
}

TEST_F(CountingKills, EachKillOfACrashLoopCounts) {
  for (int round = 1; round <= 100; ++round) {
    const std::string id = std::to_string(round);
    if (round % 2 == 0) container_shows(2, id);
    pod_shows(2 * round, round);
    pass(3s);
    if (round % 3 != 0) status_shows(id);
    pass(20s);
  }
  EXPECT_EQ(count_in_the_end(), 100U);
}

TEST_F(CountingKills, TwoContainersKilledTogetherAreTwoKillsAndHideNoLaterOne) {
  container_shows(1, "a");
  pod_shows(1, 1);
  now += 200ms;
  container_shows(1, "b");
  pod_shows(2, 2);
  EXPECT_EQ(count_in_the_end(), 2U);
  pod_shows(3, 3);
  EXPECT_EQ(count_in_the_end(), 3U);
}

TEST_F(CountingKills, OnV1KilledChildrenCountAndThenTheContainerDoes) {
  container_shows(1);
  pass(30s);
  container_shows(2);
  pass(30s);
  status_shows();
  ASSERT_EQ(count_in_the_end(), 3U);
  EXPECT_EQ((std::set{kills[0].id, kills[1].id, kills[2].id}).size(), 3U);
}

TEST_F(CountingKills, WhatTheCountersHeldBeforeTheAgentStartedIsNotNew) {
  counter.container_counter("a", {2}, true, wall(), now);
  counter.pod_counter({2, 1}, true, now);
  container_shows(2);
  pod_shows(2, 1);
  counter.termination({"b", false, wall()}, false, now);
  EXPECT_EQ(count_in_the_end(), 0U);
}

TEST_F(CountingKills, AKillWaitsForItsContainersNameButIsReportedWithinThirtySeconds) {
  named = false;
  container_shows(1);
  pass(3s);
  EXPECT_EQ(kills.size(), 0U);
  pass(22s);
  EXPECT_EQ(kills.size(), 1U);
}

TEST_F(CountingKills, AStatusThatComesAfterAnUnnamedKillWasCountedAddsNothing) {
  pod_shows(1, 1);
  pass(25s);
  EXPECT_EQ(kills.size(), 1U);
  status_shows();
  EXPECT_EQ(count_in_the_end(), 1U);
}

TEST_F(CountingKills, APodThatIsDeletedGivesUpAllThatWaits) {
  container_shows(1);
  pod_shows(4, 2);
  EXPECT_EQ(counter.take([](const std::string& /*id*/) { return false; }, true, wall(), now).size(), 2U);
}

TEST_F(CountingKills, ARestartedAgentGivesAKillTheSameId) {
  const std::string id = repeated("5a7c01fe", 8);
  container_shows(3, id);
  pass(1s);
  counter = {};
  status_shows(id);
  ASSERT_EQ(count_in_the_end(), 2U);
  EXPECT_EQ(kills[0].id, kills[1].id);
}

}  // namespace
}  // namespace podcost::sample
