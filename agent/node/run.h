// Runs the agent until it gets a signal to stop.
#pragma once

#include "agent/kube/api.h"
#include "agent/node/options.h"

namespace podcost::node {

Result<> run(const kube::Connection& connection, Options options);

}  // namespace podcost::node
