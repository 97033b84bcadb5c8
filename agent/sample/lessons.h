// What workloads have needed of memory. Lessons can be merged in any order and any number of times, with one result.
#pragma once

#include "agent/sample/report.h"

namespace podcost::sample {

class Lessons {
 public:
  // When it is full, the workload that ran longest ago makes room.
  explicit Lessons(size_t capacity) : capacity_(capacity) {}

  // A need of 0 says only that the workload still runs. Both return whether anything changed.
  bool add(const Workload& workload, Bytes need, WallTime now);
  bool merge(const LessonsByWorkload& others, WallTime now);
  void expire(WallTime now);

  // The largest need in the eight days up to the latest that has one; 0 if there is none.
  Bytes need_of(const Workload& workload) const;
  const LessonsByWorkload& all() const { return lessons_; }

 private:
  bool merge(const Workload& workload, const Lesson& other, int64_t today);

  size_t capacity_;
  LessonsByWorkload lessons_;
};

}  // namespace podcost::sample
