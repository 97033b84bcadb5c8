#include "agent/scaledown/hold_clock.h"

#include <algorithm>

#include "agent/scaledown/hold_order.h"

namespace podcost::scaledown {

HoldClock start_clock(const std::optional<model::PausedHold>& paused, Duration hold_for, bool evicted, WallTime wall) {
  const auto length = std::chrono::ceil<std::chrono::seconds>(hold_for);
  const bool evictor_is_back = paused && evicted && paused->last_evicted;
  if (!paused || (paused->was_idle && !evictor_is_back)) return {wall, wall + length};
  // Nobody waited for the pod during the pause, so the clock stood still.
  if (!evictor_is_back) return {paused->since, wall + std::min(length, paused->until - paused->at)};

  // The evictor was waiting all along, so the clock ran on. But a pod that had finished its work took more only because
  // the drain ended too soon, and it gets until the evictor's next try for that.
  const auto pace = std::max(0s, wall - *paused->last_evicted);
  const WallTime until = paused->was_idle && pace >= kHoldLease ? std::max(paused->until, wall + pace) : paused->until;
  return {paused->since, std::min(until, wall + length), pace};
}

}  // namespace podcost::scaledown
