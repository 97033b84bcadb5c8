// `podcost status` and `podcost version`.
#include <set>

#include "agent/base/json.h"
#include "agent/cli/fleet.h"
#include "agent/cli/kubectl.h"
#include "agent/cli/output.h"
#include "agent/cli/victims.h"
#include "agent/kube/decode.h"
#include "agent/kube/installation_codec.h"
#include "agent/kube/requests.h"
#include "agent/kube/workload_codec.h"
#include "agent/settings/review.h"

namespace podcost::cli {
namespace {

std::string counted(const std::map<std::string, int>& counts) {
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [what, count] : counts) parts.push_back(fmt::format("{} ({})", what, count));
  return parts.empty() ? "-" : join(parts, ", ");
}

class Status {
 public:
  Status(kube::Api& api, const ClusterOptions& options) : api_(api), options_(options), fleet_(api) {}

  Result<> run() {
    if (!fleet_.is_known()) return tl::make_unexpected(fleet_.shortfall());
    look_at_own_pods();
    ask_agents();
    look_at_webhooks();
    look_at_workloads();
    print();
    if (problems_.empty()) return {};
    return fail("{} {} a person", problems_.size(), problems_.size() == 1 ? "problem needs" : "problems need");
  }

 private:
  struct Component {
    int pods = 0, ready = 0;
  };
  struct Workload {
    int pods = 0, held = 0;
    std::map<std::string, int> failing;  // by the probe's result
  };
  struct Policy {
    int pods = 0, outranked = 0;
    std::set<std::string> problems;
  };

  // Many pods can share one problem; the first stands for them.
  void complain(const std::string& problem, const std::string& where = "") {
    auto& [first, count] = problems_.try_emplace(problem, where, 0).first->second;
    ++count;
  }

  void look_at_own_pods() {
    const auto list = kube::Query::list(kube::kPods, api_.own_namespace(), "app.kubernetes.io/name=podcost");
    const auto listed = kube::list_each(api_, list, [&](const Json& object) {
      const kube::OwnPod pod = kube::decode_own_pod(object);
      if (!pod.active || (pod.component != "agent" && pod.component != "hub")) return;
      Component& component = pod.component == "agent" ? agents_ : hubs_;
      ++component.pods;
      component.ready += pod.ready ? 1 : 0;
      if (!pod.ready)
        complain(fmt::format("{} is not ready: {}", pod.component == "agent" ? "an agent" : "a hub",
                             pod.trouble.empty() ? "its log says why" : pod.trouble),
                 pod.name);
    });
    if (!listed) complain(listed.error());
    const kube::Reply set =
        api_.call(kube::Query::list(kube::kDaemonSets, api_.own_namespace(), protocol::kAgentSelector));
    const int64_t desired = kube::decode_desired_daemons(set.body);
    if (desired > agents_.pods) {
      complain(fmt::format("{} nodes have no agent's pod; see kubectl -n {} describe daemonset podcost-agent",
                           desired - agents_.pods, api_.own_namespace()));
    } else if (agents_.pods == 0) {
      complain(fleet_.shortfall());
    }
  }

  void ask_agents() {
    const StringMap replies = fleet_.get_from_all(protocol::kStatusRoute);
    for (const auto& [node, body] : replies) {
      const protocol::AgentStatus agent = protocol::decode_agent_status(body);
      ++versions_[agent.version];
      writes_waiting_ += agent.writes_waiting;
      in_trial_ += agent.dry_run ? 1 : 0;
      for (const std::string& problem : agent.problems) complain("an agent says: " + problem, node);
      if (!agent.in_sync && agent.problems.empty()) complain("an agent has not caught up with the API server", node);
    }
    for (const auto& [node, why] : fleet_.silent())
      complain("an agent that is ready did not answer: " + fleet_.silent().begin()->second, node);
  }

