#include "agent/node/roster.h"

#include <utility>

namespace podcost::node {

const Member* Roster::find(const std::string& uid) const { return find_in(members_, uid); }

const Member& Roster::watched(model::Pod pod, bool listed, Instant now) {
  const Member* known = find(pod.uid);
  const bool got_address = known != nullptr ? known->pod.ip != pod.ip : !listed && !pod.ip.empty();
  const bool may_move_address = known == nullptr || got_address || known->pod.phase != pod.phase;
  const model::Pod& stored = store_.watched(std::move(pod), now);
  Member& member = members_.try_emplace(stored.uid, Member{stored}).first->second;
  if (got_address) member.address_order = ++addresses_seen_;
  if (may_move_address) settle_addresses();
  return member;
}

void Roster::resolved(const std::string& uid, settings::Settings settings) {
  Member& member = members_.at(uid);
  member.settings = std::move(settings);
  member.resolved = true;
}

void Roster::erase(const std::string& uid) {
  members_.erase(uid);
  store_.erase(uid);
  settle_addresses();
}

// Where two pods show one IP, it belongs to the one that got it last. Pods from one list go by their age.
void Roster::settle_addresses() {
  std::map<std::string_view, Member*> holders;
  const auto claim = [](const Member* member) { return std::pair(member->address_order, member->pod.created); };
  for (auto& [uid, member] : members_) {
    member.lost_its_ip = false;
    if (member.pod.ip.empty() || member.pod.host_network || member.pod.phase == model::Pod::Phase::finished) continue;
    Member*& holder = holders[member.pod.ip];
    Member* loser = holder == nullptr || claim(holder) < claim(&member) ? std::exchange(holder, &member) : &member;
    if (loser != nullptr) loser->lost_its_ip = true;
  }
}

}  // namespace podcost::node
