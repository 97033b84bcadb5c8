#include "agent/cli/sizing.h"

#include "agent/base/json.h"
#include "agent/cli/output.h"
#include "agent/cli/reports.h"
#include "agent/kube/requests.h"

namespace podcost::cli {
namespace {

using Key = std::array<std::string, 3>;  // namespace, kind and name

// Which workload a controller belongs to, and what its pods are like.
class Catalogue {
 public:
  void add(kube::Template found) {
    const Key key{found.ns, found.kind, found.name};
    const bool is_revision = found.kind == "ReplicaSet" || found.controller.kind == "CronJob";
    if (is_revision && !found.controller.kind.empty()) {
      parents_[key] = {found.ns, found.controller.kind, found.controller.name};
    } else {
      specs_[key] = std::move(found);
    }
  }

  // After the templates, and newest last.
  void add(const model::Pod& pod) {
    const Key key = parents_
                        .try_emplace({pod.ns, pod.owner.kind, pod.owner.name},
                                     Key{pod.ns, model::workload_kind(pod), model::workload_name(pod)})
                        .first->second;
    kube::Template& spec = specs_[key];
    if (!spec.api_version.empty()) return;
    spec = {.kind = key[1],
            .ns = key[0],
            .name = key[2],
            .replicas = spec.replicas + 1,
            .labels = pod.labels,
            .containers = pod.containers};
  }

  // A ReplicaSet or Job that has been deleted is told by its name.
  Key workload_of(const sample::Workload& owner) const {
    Key key{owner.ns, owner.kind, owner.name};
    if (parents_.contains(key)) return parents_.at(key);
    if (specs_.contains(key) || (owner.kind != "ReplicaSet" && owner.kind != "Job")) return key;
    Key guess{owner.ns, owner.kind == "Job" ? "CronJob" : "Deployment", owner.name.substr(0, owner.name.rfind('-'))};
    return specs_.contains(guess) ? guess : key;
  }

  kube::Template spec_of(const Key& key) const {
    return specs_.contains(key) ? specs_.at(key) : kube::Template{.kind = key[1], .ns = key[0], .name = key[2]};
  }

 private:
  std::map<Key, Key> parents_;
  std::map<Key, kube::Template> specs_;
};

// `error` gets the first reason why some templates are missing.
Result<Catalogue> read_catalogue(kube::Api& api, const ClusterOptions& options, const std::string& ns,
                                 std::string& error) {
  auto pods = kube::list_active_pods(api, ns, options.selector, options.cost_annotation);
  if (!pods) return tl::make_unexpected(pods.error());
  Catalogue catalogue;
  for (const kube::TemplateKind& kind : kube::template_kinds()) {
    const auto listed = kube::list_each(api, kube::Query::list(kind.kind, ns), [&](const Json& object) {
      catalogue.add(kube::decode_template(kind, object));
    });
    if (!listed && error.empty()) error = listed.error();
  }
  std::sort(pods->begin(), pods->end(), [](auto& a, auto& b) { return a.created < b.created; });
  for (const model::Pod& pod : *pods) catalogue.add(pod);
  return catalogue;
}

struct Gathered {
  recommend::History history;
  std::map<std::string, int64_t> kills;
  std::map<std::string, std::vector<sample::DailyUsage>> days;
};

SizedWorkload sum_up(kube::Template spec, const Gathered& gathered, WallTime now) {
  SizedWorkload workload{std::move(spec)};
  for (const auto& [name, history] : gathered.history.containers())
    workload.containers[name] = {history, history, gathered.kills.at(name)};
  for (const auto& [name, nodes] : gathered.days)
    workload.containers[name].whole = recommend::with_days(workload.containers[name].recent, nodes, now);
  for (const model::Container& container : workload.spec.containers) {
    if (SizedContainer* sized = find_in(workload.containers, container.name)) sized->present = container.sizes;
  }
  return workload;
}

}  // namespace

Result<std::vector<SizedWorkload>> gather_sizes(kube::Api& api, const ClusterOptions& options, const std::string& ns) {
  std::string error;
  const auto catalogue = read_catalogue(api, options, ns, error);
  if (!catalogue) return tl::make_unexpected(catalogue.error());
  const auto selector = model::Selector::parse(options.selector);
  if (!selector) return fail("cannot read the selector \"{}\"", options.selector);
  const WallTime now = wall_now();
  std::map<Key, Gathered> found;
  const auto listed = each_report(api, ns, [&](const std::string& /*node*/, const sample::Report& report) {
    for (const sample::WorkloadUsage& entry : report.workloads) {
      if (!ns.empty() && entry.workload.ns != ns) continue;
      Gathered& gathered = found[catalogue->workload_of(entry.workload)];
      gathered.history.merge(report.epoch, entry, now);
      gathered.kills[entry.workload.container] += entry.oom_kills;
    }
    for (const auto& [of, usage] : report.daily) {
      if (ns.empty() || of.ns == ns) found[catalogue->workload_of(of)].days[of.container].push_back(usage);
    }
  });
  if (!listed) return tl::make_unexpected(listed.error());
  if (!error.empty()) print_note("Warning: showing pods' sizes where templates cannot be read: " + error);

  std::vector<SizedWorkload> workloads;
  for (const auto& [key, gathered] : found) {
    kube::Template spec = catalogue->spec_of(key);
    // One that has gone has no labels that a selector could match.
    if (options.selector.empty() || (!spec.containers.empty() && selector->matches(spec.labels)))
      workloads.push_back(sum_up(std::move(spec), gathered, now));
  }
  return workloads;
}

}  // namespace podcost::cli
