// Models the order in which a ReplicaSet deletes pods, and finds the fewest cost updates that make that order right.
#pragma once

#include <span>
#include <vector>

#include "agent/cost/cost.h"
#include "agent/model/objects.h"

namespace podcost::scaledown {

// A ReplicaSet deletes the pods of a lower tier first, whatever their cost.
enum class DeletionTier { unscheduled, pending, unknown, unready, ready };

DeletionTier deletion_tier_of(const model::Pod& pod);

struct Replica {
  DeletionTier tier = DeletionTier::ready;
  cost::Cost published = 0;
  cost::Cost truth = 0;  // the true cost; equals `published` if unknown or not writable
};

// Returns the replicas whose true cost must be published so that the `victims` pods that are deleted are really the
// cheapest. Afterwards every pod that must be deleted has a lower published cost than every pod that must stay. Pods
// that tie on true cost at the boundary get equal published costs, so Kubernetes chooses among them. Returns nothing if
// this takes `to_beat` writes or more.
std::optional<std::vector<size_t>> corrections(std::span<const Replica> replicas, size_t victims,
                                               size_t to_beat = SIZE_MAX);

// Returns the pods' indexes in the order in which a ReplicaSet would delete them, given their costs. The controller
// rounds ages to powers of two, so the order depends on `now`. Without `now`, exact ages give a stable order.
std::vector<size_t> deletion_order(std::span<const model::Pod* const> pods, std::span<const cost::Cost> costs,
                                   std::optional<WallTime> now = std::nullopt);

}  // namespace podcost::scaledown
