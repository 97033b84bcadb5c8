// The record of how a pod ended, and whether it lost work.
#pragma once

#include <array>

#include "agent/model/objects.h"

namespace podcost::model {

struct PodEnd {
  // `exit` means that the pod ended by itself and was not deleted.
  enum class Cause { eviction, preemption, deletion, exit };
  enum class State { idle, busy, unknown };
  static constexpr std::array kCauses = {"eviction", "preemption", "deletion", "exit"};
  static constexpr std::array kStates = {"idle", "busy", "unknown"};

  WallTime time;  // when the termination began
  std::string ns, pod, uid;
  std::string kind, workload;
  Cause cause = Cause::deletion;
  std::string reason;  // the reason that Kubernetes gave, if any

  // When the termination began.
  std::optional<int32_t> cost;
  int32_t published = 0;
  bool ready = true;
  bool marked = false;
  std::optional<Duration> held;

  // When the pod stopped.
  State state = State::unknown;
  int32_t lost = 0;

  const char* cause_name() const { return kCauses.at(static_cast<size_t>(cause)); }
  const char* state_name() const { return kStates.at(static_cast<size_t>(state)); }
};

}  // namespace podcost::model
