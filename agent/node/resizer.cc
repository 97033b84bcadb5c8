#include "agent/node/resizer.h"

#include "agent/base/log.h"
#include "agent/kube/ceiling_codec.h"
#include "agent/kube/usage_requests.h"
#include "agent/kube/writes.h"
#include "agent/resize/fit.h"

namespace podcost::node {

Resizer::Resizer(kube::Api& api, const Options& options, const LocalPods& local_pods, Events& events,
                 Reporter& reporter, Listener listener)
    : api_(api),
      options_(options),
      local_pods_(local_pods),
      events_(events),
      reporter_(reporter),
      listener_(std::move(listener)),
      budget_({from_seconds(60 / options.resize_writes_per_minute), options.resize_write_burst}, Clock::now()) {}

resize::PodResizer& Resizer::resizer_of(const LocalPod& local) {
  const resize::PodResizer::Rules rules{options_.resize, options_.dry_run, options_.resize_settle};
  return pods_.try_emplace(local.pod.uid, rules, local.pod.state.killed).first->second;
}

Sampler::Watcher Resizer::watcher() {
  return {
      .container_started = [this](const LocalPod& local) { resizer_of(local).container_started(); },
      .container_read =
          [this](const LocalPod& local, const std::string& container, const cgroups::Usage& usage,
                 const std::optional<sample::Sample>& sample, Instant now) {
            resizer_of(local).container_read(container, usage, sample, now);
            if (sample) teach(local, container);
          },
      .container_ended =
          [this](const LocalPod& local, const std::string& container) {
            resizer_of(local).container_ended(local.pod, container);
            teach(local, container);
          },
      .is_near_limit =
          [this](const LocalPod& local, const std::string& container) {
            return resizer_of(local).is_near_limit(local.settings, container);
          },
      .decide = [this](const LocalPod& local) { decide(local); },
  };
}

void Resizer::killed(const LocalPod& local, const sample::NamedKill& kill) {
  if (resizer_of(local).container_killed(local.settings, kill.container, kill.kill, kill.earlier, Clock::now()))
    decide(local);
}

void Resizer::teach(const LocalPod& local, const std::string& container) {
  const resize::PodResizer& resizer = resizer_of(local);
  if (options_.resize && local.settings.resize.at(container).memory)
    reporter_.add(local, container, resizer.need_of(container), resizer.was_short());
}

bool Resizer::set_known_needs(const std::string& uid, std::map<std::string, Bytes> needs) {
  const LocalPod* local = local_pods_.find(uid);
  if (local == nullptr) return false;
  resizer_of(*local).set_hub_needs(std::move(needs));
  decide(*local);
  return true;
}

void Resizer::decide_for_starting(const LocalPod& local) {
  if (!local.settings.resize.empty() && !local.pod.ready) decide(local);
}

Bytes Resizer::requested_by_others(const LocalPod& local) const {
  Bytes sum;
  for (const auto& [uid, other] : local_pods_.all()) {
    if (uid != local.pod.uid) sum += resize::memory_requested(other.pod);
  }
  return sum;
}

void Resizer::decide(const LocalPod& local) {
  const Instant now = Clock::now();
  resize::PodResizer& resizer = resizer_of(local);
  const model::Ceilings* ceilings = ceilings_.find(local.pod.ns, now);
  const auto known_need = [&](const std::string& container) { return reporter_.need_of(local.pod, container); };
  const auto decision =
      resizer.decide({.pod = local.pod,
                      .settings = local.settings,
                      .autoscalers = autoscalers_.find(local.pod.ns, now),
                      .pod_limit = resizer.wants_pod_limit(now) ? listener_.pod_limit(local) : std::nullopt,
                      .api_is_backing_off = api_.resting(now),
                      .now = now,
                      .wall = wall_now(),
                      .known_need = reporter_.has_read_stored() ? std::function(known_need) : nullptr,
                      .ceilings = ceilings,
                      .requested_by_others = ceilings != nullptr ? requested_by_others(local) : Bytes{}},
                     budget_);
  for (const model::Event& event : decision.events) events_.record(local.pod, event);
  for (const Duration delay : decision.applied_after) application_.Observe(to_seconds(delay));
  if (decision.newly_throttled) ++times_throttled_;
  if (decision.look_up_autoscalers) look_up_autoscalers(local.pod.ns);
  if (decision.look_up_ceilings) look_up_ceilings(local.pod.ns);
  if (decision.dry_run_plan)
    log::info("{}: dry run: would resize {}", local.pod.key(), decision.dry_run_plan->describe());
  if (decision.send) send(local.pod, *decision.send);
}

void Resizer::look_up_autoscalers(const std::string& ns) {
  if (!autoscalers_.begin(ns)) return;
  const auto list = [&](const kube::Kind& kind, model::Autoscalers (*decode)(const kube::Reply&)) {
    auto query = kube::Query::list(kind, ns);
    query.urgent = true;
    api_.send(lifetime_, std::move(query), [this, ns, decode](const kube::Reply& reply) {
      const sample::Answer answer = kube::answer_in(reply);
      if (resize::is_failure(answer))
        log::complain("autoscalers",
                      "requests are left as they are, since autoscalers cannot be listed: " + reply.error);
      if (autoscalers_.listed(ns, answer, decode(reply), Clock::now())) looked_up(ns);
    });
  };
  list(kube::kVerticalAutoscalers, kube::vertical_autoscalers_in);
  list(kube::kHorizontalAutoscalers, kube::horizontal_autoscalers_in);
}

// A failed lookup counts as no bound. If a resize is then refused, the next try halves the step.
void Resizer::look_up_ceilings(const std::string& ns) {
  if (!ceilings_.begin(ns)) return;
  const auto read = [&](kube::Query query, model::Ceilings (*decode)(const kube::Reply&)) {
    query.urgent = true;
    api_.send(lifetime_, std::move(query), [this, ns, decode](const kube::Reply& reply) {
      if (!reply.ok()) log::complain("ceilings", "cannot tell how far a rescue may go: " + reply.error);
      if (ceilings_.listed(ns, {}, decode(reply), Clock::now())) looked_up(ns);
    });
  };
  read(kube::Query::list(kube::kLimitRanges, ns), kube::limit_ranges_in);
  read(kube::Query::list(kube::kResourceQuotas, ns), kube::quotas_in);
  read(kube::Query::get(kube::kNodes, "", options_.node_name), kube::allocatable_in);
}

void Resizer::looked_up(const std::string& ns) {
  for (const auto& [uid, local] : local_pods_.all()) {
    if (local.pod.ns == ns && resizer_of(local).awaits_lookup()) decide(local);
  }
}

void Resizer::send(const model::Pod& pod, const resize::ResizePlan& plan) {
  api_.send(lifetime_, kube::resize(pod, plan.sizes(pod)), [this, uid = pod.uid](const kube::Reply& reply) {
    const LocalPod* local = local_pods_.find(uid);
    // A pod that a stale list has dropped and brought back has a new PodResizer, which asked for nothing.
    if (local == nullptr || !resizer_of(*local).awaits_answer()) return;
    ceilings_.forget(local->pod.ns);
    reply.ok() ? accepted(*local, reply) : refused(*local, reply);
  });
}

void Resizer::accepted(const LocalPod& local, const kube::Reply& reply) {
  const model::Pod resized = kube::resized_pod_in(reply, options_.cost_annotation);
  listener_.resized(resized);
  const auto result = resizer_of(local).accepted(resized.version, wall_now(), Clock::now());
  if (result.reaction) reaction_.Observe(to_seconds(*result.reaction));
  for (const resize::ResizeReason reason : result.reasons) ++counts_[std::string(label_of(reason))];
  events_.record(local.pod, result.event);
}

void Resizer::refused(const LocalPod& local, const kube::Reply& reply) {
  const sample::Answer answer = kube::answer_in(reply);
  if (answer.may_pass()) log::complain("resize", fmt::format("cannot resize {}: {}", local.pod.key(), reply.error));
  if (const auto event = resizer_of(local).refused(local.pod, answer, Clock::now())) events_.record(local.pod, *event);
  decide(local);
}

std::map<std::string, Bytes> Resizer::killed_limits(const std::string& uid) const {
  const resize::PodResizer* resizer = find_in(pods_, uid);
  return resizer != nullptr ? resizer->killed() : std::map<std::string, Bytes>();
}

void Resizer::expose(Exposition& page) const {
  page.family("podcost_resizes_total", "Changes of a container's CPU or memory, by reason.");
  for (const auto& [reason, count] : counts_) page.add(count, {{"reason", reason}});
  page.histogram("podcost_resize_reaction_seconds",
                 "From seeing a container's memory in danger to the API server's reply.", reaction_);
  page.histogram("podcost_resize_apply_seconds", "From the API server's reply to seeing the new limit in the cgroup.",
                 application_);
}

}  // namespace podcost::node
