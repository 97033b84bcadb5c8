// Plans one scale-down, for the gate and for `kubectl podcost scale`: takes the agents' answers, and returns the writes
// that make the controller delete the cheapest pods.
//
//   ask the agents ──> choose ──writes──> await the watch ──> choose again ──nothing left──> conclude
#pragma once

#include <map>
#include <set>

#include "agent/scaledown/victims.h"

namespace podcost::scaledown {

class Planner {
 public:
  // What an agent reports about a pod that has opted in.
  struct Reading {
    std::string uid;
    cost::Cost published = 0;  // can be newer than the caller's watch shows
    std::optional<cost::Cost> in_flight;
    std::optional<cost::Cost> truth;
    bool fresh = false;  // probed for this scale-down
    bool writable = false;
    bool foreign = false;  // another writer owns the cost, so it counts as the true cost
    bool marked = false;
  };
  struct Writes {
    std::vector<std::string> marks, corrections;  // UIDs
  };
  enum class Conclusion { in_order, corrected, unknown_costs, write_failed };
  struct Step {
    std::map<std::string, Writes> writes;  // by node
    cost::Cost mark = 0;
    std::vector<std::string> victims;
    Conclusion conclusion = Conclusion::in_order;  // if there are no writes
    double saved = 0;                              // the cost of as many random victims, minus the cost of these
  };

  explicit Planner(std::string cost_key) : cost_key_(std::move(cost_key)) {}

  // Call this for each pod before asking its agent.
  void expect(const model::Pod& pod, const std::optional<settings::Publishing>& publishing);
  // The pods to ask about, by node.
  const std::map<std::string, std::vector<std::string>>& questions() const { return questions_; }
  // How many idle pods each node's agent should look for next, where 0 means to probe all pods. Empty once the victims
  // can be chosen. The first round asks each agent for a little more than its share. If that finds too few, a second
  // round asks for the rest.
  std::map<std::string, size_t> next_searches(size_t victims);

  // Takes an agent's answer. Readings of pods that the agent was not asked about are ignored.
  void heard(const std::string& node, const std::string& zone, int pods_on_node, const std::vector<Reading>& readings,
             bool stopped_early = false);
  // The agent did not answer in time, but may yet write.
  void found_slow(const std::string& node) { nodes_[node].slow = true; }
  // `cost` is empty if the write failed. The plan then leaves that pod's cost as it is, and changes others.
  void written(const std::string& uid, bool as_mark, std::optional<cost::Cost> cost);

  // Whether an agent has written something that the caller's watch does not show yet.
  bool is_ahead_of(std::span<const model::Pod* const> pods) const;
  // Call this until the step has no writes, because pods can turn unready or be deleted meanwhile.
  Step next(std::span<const model::Pod* const> pods, size_t victims) const;

 private:
  struct Sibling {
    std::string node;
    bool continuous = false;
    std::optional<Reading> reading;
    bool failed = false;
  };
  struct Node {
    std::string zone;
    int pods = 0;
    bool slow = false;
    bool stopped_early = false;  // the agent stopped after finding enough idle pods
  };
  Candidate candidate_for(const model::Pod& pod) const;

  std::string cost_key_;
  settings::TieBreak tie_break_ = settings::TieBreak::none;
  std::map<std::string, std::vector<std::string>> questions_;
  std::map<std::string, Sibling> siblings_;  // the pods that have opted in, by UID
  std::map<std::string, Node> nodes_;
  std::set<std::string> marked_;
  int rounds_ = 0;
  bool wrote_ = false;
};

}  // namespace podcost::scaledown
