// Reads the API server's discovery documents, which list the resources of an API group.
#pragma once

#include "agent/kube/api.h"

namespace podcost::kube {

struct ApiResource {
  Kind kind;
  std::string api_version;
  std::string kind_name;             // "Deployment"
  std::vector<std::string> aliases;  // plural, singular, short names and kind, in lower case
  bool namespaced = true;
  bool has_scale = false;

  bool answers_to(std::string_view name) const;
  std::string group() const;
  Query get_scale(std::string_view ns, std::string_view name) const;
};

// `api_version` is "v1" or "GROUP/VERSION".
Query discover(const std::string& api_version);
// As in "apps/v1", from an APIGroup.
std::string decode_preferred_version(std::string_view group);
std::vector<ApiResource> decode_resources(std::string_view list);

}  // namespace podcost::kube
