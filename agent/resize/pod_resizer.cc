#include "agent/resize/pod_resizer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace podcost::resize {
namespace {

// A change of 1 MiB makes the kubelet set the pod's cgroup again. Two such refreshes have been enough in practice. If
// eight are not, the stale limit has another cause.
constexpr int kMaxRefreshes = 8;
// The kubelet gets this long to apply the last resize. A container that starts meanwhile is checked afterwards.
constexpr auto kKubeletMoment = 1s;
constexpr size_t kResizesKept = 5;
// What does not fit the node will not fit it soon.
constexpr Duration kPauseAfterInfeasible = 1h;

model::Event blocked(std::string message, std::string identity = "") {
  return {"ResizeBlocked", std::move(message), std::move(identity)};
}

bool resizes_memory(const settings::Settings& settings, const std::string& container) {
  const auto bounds = settings.resize.find(container);
  return bounds != settings.resize.end() && bounds->second.memory;
}

Obstacle obstacle_of_refusal(const model::Pod& pod, const sample::Answer& answer) {
  if (answer.kind == sample::Answer::Kind::missing)
    return {"this cluster has no pods/resize; resizing in place needs Kubernetes 1.33",
            "upgrade the cluster, or set the size in the pod's template"};
  const std::string message = "the resize was refused: " + answer.error;
  if (pod.shared && answer.status == 422)
    return {message + "; a pod with spec.resources can be resized from Kubernetes 1.36",
            "upgrade the cluster, or move the resources to the containers"};
  return {message, "change the quota, policy or permission that refused it, or set the size in the pod's template"};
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
  needs_.add(container, sample->peak_need, Bytes(usage.limit.value_or(0)), now);
}

void PodResizer::container_ended(const model::Pod& pod, const std::string& container) {
  monitors_[container].stop();
  if (!pod.deleting) needs_.finished(container);
}

std::vector<Obstacle> PodResizer::obstacles() const {
  std::vector<Obstacle> all = obstacles_;
  if (refusal_) all.push_back(*refusal_);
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
  backoff_.retry_raise_now(container);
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
  if ((killed_.empty() && needs_.learnt().empty()) || at.pod.shared) return false;
  Bytes sum;
  for (const model::Container& container : at.pod.containers) {
    if (container.role != model::Container::Role::init) sum += container.sizes.memory.limit;
  }
  if (at.pod_limit && *at.pod_limit < sum - (kMaxRefreshes + 1) * kMiB) return refreshes_ < kMaxRefreshes;
  refreshes_ = 0;
  return false;
}

// A container may be in an OOM loop before resizing is turned on for it. podcost raises its limit at once, without
// waiting for another kill.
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
  if (obstacle == "Infeasible") backoff_.pause_routine_until(at.now + kPauseAfterInfeasible);
  if (obstacle == "Error") return;
  for (const model::Container& container : at.pod.containers) {
    const model::Size<Bytes>& asked = container.sizes.memory;
    const model::Size<Bytes> applied = container.applied.value_or(container.sizes).memory;
    if (asked.limit > applied.limit && asked.request > applied.request && resizes_memory(at.settings, container.name))
      backoff_.raise_refused(container.name, asked, at.now);
  }
}

void PodResizer::note_vpas(const Inputs& at, Decision& decision) {
  if (at.autoscalers != nullptr) {
    vpa_conflicts_.looked_up(*at.autoscalers, at.pod, at.settings, at.now);
  } else if (!at.api_is_backing_off && vpa_conflicts_.begin_lookup(at.now)) {
    decision.look_up_autoscalers = true;
  }
}

void PodResizer::note_needs(const Inputs& at) {
  if (!at.known_need) return;
  const bool missed_startup = needs_.update(at.pod, at.settings, at.known_need, at.wall);
  if (!missed_startup) return;
  for (const auto& [container, bounds] : at.settings.resize) monitors_[container].join_late();
}

void PodResizer::note_plan(const ResizePlan& plan, const Inputs& at, Decision& decision) {
  for (const Obstacle& obstacle : plan.obstacles) decision.events.push_back(blocked(obstacle.text()));
  for (const std::string& container : plan.exhausted) backoff_.raise_impossible(container, at.now);
  if (!plan.obstacles.empty() || !backoff_.any_raise_waits(at.now)) obstacles_ = plan.obstacles;
  // A request that is left to another party would otherwise be looked up again every time the answer expires.
  if (awaits_autoscalers_ && at.autoscalers != nullptr && plan.changes.empty())
    backoff_.pause_routine_until(at.now + std::min(rules_.settle, kPauseAfterRefusal));
  awaits_autoscalers_ = plan.needs_autoscalers;
  awaits_ceilings_ = plan.needs_ceilings;
  danger_since_ = plan.urgent ? std::optional(danger_since_.value_or(at.now)) : std::nullopt;
}

