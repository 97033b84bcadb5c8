// The requests that tell what a pod may have of memory, and what their replies hold. A failed reply holds nothing.
#pragma once

#include "agent/kube/api.h"
#include "agent/model/ceilings.h"

namespace podcost::kube {

inline const Kind kLimitRanges{"/api/v1", "limitranges"};
inline const Kind kResourceQuotas{"/api/v1", "resourcequotas"};

model::Ceilings limit_ranges_in(const Reply& reply);
// Those with scopes are left out, since they may not apply.
model::Ceilings quotas_in(const Reply& reply);
model::Ceilings allocatable_in(const Reply& reply);

}  // namespace podcost::kube
