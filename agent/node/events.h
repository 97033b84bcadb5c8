// Sends Events about the node's pods, as the node's budget allows.
#pragma once

#include "agent/cost/write_round.h"
#include "agent/kube/api.h"
#include "agent/node/options.h"

namespace podcost::node {

class Events {
 public:
  Events(kube::Api& api, const Options& options) : api_(api), options_(options) {}

  // Logs and queues the Event. A repeat does nothing.
  void record(const model::Pod& pod, model::Event event);
  // Queues the Event without logging it, for a problem that the caller logs once for all pods.
  void record_unlogged(const model::Pod& pod, model::Event event);
  // Queues an Event on the pod's Deployment, or else on its owner. The caller must avoid repeats.
  void record_on_workload(const model::Pod& pod, model::Event event);
  void pod_deleted(const std::string& uid) { queue_.forget(uid); }

  void add_writes(cost::WriteRound& round);

  // Sends the Events about lost work regardless of the budget. The agent calls this when it stops.
  void send_losses();
  bool is_sending() const { return requests_ > 0; }

  size_t waiting() const { return queue_.waiting().size(); }
  int64_t dropped() const { return queue_.dropped(); }

 private:
  void send_to_parent(cost::EventQueue::Waiting waiting);
  void send(const cost::EventQueue::Waiting& waiting);

  kube::Api& api_;
  const Options& options_;
  cost::EventQueue queue_;
  int requests_ = 0;  // under way
  net::Lifetime lifetime_;
};

}  // namespace podcost::node
