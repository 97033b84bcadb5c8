// Looks after holds in place between one request and the next. A scale-in that is reversed, or a node that is
// uncordoned, sends the webhook nothing, so the hub reads them: it renews the holds that are still wanted, and calls
// off the others. It also wakes a controller whose held pod has lost its agent.
#pragma once

#include "agent/scaledown/hub_steps.h"

namespace podcost::scaledown {

class HoldUpkeep {
 public:
  explicit HoldUpkeep(const ClusterView& cluster) : cluster_(cluster) {}

  // Each second.
  void advance(Instant now);
  void facts_read(uint64_t number, const Facts& facts, Instant now);

  HubSteps take_steps() { return std::exchange(steps_, {}); }

 private:
  // An owner with a surplus, or a cordoned node.
  struct Cause {
    Instant read_at = kLongAgo, renewed_at = kLongAgo;
    size_t pods = 0;  // of the owner, when it was last read
  };
  struct Reading {
    bool of_node = false;
    std::string key;
    // Only a hold that is older than the reading can be found unwanted by it. By UID, with the pod's version.
    std::map<std::string, uint64_t> held;
  };

  void send(HoldOrder::Action action, const std::vector<const model::Pod*>& pods);

  const ClusterView& cluster_;
  std::map<std::string, Cause> causes_;  // by the owner's UID, or the node's name
  std::map<uint64_t, Reading> readings_;
  uint64_t last_reading_ = 0;
  std::map<std::string, Instant> woken_at_;  // by the owner's UID
  HubSteps steps_;
};

}  // namespace podcost::scaledown
