// Caches and indexes every pod in the cluster, from one watch.
#pragma once

#include <set>
#include <unordered_map>

#include "agent/kube/informer.h"
#include "agent/model/objects.h"
#include "agent/model/selector.h"

namespace podcost::hub {

// The pointers that it returns are good until the loop next runs.
class PodCache {
 public:
  // `changed` gets each pod that comes, changes or goes. One that has gone is not active.
  PodCache(kube::Api& api, const std::string& cost_key, std::function<void(const model::Pod&)> changed);

  bool has_listed() const { return informer_.has_listed(); }
  bool in_sync() const { return informer_.in_sync(); }
  size_t size() const { return pods_.size(); }

  // Null if there is none.
  const model::Pod* find(const std::string& uid) const;
  const model::Pod* find(const std::string& ns, const std::string& name) const;

  // These leave out pods that have finished or are being deleted.
  std::vector<const model::Pod*> owned_by(const std::string& owner_uid) const { return active(by_owner_, owner_uid); }
  std::vector<const model::Pod*> in_namespace(const std::string& ns) const;
  std::vector<const model::Pod*> selected(const std::string& ns, const model::Selector& selector) const;
  std::vector<const model::Pod*> held() const { return {held_.begin(), held_.end()}; }
  void each(const std::function<void(const model::Pod&)>& visit) const {
    for (const auto& [uid, pod] : pods_) visit(pod);
  }
  // The names of the metrics that pods' annotations define.
  std::set<std::string> metric_names() const;

 private:
  using Index = std::unordered_map<std::string, std::set<const model::Pod*>>;
  static std::vector<const model::Pod*> active(const Index& index, const std::string& key);
  void add(const std::string& uid, model::Pod fresh);
  std::optional<model::Pod> remove(const std::string& uid);

  std::function<void(const model::Pod&)> changed_;
  std::unordered_map<std::string, model::Pod> pods_;
  Index by_owner_, by_label_;
  std::unordered_map<std::string, std::map<std::string_view, const model::Pod*>> by_namespace_;  // and by name
  std::set<const model::Pod*> held_;
  kube::Informer<model::Pod> informer_;
};

}  // namespace podcost::hub
