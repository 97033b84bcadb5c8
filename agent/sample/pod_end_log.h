// The ends of a node's pods over the last day, in bounded room.
#pragma once

#include "agent/sample/report.h"

namespace podcost::sample {

class PodEndLog {
 public:
  // With names of the usual length, about 220 ends.
  static constexpr size_t kMaxBytes = 72 << 10;

  // A pod ends once. When there is no room, the oldest that lost nothing goes, or else the oldest.
  void add(model::PodEnd end);
  void adopt(const Report& stored);
  void expire(WallTime now);

  const std::vector<model::PodEnd>& ends() const { return ends_; }
  WallTime dropped_at() const { return dropped_at_; }
  // The most that they take when stored.
  size_t bytes() const;

 private:
  std::vector<model::PodEnd> ends_;  // by time
  WallTime dropped_at_;
};

}  // namespace podcost::sample
