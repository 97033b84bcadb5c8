// Computes, from a container's history, the requests that a VerticalPodAutoscaler should set.
#pragma once

#include "agent/model/autoscalers.h"
#include "agent/recommend/history.h"

namespace podcost::recommend {

// Runtimes raise a smaller CPU limit to this, and need about this much memory to start a container.
inline constexpr Millicores kLeastCpu{10};
inline constexpr Bytes kLeastMemory = 32 * kMiB;

template <typename Amount>
struct Advice {
  Amount target;
  Amount lower;
  Amount upper;
  Amount uncapped;
  Amount floor;     // what OOM kills demand of the target
  Amount withheld;  // the present request, where the target is that only because the history is short
};
using ContainerAdvice = model::PerResource<std::optional<Advice<Millicores>>, std::optional<Advice<Bytes>>>;

struct Recommendation {
  ContainerAdvice advice;
  bool low_confidence = false;
  bool allows_decreases = false;
};

struct RecommendationInputs {
  model::ContainerPolicy policy;
  // The memory request over the limit, which VPA keeps as it sets the request; 1 without a limit.
  double request_share = 1;
  // A leak's kills lead to at most this many times the smallest limit that was killed in the last eight days.
  double floor_cap = 8;
  // Nothing under the present requests is advised until the history spans this long.
  Duration decrease_after = kDay;
  model::Amounts requests;
};

Recommendation recommend(const ContainerHistory& history, const RecommendationInputs& inputs, WallTime now);

// Whether `fresh` differs enough from what was `published` to be worth a write.
template <typename Amount>
bool is_material(const std::optional<Advice<Amount>>& published, const std::optional<Advice<Amount>>& fresh);
bool is_material(const ContainerAdvice& published, const ContainerAdvice& fresh);

}  // namespace podcost::recommend
