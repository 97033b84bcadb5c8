// The agent's parts as the routes and the metrics see them: at one instant, and only to be read.
#pragma once

#include "agent/node/departures.h"
#include "agent/node/holder.h"
#include "agent/node/kill_tally.h"
#include "agent/node/reporter.h"
#include "agent/node/resizer.h"
#include "agent/node/zone.h"

namespace podcost::node {

struct Snapshot {
  const Options& options;
  const Roster& roster;
  const Sampler& sampler;
  const Prober& prober;
  const Zone& zone;
  const KillTally& kills;
  const Departures& departures;
  const Holder& holder;
  const Annotator& annotator;
  const Resizer& resizer;
  const Reporter& reporter;
  const Events& events;
  const cost::NodeBudget& budget;
  const kube::Api& api;
  bool in_sync = false;
  Instant now;

  // What a request to publish the pod's cost would write.
  std::optional<cost::Cost> offer(const Member& member) const;
  protocol::PodView view(const Member& member, bool detailed) const;
  // For a request to probe that arrived at `asked`.
  protocol::NodeView view(const std::vector<std::string>& uids, Instant asked) const;
  sample::NodeTotals totals() const;
  // metrics.cc
  std::string metrics() const;
};

}  // namespace podcost::node
