// Builds the JSON replies of the hub's metrics endpoints.
#pragma once

#include "agent/hub/metrics/readings.h"
#include "agent/net/server.h"

namespace podcost::hub {

// An error, as a Kubernetes Status.
net::Outgoing status_reply(int code, const std::string& message);
// For custom.metrics.k8s.io.
net::Outgoing value_list(const Question& question, const Answer& answer);
net::Outgoing resource_list(std::set<std::string> names);
// For KEDA.
net::Outgoing plain_summary(const Answer& answer);

}  // namespace podcost::hub
