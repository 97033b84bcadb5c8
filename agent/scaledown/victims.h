// Chooses the pods that a scale-down should delete, and the fewest writes that make their controller delete them.
#pragma once

#include <span>

#include "agent/scaledown/deletion_order.h"
#include "agent/settings/settings.h"

namespace podcost::scaledown {

// Among pods with equal costs, the pod whose cost is most certain is deleted first.
enum class Certainty { fresh, stale, guessed, unknown };
// Whether the pod's cost can be written.
enum class Writability { prompt, slow, none };

struct Candidate {
  DeletionTier tier = DeletionTier::ready;
  cost::Cost published = 0;
  std::optional<cost::Cost> in_flight;  // what a write that is on its way will publish
  cost::Cost truth = 0;                 // the true cost; ignored if the certainty is `unknown`
  Certainty certainty = Certainty::fresh;
  Writability writability = Writability::prompt;
  bool marked = false;
  bool draining = false;
  std::string node;
  std::string zone;
  int pods_on_node = 0;  // the pods that block the node's removal, including this one
};

// Pods are given by their index among the candidates.
struct Choice {
  std::vector<size_t> victims;
  std::vector<size_t> to_mark;
  std::vector<size_t> to_correct;  // to their true costs
  cost::Cost mark = 0;
  bool attainable = true;    // false if the possible writes leave some pod in the wrong place
  bool well_founded = true;  // false if an unknown cost may have led to a wrong choice
};

// `candidates` are in the order in which Kubernetes would take them if their costs were equal. An unknown cost counts
// as the mean of the known ones.
Choice choose(std::span<const Candidate> candidates, size_t victims, settings::TieBreak tie_break);

}  // namespace podcost::scaledown
