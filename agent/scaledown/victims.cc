#include "agent/scaledown/victims.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

namespace podcost::scaledown {
namespace {

using Indexes = std::vector<size_t>;

cost::Cost lowest_shown(const Candidate& pod) { return std::min(pod.published, pod.in_flight.value_or(pod.published)); }
cost::Cost highest_shown(const Candidate& pod) {
  return std::max(pod.published, pod.in_flight.value_or(pod.published));
}

// The mean is the expected loss. It is rounded away from zero, so an unknown pod counts as idle only if all known pods
// are idle.
cost::Cost typical_cost(std::span<const Candidate> pods) {
  double sum = 0, count = 0;
  for (const Candidate& pod : pods) {
    if (pod.certainty == Certainty::unknown) continue;
    sum += pod.truth;
    ++count;
  }
  return count == 0 ? 0 : cost::to_cost(sum / count, 1);
}

class Chooser {
 public:
  Chooser(std::span<const Candidate> pods, size_t victims)
      : pods_(pods), victims_(victims), typical_(typical_cost(pods)), order_(pods.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::stable_sort(order_.begin(), order_.end(), [&](size_t a, size_t b) { return rank(a) < rank(b); });
  }

  Choice run(settings::TieBreak tie_break) {
    if (victims_ == 0 || victims_ >= order_.size())
      return {.victims = {order_.begin(), victims_ == 0 ? order_.begin() : order_.end()}};
    if (tie_break != settings::TieBreak::none) place(tie_break);
    Choice choice = separate();
    choice.victims.assign(order_.begin(), cut());
    choice.well_founded = is_well_founded();
    if (tie_break == settings::TieBreak::none) prefer_corrections(choice);
    return choice;
  }

 private:
  using Rank = std::tuple<DeletionTier, bool, cost::Cost, Certainty, bool, Writability, cost::Cost>;

  cost::Cost truth(size_t i) const { return pods_[i].certainty == Certainty::unknown ? typical_ : pods_[i].truth; }
  Indexes::iterator cut() { return order_.begin() + static_cast<ptrdiff_t>(victims_); }

  // A draining pod is already a victim. A marked pod is preferred among its equals, because it needs no further write.
  // Pods that cannot be written keep the order of their published costs.
  Rank rank(size_t i) const {
    const Candidate& pod = pods_[i];
    return {pod.tier,
            !pod.draining,
            truth(i),
            pod.certainty,
            !pod.marked,
            pod.writability,
            pod.writability == Writability::prompt ? 0 : pod.published};
  }

  // Breaks the tie among equally ranked pods of which only some are deleted.
  void place(settings::TieBreak tie_break) {
    const Rank tied = rank(*cut());
    const auto first = std::find_if(order_.begin(), cut(), [&](size_t i) { return rank(i) == tied; });
    const auto last = std::find_if(cut(), order_.end(), [&](size_t i) { return rank(i) != tied; });
    tie_break == settings::TieBreak::spread_zones ? spread_zones(first, last) : empty_nodes(first, last);
  }

  // Each victim comes from the zone with the most pods left, and within that zone from the node with the most.
  void spread_zones(Indexes::iterator first, Indexes::iterator last) {
    std::map<std::string_view, int> in_zone, on_node;
    for (auto i = first; i != order_.end(); ++i) {
      ++in_zone[pods_[*i].zone];
      ++on_node[pods_[*i].node];
    }
    std::vector<std::pair<int*, int*>> counts(pods_.size());
    for (auto i = first; i != last; ++i) counts[*i] = {&in_zone[pods_[*i].zone], &on_node[pods_[*i].node]};
    const auto crowding = [&](size_t i) { return std::pair(*counts[i].first, *counts[i].second); };
    for (; first != cut(); ++first) {
      const auto best = std::max_element(first, last, [&](size_t a, size_t b) { return crowding(a) < crowding(b); });
      std::rotate(first, best, std::next(best));
      --*counts[*first].first;
      --*counts[*first].second;
    }
  }

  // First the nodes that these victims alone can empty, the smallest first; then those with the fewest pods left.
  void empty_nodes(Indexes::iterator first, Indexes::iterator last) {
    std::map<std::string_view, int> going, tied;
    for (auto i = order_.begin(); i != last; ++i) ++(i < first ? going : tied)[pods_[*i].node];
    const auto fullness = [&](size_t i) {
      const Candidate& pod = pods_[i];
      const int left = pod.pods_on_node - going[pod.node];
      return std::tuple(left > tied[pod.node], left, std::string_view(pod.node));
    };
    std::stable_sort(first, last, [&](size_t a, size_t b) { return fullness(a) < fullness(b); });
  }

