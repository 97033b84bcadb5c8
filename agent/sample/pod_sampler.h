// Tracks one pod's cgroups: which to read, which container each belongs to, and which container was OOM-killed.
//
// appeared ──pod status shows its id──> named ──removed──> gone ──after a minute──> forgotten
//     └──nothing names it──> taken for the sandbox, and no longer read
#pragma once

#include <vector>

#include "agent/sample/kills.h"
#include "agent/sample/report.h"
#include "agent/sample/window.h"

namespace podcost::sample {

struct Moment {
  Instant now;
  WallTime wall;
  Instant agent_started;

  // By the wall clock as it is now, which may have been set since.
  WallTime start_time() const { return wall - std::chrono::ceil<std::chrono::seconds>(now - agent_started); }
};

// A container's cgroup, or the pod's where that stands in. Only its PodSampler changes it.
struct ContainerCgroup {
  std::string id;  // empty for the pod's own cgroup
  std::string path;
  std::optional<std::string> name;  // unknown until pod status shows the id, and for ever for the sandbox
  Window window;
  std::vector<Sample> backlog;  // while it has no name
  Instant appeared;
  std::optional<Instant> gone;
  std::optional<Bytes> first_pod_limit;
  Bytes limit_at_kill;
  uint32_t serial = 0;  // tells it from the pod's other cgroups, past and present
  bool older_than_agent = false;
  bool readable = false;  // it was there at the last reading, and is still wanted

  // Whether processes have been killed since the last reading.
  bool shows_kill(const cgroups::Kills& kills) const {
    return kills.processes > (window.latest() ? window.latest()->kills.processes : 0);
  }
  // Whether this pass may use the cheaper read if the container is idle.
  bool may_read_cheaply(uint64_t pass) const;
  // Whether a failure to open the cgroup should be logged.
  bool should_be_readable(Instant now) const;
};

struct NamedSample {
  std::string container;
  Sample sample;
};

struct NamedKill {
  std::string container;
  Kill kill;
  bool earlier = false;  // from before the agent's start
};

// Whether an earlier agent reported the kill with this id; nothing while that is unknown.
using WasReported = std::function<std::optional<bool>(const std::string& id)>;

// The pointers and references that it returns are good until a cgroup appears, a pass begins or the pod is deleted.
class PodSampler {
 public:
  enum class Purpose { sample, check_memory };

  // What happens in the cgroup tree. An empty id means the pod's own cgroup.
  void pod_cgroup_appeared(const std::string& path, Instant now);
  const ContainerCgroup& container_appeared(const std::string& id, const std::string& path, bool at_start,
                                            std::optional<Bytes> pod_limit, Instant now);
  // After its first reading, for a cgroup whose making would have been noticed at once.
  void seen_at_creation(const ContainerCgroup& cgroup);
  // Returns the name of the container that has ended with it, or null.
  const std::string* removed(const std::string& id, Instant now);

  // The cgroups to read in this pass. `pod` is null while the API has shown none.
  std::vector<const ContainerCgroup*> begin_pass(const model::Pod* pod, Instant now);

  // What was read. A sample is returned once the cgroup has a name, and kept until then. `pod_limit` is needed only if
  // the reading shows a kill.
  std::optional<Sample> read(const ContainerCgroup& cgroup, const cgroups::Usage& usage, std::optional<Bytes> pod_limit,
                             Purpose purpose, const Moment& at);
  void unreadable(const ContainerCgroup& cgroup) { own(cgroup).readable = false; }
  void container_counter(const ContainerCgroup& cgroup, const cgroups::Kills& kills, const Moment& at);
  void pod_counter(const cgroups::Kills& kills, bool baseline, Instant now) {
    kills_.pod_counter(kills, baseline, now);
  }

  // What pod status says. Naming returns the samples that waited for it.
  std::vector<NamedSample> name_cgroups(const model::Pod& pod);
  void note_terminations(const model::Pod& pod, const WasReported& was_reported, const Moment& at);
  // Some terminations wait for `was_reported` to know, and are to be noted again.
  bool awaits_stored_report() const { return awaits_stored_report_; }
  void pod_deleted();

  bool has_kills() const { return kills_.has_waiting(); }
  // The kills that are ready to be reported; with `last_call`, all kills.
  std::vector<NamedKill> take_kills(const model::Pod& pod, std::optional<Bytes> pod_limit, bool last_call,
                                    const Moment& at);

  const ContainerCgroup* find(std::string_view id) const;
  // Whether it has a name that no later cgroup has: a dead container's cgroup can outlast the start of its successor.
  bool is_current(const ContainerCgroup& cgroup) const;
  // The newest readable cgroup of each container, by name.
  std::vector<const ContainerCgroup*> running() const;
  // Whether the files of this cgroup should stay open.
  bool is_readable(uint32_t serial) const;
  // Of the pod's own cgroup; empty if none has been seen.
  const std::string& path() const { return path_; }
  // The pod had a cgroup, and has it no more.
  bool has_vanished() const { return vanished_; }
  bool has_no_cgroups() const { return cgroups_.empty() && (path_.empty() || vanished_); }
  // The pod has no cgroups, and has been inactive for so long that the watch will not show it any more.
  bool is_abandoned(Instant now) const;

 private:
  ContainerCgroup& own(const ContainerCgroup& cgroup) { return cgroups_[&cgroup - cgroups_.data()]; }
  void stand_in_pod_cgroup(const model::Pod& pod, Instant now);

  std::string path_;
  std::vector<ContainerCgroup> cgroups_;
  KillCounter kills_;
  Instant touched_;
  uint32_t serials_ = 0;
  bool vanished_ = false;
  bool has_container_cgroups_ = false;
  bool awaits_stored_report_ = false;
};

}  // namespace podcost::sample
