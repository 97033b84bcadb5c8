#include "agent/resize/pod_resizer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace podcost::resize {
namespace {

// Two nudges have been seen to mend a stale pod cgroup. Where four times that does not, the cause is another.
constexpr int kMaxRefreshes = 8;
// The kubelet gets a moment to apply the last resize, and a start in that moment is looked at afterwards.
constexpr auto kKubeletMoment = 1s;
// A quota or a limit range stays until someone changes it. The pause doubles, up to about five hours.
constexpr Duration kPauseAfterRefusal = 10min;
constexpr int kMostDoublings = 5;
// A rescue that can get nothing looks again much sooner: a pod that ends frees quota and room.
constexpr Duration kFirstRest = 15s;
constexpr int kMostRestDoublings = 4;
// A VPA that is in the way is looked at again this often, to see it mended.
constexpr Duration kVpaRecheck = 2min;
constexpr size_t kResizesKept = 5;
// What does not fit the node will not fit it soon.
constexpr Duration kPauseAfterInfeasible = 1h;
// After a failure that may pass, a rescue tries again at once, and the rest leaves the server alone for a while.
constexpr Duration kUrgentRetry = 1s;
constexpr Duration kRoutineRetry = 30s;

model::Event blocked(std::string message, std::string identity = "") {
  return {"ResizeBlocked", std::move(message), std::move(identity)};
}

bool resizes_memory(const settings::Settings& settings, const std::string& container) {
  const auto bounds = settings.resize.find(container);
  return bounds != settings.resize.end() && bounds->second.memory;
}

Duration rest_after(int earlier_rests) { return kFirstRest * (1 << std::min(earlier_rests, kMostRestDoublings)); }

void note_refusal(RaiseBackoff& backoff, model::Size<Bytes> size, Instant now) {
  backoff.refused = size;
  backoff.refused_at = now;
}

bool only_withdraws(const ResizePlan& plan) {
  return !plan.urgent && plan.changes.front().reason == ResizeReason::withdrawn;
}

}  // namespace

bool ResizeBudget::take(bool urgent, Instant now) {
  // A smaller burst has no token to spare.
  const bool keeps_reserve = !urgent && bucket_.burst() > 2;
  if (keeps_reserve && bucket_.tokens(now) < 1 + bucket_.burst() / 2.0) return false;
  return bucket_.take(now);
}

void PodResizer::container_read(const std::string& container, const cgroups::Usage& usage,
                                const std::optional<sample::Sample>& sample, Instant now) {
  ContainerMonitor& monitor = monitors_[container];
  monitor.check_memory(usage, now);
  if (!sample) return;
  monitor.add(*sample, rules_.settle, now);
  if (measures_needs_) meters_[container].add(sample->peak_need, Bytes(usage.limit.value_or(0)), now);
}

void PodResizer::container_ended(const model::Pod& pod, const std::string& container) {
  monitors_[container].stop();
  if (!pod.deleting) meters_[container].finished();
}

Bytes PodResizer::need_of(const std::string& container) const {
  const NeedMeter* meter = find_in(meters_, container);
  return meter != nullptr ? meter->need() : Bytes{};
}

std::vector<std::string> PodResizer::obstacles() const {
  std::vector<std::string> all = obstacles_;
  if (!refusal_.empty()) all.push_back(refusal_);
  return all;
}

bool PodResizer::container_killed(const settings::Settings& settings, const std::string& container,
                                  const sample::Kill& kill, bool earlier, Instant now) {
  if (!resizes_memory(settings, container) || kill.limit == 0) return false;
  // An earlier agent may have raised the limit since, and status does not say what it was at the time.
  if (earlier && killed_.contains(container)) return false;
  if (kill.used > 0 && kill.used < kill.limit / 2) return false;  // the node was short of memory, not the container
  killed_[container] = std::max(killed_[container], kill.limit);
  monitors_[container].resized(model::Resource::memory, true, now);
  if (RaiseBackoff* backoff = find_in(raise_backoffs_, container)) backoff->retry_at = kLongAgo;
  return true;
}

