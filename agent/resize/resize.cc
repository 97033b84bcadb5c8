#include "agent/resize/resize.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/resize/fit.h"
#include "agent/resize/withdraw.h"

namespace podcost::resize {
namespace {

using model::Container;
using model::Size;
using Qos = model::Pod::Qos;
using settings::Bounds;

// A shortage does not show how much was wanted. Doubling finds any size in a few steps.
constexpr int kRaiseFactor = 2;
// Each kill costs a restart and a longer back-off, so a tiny limit is not doubled many times over.
constexpr Bytes kLeastRaiseAfterKill = 128 * kMiB;
// A rescue leaves room beyond the expected need, or the next would follow at once.
constexpr double kRescueHeadroom = 1.5;
// With this margin, a pod that needs as much as earlier pods did triggers no urgent resize.
constexpr double kLearntHeadroom = 1.3;
// Whatever refused a raise may have changed by then.
constexpr Duration kRefusalLife = 15s;
// Halving a refused raise ends when what is left is not worth a write.
constexpr double kLeastHalvedStep = 0.05;
// A container that stalls while it uses this share of its request is limited by that request.
constexpr double kCrowdedShare = 0.9;
// A request follows use only once that is well above it, and then leaves room, so that noise causes no writes.
constexpr double kLastingExcess = 1.2;
constexpr double kLastingHeadroom = 1.15;

// After a shortage, nothing is given back for this many settling periods.
constexpr int kCautionPeriods = 4;
// Twice the peak is far from the share that sets off a rescue, so the two cannot chase each other.
constexpr double kPeakHeadroom = 2;
// A size that has proved too small is not approached again.
constexpr double kShortageHeadroom = 1.25;
// The kubelet refuses a memory limit below what is in use, page cache included, and that moves while it looks.
constexpr double kInUseHeadroom = 1.1;
// One step gives back a quarter at most, so that a mistake is small, and a tenth at least, to be worth its write.
constexpr double kLargestStepDown = 0.75;
constexpr double kSmallestStepDown = 0.9;

template <typename Amount>
struct Proposal {
  Size<Amount> to;
  ResizeReason reason;
};

// One resource of one container that podcost may resize.
template <typename Amount>
struct Resizable {
  static constexpr model::ResourceOf<Amount> kResource{};
  static constexpr bool kIsMemory = std::same_as<Amount, Bytes>;
  static constexpr Amount kStep = kResource.step();

  const Container& container;
  Bounds<Amount> bounds;
  const ContainerMonitor& monitor;

  const Size<Amount>& size() const { return container.sizes[kResource]; }
  // What the bounds apply to.
  Amount bounded() const { return size().limit > 0 ? size().limit : size().request; }
  // The highest request that the limit and the bounds allow.
  Amount highest_request() const { return std::min(size().limit, std::max(size().request, bounds.upper)); }
  static Amount rounded(double amount) { return round_up(Amount::truncated(amount), kStep); }
  std::string title() const {
    return fmt::format("the {} of container {}", kIsMemory ? "memory" : "CPU", container.name);
  }
};

class Planner {
 public:
  explicit Planner(const Situation& situation) : at_(situation), pod_(situation.pod), fixed_(is_fixed(pod_)) {}

  ResizePlan run() {
    if (pod_.qos == Qos::best_effort) {
      plan_.obstacles.push_back({"the pod is BestEffort and cannot be resized", "give it requests or limits"});
      return std::move(plan_);
    }
    const std::vector<AnyResizable> resizables = find_resizables();
    for (const AnyResizable& any : resizables) {
      const auto* memory = std::get_if<Resizable<Bytes>>(&any);
      if (memory != nullptr && memory->size().limit > 0) plan_urgent(*memory);
    }
    plan_.urgent = !plan_.changes.empty() || plan_.needs_autoscalers || plan_.needs_ceilings;
    if (!plan_.changes.empty() ||
        (!plan_.urgent && (pod_.resize_obstacle == "Infeasible" || pod_.resize_obstacle == "Error"))) {
      withdraw_pending(pod_, at_.settings, plan_);
    } else if (!plan_.urgent && !at_.only_urgent && !anything_pending(pod_)) {
      for (const AnyResizable& any : resizables)
        std::visit([this](const auto& it) { this->add_change(it, this->propose_routine_change(it)); }, any);
    }
    return std::move(plan_);
  }

 private:
  using AnyResizable = std::variant<Resizable<Millicores>, Resizable<Bytes>>;

  std::vector<AnyResizable> find_resizables() {
    static const ContainerMonitor kUnseen;
    std::vector<AnyResizable> found;
    for (const auto& [name, bounds] : at_.settings.resize) {
      const Container* container = pod_.container(name);
      if (container == nullptr) continue;
      const auto known = at_.monitors.find(name);
      const ContainerMonitor& monitor = known == at_.monitors.end() ? kUnseen : known->second;
      if (bounds.memory) add_if_usable(found, Resizable<Bytes>{*container, *bounds.memory, monitor});
      if (bounds.cpu) add_if_usable(found, Resizable<Millicores>{*container, *bounds.cpu, monitor});
    }
    return found;
  }

