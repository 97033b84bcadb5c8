// Caches a node's pods from the watch, and overlays the agent's own writes until the watch shows them.
#pragma once

#include <map>

#include "agent/model/objects.h"

namespace podcost::kube {

// A reference to a stored pod stays valid until the pod is erased.
class PodStore {
 public:
  // A watch that has not shown the agent's own write after this long is taken to be stuck.
  static constexpr Duration kLongestLag = 30s;

  const model::Pod& watched(model::Pod fresh, Instant now);
  // `reply` is the pod that the API server returned for a write. annotated() uses only its metadata.
  void annotated(const model::Pod& reply, Instant now);
  void resized(const model::Pod& reply, Instant now);
  // Marks the pod as ending, and keeps the container statuses of `last` for their terminations.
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
