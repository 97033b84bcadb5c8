// The order in which a ReplicaSet deletes, and the fewest true costs that put it right.
#pragma once

#include <span>
#include <vector>

#include "agent/cost/cost.h"
#include "agent/model/objects.h"

namespace podcost::scaledown {

// A ReplicaSet deletes lower standings first, whatever their cost.
enum class DeletionTier { unscheduled, pending, unknown, unready, ready };

DeletionTier deletion_tier_of(const model::Pod& pod);

struct Replica {
  DeletionTier tier = DeletionTier::ready;
  cost::Cost published = 0;
  cost::Cost truth = 0;  // equal to `published` where it is unknown, or cannot be written
};

// The replicas whose true cost must be published so that the `victims` that go are the truly cheapest. Afterwards the
// published order strictly separates every pod that must go from every pod that must stay, and pods whose equal true
// costs straddle the cut have equal published costs, which leaves the choice among them to Kubernetes.
// Nothing if that cannot be done in fewer writes than `to_beat`.
std::optional<std::vector<size_t>> corrections(std::span<const Replica> replicas, size_t victims,
                                               size_t to_beat = SIZE_MAX);

// Indexes in the order in which a ReplicaSet would delete the pods, given each one's cost. It compares ages by their
// powers of two, so the order changes with `now`. Without one, ages are compared exactly, for an order that lasts.
std::vector<size_t> deletion_order(std::span<const model::Pod* const> pods, std::span<const cost::Cost> costs,
                                   std::optional<WallTime> now = std::nullopt);

}  // namespace podcost::scaledown
