// One node's pods, with the shipped machines joined as the agent joins them, and an API server that answers at once.
#pragma once

#include <deque>

#include "agent/cost/event_queue.h"
#include "agent/cost/publication.h"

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

  // Offers the budget all that waits, and `others`.
  void spend(std::vector<Write> others = {}, double spare = 0) {
    for (Pod& pod : pods) {
      if (auto claim = pod.publication->claim(pod.object, now))
        others.push_back({std::move(*claim), [this, &pod] { write(pod); }});
    }
    for (const auto& waiting : events.waiting()) {
      others.push_back({waiting.second.claim, [this, number = waiting.first] {
                          event_delays.push_back(now - events.take(number).claim.since);
                          writes.push_back(now);
                        }});
    }
    budget_.spend(std::move(others), spare, now);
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
  void write(Pod& pod) {
    const model::PodPatch patch = pod.publication->write(Publication::WriteKind::routine, pod.object, now);
    if (patch.empty()) return;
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
