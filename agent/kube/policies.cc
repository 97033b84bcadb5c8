#include "agent/kube/policies.h"

#include <algorithm>

#include "agent/kube/decode.h"

namespace podcost::kube {

Policies::Policies(Api& api, Duration watch_timeout, std::function<void()> changed)
    : api_(api),
      watch_timeout_(watch_timeout),
      changed_(std::move(changed)),
      settle_(api.loop()),
      policy_informer_(api, {.kind = kPolicies, .may_be_missing = true, .watch_timeout = watch_timeout}, decode_policy,
                       {.changed =
                            [this](const std::string& uid, model::Policy policy) {
                              policies_[uid] = std::move(policy);
                              note_change();
                            },
                        .deleted =
                            [this](const std::string& uid, const auto& /*last*/) {
                              policies_.erase(uid);
                              note_change();
                            },
                        .listed = [this] { note_change(); }}) {}

bool Policies::known() const {
  return policy_informer_.has_listed() && !settle_.pending() &&
         (!namespace_informer_ || namespace_informer_->has_listed());
}

const model::Policy* Policies::policy_for(const model::Pod& pod) const {
  const auto labels = namespace_labels_.find(pod.ns);
  return labels != namespace_labels_.end()
             ? model::choose_policy(policies_, labels->second, pod)
             : model::choose_policy(policies_, {{"kubernetes.io/metadata.name", pod.ns}}, pod);
}

// Changes come in runs, as in a list; they are acted on together.
void Policies::note_change() {
  if (!settle_.pending()) settle_.after({}, [this] { settle(); });
}

void Policies::namespace_changed(const std::string& uid, const model::Namespace& ns) {
  namespace_names_[uid] = ns.name;
  if (std::exchange(namespace_labels_[ns.name], ns.labels) != ns.labels) note_change();
}

void Policies::namespace_deleted(const std::string& uid) {
  const std::string name = namespace_names_[uid];
  namespace_names_.erase(uid);
  // A list can show a namespace's successor before it shows the old one to be gone.
  if (std::none_of(namespace_names_.begin(), namespace_names_.end(), [&](auto& n) { return n.second == name; }))
    namespace_labels_.erase(name);
}

void Policies::settle() {
  const bool needed = std::any_of(policies_.begin(), policies_.end(),
                                  [](const auto& entry) { return !entry.second.namespaces.requirements.empty(); });
  if (!needed) {
    namespace_informer_.reset();
    namespace_names_.clear();
    namespace_labels_.clear();
  } else if (!namespace_informer_) {
    namespace_informer_.emplace(
        api_, ListWatch::Options{.kind = kNamespaces, .metadata_only = true, .watch_timeout = watch_timeout_},
        decode_namespace,
        Informer<model::Namespace>::Listener{
            .changed = [this](const std::string& uid, const model::Namespace& ns) { namespace_changed(uid, ns); },
            .deleted = [this](const std::string& uid, const auto& /*last*/) { namespace_deleted(uid); },
            .listed = [this] { note_change(); }});
  }
  if (known()) changed_();
}

}  // namespace podcost::kube
