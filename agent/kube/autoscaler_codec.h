// Decodes VerticalPodAutoscalers and HorizontalPodAutoscalers from JSON.
#pragma once

#include "agent/base/json_fwd.h"
#include "agent/model/autoscalers.h"

namespace podcost::kube {

model::Vpa decode_vpa(const Json& object);
model::Hpa decode_hpa(const Json& object);

}  // namespace podcost::kube