bool PodResizer::is_near_limit(const settings::Settings& settings, const std::string& container) const {
  const auto monitor = monitors_.find(container);
  return resizes_memory(settings, container) && monitor != monitors_.end() && monitor->second.is_near_limit();
}

bool PodResizer::wants_pod_limit(Instant now) const {
  return rules_.enabled && container_started_ && now - changed_at_ >= kKubeletMoment;
}

// Resizing a container that does not run can leave the pod's cgroup at its old limit, whatever status says.
bool PodResizer::pod_cgroup_is_stale(const Inputs& at) {
  if (!wants_pod_limit(at.now)) return false;
  container_started_ = false;
  if ((killed_.empty() && learnt_.empty()) || at.pod.shared) return false;
  Bytes sum;
  for (const model::Container& container : at.pod.containers) {
    if (container.role != model::Container::Role::init) sum += container.sizes.memory.limit;
  }
  if (at.pod_limit && *at.pod_limit < sum - (kMaxRefreshes + 1) * kMiB) return refreshes_ < kMaxRefreshes;
  refreshes_ = 0;
  return false;
}

// A container that was in an OOM loop before it asked to be resized need not sit out its back-off and die once more.
void PodResizer::note_earlier_loops(const Inputs& at) {
  for (const model::Container& container : at.pod.containers) {
    if (container.running || container.terminations.empty() || !resizes_memory(at.settings, container.name)) continue;
    const Bytes limit = container.applied.value_or(container.sizes).memory.limit;
    if (container.terminations.back().out_of_memory && container.restarts > 0 && limit > 0)
      killed_.try_emplace(container.name, limit);
  }
}

void PodResizer::note_applied(Instant now, Decision& decision) {
  std::erase_if(awaited_limits_, [&](const auto& awaited) {
    const auto& latest = monitors_[awaited.first].latest();
    if (latest && as_amount<Bytes>(latest->limit) < awaited.second) return false;
    if (latest) decision.applied_after.push_back(now - changed_at_);
    return true;
  });
}

void PodResizer::note_obstacle(const Inputs& at, Decision& decision) {
  const std::string& obstacle = at.pod.resize_obstacle;
  if (obstacle.empty()) return;
  decision.events.push_back(
      blocked(fmt::format("the kubelet cannot apply the resize ({}): {}", obstacle, at.pod.resize_message), obstacle));
  if (obstacle == "Infeasible") routine_not_before_ = at.now + kPauseAfterInfeasible;
  if (obstacle == "Error") return;
  for (const model::Container& container : at.pod.containers) {
    const model::Size<Bytes>& asked = container.sizes.memory;
    const model::Size<Bytes> applied = container.applied.value_or(container.sizes).memory;
    if (asked.limit > applied.limit && asked.request > applied.request && resizes_memory(at.settings, container.name))
      note_refusal(raise_backoffs_[container.name], asked, at.now);
  }
}

// A rescue does not wait for this, so they are looked up beforehand.
void PodResizer::note_vpas(const Inputs& at, Decision& decision) {
  if (at.autoscalers != nullptr) {
    foreign_vpas_ = at.autoscalers->foreign_to_podcost(at.pod);
    std::erase_if(foreign_vpas_, [&](const model::Vpa& vpa) {
      return std::none_of(at.settings.resize.begin(), at.settings.resize.end(), [&](const auto& entry) {
        return (entry.second.memory && vpa.scales_limit(entry.first, model::Resource::memory)) ||
               (entry.second.cpu && vpa.scales_limit(entry.first, model::Resource::cpu));
      });
    });
    vpas_due_ = foreign_vpas_.empty() ? Instant::max() : at.now + kVpaRecheck;
    awaits_vpas_ = false;
  } else if (at.now >= vpas_due_ && !at.api_is_backing_off) {
    vpas_due_ = at.now + kPauseAfterRefusal;
    decision.look_up_autoscalers = awaits_vpas_ = true;
  }
}

