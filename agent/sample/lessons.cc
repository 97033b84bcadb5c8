#include "agent/sample/lessons.h"

#include <algorithm>

namespace podcost::sample {
namespace {

// A monthly Job is remembered until its next run.
constexpr int64_t kIdleDays = 40;

// Only a later need can outdate an earlier one: a pod that runs for months shows nothing of what a start takes.
void drop_outdated(std::map<int64_t, Bytes>& needs) {
  const int64_t latest = needs.rbegin()->first;
  std::map<int64_t, Bytes> kept;
  for (auto entry = needs.rbegin(); entry != needs.rend() && latest - entry->first < kDaysRemembered; ++entry) {
    if (kept.empty() || entry->second > kept.begin()->second) kept.insert(*entry);
  }
  needs = std::move(kept);
}

}  // namespace

bool Lessons::add(const Workload& workload, Bytes need, WallTime now) {
  Lesson lesson{.last_day = day_of(now)};
  if (need > 0) lesson.needs[lesson.last_day] = round_up(need, kMiB);
  return merge(workload, lesson, lesson.last_day);
}

bool Lessons::merge(const LessonsByWorkload& others, WallTime now) {
  bool changed = false;
  for (const auto& [workload, lesson] : others) changed = merge(workload, lesson, day_of(now)) || changed;
  return changed;
}

bool Lessons::merge(const Workload& workload, const Lesson& other, int64_t today) {
  if (!lessons_.contains(workload)) {
    if (other.needs.empty() || today - other.last_day > kIdleDays) return false;
    if (lessons_.size() >= capacity_) {
      const auto idlest = std::min_element(lessons_.begin(), lessons_.end(),
                                           [](auto& a, auto& b) { return a.second.last_day < b.second.last_day; });
      if (idlest->second.last_day >= other.last_day) return false;
      lessons_.erase(idlest);
    }
  }
  Lesson& lesson = lessons_[workload];
  const Lesson before = lesson;
  // A clock that is ahead must not outdate what is right.
  lesson.last_day = std::max(lesson.last_day, std::min(other.last_day, today));
  for (const auto& [day, need] : other.needs) {
    Bytes& known = lesson.needs[std::min(day, today)];
    known = std::max(known, need);
  }
  drop_outdated(lesson.needs);
  return lesson != before;
}

void Lessons::expire(WallTime now) {
  std::erase_if(lessons_, [&](const auto& entry) { return day_of(now) - entry.second.last_day > kIdleDays; });
}

Bytes Lessons::need_of(const Workload& workload) const {
  const auto found = lessons_.find(workload);
  return found == lessons_.end() ? Bytes{} : found->second.needs.begin()->second;
}

}  // namespace podcost::sample
