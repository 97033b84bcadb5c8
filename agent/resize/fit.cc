#include "agent/resize/fit.h"

#include <algorithm>
#include <cmath>

namespace podcost::resize {
namespace {

struct Cap {
  Bytes amount = Bytes::max();
  std::string cause;
  std::string fix;

  void lower_to(Bytes most, const std::string& why, const std::string& how_to_lift) {
    if (most < amount) *this = {most / kMiB * kMiB, why, how_to_lift};
  }
};

model::Size<Bytes> operator+(model::Size<Bytes> a, model::Size<Bytes> b) {
  return {a.request + b.request, a.limit + b.limit};
}

}  // namespace

Bytes memory_requested(const model::Pod& pod) {
  if (pod.phase == model::Pod::Phase::finished) return {};
  if (pod.shared && pod.shared->memory.request > 0) return pod.shared->memory.request + pod.overhead;
  Bytes together, largest_init;
  for (const model::Container& container : pod.containers) {
    // A raise that the kubelet has not admitted takes no room yet.
    const Bytes applied = container.applied ? container.applied->memory.request : Bytes{};
    const Bytes request =
        !pod.resize_obstacle.empty() && applied > 0 ? applied : std::max(applied, container.sizes.memory.request);
    if (container.role == model::Container::Role::init) {
      largest_init = std::max(largest_init, request);
    } else {
      together += request;
    }
  }
  return std::max(together, largest_init) + pod.overhead;
}

Fitted fit(const std::string& container, model::Size<Bytes> wanted, const FitInputs& inputs) {
  const model::Pod& pod = inputs.pod;
  model::Size<Bytes> siblings, counted;  // the other containers as planned, and all as the quotas have them
  for (const model::Container& each : pod.containers) {
    if (each.role == model::Container::Role::init) continue;
    counted = counted + each.sizes.memory;
    if (each.name != container) siblings = siblings + inputs.planned.at(each.name).memory;
  }

  Cap limit, request;
  if (pod.shared && pod.shared->memory.request > 0)
    request.lower_to(pod.shared->memory.request - siblings.request, "the pod's own request",
                     "raise the request in the pod's spec.resources");
  for (const model::Ceilings::Range& range : inputs.ceilings.ranges) {
    if (range.most > 0)
      limit.lower_to(range.most - (range.of_pod ? siblings.limit : Bytes{}), "LimitRange " + range.name,
                     "raise the max of that LimitRange");
  }
  for (const model::Ceilings::Quota& quota : inputs.ceilings.quotas) {
    if (pod.shared) break;  // they count the pod's own resources
    if (quota.limits)
      limit.lower_to(counted.limit + *quota.limits - siblings.limit, "ResourceQuota " + quota.name, "raise that quota");
    if (quota.requests)
      request.lower_to(counted.request + *quota.requests - siblings.request, "ResourceQuota " + quota.name,
                       "raise that quota");
  }
  if (inputs.ceilings.allocatable && !pod.shared) {
    request.lower_to(*inputs.ceilings.allocatable - inputs.requested_by_others - pod.overhead - siblings.request,
                     "the room on its node", "move the pod to a node with more free memory");
  }
  if (is_fixed(pod)) limit.lower_to(request.amount, request.cause, request.fix);

  Fitted fitted{{wanted.request, std::min(wanted.limit, limit.amount)}};
  if (wanted.limit > limit.amount) {
    fitted.cause = limit.cause;
    fitted.fix = limit.fix;
  }
  model::Size<Bytes>& size = fitted.size;
  if (is_fixed(pod)) size.request = size.limit;
  for (const model::Ceilings::Range& range : inputs.ceilings.ranges) {
    if (range.ratio <= 0 || is_fixed(pod)) continue;
    const model::Size<Bytes> others = range.of_pod ? siblings : model::Size<Bytes>{};
    const Bytes needed = round_up(
        Bytes::truncated(std::ceil(to_double(size.limit + others.limit) / range.ratio)) - others.request, kMiB);
    if (inputs.may_raise_request) size.request = std::max(size.request, std::min({needed, request.amount, size.limit}));
    if (size.request >= needed) continue;
    size.limit = (scaled(size.request + others.request, range.ratio) - others.limit) / kMiB * kMiB;
    fitted.cause = "the ratio in LimitRange " + range.name;
    fitted.fix = "raise the maxLimitRequestRatio of that LimitRange, or the request in the pod's template";
  }
  return fitted;
}

}  // namespace podcost::resize