void PodResizer::note_needs(const Inputs& at) {
  if (!at.known_need) return;
  const bool young = is_young(at.pod, at.wall);
  const bool is_first = !std::exchange(measures_needs_, true);
  learnt_.clear();
  if (!young && !is_first) return;
  for (const auto& [container, bounds] : at.settings.resize) {
    const Bytes* told = find_in(told_, container);
    const Bytes known = std::max(at.known_need(container), told != nullptr ? *told : Bytes{});
    if (!young) {
      meters_[container].join_late(known);
      monitors_[container].join_late();
    }
    // Until the kubelet has admitted the pod, a larger request could have it turned away.
    if (young && at.pod.started && known > 0) learnt_[container] = known;
  }
}

void PodResizer::note_plan(const ResizePlan& plan, const Inputs& at, Decision& decision) {
  for (const std::string& obstacle : plan.obstacles) decision.events.push_back(blocked(obstacle));
  for (const std::string& container : plan.exhausted) {
    RaiseBackoff& backoff = raise_backoffs_[container];
    backoff = {.retry_at = at.now + rest_after(backoff.attempts), .attempts = backoff.attempts + 1};
  }
  const auto attempts = [&](const auto& entry) { return at.now < entry.second.retry_at; };
  if (!plan.obstacles.empty() || std::none_of(raise_backoffs_.begin(), raise_backoffs_.end(), attempts))
    obstacles_ = plan.obstacles;
  // A request that is left to another party would otherwise be looked up again every time the answer expires.
  if (awaits_autoscalers_ && at.autoscalers != nullptr && plan.changes.empty())
    routine_not_before_ = at.now + std::min(rules_.settle, kPauseAfterRefusal);
  awaits_autoscalers_ = plan.needs_autoscalers;
  awaits_ceilings_ = plan.needs_ceilings;
  danger_since_ = plan.urgent ? std::optional(danger_since_.value_or(at.now)) : std::nullopt;
}

PodResizer::Decision PodResizer::decide(const Inputs& at, ResizeBudget& budget) {
  Decision decision;
  if (at.settings.resize.empty() || !at.pod.active() || sent_) return decision;
  if (!rules_.enabled) {
    obstacles_ = {"resizing is off in this cluster; it is the chart value resize.enabled"};
    decision.events.push_back(blocked(obstacles_.front()));
    return decision;
  }
  note_earlier_loops(at);
  note_applied(at.now, decision);
  note_obstacle(at, decision);
  note_vpas(at, decision);
  note_needs(at);
  ResizePlan plan = plan_resize({.pod = at.pod,
                                 .settings = at.settings,
                                 .monitors = monitors_,
                                 .killed = killed_,
                                 .autoscalers = at.autoscalers,
                                 .pod_cgroup_is_stale = pod_cgroup_is_stale(at),
                                 .only_urgent = at.now < routine_not_before_,
                                 .settle = rules_.settle,
                                 .now = at.now,
                                 .learnt = learnt_,
                                 .raise_backoffs = raise_backoffs_,
                                 .ceilings = at.ceilings,
                                 .requested_by_others = at.requested_by_others,
                                 .foreign_vpas = foreign_vpas_});
  note_plan(plan, at, decision);
  if (plan.urgent && at.now < urgent_not_before_) return decision;
  decision.look_up_ceilings = plan.needs_ceilings;
  decision.look_up_autoscalers = decision.look_up_autoscalers || plan.needs_autoscalers;
  if (plan.needs_autoscalers || plan.needs_ceilings) {
    container_started_ = plan.urgent;  // a nudge is still owed
    if (!plan.urgent) return decision;
  }
  if (!plan.changes.empty()) release(std::move(plan), at, budget, decision);
  return decision;
}

