// A busy node in the first half hour after its agent is replaced, with the default budgets.
#include <random>

#include "agent/cost/protection.h"
#include "tests/unit/cost/simulated_node.h"
#include "tests/unit/support.h"

namespace podcost::cost {
namespace {

constexpr size_t kWorkers = 8, kServers = 3, kResized = 4;

struct Delays {
  Duration turning_busy{};  // the longest for which a pod with a write in hand looked idle, or went unprotected
  Duration event{};
  int turns = 0;
};

class UpgradedNode {
 public:
  UpgradedNode(const Limits& limits, int seed) : node_(kWorkers + kServers, limits), engine_(seed) {}

  Delays run() {
    for (int second = 0; second < 1800; ++second, node_.now += 1s) {
      for (size_t i = second % 5; i < node_.pods.size(); i += 5) probe(i, second);
      for (auto& pod : node_.pods) pod.publication->review(pod.object, pod.desired, node_.now);
      resize(second);
      // One container is killed again and again, so NodeUsage is written as often as it can be.
      std::vector<Write> report;
      if (second >= report_at_)
        report.push_back({{.rank = Claim::Rank::deadline, .error = 1}, [&] { report_at_ = second + 30; }});
      node_.spend(std::move(report), 1);
      note_delays();
    }
    for (const Duration delay : node_.event_delays) delays_.event = std::max(delays_.event, delay);
    return delays_;
  }

 private:
  struct Worker {
    int begins = 0, ends = 0;
    Protection protection;
    Cost cost = 0;
    Duration wrong_for{};
  };
  int between(int least, int most) { return least + static_cast<int>(engine_() % (most - least + 1)); }

  void probe(size_t index, int second) {
    auto& pod = node_.pods[index];
    if (index >= kWorkers) return node_.measure(pod, between(20, 200));
    Worker& worker = workers_.at(index);
    if (second >= worker.ends) {
      worker.begins = second + (second < 5 ? 0 : between(0, 90));
      worker.ends = worker.begins + between(30, 120);
    }
    delays_.turns += worker.cost == 0 && second >= worker.begins ? 1 : 0;
    worker.cost = std::max(0, second - worker.begins + 1);
    worker.protection.observe(worker.cost > 0, 1min, node_.wall(), node_.now);
    pod.desired.protect = worker.protection.wanted(6h, node_.now);
    pod.desired.state.protected_since = worker.protection.since();
    node_.measure(pod, worker.cost);
  }

  // Each resized pod takes five steps in its first minute, and then one about every two minutes.
  void resize(int second) {
    for (size_t i = 0; i < kResized; ++i) {
      if (second < 60 ? second % 12 == 0 : between(1, 120) == 1)
        node_.events.add({}, {"Resized", std::to_string(second)}, node_.wall(), node_.now);
    }
    if (second % 60 == 0) node_.events.add({}, {"OOMKilled", std::to_string(second)}, node_.wall(), node_.now);
  }

  void note_delays() {
    for (size_t i = 0; i < kWorkers; ++i) {
      Worker& worker = workers_.at(i);
      const auto& pod = node_.pods[i];
      const bool wrong = worker.cost > 0 && (pod.published() <= 0 || !pod.object.is_protected());
      const bool has_a_write = pod.publication->time_to_token(node_.now) == 0s;
      worker.wrong_for = wrong && has_a_write ? worker.wrong_for + 1s : 0s;
      delays_.turning_busy = std::max(delays_.turning_busy, worker.wrong_for);
    }
    for (const auto& [number, waiting] : node_.events.waiting())
      delays_.event = std::max(delays_.event, node_.now - waiting.claim.since);
  }

  SimulatedNode node_;
  std::minstd_rand engine_;
  std::array<Worker, kWorkers> workers_;
  int report_at_ = 0;
  Delays delays_;
};

TEST(UpgradedNode, APodThatTurnsBusyIsPublishedWithinTwoSecondsAndAnEventWithinThirty) {
  for (int seed = 1; seed <= 10; ++seed) {
    const Delays delays = UpgradedNode({}, seed).run();
    EXPECT_GT(delays.turns, 50) << seed;
    EXPECT_LE(to_seconds(delays.turning_busy), 2) << seed;
    EXPECT_LE(to_seconds(delays.event), 30) << seed;
  }
}

TEST(UpgradedNode, HalfTheRateAndTenWritesAtTheStartWouldNotDo) {
  const Delays delays = UpgradedNode({.node = {10s, 60}, .node_start = 10}, 1).run();
  EXPECT_GT(to_seconds(delays.turning_busy), 2);
  EXPECT_GT(to_seconds(delays.event), 30);
}

}  // namespace
}  // namespace podcost::cost
