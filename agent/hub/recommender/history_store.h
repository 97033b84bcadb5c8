// Loads and saves one VerticalPodAutoscaler's usage history, in a ConfigMap in podcost's namespace.
#pragma once

#include "agent/kube/api.h"
#include "agent/model/autoscalers.h"
#include "agent/recommend/history_keeper.h"

namespace podcost::hub {

class HistoryStore {
 public:
  // `vpa` must outlive it, and keep its target.
  HistoryStore(kube::Api& api, const model::Vpa& vpa, Duration interval) : api_(api), vpa_(vpa), keeper_(interval) {}

  // Null until the history has been loaded. The first call starts the loading.
  recommend::History* get(Instant now);
  void save_if_due(bool advice_changed, Instant now);

  static void remove(kube::Api& api, const net::Lifetime& caller, const std::string& vpa_uid);
  // Removes the histories of autoscalers that no longer exist.
  static void sweep(kube::Api& api, const net::Lifetime& caller,
                    const std::function<bool(const std::string& vpa_uid)>& exists, const std::string& page = "");

 private:
  void loaded(const kube::Reply& reply);
  void saved(const kube::Reply& reply);

  kube::Api& api_;
  const model::Vpa& vpa_;
  recommend::HistoryKeeper keeper_;
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
