#include "agent/cost/publication.h"

#include <random>

#include "agent/kube/pod_store.h"
#include "tests/unit/cost/simulated_node.h"
#include "tests/unit/property.h"
#include "tests/unit/support.h"

namespace podcost::cost {
namespace {

using WriteKind = Publication::WriteKind;
using Outcome = Publication::Outcome;

// One pod's Publication and PodStore, at the far end of an unreliable way to the API server. A step is a second.
class RemotePod {
 public:
  struct Fate {
    Duration arrives{}, answered{};  // each after the one before
    bool applied = true;
    Outcome outcome = Outcome::stored;
  };

  RemotePod() { restart(); }

  Cost stored_cost() const { return stored.cost(model::kDeletionCostKey); }
  WallTime wall() const { return kNoon + std::chrono::floor<std::chrono::seconds>(now - kStart); }

  // Requests under way still arrive, but no reply or watch event of the old agent's does.
  void restart() {
    ++life_;
    store_ = {};
    seen_ = &store_.watched(stored, now);
    publication.emplace(config_, *seen_, wall(), now);
  }
  void mark(Cost mark) {
    publication->mark(mark, *seen_, wall(), now);
    review();
  }
  void annotate_by_hand(const std::string& value) {
    stored.annotations[model::kDeletionCostKey] = {value, model::Annotation::Writer::other};
    ++stored.version;
    notify();
  }

  void run(Duration time) {
    for (const Instant end = now + time; now < end; now += 1s) {
      publication->measured(cost, *seen_, now);
      review();
      if (publication->claim(*seen_, now)) send(WriteKind::routine);
      while (!agenda_.empty() && agenda_.begin()->first <= now) agenda_.extract(agenda_.begin()).mapped()();
    }
  }

  Instant now = kStart;
  model::Pod stored = running_pod();
  Cost cost = 0;
  Publication::Desired desired;
  std::optional<Publication> publication;
  std::function<Fate(WriteKind)> fate = [](WriteKind /*kind*/) { return Fate{}; };
  Duration watch_lag{};
  int requests = 0;

 private:
  void review() {
    publication->review(*seen_, desired, now);
    if (publication->is_immediate_due(now)) send(WriteKind::immediate);
  }

  void notify() {
    watched_until_ = std::max(watched_until_, now + watch_lag);
    agenda_.emplace(watched_until_, [this, pod = stored, life = life_] {
      if (life != life_) return;
      store_.watched(pod, now);
      review();
    });
  }

  void send(WriteKind kind) {
    const model::PodPatch patch = publication->write(kind, *seen_, now);
    if (patch.empty()) return;
    ++requests;
    const Fate its = fate(kind);
    agenda_.emplace(now + its.arrives, [this, patch, kind, its, life = life_] {
      if (its.applied) {
        apply_patch(patch, stored);
        notify();
      }
      agenda_.emplace(now + its.answered, [this, reply = stored, kind, its, life] {
        if (life != life_) return;
        if (its.outcome == Outcome::stored) store_.annotated(reply, now);
        publication->finished(kind, its.outcome, now);
        review();
      });
    });
  }

