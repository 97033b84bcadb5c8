// In what order, and how many at a time, an agent probes the pods that a scale-down asks about.
//
// All at once, large replies would share the CPU so that none came in time. So the likeliest victims go first, and the
// search ends when there are enough of them.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/cost/cost.h"

namespace podcost::scaledown {

class IdlePodSearch {
 public:
  static constexpr size_t kWave = 16;
  // A probe that takes longer may be hanging, and makes room for another.
  static constexpr Duration kSlowProbe = 100ms;

  struct Pod {
    std::string uid;
    std::optional<cost::Cost> last;
  };

  // `enough` idle pods end it; with 0, or where costs can be negative, all are probed.
  IdlePodSearch(std::vector<Pod> pods, size_t enough, Instant now);

  // The pods to probe now.
  std::vector<std::string> next(Instant now);
  // Returns whether that probe was awaited. One that began before the canvass did is not.
  bool answered(const std::string& uid, Instant began, std::optional<cost::Cost> cost);
  void lost(const std::string& uid) { running_.erase(uid); }
  bool is_over() const { return has_enough() || (waiting_.empty() && running_.empty()); }
  bool has_waiting() const { return !waiting_.empty(); }

 private:
  bool has_enough() const { return enough_ > 0 && idle_ >= enough_; }

  Instant began_;
  size_t enough_;
  size_t idle_ = 0;
  std::deque<Pod> waiting_;
  std::map<std::string, Instant> running_;
};

}  // namespace podcost::scaledown
