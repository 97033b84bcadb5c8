// Keeps one pod's annotations as they should be: says when a write is due, and what it must hold.
//
// A routine write follows the cost and the protection, within the pod's budget and when the node's grants it. A
// pressing one serves a deletion that is under way, and waits for neither: a mark, its taking back, a correction, a
// hold. One of each can be in flight. Whichever lands last, the next review sees what is still wrong.
#pragma once

#include "agent/cost/budget.h"
#include "agent/cost/patch.h"
#include "agent/cost/trend.h"

namespace podcost::cost {

inline constexpr const char* kWaitsForNodeBudget = "a write waits for the node's budget";

// The scale-down that a mark serves follows within a second or two. This leaves ten seconds to be rid of it within 30.
inline constexpr Duration kMarkLifetime = 20s;

class Publication {
 public:
  struct Config {
    std::string cost_key = model::kDeletionCostKey;
    Allowance allowance = Limits{}.pod;
    bool dry_run = false;
  };
  // What the rest of the agent wants on the pod.
  struct Desired {
    bool costed = true;
    bool continuous = true;
    bool protect = false;
    bool may_protect = true;  // or a protection is a leftover of other settings
    std::string karpenter_value = "true";
    model::State state;  // but for the mark
    std::optional<model::HandOver> hand_over;
  };
  enum class WriteKind { routine, immediate };
  // An unclear write may have been applied. After a refused hand-over, the rest of the patch is tried again at once.
  enum class Outcome { stored, refused, hand_over_refused, failed, unclear };

  // Takes over a mark that an earlier agent left. `terms` must outlive it.
  Publication(const Config& config, const model::Pod& pod, WallTime wall, Instant now);

  // These take effect at the next review.
  void measured(Cost cost, const model::Pod& pod, Instant now);
  void mark(Cost cost, const model::Pod& pod, WallTime wall, Instant now);
  void correct(Cost cost);
  // Forgets a correction, and a mark that is not a hold's.
  void give_up();
  // The gate is arranging an order, which a routine write could upset.
  void pause_routine_writes(Instant now) { paused_since_ = now; }

  // To be called after any change: of the pod, of the duties, of the time.
  void review(const model::Pod& pod, Desired desired, Instant now);

  // On the node's budget, if a routine write is due and the pod's own budget allows it.
  std::optional<Claim> claim(const model::Pod& pod, Instant now) const;
  bool is_immediate_due(Instant now) const {
    return needs_immediate_ && !writes_of(WriteKind::immediate).in_flight &&
           now >= writes_of(WriteKind::immediate).not_before;
  }
  // Unless the patch is empty, or this is a dry run, finished() must follow.
  model::PodPatch write(WriteKind kind, const model::Pod& pod, Instant now);
  void finished(WriteKind kind, Outcome outcome, Instant now);

  // Another writer holds the cost.
  bool is_foreign() const { return foreign_; }
  bool is_due() const { return need_ != Need::none; }
  // Nothing pressing is wanted, or on its way.
  bool is_settled() const { return !needs_immediate_ && !writes_of(WriteKind::immediate).in_flight; }
  // A pressing write has failed, and the next must wait.
  bool is_pausing(Instant now) const { return now < writes_of(WriteKind::immediate).not_before; }
  // Time alone can change nothing.
  bool is_at_rest() const { return !is_due() && !needs_immediate_ && !mark_ && !desired_.state.protected_since; }
  // A write is wanted, and the last was refused.
  bool is_refused() const { return (is_due() && writes_of(WriteKind::routine).refusals > 0) || is_immediate_refused(); }
  bool is_immediate_refused() const {
    return needs_immediate_ && writes_of(WriteKind::immediate).refusals > 0 &&
           !writes_of(WriteKind::immediate).in_flight;
  }
  // For how long the pod has had a protection that it should not have.
  Duration overdue(Instant now) const { return now - overdue_since_.value_or(now); }
  // The cost that a routine write is bringing.
  std::optional<Cost> cost_in_flight() const { return cost_in_flight_; }
  Duration time_to_token(Instant now) const { return budget_.time_until(tokens_needed(need_, budget_.burst()), now); }
  // How often a write has had to wait for the pod's budget.
  int64_t times_throttled() const { return times_throttled_; }
  // For people: why the published cost is what it is.
  const char* describe(const model::Pod& pod, std::optional<Cost> measured, Instant now) const;

 private:
  struct Mark {
    Cost cost = 0;
    model::Mark stored;
    Instant until;
  };
  struct WriteState {
    bool in_flight = false;
    Instant not_before = kLongAgo;
    int refusals = 0;
    std::optional<model::State> state;  // of the last write
    std::optional<std::string> cost;    // the last that it wrote
  };
  const WriteState& writes_of(WriteKind which) const { return writes_.at(static_cast<size_t>(which)); }
  WriteState& writes_of(WriteKind which) { return writes_.at(static_cast<size_t>(which)); }

  void take_annotations(const model::Pod& pod, Instant now);
  void end_mark();
  std::optional<Cost> cost_beneath_mark(const model::Pod& pod) const;
  bool follows_cost() const;
  bool protection_overdue() const {
    return overdue_since_ && (desired_.state.protected_since || !desired_.may_protect);
  }
  model::PodPatch patch(const model::Pod& pod, bool with_estimate) const;
  Need routine_need(const model::Pod& pod, const model::PodPatch& owed, Instant now) const;

  const Config& config_;
  Desired desired_;
  Trend trend_;
  Bucket budget_;
  std::optional<Mark> mark_;
  std::optional<Mark> ended_mark_;
  std::optional<Cost> correction_;

  // The annotations as last seen.
  uint64_t fingerprint_ = 0;
  std::optional<std::string> cost_text_;
  Cost unmarked_cost_ = 0;
  bool foreign_ = false;
  bool claims_cost_ = false;  // it is podcost's, although the pod does not show it
  std::optional<Instant> overdue_since_;

  Need need_ = Need::none;
  Instant needed_since_;
  bool needs_immediate_ = false;
  Instant paused_since_ = kLongAgo;
  std::array<WriteState, 2> writes_;
  std::optional<Cost> cost_in_flight_;
  uint64_t fingerprint_at_write_ = 0;
  bool token_in_doubt_ = false;  // it was given back, but the write may have been applied
  std::optional<model::State> stored_state_;
  bool counted_as_throttled_ = false;
  int64_t times_throttled_ = 0;
};

}  // namespace podcost::cost
