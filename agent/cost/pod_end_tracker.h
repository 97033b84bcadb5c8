// One pod on its way out: what it had as its deletion began, and what it still had when it was last heard.
#pragma once

#include "agent/cost/valuation.h"
#include "agent/model/pod_end.h"

namespace podcost::cost {

class PodEndTracker {
 public:
  PodEndTracker(const model::Pod& pod, const settings::Settings& settings, const Valuation& valuation, WallTime wall,
                Instant now);

  void probed(const settings::Settings& settings, const Valuation& valuation, Instant now);
  // Once its containers have ended, or it has gone.
  model::PodEnd conclude(const model::Pod& pod) const;

 private:
  model::PodEnd end_;
  std::optional<Cost> last_cost_;  // nothing while it is not known
  bool is_busy_ = false;
};

}  // namespace podcost::cost
