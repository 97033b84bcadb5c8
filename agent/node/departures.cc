#include "agent/node/departures.h"

namespace podcost::node {

using model::PodEnd;

void Departures::pod_changed(const Member& member) {
  const model::Pod& pod = member.pod;
  if (!member.settings.opted_in()) {
    pods_.erase(pod.uid);
  } else if (pod.phase != model::Pod::Phase::finished) {
    pods_.try_emplace(pod.uid);
    tally_.join(pod.uid, pod);
  }
  follow(member, false);
}

void Departures::probed(const Member& member, const Prober::Probed& probed) {
  if (auto* departure = find_in(pods_, member.pod.uid); departure != nullptr && *departure)
    (*departure)->probed(member.settings, probed.valuation, Clock::now());
}

void Departures::pod_deleted(const Member& member) { follow(member, true); }

void Departures::follow(const Member& member, bool has_gone) {
  const model::Pod& pod = member.pod;
  std::optional<cost::Departure>* departure = find_in(pods_, pod.uid);
  if (departure == nullptr || pod.active()) return;
  if (!*departure) departure->emplace(pod, member.settings, prober_.find(pod.uid)->valuation, wall_now(), Clock::now());
  if (!has_gone && pod.phase != model::Pod::Phase::finished) return;
  const PodEnd end = (*departure)->conclude(pod);
  pods_.erase(pod.uid);
  reporter_.add(end);
  if (end.cause == PodEnd::Cause::exit) return;

  Counts& counts = tally_.join(pod.uid, pod);
  ++counts.deletions.at(static_cast<size_t>(end.cause)).at(static_cast<size_t>(end.state));
  counts.lost.at(static_cast<size_t>(end.cause)) += end.lost;
  if (end.state != PodEnd::State::busy) return;
  events_.tell_workload(pod, {"DeletedWhileBusy",
                              fmt::format("pod {} was still busy as it ended ({}), and lost work with a cost of {}; "
                                          "see kubectl podcost explain {}",
                                          pod.name, end.cause_name(), end.lost, pod.name),
                              pod.uid});
}

void Departures::tick() {
  tally_.sweep([this](const std::string& uid) { return pods_.contains(uid); }, Clock::now());
}

void Departures::expose(Exposition& page) const {
  const auto each_cause = [this](const std::function<void(Exposition::Labels, const Counts&, size_t)>& visit) {
    for (const auto& [key, entry] : tally_.entries()) {
      for (size_t cause = 0; cause < kCountedCauses; ++cause) {
        visit({{"namespace", key[0]}, {"kind", key[1]}, {"workload", key[2]}, {"cause", PodEnd::kCauses.at(cause)}},
              entry.counts, cause);
      }
    }
  };
  page.family("podcost_deletions_total", "Deletions of pods that had opted in, by the state in which they ended.");
  each_cause([&](Exposition::Labels labels, const Counts& counts, size_t cause) {
    labels.emplace_back();
    for (size_t state = 0; state < PodEnd::kStates.size(); ++state) {
      labels.back() = {"state", PodEnd::kStates.at(state)};
      page.add(counts.deletions.at(cause).at(state), labels);
    }
  });
  page.family("podcost_lost_cost_total", "The cost that deleted pods still had as they ended.");
  each_cause([&](Exposition::Labels labels, const Counts& counts, size_t cause) {
    page.add(counts.lost.at(cause), std::move(labels));
  });
}

}  // namespace podcost::node
