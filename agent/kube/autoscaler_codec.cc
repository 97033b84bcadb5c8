#include "agent/kube/autoscaler_codec.h"

#include "agent/base/json.h"
#include "agent/kube/decode.h"

namespace podcost::kube {
namespace {

model::TargetRef decode_target(const Json& reference) {
  return {text_at(reference, "apiVersion"), text_at(reference, "kind"), text_at(reference, "name")};
}

}  // namespace

model::Vpa decode_vpa(const Json& object) {
  const std::string mode = text_at(object, "spec.updatePolicy.updateMode");
  model::Vpa vpa{.uid = text_at(object, "metadata.uid"),
                 .ns = text_at(object, "metadata.namespace"),
                 .name = text_at(object, "metadata.name"),
                 .target = decode_target(at(object, "spec.targetRef")),
                 .updates_running_pods = mode != "Off" && mode != "Initial",
                 .generation = integer_at(object, "metadata.generation")};
  for (const Json& recommender : items_at(object, "spec.recommenders"))
    vpa.recommenders.push_back(text_at(recommender, "name"));
  for (const Json& entry : items_at(object, "spec.resourcePolicy.containerPolicies")) {
    model::ContainerPolicy policy{.off = text_at(entry, "mode") == "Off",
                                  .requests_only = text_at(entry, "controlledValues") == "RequestsOnly",
                                  .least = decode_amounts(at(entry, "minAllowed")),
                                  .most = decode_amounts(at(entry, "maxAllowed"))};
    if (at(entry, "controlledResources").is_array()) {
      const auto names = strings_at(entry, "controlledResources");
      policy.controlled = {std::count(names.begin(), names.end(), "cpu") > 0,
                           std::count(names.begin(), names.end(), "memory") > 0};
    }
    vpa.policies.emplace(text_at(entry, "containerName"), policy);
  }
  return vpa;
}

model::Hpa decode_hpa(const Json& object) {
  model::Hpa hpa{.name = text_at(object, "metadata.name"), .target = decode_target(at(object, "spec.scaleTargetRef"))};
  for (const Json& metric : items_at(object, "spec.metrics")) {
    const Json& source = at(metric, text_at(metric, "type") == "Resource" ? "resource" : "containerResource");
    if (text_at(source, "target.type") != "Utilization") continue;
    hpa.divisors.emplace_back(text_at(source, "name") == "cpu" ? model::Resource::cpu : model::Resource::memory,
                              text_at(source, "container"));
  }
  return hpa;
}

}  // namespace podcost::kube
