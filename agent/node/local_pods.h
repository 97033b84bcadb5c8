// The pods on this node, each with its settings. Only the Agent changes them; every other part keeps its own state by
// UID.
#pragma once

#include "agent/kube/pod_store.h"
#include "agent/settings/settings.h"

namespace podcost::node {

struct LocalPod {
  const model::Pod& pod;  // with the agent's own writes, even where the watch is behind them
  settings::Settings settings;
  bool resolved = false;  // the settings are known
  bool lost_its_ip = false;
  uint64_t address_order = 0;  // rises with each IP that a pod is seen to get
};

// A reference to a LocalPod stays valid until the pod is erased.
class LocalPods {
 public:
  using ByUid = std::map<std::string, LocalPod>;  // by UID

  const ByUid& all() const { return by_uid_; }
  const LocalPod* find(const std::string& uid) const;

  // `listed` means that the pod comes from a list, which does not show in what order pods got their IPs.
  const LocalPod& watched(model::Pod pod, bool listed, Instant now);
  void resolved(const std::string& uid, settings::Settings settings);
  void annotated(const model::Pod& reply, Instant now) { store_.annotated(reply, now); }
  void resized(const model::Pod& reply, Instant now) { store_.resized(reply, now); }
  void ending(const std::string& uid, const std::optional<model::Pod>& last) { store_.ending(uid, last); }
  void erase(const std::string& uid);

  bool finds_watch_stuck(Instant now) { return store_.finds_watch_stuck(now); }

 private:
  void settle_addresses();

  kube::PodStore store_;
  ByUid by_uid_;
  uint64_t addresses_seen_ = 0;
};

}  // namespace podcost::node
