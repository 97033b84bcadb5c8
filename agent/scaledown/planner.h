// One scale-down, for the gate and for `scale` alike: takes in what the agents say, and says what to ask of them next.
//
//   hear the agents ──> choose ──writes──> await the watch ──> choose again ──nothing left──> conclude
#pragma once

#include <map>
#include <set>

#include "agent/scaledown/victims.h"

namespace podcost::scaledown {

class Planner {
 public:
  // What an agent says of a pod that has opted in.
  struct Reading {
    std::string uid;
    cost::Cost published = 0;  // which may be ahead of the caller's watch
    std::optional<cost::Cost> in_flight;
    std::optional<cost::Cost> truth;
    bool fresh = false;  // probed for this scale-down
    bool writable = false;
    bool foreign = false;  // another writer's cost, which counts as the truth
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
    double saved = 0;                              // what as many victims taken at random would cost, beyond these
  };

  explicit Planner(std::string cost_key) : cost_key_(std::move(cost_key)) {}

  // For each pod, before its agent is asked.
  void expect(const model::Pod& pod, const std::optional<settings::Publishing>& publishing);
  // The pods to ask about, by node.
  const std::map<std::string, std::vector<std::string>>& questions() const { return questions_; }
  // How many idle pods each agent should look for next, by node; 0 has all probed. Empty once the choice can be made.
  // The first round asks each for a little more than its share. If that finds too few, a second asks for the rest.
  std::map<std::string, size_t> next_searches(size_t victims);

  // An agent speaks only for the pods that it was asked about.
  void heard(const std::string& node, const std::string& zone, int pods_on_node, const std::vector<Reading>& readings,
             bool stopped_early = false);
  // The agent did not answer in time, but may yet write.
  void found_slow(const std::string& node) { nodes_[node].slow = true; }
  // `cost` is empty if the write failed; the others are then ordered around that pod.
  void written(const std::string& uid, bool as_mark, std::optional<cost::Cost> cost);

  // Whether the pods, as the caller's watch shows them, lack something that an agent has written.
  bool is_ahead_of(std::span<const model::Pod* const> pods) const;
  // Pods can turn unready, or go, meanwhile; so this is asked until it has no writes.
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
    bool stopped_early = false;  // having found as many idle pods as it was asked for
  };
  Candidate candidate_for(const model::Pod& pod) const;

  std::string cost_key_;
  settings::TieBreak tie_break_ = settings::TieBreak::none;
  std::map<std::string, std::vector<std::string>> questions_;
  std::map<std::string, Sibling> siblings_;  // those that have opted in, by UID
  std::map<std::string, Node> nodes_;
  std::set<std::string> marked_;
  int rounds_ = 0;
  bool wrote_ = false;
};

}  // namespace podcost::scaledown
