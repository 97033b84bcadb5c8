#include "agent/sample/kills.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace podcost::sample {
namespace {

// The counters count processes, and those of one kill can fall on both sides of a reading. v1 kills one process at a
// time. v2 kills a whole container, process by process, and a busy kernel has been seen to take seconds over that.
constexpr auto kSameKillOnV1 = 1500ms;
constexpr auto kSameKillOnV2 = 10s;
// A container that ends this soon after a kill, or whose status comes this soon, ended of that kill.
constexpr auto kDyingTime = 5s;
constexpr auto kStatusDelay = 10s;
// How long pod status may take to name a container. It leaves time to report the kill within 30 s.
constexpr auto kNamingTime = 15s;
// Far more containers than a pod has, living or still shown in its status.
constexpr size_t kRememberedContainers = 64;

}  // namespace

std::string kill_id(const std::string& container_id, int64_t number) {
  constexpr size_t kShortIdLength = 12;  // as container runtimes show it
  const std::string stem = container_id.substr(0, kShortIdLength);
  return number <= 1 ? stem : fmt::format("{}.{}", stem, number);
}

KillCounter::Instance& KillCounter::instance(const std::string& container_id, Instant now) {
  if (instances_.size() >= kRememberedContainers && !instances_.contains(container_id)) {
    instances_.erase(std::min_element(instances_.begin(), instances_.end(),
                                      [](auto& a, auto& b) { return a.second.touched < b.second.touched; }));
  }
  Instance& found = instances_[container_id];
  found.touched = now;
  return found;
}

bool KillCounter::count_named(Instant now) {
  if (unexplained_.empty() && counted_unnamed_ > 0) {
    --counted_unnamed_;
    return false;
  }
  ++counted_;
  if (!unexplained_.empty()) {
    unexplained_.pop_back();
  } else if (now - pod_rose_at_ < kSameKillOnV2) {
    // The last rise of the pod's counter looked like part of the previous kill, but it was this kill.
    guessed_ = std::max(guessed_, counted_);
    guessed_at_ = now;
  }
  return true;
}

void KillCounter::container_counter(const std::string& container_id, const cgroups::Kills& kills, bool baseline,
                                    WallTime wall, Instant now) {
  if (kills.processes == 0) return;
  kills_whole_groups_ = kills_whole_groups_ || kills.groups > 0;
  Instance& known = instance(container_id, now);
  // Readings can arrive out of order.
  const int64_t before = std::exchange(known.processes, std::max(known.processes, kills.processes));
  if (kills.processes <= before || baseline || known.ended) return;
  if (known.killed && kills_whole_groups_) return;  // a container is killed whole only once
  if (now - known.last_rise < (has_pod_counter_ ? Duration(kSameKillOnV2) : kSameKillOnV1)) return;
  known.last_rise = now;
  known.last_kill = wall;
  known.killed = true;
  if (count_named(now)) found_.push_back({container_id, kill_id(container_id, before + 1), wall, true, now});
}

// Where the kernel counts groups, that count is the number of kills, however the processes trickle in around it. Until
// it has counted one, the rises of the processes must be told apart by time, and that guess is taken back if it can be.
void KillCounter::pod_counter(const cgroups::Kills& kills, bool baseline, Instant now) {
  const cgroups::Kills before = std::exchange(pod_, kills);
  has_pod_counter_ = true;
  kills_whole_groups_ = kills_whole_groups_ || kills.groups > 0;
  if (baseline) return;
  groups_since_baseline_ += std::max<int64_t>(0, kills.groups - before.groups);
  if (kills.groups == 0 && kills.processes > before.processes) {
    pod_rose_at_ = now;
    const bool is_new = now - guessed_at_ >= kSameKillOnV2;
    // The pod's counter includes every kill that another source has shown.
    const int64_t guess = std::max(guessed_ + (is_new ? 1 : 0), counted_);
    if (std::exchange(guessed_, guess) != guess) guessed_at_ = now;
  }
  const int64_t shown = kills.groups > 0 ? groups_since_baseline_ : guessed_;
  unexplained_.resize(std::max<int64_t>(0, shown - counted_), now);
}

void KillCounter::termination(const model::Termination& ended, bool before_baseline, Instant now) {
  if (!ended.out_of_memory || ended.container_id.empty()) return;
  Instance& known = instance(ended.container_id, now);
  if (std::exchange(known.ended, true)) return;
  // Unless the kernel kills whole groups, a child can be killed long before the container is.
  const bool soon_after = ended.time - known.last_kill <= (has_pod_counter_ ? kSameKillOnV2 : kDyingTime) ||
                          now - known.last_rise <= kStatusDelay;
  if (known.killed && (kills_whole_groups_ || soon_after)) return;
  if (before_baseline || count_named(now))
    found_.push_back({ended.container_id, kill_id(ended.container_id, known.processes + 1), ended.time, false, now});
}

std::vector<FoundKill> KillCounter::take(const std::function<bool(const std::string&)>& is_named, bool last_call,
                                         WallTime wall, Instant now) {
  std::vector<FoundKill> taken;
  std::erase_if(found_, [&](const FoundKill& kill) {
    const bool ready = last_call || is_named(kill.container_id) || now - kill.found_at >= kNamingTime;
    if (ready) taken.push_back(kill);
    return ready;
  });
  while (!unexplained_.empty() && (last_call || now - unexplained_.front() >= kNamingTime)) {
    unexplained_.erase(unexplained_.begin());
    ++counted_unnamed_;
    taken.push_back({"", fmt::format("pod.{}.{}", pod_.processes, ++counted_), wall, false, now});
  }
  return taken;
}

}  // namespace podcost::sample
