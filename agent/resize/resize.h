// Decides one pod's next resize.
#pragma once

#include <span>

#include "agent/model/autoscalers.h"
#include "agent/model/ceilings.h"
#include "agent/resize/container_monitor.h"
#include "agent/resize/plan.h"
#include "agent/settings/settings.h"

namespace podcost::resize {

// A raise of a container's memory was refused or did not fit, so the ceilings are looked up before each further raise.
struct RaiseBackoff {
  model::Size<Bytes> refused;  // last, by the API server or the kubelet
  Instant refused_at = kLongAgo;
  Instant retry_at = kLongAgo;
  int attempts = 0;
};

struct Situation {
  const model::Pod& pod;
  const settings::Settings& settings;
  const std::map<std::string, ContainerMonitor>& monitors;  // by container
  const std::map<std::string, Bytes>& killed;               // the largest limit at which each was killed
  const model::Autoscalers* autoscalers = nullptr;          // null until they have been looked up
  bool pod_cgroup_is_stale = false;                         // and a container has just started in it
  bool only_urgent = false;
  Duration settle = 30min;
  Instant now;

  std::map<std::string, Bytes> learnt;  // what earlier pods needed, while this pod starts up
  std::map<std::string, RaiseBackoff> raise_backoffs;
  const model::Ceilings* ceilings = nullptr;  // null until they have been looked up
  Bytes requested_by_others;                  // on the node; known with the ceilings
  std::span<const model::Vpa> foreign_vpas;
};

ResizePlan plan_resize(const Situation& situation);

}  // namespace podcost::resize
