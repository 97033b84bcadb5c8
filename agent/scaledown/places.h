// Sees to it that no more of a workload's pods are held, and so drain, than have to go.
//
// A workload has as many places as it has pods beyond those that must keep working. A held pod takes one. The clock of
// a hold belongs to the place, so it runs on when the controller changes its victim.
#pragma once

#include <set>
#include <span>

#include "agent/scaledown/cut.h"
#include "agent/scaledown/hold.h"

namespace podcost::scaledown {

struct Peer {
  const model::Pod* pod = nullptr;
  std::optional<WallTime> held_since;  // as recorded on the pod, or as just granted
};

// Who wants a pod gone, and what that leaves room for.
struct Room {
  enum class Asker { replica_set, daemon_set, other_controller, evictor };
  Asker asker = Asker::replica_set;
  // The pods that must keep working: all that the owner wants, or the Ready ones that a budget or a strategy promises.
  // Nothing if there is no limit.
  std::optional<int64_t> kept;
  bool unready_may_go = false;  // whatever is kept
};

// How many may be held at once. A controller that asks has room for one at least, whatever the hub has seen.
int64_t places_in(const Room& room, std::span<const Peer> peers);

struct Place {
  enum class Kind { own, free, taken_over, none };
  Kind kind = Kind::none;
  WallTime since;
  const model::Pod* given_up_by = nullptr;
};

// `pod` is among the `peers`, which are all active.
Place find_place(const model::Pod& pod, const settings::Settings& settings, std::span<const Peer> peers,
                 const Room& room, const std::string& cost_key, WallTime wall);

// For the moment at which a watch shows the pod's claim, and so all claims before it, whichever hub made them.
bool claim_stands(const model::Pod& pod, std::span<const model::Pod* const> peers, const Room& room);

// The held pods, in the order in which their owner takes them.
std::vector<const model::Pod*> holders_among(std::span<const Peer> peers, const std::string& cost_key);

// The cost that keeps a held pod the victim: just below those of its siblings, their own marks aside.
cost::Cost mark_among(std::span<const Peer> peers, const std::string& cost_key);

// Where held pods do not drain, whichever pod idles first should go. These are to be marked, below every other.
struct Substitutes {
  std::vector<const model::Pod*> pods;
  cost::Cost mark = 0;
};
Substitutes substitutes_among(std::span<const Peer> peers, const std::set<std::string>& idle, int64_t surplus,
                              const std::string& cost_key);

}  // namespace podcost::scaledown
