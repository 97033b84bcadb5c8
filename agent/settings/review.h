// Finds a policy's mistakes without any of its pods.
#pragma once

#include "agent/settings/settings.h"

namespace podcost::settings {

std::vector<Problem> review(const model::Policy& policy);

}  // namespace podcost::settings
