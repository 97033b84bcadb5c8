// Any object whose replicas can be set: through /scale, or else its spec.replicas.
#pragma once

#include "agent/kube/discovery.h"
#include "agent/model/objects.h"

namespace podcost::cli {

struct Scalable {
  kube::ApiResource resource;
  std::string ns;
  std::string name;
  std::string uid;
  std::string version;
  int64_t replicas = 0;
  std::string selector;  // empty if it shows none

  // As kubectl prints it: "deployment.apps/web".
  std::string title() const;
};

// `type` is a plural, a singular, a short name or a kind, perhaps with ".GROUP" or ".VERSION.GROUP".
Result<kube::ApiResource> find_resource(kube::Api& api, const std::string& type);
Result<Scalable> read_scalable(kube::Api& api, const kube::ApiResource& resource, const std::string& ns,
                               const std::string& name);
Result<std::vector<model::Pod>> pods_of(kube::Api& api, const Scalable& object, const std::string& cost_key);
// With `guarded`, fails with 409 if the object has changed since it was read.
kube::Reply set_replicas(kube::Api& api, const Scalable& object, int64_t replicas, bool guarded);

}  // namespace podcost::cli
