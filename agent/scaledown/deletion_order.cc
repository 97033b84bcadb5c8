#include "agent/scaledown/deletion_order.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

namespace podcost::scaledown {
namespace {

// The replicas of the tier that is only partly deleted, cheapest first, and how many of them are deleted.
std::pair<std::vector<size_t>, size_t> contested(std::span<const Replica> replicas, size_t victims) {
  std::vector<size_t> order(replicas.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::tie(replicas[a].tier, replicas[a].truth) < std::tie(replicas[b].tier, replicas[b].truth);
  });
  const DeletionTier tier = replicas[order[victims]].tier;
  const auto lower = std::count_if(replicas.begin(), replicas.end(), [&](auto& r) { return r.tier < tier; });
  std::erase_if(order, [&](size_t i) { return replicas[i].tier != tier; });
  return {order, victims - lower};
}

int most_restarts(const model::Pod& pod, model::Container::Role role) {
  int most = 0;
  for (const model::Container& container : pod.containers) {
    if (container.role == role) most = std::max(most, container.restarts);
  }
  return most;
}

}  // namespace

DeletionTier deletion_tier_of(const model::Pod& pod) {
  if (pod.node.empty()) return DeletionTier::unscheduled;
  if (pod.phase == model::Pod::Phase::pending) return DeletionTier::pending;
  if (pod.phase == model::Pod::Phase::unknown) return DeletionTier::unknown;
  return pod.ready ? DeletionTier::ready : DeletionTier::unready;
}

// An order is correct if some threshold has the victims below it and the other pods above. Whether a pod needs a write
// depends only on the threshold, so trying every threshold finds the fewest writes.
std::optional<std::vector<size_t>> corrections(std::span<const Replica> replicas, size_t victims, size_t to_beat) {
  if (to_beat == 0) return std::nullopt;
  if (victims == 0 || victims >= replicas.size()) return std::vector<size_t>();
  const auto [order, cut] = contested(replicas, victims);
  if (cut == 0) return std::vector<size_t>();
  const int64_t last_to_go = replicas[order[cut - 1]].truth;
  const int64_t first_to_stay = replicas[order[cut]].truth;
  const bool tied = last_to_go == first_to_stay;

  // With a tie the threshold is the value that the tied pods share; else it lies half a unit above `threshold`.
  const auto side = [&](int64_t value, int64_t threshold) {
    return value > threshold ? 1 : value == threshold && tied ? 0 : -1;
  };
  std::vector<int64_t> thresholds{last_to_go};
  for (const size_t i : order) thresholds.insert(thresholds.end(), {replicas[i].published, replicas[i].truth});
  std::sort(thresholds.begin(), thresholds.end());
  thresholds.erase(std::unique(thresholds.begin(), thresholds.end()), thresholds.end());

  std::optional<std::vector<size_t>> best;
  for (const int64_t threshold : thresholds) {
    std::vector<size_t> writes;
    bool possible = true;
    for (size_t n = 0; n < order.size() && possible && writes.size() < to_beat; ++n) {
      const Replica& replica = replicas[order[n]];
      const int wanted = side(replica.truth, last_to_go);
      if (side(replica.published, threshold) == wanted) continue;
      possible = side(replica.truth, threshold) == wanted;
      writes.push_back(order[n]);
    }
    if (!possible || writes.size() >= to_beat) continue;
    to_beat = writes.size();
    best = std::move(writes);
  }
  return best;
}

std::vector<size_t> deletion_order(std::span<const model::Pod* const> pods, std::span<const cost::Cost> costs,
                                   std::optional<WallTime> now) {
  std::map<std::string_view, int> on_node;
  for (const model::Pod* pod : pods) ++on_node[pod->node];
  const auto age = [&](WallTime time) -> int64_t {
    if (!now) return -to_unix(time);
    constexpr double kNanosecondsPerSecond = 1e9;
    return time >= *now ? -1 : std::ilogb(static_cast<double>(to_unix(*now) - to_unix(time)) * kNanosecondsPerSecond);
  };
  const auto weight = [&](size_t i) {
    return std::tuple(deletion_tier_of(*pods[i]), costs[i], -on_node[pods[i]->node]);
  };
  const auto sort_by = [](std::vector<size_t>& indexes, const auto& key) {
    std::vector<std::pair<decltype(key(0)), size_t>> keyed;
    keyed.reserve(indexes.size());
    for (const size_t i : indexes) keyed.emplace_back(key(i), i);
    std::sort(keyed.begin(), keyed.end());
    std::transform(keyed.begin(), keyed.end(), indexes.begin(), [](const auto& each) { return each.second; });
  };
  std::vector<size_t> order(pods.size());
  std::iota(order.begin(), order.end(), 0);
  sort_by(order,
          [&](size_t i) { return std::tuple(weight(i), age(pods[i]->ready_since), std::string_view(pods[i]->uid)); });

  // Restarts and creation count only among pods that turned ready in the very same second. Those swap places.
  std::map<std::pair<decltype(weight(0)), WallTime>, std::pair<std::vector<size_t>, std::vector<size_t>>> twins;
  for (size_t place = 0; place < order.size(); ++place) {
    auto& [places, indexes] = twins[{weight(order[place]), pods[order[place]]->ready_since}];
    places.push_back(place);
    indexes.push_back(order[place]);
  }
  for (auto& [key, group] : twins) {
    auto& [places, indexes] = group;
    sort_by(indexes, [&](size_t i) {
      using Role = model::Container::Role;
      const model::Pod& pod = *pods[i];
      return std::tuple(-most_restarts(pod, Role::main), -most_restarts(pod, Role::sidecar), age(pod.created),
                        std::string_view(pod.uid));
    });
    for (size_t n = 0; n < places.size(); ++n) order[places[n]] = indexes[n];
  }
  return order;
}

}  // namespace podcost::scaledown
