// Has the agents publish what makes an owner delete the right pods, as the gate does.
#pragma once

#include "agent/cli/fleet.h"

namespace podcost::cli {

// These follow Fleet::refresh(), which gave the `views`.

// For the pods of one owner that is known to go by costs. Returns the victims' UIDs, the first to go first.
std::vector<std::string> arrange(kube::Api& api, Fleet& fleet, const std::vector<model::Pod>& pods, const Views& views,
                                 size_t victims, const std::string& cost_key, bool dry_run);

// Where it is not known how many of which pods will go.
void publish_true_costs(kube::Api& api, Fleet& fleet, const std::vector<model::Pod>& pods, const Views& views);

}  // namespace podcost::cli
