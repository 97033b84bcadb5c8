// When a hold begins and ends. The clock belongs to the pod, and outlives a pause.
#pragma once

#include "agent/model/state.h"

namespace podcost::scaledown {

struct HoldClock {
  WallTime since, until;
  Duration evictor_pace{};  // 0 unless an evictor has just come back after a pause
};

// For a deletion that is asked for now. `paused` is the pod's last hold, if that was called off not long ago.
HoldClock start_clock(const std::optional<model::PausedHold>& paused, Duration hold_for, bool evicted, WallTime wall);

}  // namespace podcost::scaledown
