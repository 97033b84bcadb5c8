// Tracks the memory that earlier pods of a workload needed, and measures this pod's needs for later pods.
#pragma once

#include <functional>

#include "agent/resize/need_meter.h"
#include "agent/settings/settings.h"

namespace podcost::resize {

class PodNeeds {
 public:
  // What this node has recorded for the container's workload, or 0.
  using KnownNeed = std::function<Bytes(const std::string& container)>;

  void set_hub_needs(std::map<std::string, Bytes> needs) { from_hub_ = std::move(needs); }
  // Recomputes learnt(). Returns true, once, if the pod had already started up when podcost first saw it.
  bool update(const model::Pod& pod, const settings::Settings& settings, const KnownNeed& known_need, WallTime wall);
  // What earlier pods needed, by container. Empty once the pod has started up.
  const std::map<std::string, Bytes>& learnt() const { return learnt_; }

  // `limit` is 0 for none.
  void add(const std::string& container, Bytes peak, Bytes limit, Instant now);
  void finished(const std::string& container) { meters_[container].finished(); }
  // 0 until the container has shown a need.
  Bytes measured(const std::string& container) const;

 private:
  std::map<std::string, NeedMeter> meters_;
  std::map<std::string, Bytes> from_hub_, learnt_;
  bool is_measuring_ = false;  // from the first update(), which finds out whether the start-up was seen
};

}  // namespace podcost::resize
