// The annotations that podcost keeps on a pod, and the patch that gets from those there to those wanted.
#pragma once

#include "agent/cost/cost.h"
#include "agent/model/objects.h"

namespace podcost::cost {

struct Wanted {
  enum class CostIs { kept, set, withdrawn };
  CostIs cost_is = CostIs::kept;
  Cost cost = 0;
  bool claims_cost = false;  // the one on the pod is podcost's, although the pod does not show it
  bool protect = false;
  std::string karpenter_value = "true";
  model::State state;
};

// Removes only what podcost wrote, and never replaces another's protection. A cost from the template is taken over.
model::PodPatch patch_for(const model::Pod& pod, const Wanted& wanted, const std::string& cost_key);

}  // namespace podcost::cost
