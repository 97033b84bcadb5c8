// Sends Events about the node's pods, as the node's budget allows.
#pragma once

#include "agent/cost/write_round.h"
#include "agent/kube/api.h"
#include "agent/node/options.h"

namespace podcost::node {

class Events {
 public:
  Events(kube::Api& api, const Options& options) : api_(api), options_(options) {}

  // Telling the same again does nothing.
  void record(const model::Pod& pod, model::Event event);
  // For what the caller logs once for all pods.
  void record_unlogged(const model::Pod& pod, model::Event event);
  // On the pod's Deployment, or else its owner. The caller tells each only once.
  void record_on_workload(const model::Pod& pod, model::Event event);
  void pod_deleted(const std::string& uid) { queue_.forget(uid); }

  void add_writes(cost::WriteRound& round);

  // For an agent that stops: sends the Events of lost work, whatever the budget.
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
