// Defines the status of a VerticalPodAutoscaler, and decides whether a change is large enough to write.
#pragma once

#include "agent/recommend/recommend.h"

namespace podcost::recommend {

inline constexpr const char* kResizeConflict = "ResizeConflict";

struct Condition {
  bool holds = false;
  std::string reason;
  std::string message;
  std::string since;
};

struct VpaStatus {
  std::map<std::string, ContainerAdvice> containers;
  std::map<std::string, Condition> conditions;  // by type
  int64_t observed_generation = 0;
};

bool is_material(const VpaStatus& published, const VpaStatus& fresh);
bool breaks_policy(const VpaStatus& published, const model::Vpa& vpa);

}  // namespace podcost::recommend
