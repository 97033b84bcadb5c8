#include "agent/cost/patch.h"

namespace podcost::cost {
namespace {

bool is_podcosts_after(const model::PodPatch& patch, const model::Pod& pod, const std::string& key) {
  const auto change = patch.annotations.find(key);
  return change != patch.annotations.end() ? change->second.has_value() : pod.written_by_podcost(key);
}

std::optional<std::string> record_of_cost(const model::PodPatch& patch, const model::Pod& pod, const Wanted& wanted,
                                          const std::string& cost_key) {
  const model::Annotation* present = pod.annotation(cost_key);
  const bool nameless = present != nullptr && present->writer == model::Annotation::Writer::unknown;
  if (wanted.cost_is == Wanted::CostIs::withdrawn || (pod.tracked && !nameless && !pod.state.cost)) return std::nullopt;
  if (const auto change = patch.annotations.find(cost_key); change != patch.annotations.end()) return change->second;
  if (present == nullptr) return std::nullopt;
  return wanted.claims_cost || pod.written_by_podcost(cost_key) ? present->value : "";
}

}  // namespace

model::PodPatch patch_for(const model::Pod& pod, const Wanted& wanted, const std::string& cost_key) {
  model::PodPatch patch;
  const auto want = [&](const std::string& key, const std::optional<std::string>& value, bool take_over) {
    const model::Annotation* present = pod.annotation(key);
    const bool differs = present == nullptr ? value.has_value() : present->value != value;
    if (differs && (present == nullptr || take_over || pod.written_by_podcost(key))) patch.annotations[key] = value;
  };
  if (wanted.cost_is == Wanted::CostIs::withdrawn) want(cost_key, std::nullopt, wanted.claims_cost);
  if (wanted.cost_is == Wanted::CostIs::set && pod.cost(cost_key) != wanted.cost) {
    want(cost_key, wanted.cost == 0 ? std::nullopt : std::optional(std::to_string(wanted.cost)), true);
  }
  want(model::kSafeToEvictKey, wanted.protect ? std::optional<std::string>("false") : std::nullopt, false);
  want(model::kDoNotDisruptKey, wanted.protect ? std::optional(wanted.karpenter_value) : std::nullopt, false);

  model::State state = wanted.state;
  const auto is_anothers = [&](const char* key) {
    return pod.annotation(key) != nullptr && !pod.written_by_podcost(key);
  };
  if (is_anothers(model::kSafeToEvictKey) && is_anothers(model::kDoNotDisruptKey)) state.protected_since.reset();
  for (const char* key : {model::kSafeToEvictKey, model::kDoNotDisruptKey}) {
    if (state.protected_since && !is_podcosts_after(patch, pod, key)) state.foreign_protections.insert(key);
  }
  state.cost = record_of_cost(patch, pod, wanted, cost_key);
  if (state != pod.state) patch.state = std::move(state);
  return patch;
}

}  // namespace podcost::cost
