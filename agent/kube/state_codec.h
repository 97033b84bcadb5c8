// Encodes and decodes the annotation podcost.dev/state.
#pragma once

#include "agent/model/objects.h"

namespace podcost::kube {

// Returns nothing for an empty state, which needs no annotation.
std::optional<std::string> encode_state(const model::State& state);
// Returns an empty state unless podcost itself wrote the annotation.
model::State decode_state(const model::Annotations& annotations);
// Uses the state to fill in the writer of each annotation that managedFields do not attribute.
void name_writers_by_state(model::Annotations& annotations, std::string_view cost_key, bool tracked);

}  // namespace podcost::kube
