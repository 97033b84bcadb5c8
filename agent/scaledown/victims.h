// Which pods a scale-down should take, and the fewest writes that make their owner take them.
#pragma once

#include <span>

#include "agent/scaledown/deletion_order.h"
#include "agent/settings/settings.h"

namespace podcost::scaledown {

// Among equal costs, the one that is surest goes first.
enum class Certainty { fresh, stale, guessed, unknown };
// Whether the pod's cost can be written.
enum class Writability { prompt, slow, none };

struct Candidate {
  DeletionTier tier = DeletionTier::ready;
  cost::Cost published = 0;
  std::optional<cost::Cost> in_flight;  // what a write that is on its way will publish
  cost::Cost truth = 0;                 // of no account where it is unknown
  Certainty certainty = Certainty::fresh;
  Writability writability = Writability::prompt;
  bool marked = false;
  bool draining = false;
  std::string node;
  std::string zone;
  int pods_on_node = 0;  // those that keep the node from being removed, this one among them
};

// All by index.
struct Choice {
  std::vector<size_t> victims;
  std::vector<size_t> to_mark;
  std::vector<size_t> to_correct;  // to their true costs
  cost::Cost mark = 0;
  bool attainable = true;    // or the writes that can be made leave some pod on the wrong side
  bool well_founded = true;  // or an unknown cost may have made the choice a wrong one
};

// `candidates` are in the order in which Kubernetes would take them if their costs were equal. An unknown cost counts
// as the mean of the known ones.
Choice choose(std::span<const Candidate> candidates, size_t victims, settings::TieBreak tie_break);

}  // namespace podcost::scaledown
