// The upper bounds on a pod's memory that come from LimitRanges, ResourceQuotas and the node.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/base/quantity.h"

namespace podcost::model {

struct Ceilings {
  // One item of a LimitRange.
  struct Range {
    std::string name;
    bool of_pod = false;  // false if the range applies to each container
    Bytes most;           // 0 for none
    double ratio = 0;     // of the limit to the request; 0 for none
  };
  // What is left of a ResourceQuota.
  struct Quota {
    std::string name;
    std::optional<Bytes> requests, limits;
  };

  std::vector<Range> ranges;
  std::vector<Quota> quotas;
  std::optional<Bytes> allocatable;  // the node's

  void add(const Ceilings& more) {
    ranges.insert(ranges.end(), more.ranges.begin(), more.ranges.end());
    quotas.insert(quotas.end(), more.quotas.begin(), more.quotas.end());
    if (more.allocatable) allocatable = more.allocatable;
  }
};

}  // namespace podcost::model
