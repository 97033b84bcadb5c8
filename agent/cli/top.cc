// `podcost top`.
#include <unistd.h>

#include <set>

#include "agent/cli/kubectl.h"
#include "agent/cli/listing.h"
#include "agent/cli/names.h"
#include "agent/cli/reports.h"
#include "agent/cli/sizing.h"
#include "agent/cli/victims.h"
#include "agent/kube/requests.h"

namespace podcost::cli {
namespace {

// As often as pods are probed by default.
constexpr Duration kWatchInterval = 5s;

std::string nothing_in(const std::string& ns) {
  return ns.empty() ? "No resources found" : fmt::format("No resources found in {} namespace.", ns);
}

void note_shortfall(const Fleet& fleet) {
  if (!fleet.shortfall().empty())
    print_note("Warning: showing published values where no agent was heard, because " + fleet.shortfall());
}

// Nothing unless the pod or every container has a limit.
std::optional<Bytes> memory_limit_of(const model::Pod& pod) {
  if (pod.shared && pod.shared->memory.limit > 0) return pod.shared->memory.limit;
  Bytes sum;
  for (const model::Container& container : pod.containers) {
    if (container.role == model::Container::Role::init) continue;
    if (container.sizes.memory.limit == 0) return std::nullopt;
    sum += container.sizes.memory.limit;
  }
  return sum;
}

std::string hold_cell(const model::Pod& pod) {
  const auto& hold = pod.state.hold;
  return hold ? fmt::format("{}({})", hold->draining ? "draining" : "held", age_cell(wall_now() - hold->since)) : "-";
}

void add_pod(Listing& listing, const model::Pod& pod, const protocol::PodView* heard, const std::string& workload,
             std::optional<int64_t> order, const ClusterOptions& options, bool with_holds) {
  const std::string& cost_key = options.cost_annotation;
  const protocol::PodView view = heard != nullptr ? *heard : protocol::PodView{};
  const auto kills = heard != nullptr ? std::optional(view.oom_kills) : std::nullopt;
  const auto limit = memory_limit_of(pod);
  Row row = {workload,
             cell(order),
             pod.name,
             cell(view.measured),
             cell(pod.cost(cost_key)),
             age_cell(view.age),
             cpu_cell(view.cpu),
             memory_cell(view.memory) + (limit ? "/" + memory_cell(limit) : ""),
             cell(kills),
             pod.is_protected() ? "yes" : "no",
             view.probe.empty() ? "-" : view.probe};
  if (with_holds) row.push_back(hold_cell(pod));
  if (options.output == "wide")
    row.insert(row.end(),
               {pod.ready ? "yes" : "no", pod.node.empty() ? "-" : pod.node, view.error.empty() ? "-" : view.error});
  listing.add(pod.ns, std::move(row),
              {{"namespace", pod.ns},
               {"workload", workload},
               {"order", or_null(order)},
               {"name", pod.name},
               {"node", pod.node},
               {"ready", pod.ready},
               {"measured", or_null(view.measured)},
               {"published", pod.cost(cost_key)},
               {"ageSeconds", view.age ? Json(to_seconds(*view.age)) : Json()},
               {"probe", view.probe},
               {"cpuMillicores", or_null(view.cpu)},
               {"memoryBytes", or_null(view.memory)},
               {"memoryLimitBytes", or_null(limit)},
               {"oomKills", or_null(kills)},
               {"protected", pod.is_protected()},
               {"hold", hold_as_json(pod, view.hold)}});
}

Result<> top_pods(kube::Api& api, const ClusterOptions& options, const std::string& ns, const std::string& object) {
  auto pods = kube::list_active_pods(api, ns, options.selector, options.cost_annotation);
  if (!pods) return tl::make_unexpected(pods.error());
  // A pod's order is among its siblings, so those stay.
  std::set<std::string> owners_named;
  for (const model::Pod& pod : *pods) {
    if (names(object, pod)) owners_named.insert(pod.owner.uid);
  }
  if (!object.empty() && owners_named.empty()) return fail("no running pod is or belongs to {}", object);
  std::erase_if(*pods, [&](const model::Pod& pod) { return !owners_named.contains(pod.owner.uid); });
  Fleet fleet(api);
  const Views views = fleet.read(*pods);
  // Costs are compared within one owner, and in a rollout a Deployment has two.
  std::map<std::pair<std::string, std::string>, std::map<std::string, std::vector<model::Pod>>> workloads;
  for (const model::Pod& pod : *pods) workloads[{pod.ns, workload_label(pod)}][pod.owner.name].push_back(pod);

  Row header = {"WORKLOAD", "ORDER",  "POD",  "MEASURED",  "PUBLISHED", "AGE",
                "CPU",      "MEMORY", "OOMS", "PROTECTED", "PROBE"};
  const bool with_holds = std::any_of(pods->begin(), pods->end(), [](auto& pod) { return pod.state.hold.has_value(); });
  if (with_holds) header.emplace_back("HOLD");
  if (options.output == "wide") header.insert(header.end(), {"READY", "NODE", "ERROR"});
  Listing listing(options, std::move(header), true);
  const auto is_in_charge = [](const auto& owner) { return !owner.second.front().is_handed_over(); };
  for (const auto& [workload, owners] : workloads) {
    for (const auto& [owner, owned] : owners) {
      const std::string& kind = owned.front().owner.kind;
      const bool has_left = owned.front().is_handed_over();
      const std::string label = has_left || std::ranges::count_if(owners, is_in_charge) == 1
                                    ? workload.second
                                    : fmt::format("{}/{}", lower_case(kind), owner);
      int64_t order = 0;
      for (const Ranked& ranked :
           rank_pods(owned, views, fleet.has_gate() && model::traits_of(kind).is_gated(), options.cost_annotation)) {
        const bool is_ordered = !has_left && (goes_by_ordinal(ranked.pod) || !model::traits_of(kind).ignores_costs());
        ++order;
        if (!names(object, ranked.pod)) continue;
        add_pod(listing, ranked.pod, view_of(views, ranked.pod), label,
                is_ordered ? std::optional(order) : std::nullopt, options, with_holds);
      }
    }
  }
  if (!pods->empty()) note_shortfall(fleet);
  return listing
      .sort({{"name", "name"},
             {"cost", "measured"},
             {"published", "published"},
             {"age", "ageSeconds"},
             {"cpu", "cpuMillicores"},
             {"memory", "memoryBytes"},
             {"ooms", "oomKills"}})
      .map([&] { listing.print(nothing_in(ns)); });
}

struct NodeRow {
  int64_t cost = 0, pods = 0, protected_pods = 0;
  std::optional<Millicores> cpu;
  std::optional<Bytes> memory;
};

Result<> top_nodes(kube::Api& api, const ClusterOptions& options, const std::string& only) {
  std::map<std::string, NodeRow> nodes;
  auto list = kube::Query::list(kube::kNodes, "", options.selector);
  list.metadata_only = true;
  auto named = kube::list_each(api, list, [&](const Json& node) {
    if (only.empty() || only == text_at(node, "metadata.name")) nodes[text_at(node, "metadata.name")];
  });
  if (!named && !options.selector.empty()) return named;
  const auto is_shown = [&](const std::string& node) {
    return !node.empty() && (only.empty() || node == only) && (!named || nodes.contains(node));
  };

  auto pods = kube::list_active_pods(api, "", "", options.cost_annotation);
  const auto reported = each_stored_report(api, [&](const std::string& node, const sample::Report& report) {
    if (is_shown(node))
      nodes[node] = {pods ? 0 : report.node.cost, pods ? 0 : report.node.pods, 0, report.node.cpu, report.node.memory};
  });
  if (!pods && !reported) return tl::make_unexpected(pods.error());
  if (!pods) {
    print_note("Warning: showing what the nodes last published, because pods cannot be listed: " + pods.error());
  } else {
    std::erase_if(*pods, [&](const model::Pod& pod) { return !is_shown(pod.node); });
    Fleet fleet(api);
    const Views views = fleet.read(*pods);
    for (const model::Pod& pod : *pods) {
      const protocol::PodView* view = view_of(views, pod);
      NodeRow& row = nodes[pod.node];
      row.cost += view != nullptr && view->measured && !view->foreign ? *view->measured
                                                                      : pod.unmarked_cost(options.cost_annotation);
      row.protected_pods += pod.is_protected() ? 1 : 0;
      ++row.pods;
    }
    note_shortfall(fleet);
  }

  std::vector<std::pair<std::string, NodeRow>> sorted(nodes.begin(), nodes.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](auto& a, auto& b) {
    return std::tie(a.second.cost, a.second.protected_pods, a.second.pods) <
           std::tie(b.second.cost, b.second.protected_pods, b.second.pods);
  });
  Listing listing(options, {"NODE", "COST", "PODS", "PROTECTED", "CPU", "MEMORY"}, false);
  for (const auto& [name, row] : sorted) {
    listing.add(
        "",
        {name, cell(row.cost), cell(row.pods), cell(row.protected_pods), cpu_cell(row.cpu), memory_cell(row.memory)},
        {{"name", name},
         {"cost", row.cost},
         {"pods", row.pods},
         {"protected", row.protected_pods},
         {"cpuMillicores", or_null(row.cpu)},
         {"memoryBytes", or_null(row.memory)}});
  }
  if (!only.empty() && listing.empty()) return fail("there is no node {}", only);
  return listing
      .sort({{"name", "name"}, {"cost", "cost"}, {"pods", "pods"}, {"cpu", "cpuMillicores"}, {"memory", "memoryBytes"}})
      .map([&] { listing.print(nothing_in("")); });
}

}  // namespace

