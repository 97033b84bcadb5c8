#include "agent/scaledown/work.h"

#include <algorithm>

namespace podcost::scaledown {

void Work::probed(const Probe& probe, Instant now) {
  last_ = probe;
  ended_ = now;
  has_listened_ = has_listened_ || probe.outcome != probes::Outcome::unreachable;
  if (probe.outcome != probes::Outcome::ok) {
    failing_since_ = failing_since_.value_or(now);
    return;
  }
  failing_since_.reset();
  last_value_ = probe.value;
}

Duration Work::silent_for(Instant held_since, Instant now) const {
  if (!failing_since_) return 0s;
  return now - (last_->outcome == probes::Outcome::timeout ? std::max(*failing_since_, held_since) : *failing_since_);
}

bool worker_has_stopped(const model::Pod& pod, int port, bool port_is_closed) {
  const auto declares_port = [&](const model::Container& container) {
    return std::any_of(container.ports.begin(), container.ports.end(), [&](auto& each) { return each.second == port; });
  };
  const bool is_declared = std::any_of(pod.containers.begin(), pod.containers.end(), declares_port);
  return std::any_of(pod.containers.begin(), pod.containers.end(), [&](const model::Container& container) {
    return container.role == model::Container::Role::main && !container.running &&
           ((!is_declared && port_is_closed) || declares_port(container) || &container == &pod.containers.front());
  });
}

}  // namespace podcost::scaledown
