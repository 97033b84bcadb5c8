// Counts, for each workload, the work that the gate and the hold have saved from deletion.
#pragma once

#include "agent/base/exposition.h"
#include "agent/cost/workload_counters.h"
#include "agent/hub/pod_cache.h"
#include "agent/kube/policies.h"

namespace podcost::hub {

class Savings {
 public:
  Savings(net::Loop& loop, const PodCache& pods, const kube::Policies& policies);

  void pod_changed(const model::Pod& pod);
  void by_gate(const model::Pod& any_sibling, double cost) { counts_of(any_sibling).gate += cost; }
  void by_hold(const model::Pod& pod, double cost) { counts_of(pod).hold += cost; }
  void expose(Exposition& page) const;

 private:
  struct Counts {
    double gate = 0, hold = 0;
    bool operator==(const Counts&) const = default;
  };
  Counts& counts_of(const model::Pod& pod) { return counters_.join(pod.owner.uid, pod); }

  const kube::Policies& policies_;
  cost::WorkloadCounters<Counts> counters_;
  net::Timer timer_;
};

}  // namespace podcost::hub
