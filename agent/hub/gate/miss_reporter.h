// Records an Event on a workload when the gate could not choose which of its pods are deleted.
#pragma once

#include <set>

#include "agent/base/bucket.h"
#include "agent/kube/api.h"
#include "agent/model/objects.h"

namespace podcost::hub {

class MissReporter {
 public:
  explicit MissReporter(kube::Api& api);

  void report_if_missed(const model::Subject& workload, std::string_view decision);

 private:
  kube::Api& api_;
  Bucket budget_;
  int64_t period_ = 0;
  std::set<std::string> reported_;  // in this period
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
