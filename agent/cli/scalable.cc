#include "agent/cli/scalable.h"

#include "agent/base/json.h"
#include "agent/kube/decode.h"
#include "agent/kube/requests.h"

namespace podcost::cli {

std::string Scalable::title() const {
  const std::string group = resource.group();
  return fmt::format("{}{}{}/{}", lower_case(resource.kind_name), group.empty() ? "" : ".", group, name);
}

Result<kube::ApiResource> find_resource(kube::Api& api, const std::string& type) {
  const size_t dot = type.find('.');
  const std::string qualifier = dot == std::string::npos ? "" : lower_case(type.substr(dot + 1));
  const kube::Reply reply = api.call({"get", "discovery", "/apis"});
  if (!reply.ok()) return tl::make_unexpected(reply.error);

  // In the server's order, which puts the built-in groups first; within a group, the preferred version first.
  std::vector<kube::Query> queries;
  if (qualifier.empty() || qualifier == "v1" || qualifier == "v1.") queries.push_back(kube::discover("v1"));
  const Json groups = parse_json(reply.body);
  for (const Json& group : items_at(groups, "groups")) {
    const std::string name = text_at(group, "name");
    for (const Json& version : items_at(group, "versions")) {
      if (name.starts_with(qualifier) || qualifier == text_at(version, "version") + "." + name)
        queries.push_back(kube::discover(text_at(version, "groupVersion")));
    }
  }
  for (kube::Query& query : queries) query.timeout = 5s;  // an APIService that is down must not hold up the rest
  for (const kube::Reply& list : kube::call_all(api, std::move(queries))) {
    for (kube::ApiResource& resource : kube::decode_resources(list.body)) {
      if (resource.answers_to(type.substr(0, dot))) return std::move(resource);
    }
  }
  return fail("the server doesn't have a resource type \"{}\"", type);
}

Result<Scalable> read_scalable(kube::Api& api, const kube::ApiResource& resource, const std::string& ns,
                               const std::string& name) {
  Scalable object{.resource = resource, .ns = resource.namespaced ? ns : "", .name = name};
  const kube::Query whole = kube::Query::get(resource.kind, object.ns, name);
  const kube::Reply reply = api.call(resource.has_scale ? resource.get_scale(object.ns, name) : whole);
  if (!reply.ok()) return tl::make_unexpected(reply.error);
  const Json json = parse_json(reply.body);
  if (!resource.has_scale && !number_at(json, "spec.replicas"))
    return fail("{} cannot be scaled: it has no /scale and no spec.replicas", object.title());
  object.uid = text_at(json, "metadata.uid");
  object.version = text_at(json, "metadata.resourceVersion");
  object.replicas = integer_at(json, "spec.replicas");
  object.selector = text_at(json, "status.selector");
  if (object.selector.empty()) {
    const Json full = resource.has_scale ? parse_json(api.call(whole).body) : json;
    object.selector = kube::decode_selector(at(full, "spec.selector")).text();
  }
  return object;
}

Result<std::vector<model::Pod>> pods_of(kube::Api& api, const Scalable& object, const std::string& cost_key) {
  auto pods = kube::list_active_pods(api, object.ns, object.selector, cost_key);
  if (!pods) return pods;
  // Other pods may have the same labels. Only of a custom resource is there no telling what stands between it and its
  // pods.
  const std::string group = object.resource.group();
  const bool is_built_in = group.empty() || group == "apps";
  std::erase_if(*pods, [&](const model::Pod& pod) {
    if (pod.owner.uid == object.uid || (!is_built_in && !object.selector.empty())) return false;
    return pod.owner.kind != "ReplicaSet" || model::workload_name(pod) != object.name ||
           (is_built_in && object.resource.kind_name != "Deployment");
  });
  return pods;
}

kube::Reply set_replicas(kube::Api& api, const Scalable& object, int64_t replicas, bool guarded) {
  Json patch;
  patch["spec"]["replicas"] = replicas;
  if (guarded) patch["metadata"]["resourceVersion"] = object.version;
  kube::Query query =
      kube::Query::patch(object.resource.kind, object.ns, object.name, patch, object.resource.has_scale ? "scale" : "");
  query.timeout = 30s;
  return api.call(std::move(query));
}

}  // namespace podcost::cli
