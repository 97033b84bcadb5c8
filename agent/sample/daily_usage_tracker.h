// Sums up a node's samples by workload and day, so that a suggestion knows more than the last hour.
#pragma once

#include "agent/sample/report.h"
#include "agent/sample/window.h"

namespace podcost::sample {

inline constexpr size_t kMaxDailyEntries = 300;

class DailyUsageTracker {
 public:
  // When the tracker is full, a new workload replaces one that has ended. If none has ended, the new workload is left
  // out.
  void add(const Workload& workload, const Sample& sample, WallTime now);
  // Continues from what an earlier agent stored.
  void adopt(const std::map<Workload, DailyUsage>& stored);
  std::map<Workload, DailyUsage> report(WallTime now);

 private:
  struct Entry {
    DailyUsage usage;
    WallTime seen;
    std::vector<double> cpu_seconds;  // by bucket, on the day of `seen`
    DailyUsage::Day adopted;          // what an earlier agent saw of that day
  };
  static void sum_up_cpu(Entry& entry);
  bool make_room(WallTime now);

  std::map<Workload, Entry> entries_;
  WallTime crowded_at_;  // when a search last found no entry to evict
};

}  // namespace podcost::sample
