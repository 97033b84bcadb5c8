#include "agent/hub/hold/upkeep.h"

namespace podcost::hub {
namespace {

using Action = protocol::Order::Action;

// A reversed scale-down sends the webhook nothing, so the owner is read this often.
constexpr Duration kReadInterval = 5s;
// Several times a lease, so that an agent's restart or a lost request ends no hold.
constexpr Duration kRenewInterval = scaledown::kHoldLease / 6;
// Under the second between two searches for an idle pod.
constexpr Duration kIdleProbeWait = 500ms;
// A mark that led to no deletion is repeated no sooner, unless the pod has been busy meanwhile.
constexpr Duration kMarkPause = 5s;
// A mark's lifetime, after which its taking back is one more nudge.
constexpr Duration kNudgePause = 30s;
constexpr Duration kUpkeepTimeout = 5s;

std::map<std::string, std::vector<std::string>> uids_by_node(const std::vector<const model::Pod*>& pods) {
  std::map<std::string, std::vector<std::string>> uids;
  for (const model::Pod* pod : pods) uids[pod->node].push_back(pod->uid);
  return uids;
}

}  // namespace

Upkeep::Upkeep(net::Loop& loop, const Options& options, const PodCache& pods, Agents& agents, Rooms& rooms,
               scaledown::Grants& grants)
    : options_(options), pods_(pods), agents_(agents), rooms_(rooms), grants_(grants), timer_(loop) {
  timer_.every(1s, [this] { tick(); });
}

void Upkeep::send(const std::string& node, const char* route, protocol::Order order) {
  agents_.order(node, route, std::move(order), kUpkeepTimeout, [](const Agents::Reply& /*reply*/) {});
}

void Upkeep::renew(const std::vector<const model::Pod*>& pods) {
  for (const auto& [node, uids] : uids_by_node(pods))
    send(node, protocol::kHoldRoute, {.uids = uids, .action = Action::renew});
}

void Upkeep::release(const model::Pod& pod) {
  grants_.revoke(pod, Clock::now());
  send(pod.node, protocol::kHoldRoute, {.uids = {pod.uid}, .action = Action::release});
}

std::optional<cost::Cost> Upkeep::mark_for(const model::Pod& pod) const {
  if (!model::honours_costs(pod.owner.kind)) return std::nullopt;
  return mark_among(grants_.peers(pods_.owned_by(pod.owner.uid)), options_.cost_annotation);
}

void Upkeep::tick() {
  const Instant now = Clock::now();
  grants_.forget_old(now);
  std::erase_if(nudged_at_, [&](const auto& entry) { return now - entry.second >= kNudgePause; });
  for (const auto& [uid, since] : grants_.debts()) {
    if (const model::Pod* pod = pods_.find(uid)) pay_debt(*pod, since);
  }
  std::map<std::string, std::vector<const model::Pod*>> held_by_owner;
  for (const model::Pod* pod : pods_.held()) {
    if (pod->state.hold->evicted) continue;  // the evictor's own tries renew it
    if (agents_.gone_for(pod->node) >= kAgentPatience) nudge(*pod);
    if (model::is_gated(pod->owner.kind)) held_by_owner[pod->owner.uid].push_back(pod);
  }
  std::erase_if(owners_, [&](const auto& entry) {
    return !held_by_owner.contains(entry.first) && !entry.second.reading && entry.second.probes == 0;
  });
  for (const auto& [uid, held] : held_by_owner) {
    Owner& owner = owners_[uid];
    read(owner, held);
    if (std::any_of(held.begin(), held.end(), [](auto* pod) { return !pod->state.hold->draining; }))
      seek_idle(uid, owner);
  }
}

// Only pods that were held before the owner is read can be found to be too many.
void Upkeep::read(Owner& owner, const std::vector<const model::Pod*>& held) {
  const std::string& owner_uid = held.front()->owner.uid;
  const size_t count = pods_.owned_by(owner_uid).size();
  if (owner.reading || (count == owner.pods && Clock::now() - owner.read_at < kReadInterval)) return;
  owner.reading = true;
  owner.pods = count;
  owner.read_at = Clock::now();
  std::set<std::string> uids;
  for (const model::Pod* pod : held) uids.insert(pod->uid);
  rooms_.read(*held.front(), false,
              [this, owner_uid, uids](const Rooms::Found& found) { reconcile(owner_uid, uids, found); });
}

void Upkeep::reconcile(const std::string& owner_uid, const std::set<std::string>& held, const Rooms::Found& found) {
  Owner& owner = owners_.at(owner_uid);
  owner.reading = false;
  const auto peers = grants_.peers(found.pods(pods_));
  auto holders = holders_among(peers, options_.cost_annotation);
  std::erase_if(holders, [&](const model::Pod* pod) { return !held.contains(pod->uid) || !grants_.held_since(*pod); });
  if (found.was_read && pods_.in_sync()) {
    owner.replicas = found.room.kept;
    for (; !holders.empty() && std::ssize(holders) > std::ssize(peers) - *owner.replicas; holders.pop_back())
      release(*holders.back());
  }
  if (Clock::now() - owner.renewed_at < kRenewInterval) return;
  owner.renewed_at = Clock::now();
  renew(holders);
}

void Upkeep::seek_idle(const std::string& owner_uid, Owner& owner) {
  const auto pods = pods_.owned_by(owner_uid);
  const int64_t surplus = std::ssize(pods) - owner.replicas.value_or(INT32_MAX);
  // Where all have to go, there is no choice.
  if (owner.probes > 0 || surplus <= 0 || surplus >= std::ssize(pods)) return;
  owner.idle.clear();
  for (const auto& entry : uids_by_node(pods)) {
    ++owner.probes;
    agents_.order(
        entry.first, protocol::kProbeRoute,
        {.uids = entry.second, .wait = kIdleProbeWait, .enough = static_cast<size_t>(surplus), .for_a_hold = true}, 1s,
        [this, owner_uid, node = entry.first](const Agents::Reply& reply) {
          Owner& same = owners_.at(owner_uid);
          for (const protocol::PodView& view : protocol::decode_views(reply.body)) {
            const model::Pod* pod = pods_.find(view.uid);
            if (pod != nullptr && pod->node == node && protocol::is_idle(view) && !view.foreign)
              same.idle.insert(view.uid);
          }
          if (--same.probes == 0) mark_idle(owner_uid, same);
        });
  }
}

// The mark makes it the victim, and its write makes the controller try again.
void Upkeep::mark_idle(const std::string& owner_uid, Owner& owner) {
  const Instant now = Clock::now();
  std::erase_if(owner.marked_at, [&](const auto& entry) {
    return !owner.idle.contains(entry.first) || now - entry.second >= kMarkPause;
  });
  const auto peers = grants_.peers(pods_.owned_by(owner_uid));
  auto chosen = substitutes_among(peers, owner.idle, std::ssize(peers) - *owner.replicas, options_.cost_annotation);
  std::erase_if(chosen.pods, [&](const model::Pod* pod) { return !owner.marked_at.try_emplace(pod->uid, now).second; });
  for (const auto& [node, uids] : uids_by_node(chosen.pods))
    send(node, protocol::kPublishRoute, {.victims = uids, .mark = chosen.mark});
}

// A claim is a write, so the controller asks again if it still wants the pod. One that is recorded already is no write,
// and a ReplicaSet's controller is not woken otherwise.
void Upkeep::pay_debt(const model::Pod& pod, WallTime since) {
  if (agents_.gone_for(pod.node) >= kAgentPatience) return nudge(pod);
  if (!agents_.is_up(pod.node)) return;
  const protocol::Order order{
      .uids = {pod.uid},
      .mark = mark_for(pod),
      .action = pod.state.hold && model::is_gated(pod.owner.kind) ? Action::begin : Action::claim,
      .since = since};
  agents_.order(pod.node, protocol::kHoldRoute, order, 1s, [this, uid = pod.uid](const Agents::Reply& reply) {
    const auto results = protocol::decode_hold_results(reply.body);
    if (!results.empty() && results.front().error.empty()) grants_.settle(uid, Clock::now());
  });
}

// Nobody can write to this pod, but a write to a sibling wakes their controller too. A mark at the sibling's own cost
// changes no order.
void Upkeep::nudge(const model::Pod& pod) {
  if (!nudged_at_.try_emplace(pod.owner.uid, Clock::now()).second) return;
  for (const model::Pod* sibling : pods_.owned_by(pod.owner.uid)) {
    if (sibling->state.mark || sibling->phase != model::Pod::Phase::running || !agents_.is_up(sibling->node) ||
        agents_.gone_for(sibling->node) > 0s)
      continue;
    return send(sibling->node, protocol::kPublishRoute,
                {.victims = {sibling->uid}, .mark = sibling->cost(options_.cost_annotation)});
  }
}

}  // namespace podcost::hub
