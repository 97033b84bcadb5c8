#include "agent/scaledown/hold.h"

#include "tests/unit/property.h"
#include "tests/unit/support.h"

namespace podcost::scaledown {
namespace {

using Ending = Hold::Ending;
using Verdict = Hold::Verdict;

constexpr Duration kPatience = 1min;

// One pod and its agent. The pod's record is whatever the hold last wanted stored.
struct Held {
  explicit Held(settings::Settings given = {.hold_for = 10min, .drain = true}, const char* owner = "ReplicaSet")
      : settings(std::move(given)) {
    pod.owner.kind = owner;
    restart();
  }

  WallTime wall() const { return kNoon + std::chrono::floor<std::chrono::seconds>(now - kStart); }
  void restart() {
    hold.emplace(pod, kPatience, wall(), now);
    hold->configure(pod, settings, now);
  }
  void store() {
    hold->advance(now);
    writes += std::exchange(pod.state.hold, hold->stored()) != hold->stored() ? 1 : 0;
  }
  void probe() {
    hold->probed({.value = value,
                  .began = now,
                  .with_header = settings.drain && hold->is_draining(),
                  .failing_since = failing_since});
  }
  Verdict ask(bool evicted = false) {
    hold->ask(evicted, wall(), wall(), now);
    probe();
    const Verdict verdict = hold->answer(now, now);
    store();
    return verdict;
  }
  void pass(Duration time, bool renewed = true) {
    for (const Instant end = now + time; now < end;) {
      now += 1s;
      if (renewed) hold->renew(now);
      probe();
      store();
    }
  }
  std::optional<Ending> ending() {
    const auto ended = hold->take_ended();
    return ended ? std::optional(ended->ending) : std::nullopt;
  }
  std::optional<Ending> delete_pod() {
    pod.deleting = true;
    hold->configure(pod, settings, now);
    return ending();
  }

  settings::Settings settings;
  model::Pod pod = running_pod();
  Instant now = kStart;
  std::optional<Hold> hold;
  double value = 1;
  std::optional<Instant> failing_since;
  int writes = 0;
};

TEST(Hold, AnIdlePodGoesWithNoWrite) {
  Held held;
  held.value = 0;
  EXPECT_EQ(held.ask(), Verdict::idle);
  EXPECT_EQ(held.writes, 0);
  EXPECT_EQ(held.delete_pod(), std::nullopt);
  EXPECT_TRUE(held.hold->is_draining()) << "it must not take work in its grace period";
}

TEST(Hold, TakesOneWriteHoweverLongAndOneMoreToWakeTheController) {
  Held held;
  EXPECT_EQ(held.ask(), Verdict::busy);
  held.pass(9min);
  EXPECT_EQ(held.writes, 1);
  held.value = 0;
  held.pass(1s);
  EXPECT_EQ(held.writes, 2);
  EXPECT_EQ(held.ask(), Verdict::idle);
  EXPECT_EQ(held.delete_pod(), Ending::idle);
}

TEST(Hold, OnlyAZeroInReplyToTheHeaderAdmits) {
  Held held;
  held.hold->ask(false, kNoon, kNoon, kStart);
  held.hold->probed({.value = 0, .began = kStart, .with_header = false});
  EXPECT_EQ(held.hold->answer(kStart, kStart), Verdict::busy);
  held.hold->probed({.value = 0, .began = kStart, .with_header = true});
  EXPECT_EQ(held.hold->answer(kStart, kStart), Verdict::idle);
}

TEST(Hold, AZeroFromAnEarlierDrainDoesNotStandForTheNext) {
  Held held;
  held.value = 0;
  held.ask();
  held.hold->call_off(kStart);
  held.hold->ask(false, kNoon, kNoon, kStart);
  EXPECT_EQ(held.hold->answer(kStart, kStart), Verdict::busy);
}

TEST(Hold, LapsesAMinuteAfterItWasLastWanted) {
  Held held;
  held.ask(true);
  held.pass(kHoldLease - 1s, false);
  EXPECT_TRUE(held.hold->is_draining());
  held.pass(1s, false);
  EXPECT_FALSE(held.hold->is_draining() || held.pod.state.hold);
  EXPECT_EQ(held.ending(), Ending::lapsed);
}

TEST(Hold, AControllerThatTheHubDoesNotReadIsWokenToRenewIt) {
  Held held({.hold_for = 10min, .drain = true}, "StatefulSet");
  held.ask();
  held.pass(kHoldLease / 2, false);
  EXPECT_EQ(held.writes, 2);
}

TEST(Hold, APodThatStopsAnsweringIsHeldWhileItsCostIsKept) {
  Held held;
  held.ask();
  held.failing_since = held.now;
  held.pass(kPatience - 1s);
  EXPECT_EQ(held.ask(), Verdict::busy);
  held.pass(1s);
  EXPECT_EQ(held.ask(), Verdict::unanswered);
  EXPECT_EQ(held.delete_pod(), Ending::unanswered);
}

TEST(Hold, ADeletionThatItWasNotAskedAboutOverridesIt) {
  Held held;
  held.ask();
  EXPECT_EQ(held.delete_pod(), Ending::overridden);
}

TEST(Hold, AProgramWithRoutesIsToldOnceAndResumedEvenByTheNextAgent) {
  Held held({.hold_for = 10min, .drain_path = "/drain", .resume_path = "/resume"});
  held.value = 0;
  EXPECT_EQ(held.ask(), Verdict::busy) << "it has not been told yet";
  EXPECT_EQ(held.hold->begin_call(held.now), Hold::Call::drain);
  held.hold->called(Hold::Call::drain, true, held.now);
  EXPECT_EQ(held.hold->begin_call(held.now), Hold::Call::none);
  EXPECT_EQ(held.ask(), Verdict::idle);

  held.hold->call_off(held.now);
  held.store();
  held.restart();
  held.pass(kHoldLease, false);
  EXPECT_EQ(held.hold->begin_call(held.now), Hold::Call::resume);
  held.hold->called(Hold::Call::resume, true, held.now);
  held.store();
  EXPECT_FALSE(held.pod.state.hold);
}

RC_GTEST_PROP(Hold, ABusyPodGoesAtHoldForAndNoSoonerThroughAnyRestarts, ()) {
  const Duration longest = pick(1, 200) * 1s;
  Held held({.hold_for = longest, .drain = pick(0, 1) == 1});
  RC_ASSERT(held.ask() == Verdict::busy);
  // The controller asks after each write, and now and then of its own accord.
  for (int seen = held.writes;;) {
    if (pick(0, 20) == 20) held.restart();
    held.pass(1s);
    RC_ASSERT(held.now - kStart <= longest + 2s);
    const bool asks = std::exchange(seen, held.writes) != held.writes || pick(0, 10) == 10;
    if (asks && held.ask() != Verdict::busy) break;
  }
  RC_ASSERT(held.now - kStart >= longest);
  RC_ASSERT(held.writes <= 2);
  RC_ASSERT(held.delete_pod() == Ending::expired);
}

TEST(Hold, IsOnlyForRunningPodsThatAsked) {
  const settings::Settings asks{.hold_for = 1min};
  std::vector<model::Pod> pods(4, running_pod());
  EXPECT_TRUE(can_be_held(pods[0], asks));
  EXPECT_FALSE(can_be_held(pods[0], {}));
  pods[1].deleting = true;
  pods[2].phase = model::Pod::Phase::pending;
  pods[3].containers[0].running = false;
  for (size_t i = 1; i < pods.size(); ++i) EXPECT_FALSE(can_be_held(pods[i], asks)) << i;
}

}  // namespace
}  // namespace podcost::scaledown
