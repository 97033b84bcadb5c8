// Tracks the VerticalPodAutoscalers that set a limit which podcost also resizes, and when to list them again.
#pragma once

#include "agent/model/autoscalers.h"
#include "agent/settings/settings.h"

namespace podcost::resize {

// An urgent resize cannot wait for a list of VPAs, so they are listed in advance.
class VpaConflicts {
 public:
  // Returns whether to list the VPAs now.
  bool begin_lookup(Instant now);
  void looked_up(const model::Autoscalers& autoscalers, const model::Pod& pod, const settings::Settings& settings,
                 Instant now);
  void look_up_again(Instant now) { due_ = now; }

  bool awaits_lookup() const { return awaits_lookup_; }
  const std::vector<model::Vpa>& vpas() const { return vpas_; }

 private:
  std::vector<model::Vpa> vpas_;
  Instant due_ = kLongAgo;
  bool awaits_lookup_ = false;
};

}  // namespace podcost::resize
