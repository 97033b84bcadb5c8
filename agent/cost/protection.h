// When a pod asks node autoscalers to leave it be.
//
//   idle ──busy──> protected ──protect-for passes──> expired
//    ^──────idle for the release delay──────┴───────────┘
#pragma once

#include <optional>

#include "agent/base/time.h"

namespace podcost::cost {

class Protection {
 public:
  // Goes on with a stretch that began at `since`, as an earlier agent recorded it.
  void resume(WallTime since, WallTime wall, Instant now);
  void observe(bool busy, Duration release_delay, WallTime wall, Instant now);
  void end() { period_.reset(); }

  bool wanted(Duration longest, Instant now) const { return period_ && now - period_->began < longest; }
  // How long ago the protection should have ended.
  Duration overdue(Duration longest, Instant now) const;
  // The start of the stretch. It stays after expiry, so that a restart does not begin a new one.
  std::optional<WallTime> since() const { return period_ ? std::optional(period_->recorded_start) : std::nullopt; }

 private:
  struct BusyPeriod {
    Instant began;
    WallTime recorded_start;
    std::optional<Instant> idle_since;
  };
  std::optional<BusyPeriod> period_;
};

}  // namespace podcost::cost
