// Collects from all nodes how much memory each workload has needed, and sends that to the agents of its new pods.
#pragma once

#include "agent/hub/agents.h"
#include "agent/hub/sizes/lesson_store.h"
#include "agent/kube/policies.h"

namespace podcost::hub {

class Sizes {
 public:
  Sizes(kube::Api& api, const Options& options, const PodCache& pods, const kube::Policies& policies, Agents& agents);

  void pod_changed(const model::Pod& pod);

 private:
  struct YoungPod {
    std::map<std::string, Bytes> acknowledged;  // what its agent has confirmed
    Instant not_before = kLongAgo;
    // The first try can reach the agent before its own watch has shown the pod.
    kube::Backoff backoff{200ms, 30s};
  };

  void start();
  void send_all_needs();
  void send_needs(const model::Pod& pod, YoungPod& young);

  kube::Api& api_;
  const Options& options_;
  const PodCache& pods_;
  const kube::Policies& policies_;
  Agents& agents_;
  std::map<std::string, YoungPod> young_;  // by UID, of those that ask to be resized
  // Neither exists until a pod asks to be resized.
  std::optional<LessonStore> store_;
  std::optional<kube::Informer<sample::NeedsByWorkload>> reports_;
  net::Timer timer_;
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
