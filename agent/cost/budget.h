// Limits the rate of a node's routine API writes, and decides which write goes first when several are waiting.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/base/bucket.h"
#include "agent/model/objects.h"

namespace podcost::cost {

struct Limits {
  Allowance pod{4min, 4};
  // A dozen pods with changing costs need 180 writes an hour. A few pods that are resized or OOM-killed need at least
  // as many again.
  Allowance node{5s, 60};
  // The tokens that a new agent starts with. Every pod's first writes and all outstanding Events are due at once then.
  int node_start = 60;
};

struct Claim {
  // The report of an OOM kill has the rank `deadline`, and goes before every other write.
  enum class Rank { routine, event, urgent, deadline };
  std::string ns;  // namespaces take turns
  Rank rank = Rank::routine;
  double error = 0;  // how wrong the published cost is, from 0 to 1
  Instant since;
};

// The error for a write that is not about a cost. The value is in the middle of the range.
inline constexpr double kUnmeasuredError = 0.5;

// A write that waits for the node's budget.
struct Write {
  Claim claim;
  std::function<void()> action;
};

// When the agent in the pod `own` was last active: its last write to any of `pods`, or the last exit of its container.
// `own` may be null. Returns nothing for an agent in a new pod, which starts with a fresh budget.
std::optional<WallTime> last_run(const model::Pod* own, std::span<const model::Pod* const> pods);

class NodeBudget {
 public:
  NodeBudget(const Limits& limits, Instant now) : bucket_(limits.node, limits.node_start, now) {}

  // Assumes that the agent's previous run spent the whole budget, `since_last_run` ago.
  void resume(Duration since_last_run, Instant now);

  // Takes a token for the claim that goes next, and returns its index. Namespaces take turns. Within a namespace,
  // urgent writes go first, then Events, then the largest error, and a claim's priority grows while it waits. `spare`
  // tokens are left unspent.
  std::optional<size_t> grant(std::span<const Claim> claims, double spare, Instant now);
  // Carries out as many of the writes as the budget allows, each in its turn.
  void spend(std::vector<Write> writes, double spare, Instant now);
  // How many writes have had to wait.
  int64_t times_throttled() const { return times_throttled_; }
  Duration time_to_next(Instant now) const { return bucket_.time_until(1, now); }

 private:
  Bucket bucket_;
  std::map<std::string, uint64_t> last_turn_;
  uint64_t turns_ = 0;
  int64_t times_throttled_ = 0;
  Instant counted_through_ = kLongAgo;
};

}  // namespace podcost::cost
