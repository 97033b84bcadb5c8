#include "agent/hub/metrics/last_values.h"

#include <algorithm>

namespace podcost::hub {
namespace {

// A value that an agent reports as cached stays valid for all the answers that share the agent's reply.
constexpr Duration kKeptByAgent = 2s;
// Longer than any autoscaler's period.
constexpr Duration kUnasked = 10min;

}  // namespace

void LastValues::heard(const protocol::PodView& view, Instant asked) {
  if (!view.age) return;
  Pod& pod = pods_[view.uid];
  const Instant measured = asked - *view.age;
  const Instant fresh_until = measured + view.stale_after;
  pod.heard = asked;
  pod.error = view.error;
  pod.answers_until = view.probe == "ok" || view.probe == "no_value" ? fresh_until : kLongAgo;
  for (auto& [name, value] : pod.metrics) {
    value.fresh_until = kLongAgo;
    // A reply that lacks the metric is an answer. But a rate has no value until a restarted agent's second probe.
    if (pod.answers_until >= asked) value.kept_until = std::min(value.kept_until, fresh_until + view.stale_after);
  }
  for (const auto& [name, value] : view.metrics)
    pod.metrics[name] = {value, measured, fresh_until, fresh_until + view.kept_for};
  for (const auto& [name, value] : view.kept_metrics) {
    Value& kept = pod.metrics.try_emplace(name, Value{.measured = measured}).first->second;
    kept.value = value;
    kept.kept_until = std::max(kept.kept_until, asked + kKeptByAgent);
  }
  std::erase_if(pod.metrics, [&](const auto& entry) { return asked > entry.second.kept_until + kUnasked; });
}

void LastValues::forget_old(Instant now) {
  std::erase_if(pods_, [&](const auto& entry) {
    const Pod& pod = entry.second;
    return now - pod.heard > kUnasked && std::all_of(pod.metrics.begin(), pod.metrics.end(),
                                                     [&](auto& metric) { return now > metric.second.kept_until; });
  });
}

const LastValues::Pod* LastValues::find(const std::string& uid) const {
  const auto found = pods_.find(uid);
  return found == pods_.end() ? nullptr : &found->second;
}

}  // namespace podcost::hub
