// Resizes the node's pods in place: passes readings to each pod's PodResizer, and sends its plans to pods/resize.
#pragma once

#include "agent/base/exposition.h"
#include "agent/node/events.h"
#include "agent/node/reporter.h"
#include "agent/node/sampler.h"
#include "agent/resize/lookups.h"
#include "agent/resize/pod_resizer.h"

namespace podcost::node {

class Resizer {
 public:
  struct Listener {
    // Returns the memory limit of the pod's own cgroup.
    std::function<std::optional<Bytes>(const LocalPod&)> pod_limit;
    // The pod as the API server answered a resize. The next plan must start from its sizes.
    std::function<void(const model::Pod& reply)> resized;
  };

  Resizer(kube::Api& api, const Options& options, const LocalPods& local_pods, Events& events, Reporter& reporter,
          Listener listener);

  // Call this before Sampler::pod_changed().
  void pod_changed(const LocalPod& local) { resizer_of(local); }
  void pod_deleted(const std::string& uid) { pods_.erase(uid); }
  void killed(const LocalPod& local, const sample::NamedKill& kill);
  // Takes from the hub the memory that the workload's earlier pods needed. Returns whether this agent knows the pod.
  bool set_known_needs(const std::string& uid, std::map<std::string, Bytes> needs);
  // A learnt size need not wait for the pod's first sample.
  void decide_for_starting(const LocalPod& local);
  // The Sampler that uses the result must not outlive this object.
  Sampler::Watcher watcher();

  // The largest limit at which each container was killed.
  std::map<std::string, Bytes> killed_limits(const std::string& uid) const;
  const resize::PodResizer* find(const std::string& uid) const { return find_in(pods_, uid); }
  // How often a resize has had to wait for the node's budget.
  int64_t times_throttled() const { return times_throttled_; }
  void expose(Exposition& page) const;

 private:
  resize::PodResizer& resizer_of(const LocalPod& local);
  void decide(const LocalPod& local);
  void look_up_autoscalers(const std::string& ns);
  void look_up_ceilings(const std::string& ns);
  void looked_up(const std::string& ns);
  void teach(const LocalPod& local, const std::string& container);
  Bytes requested_by_others(const LocalPod& local) const;
  void send(const model::Pod& pod, const resize::ResizePlan& plan);
  void accepted(const LocalPod& local, const kube::Reply& reply);
  void refused(const LocalPod& local, const kube::Reply& reply);

  kube::Api& api_;
  const Options& options_;
  const LocalPods& local_pods_;
  Events& events_;
  Reporter& reporter_;
  Listener listener_;
  std::map<std::string, resize::PodResizer> pods_;  // by UID
  resize::ResizeBudget budget_;
  resize::AutoscalerLookups autoscalers_;
  resize::CeilingLookups ceilings_;
  int64_t times_throttled_ = 0;
  std::map<std::string, int64_t> counts_;  // by motive
  Histogram reaction_{latency_buckets()};
  Histogram application_{latency_buckets()};
  net::Lifetime lifetime_;
};

}  // namespace podcost::node