  // Few may read the configuration, since it has the webhooks' secret path.
  void look_at_webhooks() {
    const kube::Reply reply = api_.call(kube::Query::get(kube::kWebhookConfigurations, "", "podcost"));
    if (!reply.ok() && reply.status != 404) {
      if (hubs_.pods > 0) print_note("Warning: the webhooks are left out, because " + reply.error);
      return;
    }
    for (const kube::Webhook& webhook : kube::decode_webhooks(reply.body)) {
      webhooks_.push_back(webhook.name);
      if (!webhook.is_trusted)
        complain("a webhook has no caBundle, so the API server cannot call the hub", webhook.name);
    }
    if (webhooks_.empty() && hubs_.pods > 0) complain("there is a hub but no webhook, so nothing is gated or held");
    if (!webhooks_.empty() && hubs_.ready == 0) complain("no hub is ready, so nothing is gated or held");
  }

  std::vector<model::Pod> list_pods() {
    auto pods = kube::list_active_pods(api_, options_.ns, "", options_.cost_annotation);
    if (!pods && options_.ns.empty()) {
      const std::string ns = chosen_namespace(options_);
      print_note(fmt::format("Warning: showing only the workloads of namespace {}, because {}", ns, pods.error()));
      pods = kube::list_active_pods(api_, ns, "", options_.cost_annotation);
    }
    if (!pods) complain("cannot list pods: " + pods.error());
    return pods.value_or(std::vector<model::Pod>());
  }

  void look_at_workloads() {
    std::map<std::string, model::Policy> policies;
    std::map<std::string, StringMap> labels;
    auto listed = kube::list_each(api_, kube::Query::list(kube::kPolicies, ""), [&](const Json& object) {
      model::Policy policy = kube::decode_policy(object);
      Policy& summary = policies_[policy.name];
      for (const settings::Problem& problem : settings::review(policy)) {
        if (problem.code != model::Problem::Code::needs_other_setting) summary.problems.insert(problem.text());
      }
      policies[policy.name] = std::move(policy);
    });
    if (listed && !policies.empty()) {
      listed = kube::list_each(api_, kube::Query::list(kube::kNamespaces, ""), [&](const Json& object) {
        model::Namespace ns = kube::decode_namespace(object);
        labels[ns.name] = std::move(ns.labels);
      });
    }
    if (!listed) print_note("Warning: policies are left out, because " + listed.error());

    const std::vector<model::Pod> pods = list_pods();
    const Views views = fleet_.read(pods);
    for (const model::Pod& pod : pods) {
      const model::Policy* chosen = model::choose_policy(policies, labels[pod.ns], pod);
      for (const auto& [name, policy] : policies) {
        if (policy.namespaces.matches(labels[pod.ns]) && policy.pods.matches(pod.labels))
          ++(&policy == chosen ? policies_[name].pods : policies_[name].outranked);
      }
      look_at_pod(pod, chosen, view_of(views, pod), listed.has_value());
    }
    for (const auto& [name, policy] : policies_) {
      for (const std::string& problem : policy.problems) complain(problem);
    }
  }

  void look_at_pod(const model::Pod& pod, const model::Policy* policy, const protocol::PodView* view,
                   bool knows_policies) {
    const settings::Settings settings = settings::resolve(pod, policy);
    const std::string label = fmt::format("{} in namespace {}", workload_label(pod), pod.ns);
    for (const settings::Problem& problem : settings.problems) {
      if (!problem.policy.empty()) {
        policies_[problem.policy].problems.insert(problem.text());
      } else if (knows_policies || problem.code != model::Problem::Code::needs_other_setting) {
        complain(fmt::format("{}: {}", label, problem.text()));
      }
    }
    if (!settings.opted_in() && (view == nullptr || !view->publishing)) return;
    Workload& workload = workloads_[{pod.ns, workload_label(pod)}];
    ++workload.pods;
    workload.held += pod.state.hold ? 1 : 0;
    if (fleet_.agent_on(pod.node) == nullptr && !pod.node.empty() && agents_.pods > 0)
      complain(label + " has a pod on a node with no agent", pod.node);
    // A pod that is starting is not expected to answer.
    if (view == nullptr || view->probe.empty() || view->probe == "ok" || !pod.ready) return;
    ++workload.failing[view->probe];
    if (view->probe != "misconfigured")
      complain(fmt::format("probes of {} fail as {}; see kubectl podcost explain", label, view->probe), pod.name);
  }

  std::vector<std::string> problems() const {
    std::vector<std::string> all;
    for (const auto& [problem, places] : problems_) {
      const auto& [first, count] = places;
      all.push_back(first.empty() ? problem
                                  : fmt::format("{} ({}{})", problem, first,
                                                count > 1 ? fmt::format(", and {} more", count - 1) : ""));
    }
    return all;
  }

