// Looks after holds between one refusal and the next: renews those that are still wanted, releases the others, finds
// an idle pod to go in a held one's stead, and keeps the controller trying while an agent cannot.
#pragma once

#include "agent/hub/agents.h"
#include "agent/hub/hold/rooms.h"
#include "agent/scaledown/grants.h"

namespace podcost::hub {

// An agent's restart or upgrade takes far less. After that its pods are not held.
inline constexpr Duration kAgentPatience = 1min;

class Upkeep {
 public:
  Upkeep(net::Loop& loop, const Options& options, const PodCache& pods, Agents& agents, Rooms& rooms,
         scaledown::Grants& grants);

  void renew(const std::vector<const model::Pod*>& pods);
  void release(const model::Pod& pod);
  // What keeps a draining pod the victim, if its owner reads costs.
  std::optional<cost::Cost> mark_for(const model::Pod& pod) const;

 private:
  // A ReplicaSet or a ReplicationController with held pods.
  struct Owner {
    std::optional<int64_t> replicas;
    size_t pods = 0;  // as it was last read
    Instant read_at = kLongAgo;
    Instant renewed_at = kLongAgo;
    bool reading = false;
    int probes = 0;  // under way
    std::set<std::string> idle;
    std::map<std::string, Instant> marked_at;
  };

  void tick();
  void read(Owner& owner, const std::vector<const model::Pod*>& held);
  void reconcile(const std::string& owner_uid, const std::set<std::string>& held, const Rooms::Found& found);
  void seek_idle(const std::string& owner_uid, Owner& owner);
  void mark_idle(const std::string& owner_uid, Owner& owner);
  void pay_debt(const model::Pod& pod, WallTime since);
  void nudge(const model::Pod& pod);
  void send(const std::string& node, const char* route, protocol::Order order);

  const Options& options_;
  const PodCache& pods_;
  Agents& agents_;
  Rooms& rooms_;
  scaledown::Grants& grants_;
  std::map<std::string, Owner> owners_;       // by UID
  std::map<std::string, Instant> nudged_at_;  // by owner
  net::Timer timer_;
};

}  // namespace podcost::hub
