// Where a hold has a price, or can only expire. `check` and `explain` give these warnings.
#pragma once

#include "agent/model/workloads.h"
#include "agent/settings/settings.h"

namespace podcost::settings {

struct HoldWarning {
  std::string message;
  std::string fix;
};

// `kind` is the workload's, as in "Deployment". A Deployment that could not be read counts as a rolling one.
std::vector<HoldWarning> hold_warnings(const Settings& settings, std::string_view kind,
                                       const std::optional<model::Deployment>& deployment);

}  // namespace podcost::settings
