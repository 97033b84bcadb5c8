#include "agent/sample/learnt_needs.h"

#include <algorithm>

namespace podcost::sample {
namespace {

// A monthly Job is remembered until its next run.
constexpr int64_t kIdleDays = 40;

// A need expires only when a later need is recorded, because a pod that runs for months does not show what a start-up
// takes.
void drop_outdated(std::map<int64_t, Bytes>& needs) {
  const int64_t latest = needs.rbegin()->first;
  std::map<int64_t, Bytes> kept;
  for (auto entry = needs.rbegin(); entry != needs.rend() && latest - entry->first < kDaysRemembered; ++entry) {
    if (kept.empty() || entry->second > kept.begin()->second) kept.insert(*entry);
  }
  needs = std::move(kept);
}

}  // namespace

bool LearntNeeds::add(const Workload& workload, Bytes need, WallTime now) {
  NeedHistory need_history{.last_day = day_of(now)};
  if (need > 0) need_history.needs[need_history.last_day] = round_up(need, kMiB);
  return merge(workload, need_history, need_history.last_day);
}

bool LearntNeeds::merge(const NeedsByWorkload& others, WallTime now) {
  bool changed = false;
  for (const auto& [workload, need_history] : others) changed = merge(workload, need_history, day_of(now)) || changed;
  return changed;
}

bool LearntNeeds::merge(const Workload& workload, const NeedHistory& other, int64_t today) {
  if (!learnt_needs_.contains(workload)) {
    if (other.needs.empty() || today - other.last_day > kIdleDays) return false;
    if (learnt_needs_.size() >= capacity_) {
      const auto idlest = std::min_element(learnt_needs_.begin(), learnt_needs_.end(),
                                           [](auto& a, auto& b) { return a.second.last_day < b.second.last_day; });
      if (idlest->second.last_day >= other.last_day) return false;
      learnt_needs_.erase(idlest);
    }
  }
  NeedHistory& need_history = learnt_needs_[workload];
  const NeedHistory before = need_history;
  // A record from a node whose clock is ahead must not expire the correct records.
  need_history.last_day = std::max(need_history.last_day, std::min(other.last_day, today));
  for (const auto& [day, need] : other.needs) {
    Bytes& known = need_history.needs[std::min(day, today)];
    known = std::max(known, need);
  }
  drop_outdated(need_history.needs);
  return need_history != before;
}

void LearntNeeds::expire(WallTime now) {
  std::erase_if(learnt_needs_, [&](const auto& entry) { return day_of(now) - entry.second.last_day > kIdleDays; });
}

Bytes LearntNeeds::need_of(const Workload& workload) const {
  const auto found = learnt_needs_.find(workload);
  return found == learnt_needs_.end() ? Bytes{} : found->second.needs.begin()->second;
}

}  // namespace podcost::sample
