#include "agent/hub/recommender/history_store.h"

#include "agent/base/log.h"
#include "agent/kube/history_codec.h"
#include "agent/kube/usage_requests.h"

namespace podcost::hub {

recommend::History* HistoryStore::get(Instant now) {
  if (keeper_.begin_read(now)) {
    api_.send(lifetime_, kube::Query::get(kube::kConfigMaps, api_.own_namespace(), kube::history_name(vpa_.uid)),
              [this](const kube::Reply& reply) { loaded(reply); });
  }
  return keeper_.history();
}

void HistoryStore::loaded(const kube::Reply& reply) {
  if (!reply.ok() && reply.status != 404)
    log::complain("history", fmt::format("cannot read the history of {}/{}: {}", vpa_.ns, vpa_.name, reply.error));
  if (const auto flaw = keeper_.read(kube::answer_in(reply), kube::history_in(reply, vpa_.target), Clock::now())) {
    log::warn(
        "ConfigMap {} is left as it is, and {}/{} starts afresh in memory: {}; delete it to have history stored again",
        kube::history_name(vpa_.uid), vpa_.ns, vpa_.name, *flaw);
  }
}

void HistoryStore::save_if_due(bool advice_changed, Instant now) {
  if (!keeper_.write_is_due(advice_changed, now)) return;
  const std::string text = kube::encode_history(*keeper_.history());
  if (!keeper_.begin_write(stable_hash(text), now)) return;
  api_.send(lifetime_, kube::write_history(api_.own_namespace(), vpa_, text, keeper_.version()),
            [this](const kube::Reply& reply) { saved(reply); });
}

void HistoryStore::saved(const kube::Reply& reply) {
  if (!reply.ok() && reply.status != 404 && reply.status != 409)
    log::complain("history", fmt::format("cannot store the history of {}/{}: {}", vpa_.ns, vpa_.name, reply.error));
  keeper_.written(kube::answer_in(reply), kube::version_in(reply));
}

void HistoryStore::remove(kube::Api& api, const net::Lifetime& caller, const std::string& vpa_uid) {
  api.send(caller, kube::Query::remove(kube::kConfigMaps, api.own_namespace(), kube::history_name(vpa_uid)),
           [](const kube::Reply& /*reply*/) {});
}

void HistoryStore::sweep(kube::Api& api, const net::Lifetime& caller,
                         const std::function<bool(const std::string&)>& exists, const std::string& page) {
  api.send(caller, kube::list_histories(api.own_namespace(), page), [&api, &caller, exists](const kube::Reply& reply) {
    const kube::HistoryPage listed = kube::histories_in(reply);
    for (const std::string& uid : listed.vpa_uids) {
      if (!exists(uid)) remove(api, caller, uid);
    }
    if (!listed.next.empty()) sweep(api, caller, exists, listed.next);
  });
}

}  // namespace podcost::hub
