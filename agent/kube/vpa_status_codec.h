// Encodes and decodes a VerticalPodAutoscaler's status, as VPA's own updater and admission controller read it.
#pragma once

#include "agent/kube/api.h"
#include "agent/recommend/vpa_status.h"

namespace podcost::kube {

struct VpaWithStatus {
  model::Vpa vpa;
  recommend::VpaStatus status;
};

VpaWithStatus decode_vpa_with_status(const Json& object);
// Conditions that have not changed keep their time.
Query write_vpa_status(const model::Vpa& vpa, const recommend::VpaStatus& published, const recommend::VpaStatus& fresh,
                       WallTime now);
// Nothing after a failure.
std::optional<recommend::VpaStatus> vpa_status_in(const Reply& reply);

}  // namespace podcost::kube
