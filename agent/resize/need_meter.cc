#include "agent/resize/need_meter.h"

#include <algorithm>
#include <utility>

namespace podcost::resize {
namespace {

// Growth has stopped when it has added under a fiftieth to the rise, for a quarter of the time that the rise could
// take. A steady leak adds a quarter.
constexpr double kStillShare = 0.02;
constexpr int kPausesPerRise = 4;
constexpr Duration kShortestPause = 3s;
// A smaller rise fits in the room that a learnt limit leaves.
constexpr double kBurstShare = 0.25;
// A container this near its limit may have wanted any amount.
constexpr double kCutShortShare = 0.9;
// The need at start-up is reported for as long as the pod lives. A burst is reported for a day, and then expires with
// the workload's other learnt needs.
constexpr Duration kBurstLife = 24h;

}  // namespace

void NeedMeter::add(Bytes peak, Bytes limit, Instant now) {
  if (!run_) run_ = {.began = now, .turned = now, .lows = {peak, peak}, .rose = now};
  Run& run = *run_;
  if (now - run.turned >= kStartupPeriod / 2) {
    run.turned = now;
    run.lows = {peak, run.lows[0]};
  }
  run.lows[0] = std::min(run.lows[0], peak);
  const Duration age = now - run.began;
  const bool joined_late = known_.value_or(Bytes{}) > 0;
  if (joined_late && run.base == 0) run.base = std::min(peak, *known_);
  const bool is_starting = age < kStartupPeriod && !joined_late;
  if (is_starting) run.base = peak;

  const Bytes rise = is_starting ? peak : peak - std::min(run.lows[0], run.lows[1]);
  if (peak > run.high + scaled(rise, kStillShare)) {
    run.high = peak;
    run.rose = now;
  }
  const Bytes need = is_starting                             ? peak
                     : rise >= scaled(run.base, kBurstShare) ? std::min(peak, run.base + rise)
                                                             : Bytes{};
  if (need > run.pending) {
    run.pending = need;
    run.pending_is_of_start = is_starting;
  }
  run.is_at_limit = limit > 0 && peak >= scaled(limit, kCutShortShare);
  if (now - burst_at_ >= kBurstLife) burst_ = {};
  if (run.is_at_limit || now - run.rose < std::max(kShortestPause, std::min(age, kStartupPeriod) / kPausesPerRise))
    return;
  take_pending(now);
  run.high = peak;
}

void NeedMeter::take_pending(Instant now) {
  const Bytes pending = std::exchange(run_->pending, {});
  if (run_->pending_is_of_start) {
    at_start_ = std::max(at_start_, pending);
  } else if (pending > burst_) {
    burst_ = pending;
    burst_at_ = now;
  }
}

void NeedMeter::finished() {
  if (run_ && !run_->is_at_limit) take_pending(run_->rose);
  run_.reset();
  known_.reset();
}

Bytes NeedMeter::need() const {
  const Bytes need = std::max(at_start_, burst_);
  // If podcost missed the container's start-up, a smaller need does not disprove the known need.
  return need > known_.value_or(Bytes{}) ? need : Bytes{};
}

}  // namespace podcost::resize
