#include "agent/sample/daily_usage_tracker.h"

#include <algorithm>
#include <cmath>

#include "agent/sample/buckets.h"

namespace podcost::sample {

void DailyUsageTracker::add(const Workload& workload, const Sample& sample, WallTime now) {
  auto found = entries_.find(workload);
  if (found == entries_.end()) {
    if (!make_room(now)) return;
    found = entries_.emplace(workload, Entry{.usage = {.first_seen = now}, .seen = now}).first;
  }
  Entry& entry = found->second;
  if (day_of(now) != day_of(entry.seen)) {
    sum_up_cpu(entry);
    entry = {.usage = std::move(entry.usage)};
  }
  entry.seen = now;
  DailyUsage::Day& day = entry.usage.days[day_of(now)];
  day.seconds += to_seconds(sample.span);
  day.peak = std::max(day.peak, sample.peak_need);
  const size_t bucket = cpu_bucket(sample.millicores);
  if (bucket >= entry.cpu_seconds.size()) entry.cpu_seconds.resize(bucket + 1);
  entry.cpu_seconds[bucket] += to_seconds(sample.span);
}

bool DailyUsageTracker::make_room(WallTime now) {
  if (entries_.size() < kMaxDailyEntries) return true;
  if (now == crowded_at_) return false;
  const auto idlest = std::min_element(entries_.begin(), entries_.end(),
                                       [](auto& a, auto& b) { return a.second.seen < b.second.seen; });
  if (now - idlest->second.seen < kPeakSlot) {
    crowded_at_ = now;
    return false;
  }
  entries_.erase(idlest);
  return true;
}

// Two percentiles cannot be merged. The percentile with more samples is kept, or else the higher one.
void DailyUsageTracker::sum_up_cpu(Entry& entry) {
  if (entry.cpu_seconds.empty()) return;
  DailyUsage::Day& day = entry.usage.days[day_of(entry.seen)];
  const Millicores own(std::llround(cpu_percentile(entry.cpu_seconds, 0, DailyUsage::kBusyShare)));
  const double adopted_share = entry.adopted.seconds / std::max(1.0, day.seconds);
  const double tail = 1 - DailyUsage::kBusyShare;
  day.busy = adopted_share < tail       ? own
             : 1 - adopted_share < tail ? entry.adopted.busy
                                        : std::max(own, entry.adopted.busy);
}

void DailyUsageTracker::adopt(const std::map<Workload, DailyUsage>& stored) {
  for (const auto& [workload, old] : stored) {
    if (old.days.empty() || (entries_.size() >= kMaxDailyEntries && !entries_.contains(workload))) continue;
    Entry& entry =
        entries_.try_emplace(workload, Entry{.seen = WallTime(old.days.rbegin()->first * kDay)}).first->second;
    entry.usage.first_seen = old.first_seen;
    for (const auto& [number, day] : old.days) {
      DailyUsage::Day& merged = entry.usage.days[number];
      merged = {merged.seconds + day.seconds, day.busy, std::max(merged.peak, day.peak)};
      if (number == day_of(entry.seen)) entry.adopted = day;
    }
  }
}

std::map<Workload, DailyUsage> DailyUsageTracker::report(WallTime now) {
  const auto has_lapsed = [&](int64_t day) { return std::abs(day_of(now) - day) >= kDaysRemembered; };
  std::erase_if(entries_, [&](const auto& entry) { return has_lapsed(day_of(entry.second.seen)); });
  std::map<Workload, DailyUsage> report;
  for (auto& [workload, entry] : entries_) {
    sum_up_cpu(entry);
    std::erase_if(entry.usage.days, [&](const auto& day) { return has_lapsed(day.first); });
    report.emplace(workload, entry.usage);
  }
  return report;
}

}  // namespace podcost::sample
