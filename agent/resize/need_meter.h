// Measures how much memory one container needs, so that later pods of its workload can get that much from their start.
//
// The need is what the container used in its first ten minutes, plus any sudden rise after that. Slow growth is left
// out, because a resize keeps up with it. Growth that has not stopped is left out too. A memory leak therefore does not
// raise the learnt size from one pod to the next.
#pragma once

#include <array>
#include <optional>

#include "agent/model/objects.h"

namespace podcost::resize {

// A container or a pod counts as starting up for this long.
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
  // The container has ended. Unless it ended at its limit, the memory that it had reached was enough for its work.
  void finished();

  // 0 until the container has shown a need.
  Bytes need() const;

 private:
  struct Run {
    Instant began;
    Instant turned;               // when `lows` last moved on
    std::array<Bytes, 2> lows{};  // of this half of kStartupPeriod and the one before
    Bytes base;                   // the memory in use when the start-up ended
    Bytes high;                   // since the need was last taken
    Instant rose;                 // when use last rose well above `high`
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
