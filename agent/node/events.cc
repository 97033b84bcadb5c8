#include "agent/node/events.h"

#include "agent/base/log.h"
#include "agent/kube/workload_codec.h"
#include "agent/kube/writes.h"

namespace podcost::node {

void Events::record(const model::Pod& pod, model::Event event) {
  model::Subject subject = model::subject_of(pod);
  if (!queue_.is_new(subject, event)) return;
  log::write(event.warning ? log::Level::warn : log::Level::info,
             fmt::format("{}: {}: {}", pod.key(), event.reason, event.message));
  if (!options_.dry_run) queue_.add(std::move(subject), std::move(event), wall_now(), Clock::now());
}

void Events::record_unlogged(const model::Pod& pod, model::Event event) {
  model::Subject subject = model::subject_of(pod);
  if (queue_.is_new(subject, event) && !options_.dry_run)
    queue_.add(std::move(subject), std::move(event), wall_now(), Clock::now());
}

void Events::record_on_workload(const model::Pod& pod, model::Event event) {
  const model::Owner& owner = pod.owner;
  model::Subject subject = owner.kind == "Pod"
                               ? model::subject_of(pod)
                               : model::Subject{owner.api_version, owner.kind, pod.ns, owner.name, owner.uid};
  if (!options_.dry_run) queue_.add(std::move(subject), std::move(event), wall_now(), Clock::now());
}

void Events::add_writes(cost::WriteRound& round) {
  round.add_events(queue_, [this](cost::EventQueue::Waiting waiting) { send_to_parent(std::move(waiting)); });
}

void Events::send_losses() {
  for (const auto& [number, waiting] : std::map(queue_.waiting())) {
    if (cost::reports_lost_work(waiting.event)) send_to_parent(queue_.take(number));
  }
}

// kubectl describe finds Events by UID, and only a ReplicaSet knows its Deployment's.
void Events::send_to_parent(cost::EventQueue::Waiting waiting) {
  if (waiting.subject.kind != "ReplicaSet") return send(waiting);
  auto query = kube::Query::get(kube::kReplicaSets, waiting.subject.ns, waiting.subject.name);
  query.metadata_only = true;
  ++requests_;
  api_.send(lifetime_, std::move(query), [this, waiting = std::move(waiting)](const kube::Reply& reply) {
    --requests_;
    cost::EventQueue::Waiting addressed = waiting;
    if (const model::Owner parent = kube::decode_parent(reply.body); !parent.uid.empty())
      addressed.subject = {parent.api_version, parent.kind, waiting.subject.ns, parent.name, parent.uid};
    send(addressed);
  });
}

void Events::send(const cost::EventQueue::Waiting& waiting) {
  ++requests_;
  api_.send(lifetime_, kube::record(waiting.subject, waiting.whole_event(), options_.node_name, waiting.time),
            [this, waiting](const kube::Reply& reply) {
              --requests_;
              if (reply.transient()) return queue_.add(waiting);
              if (kube::is_recorded(reply)) return;
              queue_.count_as_dropped();
              log::complain("event", "cannot create an Event: " + reply.error);
            });
}

}  // namespace podcost::node
