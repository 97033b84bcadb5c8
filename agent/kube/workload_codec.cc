#include "agent/kube/workload_codec.h"

#include "agent/base/json.h"
#include "agent/kube/decode.h"

namespace podcost::kube {

Selecting decode_selecting(std::string_view object, bool is_scale) {
  const Json json = parse_json(object);
  return {text_at(json, "metadata.uid"), decode_selector(at(json, is_scale ? "status.selector" : "spec.selector"))};
}

std::set<std::string> decode_children(std::string_view list, const std::string& owner_uid) {
  std::set<std::string> names;
  const Json json = parse_json(list);
  for (const Json& child : items_at(json, "items")) {
    if (decode_controller(child).uid == owner_uid) names.insert(text_at(child, "metadata.name"));
  }
  return names;
}

model::Owner decode_parent(std::string_view object) { return decode_controller(parse_json(object)); }

int64_t decode_replicas(std::string_view scale) { return integer_at(parse_json(scale), "spec.replicas"); }

int64_t decode_kept_daemons(std::string_view daemon_set) {
  const Json json = parse_json(daemon_set);
  const int64_t desired = integer_at(json, "status.desiredNumberScheduled");
  const Json& unavailable = at(json, "spec.updateStrategy.rollingUpdate.maxUnavailable");
  if (!unavailable.is_string()) return desired - integer_at(unavailable, "");
  const int64_t percent = std::clamp<int64_t>(std::strtol(text_at(unavailable, "").c_str(), nullptr, 10), 0, 100);
  return desired - (desired * percent + 99) / 100;  // rounded up, as the controller does
}

std::vector<DisruptionBudget> decode_disruption_budgets(std::string_view list) {
  std::vector<DisruptionBudget> budgets;
  const Json json = parse_json(list);
  for (const Json& item : items_at(json, "items")) {
    if (!at(item, "spec.selector").is_object()) continue;
    budgets.push_back({text_at(item, "metadata.name"), decode_selector(at(item, "spec.selector")),
                       integer_at(item, "status.desiredHealthy"),
                       integer_at(item, "status.observedGeneration") >= integer_at(item, "metadata.generation"),
                       text_at(item, "spec.unhealthyPodEvictionPolicy") == "AlwaysAllow"});
  }
  return budgets;
}

std::optional<Duration> decode_progress_deadline(std::string_view deployment) {
  const int64_t seconds = integer_at(parse_json(deployment), "spec.progressDeadlineSeconds", INT32_MAX);
  return seconds < INT32_MAX ? std::optional<Duration>(seconds * 1s) : std::nullopt;
}

}  // namespace podcost::kube
