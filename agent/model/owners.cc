#include "agent/model/owners.h"

#include <algorithm>
#include <array>

namespace podcost::model {
namespace {

using Costs = OwnerTraits::Costs;
using Deletes = OwnerTraits::Deletes;

constexpr std::array<OwnerTraits, 9> kOwners = {{
    {"ReplicaSet", "apps/v1", "replicasets", "rs", Costs::read, Deletes::surplus},
    {"ReplicationController", "v1", "replicationcontrollers", "rc", Costs::read, Deletes::surplus},
    {"StatefulSet", "apps/v1", "statefulsets", "sts", Costs::ignored, Deletes::by_ordinal},
    {"DaemonSet", "apps/v1", "daemonsets", "ds", Costs::ignored, Deletes::by_node},
    {"Deployment", "apps/v1", "deployments", "deploy"},
    {"Job", "batch/v1", "jobs", "", Costs::ignored},
    {"CronJob", "batch/v1", "cronjobs", "cj"},
    {"Pod", "v1", "pods", "po", Costs::ignored},
    {"CloneSet", "", "clonesets", "", Costs::read},
}};

}  // namespace

const OwnerTraits& traits_of(std::string_view kind) {
  static constexpr OwnerTraits kUnknown;
  const auto* found = std::find_if(kOwners.begin(), kOwners.end(), [&](auto& owner) { return owner.kind == kind; });
  return found == kOwners.end() ? kUnknown : *found;
}

}  // namespace podcost::model
