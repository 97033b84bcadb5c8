// Keeps the state between a node's sampling passes: when to walk the cgroup tree, and the node's smoothed total use.
#pragma once

#include "agent/model/objects.h"
#include "agent/sample/window.h"

namespace podcost::sample {

class Passes {
 public:
  // The tree has just been walked.
  Passes(Duration interval, Instant now) : interval_(interval), scanned_at_(now) {}

  // Returns whether to walk the tree first. `notified` says that inotify reports every change in the tree.
  bool begin(bool notified, Instant now);
  // A container that was read in this pass.
  void add(const Window& window);
  void finish();

  uint64_t count() const { return count_; }
  // Over about a minute.
  double smoothed_millicores() const { return smoothed_.cpu; }
  double smoothed_bytes() const { return smoothed_.memory; }

 private:
  Duration interval_;
  Instant scanned_at_;
  uint64_t count_ = 0;
  model::PerResource<double> total_, smoothed_;
};

}  // namespace podcost::sample
