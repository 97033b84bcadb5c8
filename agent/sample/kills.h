// Counts each of a pod's OOM kills exactly once.
//
// There are three sources, and each can miss a kill. The container's cgroup disappears within a second. Pod status
// shows only the last kill. The pod's cgroup (v2 only) does not say which container was killed.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "agent/model/objects.h"
#include "cgroups/usage.h"

namespace podcost::sample {

struct FoundKill {
  std::string container_id;  // empty if only the pod's cgroup saw it
  std::string id;            // the same after the agent's restart
  WallTime time;
  bool seen_in_cgroup = false;
  Instant found_at;
};

// A kill that ended a container has the container's id. So its status, seen again after a restart, is known as counted.
std::string kill_id(const std::string& container_id, int64_t number);

class KillCounter {
 public:
  // `baseline` marks the first reading of a cgroup that is older than the agent.
  void container_counter(const std::string& container_id, const cgroups::Kills& kills, bool baseline, WallTime wall,
                         Instant now);
  // Call this before container_counter(). Otherwise a new kill could be mistaken for an earlier kill of an unknown
  // container, and would itself be counted late and without a container.
  void pod_counter(const cgroups::Kills& kills, bool baseline, Instant now);
  void termination(const model::Termination& ended, bool before_baseline, Instant now);

  bool has_waiting() const { return !found_.empty() || !unexplained_.empty(); }
  // The kills not yet taken whose container `is_named`, and those that have waited long enough for a name. With
  // `last_call`, all.
  std::vector<FoundKill> take(const std::function<bool(const std::string&)>& is_named, bool last_call, WallTime wall,
                              Instant now);

 private:
  struct Instance {
    int64_t processes = 0;
    Instant last_rise = kLongAgo;
    WallTime last_kill;
    Instant touched;
    bool killed = false;  // as its own counter showed
    bool ended = false;
  };
  Instance& instance(const std::string& container_id, Instant now);
  // For a kill that names its container. Returns false if it has been counted without a name.
  bool count_named(Instant now);

  std::map<std::string, Instance> instances_;
  std::vector<FoundKill> found_;
  int64_t counted_ = 0;      // since the baseline
  int counted_unnamed_ = 0;  // that another source may still show
  bool kills_whole_groups_ = false;

  bool has_pod_counter_ = false;
  cgroups::Kills pod_;
  int64_t groups_since_baseline_ = 0;
  int64_t guessed_ = 0;  // kills, from the rises of the processes
  Instant guessed_at_ = kLongAgo;
  Instant pod_rose_at_ = kLongAgo;
  std::vector<Instant> unexplained_;  // when the pod's cgroup showed each kill beyond those counted
};

}  // namespace podcost::sample
