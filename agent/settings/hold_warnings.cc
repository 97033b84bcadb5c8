#include "agent/settings/hold_warnings.h"

#include <fmt/core.h>

#include <algorithm>

namespace podcost::settings {
namespace {

// An EKS node update fails after this long, and so does one of system-upgrade-controller.
constexpr Duration kShortestNodeUpgrade = 15min;

// These stay above 0 for as long as a program runs, whether or not it has work.
bool is_never_zero(const probes::Reading& reading) {
  return reading.of_cgroup &&
         (reading.metric.starts_with("cgroup.cpu_millicores") || reading.metric == "cgroup.memory_mib" ||
          reading.metric == "cgroup.age_seconds" || reading.metric == "cgroup.processes");
}

// Tried on a pod that is as idle as a running pod can be.
bool can_only_expire(const Settings& settings) {
  if (!settings.unusable.empty()) return false;
  if (!settings.cost) return settings.default_cost > 0;
  const auto idle = [](const probes::Reading& reading, bool /*rate*/) { return is_never_zero(reading) ? 1.0 : 0.0; };
  const auto& readings = settings.cost->readings();
  // An expression such as `10 - free_slots` is 0 for other values of the pod's own.
  const auto may_be_idle = [&](double value) {
    const auto lookup = [&](const probes::Reading& reading, bool rate) {
      return reading.of_cgroup ? idle(reading, rate) : value;
    };
    return settings.cost->evaluate(lookup, 0).value_or(0) <= 0;
  };
  const bool has_own_readings =
      std::any_of(readings.begin(), readings.end(), [](auto& each) { return !each.of_cgroup; });
  return !may_be_idle(0) && (!has_own_readings || !may_be_idle(1e9));
}

}  // namespace

std::vector<HoldWarning> hold_warnings(const Settings& settings, std::string_view kind,
                                       const std::optional<model::Deployment>& deployment) {
  std::vector<HoldWarning> warnings;
  if (settings.hold_for <= 0s) return warnings;
  const std::string hold_for = format_duration(settings.hold_for);
  if (can_only_expire(settings)) {
    warnings.push_back({fmt::format("its {} is never 0, so every hold lasts the whole hold-for, {}, and then expires",
                                    settings.cost ? "expression" : "default-cost", hold_for),
                        "use an expression that counts the work in progress, and is 0 when there is none"});
  }

  const bool recreates = deployment && !deployment->rolling_update;
  const bool is_handed_over = kind == "Deployment" && !recreates;
  if (recreates) {
    warnings.push_back({fmt::format("with the strategy Recreate no new pod starts until the slowest held pod has "
                                    "ended, so all work can stop for up to {}",
                                    hold_for),
                        "use the strategy RollingUpdate, under which busy pods are handed over and nothing waits"});
  }
  if (recreates && deployment->progress_deadline && *deployment->progress_deadline < settings.hold_for) {
    warnings.push_back({fmt::format("its Deployment's progressDeadlineSeconds, {}, is under hold-for, so a rollout "
                                    "that waits for it can be reported as failed",
                                    *deployment->progress_deadline / 1s),
                        fmt::format("raise progressDeadlineSeconds to {} or more",
                                    std::chrono::ceil<std::chrono::seconds>(settings.hold_for).count())});
  }
  const bool has_rollouts = kind != "Pod" && kind != "Job" && kind != "CronJob";
  if (!is_handed_over && has_rollouts) {
    warnings.push_back(
        {fmt::format("this {}'s busy pods are held in place, so a rollout waits up to {} for each, and so "
                     "do Helm's --wait, Flux and Argo CD",
                     kind, hold_for),
         "give them a time-out that covers the holds, or lower podcost.dev/hold-for"});
  }
  // A node's drain leaves a DaemonSet's pods alone.
  if (settings.hold_for > kShortestNodeUpgrade &&
      model::traits_of(kind).deletes != model::OwnerTraits::Deletes::by_node &&
      !(is_handed_over && settings.way_to_drain().is_possible())) {
    warnings.push_back({fmt::format("in a node's drain it is held in place for up to {}, with no replacement, and "
                                    "managed node upgrades give up: EKS after 15m, AKS after 30m, GKE after 1h",
                                    hold_for),
                        "keep podcost.dev/hold-for under your platform's limit, or run kubectl podcost release "
                        "node/NAME during the upgrade"});
  }
  return warnings;
}

}  // namespace podcost::settings
