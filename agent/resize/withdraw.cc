#include "agent/resize/withdraw.h"

#include <algorithm>

#include "agent/resize/fit.h"

namespace podcost::resize {
namespace {

// Runtimes round CPU, and report a tiny request as 2m and a tiny limit as 10m.
bool differs(const model::Size<Millicores>& asked, const model::Size<Millicores>& applied) {
  const auto differ = [](Millicores a, Millicores b, int least) {
    return a > 0 && b > 0 && std::max(a, Millicores(least)) != std::max(b, Millicores(least));
  };
  return differ(asked.request, applied.request, 2) || differ(asked.limit, applied.limit, 10);
}
bool differs(const model::Size<Bytes>& asked, const model::Size<Bytes>& applied) {
  return difference(asked.request, applied.request) >= kMiB || difference(asked.limit, applied.limit) >= kMiB;
}

template <typename Amount>
void withdraw(const model::Pod& pod, const model::Container& container, bool is_ours, ResizePlan& plan) {
  constexpr model::ResourceOf<Amount> kResource;
  const model::Size<Amount>& asked = container.sizes[kResource];
  const model::Size<Amount>& applied = (*container.applied)[kResource];
  // A higher request can be deferred, a lower memory limit refused, and anything at all be infeasible.
  const bool is_infeasible = pod.resize_obstacle == "Infeasible" && differs(asked, applied);
  const bool stuck_request = applied.request > 0 && (asked.request > applied.request || is_infeasible);
  const bool lowers_memory = kResource.kIsMemory && asked.limit > 0 && asked.limit < applied.limit;
  if (!stuck_request && !lowers_memory && !is_infeasible) return;
  for (Change& change : plan.changes) {
    auto* planned = std::get_if<Step<Amount>>(&change.step);
    if (planned == nullptr || change.container != container.name) continue;
    // Unless the plan has set the request itself.
    if (!is_fixed(pod) && stuck_request && planned->to.request == asked.request) planned->to.request = applied.request;
    return;
  }
  if (!plan.urgent && !is_ours) return;
  // If the request may be what blocks the resize, only the request is taken back, and the higher limit stays.
  const bool keeps_limit = !is_fixed(pod) && asked.limit >= applied.limit && asked.request != applied.request;
  const model::Size<Amount> to{asked.request > 0 && applied.request > 0 ? applied.request : asked.request,
                               keeps_limit || asked.limit == 0 ? asked.limit : applied.limit};
  if (to != asked) plan.changes.push_back({container.name, Step<Amount>{asked, to}, ResizeReason::withdrawn});
}

}  // namespace

bool anything_pending(const model::Pod& pod) {
  return !pod.resize_obstacle.empty() ||
         std::any_of(pod.containers.begin(), pod.containers.end(), [](const model::Container& c) {
           // A container with no limit of its own runs under the pod's limit.
           return c.running && c.applied && c.sizes.memory.limit > 0 &&
                  difference(c.applied->memory.limit, c.sizes.memory.limit) >= kMiB;
         });
}

void withdraw_pending(const model::Pod& pod, const settings::Settings& settings, ResizePlan& plan) {
  for (const model::Container& container : pod.containers) {
    // For a container that is not running, pod status shows the sizes that the kubelet has admitted.
    if (!container.applied || (!container.running && pod.resize_obstacle != "Infeasible")) continue;
    const settings::ContainerBounds* bounds = find_in(settings.resize, container.name);
    withdraw<Millicores>(pod, container, bounds != nullptr && bounds->cpu, plan);
    withdraw<Bytes>(pod, container, bounds != nullptr && bounds->memory, plan);
  }
}

}  // namespace podcost::resize
