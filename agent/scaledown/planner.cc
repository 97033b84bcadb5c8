#include "agent/scaledown/planner.h"

#include <algorithm>
#include <cmath>

namespace podcost::scaledown {

void Planner::expect(const model::Pod& pod, const std::optional<settings::Publishing>& publishing) {
  if (!publishing) return;
  tie_break_ = std::max(tie_break_, publishing->tie_break);
  siblings_[pod.uid] = {.node = pod.node, .continuous = !publishing->on_scale_down};
  questions_[pod.node].push_back(pod.uid);
}

std::map<std::string, size_t> Planner::next_searches(size_t victims) {
  // Nodes differ by chance in how many idle pods they have.
  constexpr double kMargin = 1.25;
  std::map<std::string, size_t> searches;
  if (++rounds_ == 1) {
    for (const auto& [node, uids] : questions_) {
      const auto share = static_cast<size_t>(std::ceil(kMargin * victims * uids.size() / siblings_.size()));
      searches[node] = tie_break_ == settings::TieBreak::none ? share : 0;  // placement needs every tie
    }
    return searches;
  }
  size_t idle = 0;
  for (const auto& [uid, sibling] : siblings_) {
    if (!sibling.reading) continue;
    idle += sibling.reading->fresh && sibling.reading->truth == 0 ? 1 : 0;
    if (nodes_.at(sibling.node).stopped_early) searches[sibling.node] = victims;
  }
  if (rounds_ > 2 || idle >= victims) searches.clear();
  return searches;
}

void Planner::heard(const std::string& node, const std::string& zone, int pods_on_node,
                    const std::vector<Reading>& readings, bool stopped_early) {
  nodes_[node] = {zone, pods_on_node};
  nodes_[node].stopped_early = stopped_early;
  for (const Reading& reading : readings) {
    const auto sibling = siblings_.find(reading.uid);
    if (sibling == siblings_.end() || sibling->second.node != node) continue;
    std::optional<Reading>& known = sibling->second.reading;
    const bool was_fresh = known && known->fresh;
    known = reading;
    known->fresh = reading.fresh || was_fresh;
  }
}

void Planner::written(const std::string& uid, bool as_mark, std::optional<cost::Cost> cost) {
  Sibling& sibling = siblings_.at(uid);
  if (!cost) {
    sibling.failed = true;
    return;
  }
  wrote_ = wrote_ || !sibling.reading || sibling.reading->published != *cost;
  if (!sibling.reading) sibling.reading = Reading{.uid = uid, .writable = true};
  Reading& reading = *sibling.reading;
  reading.published = *cost;
  reading.in_flight.reset();
  reading.marked = as_mark;
  if (as_mark) marked_.insert(uid);
  if (!as_mark) reading.truth = cost;
}

bool Planner::is_ahead_of(std::span<const model::Pod* const> pods) const {
  return std::any_of(pods.begin(), pods.end(), [&](const model::Pod* pod) {
    const auto sibling = siblings_.find(pod->uid);
    if (sibling == siblings_.end() || !sibling->second.reading || sibling->second.failed) return false;
    const Reading& reading = *sibling->second.reading;
    const cost::Cost watched = pod->cost(cost_key_);
    return watched != reading.published && watched != reading.in_flight;
  });
}

Candidate Planner::candidate_for(const model::Pod& pod) const {
  Candidate candidate{.tier = deletion_tier_of(pod),
                      .published = pod.cost(cost_key_),
                      .truth = pod.cost(cost_key_),
                      .writability = Writability::none,
                      .marked = pod.state.mark.has_value(),
                      .draining = pod.state.hold && pod.state.hold->draining,
                      .node = pod.node};
  const auto node = nodes_.find(pod.node);
  if (node != nodes_.end()) {
    candidate.zone = node->second.zone;
    candidate.pods_on_node = node->second.pods;
  }
  const auto found = siblings_.find(pod.uid);
  if (found == siblings_.end()) return candidate;
  const Sibling& sibling = found->second;
  if (!sibling.reading) {
    // If an agent does not answer, the cost that it last published is the best estimate. With OnScaleDown there is no
    // such cost.
    candidate.certainty = sibling.continuous ? Certainty::guessed : Certainty::unknown;
    candidate.truth = pod.unmarked_cost(cost_key_);
    if (node != nodes_.end() && node->second.slow && !sibling.failed) candidate.writability = Writability::slow;
    return candidate;
  }
  const Reading& reading = *sibling.reading;
  if (reading.foreign) return candidate;
  if (!sibling.failed) candidate.published = reading.published;
  candidate.in_flight = reading.in_flight;
  candidate.truth = reading.truth.value_or(0);
  candidate.certainty = !reading.truth ? Certainty::unknown : reading.fresh ? Certainty::fresh : Certainty::stale;
  candidate.writability = reading.writable && !sibling.failed ? Writability::prompt : Writability::none;
  // A mark from an earlier scale-down could be taken back at any moment, unless it is renewed or a hold keeps it.
  if (reading.marked && !marked_.contains(pod.uid) && !pod.state.hold && candidate.writability == Writability::prompt)
    candidate.in_flight = std::max(pod.unmarked_cost(cost_key_), candidate.truth);
  candidate.marked = reading.marked;
  return candidate;
}

Planner::Step Planner::next(std::span<const model::Pod* const> pods, size_t victims) const {
  const std::vector<size_t> order = deletion_order(pods, std::vector<cost::Cost>(pods.size()));
  std::vector<Candidate> candidates;
  candidates.reserve(pods.size());
  for (const size_t i : order) candidates.push_back(candidate_for(*pods[i]));
  const Choice choice = choose(candidates, victims, tie_break_);

  Step step{.mark = choice.mark};
  const auto pod_at = [&](size_t i) { return pods[order[i]]; };
  for (const size_t i : choice.victims) step.victims.push_back(pod_at(i)->uid);
  for (const size_t i : choice.to_mark) step.writes[pod_at(i)->node].marks.push_back(pod_at(i)->uid);
  for (const size_t i : choice.to_correct) step.writes[pod_at(i)->node].corrections.push_back(pod_at(i)->uid);
  double all = 0, taken = 0;
  for (const Candidate& candidate : candidates) all += std::max(0, candidate.truth);
  for (const size_t i : choice.victims) taken += std::max(0, candidates[i].truth);
  if (!candidates.empty())
    step.saved = std::max(
        0.0, all * static_cast<double>(choice.victims.size()) / static_cast<double>(candidates.size()) - taken);
  step.conclusion = !choice.well_founded ? Conclusion::unknown_costs
                    : !choice.attainable ? Conclusion::write_failed
                    : wrote_             ? Conclusion::corrected
                                         : Conclusion::in_order;
  return step;
}

}  // namespace podcost::scaledown
