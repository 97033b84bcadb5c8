// Decodes the memory bounds in LimitRanges, ResourceQuotas and Nodes. A failed reply gives no bounds.
#pragma once

#include "agent/kube/api.h"
#include "agent/model/ceilings.h"

namespace podcost::kube {

inline const Kind kLimitRanges{"/api/v1", "limitranges"};
inline const Kind kResourceQuotas{"/api/v1", "resourcequotas"};

model::Ceilings limit_ranges_in(const Reply& reply);
// Quotas with scopes are left out, because they may not apply to the pod.
model::Ceilings quotas_in(const Reply& reply);
model::Ceilings allocatable_in(const Reply& reply);

}  // namespace podcost::kube
