#include "agent/kube/access_codec.h"

#include "agent/base/json.h"

namespace podcost::kube {

ProxyTrust decode_proxy_trust(std::string_view config_map) {
  const StringMap data = map_at(parse_json(config_map), "data");
  const auto list = [&](const char* key) { return strings_at(parse_json(value_of(data, key)), ""); };
  return {value_of(data, "requestheader-client-ca-file"), list("requestheader-allowed-names"),
          list("requestheader-username-headers"), list("requestheader-group-headers"),
          list("requestheader-extra-headers-prefix")};
}

Query review_access(const User& user, const Access& access) {
  Json review = {{"apiVersion", "authorization.k8s.io/v1"}, {"kind", "SubjectAccessReview"}};
  review["spec"] = {{"user", user.name}, {"groups", user.groups}, {"extra", user.extra}};
  review["spec"]["resourceAttributes"] = {{"verb", "get"},
                                          {"group", access.group},
                                          {"version", access.version},
                                          {"namespace", access.ns},
                                          {"resource", access.resource},
                                          {"name", access.name},
                                          {"subresource", access.subresource}};
  return Query::create({"/apis/authorization.k8s.io/v1", "subjectaccessreviews"}, "", review);
}

bool is_allowed(const Reply& review) { return flag_at(parse_json(review.body), "status.allowed"); }

}  // namespace podcost::kube
