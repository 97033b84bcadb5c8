#include "agent/cost/protection.h"

#include <algorithm>

namespace podcost::cost {

void Protection::resume(WallTime since, WallTime wall, Instant now) {
  period_ = {now - std::clamp<std::chrono::seconds>(wall - since, 0s, 24h * 3650), since, std::nullopt};
}

void Protection::observe(bool busy, Duration release_delay, WallTime wall, Instant now) {
  if (busy) {
    if (!period_) period_ = {now, wall, std::nullopt};
    period_->idle_since.reset();
  } else if (period_) {
    period_->idle_since = period_->idle_since.value_or(now);
    if (now - *period_->idle_since >= release_delay) end();
  }
}

Duration Protection::overdue(Duration longest, Instant now) const {
  return period_ ? std::max(Duration{}, now - period_->began - longest) : Duration{};
}

}  // namespace podcost::cost
