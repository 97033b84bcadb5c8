#include "agent/scaledown/hold_upkeep.h"

#include <algorithm>

namespace podcost::scaledown {
namespace {

constexpr Duration kReadInterval = 3s;
// Several times a lease, so that an agent's restart or a lost request ends no hold.
constexpr Duration kRenewInterval = 10s;
// A wake is a mark on a sibling, whose taking back wakes the controller once more.
constexpr Duration kWakePause = 30s;

}  // namespace

void HoldUpkeep::advance(Instant now) {
  std::erase_if(woken_at_, [&](const auto& entry) { return now - entry.second >= kWakePause; });
  std::map<std::string, std::vector<const model::Pod*>> by_cause;
  for (const model::Pod* pod : cluster_.held()) {
    const model::Hold& hold = *pod->state.hold;
    if (pod->is_handed_over()) continue;
    // The controller has backed off, and no agent will delete this pod.
    if (!hold.evicted && cluster_.agent_is_gone(pod->node) && woken_at_.try_emplace(pod->owner.uid, now).second)
      steps_.owners_to_wake.push_back(pod->owner.uid);
    if (is_watched_by_hub(hold, pod->owner)) by_cause[hold.evicted ? pod->node : pod->owner.uid].push_back(pod);
  }
  std::erase_if(causes_, [&](const auto& entry) { return !by_cause.contains(entry.first); });
  for (const auto& [key, held] : by_cause) {
    Cause& cause = causes_[key];
    const bool is_node = held.front()->state.hold->evicted;
    const size_t pods = is_node ? 0 : cluster_.owned_by(key).size();
    if (std::exchange(cause.pods, pods) == pods && now - cause.read_at < kReadInterval) continue;
    cause.read_at = now;
    Reading& reading = readings_[++last_reading_] = {is_node, key};
    for (const model::Pod* pod : held) reading.held[pod->uid] = pod->version;
    steps_.reads.push_back(
        {last_reading_, *held.front(), is_node ? HubSteps::Read::Of::node : HubSteps::Read::Of::owner});
  }
}

void HoldUpkeep::facts_read(uint64_t number, const Facts& facts, Instant now) {
  const Reading reading = std::move(readings_.extract(number).mapped());
  const bool is_known = facts.reading == Facts::Reading::complete;
  std::vector<const model::Pod*> held;
  for (const auto& [uid, version] : reading.held) {
    const model::Pod* pod = cluster_.find(uid);
    if (pod != nullptr && pod->active() && pod->state.hold && pod->version == version) held.push_back(pod);
  }
  std::vector<const model::Pod*> unwanted;
  if (reading.of_node && facts.node_is_cordoned == false) unwanted = held;
  if (!reading.of_node && is_known && facts.replicas && cluster_.in_sync())
    unwanted = held_beyond_surplus(held, std::ssize(cluster_.owned_by(reading.key)) - *facts.replicas);
  std::erase_if(held, [&](const model::Pod* pod) { return std::ranges::count(unwanted, pod) > 0; });
  std::erase_if(unwanted, [](const model::Pod* pod) { return pod->state.hold->finishing; });
  send(HoldOrder::Action::release, unwanted);

  Cause* cause = find_in(causes_, reading.key);
  if (cause == nullptr || now - cause->renewed_at < kRenewInterval) return;
  cause->renewed_at = now;
  send(HoldOrder::Action::renew, held);
}

void HoldUpkeep::send(HoldOrder::Action action, const std::vector<const model::Pod*>& pods) {
  std::map<std::string, std::vector<std::string>> by_node;
  for (const model::Pod* pod : pods) by_node[pod->node].push_back(pod->uid);
  for (auto& [node, uids] : by_node) steps_.orders.push_back({0, node, std::move(uids), {.action = action}});
}

}  // namespace podcost::scaledown
