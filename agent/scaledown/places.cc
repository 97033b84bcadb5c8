#include "agent/scaledown/places.h"

#include <algorithm>
#include <tuple>

namespace podcost::scaledown {
namespace {

bool counts_only_the_ready(const Room& room) {
  return room.asker == Room::Asker::evictor || room.asker == Room::Asker::daemon_set;
}
bool counts(const Room& room, const model::Pod& pod) { return pod.ready || !counts_only_the_ready(room); }

bool is_draining(const model::Pod& pod) { return pod.state.hold && pod.state.hold->draining; }

auto turn_of(const model::Pod& pod, const std::string& cost_key) {
  return std::pair(standing_of(pod), pod.cost(cost_key));
}

}  // namespace

int64_t places_in(const Room& room, std::span<const Peer> peers) {
  if (!room.kept) return INT64_MAX;
  const int64_t spare =
      std::count_if(peers.begin(), peers.end(), [&](const Peer& peer) { return counts(room, *peer.pod); }) - *room.kept;
  return room.asker == Room::Asker::evictor ? spare : std::max<int64_t>(1, spare);
}

Place find_place(const model::Pod& pod, const settings::Settings& settings, std::span<const Peer> peers,
                 const Room& room, const std::string& cost_key, WallTime wall) {
  using Kind = Place::Kind;
  const int64_t places = places_in(room, peers);
  std::vector<Peer> holders;
  std::optional<WallTime> own;
  for (const Peer& peer : peers) {
    if (peer.pod->uid == pod.uid) own = peer.held_since;
    if (peer.held_since && counts(room, *peer.pod)) holders.push_back(peer);
  }
  // A budget can shrink under a drain. Those that came first keep their places.
  const auto came_earlier = [&](const Peer& other) {
    return is_draining(*other.pod) && std::tie(other.held_since, other.pod->uid) < std::tie(own, pod.uid);
  };
  if (own && room.asker == Room::Asker::evictor && pod.ready &&
      std::count_if(holders.begin(), holders.end(), came_earlier) >= places)
    return {};
  // A claim may have lost to another hub's, and not have been taken back yet.
  const bool only_claims = own && can_drain(settings) && !is_draining(pod) && counts_only_the_ready(room) && pod.ready;
  if (only_claims && std::ssize(holders) > places) return {};
  if (own) return {Kind::own, *own};
  // An unready pod works no less for going.
  if (!counts(room, pod)) return places >= 0 || room.unready_may_go ? Place{Kind::free, wall} : Place{};
  if (std::ssize(holders) < places) return {Kind::free, wall};
  if (room.asker == Room::Asker::evictor || holders.empty()) return {};

  const Peer& oldest =
      *std::min_element(holders.begin(), holders.end(), [](auto& a, auto& b) { return a.held_since < b.held_since; });
  if (wall - *oldest.held_since >= settings.hold_for) return {Kind::taken_over, *oldest.held_since, oldest.pod};
  // Where the controller has reason to ask for this pod first, it will never come to the holder. A holder whose mark
  // has not been seen yet is no such case.
  const Peer& last = *std::max_element(holders.begin(), holders.end(), [&](auto& a, auto& b) {
    return turn_of(*a.pod, cost_key) < turn_of(*b.pod, cost_key);
  });
  const bool overtakes = can_drain(settings) && room.asker != Room::Asker::daemon_set && last.pod->state.hold &&
                         turn_of(pod, cost_key) < turn_of(*last.pod, cost_key);
  return overtakes ? Place{Kind::taken_over, *last.held_since, last.pod} : Place{};
}

bool claim_stands(const model::Pod& pod, std::span<const model::Pod* const> peers, const Room& room) {
  std::vector<Peer> all;
  int64_t holders = 0;
  for (const model::Pod* peer : peers) {
    all.push_back({peer});
    holders += peer->state.hold && counts(room, *peer) ? 1 : 0;
  }
  return !counts(room, pod) || holders <= places_in(room, all);
}

std::vector<const model::Pod*> holders_among(std::span<const Peer> peers, const std::string& cost_key) {
  std::vector<const model::Pod*> holders;
  for (const Peer& peer : peers) {
    if (peer.pod->state.hold) holders.push_back(peer.pod);
  }
  const auto rank = [&](const model::Pod* pod) {
    return std::tuple(turn_of(*pod, cost_key), pod->state.hold->since, std::string_view(pod->uid));
  };
  std::sort(holders.begin(), holders.end(), [&](auto* a, auto* b) { return rank(a) < rank(b); });
  return holders;
}

// Never above -1, since a sibling that turns idle publishes 0, and a new one starts there.
cost::Cost mark_among(std::span<const Peer> peers, const std::string& cost_key) {
  int64_t lowest = 0;
  for (const Peer& peer : peers) lowest = std::min<int64_t>(lowest, peer.pod->unmarked_cost(cost_key));
  return static_cast<cost::Cost>(std::max<int64_t>(lowest - 1, INT32_MIN));
}

Substitutes substitutes_among(std::span<const Peer> peers, const std::set<std::string>& idle, int64_t surplus,
                              const std::string& cost_key) {
  std::vector<const model::Pod*> pods;
  int64_t lowest = 0;
  for (const Peer& peer : peers) {
    pods.push_back(peer.pod);
    lowest = std::min<int64_t>(lowest, peer.pod->cost(cost_key));
  }
  const auto is_idle = [&](const model::Pod* pod) { return idle.contains(pod->uid); };
  const auto rank = [&](const model::Pod* pod) {
    return std::tuple(standing_of(*pod), !is_draining(*pod), !is_idle(pod), !pod->state.hold, pod->cost(cost_key),
                      std::string_view(pod->uid));
  };
  std::sort(pods.begin(), pods.end(), [&](auto* a, auto* b) { return rank(a) < rank(b); });
  // A held pod that is ahead of all busy ones needs no mark, and its own agent wakes the controller.
  const auto needs_none = [&](const model::Pod* pod) {
    const auto is_behind = [&](const Peer& other) {
      return is_idle(other.pod) || turn_of(*pod, cost_key) < turn_of(*other.pod, cost_key);
    };
    return !is_idle(pod) || is_draining(*pod) ||
           (pod->state.hold && std::all_of(peers.begin(), peers.end(), is_behind));
  };
  pods.resize(std::clamp<int64_t>(surplus, 0, std::ssize(pods)));
  std::erase_if(pods, needs_none);
  return {std::move(pods), static_cast<cost::Cost>(std::max<int64_t>(lowest - 1, INT32_MIN))};
}

}  // namespace podcost::scaledown
