// Computes the patch that changes a pod's annotations to the ones that podcost wants.
#pragma once

#include "agent/cost/cost.h"
#include "agent/model/objects.h"

namespace podcost::cost {

struct Wanted {
  enum class CostIs { kept, set, withdrawn };
  CostIs cost_is = CostIs::kept;
  Cost cost = 0;
  bool claims_cost = false;  // podcost wrote the pod's cost, although managedFields do not say so
  bool protect = false;
  std::string karpenter_value = "true";
  model::State state;
};

// The patch removes only what podcost wrote, and never replaces a foreign protection. podcost takes over a cost that
// came from the pod template.
model::PodPatch patch_for(const model::Pod& pod, const Wanted& wanted, const std::string& cost_key);

}  // namespace podcost::cost