Result<> top(const ClusterOptions& cluster, const TopOptions& options) {
  std::string what = options.what, name = options.name;
  if (const size_t slash = what.find('/'); slash != std::string::npos && name.empty()) {
    const bool is_node = names(what, "Node", what.substr(slash + 1));
    name = is_node ? what.substr(slash + 1) : what;
    what = is_node ? "nodes" : "pods";
  }
  const auto is = [&](std::string_view plural) { return what.size() >= 2 && plural.starts_with(lower_case(what)); };
  if (!is("pods") && !is("containers") && !is("nodes"))
    return fail("top shows pods, containers or nodes, or the pods of TYPE/NAME, not \"{}\"", what);
  return with_cluster(cluster, [&](kube::Api& api) {
    const std::string ns = is("nodes") ? "" : chosen_namespace(cluster);
    const auto show = [&] {
      return is("nodes")  ? top_nodes(api, cluster, name)
             : is("pods") ? top_pods(api, cluster, ns, name)
                          : top_containers(api, cluster, ns, name);
    };
    Result<> shown = show();
    // Once it has worked, a failure may pass.
    while (shown && options.watch && std::fflush(stdout) == 0) {
      kube::pause_for(api.loop(), kWatchInterval);
      const bool clears = isatty(STDOUT_FILENO) != 0 && !is_data(cluster.output);
      fmt::print("{}", clears ? "\x1b[H\x1b[2J" : cluster.output == "yaml" ? "---\n" : "\n");
      if (const Result<> again = show(); !again) print_note("Warning: " + again.error());
    }
    return shown;
  });
}

}  // namespace podcost::cli