void PodResizer::release(ResizePlan plan, const Inputs& at, ResizeBudget& budget, Decision& decision) {
  if (!plan.urgent && at.api_is_backing_off) return;
  if (only_withdraws(plan) && at.now < urgent_not_before_) return;
  if (!budget.take(plan.urgent, at.now)) {
    decision.newly_throttled = !std::exchange(held_, true);
    return;
  }
  held_ = false;
  if (rules_.dry_run) {
    urgent_not_before_ = routine_not_before_ = at.now + kPauseAfterRefusal;
    decision.dry_run_plan = std::move(plan);
  } else {
    decision.send = sent_ = std::move(plan);
  }
}

PodResizer::Accepted PodResizer::accepted(uint64_t version, WallTime wall, Instant now) {
  const ResizePlan plan = std::exchange(sent_, std::nullopt).value();
  Accepted result{.event = {"Resized", plan.describe(), std::to_string(version), false}};
  changed_at_ = now;
  refusals_ = 0;
  refusal_.clear();
  history_.emplace_back(wall, result.event.message);
  if (history_.size() > kResizesKept) history_.pop_front();
  if (const auto since = std::exchange(danger_since_, std::nullopt)) result.reaction = now - *since;
  for (const Change& change : plan.changes) {
    result.reasons.push_back(change.reason);
    const bool was_short = change.reason != ResizeReason::give_back && change.reason != ResizeReason::lasting_use;
    monitors_[change.container].resized(change.resource(), was_short, now);
    const Step<Bytes>* memory = change.memory();
    if (memory == nullptr) continue;
    if (change.reason == ResizeReason::stale_cgroup) ++refreshes_;
    if (change.reason != ResizeReason::rescue) continue;
    awaited_limits_[change.container] = memory->to.limit;
    was_short_ = true;
    vpas_due_ = now;  // one may have been made since
  }
  return result;
}

// Returns whether there were any.
bool PodResizer::note_refused_raises(const ResizePlan& plan, Instant now) {
  bool any = false;
  for (const Change& change : plan.changes) {
    const Step<Bytes>* memory = change.memory();
    if (memory == nullptr || change.reason == ResizeReason::withdrawn) continue;
    if (change.reason == ResizeReason::stale_cgroup) {
      // With a setback, the next nudge leaves the limit alone.
      container_started_ = raise_backoffs_.try_emplace(change.container).second;
      any = any || container_started_;
    } else {
      note_refusal(raise_backoffs_[change.container], memory->to, now);
      any = true;
    }
  }
  return any;
}

std::optional<model::Event> PodResizer::refused(const model::Pod& pod, const sample::Answer& answer, Instant now) {
  using Kind = sample::Answer::Kind;
  const ResizePlan plan = std::exchange(sent_, std::nullopt).value();
  if (answer.may_pass()) {
    urgent_not_before_ = now + std::max(answer.retry_after, rules_.jitter(kUrgentRetry));
    routine_not_before_ = now + kRoutineRetry;
    return std::nullopt;
  }
  // Quotas, limit ranges and webhooks forbid an amount, so a smaller one may do. Anything else is no matter of size.
  if (answer.status != 403 || !plan.urgent || !note_refused_raises(plan, now)) {
    routine_not_before_ = now + kPauseAfterRefusal * (1 << std::min(refusals_, kMostDoublings));
    if (plan.urgent || only_withdraws(plan))
      urgent_not_before_ = answer.kind == Kind::missing ? routine_not_before_ : now + rest_after(refusals_);
    ++refusals_;
  }
  if (answer.kind == Kind::missing && answer.error.find(pod.name) != std::string::npos)
    return std::nullopt;  // it has gone
  refusal_ = answer.kind == Kind::missing ? "this cluster has no pods/resize; resizing in place needs Kubernetes 1.33"
                                          : "the resize was refused: " + answer.error;
  if (pod.shared && answer.status == 422) refusal_ += "; a pod with spec.resources can be resized from Kubernetes 1.36";
  return blocked(refusal_, std::to_string(answer.status));
}

}  // namespace podcost::resize
