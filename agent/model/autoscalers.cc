#include "agent/model/autoscalers.h"

#include <algorithm>

namespace podcost::model {
namespace {

// Targets are matched by name only. That needs no permission to read workloads, and a false match only means that
// podcost leaves a pod alone.
bool targets(const TargetRef& target, const Pod& pod) {
  return target.name == pod.owner.name || target.name == workload_name(pod);
}

}  // namespace

ContainerPolicy Vpa::policy_for(const std::string& container) const {
  auto found = policies.find(container);
  if (found == policies.end()) found = policies.find("*");
  return found == policies.end() ? ContainerPolicy{} : found->second;
}

bool Vpa::scales_limit(const std::string& container, Resource resource) const {
  const ContainerPolicy policy = policy_for(container);
  return updates_running_pods && !policy.off && policy.controlled[resource] && !policy.requests_only;
}

void Autoscalers::add(const Autoscalers& more) {
  vertical.insert(vertical.end(), more.vertical.begin(), more.vertical.end());
  horizontal.insert(horizontal.end(), more.horizontal.begin(), more.horizontal.end());
}

std::vector<Vpa> Autoscalers::foreign_to_podcost(const Pod& pod) const {
  std::vector<Vpa> found;
  std::copy_if(vertical.begin(), vertical.end(), std::back_inserter(found), [&](const Vpa& vpa) {
    return targets(vpa.target, pod) && vpa.recommenders != std::vector<std::string>{"podcost"};
  });
  return found;
}

std::string Autoscalers::owner_of_request(const Pod& pod, const std::string& container, Resource resource) const {
  for (const Vpa& vpa : vertical) {
    const ContainerPolicy policy = vpa.policy_for(container);
    if (targets(vpa.target, pod) && vpa.updates_running_pods && !policy.off && policy.controlled[resource]) {
      return "VerticalPodAutoscaler " + vpa.name;
    }
  }
  for (const Hpa& hpa : horizontal) {
    for (const auto& [divided, name] : hpa.divisors) {
      if (targets(hpa.target, pod) && divided == resource && (name.empty() || name == container)) {
        return "HorizontalPodAutoscaler " + hpa.name;
      }
    }
  }
  return {};
}

}  // namespace podcost::model
