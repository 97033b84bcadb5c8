#include "agent/sample/usage_accumulator.h"

#include <algorithm>
#include <utility>

#include "agent/sample/buckets.h"

namespace podcost::sample {
namespace {

constexpr int64_t kPeakSlots = kRetention / kPeakSlot + 1;
// A workload that runs is sampled many times in this span.
constexpr auto kRunningSpan = 30s;

bool is_running(const WorkloadUsage& entry, WallTime now) { return now - entry.seen < kRunningSpan; }

auto worth(const WorkloadUsage& entry, WallTime now) {
  return std::tuple(!entry.kills.empty(), is_running(entry, now), entry.seen);
}

}  // namespace

// Only an OOM kill may evict the entry of a workload that is running or was killed. Otherwise running workloads would
// evict each other with every sample.
bool UsageAccumulator::make_room(bool for_kill, WallTime now) {
  if (entries_.size() < kMaxEntries) return true;
  ++dropped_;
  if (!for_kill && now == crowded_at_) return false;
  const auto least = std::min_element(entries_.begin(), entries_.end(),
                                      [&](auto& a, auto& b) { return worth(a.second, now) < worth(b.second, now); });
  if (!for_kill && (is_running(least->second, now) || !least->second.kills.empty())) {
    crowded_at_ = now;
    return false;
  }
  entries_.erase(least);
  return true;
}

WorkloadUsage* UsageAccumulator::entry(const Workload& workload, bool for_kill, WallTime now) {
  auto found = entries_.find(workload);
  if (found == entries_.end()) {
    if (!make_room(for_kill, now)) return nullptr;
    // `since_ms` never repeats, even if the clock goes back, because readers use it to recognise restarted counters.
    last_since_ms_ = std::max(last_since_ms_ + 1, to_unix(now) * 1000);
    found = entries_.emplace(workload, WorkloadUsage{.workload = workload, .since_ms = last_since_ms_}).first;
  }
  found->second.seen = now;
  return &found->second;
}

void UsageAccumulator::add(const Workload& workload, const Sample& sample, WallTime now, model::Amounts requests) {
  WorkloadUsage* const found = entry(workload, false, now);
  if (found == nullptr) return;
  WorkloadUsage& usage = *found;
  usage.add_cpu(cpu_bucket(sample.millicores), to_seconds(sample.span));
  usage.requests = requests;
  usage.periods += sample.periods;
  usage.throttled_periods += sample.throttled_periods;
  usage.cpu_stall += sample.cpu_stall;
  usage.memory_stall += sample.memory_stall;
  add_peak(usage, round_up(sample.peak_need, kMiB) / kMiB, now);
}

void UsageAccumulator::add(const Workload& workload, const Kill& kill, WallTime now) {
  WorkloadUsage& usage = *entry(workload, true, now);
  ++usage.oom_kills;
  ++oom_kills_;
  add_kill(usage, kill);
}

void UsageAccumulator::add_kill(WorkloadUsage& entry, const Kill& kill) {
  if (entry.kills.size() >= kMaxKillsPerEntry) {
    if (entry.kills.front().time >= stored_through_) ++dropped_;
    entry.kills.erase(entry.kills.begin());
  }
  entry.kills.push_back(kill);
}

void UsageAccumulator::add_peak(WorkloadUsage& entry, int64_t mib, WallTime time) const {
  const WallTime slot = time - time.time_since_epoch() % kPeakSlot;
  // A peak that is too old to keep but has not been stored, after an outage or a jump of the clock, moves up.
  int64_t carried = 0;
  const auto shift = [&] {
    if (entry.peaks_from + kPeakSlot > stored_through_) carried = std::max(carried, entry.peaks_mib.front());
    entry.peaks_mib.erase(entry.peaks_mib.begin());
    entry.peaks_from += kPeakSlot;
  };
  while (!entry.peaks_mib.empty() && (slot - entry.peaks_from) / kPeakSlot >= kPeakSlots) shift();
  if (entry.peaks_mib.empty()) entry.peaks_from = slot;
  // After a jump back, the slots move with the clock.
  if (slot < entry.peaks_from) entry.peaks_from = slot - (std::ssize(entry.peaks_mib) - 1) * kPeakSlot;
  const size_t index = (slot - entry.peaks_from) / kPeakSlot;
  if (index >= entry.peaks_mib.size()) entry.peaks_mib.resize(index + 1);
  entry.peaks_mib[index] = std::max(entry.peaks_mib[index], mib);
  entry.peaks_mib.front() = std::max(entry.peaks_mib.front(), carried);
}

void UsageAccumulator::adopt(const Report& stored) {
  if (stored.epoch.empty()) return;
  epoch_ = stored.epoch;
  stored_through_ = stored.time;
  dropped_ += stored.dropped;
  oom_kills_ += stored.node.oom_kills;
  for (const WorkloadUsage& old : stored.workloads) {
    last_since_ms_ = std::max(last_since_ms_, old.since_ms);
    const auto [position, is_new] = entries_.try_emplace(old.workload, old);
    if (is_new) continue;
    WorkloadUsage& merged = position->second;
    const WorkloadUsage fresh = std::exchange(merged, old);
    merged.seen = fresh.seen;
    for (size_t i = 0; i < fresh.cpu_seconds.size(); ++i) merged.add_cpu(fresh.cpu_from + i, fresh.cpu_seconds[i]);
    merged.periods += fresh.periods;
    merged.throttled_periods += fresh.throttled_periods;
    merged.cpu_stall += fresh.cpu_stall;
    merged.memory_stall += fresh.memory_stall;
    merged.oom_kills += fresh.oom_kills;
    for (int64_t i = 0; i < std::ssize(fresh.peaks_mib); ++i)
      add_peak(merged, fresh.peaks_mib[i], fresh.peaks_from + i * kPeakSlot);
    for (const Kill& kill : fresh.kills) add_kill(merged, kill);
  }
}

bool UsageAccumulator::has_kill(const std::string& id) const {
  return std::any_of(entries_.begin(), entries_.end(), [&](const auto& entry) {
    return std::any_of(entry.second.kills.begin(), entry.second.kills.end(),
                       [&](const Kill& kill) { return kill.id.starts_with(id); });
  });
}

void UsageAccumulator::expire(WallTime now) {
  const WallTime horizon = std::min(now - kRetention, stored_through_);
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.seen < horizon; });
  for (auto& [workload, entry] : entries_) {
    std::erase_if(entry.kills, [&](const Kill& kill) { return kill.time < horizon; });
    entry.seen = std::min(entry.seen, now);  // the clock may have been set back
    for (Kill& kill : entry.kills) kill.time = std::min(kill.time, now);
  }
}

Report UsageAccumulator::peek(const std::string& ns, WallTime now) const {
  Report report{.epoch = epoch_, .time = now};
  for (const auto& [workload, entry] : entries_) {
    if (ns.empty() || workload.ns == ns) report.workloads.push_back(entry);
  }
  return report;
}

Report UsageAccumulator::report(NodeTotals node, WallTime now, size_t room) {
  expire(now);
  node.oom_kills = oom_kills_;
  Report report{.epoch = epoch_, .time = now, .node = node};
  for (const auto& [workload, entry] : entries_) report.workloads.push_back(entry);
  std::stable_sort(report.workloads.begin(), report.workloads.end(),
                   [&](auto& a, auto& b) { return worth(b, now) < worth(a, now); });
  size_t bytes = 0;
  std::erase_if(report.workloads, [&](const WorkloadUsage& entry) {
    bytes += size_of_(entry);
    if (bytes <= room) return false;
    ++dropped_;
    if (!is_running(entry, now)) entries_.erase(entry.workload);
    return true;
  });
  report.dropped = dropped_;
  return report;
}

}  // namespace podcost::sample
