#include "agent/hub/hold/rooms.h"

#include "agent/base/log.h"
#include "agent/kube/discovery.h"
#include "agent/kube/workload_codec.h"

namespace podcost::hub {
namespace {

using Asker = scaledown::Room::Asker;

// It must leave the webhook time to ask the agent.
constexpr Duration kReadTimeout = 1500ms;

}  // namespace

std::vector<const model::Pod*> Rooms::Found::pods(const PodCache& cache) const {
  return selector ? cache.selected(ns, *selector) : cache.owned_by(owner_uid);
}

Rooms::Found Rooms::guessed(Found found) const {
  const auto pods = found.pods(pods_);
  found.was_read = false;
  found.room.kept = std::count_if(pods.begin(), pods.end(),
                                  [&](auto* pod) { return pod->ready || found.room.asker != Asker::evictor; }) -
                    1;
  return found;
}

void Rooms::read(const model::Pod& pod, bool evicted, const OnFound& done) {
  const model::Owner& owner = pod.owner;
  Found found{.room = {Asker::other_controller}, .ns = pod.ns, .owner_uid = owner.uid};
  if (evicted) return read_budget(pod, found, done);
  // It asks only for the ordinals that have to go.
  if (owner.kind == "StatefulSet") return done(found);
  if (model::is_gated(owner.kind)) {
    found.room.asker = Asker::replica_set;
    return read_scale(owner.kind == "ReplicaSet" ? kube::kReplicaSets : kube::kReplicationControllers, owner.name,
                      found, done);
  }
  if (owner.kind == "DaemonSet" && owner.api_version.starts_with("apps/")) {
    found.room.asker = Asker::daemon_set;
    return get(kube::Query::get(kube::kDaemonSets, pod.ns, owner.name),
               [this, found, done](const kube::Reply& reply) mutable {
                 found.room.kept = kube::decode_kept_daemons(reply.body);
                 done(reply.ok() ? found : guessed(found));
               });
  }
  get(kube::discover(owner.api_version.empty() ? "v1" : owner.api_version),
      [this, owner, found, done](const kube::Reply& reply) {
        for (const kube::ApiResource& resource : kube::decode_resources(reply.body)) {
          if (resource.kind_name == owner.kind && resource.has_scale)
            return read_scale(resource.kind, owner.name, found, done);
        }
        done(guessed(found));
      });
}

void Rooms::read_scale(const kube::Kind& kind, const std::string& name, Found found, const OnFound& done) {
  kube::Query query{"get", "scale", kind.path(found.ns, name) + "/scale"};
  get(std::move(query), [this, found = std::move(found), done](const kube::Reply& reply) mutable {
    // An owner that has gone wants nothing more deleted.
    found.room.kept = reply.ok() ? kube::decode_replicas(reply.body) : INT32_MAX;
    done(reply.ok() || reply.status == 404 ? found : guessed(found));
  });
}

void Rooms::read_budget(const model::Pod& pod, Found found, const OnFound& done) {
  found.room.asker = Asker::evictor;
  get(kube::Query::list(kube::kDisruptionBudgets, pod.ns),
      [this, labels = pod.labels, found = std::move(found), done](const kube::Reply& reply) mutable {
        if (!reply.ok()) return done(guessed(found));
        for (const kube::DisruptionBudget& budget : kube::decode_disruption_budgets(reply.body)) {
          if (!budget.pods.matches(labels)) continue;
          found.is_refused_anyway = found.selector.has_value();  // the API server evicts no pod that has two budgets
          found.selector = budget.pods;
          found.room = {Asker::evictor, budget.is_current ? budget.healthy : INT32_MAX, budget.unready_may_go};
        }
        done(found);
      });
}

void Rooms::get(kube::Query query, kube::OnReply done) {
  query.urgent = true;
  query.timeout = kReadTimeout;
  const auto [entry, is_first] = readings_.try_emplace(query.path, Reading{query});
  entry->second.next.push_back(std::move(done));
  if (is_first) send(query.path);
}

void Rooms::send(const std::string& path) {
  Reading& reading = readings_.at(path);
  api_.send(lifetime_, reading.query, [this, path, askers = std::exchange(reading.next, {})](const kube::Reply& reply) {
    if (!reply.ok() && reply.status != 404)
      log::complain("room", "cannot learn how many pods may drain, so one does at a time: " + reply.error);
    readings_.at(path).next.empty() ? void(readings_.erase(path)) : send(path);
    for (const kube::OnReply& done : askers) done(reply);
  });
}

}  // namespace podcost::hub
