// Finds a policy's mistakes without any of its pods.
#pragma once

#include "agent/settings/settings.h"

namespace podcost::settings {

std::vector<Problem> review(const model::Policy& policy);

// Whether the problem is only that another setting is missing, which a policy might give.
bool lacks_another_setting(const Problem& problem);

}  // namespace podcost::settings
