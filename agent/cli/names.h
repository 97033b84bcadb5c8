// Objects as people name them to kubectl.
#pragma once

#include "agent/model/objects.h"

namespace podcost::cli {

// `object` is TYPE/NAME, with a type in the singular, the plural or short, and perhaps with its group.
bool names(const std::string& object, const std::string& kind, const std::string& name);
// The pod itself, its owner or its workload. A bare name is a pod's, and an empty one names all.
bool names(const std::string& object, const model::Pod& pod);

}  // namespace podcost::cli
