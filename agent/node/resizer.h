// Feeds each pod's PodResizer, and carries out its plans through pods/resize.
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
    // Of the pod's own cgroup.
    std::function<std::optional<Bytes>(const Member&)> pod_limit;
    // The pod as the API server answered a resize. The next plan must start from its sizes.
    std::function<void(const model::Pod& reply)> resized;
  };

  Resizer(kube::Api& api, const Options& options, const Roster& roster, Events& events, Reporter& reporter,
          Listener listener);

  // Before the sampler hears of the pod.
  void pod_changed(const Member& member) { resizer_of(member); }
  void pod_deleted(const std::string& uid) { pods_.erase(uid); }
  void killed(const Member& member, const sample::NamedKill& kill);
  // What the hub says that the pod's predecessors needed. Returns whether the pod is known here.
  bool told(const std::string& uid, std::map<std::string, Bytes> needs);
  // A learnt size need not wait for the pod's first sample.
  void decide_for_starting(const Member& member);
  // For a Sampler that does not outlive it.
  Sampler::Watcher watcher();

  // The largest limit at which each container was killed.
  std::map<std::string, Bytes> killed_limits(const std::string& uid) const;
  const resize::PodResizer* find(const std::string& uid) const { return find_in(pods_, uid); }
  // How often a resize has had to wait for the node's budget.
  int64_t held() const { return held_; }
  void expose(Exposition& page) const;

 private:
  resize::PodResizer& resizer_of(const Member& member);
  void decide(const Member& member);
  void look_up_autoscalers(const std::string& ns);
  void look_up_ceilings(const std::string& ns);
  void looked_up(const std::string& ns);
  void teach(const Member& member, const std::string& container);
  Bytes requested_by_others(const Member& member) const;
  void send(const model::Pod& pod, const resize::ResizePlan& plan);
  void accepted(const Member& member, const kube::Reply& reply);
  void refused(const Member& member, const kube::Reply& reply);

  kube::Api& api_;
  const Options& options_;
  const Roster& roster_;
  Events& events_;
  Reporter& reporter_;
  Listener listener_;
  std::map<std::string, resize::PodResizer> pods_;  // by UID
  resize::ResizeBudget budget_;
  resize::AutoscalerLookups autoscalers_;
  resize::CeilingLookups ceilings_;
  int64_t held_ = 0;
  std::map<std::string, int64_t> counts_;  // by motive
  Histogram reaction_{latency_buckets()};
  Histogram application_{latency_buckets()};
  net::Lifetime lifetime_;
};

}  // namespace podcost::node