  template <typename Amount>
  void add_if_usable(std::vector<AnyResizable>& found, const Resizable<Amount>& it) {
    const auto rival = std::find_if(at_.foreign_vpas.begin(), at_.foreign_vpas.end(), [&](const model::Vpa& vpa) {
      return it.size().limit > 0 && vpa.scales_limit(it.container.name, it.kResource);
    });
    if (it.container.restarts_to_resize[it.kResource]) {
      add_obstacle(it, {"its resizePolicy is RestartContainer", "set that restartPolicy to NotRequired"});
    } else if (rival != at_.foreign_vpas.end()) {
      add_obstacle(it, {fmt::format("VerticalPodAutoscaler {} sets its limit too, and would multiply or undo a raise",
                                    rival->name),
                        "give that autoscaler controlledValues: RequestsOnly"});
    } else if (it.size().limit == 0 && pod_.shared && (*pod_.shared)[it.kResource].limit > 0) {
      add_obstacle(it, {"its only limit is the pod's own, in spec.resources", "give it a limit below that"});
    } else if (it.bounded() == 0) {
      add_obstacle(it, {"it has neither a request nor a limit", "give it a request or a limit"});
    } else {
      found.emplace_back(it);
    }
  }

  template <typename Amount>
  void add_obstacle(const Resizable<Amount>& it, const Obstacle& why) {
    plan_.obstacles.push_back({fmt::format("{} is not resized: {}", it.title(), why.message), why.fix});
  }

  // The largest size that has proved too small, or 0.
  Bytes too_small(const Resizable<Bytes>& it) const {
    const auto found = at_.killed.find(it.container.name);
    return found != at_.killed.end() ? found->second : Bytes{};
  }
  static Millicores too_small(const Resizable<Millicores>& it) { return it.monitor.starved_at(); }

  template <typename Amount>
  std::optional<Proposal<Amount>> raise(const Resizable<Amount>& it, Amount wanted, ResizeReason reason) {
    const Amount shared = pod_.shared ? (*pod_.shared)[it.kResource].limit : Amount{};
    const Amount most = shared > 0 ? std::min(shared, it.bounds.upper) : it.bounds.upper;
    const Amount amount = std::min(round_up(wanted, it.kStep), most);
    if (amount <= it.bounded()) {
      const bool at_pod_limit = most < it.bounds.upper;
      add_obstacle(it, {fmt::format("it needs more, but has reached {} of {}",
                                    at_pod_limit ? "the pod's own limit" : "its upper bound", format_amount(most)),
                        at_pod_limit ? "raise the limit in the pod's spec.resources"
                                     : "raise the upper bound in its resize setting"});
      return std::nullopt;
    }
    if (it.size().limit == 0) return Proposal<Amount>{{.request = amount}, reason};
    return Proposal<Amount>{{fixed_ ? amount : it.size().request, amount}, reason};
  }

  // The limit that a young pod's predecessors call for, or 0.
  Bytes learnt_limit(const Resizable<Bytes>& it) const { return scaled(learnt(it), kLearntHeadroom); }
  Bytes learnt(const Resizable<Bytes>& it) const {
    const Bytes* need = find_in(at_.learnt, it.container.name);
    return need != nullptr ? *need : Bytes{};
  }

  // The limit in force, while the kubelet has no room for the raise that was asked for.
  std::optional<Bytes> stuck_at(const Resizable<Bytes>& it) const {
    if (!it.container.applied || (pod_.resize_obstacle != "Deferred" && pod_.resize_obstacle != "Infeasible"))
      return {};
    const Size<Bytes>& applied = it.container.applied->memory;
    const bool is_stuck = it.size().limit > applied.limit && it.size().request > applied.request && applied.limit > 0;
    return is_stuck && at_.raise_backoffs.contains(it.container.name) ? std::optional(applied.limit) : std::nullopt;
  }

  std::optional<Proposal<Bytes>> propose_raise(const Resizable<Bytes>& it) {
    const Bytes limit = it.size().limit;
    if (stuck_at(it))
      return Proposal<Bytes>{{fixed_ ? limit : it.container.applied->memory.request, limit}, ResizeReason::rescue};
    if (const Bytes killed = too_small(it); killed >= limit - kMiB && killed > 0) {
      const Bytes from = std::max(killed, limit);
      const Bytes guess = std::max(kRaiseFactor * from, from + kLeastRaiseAfterKill);
      return raise(it, learnt(it) > from ? learnt_limit(it) : guess, ResizeReason::oom_kill);
    }
    if (calls_for_more(learnt(it), limit) && limit < it.bounds.upper)
      return raise(it, learnt_limit(it), ResizeReason::learnt);
    // Measured against the limit asked for, which may not be in force yet: only a need beyond that calls for more.
    if (!it.monitor.is_in_danger(limit, learnt(it))) return std::nullopt;
    return raise(it, std::max(kRaiseFactor * limit, scaled(it.monitor.expected_need(), kRescueHeadroom)),
                 ResizeReason::rescue);
  }

