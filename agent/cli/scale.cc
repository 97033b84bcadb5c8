// `podcost scale`.
#include <set>

#include "agent/base/json.h"
#include "agent/cli/arranging.h"
#include "agent/cli/kubectl.h"
#include "agent/cli/output.h"
#include "agent/cli/scalable.h"
#include "agent/cli/victims.h"
#include "agent/kube/requests.h"

namespace podcost::cli {
namespace {

class Scaling {
 public:
  Scaling(kube::Api& api, const ClusterOptions& cluster, const ScaleOptions& options, Scalable object)
      : api_(api), cluster_(cluster), options_(options), object_(std::move(object)), from_(object_.replicas) {}

  Result<> run() {
    if (auto met = check_preconditions(); !met) return met;
    if (options_.replicas < from_) prepare();
    if (!options_.dry_run) {
      if (auto scaled = apply(); !scaled) return scaled;
      if (!victims_.empty()) await_victims();
    }
    print();
    return {};
  }

 private:
  Result<> check_preconditions() const {
    if (options_.current_replicas >= 0 && options_.current_replicas != object_.replicas) {
      return fail("Expected replicas to be {}, was {}", options_.current_replicas, object_.replicas);
    }
    if (!options_.resource_version.empty() && options_.resource_version != object_.version) {
      return fail("Expected resourceVersion to be {}, was {}", options_.resource_version, object_.version);
    }
    return {};
  }

  // A StatefulSet goes by ordinals, whichever of its pods exist at the moment.
  size_t count_victims(const std::vector<model::Pod>& pods) const {
    if (pods.empty() || !goes_by_ordinal(pods.front()))
      return std::max<ptrdiff_t>(0, std::ssize(pods) - options_.replicas);
    const model::Pod& any = pods.front();
    const kube::Reply owner = api_.call(kube::Query::get({"/apis/apps/v1", "statefulsets"}, any.ns, any.owner.name));
    const int64_t end = integer_at(parse_json(owner.body), "spec.ordinals.start") + options_.replicas;
    return std::count_if(pods.begin(), pods.end(), [&](const model::Pod& pod) {
      return std::strtol(pod.name.c_str() + pod.name.rfind('-') + 1, nullptr, 10) >= end;
    });
  }

  void prepare() {
    auto pods = pods_of(api_, object_, cluster_.cost_annotation);
    if (!pods) return print_note("Warning: costs are not refreshed, because " + pods.error());
    std::erase_if(*pods, [](const model::Pod& pod) { return pod.is_handed_over(); });
    const size_t count = count_victims(*pods);
    if (count == 0) return;
    const std::string& kind = pods->front().owner.kind;
    const bool one_owner =
        std::all_of(pods->begin(), pods->end(), [&](auto& pod) { return pod.owner.uid == pods->front().owner.uid; });

    Fleet& fleet = fleet_.emplace(api_);
    const Result<Views> fresh = fleet.refresh(*pods);
    const Views views = fresh ? *fresh : fleet.read(*pods);
    ranked_ = rank_pods(*pods, views, fresh || (fleet.has_gate() && model::traits_of(kind).is_gated()),
                        cluster_.cost_annotation);
    if (!fresh || fleet.shortfall().empty()) ties_ = ties_at_cut(ranked_, count);
    if (fresh && one_owner && model::traits_of(kind).reads_costs()) {
      put_first(arrange(api_, fleet, *pods, views, count, cluster_.cost_annotation, options_.dry_run));
    } else if (fresh && !options_.dry_run && !goes_by_ordinal(pods->front()) && count < pods->size()) {
      publish_true_costs(api_, fleet, *pods, views);
    }
    victims_.assign(ranked_.begin(), ranked_.begin() + static_cast<ptrdiff_t>(count));

    if (!fresh) {
      print_note("Warning: costs are not refreshed, so the published ones decide, because " + fresh.error());
    } else if (!fleet.shortfall().empty()) {
      print_note("Warning: not all costs are refreshed, because " + fleet.shortfall());
    }
    if (!one_owner && kind == "ReplicaSet")
      print_note(
          "Warning: a rollout is under way; costs choose the pods within each ReplicaSet, and Kubernetes how many each "
          "loses");
    for (const Ranked& victim : victims_) {
      if (!goes_by_ordinal(pods->front()) || victim.truth <= 0) continue;
      print_note(fmt::format(
          "Warning: {} is busy, with cost {}, but a StatefulSet removes its highest ordinals whatever they cost",
          victim.pod.name, victim.truth));
    }
  }

  void put_first(const std::vector<std::string>& uids) {
    std::map<std::string, ptrdiff_t> places;
    for (const std::string& uid : uids) places.emplace(uid, std::ssize(places) - std::ssize(uids));
    std::stable_sort(ranked_.begin(), ranked_.end(),
                     [&](const Ranked& a, const Ranked& b) { return places[a.pod.uid] < places[b.pod.uid]; });
  }

  Result<> apply() {
    const bool guarded = options_.current_replicas >= 0 || !options_.resource_version.empty();
    for (int attempts = 10;; --attempts) {
      const kube::Reply reply = set_replicas(api_, object_, options_.replicas, guarded);
      if (reply.ok()) return {};
      if (reply.status != 409 || attempts == 0) return tl::make_unexpected(reply.error);
      // A change of status conflicts too, and leaves the preconditions standing.
      auto again = read_scalable(api_, object_.resource, object_.ns, object_.name);
      if (!again) return tl::make_unexpected(again.error());
      object_ = std::move(*again);
      if (auto met = check_preconditions(); !met) return met;
    }
  }

