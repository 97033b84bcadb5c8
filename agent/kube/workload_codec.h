// What a workload, or its disruption budget, says about its pods: which they are, and how many must keep working.
#pragma once

#include <set>

#include "agent/kube/api.h"
#include "agent/model/objects.h"

namespace podcost::kube {

inline const Kind kReplicaSets{"/apis/apps/v1", "replicasets"};
inline const Kind kReplicationControllers{"/api/v1", "replicationcontrollers"};
inline const Kind kDaemonSets{"/apis/apps/v1", "daemonsets"};
inline const Kind kDeployments{"/apis/apps/v1", "deployments"};
inline const Kind kDisruptionBudgets{"/apis/policy/v1", "poddisruptionbudgets"};

struct DisruptionBudget {
  std::string name;
  model::Selector pods;
  int64_t healthy = 0;     // how many must stay Ready
  bool is_current = true;  // or its controller has yet to see a change, and every eviction is refused
  bool unready_may_go = false;
};

struct Selecting {
  std::string uid;
  model::Selector pods;
};

Selecting decode_selecting(std::string_view object, bool is_scale);
// The names of those in a list that have this controller.
std::set<std::string> decode_children(std::string_view list, const std::string& owner_uid);
// The object's controller; empty if it has none.
model::Owner decode_parent(std::string_view object);
// From a Scale.
int64_t decode_replicas(std::string_view scale);
// The Ready pods that a rolling update keeps.
int64_t decode_kept_daemons(std::string_view daemon_set);
// Those that select no pod are left out.
std::vector<DisruptionBudget> decode_disruption_budgets(std::string_view list);
// Nothing if the Deployment has none.
std::optional<Duration> decode_progress_deadline(std::string_view deployment);

}  // namespace podcost::kube
