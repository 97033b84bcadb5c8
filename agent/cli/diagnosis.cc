#include "agent/cli/diagnosis.h"

#include "agent/cli/victims.h"
#include "agent/settings/hold_warnings.h"

namespace podcost::cli {
namespace {

std::string declared_ports(const model::Pod& pod) {
  std::vector<std::string> ports;
  for (const model::Container& container : pod.containers) {
    for (const auto& [name, number] : container.ports)
      ports.push_back(name.empty() ? std::to_string(number) : fmt::format("{} ({})", number, name));
  }
  return ports.empty() ? "" : "; the pod declares " + join(ports, ", ");
}

std::optional<Finding> diagnose_probe(const Evidence& evidence) {
  const protocol::PodView& view = evidence.view;
  const model::Pod& pod = evidence.pod;
  const std::string problem = "the last probe failed: " + view.error;
  const auto mentions = [&](const char* words) { return view.error.find(words) != std::string::npos; };
  const std::string try_it =
      fmt::format("see what it sends with kubectl port-forward and podcost check http://localhost:PORT{}",
                  view.detail->url.substr(std::min(view.detail->url.find('/', 8), view.detail->url.size())));
  if (view.probe.empty() || view.probe == "ok" || view.probe == "misconfigured") return std::nullopt;

  const bool turned_away = mentions("connection broke") || mentions("HTTP 403") || mentions("HTTP 503");
  if (turned_away && pod.container("istio-proxy") != nullptr) {
    return Finding{problem,
                   "the mesh's proxy turns away plain requests; add the port to "
                   "traffic.sidecar.istio.io/excludeInboundPorts, or make it PERMISSIVE in a PeerAuthentication"};
  }
  if (turned_away && pod.container("linkerd-proxy") != nullptr) {
    return Finding{problem,
                   "the mesh's proxy turns away plain requests; add the port to config.linkerd.io/skip-inbound-ports"};
  }
  const std::string policies =
      evidence.network_policies.empty()
          ? "a NetworkPolicy or a firewall may be dropping the probe"
          : "the NetworkPolicy " + join(evidence.network_policies, ", ") + " restricts traffic to this pod";
  const std::string allow = policies + "; allow ingress to this port from the agents' namespace";
  if (mentions("no connection")) return Finding{problem, allow};
  if (view.probe == "unreachable") {
    const std::string port =
        "set podcost.dev/port, and podcost.dev/scheme, to where the pod listens, on all addresses and not only on "
        "localhost" +
        declared_ports(pod);
    return Finding{problem, evidence.network_policies.empty() ? port : port + ". Also, " + allow};
  }
  if (view.probe == "timeout")
    return Finding{problem, "answer from a thread that the work does not block, or raise podcost.dev/timeout" +
                                (evidence.network_policies.empty() ? "" : ". Also, " + allow)};
  if (view.probe == "http_error")
    return Finding{problem, "set podcost.dev/path to a page that answers 2xx without credentials"};
  if (view.probe == "no_value")
    return Finding{problem,
                   "name a reading that the reply has in podcost.dev/expression, or end it with `or 0`; " + try_it};
  if (view.probe == "too_large") return Finding{problem, "serve the cost from a smaller page"};
  return Finding{problem, "answer with JSON, a bare number or Prometheus text; " + try_it};
}

void diagnose_sizes(const Evidence& evidence, std::vector<Finding>& findings) {
  const model::Pod& pod = evidence.pod;
  const protocol::Detail& detail = *evidence.view.detail;
  for (const std::string& obstacle : detail.resize_obstacles) {
    // Most name their own fix.
    const size_t advice = obstacle.find("; give");
    findings.push_back({obstacle.substr(0, advice), advice == std::string::npos
                                                        ? "lift that, or set the size that it needs in its template"
                                                        : obstacle.substr(advice + 2)});
  }
  if (!pod.resize_obstacle.empty()) {
    findings.push_back(
        {fmt::format("the kubelet cannot apply its resize ({}): {}", pod.resize_obstacle, pod.resize_message),
         "make room on its node, or set the size in its template, so that the scheduler finds room"});
  }
  const bool is_resized = std::any_of(detail.origins.begin(), detail.origins.end(),
                                      [](auto& origin) { return origin.key.starts_with("resize-memory"); });
  if (evidence.view.oom_kills > 0 && !is_resized) {
    findings.push_back({"it has been killed for lack of memory",
                        "raise its limit as kubectl podcost suggest says, or set podcost.dev/resize-memory"});
  }
}

}  // namespace

Duration hold_for(const protocol::Detail& detail) {
  const auto origin =
      std::find_if(detail.origins.begin(), detail.origins.end(), [](auto& each) { return each.key == "hold-for"; });
  return origin == detail.origins.end() ? 0s : parse_duration(origin->value).value_or(0s);
}

std::vector<Finding> diagnose(const Evidence& evidence) {
  using Agent = Evidence::Agent;
  const model::Pod& pod = evidence.pod;
  const protocol::PodView& view = evidence.view;
  const bool costed = !view.publish.empty();
  std::vector<Finding> findings;

  for (const settings::Problem& problem : view.detail->problems) {
    const size_t advice = std::min(problem.message.find("did you mean"), problem.message.find("expected"));
    findings.push_back({problem.key + ": " + problem.message,
                        fmt::format("correct {}{}", problem.key,
                                    advice == std::string::npos ? "" : ": " + problem.message.substr(advice))});
  }
  if (view.detail->origins.empty() && view.detail->problems.empty()) {
    findings.push_back({"the pod has not opted in",
                        "add the annotation podcost.dev/port to its template, or select it with a PodCostPolicy"});
  }
  if (pod.node.empty()) {
    findings.push_back(
        {"the pod is not scheduled", "none is needed: it goes first in a scale-down, and is probed once it runs"});
  } else if (evidence.agent == Agent::missing) {
    findings.push_back(
        {"there is no agent on node " + pod.node,
         "check the tolerations and nodeSelector of the DaemonSet podcost-agent against the node's taints and labels"});
  } else if (evidence.agent == Agent::not_ready) {
    findings.push_back({fmt::format("the agent on node {} is not ready", pod.node), "read its log with kubectl logs"});
  }
  if (auto finding = diagnose_probe(evidence)) findings.push_back(std::move(*finding));
  diagnose_sizes(evidence, findings);
  if (!costed) return findings;

  if (const model::Annotation* held = pod.annotation(evidence.cost_key); view.foreign && held != nullptr) {
    findings.push_back({fmt::format("another writer, {}, set the cost, and podcost leaves it alone",
                                    held->manager.empty() ? "unnamed" : held->manager),
                        fmt::format("stop that writer, and run kubectl annotate pod -n {} {} {}-", pod.ns, pod.name,
                                    evidence.cost_key)});
  }
  const Duration held_for = hold_for(*view.detail);
  for (auto& [message, fix] :
       settings::hold_warnings(evidence.settings, model::workload_kind(pod), evidence.deployment))
    findings.push_back({std::move(message), std::move(fix)});
  if (held_for > 0s && !evidence.has_gate && evidence.agent != Agent::unreachable) {
    findings.push_back({"hold-for is set, but no hub is ready, so no deletion is held",
                        "set the chart values hub.enabled and hold.enabled"});
  }
  if (view.publish == "OnScaleDown" && !pod.is_handed_over() && !pod.owner.traits().is_gated() &&
      !pod.owner.traits().ignores_costs() && held_for <= 0s) {
    findings.push_back(
        {fmt::format("publish is OnScaleDown, but the gate does not see a {} scale down", pod.owner.kind),
         "use publish: Continuous, or scale with kubectl podcost scale"});
  }
  if (pod.owner.traits().ignores_costs() && held_for <= 0s) {
    findings.push_back({pod.owner.kind == "Pod"
                            ? "the pod has no owner, so nothing reads its deletion cost"
                            : fmt::format("its owner, a {}, ignores deletion costs", pod.owner.kind),
                        "run it in a Deployment for costs to choose the victims; podcost.dev/protect-above still keeps "
                        "node autoscalers off it"});
  }
  if (!pod.ready && held_for <= 0s && !pod.node.empty() && view.measured.value_or(view.published) > 0) {
    findings.push_back({"the pod is busy but not Ready, and unready pods go first whatever their cost",
                        "keep its readiness probe passing while it works"});
  }
  if (view.publish == "OnScaleDown" && !evidence.has_gate && evidence.agent != Agent::unreachable) {
    findings.push_back({"publish is OnScaleDown, but no hub is ready",
                        "set the chart value hub.enabled, or scale with kubectl podcost scale"});
  }
  return findings;
}

}  // namespace podcost::cli
