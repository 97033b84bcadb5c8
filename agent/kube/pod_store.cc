#include "agent/kube/pod_store.h"

#include <algorithm>

namespace podcost::kube {

const model::Pod& PodStore::watched(model::Pod fresh, Instant now) {
  Entry& entry = entries_[fresh.uid];
  if (entry.annotations.is_ahead_of(fresh.version, now)) {
    fresh.annotations = std::move(entry.pod.annotations);
    fresh.state = std::move(entry.pod.state);
    fresh.owner = std::move(entry.pod.owner);
  }
  if (entry.sizes.is_ahead_of(fresh.version, now)) {
    for (model::Container& container : fresh.containers) {
      if (const model::Container* resized = entry.pod.container(container.name)) container.sizes = resized->sizes;
    }
  }
  return entry.pod = std::move(fresh);
}

// Replies can overtake each other, and the watch can overtake both.
void PodStore::annotated(const model::Pod& reply, Instant now) {
  const auto found = entries_.find(reply.uid);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (reply.version <= entry.pod.version || entry.annotations.is_ahead_of(reply.version, now)) return;
  entry.annotations = {reply.version, now};
  entry.pod.annotations = reply.annotations;
  entry.pod.state = reply.state;
  entry.pod.owner = reply.owner;
}

void PodStore::resized(const model::Pod& reply, Instant now) {
  const auto found = entries_.find(reply.uid);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (reply.version <= entry.pod.version || entry.sizes.is_ahead_of(reply.version, now)) return;
  entry.sizes = {reply.version, now};
  entry.pod.containers = reply.containers;
  entry.pod.resize_obstacle.clear();
}

void PodStore::ending(const std::string& uid, const std::optional<model::Pod>& last) {
  model::Pod& pod = entries_.at(uid).pod;
  pod.deleting = true;
  if (!last) return;
  pod.containers = last->containers;
  pod.disruption = last->disruption;
}

bool PodStore::finds_watch_stuck(Instant now) {
  bool stuck = false;
  for (auto& [uid, entry] : entries_) {
    for (OwnWrite* write : {&entry.annotations, &entry.sizes}) {
      if (write->version <= entry.pod.version || now - write->time < kLongestLag) continue;
      stuck = true;
      *write = {};
    }
  }
  return stuck;
}

}  // namespace podcost::kube
