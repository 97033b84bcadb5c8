// Resizes one pod in place: collects its use, decides when a planned resize is sent, and handles the API's answer.
//
// watching ──a plan, and a token──> sent ──accepted──> watching
//     ^────────── after a pause ──────┘ refused, or no reply
#pragma once

#include <functional>

#include "agent/base/bucket.h"
#include "agent/resize/backoff.h"
#include "agent/resize/pod_needs.h"
#include "agent/resize/resize.h"
#include "agent/resize/vpa_conflicts.h"
#include "agent/sample/answer.h"
#include "agent/sample/report.h"

namespace podcost::resize {

// A node's budget for resizes. Half of the burst is kept for rescues.
class ResizeBudget {
 public:
  ResizeBudget(Allowance allowance, Instant now) : bucket_(allowance, now) {}
  bool take(bool urgent, Instant now);

 private:
  Bucket bucket_;
};

class PodResizer {
 public:
  struct Rules {
    bool enabled = true;
    bool dry_run = false;
    Duration settle = 30min;
    sample::Jitter jitter = jittered;
  };

  struct Inputs {
    const model::Pod& pod;  // with the sizes of our own last resize, even if the watch is behind it
    const settings::Settings& settings;
    const model::Autoscalers* autoscalers = nullptr;  // null until they have been looked up
    std::optional<Bytes> pod_limit;                   // of the pod's cgroup; needed only if wants_pod_limit()
    bool api_is_backing_off = false;
    Instant now;
    WallTime wall;
    PodNeeds::KnownNeed known_need;             // by this node's record; null until that is read
    const model::Ceilings* ceilings = nullptr;  // null until they have been looked up
    Bytes requested_by_others;                  // on the node; needed only with the ceilings
  };

  struct Decision {
    std::optional<ResizePlan> send;          // and answer with accepted() or refused()
    std::optional<ResizePlan> dry_run_plan;  // in a dry run
    bool look_up_autoscalers = false;
    bool look_up_ceilings = false;
    bool newly_throttled = false;  // by the budget
    std::vector<model::Event> events;
    std::vector<Duration> applied_after;  // for each rescue that has now shown in the cgroup
  };

  struct Accepted {
    model::Event event;
    std::vector<ResizeReason> reasons;
    std::optional<Duration> reaction;  // since memory was first seen in danger
  };

  // `killed` is what an earlier agent left in the pod's state.
  PodResizer(const Rules& rules, std::map<std::string, Bytes> killed) : rules_(rules), killed_(std::move(killed)) {}

  // What the sampler sees.
  void container_started() { container_started_ = true; }
  void container_read(const std::string& container, const cgroups::Usage& usage,
                      const std::optional<sample::Sample>& sample, Instant now);
  void container_ended(const model::Pod& pod, const std::string& container);
  // Returns whether there is something new to decide. `earlier` marks a kill from before the agent's start.
  bool container_killed(const settings::Settings& settings, const std::string& container, const sample::Kill& kill,
                        bool earlier, Instant now);

  // Sets the memory that earlier pods of the workload needed, by container, as the hub reports it.
  void set_hub_needs(std::map<std::string, Bytes> needs) { needs_.set_hub_needs(std::move(needs)); }

  // Whether a container has started in a pod cgroup that has not been checked since.
  bool wants_pod_limit(Instant now) const;
  Decision decide(const Inputs& at, ResizeBudget& budget);
  // `version` is the pod's, after the resize.
  Accepted accepted(uint64_t version, WallTime wall, Instant now);
  std::optional<model::Event> refused(const model::Pod& pod, const sample::Answer& answer, Instant now);

  // Whether the container's memory must be checked every 100 ms.
  bool is_near_limit(const settings::Settings& settings, const std::string& container) const;
  bool awaits_answer() const { return sent_.has_value(); }
  bool awaits_lookup() const { return awaits_autoscalers_ || awaits_ceilings_ || vpa_conflicts_.awaits_lookup(); }
  // The memory that later pods of the workload should get. 0 until the container has shown a need.
  Bytes need_of(const std::string& container) const { return needs_.measured(container); }
  // Whether memory has had to be raised.
  bool was_short() const { return was_short_ || !killed_.empty(); }
  // For `explain`: the last few resizes, and what prevents the next one.
  const std::deque<std::pair<WallTime, std::string>>& history() const { return history_; }
  std::vector<Obstacle> obstacles() const;
  // The largest limit at which each container was killed.
  const std::map<std::string, Bytes>& killed() const { return killed_; }

 private:
  bool pod_cgroup_is_stale(const Inputs& at);
  void note_earlier_loops(const Inputs& at);
  void note_applied(Instant now, Decision& decision);
  void note_obstacle(const Inputs& at, Decision& decision);
  void note_vpas(const Inputs& at, Decision& decision);
  void note_needs(const Inputs& at);
  void note_plan(const ResizePlan& plan, const Inputs& at, Decision& decision);
  bool note_refused_raises(const ResizePlan& plan, Instant now);
  void release(ResizePlan plan, const Inputs& at, ResizeBudget& budget, Decision& decision);

  Rules rules_;
  std::map<std::string, ContainerMonitor> monitors_;
  std::map<std::string, Bytes> killed_;
  std::map<std::string, Bytes> awaited_limits_;
  PodNeeds needs_;
  ResizeBackoff backoff_;
  VpaConflicts vpa_conflicts_;
  std::deque<std::pair<WallTime, std::string>> history_;
  std::vector<Obstacle> obstacles_;
  std::optional<Obstacle> refusal_;
  std::optional<ResizePlan> sent_;
  std::optional<Instant> danger_since_;
  Instant changed_at_ = kLongAgo;
  int refreshes_ = 0;               // 1 MiB changes in a row that were sent to correct a stale pod cgroup
  bool container_started_ = false;  // since the pod's cgroup was last checked
  bool awaits_autoscalers_ = false;
  bool awaits_ceilings_ = false;
  bool was_short_ = false;
  bool throttled_ = false;
};

}  // namespace podcost::resize
