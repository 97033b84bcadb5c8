// The record of one pod's end.
#pragma once

#include <array>

#include "agent/model/objects.h"

namespace podcost::model {

struct PodEnd {
  // `exit` is a pod that ended by itself, and no deletion.
  enum class Cause { eviction, preemption, deletion, exit };
  enum class State { idle, busy, unknown };
  static constexpr std::array kCauses = {"eviction", "preemption", "deletion", "exit"};
  static constexpr std::array kStates = {"idle", "busy", "unknown"};

  WallTime time;  // when it began
  std::string ns, pod, uid;
  std::string kind, workload;
  Cause cause = Cause::deletion;
  std::string reason;  // Kubernetes' own, if it gave one

  // As it began.
  std::optional<int32_t> cost;
  int32_t published = 0;
  bool ready = true;
  bool marked = false;
  std::optional<Duration> held;

  // As it ended.
  State state = State::unknown;
  int32_t lost = 0;

  const char* cause_name() const { return kCauses.at(static_cast<size_t>(cause)); }
  const char* state_name() const { return kStates.at(static_cast<size_t>(state)); }
};

}  // namespace podcost::model
