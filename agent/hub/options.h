// Declares the hub's options and its entry point.
#pragma once

#include "agent/kube/api.h"
#include "agent/settings/settings.h"

namespace podcost::hub {

struct Options {
  std::string listen = ":9754";
  std::string tls_listen = ":9443";
  std::string tls_dir = "/run/podcost/tls";
  std::string gate_secret_file = "/run/podcost/gate/secret";
  std::string agent_token_file = "/run/podcost/agents/token";
  std::string identity;
  std::string cost_annotation = model::kDeletionCostKey;

  Duration gate_probe_wait = 500ms;
  Duration gate_deadline = 1s;
  Duration gate_settle = 50ms;
  double gate_calls_per_second = 5;
  int gate_call_burst = 20;

  Duration hold_longest = settings::kDefaultLongestHold;
  // The handlers of spot interruptions put these on a node that is about to vanish, and then evict its pods only for a
  // short time.
  std::vector<std::string> hold_termination_taints = {"aws-node-termination-handler/spot-itn",
                                                      "aws-node-termination-handler/asg-lifecycle-termination",
                                                      "aws-node-termination-handler/scheduled-maintenance",
                                                      "cloud.google.com/impending-node-termination",
                                                      "aks-node-termination-handler/preempt",
                                                      "aks-node-termination-handler/terminate"};
  Duration stop_delay = 5s;

  bool custom_metrics = false;

  std::string recommender_name = "podcost";
  Duration recommend_interval = 10s;
  Duration history_interval = 10min;
  Duration lease_duration = 15s;
  double oom_floor_cap = 8;
  Duration decrease_after = 24h;
};

// Runs the hub until it gets a signal to stop.
Result<> run(const kube::Connection& connection, const Options& options);

}  // namespace podcost::hub
