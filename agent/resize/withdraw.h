// Takes back changes that the kubelet has not applied.
#pragma once

#include "agent/resize/plan.h"
#include "agent/settings/settings.h"

namespace podcost::resize {

// Whether the kubelet is still behind the pod's spec.
bool anything_pending(const model::Pod& pod);

// A resize is all or nothing, so one change that is stuck holds up all others. An urgent plan takes back whatever could
// hold it up; any other, only changes to what podcost resizes.
void withdraw_pending(const model::Pod& pod, const settings::Settings& settings, ResizePlan& plan);

}  // namespace podcost::resize
