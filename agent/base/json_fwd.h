// Declares the JSON type for headers, without including the large library header.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace podcost {

using Json = nlohmann::json;

}  // namespace podcost
