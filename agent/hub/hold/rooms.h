// Reads how many of a workload's pods must keep working: from its owner, or from its disruption budget.
#pragma once

#include "agent/hub/pod_cache.h"
#include "agent/scaledown/places.h"

namespace podcost::hub {

class Rooms {
 public:
  struct Found {
    scaledown::Room room;
    bool was_read = true;  // or the room is a guess: one pod at a time
    bool is_refused_anyway = false;
    std::string ns, owner_uid;
    std::optional<model::Selector> selector;  // a budget's

    // The pods that share the room.
    std::vector<const model::Pod*> pods(const PodCache& cache) const;
  };
  using OnFound = std::function<void(const Found&)>;

  Rooms(kube::Api& api, const PodCache& pods) : api_(api), pods_(pods) {}

  // By a request that starts after this call, so that it is no older than what the asker saw.
  void read(const model::Pod& pod, bool evicted, const OnFound& done);

 private:
  struct Reading {
    kube::Query query;
    std::vector<kube::OnReply> next;  // those who came while a request was under way
  };
  void read_budget(const model::Pod& pod, Found found, const OnFound& done);
  void read_scale(const kube::Kind& kind, const std::string& name, Found found, const OnFound& done);
  Found guessed(Found found) const;
  void get(kube::Query query, kube::OnReply done);
  void send(const std::string& path);

  kube::Api& api_;
  const PodCache& pods_;
  std::map<std::string, Reading> readings_;  // by path
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