  bool would_be_refused(const Size<Bytes>& size, Bytes in_force, const RaiseBackoff& backoff) const {
    const Size<Bytes>& refused = backoff.refused;
    return at_.now - backoff.refused_at < kRefusalLife && refused.limit > in_force &&
           (size == refused || size.limit > refused.limit);
  }

  // Reduces the proposal to what the ceilings allow. If the ceilings do not explain a refusal, halves the refused
  // raise.
  std::optional<Proposal<Bytes>> within_ceilings(const Resizable<Bytes>& it, Proposal<Bytes> proposal) {
    const RaiseBackoff* backoff = find_in(at_.raise_backoffs, it.container.name);
    if (backoff != nullptr && at_.ceilings == nullptr) {
      plan_.needs_ceilings = true;
      return std::nullopt;
    }
    const model::Ceilings none;
    const auto planned = plan_.sizes(pod_);
    FitInputs inputs{pod_, planned, at_.ceilings != nullptr ? *at_.ceilings : none, at_.requested_by_others};
    const Bytes in_force = stuck_at(it).value_or(it.size().limit);
    Fitted fitted = fit(it.container.name, proposal.to, inputs);
    const bool halves = backoff != nullptr && would_be_refused(fitted.size, in_force, *backoff);
    if (halves) {
      proposal.to.limit = (in_force + backoff->refused.limit) / 2 / kMiB * kMiB;
      fitted = fit(it.container.name, proposal.to, inputs);
    }
    if (!fixed_ && fitted.size.request > proposal.to.request && obstacle_to_request(it, fitted.size.request)) {
      inputs.may_raise_request = false;
      fitted = fit(it.container.name, proposal.to, inputs);
    }
    if (fitted.size.limit >= in_force + (halves ? scaled(in_force, kLeastHalvedStep) : kMiB))
      return Proposal<Bytes>{fitted.size, proposal.reason};
    plan_.exhausted.push_back(it.container.name);
    if (!fitted.cause.empty())
      add_obstacle(it, {fmt::format("it needs more than {} allows", fitted.cause), fitted.fix});
    return std::nullopt;
  }

  // Any change to a running container makes the kubelet set the pod's cgroup again. The kubelet can refuse a lower
  // limit, so lowering the limit is the last choice.
  Size<Bytes> size_to_refresh_cgroup(const Resizable<Bytes>& it) const {
    const auto [request, limit] = it.size();
    if (limit + kMiB <= it.bounds.upper && !at_.raise_backoffs.contains(it.container.name))
      return {fixed_ ? limit + kMiB : request, limit + kMiB};
    if (fixed_) return {limit - kMiB, limit - kMiB};
    return {request + (request + kMiB < limit && !pod_.critical ? kMiB : -kMiB), limit};
  }

  void plan_urgent(const Resizable<Bytes>& it) {
    const RaiseBackoff* backoff = find_in(at_.raise_backoffs, it.container.name);
    if (const auto proposal = backoff == nullptr || at_.now >= backoff->retry_at ? propose_raise(it) : std::nullopt)
      add_change(it, within_ceilings(it, *proposal));
    if (!at_.pod_cgroup_is_stale || !plan_.changes.empty() || plan_.needs_ceilings || plan_.needs_autoscalers) return;
    const Proposal<Bytes> refresh{size_to_refresh_cgroup(it), ResizeReason::stale_cgroup};
    // A change of 1 MiB in the request is too small to disturb an autoscaler, so none is looked up.
    if (fixed_ || refresh.to.limit != it.size().limit) return add_change(it, std::optional(refresh));
    if (refresh.to.request > 0)
      plan_.changes.push_back({it.container.name, Step<Bytes>{it.size(), refresh.to}, refresh.reason});
  }

