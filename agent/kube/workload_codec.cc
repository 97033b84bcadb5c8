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

Kind kind_of(const model::OwnerTraits& owner) {
  return {fmt::format("/{}/{}", owner.api_version == "v1" ? "api" : "apis", owner.api_version),
          std::string(owner.plural)};
}

Replicas decode_replicas(std::string_view object) {
  const Json json = parse_json(object);
  return {integer_at(json, "spec.replicas"),
          integer_at(json, "status.observedGeneration") >= integer_at(json, "metadata.generation")};
}

Daemons decode_daemons(std::string_view daemon_set) {
  const Json json = parse_json(daemon_set);
  const int64_t desired = integer_at(json, "status.desiredNumberScheduled");
  const Json& unavailable = at(json, "spec.updateStrategy.rollingUpdate.maxUnavailable");
  if (!unavailable.is_string()) return {desired, desired - integer_at(unavailable, "")};
  const int64_t percent = std::clamp<int64_t>(std::strtol(text_at(unavailable, "").c_str(), nullptr, 10), 0, 100);
  return {desired, desired - (desired * percent + 99) / 100};  // rounded up, as the controller does
}

std::vector<model::DisruptionBudget> decode_disruption_budgets(std::string_view list) {
  std::vector<model::DisruptionBudget> budgets;
  const Json json = parse_json(list);
  for (const Json& item : items_at(json, "items")) {
    if (!at(item, "spec.selector").is_object()) continue;
    budgets.push_back({text_at(item, "metadata.name"), decode_selector(at(item, "spec.selector")),
                       integer_at(item, "status.desiredHealthy"), integer_at(item, "status.disruptionsAllowed"),
                       integer_at(item, "status.observedGeneration") >= integer_at(item, "metadata.generation"),
                       text_at(item, "spec.unhealthyPodEvictionPolicy") == "AlwaysAllow"});
    for (const auto& [name, time] : members_at(item, "status.disruptedPods")) budgets.back().disrupted.insert(name);
  }
  return budgets;
}

model::Deployment decode_deployment(const Json& deployment) {
  const int64_t deadline = integer_at(deployment, "spec.progressDeadlineSeconds", 600);  // the default
  return {{"Deployment", text_at(deployment, "metadata.name"), text_at(deployment, "metadata.uid"), "apps/v1"},
          decode_selector(at(deployment, "spec.selector")),
          integer_at(deployment, "spec.replicas", 1),
          text_at(deployment, "spec.strategy.type") != "Recreate",
          deadline < INT32_MAX ? std::optional<Duration>(deadline * 1s) : std::nullopt};
}

NodeTaints decode_node_taints(std::string_view node) {
  const Json json = parse_json(node);
  NodeTaints taints{flag_at(json, "spec.unschedulable")};
  for (const Json& taint : items_at(json, "spec.taints")) taints.keys.push_back(text_at(taint, "key"));
  return taints;
}

}  // namespace podcost::kube
