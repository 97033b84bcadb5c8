#include "agent/recommend/reports.h"

namespace podcost::recommend {

void Reports::put(const std::string& uid, sample::Report report) {
  remove(uid);
  report.daily.clear();
  report.learnt_needs.clear();
  report.ends = {};
  const sample::Report& kept = reports_[uid] = std::move(report);
  for (const sample::WorkloadUsage& usage : kept.workloads) {
    const sample::Workload& workload = usage.workload;
    if (!workload.container.empty())
      by_namespace_[workload.ns][{workload.kind, workload.name}].push_back({&kept.epoch, &usage});
  }
}

void Reports::remove(const std::string& uid) {
  const auto found = reports_.find(uid);
  if (found == reports_.end()) return;
  const sample::Report& report = found->second;
  for (const sample::WorkloadUsage& usage : report.workloads) {
    const auto owners = by_namespace_.find(usage.workload.ns);
    if (owners == by_namespace_.end()) continue;
    const auto entries = owners->second.find({usage.workload.kind, usage.workload.name});
    if (entries == owners->second.end()) continue;
    std::erase_if(entries->second, [&](const Entry& entry) { return entry.usage == &usage; });
    if (entries->second.empty()) owners->second.erase(entries);
    if (owners->second.empty()) by_namespace_.erase(owners);
  }
  reports_.erase(found);
}

void Reports::clear() {
  by_namespace_.clear();
  reports_.clear();
}

const Reports::ByOwner& Reports::in_namespace(const std::string& ns) const {
  static const ByOwner kNone;
  const auto found = by_namespace_.find(ns);
  return found == by_namespace_.end() ? kNone : found->second;
}

}  // namespace podcost::recommend