  template <typename Amount>
  std::optional<Proposal<Amount>> propose_routine_change(const Resizable<Amount>& it) {
    const Size<Amount>& size = it.size();
    const ContainerMonitor& monitor = it.monitor;
    if (!monitor.latest()) return std::nullopt;
    if constexpr (!Resizable<Amount>::kIsMemory) {
      // Without throttling, pressure comes from the neighbours, and only a higher request helps against them.
      const bool crowded = monitor.is_stalled() && monitor.millicores() >= kCrowdedShare * to_double(size.request);
      if (size.limit > 0 ? monitor.is_throttled() : crowded)
        return raise(it, kRaiseFactor * it.bounded(), ResizeReason::starved);
      if (crowded && size.limit > size.request)
        return Proposal<Amount>{{std::min(kRaiseFactor * size.request, it.highest_request()), size.limit},
                                ResizeReason::starved};
    }
    const auto lasting = monitor.lasting(it.kResource);
    if (!lasting) return std::nullopt;
    if (!fixed_ && lasting->mean > kLastingExcess * to_double(size.request)) {
      const Amount wanted = it.rounded(kLastingHeadroom * lasting->mean);
      if (size.limit == 0) return raise(it, wanted, ResizeReason::lasting_use);
      return Proposal<Amount>{{std::min(wanted, it.highest_request()), size.limit}, ResizeReason::lasting_use};
    }
    if (!it.bounds.lower || at_.now - monitor.last_short(it.kResource) < kCautionPeriods * at_.settle)
      return std::nullopt;
    return give_back(it, *lasting);
  }

  template <typename Amount>
  Proposal<Amount> give_back(const Resizable<Amount>& it, const ContainerMonitor::Lasting& lasting) const {
    const Size<Amount>& size = it.size();
    const Amount floor = std::max({*it.bounds.lower, it.rounded(kPeakHeadroom * lasting.peak),
                                   it.rounded(kShortageHeadroom * to_double(too_small(it)))});
    const auto step_down = [&](Amount from, Amount least) {
      const Amount to = std::max(least, it.rounded(kLargestStepDown * to_double(from)));
      return to <= scaled(from, kSmallestStepDown) || (to < from && to == *it.bounds.lower) ? to : from;
    };
    Amount least_limit = floor;
    if constexpr (Resizable<Amount>::kIsMemory)
      least_limit = std::max({floor, it.rounded(kInUseHeadroom * to_double(Bytes(it.monitor.latest()->current))),
                              round_up(learnt_limit(it), kMiB)});
    const Amount limit = size.limit == 0 ? Amount{} : step_down(size.limit, least_limit);
    const Amount request = fixed_ ? limit : step_down(size.request, floor);
    return {{limit == 0 ? request : std::min(request, limit), limit}, ResizeReason::give_back};
  }

  // Why the request must stay as it is, if it must.
  template <typename Amount>
  std::optional<Obstacle> obstacle_to_request(const Resizable<Amount>& it, Amount wanted) {
    if (pod_.critical && wanted > it.size().request)
      return Obstacle{"a critical pod's request is never raised, since that can evict other pods",
                      "raise the request in the pod's template"};
    if (at_.autoscalers == nullptr) {
      plan_.needs_autoscalers = true;
      return {};
    }
    const std::string owner = at_.autoscalers->owner_of_request(pod_, it.container.name, it.kResource);
    if (owner.empty()) return std::nullopt;
    return Obstacle{"its request is left to " + owner,
                    "set the request in the pod's template, or take this resource out of that autoscaler"};
  }

  // Plans as much of the proposal as other autoscalers and the pod's QoS class allow.
  template <typename Amount>
  void add_change(const Resizable<Amount>& it, std::optional<Proposal<Amount>> proposal) {
    const Size<Amount>& from = it.size();
    if (!proposal || proposal->to == from) return;
    Size<Amount>& to = proposal->to;
    if (to.request != from.request) {
      if (const auto why = obstacle_to_request(it, to.request)) {
        to.request = from.request;
        if (to.limit > 0) to.limit = fixed_ ? from.limit : std::max(to.limit, to.request);
        if (to == from) return add_obstacle(it, *why);
      }
      if (plan_.needs_autoscalers) return;
    }
    plan_.changes.push_back({it.container.name, Step<Amount>{from, to}, proposal->reason});
    if (fixed_ || pod_.shared || !would_be_guaranteed()) return;
    // Request and limit may not meet. Whichever of them moves stops a step short.
    Size<Amount>& planned = std::get<Step<Amount>>(plan_.changes.back().step).to;
    if (planned.request > from.request) {
      planned.request = std::max(from.request, planned.request - it.kStep);
    } else {
      planned.limit = std::min(from.limit, planned.limit + it.kStep);
    }
    if (planned == from) plan_.changes.pop_back();
  }

  bool would_be_guaranteed() const {
    const auto sizes = plan_.sizes(pod_);
    const auto meets = [](const auto& size) { return size.limit > 0 && size.request == size.limit; };
    return std::all_of(sizes.begin(), sizes.end(),
                       [&](auto& entry) { return meets(entry.second.cpu) && meets(entry.second.memory); });
  }

  const Situation& at_;
  const model::Pod& pod_;
  const bool fixed_;
  ResizePlan plan_;
};

}  // namespace

ResizePlan plan_resize(const Situation& situation) { return Planner(situation).run(); }

}  // namespace podcost::resize