PodResizer::Decision PodResizer::decide(const Inputs& at, ResizeBudget& budget) {
  Decision decision;
  if (at.settings.resize.empty() || !at.pod.active() || sent_) return decision;
  if (!rules_.enabled) {
    obstacles_ = {
        Obstacle{"resizing is off in this cluster; it is the chart value resize.enabled", "set that value to true"}};
    decision.events.push_back(blocked(obstacles_.front().text()));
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
                                 .only_urgent = !backoff_.allows_routine(at.now),
                                 .settle = rules_.settle,
                                 .now = at.now,
                                 .learnt = needs_.learnt(),
                                 .raise_backoffs = backoff_.raises(),
                                 .ceilings = at.ceilings,
                                 .requested_by_others = at.requested_by_others,
                                 .foreign_vpas = vpa_conflicts_.vpas()});
  note_plan(plan, at, decision);
  if (plan.urgent && !backoff_.allows_urgent(at.now)) return decision;
  decision.look_up_ceilings = plan.needs_ceilings;
  decision.look_up_autoscalers = decision.look_up_autoscalers || plan.needs_autoscalers;
  if (plan.needs_autoscalers || plan.needs_ceilings) {
    container_started_ = plan.urgent;  // the pod's cgroup may still need a refresh
    if (!plan.urgent) return decision;
  }
  if (!plan.changes.empty()) release(std::move(plan), at, budget, decision);
  return decision;
}

void PodResizer::release(ResizePlan plan, const Inputs& at, ResizeBudget& budget, Decision& decision) {
  if (!plan.urgent && at.api_is_backing_off) return;
  if (only_withdraws(plan) && !backoff_.allows_urgent(at.now)) return;
  if (!budget.take(plan.urgent, at.now)) {
    decision.newly_throttled = !std::exchange(throttled_, true);
    return;
  }
  throttled_ = false;
  if (rules_.dry_run) {
    backoff_.pause_all_until(at.now + kPauseAfterRefusal);
    decision.dry_run_plan = std::move(plan);
  } else {
    decision.send = sent_ = std::move(plan);
  }
}

PodResizer::Accepted PodResizer::accepted(uint64_t version, WallTime wall, Instant now) {
  const ResizePlan plan = std::exchange(sent_, std::nullopt).value();
  Accepted result{.event = {"Resized", plan.describe(), std::to_string(version), false}};
  changed_at_ = now;
  backoff_.accepted();
  refusal_.reset();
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
    vpa_conflicts_.look_up_again(now);  // a VPA may have been created since the last list
  }
  return result;
}

// Returns whether the plan had a raise that can be retried with a smaller amount.
bool PodResizer::note_refused_raises(const ResizePlan& plan, Instant now) {
  bool any = false;
  for (const Change& change : plan.changes) {
    const Step<Bytes>* memory = change.memory();
    if (memory == nullptr || change.reason == ResizeReason::withdrawn) continue;
    if (change.reason == ResizeReason::stale_cgroup) {
      // Once the container has a back-off, the next refresh does not raise the limit.
      container_started_ = backoff_.require_ceilings(change.container);
      any = any || container_started_;
    } else {
      backoff_.raise_refused(change.container, memory->to, now);
      any = true;
    }
  }
  return any;
}

std::optional<model::Event> PodResizer::refused(const model::Pod& pod, const sample::Answer& answer, Instant now) {
  using Kind = sample::Answer::Kind;
  const ResizePlan plan = std::exchange(sent_, std::nullopt).value();
  if (answer.may_pass()) {
    backoff_.failed_temporarily(answer, rules_.jitter, now);
    return std::nullopt;
  }
  // Quotas, limit ranges and webhooks forbid an amount, so a smaller one may do. Anything else is no matter of size.
  if (answer.status != 403 || !plan.urgent || !note_refused_raises(plan, now))
    backoff_.refused(answer, plan.urgent || only_withdraws(plan), now);
  if (answer.kind == Kind::missing && answer.error.find(pod.name) != std::string::npos)
    return std::nullopt;  // it has gone
  refusal_ = obstacle_of_refusal(pod, answer);
  return blocked(refusal_->text(), std::to_string(answer.status));
}

}  // namespace podcost::resize
