// Takes back changes that the kubelet has not applied.
#pragma once

#include "agent/resize/plan.h"
#include "agent/settings/settings.h"

namespace podcost::resize {

// Whether the kubelet is still behind the pod's spec.
bool anything_pending(const model::Pod& pod);

// The kubelet applies all of a resize or none of it, so one stuck change blocks all others. An urgent plan takes back
// every change that could block it. Any other plan takes back only changes to resources that podcost resizes.
void withdraw_pending(const model::Pod& pod, const settings::Settings& settings, ResizePlan& plan);

}  // namespace podcost::resize