  // The controller deletes the victims if they are at or below some threshold and the other pods of their tier are
  // above it. A mark moves a victim down, and publishing its true cost moves a survivor up. What a pod needs depends
  // only on the threshold.
  Choice separate() {
    const DeletionTier tier = pods_[*cut()].tier;
    const auto first = std::find_if(order_.begin(), cut(), [&](size_t i) { return pods_[i].tier == tier; });
    const auto last = std::find_if(cut(), order_.end(), [&](size_t i) { return pods_[i].tier != tier; });
    if (first == cut()) return {};
    // Existing marks on victims are ignored. Otherwise each round of marks would be lower than the last.
    int64_t lowest = INT32_MAX;
    for (auto i = first; i != last; ++i) {
      lowest = std::min<int64_t>(lowest, truth(*i));
      if (i >= cut() || !pods_[*i].marked) lowest = std::min<int64_t>(lowest, lowest_shown(pods_[*i]));
    }
    const int64_t mark = std::max<int64_t>(lowest - 1, INT32_MIN);
    std::set<int64_t> thresholds{mark};
    for (auto i = first; i != cut(); ++i) thresholds.insert(std::max<int64_t>(mark, highest_shown(pods_[*i])));

    Choice best;
    std::array<size_t, 3> least{SIZE_MAX};  // pods left on the wrong side, writes by slow agents, writes
    for (const int64_t threshold : thresholds) {
      Choice choice{.mark = static_cast<cost::Cost>(mark)};
      std::array<size_t, 3> price{};
      for (auto i = first; i != last && price < least; ++i) {
        const Candidate& pod = pods_[*i];
        const bool is_victim = i < cut();
        if (is_victim ? highest_shown(pod) <= threshold : lowest_shown(pod) > threshold) continue;
        if (is_victim ? pod.writability == Writability::none : !can_correct(pod) || pod.truth <= threshold) {
          ++price[0];
          continue;
        }
        price[1] += pod.writability == Writability::slow ? 1 : 0;
        ++price[2];
        (is_victim ? choice.to_mark : choice.to_correct).push_back(*i);
      }
      if (price >= least) continue;
      least = price;
      best = std::move(choice);
    }
    best.attainable = least[0] == 0;
    if (!best.attainable) confine_chance(best, first, last);
    return best;
  }

  // The controller may have to choose among pods that cannot be written. Writable pods are kept out of that tie.
  void confine_chance(Choice& choice, Indexes::iterator first, Indexes::iterator last) {
    int64_t highest_stuck = INT64_MIN, lowest_staying = INT64_MAX;
    for (auto i = first; i != cut(); ++i) {
      if (pods_[*i].writability == Writability::none)
        highest_stuck = std::max<int64_t>(highest_stuck, highest_shown(pods_[*i]));
    }
    std::set<size_t> planned(choice.to_mark.begin(), choice.to_mark.end());
    planned.insert(choice.to_correct.begin(), choice.to_correct.end());
    for (auto i = cut(); i != last; ++i) {
      const Candidate& pod = pods_[*i];
      const bool at_risk = can_correct(pod) && pod.published <= highest_stuck && pod.truth > highest_stuck;
      if (at_risk && planned.insert(*i).second) choice.to_correct.push_back(*i);
      lowest_staying = std::min<int64_t>(lowest_staying, planned.contains(*i) ? pod.truth : lowest_shown(pod));
    }
    for (auto i = first; i != cut(); ++i) {
      const Candidate& pod = pods_[*i];
      if (pod.writability != Writability::none && highest_shown(pod) >= lowest_staying &&
          choice.mark < lowest_staying && !planned.contains(*i))
        choice.to_mark.push_back(*i);
    }
  }

  static bool can_correct(const Candidate& pod) {
    return pod.writability == Writability::prompt && pod.certainty <= Certainty::stale && !pod.in_flight &&
           !pod.draining;
  }

  // True costs leave a tie to Kubernetes, which can take far fewer writes than naming victims among equals.
  void prefer_corrections(Choice& choice) const {
    const size_t writes = choice.attainable ? choice.to_mark.size() + choice.to_correct.size() : SIZE_MAX;
    std::vector<Replica> replicas;
    for (const Candidate& pod : pods_) {
      const bool is_fixed = pod.writability == Writability::none && pod.truth == pod.published;
      const bool has_not_started = pod.tier < DeletionTier::unready;
      if (!has_not_started && (pod.certainty != Certainty::fresh || (!is_fixed && !can_correct(pod)))) return;
      replicas.push_back({pod.tier, pod.published, has_not_started ? pod.published : pod.truth});
    }
    auto fewer = corrections(replicas, victims_, writes);
    if (!fewer) return;
    choice.to_correct = std::move(*fewer);
    choice.to_mark.clear();
    choice.attainable = true;
  }

  // Nothing is lost by not knowing a cost, as long as every victim that was chosen by its cost is known to be idle.
  bool is_well_founded() {
    const DeletionTier tier = pods_[*cut()].tier;
    const auto is_in_question = [&](size_t i) { return pods_[i].tier == tier && tier >= DeletionTier::unready; };
    const auto is_unknown = [&](size_t i) { return is_in_question(i) && pods_[i].certainty >= Certainty::guessed; };
    const auto may_be_busy = [&](size_t i) { return is_unknown(i) || (is_in_question(i) && truth(i) > 0); };
    return std::none_of(order_.begin(), order_.end(), is_unknown) || std::none_of(order_.begin(), cut(), may_be_busy);
  }

  std::span<const Candidate> pods_;
  size_t victims_;
  cost::Cost typical_;
  Indexes order_;
};

}  // namespace

Choice choose(std::span<const Candidate> candidates, size_t victims, settings::TieBreak tie_break) {
  return Chooser(candidates, victims).run(tie_break);
}

}  // namespace podcost::scaledown
