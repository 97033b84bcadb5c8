// What one container has needed of memory, as far as its successors should be given it from their start.
//
// That is what it took in its first ten minutes, and on top of that any sudden rise. Slow growth is left out, since a
// rescue keeps up with it, and so is growth that has not stopped. So a leak teaches the same however much it is given.
#pragma once

#include <array>
#include <optional>

#include "agent/model/objects.h"

namespace podcost::resize {

// For so long, a container or a pod counts as starting.
inline constexpr Duration kStartupPeriod = 10min;
inline bool is_young(const model::Pod& pod, WallTime wall) {
  return wall - pod.started.value_or(wall) < kStartupPeriod;
}

class NeedMeter {
 public:
  // For a container whose start was not seen. `known` is what its workload has needed so far, or 0.
  void join_late(Bytes known) { known_ = known; }
  // `limit` is 0 for none.
  void add(Bytes peak, Bytes limit, Instant now);
  // Unless it ended at its limit, what it had reached was enough for its work.
  void finished();

  // 0 until it has shown one.
  Bytes need() const;

 private:
  struct Run {
    Instant began;
    Instant turned;               // when `lows` last moved on
    std::array<Bytes, 2> lows{};  // of this half of kYouth and the one before
    Bytes base;                   // what it held as its start ended
    Bytes high;                   // since the need was last taken
    Instant rose;                 // when it last passed that by much
    Bytes pending;                // the need, once it has stopped growing
    bool pending_is_of_start = true;
    bool is_at_limit = false;
  };
  void take_pending(Instant now);

  std::optional<Run> run_;
  std::optional<Bytes> known_;
  Bytes at_start_, burst_;
  Instant burst_at_;
};

}  // namespace podcost::resize
