#include "agent/resize/pod_needs.h"

#include <algorithm>
#include <utility>

namespace podcost::resize {

bool PodNeeds::update(const model::Pod& pod, const settings::Settings& settings, const KnownNeed& known_need,
                      WallTime wall) {
  const bool young = is_young(pod, wall);
  const bool is_first = !std::exchange(is_measuring_, true);
  learnt_.clear();
  if (!young && !is_first) return false;
  for (const auto& [container, bounds] : settings.resize) {
    const Bytes* from_hub = find_in(from_hub_, container);
    const Bytes known = std::max(known_need(container), from_hub != nullptr ? *from_hub : Bytes{});
    if (!young) meters_[container].join_late(known);
    // Until the kubelet has admitted the pod, a larger request could make the kubelet reject it.
    if (young && pod.started && known > 0) learnt_[container] = known;
  }
  return !young;
}

void PodNeeds::add(const std::string& container, Bytes peak, Bytes limit, Instant now) {
  if (is_measuring_) meters_[container].add(peak, limit, now);
}

Bytes PodNeeds::measured(const std::string& container) const {
  const NeedMeter* meter = find_in(meters_, container);
  return meter != nullptr ? meter->need() : Bytes{};
}

}  // namespace podcost::resize
