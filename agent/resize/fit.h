// Reduces a planned memory raise to what the namespace's LimitRanges and ResourceQuotas, and the node, allow.
#pragma once

#include "agent/model/ceilings.h"
#include "agent/model/objects.h"

namespace podcost::resize {

struct FitInputs {
  const model::Pod& pod;
  const std::map<std::string, model::Sizes>& planned;  // every container's, before this raise
  const model::Ceilings& ceilings;
  Bytes requested_by_others;  // on the node
  bool may_raise_request = true;
};

struct Fitted {
  model::Size<Bytes> size;  // can be less than the container has
  std::string cause;        // what cut it down, as in "ResourceQuota team"; empty if nothing did
  std::string fix;          // how the user can lift that ceiling
};

// Under a LimitRange's ratio, the request rises as far as the limit needs it to.
Fitted fit(const std::string& container, model::Size<Bytes> wanted, const FitInputs& inputs);

// The memory request that the kubelet counts for the pod against the node's allocatable memory.
Bytes memory_requested(const model::Pod& pod);
// Whether the containers' requests must stay equal to their limits, to keep the pod Guaranteed. In a pod with
// spec.resources, those resources decide the QoS class instead.
inline bool is_fixed(const model::Pod& pod) { return pod.qos == model::Pod::Qos::guaranteed && !pod.shared; }

}  // namespace podcost::resize
