// Finds the common mistakes in a pod's set-up, and names the fix for each.
#pragma once

#include "agent/model/workloads.h"
#include "agent/protocol/messages.h"

namespace podcost::cli {

struct Evidence {
  model::Pod pod;
  std::string cost_key;
  enum class Agent { answered, missing, not_ready, unreachable } agent = Agent::answered;
  protocol::PodView view;  // with its detail; the CLI's own reading of the settings where no agent answered
  bool has_gate = false;
  settings::Settings settings;  // as the CLI resolves them
  std::optional<model::Deployment> deployment;
  std::vector<std::string> network_policies;  // those that restrict traffic to the pod
};

struct Finding {
  std::string problem;
  std::string fix;
};

// 0 if it has none.
Duration hold_for(const protocol::Detail& detail);

std::vector<Finding> diagnose(const Evidence& evidence);

}  // namespace podcost::cli
