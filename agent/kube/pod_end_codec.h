// Encodes and decodes the record of how a pod ended, as a NodeUsage stores it.
#pragma once

#include "agent/base/json_fwd.h"
#include "agent/model/pod_end.h"

namespace podcost::kube {

Json encode_pod_end(const model::PodEnd& end);
model::PodEnd decode_pod_end(const Json& json);

}  // namespace podcost::kube