  // Speaks once of each of its pods that is held. Returns whether any is held in place, and so is waited for.
  bool note_holds(std::vector<model::Pod> pods) {
    std::erase_if(pods, [&](const model::Pod& pod) {
      return !pod.state.hold || std::ranges::none_of(ranked_, [&](auto& ranked) { return ranked.pod.uid == pod.uid; });
    });
    const bool any = std::ranges::any_of(pods, [](auto& pod) { return !pod.is_handed_over(); });
    std::erase_if(pods, [&](const model::Pod& pod) { return held_until_.contains(pod.uid); });
    const Views views = fleet_->read(pods);
    for (const model::Pod& pod : pods) {
      const protocol::PodView* view = view_of(views, pod);
      const auto hold = view != nullptr ? view->hold : std::nullopt;
      held_until_[pod.uid] = hold ? std::optional(hold->until) : pod.state.hold->until;
      print_note(fmt::format("{} {}: {}", pod.is_handed_over() ? "Handed over" : "Waiting for", pod.name,
                             describe_hold(pod, hold)));
    }
    return any;
  }

  // Replaces the prediction with what happened.
  void await_victims() {
    const size_t expected = victims_.size();
    std::vector<Ranked> candidates = goes_by_ordinal(ranked_.front().pod) ? victims_ : ranked_;
    Instant deadline = Clock::now() + options_.timeout;
    victims_.clear();
    for (Duration pause = 100ms; victims_.size() < expected && Clock::now() < deadline;
         pause = std::min<Duration>(2 * pause, 1s)) {
      kube::pause_for(api_.loop(), pause);
      const auto left = pods_of(api_, object_, cluster_.cost_annotation);
      if (!left) continue;
      std::set<std::string> staying;
      for (const model::Pod& pod : *left) {
        if (!pod.is_handed_over()) staying.insert(pod.uid);
      }
      // Every hold ends by itself, so the time-out is only for a controller that does nothing.
      if (note_holds(*left)) deadline = Clock::now() + options_.timeout;
      for (Ranked& ranked : candidates) {
        const auto* until = find_in(held_until_, ranked.pod.uid);
        if (until != nullptr && !staying.contains(ranked.pod.uid) && wall_now() < *until)
          ranked.truth = 0;  // it has finished its work, or has been handed over to do so
      }
      victims_ = candidates;
      std::erase_if(victims_, [&](const Ranked& ranked) { return staying.contains(ranked.pod.uid); });
    }
    if (victims_.size() >= expected) return;
    print_note(fmt::format("Warning: {} of {} pods have not begun to go after {}", expected - victims_.size(), expected,
                           format_duration(options_.timeout)));
  }

  void print() const {
    int64_t lost = 0;
    Json victims = Json::array();
    std::vector<Row> rows = {{options_.dry_run ? "WOULD GO" : "WENT", "COST", "READY", "NODE"}};
    for (const Ranked& victim : victims_) {
      lost += victim.truth;
      victims.push_back(
          {{"name", victim.pod.name}, {"cost", victim.truth}, {"ready", victim.pod.ready}, {"node", victim.pod.node}});
      rows.push_back({victim.pod.name, cell(victim.truth), victim.pod.ready ? "yes" : "no",
                      victim.pod.node.empty() ? "-" : victim.pod.node});
    }
    if (is_data(cluster_.output)) {
      return print_data(cluster_.output, {{"object", object_.title()},
                                          {"from", from_},
                                          {"to", options_.replicas},
                                          {"dryRun", options_.dry_run},
                                          {"victims", victims},
                                          {"ties", ties_},
                                          {"costLost", lost}});
    }
    print_line(fmt::format("{} scaled from {} to {}{}", object_.title(), from_, options_.replicas,
                           options_.dry_run ? " (dry run)" : ""));
    if (victims_.empty()) return;
    print_table(rows);
    if (!ties_.empty() && options_.dry_run)
      print_line(fmt::format("Tied at the cut, so any of these may go: {}", join(ties_, ", ")));
    print_line(fmt::format("Cost lost: {}", lost));
  }

  kube::Api& api_;
  const ClusterOptions& cluster_;
  const ScaleOptions& options_;
  Scalable object_;
  int64_t from_;
  std::vector<Ranked> ranked_, victims_;
  std::vector<std::string> ties_;
  std::optional<Fleet> fleet_;
  std::map<std::string, std::optional<WallTime>> held_until_;  // by UID
};

Result<> scale_objects(kube::Api& api, const ClusterOptions& cluster, const ScaleOptions& options,
                       const std::vector<std::string>& parts) {
  const auto resource = find_resource(api, parts[0]);
  if (!resource) return tl::make_unexpected(resource.error());
  const std::string ns = resource->namespaced ? chosen_namespace(cluster) : "";
  std::vector<std::string> names(parts.begin() + 1, parts.end());
  Result<> done;
  if (names.empty()) {
    done = kube::list_each(api, kube::Query::list(resource->kind, ns, cluster.selector),
                           [&](const Json& object) { names.push_back(text_at(object, "metadata.name")); });
    if (done && names.empty()) return fail("no {} match {}", resource->kind.plural, cluster.selector);
  }
  for (const std::string& name : names) {
    if (!done) break;
    done = read_scalable(api, *resource, ns, name).and_then([&](Scalable object) {
      return Scaling(api, cluster, options, std::move(object)).run();
    });
  }
  return done;
}

}  // namespace

Result<> scale(const ClusterOptions& cluster, const ScaleOptions& options) {
  const auto parts = split(options.name.empty() ? options.object : options.object + "/" + options.name, '/');
  if (parts.size() != (cluster.selector.empty() ? 2 : 1)) {
    return fail("expected TYPE/NAME, as in deployment/web, or a TYPE alone with -l, not \"{}\"", options.object);
  }
  return with_cluster(cluster, [&](kube::Api& api) { return scale_objects(api, cluster, options, parts); });
}

}  // namespace podcost::cli