  void print() const {
    std::vector<Row> workloads = {{"NAMESPACE", "WORKLOAD", "PODS", "HELD", "FAILING PROBES"}};
    std::vector<Row> policies = {{"POLICY", "PODS", "OUTRANKED", "PROBLEMS"}};
    Json json = {
        {"agents", {{"pods", agents_.pods}, {"ready", agents_.ready}, {"versions", versions_}, {"dryRun", in_trial_}}},
        {"hub", {{"pods", hubs_.pods}, {"ready", hubs_.ready}, {"webhooks", webhooks_}}},
        {"writesWaiting", writes_waiting_},
        {"workloads", Json::array()},
        {"policies", Json::array()},
        {"problems", problems()}};
    for (const auto& [key, each] : workloads_) {
      workloads.push_back({key.first, key.second, cell(each.pods), cell(each.held), counted(each.failing)});
      json["workloads"].push_back({{"namespace", key.first},
                                   {"workload", key.second},
                                   {"pods", each.pods},
                                   {"held", each.held},
                                   {"failingProbes", each.failing}});
    }
    for (const auto& [name, each] : policies_) {
      policies.push_back({name, cell(each.pods), cell(each.outranked), cell(std::ssize(each.problems))});
      json["policies"].push_back(
          {{"name", name}, {"pods", each.pods}, {"outranked", each.outranked}, {"problems", each.problems}});
    }
    if (is_data(options_.output)) return print_data(options_.output, json);

    std::vector<Row> summary = {
        {"Agents:", fmt::format("{} of {} ready{}", agents_.ready, agents_.pods,
                                in_trial_ > 0 ? fmt::format("; {} in a dry run, writing nothing", in_trial_) : "")},
        {"Versions:", counted(versions_)},
        {"Hub:", hubs_.pods == 0 ? "not installed" : fmt::format("{} of {} ready", hubs_.ready, hubs_.pods)},
        {"Webhooks:", webhooks_.empty() ? "-" : join(webhooks_, ", ")}};
    if (in_trial_ < agents_.ready) summary.push_back({"Writes waiting:", cell(writes_waiting_)});
    print_table(summary);
    print_line("");
    workloads_.empty() ? print_line("No pod has opted in.") : print_table(workloads);
    if (!policies_.empty()) {
      print_line("");
      print_table(policies);
    }
    if (!problems_.empty()) print_line("");
    for (const std::string& problem : problems()) print_line("Problem: " + problem);
  }

  kube::Api& api_;
  const ClusterOptions& options_;
  Fleet fleet_;
  Component agents_, hubs_;
  std::map<std::string, int> versions_;
  int in_trial_ = 0;
  int64_t writes_waiting_ = 0;
  std::vector<std::string> webhooks_;
  std::map<std::pair<std::string, std::string>, Workload> workloads_;
  std::map<std::string, Policy> policies_;
  std::map<std::string, std::pair<std::string, int>> problems_;  // each with where it was first seen, and how often
};

}  // namespace

Result<> status(const ClusterOptions& options) {
  return with_cluster(options, [&](kube::Api& api) { return Status(api, options).run(); });
}

Result<> version(const ClusterOptions& options, bool only_client) {
  std::map<std::string, int> agents;
  const Result<> asked = only_client ? Result<>() : with_cluster(options, [&](kube::Api& api) -> Result<> {
    Fleet fleet(api);
    for (const auto& [node, body] : fleet.get_from_all(protocol::kStatusRoute))
      ++agents[protocol::decode_agent_status(body).version];
    return fleet.shortfall().empty() ? Result<>() : tl::make_unexpected(fleet.shortfall());
  });
  if (is_data(options.output)) {
    print_data(options.output, {{"client", PODCOST_VERSION}, {"agents", agents}});
  } else {
    print_line("Client: podcost " PODCOST_VERSION);
    if (!agents.empty()) print_line("Agents: " + counted(agents));
  }
  if (!asked) print_note("Warning: the agents' versions are not all known: " + asked.error());
  return {};
}

}  // namespace podcost::cli
