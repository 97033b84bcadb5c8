// The text of podcost.dev/state.
#pragma once

#include "agent/model/objects.h"

namespace podcost::kube {

// Nothing for an empty state, which is no annotation.
std::optional<std::string> encode_state(const model::State& state);
// Only what podcost itself wrote is believed.
model::State decode_state(const model::Annotations& annotations);
// For the annotations whose writer managedFields do not name.
void name_writers_by_state(model::Annotations& annotations, std::string_view cost_key, bool tracked);

}  // namespace podcost::kube
