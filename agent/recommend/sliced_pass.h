// Goes through a map in slices of bounded time, between which the map may change.
#pragma once

#include <optional>
#include <string>

#include "agent/base/time.h"

namespace podcost::recommend {

// The gate answers on the same loop, and waits for a slice at each of its few steps.
inline constexpr Duration kSlice = 4ms;

class SlicedPass {
 public:
  // Returns false, and changes nothing, while the last pass is under way: starting again would starve the last keys.
  bool begin() {
    if (under_way()) return false;
    next_.emplace();
    return true;
  }
  void abandon() { next_.reset(); }
  bool under_way() const { return next_.has_value(); }

  // Visits entries until kSlice has passed by `clock`, and at least one. An entry that is there throughout a pass is
  // visited exactly once. `visit` must not add or remove any.
  template <typename Map, typename Visit, typename ReadClock>
  void run_slice(Map& entries, const Visit& visit, const ReadClock& clock) {
    if (!next_) return;
    auto entry = entries.lower_bound(*next_);
    Instant now = clock();
    for (const Instant end = now + kSlice; entry != entries.end() && now < end; ++entry, now = clock())
      visit(entry->second, now);
    next_ = entry == entries.end() ? std::nullopt : std::optional(entry->first);
  }

 private:
  std::optional<std::string> next_;  // the key to go on from
};

}  // namespace podcost::recommend
