// podcost.dev/state: what must outlive the agent's restart, kept on the pod itself.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "agent/base/quantity.h"
#include "agent/base/time.h"

namespace podcost::model {

// The pod's cost annotation is not its cost, but was lowered to make it a victim.
struct Mark {
  int32_t replaced = 0;  // the cost to go back to
  WallTime since;
  bool operator==(const Mark&) const = default;
};

// The pod's deletion has been put off.
struct Hold {
  WallTime since;        // the first refusal
  bool evicted = false;  // so far only an evictor has asked; it tries again unprompted, as a controller does not
  bool draining = false;
  int wakes = 0;  // changed only to have something to write, since any write makes the controller try again
  bool operator==(const Hold&) const = default;
};

struct State {
  std::optional<WallTime> protected_since;
  std::map<std::string, Bytes> killed;  // the largest limit at which each container was killed
  std::optional<Mark> mark;
  std::optional<Hold> hold;

  // These two tell podcost's annotations from others' where managedFields do not.
  std::set<std::string> spares;     // with protected_since: the protecting keys that podcost has not set
  std::optional<std::string> cost;  // only on such a pod: the cost if it is podcost's, and else empty
  bool operator==(const State&) const = default;
};

}  // namespace podcost::model
