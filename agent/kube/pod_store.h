// A node's pods as the watch shows them, with the agent's own writes laid over them until the watch has caught up.
#pragma once

#include <map>

#include "agent/model/objects.h"

namespace podcost::kube {

// A pod keeps its address until it is erased.
class PodStore {
 public:
  // A watch that has not shown the agent's own write after this long is taken to be stuck.
  static constexpr Duration kLongestLag = 30s;

  const model::Pod& watched(model::Pod fresh, Instant now);
  // `reply` is the pod as the API server answered a write. Of the first, only its metadata counts.
  void annotated(const model::Pod& reply, Instant now);
  void resized(const model::Pod& reply, Instant now);
  // Its last containers are kept, for their terminations.
  void ending(const std::string& uid, const std::optional<model::Pod>& last);
  void erase(const std::string& uid) { entries_.erase(uid); }

  // True once for each time that the watch has fallen too far behind.
  bool finds_watch_stuck(Instant now);

 private:
  struct OwnWrite {
    uint64_t version = 0;
    Instant time = kLongAgo;
    bool is_ahead_of(uint64_t watched, Instant now) const { return version > watched && now - time < kLongestLag; }
  };
  struct Entry {
    model::Pod pod;  // its version is the watch's
    OwnWrite annotations, sizes;
  };
  std::map<std::string, Entry> entries_;
};

}  // namespace podcost::kube
