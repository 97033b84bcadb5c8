#include "agent/kube/discovery.h"

#include <algorithm>

#include "agent/base/json.h"

namespace podcost::kube {
namespace {

std::string prefix_of(const std::string& api_version) {
  const size_t slash = api_version.find('/');
  if (slash == std::string::npos) return "/api/" + url_escape(api_version);
  return fmt::format("/apis/{}/{}", url_escape(api_version.substr(0, slash)),
                     url_escape(api_version.substr(slash + 1)));
}

}  // namespace

bool ApiResource::answers_to(std::string_view name) const {
  return std::find(aliases.begin(), aliases.end(), lower_case(name)) != aliases.end();
}

std::string ApiResource::group() const {
  const size_t slash = api_version.find('/');
  return slash == std::string::npos ? "" : api_version.substr(0, slash);
}

Query ApiResource::get_scale(std::string_view ns, std::string_view name) const {
  return {"get", "scale", kind.path(ns, name) + "/scale"};
}

Query discover(const std::string& api_version) { return {"get", "discovery", prefix_of(api_version)}; }

std::string decode_preferred_version(std::string_view group) {
  return text_at(parse_json(group), "preferredVersion.groupVersion");
}

std::vector<ApiResource> decode_resources(std::string_view list) {
  const Json json = parse_json(list);
  const std::string api_version = text_at(json, "groupVersion");
  const auto& entries = items_at(json, "resources");
  std::vector<ApiResource> resources;
  for (const Json& entry : entries) {
    const std::string plural = text_at(entry, "name");
    if (plural.find('/') != std::string::npos) continue;
    ApiResource resource{{prefix_of(api_version), plural},
                         api_version,
                         text_at(entry, "kind"),
                         strings_at(entry, "shortNames"),
                         flag_at(entry, "namespaced")};
    resource.aliases.insert(resource.aliases.end(),
                            {plural, text_at(entry, "singularName"), lower_case(resource.kind_name)});
    resource.has_scale = std::any_of(entries.begin(), entries.end(),
                                     [&](const Json& e) { return text_at(e, "name") == plural + "/scale"; });
    resources.push_back(std::move(resource));
  }
  return resources;
}

}  // namespace podcost::kube
