// Remembers how much memory each workload has needed.
//
// Records can be merged in any order and any number of times, with the same result.
#pragma once

#include "agent/sample/report.h"

namespace podcost::sample {

class LearntNeeds {
 public:
  // At capacity, the workload that ran longest ago is dropped.
  explicit LearntNeeds(size_t capacity) : capacity_(capacity) {}

  // A need of 0 says only that the workload still runs. Both return whether anything changed.
  bool add(const Workload& workload, Bytes need, WallTime now);
  bool merge(const NeedsByWorkload& others, WallTime now);
  void expire(WallTime now);

  // The largest need in the eight days up to the latest that has one; 0 if there is none.
  Bytes need_of(const Workload& workload) const;
  const NeedsByWorkload& all() const { return learnt_needs_; }

 private:
  bool merge(const Workload& workload, const NeedHistory& other, int64_t today);

  size_t capacity_;
  NeedsByWorkload learnt_needs_;
};

}  // namespace podcost::sample
