#include "agent/scaledown/grants.h"

namespace podcost::scaledown {

void Grants::grant(const model::Pod& pod, WallTime since, Instant now) {
  Grant& grant = grants_[pod.uid];
  grant.since = since;
  grant.version = pod.version;
  grant.was_held = pod.state.hold.has_value();
  if (!grant.owed) grant.until = now + kLifetime;
}

void Grants::revoke(const model::Pod& pod, Instant now) {
  grants_[pod.uid] = {std::nullopt, pod.version, now + kLifetime};
}

void Grants::owe(const std::string& uid, Instant now) {
  const auto found = grants_.find(uid);
  if (found != grants_.end() && found->second.since && !std::exchange(found->second.owed, true))
    found->second.until = now + kLongestDebt;
}

void Grants::settle(const std::string& uid, Instant now) {
  const auto found = grants_.find(uid);
  if (found != grants_.end() && std::exchange(found->second.owed, false)) found->second.until = now + kLifetime;
}

void Grants::seen(const model::Pod& pod) {
  const auto found = grants_.find(pod.uid);
  if (found == grants_.end()) return;
  const Grant& grant = found->second;
  const bool is_later = pod.version > grant.version;
  // Where the pod was held already, the next change may be another hub's release.
  const bool is_shown = grant.since ? (pod.state.hold || (grant.was_held && is_later)) && !grant.owed : is_later;
  if (is_shown || !pod.active()) grants_.erase(found);
}

void Grants::forget_old(Instant now) {
  std::erase_if(grants_, [&](const auto& entry) { return now >= entry.second.until; });
}

std::optional<WallTime> Grants::held_since(const model::Pod& pod) const {
  const auto found = grants_.find(pod.uid);
  if (found != grants_.end() && (found->second.since ? !pod.state.hold : pod.version <= found->second.version))
    return found->second.since;
  return pod.state.hold ? std::optional(pod.state.hold->since) : std::nullopt;
}

std::vector<Peer> Grants::peers(std::span<const model::Pod* const> pods) const {
  std::vector<Peer> all;
  all.reserve(pods.size());
  for (const model::Pod* pod : pods) all.push_back({pod, held_since(*pod)});
  return all;
}

std::map<std::string, WallTime> Grants::debts() const {
  std::map<std::string, WallTime> owed;
  for (const auto& [uid, grant] : grants_) {
    if (grant.owed) owed[uid] = *grant.since;
  }
  return owed;
}

}  // namespace podcost::scaledown
