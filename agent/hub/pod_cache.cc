#include "agent/hub/pod_cache.h"

#include "agent/kube/decode.h"

namespace podcost::hub {
namespace {

std::string label_key(const std::string& ns, const std::string& key, const std::string& value) {
  return ns + ' ' + key + '=' + value;
}

}  // namespace

PodCache::PodCache(kube::Api& api, const std::string& cost_key, std::function<void(const model::Pod&)> changed)
    : changed_(std::move(changed)),
      informer_(api,
                {.kind = kube::kPods, .field_selector = "status.phase!=Succeeded,status.phase!=Failed", .paged = true},
                [cost_key](const Json& object) { return kube::decode_pod(object, cost_key); },
                {.changed = [this](const std::string& uid, model::Pod pod) { add(uid, std::move(pod)); },
                 .deleted =
                     [this](const std::string& uid, const auto& /*last*/) {
                       auto gone = remove(uid);
                       if (!gone) return;
                       gone->deleting = true;
                       changed_(*gone);
                     }}) {}

void PodCache::add(const std::string& uid, model::Pod fresh) {
  fresh.containers.shrink_to_fit();
  remove(uid);
  const model::Pod& pod = pods_.emplace(uid, std::move(fresh)).first->second;
  by_owner_[pod.owner.uid].insert(&pod);
  // A list can show a pod before it shows that an earlier one of that name has gone.
  by_namespace_[pod.ns].erase(pod.name);
  by_namespace_[pod.ns][pod.name] = &pod;
  if (pod.state.hold && pod.active()) held_.insert(&pod);
  for (const auto& [key, value] : pod.labels) by_label_[label_key(pod.ns, key, value)].insert(&pod);
  changed_(pod);
}

std::optional<model::Pod> PodCache::remove(const std::string& uid) {
  const auto found = pods_.find(uid);
  if (found == pods_.end()) return std::nullopt;
  const model::Pod& pod = found->second;
  const auto unlist = [&](Index& index, const std::string& key) {
    index[key].erase(&pod);
    if (index[key].empty()) index.erase(key);
  };
  unlist(by_owner_, pod.owner.uid);
  if (find(pod.ns, pod.name) == &pod) by_namespace_[pod.ns].erase(pod.name);
  if (by_namespace_[pod.ns].empty()) by_namespace_.erase(pod.ns);
  held_.erase(&pod);
  for (const auto& [key, value] : pod.labels) unlist(by_label_, label_key(pod.ns, key, value));
  return std::move(pods_.extract(found).mapped());
}

std::vector<const model::Pod*> PodCache::active(const Index& index, const std::string& key) {
  std::vector<const model::Pod*> pods;
  if (const auto found = index.find(key); found != index.end()) {
    std::copy_if(found->second.begin(), found->second.end(), std::back_inserter(pods),
                 [](auto* pod) { return pod->active(); });
  }
  return pods;
}

const model::Pod* PodCache::find(const std::string& uid) const {
  const auto found = pods_.find(uid);
  return found == pods_.end() ? nullptr : &found->second;
}

const model::Pod* PodCache::find(const std::string& ns, const std::string& name) const {
  const auto names = by_namespace_.find(ns);
  if (names == by_namespace_.end()) return nullptr;
  const auto found = names->second.find(name);
  return found == names->second.end() ? nullptr : found->second;
}

std::vector<const model::Pod*> PodCache::in_namespace(const std::string& ns) const {
  std::vector<const model::Pod*> pods;
  if (const auto names = by_namespace_.find(ns); names != by_namespace_.end()) {
    for (const auto& [name, pod] : names->second) {
      if (pod->active()) pods.push_back(pod);
    }
  }
  return pods;
}

// Only the pods with the rarest of the required labels are examined, since a namespace can contain many workloads.
std::vector<const model::Pod*> PodCache::selected(const std::string& ns, const model::Selector& selector) const {
  std::optional<std::string> rarest;
  size_t fewest = SIZE_MAX;
  for (const model::Requirement& required : selector.requirements) {
    if (required.op != model::Requirement::Operator::in || required.values.size() != 1) continue;
    std::string key = label_key(ns, required.key, required.values.front());
    const auto found = by_label_.find(key);
    if (found == by_label_.end()) return {};
    if (found->second.size() >= fewest) continue;
    fewest = found->second.size();
    rarest = std::move(key);
  }
  auto pods = rarest ? active(by_label_, *rarest) : in_namespace(ns);
  std::erase_if(pods, [&](const model::Pod* pod) { return !selector.matches(pod->labels); });
  return pods;
}

std::set<std::string> PodCache::metric_names() const {
  constexpr std::string_view kStem = "podcost.dev/metric.";
  std::set<std::string> names;
  for (const auto& [uid, pod] : pods_) {
    for (const auto& [key, annotation] : pod.annotations) {
      if (key.starts_with(kStem)) names.insert(key.substr(kStem.size()));
    }
  }
  return names;
}

}  // namespace podcost::hub
