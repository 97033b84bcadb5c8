// Decides when a busy pod is protected from node autoscalers (Cluster Autoscaler and Karpenter).
//
//   idle ──busy──> protected ──protect-for passes──> expired
//    ^──────idle for the release delay──────┴───────────┘
#pragma once

#include <optional>

#include "agent/base/time.h"

namespace podcost::cost {

class Protection {
 public:
  // Continues a busy period that began at `since`, as an earlier agent recorded it on the pod.
  void resume(WallTime since, WallTime wall, Instant now);
  void observe(bool busy, Duration release_delay, WallTime wall, Instant now);
  void end() { period_.reset(); }

  bool wanted(Duration longest, Instant now) const { return period_ && now - period_->began < longest; }
  // How long ago the protection should have ended.
  Duration overdue(Duration longest, Instant now) const;
  // When the busy period began. The time stays after the protection expires, so that a restarted agent does not begin a
  // new period.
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
