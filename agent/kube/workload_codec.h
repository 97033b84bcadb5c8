// Decodes from workloads and PodDisruptionBudgets which pods they select, and how many of those must keep working.
#pragma once

#include <set>

#include "agent/kube/api.h"
#include "agent/model/workloads.h"

namespace podcost::kube {

inline const Kind kReplicaSets{"/apis/apps/v1", "replicasets"};
inline const Kind kDaemonSets{"/apis/apps/v1", "daemonsets"};
inline const Kind kDeployments{"/apis/apps/v1", "deployments"};
inline const Kind kDisruptionBudgets{"/apis/policy/v1", "poddisruptionbudgets"};

struct Selecting {
  std::string uid;
  model::Selector pods;
};

Selecting decode_selecting(std::string_view object, bool is_scale);
// The names of those in a list that have this controller.
std::set<std::string> decode_children(std::string_view list, const std::string& owner_uid);
// The object's controller; empty if it has none.
model::Owner decode_parent(std::string_view object);
// Where the API server keeps the objects of a built-in kind.
Kind kind_of(const model::OwnerTraits& owner);
struct Replicas {
  int64_t wanted = 0;
  bool observed = false;  // its controller has acted on the present spec
};
// From a Scale, a ReplicaSet or a ReplicationController.
Replicas decode_replicas(std::string_view object);
struct Daemons {
  int64_t wanted = 0;
  int64_t kept_ready = 0;  // by a rolling update
};
Daemons decode_daemons(std::string_view daemon_set);
// Budgets that select no pod are left out.
std::vector<model::DisruptionBudget> decode_disruption_budgets(std::string_view list);
model::Deployment decode_deployment(const Json& deployment);
struct NodeTaints {
  bool unschedulable = false;
  std::vector<std::string> keys;
};
NodeTaints decode_node_taints(std::string_view node);

}  // namespace podcost::kube
