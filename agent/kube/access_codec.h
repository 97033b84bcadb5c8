// Encodes and decodes what an APIService needs to authenticate and authorise its callers.
#pragma once

#include "agent/kube/api.h"

namespace podcost::kube {

// From the ConfigMap extension-apiserver-authentication.
struct ProxyTrust {
  std::string authorities;
  std::vector<std::string> allowed_names, user_headers, group_headers, extra_prefixes;
};

struct User {
  std::string name;
  std::vector<std::string> groups;
  std::map<std::string, std::vector<std::string>> extra;
};

struct Access {
  std::string group, version, ns, resource, name, subresource;
};

ProxyTrust decode_proxy_trust(std::string_view config_map);
// Whether the user may `get` it.
Query review_access(const User& user, const Access& access);
bool is_allowed(const Reply& review);

}  // namespace podcost::kube