  Publication::Config config_;
  kube::PodStore store_;
  const model::Pod* seen_ = nullptr;
  std::multimap<Instant, std::function<void()>> agenda_;
  Instant watched_until_ = kLongAgo;
  int life_ = 0;
};

// Writes are slow and overtake each other. Some are lost on the way there, and some replies on the way back.
void make_unreliable(RemotePod& pod, Instant until) {
  pod.watch_lag = pick(0, 3) * 1s;
  pod.fate = [&pod, until, engine = std::minstd_rand(pick(1, 100000))](WriteKind /*kind*/) mutable {
    RemotePod::Fate fate{engine() % 3 * 1s, engine() % 2 * 1s};
    if (pod.now >= until || engine() % 2 == 0) return fate;
    fate.applied = engine() % 2 == 0;
    fate.outcome = fate.applied || engine() % 2 == 0 ? Outcome::unclear : Outcome::failed;
    return fate;
  };
}

RC_GTEST_PROP(Publication, AMarkThatNoDeletionFollowsIsGoneWithinThirtySeconds, ()) {
  RemotePod pod;
  pod.cost = pick_from({0, 40});
  pod.run(10s);
  pod.desired.continuous = pick(0, 1) == 0;
  make_unreliable(pod, pod.now + 20s);
  if (pick(0, 1) == 1) {
    pod.desired.protect = true;
    pod.desired.state.protected_since = pod.wall();
  }
  pod.run(pick(1, 2) * 1s);
  pod.mark(-5);
  // An agent takes a few seconds to start, in which the writes of the one before it arrive.
  const Duration first_life = pick(3, 30) * 1s;
  pod.run(first_life);
  if (pick(0, 1) == 1 && (pod.stored.state.mark || pod.stored_cost() != -5)) pod.restart();
  pod.run(30s - first_life);
  RC_ASSERT(!pod.stored.state.mark);
  RC_ASSERT(pod.stored_cost() == pod.cost);
}

RC_GTEST_PROP(Publication, AfterLostRepliesLateWatchesAndRestartsThePodComesRightAndIsLeftAlone, ()) {
  RemotePod pod;
  make_unreliable(pod, Instant::max());
  for (int64_t turns = pick(1, 8); turns > 0; --turns) {
    pod.cost = pick_from({0, 3, 900});
    pod.desired.protect = pod.cost > 0;
    pod.desired.state.protected_since = pod.cost > 0 ? std::optional(kNoon) : std::nullopt;
    pod.run(pick(1, 20) * 1s);
    if (pick(0, 3) == 0) pod.mark(-5);
    if (pick(0, 3) == 0) pod.restart();
  }
  make_unreliable(pod, pod.now);
  pod.run(20min);
  RC_ASSERT(pod.stored_cost() == pod.cost);
  RC_ASSERT(pod.stored.is_protected() == (pod.cost > 0));
  RC_ASSERT(pod.stored.state == pod.desired.state);
  const int requests = pod.requests;
  pod.restart();
  pod.run(1min);
  RC_ASSERT(pod.requests == requests);
}

TEST(Publication, AMarkStandsForItsLifetimeAlsoAcrossARestart) {
  RemotePod pod;
  pod.desired.continuous = false;
  pod.mark(-1);
  pod.run(10s);
  pod.restart();
  pod.run(kMarkLifetime - 10s);
  EXPECT_EQ(pod.stored_cost(), -1);
  pod.run(1s);
  EXPECT_TRUE(pod.stored.annotations.empty());
  EXPECT_EQ(pod.requests, 2);
}

TEST(Publication, AMarkLastsAsLongAsTheHold) {
  RemotePod pod;
  pod.cost = 9;
  pod.desired.state.hold = model::Hold{kNoon};
  pod.mark(-1);
  pod.run(5min);
  pod.restart();
  pod.run(5min);
  EXPECT_EQ(pod.stored_cost(), -1);
  pod.desired.state.hold.reset();
  pod.run(1s);
  EXPECT_EQ(pod.stored_cost(), 9);
  EXPECT_EQ(pod.stored.state, model::State{});
}

TEST(Publication, AMarkWhoseReplyWasLostIsTakenBackThoughASlowerWriteErasedItsRecord) {
  RemotePod pod;
  pod.desired = {.continuous = false, .protect = true, .state = {kNoon}};
  pod.fate = [&](WriteKind kind) {
    if (kind == WriteKind::routine) return RemotePod::Fate{.arrives = 2s, .answered = 2s};
    return RemotePod::Fate{.outcome = pod.requests == 2 ? Outcome::unclear : Outcome::stored};
  };
  pod.watch_lag = 3s;
  pod.run(1s);
  pod.mark(-1);
  pod.run(2s);
  ASSERT_EQ(pod.stored_cost(), -1);
  ASSERT_FALSE(pod.stored.state.mark);
  pod.run(5s);
  EXPECT_EQ(pod.stored_cost(), 0);
}

TEST(Publication, ALateWatchCausesNoSecondWrite) {
  RemotePod pod;
  pod.watch_lag = 20s;
  for (const Cost cost : {5, 500}) {
    pod.cost = cost;
    pod.run(5s);
  }
  pod.run(1min);
  EXPECT_EQ(pod.stored_cost(), 500);
  EXPECT_EQ(pod.requests, 2);
}

TEST(Publication, AnOutageCostsThePodNoneOfItsBudget) {
  RemotePod pod;
  pod.cost = 5;
  pod.fate = [](WriteKind /*kind*/) { return RemotePod::Fate{.applied = false, .outcome = Outcome::unclear}; };
  pod.run(30s);
  pod.fate = [](WriteKind /*kind*/) { return RemotePod::Fate{}; };
  pod.run(1s);
  EXPECT_EQ(pod.stored_cost(), 5);
}

TEST(Publication, WritesWhoseRepliesAreLostStillCountAgainstTheBudget) {
  RemotePod pod;
  pod.fate = [](WriteKind /*kind*/) { return RemotePod::Fate{.outcome = Outcome::unclear}; };
  for (int i = 0; i < 20; ++i) {
    pod.cost = i % 2 == 0 ? 100 : 0;
    pod.run(10s);
  }
  EXPECT_THAT(pod.requests, testing::AllOf(testing::Ge(3), testing::Le(4)));
}

TEST(Publication, RefusalsAreTriedAgainLessAndLessOften) {
  RemotePod pod;
  pod.cost = 5;
  pod.fate = [](WriteKind /*kind*/) { return RemotePod::Fate{.applied = false, .outcome = Outcome::refused}; };
  pod.run(10min);
  EXPECT_EQ(pod.requests, 6);
}

TEST(Publication, AnotherWritersCostOutlastsAMarkAndARestart) {
  RemotePod pod;
  pod.cost = 5;
  pod.mark(-1);
  pod.run(1s);
  pod.annotate_by_hand("77");
  pod.run(1min);
  pod.restart();
  pod.run(1min);
  EXPECT_TRUE(pod.publication->is_foreign());
  EXPECT_EQ(pod.stored_cost(), 77);
  EXPECT_FALSE(pod.stored.state.mark);
}

}  // namespace
}  // namespace podcost::cost
