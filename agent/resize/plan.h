// Describes the next resize of one pod: its changes, their reasons, and what prevents other changes.
#pragma once

#include <map>
#include <variant>
#include <vector>

#include "agent/model/objects.h"
#include "agent/resize/obstacle.h"

namespace podcost::resize {

enum class ResizeReason { rescue, oom_kill, learnt, stale_cgroup, starved, lasting_use, give_back, withdrawn };

// The reason as a metric's label value, and as words for an Event.
std::string_view label_of(ResizeReason reason);
std::string_view explanation_of(ResizeReason reason);

template <typename Amount>
struct Step {
  static constexpr model::ResourceOf<Amount> kResource{};
  model::Size<Amount> from, to;
};

// A change to one resource of one container.
struct Change {
  std::string container;
  std::variant<Step<Millicores>, Step<Bytes>> step;
  ResizeReason reason;

  // Null for a change of CPU.
  const Step<Bytes>* memory() const { return std::get_if<Step<Bytes>>(&step); }
  model::Resource resource() const { return memory() != nullptr ? model::Resource::memory : model::Resource::cpu; }
};

struct ResizePlan {
  std::vector<Change> changes;
  std::vector<Obstacle> obstacles;     // why something that is called for is not done
  bool urgent = false;                 // the plan prevents or follows an OOM kill
  bool needs_autoscalers = false;      // look them up, and ask again
  bool needs_ceilings = false;         // the same
  std::vector<std::string> exhausted;  // containers that want more memory, and can get none

  std::map<std::string, model::Sizes> sizes(const model::Pod& pod) const;
  std::string describe() const;
};

}  // namespace podcost::resize
