// One node's pods and a fake API server that answers at once, for tests that drive the agent's WriteRound.
#pragma once

#include <deque>

#include "agent/cost/write_round.h"

namespace podcost::cost {

// What the API server makes of a patch by podcost.
inline void apply_patch(const model::PodPatch& patch, model::Pod& pod) {
  for (const auto& [key, value] : patch.annotations) {
    pod.annotations.erase(key);
    if (value) pod.annotations[key] = {*value, model::Annotation::Writer::podcost};
  }
  ++pod.version;
  if (!patch.state) return;
  pod.state = *patch.state;
  pod.annotations.erase(model::kStateKey);
  // The machines never read the text. It only has to change with the state.
  if (pod.state != model::State{})
    pod.annotations[model::kStateKey] = {std::to_string(pod.version), model::Annotation::Writer::podcost};
}

class SimulatedNode {
 public:
  struct Pod {
    model::Pod object;
    std::optional<Publication> publication;
    Publication::Desired desired;
    std::vector<Instant> writes;

    Cost published() const { return object.cost(model::kDeletionCostKey); }
    // As an earlier agent left it.
    void preset(Cost cost) { apply_patch({{{model::kDeletionCostKey, std::to_string(cost)}}}, object); }
  };
  static constexpr Duration kProbeInterval = 5s;

  explicit SimulatedNode(size_t count, const Limits& limits = {})
      : pods(count), limits_(limits), config_{.allowance = limits.pod}, budget_(limits, now) {
    restart();
  }
  SimulatedNode(const SimulatedNode&) = delete;

  WallTime wall() const { return WallTime(std::chrono::floor<std::chrono::seconds>(now.time_since_epoch())); }

  void restart() {
    budget_ = NodeBudget(limits_, now);
    events = {};
    for (Pod& pod : pods) pod.publication.emplace(config_, pod.object, wall(), now);
  }

  void measure(Pod& pod, Cost cost) const {
    pod.publication->measured(cost, pod.object, now);
    pod.publication->review(pod.object, pod.desired, now);
  }

  // Runs one WriteRound with the pods, the Events and `others`.
  void spend(std::vector<Write> others = {}, double spare = 0) {
    WriteRound round(now);
    for (Pod& pod : pods)
      round.add_pod(*pod.publication, pod.object, [this, &pod](const model::PodPatch& patch) { store(pod, patch); });
    round.add_events(events, [this](const EventQueue::Waiting& waiting) {
      event_delays.push_back(now - waiting.claim.since);
      writes.push_back(now);
    });
    for (Write& other : others) round.add(std::move(other));
    round.spend(budget_, spare);
  }

  // Probes all the pods together, again and again.
  void run(Duration time, const std::function<Cost(size_t pod)>& cost_of) {
    for (const Instant end = now + time; now < end; now += kProbeInterval) {
      for (size_t i = 0; i < pods.size(); ++i) measure(pods[i], cost_of(i));
      spend();
    }
  }
  void run(Duration time, Cost cost) {
    run(time, [=](size_t /*pod*/) { return cost; });
  }

  Instant now{1000h};
  std::deque<Pod> pods;
  EventQueue events;
  std::vector<Instant> writes;
  std::vector<Duration> event_delays;

 private:
  void store(Pod& pod, const model::PodPatch& patch) {
    apply_patch(patch, pod.object);
    pod.publication->finished(Publication::WriteKind::routine, Publication::Outcome::stored, now);
    pod.publication->review(pod.object, pod.desired, now);
    pod.writes.push_back(now);
    writes.push_back(now);
  }

  Limits limits_;
  Publication::Config config_;
  NodeBudget budget_;
};

}  // namespace podcost::cost
