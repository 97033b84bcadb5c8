// YAML, as kubectl reads and writes it.
#pragma once

#include <vector>

#include "agent/base/json_fwd.h"
#include "agent/base/result.h"

namespace podcost::cli {

// Each document that is not empty. JSON is YAML too.
Result<std::vector<Json>> parse_yaml(const std::string& text);
std::string to_yaml(const Json& json);

}  // namespace podcost::cli
