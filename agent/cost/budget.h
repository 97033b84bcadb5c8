// A node's budget for routine writes, and who goes first when it is short.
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
  // A dozen restless pods take 180 writes an hour, and a few that are resized or killed as many again, and more.
  Allowance node{5s, 60};
  // After a start, every pod's burst and every standing Event come at once.
  int node_start = 60;
};

struct Claim {
  // A report of an OOM kill has a deadline, and goes before everything.
  enum class Rank { routine, event, urgent, deadline };
  std::string ns;  // the namespace
  Rank rank = Rank::routine;
  double error = 0;  // from 0 to 1
  Instant since;
};

// The error of a claim that is not about a cost: neither large nor small.
inline constexpr double kUnmeasuredError = 0.5;

// A write that waits for the node's budget.
struct Write {
  Claim claim;
  std::function<void()> action;
};

// The last sign on a node's pods of a run of the agent in the pod `own`, which may be null: a write, or that run's end.
// An agent in a new pod is no restart, and starts afresh.
std::optional<WallTime> last_run(const model::Pod* own, std::span<const model::Pod* const> pods);

class NodeBudget {
 public:
  NodeBudget(const Limits& limits, Instant now) : bucket_(limits.node, limits.node_start, now) {}

  // An earlier run of this agent may have spent everything, that long ago.
  void resume(Duration since_last_run, Instant now);

  // Takes a token for the claim whose turn it is, and returns its index. Lanes take turns; within one the urgent go
  // first, then Events, then the largest error, and waiting counts for more and more. `spare` tokens are left
  // untouched.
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
