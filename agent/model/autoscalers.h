// What podcost reads of HorizontalPodAutoscalers and VerticalPodAutoscalers.
#pragma once

#include "agent/model/objects.h"

namespace podcost::model {

struct TargetRef {
  std::string api_version;
  std::string kind;
  std::string name;
  bool operator==(const TargetRef&) const = default;
};

struct ContainerPolicy {
  bool off = false;
  bool requests_only = false;
  PerResource<bool> controlled{true, true};
  Amounts least;  // 0 where there is no bound
  Amounts most;
};

struct Vpa {
  std::string uid;
  std::string ns;
  std::string name;
  TargetRef target;
  std::vector<std::string> recommenders;
  bool updates_running_pods = true;
  std::map<std::string, ContainerPolicy> policies;
  int64_t generation = 0;

  // An exact name beats "*", and the two are not merged.
  ContainerPolicy policy_for(const std::string& container) const;
  // Whether it sets a running container's limit, which it does by keeping its ratio to the request.
  bool scales_limit(const std::string& container, Resource resource) const;
};

struct Hpa {
  std::string name;
  TargetRef target;
  // The resource requests that a utilisation target divides by. An empty container name means all containers.
  std::vector<std::pair<Resource, std::string>> divisors;
};

struct Autoscalers {
  std::vector<Vpa> vertical;
  std::vector<Hpa> horizontal;

  void add(const Autoscalers& more);
  // The VPAs of this pod that use another recommender, so that podcost cannot restrain their changes.
  std::vector<Vpa> foreign_to_podcost(const Pod& pod) const;
  // The autoscaler that controls or depends on a container's request, such as "VerticalPodAutoscaler web". Empty if
  // there is none.
  std::string owner_of_request(const Pod& pod, const std::string& container, Resource resource) const;
};

}  // namespace podcost::model
