// Fetches one metric of a set of pods from their agents on demand. Concurrent readers share the requests.
#pragma once

#include "agent/hub/agents.h"
#include "agent/hub/metrics/last_values.h"
#include "agent/hub/targets.h"
#include "agent/kube/policies.h"

namespace podcost::hub {

struct Question {
  std::string ns;
  std::string metric;
  std::string type = "pods";  // as in "deployments.apps"
  std::string name = "*";     // for pods, "*" is all that the selector matches
  std::string selector;
  // An HPA compensates for a missing pod's value, but no client can compensate for an incomplete sum.
  bool summed = true;
};

struct PodValue {
  std::string pod;
  double value = 0;
  WallTime time;
};

struct Answer {
  int status = 200;
  std::string error;
  std::string api_version = "v1";  // of the object asked about
  std::string kind = "Pod";
  std::vector<PodValue> values;  // never empty on success
  size_t stale = 0;              // how many values are cached because a pod or its agent does not answer
};

class Readings {
 public:
  using OnAnswer = std::function<void(const Answer&)>;

  Readings(net::Loop& loop, const PodCache& pods, const kube::Policies& policies, Agents& agents, Targets& targets);

  void ask(const Question& question, const OnAnswer& done);

 private:
  // One namespace on one node.
  struct Source {
    Instant read_at = kLongAgo;
    std::vector<net::Task> waiting;
  };
  void select(const Question& question, const OnAnswer& done);
  void gather(const Question& question, const std::vector<const model::Pod*>& pods, Answer answer,
              const OnAnswer& done);
  void read(const std::string& node, const std::string& ns, net::Task done);
  void in_turn(net::Task task);
  void take_turn();
  Answer conclude(const Question& question, const std::vector<std::string>& uids, Answer answer) const;
  bool should_have(const model::Pod& pod, const std::string& metric) const;

  net::Loop& loop_;
  const PodCache& pods_;
  const kube::Policies& policies_;
  Agents& agents_;
  Targets& targets_;
  LastValues last_;
  std::map<std::pair<std::string, std::string>, Source> sources_;
  std::deque<net::Task> turns_;
  net::Timer forgetting_;
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
