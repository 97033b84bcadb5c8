#include "agent/node/local_pods.h"

#include <utility>

namespace podcost::node {

const LocalPod* LocalPods::find(const std::string& uid) const { return find_in(by_uid_, uid); }

const LocalPod& LocalPods::watched(model::Pod pod, bool listed, Instant now) {
  const LocalPod* known = find(pod.uid);
  const bool got_address = known != nullptr ? known->pod.ip != pod.ip : !listed && !pod.ip.empty();
  const bool may_move_address = known == nullptr || got_address || known->pod.phase != pod.phase;
  const model::Pod& stored = store_.watched(std::move(pod), now);
  LocalPod& local = by_uid_.try_emplace(stored.uid, LocalPod{stored}).first->second;
  if (got_address) local.address_order = ++addresses_seen_;
  if (may_move_address) settle_addresses();
  return local;
}

void LocalPods::resolved(const std::string& uid, settings::Settings settings) {
  LocalPod& local = by_uid_.at(uid);
  local.settings = std::move(settings);
  local.resolved = true;
}

void LocalPods::erase(const std::string& uid) {
  by_uid_.erase(uid);
  store_.erase(uid);
  settle_addresses();
}

// Where two pods show one IP, it belongs to the one that got it last. Pods from one list go by their age.
void LocalPods::settle_addresses() {
  std::map<std::string_view, LocalPod*> holders;
  const auto claim = [](const LocalPod* local) { return std::pair(local->address_order, local->pod.created); };
  for (auto& [uid, local] : by_uid_) {
    local.lost_its_ip = false;
    if (local.pod.ip.empty() || local.pod.host_network || local.pod.phase == model::Pod::Phase::finished) continue;
    LocalPod*& holder = holders[local.pod.ip];
    LocalPod* loser = holder == nullptr || claim(holder) < claim(&local) ? std::exchange(holder, &local) : &local;
    if (loser != nullptr) loser->lost_its_ip = true;
  }
}

}  // namespace podcost::node
