// Watches the cluster's PodCostPolicies, and also the namespaces' labels while some policy selects by them.
#pragma once

#include "agent/kube/informer.h"
#include "agent/model/objects.h"

namespace podcost::kube {

class Policies {
 public:
  // `changed` runs whenever a different policy may apply to some pod.
  Policies(Api& api, Duration watch_timeout, std::function<void()> changed);

  // Whether policy_for() can be trusted yet. Before that, a pod would seem to have no policy and lose its annotations.
  bool known() const;
  bool has_listed() const { return policy_informer_.has_listed(); }
  // Why the watches fail. Empty if they work.
  const std::string& trouble() const {
    return namespace_informer_ && policy_informer_.trouble().empty() ? namespace_informer_->trouble()
                                                                     : policy_informer_.trouble();
  }
  const model::Policy* policy_for(const model::Pod& pod) const;

 private:
  void note_change();
  void namespace_changed(const std::string& uid, const model::Namespace& ns);
  void namespace_deleted(const std::string& uid);
  void settle();

  Api& api_;
  Duration watch_timeout_;
  std::function<void()> changed_;
  net::Timer settle_;
  std::map<std::string, model::Policy> policies_;       // by UID
  std::map<std::string, std::string> namespace_names_;  // by UID
  std::map<std::string, StringMap> namespace_labels_;
  Informer<model::Policy> policy_informer_;
  std::optional<Informer<model::Namespace>> namespace_informer_;
};

}  // namespace podcost::kube
