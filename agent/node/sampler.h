// Reads the node's cgroups, and reports each container's usage samples and OOM kills to listeners.
#pragma once

#include "agent/net/loop.h"
#include "agent/node/local_pods.h"
#include "agent/node/options.h"
#include "agent/sample/passes.h"
#include "agent/sample/pod_sampler.h"
#include "cgroups/cgroup.h"
#include "cgroups/tree.h"

namespace podcost::node {

class Sampler {
 public:
  // Follows the containers that may be resized, reading by reading.
  struct Watcher {
    std::function<void(const LocalPod&)> container_started;
    std::function<void(const LocalPod&, const std::string& container, const cgroups::Usage&,
                       const std::optional<sample::Sample>&, Instant)>
        container_read;
    std::function<void(const LocalPod&, const std::string& container)> container_ended;
    // Whether the container is to be read between samples too.
    std::function<bool(const LocalPod&, const std::string& container)> is_near_limit;
    // The pod has fresh readings, or a new container.
    std::function<void(const LocalPod&)> decide;
  };

  // None of these may call pod_changed or pod_deleted.
  struct Listener {
    std::function<void(const LocalPod&, const std::string& container, const sample::Sample&)> sample;
    std::function<void(const LocalPod&, const sample::NamedKill&)> kill;
    sample::WasReported was_reported;
    Watcher watcher;
  };

  Sampler(net::Loop& loop, const Options& options, const LocalPods& local_pods, Listener listener);

  void pod_changed(const LocalPod& local);
  void pod_deleted(const LocalPod& local);

  // Each running container's window.
  void each_window(const LocalPod& local,
                   const std::function<void(const std::string&, const sample::Window&)>& visit) const;
  // The cgroups of the pod's running containers. If there are any, hierarchy() may be called.
  std::vector<const sample::ContainerCgroup*> running(const LocalPod& local) const;
  const cgroups::Hierarchy& hierarchy() const { return tree_->hierarchy(); }
  std::optional<Bytes> pod_limit(const LocalPod& local) const;
  // The pod had a cgroup, and has it no more.
  bool has_vanished(const LocalPod& local) const;

  int version() const { return tree_ ? tree_->hierarchy().version : 0; }
  // The usage of all containers together, averaged over about a minute.
  double smoothed_millicores() const { return passes_.smoothed_millicores(); }
  double smoothed_bytes() const { return passes_.smoothed_bytes(); }

 private:
  using Purpose = sample::PodSampler::Purpose;

  struct PodCgroups {
    std::string pod_uid;  // empty while the API has shown no such pod
    sample::PodSampler sampler;
    std::map<uint32_t, cgroups::Cgroup> files;  // by the cgroup's serial
  };

  void await_notifications();
  void apply(const cgroups::Changes& changes, bool at_start);
  void appeared(const cgroups::Location& location, bool at_start, Instant now);
  void signalled(const cgroups::Location& location, Instant now);
  void removed(const cgroups::Location& location, Instant now);

  void sample_all();
  void sample_pod(PodCgroups& pod, const LocalPod* local, Instant now);
  void read_containers_near_limit();

  cgroups::Cgroup* open(PodCgroups& pod, const sample::ContainerCgroup& cgroup, Instant now);
  static void close_unwanted(PodCgroups& pod);
  void read_cgroup(PodCgroups& pod, const LocalPod* local, const sample::ContainerCgroup& cgroup, Purpose purpose,
                   Instant now);
  void read_pod_counter(PodCgroups& pod, bool baseline, Instant now);
  std::optional<Bytes> read_pod_limit(const PodCgroups& pod) const;

  void name_cgroups(PodCgroups& pod, const LocalPod& local) const;
  void report_kills(PodCgroups& pod, const LocalPod& local, bool last_call);
  sample::Moment moment(Instant now) const { return {now, wall_now(), started_}; }

  const Options& options_;
  const LocalPods& local_pods_;
  Listener listener_;
  const Instant started_ = Clock::now();
  std::optional<cgroups::Tree> tree_;
  std::optional<net::Readable> notifications_;
  net::Timer sample_timer_, near_limit_timer_, notification_pause_;
  std::map<std::string, PodCgroups> pods_;  // by the UID in the cgroup's name
  sample::Passes passes_;
};

}  // namespace podcost::node
