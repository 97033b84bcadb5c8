// Decides in what order, and how many at a time, an agent probes its pods to find idle ones for a scale-down.
//
// If all pods were probed at once, large replies would share the CPU and none would arrive in time. So the most likely
// victims are probed first, and the search ends when enough of them are idle.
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
  // A probe that takes longer may be hanging, so another one starts beside it.
  static constexpr Duration kSlowProbe = 100ms;

  struct Pod {
    std::string uid;
    std::optional<cost::Cost> last;
  };

  // The search ends after `enough` idle pods. All pods are probed if `enough` is 0, or if costs can be negative.
  IdlePodSearch(std::vector<Pod> pods, size_t enough, Instant now);

  // The pods to probe now.
  std::vector<std::string> next(Instant now);
  // Returns whether the search was waiting for this probe. A probe that began before the search does not count.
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
