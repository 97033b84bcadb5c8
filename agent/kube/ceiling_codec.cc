#include "agent/kube/ceiling_codec.h"

#include "agent/base/json.h"
#include "agent/kube/decode.h"

namespace podcost::kube {
namespace {

std::optional<Bytes> left_of(const Json& quota, const std::string& key) {
  const auto hard = parse_bytes(value_of(map_at(quota, "status.hard"), key));
  const auto used = parse_bytes(value_of(map_at(quota, "status.used"), key));
  return hard ? std::optional(std::max(Bytes{}, *hard - used.value_or(Bytes{}))) : std::nullopt;
}

}  // namespace

model::Ceilings limit_ranges_in(const Reply& reply) {
  model::Ceilings found;
  const Json list = parse_json(reply.body);
  for (const Json& range : items_at(list, "items")) {
    for (const Json& item : items_at(range, "spec.limits")) {
      const std::string type = text_at(item, "type");
      if (type != "Pod" && type != "Container") continue;
      const auto thousandths = parse_millicores(text_at(item, "maxLimitRequestRatio.memory")).value_or(Millicores{});
      found.ranges.push_back({text_at(range, "metadata.name"), type == "Pod", decode_amounts(at(item, "max")).memory,
                              to_double(thousandths) / 1000});
    }
  }
  return found;
}

model::Ceilings quotas_in(const Reply& reply) {
  model::Ceilings found;
  const Json list = parse_json(reply.body);
  for (const Json& quota : items_at(list, "items")) {
    if (!items_at(quota, "spec.scopes").empty() || at(quota, "spec.scopeSelector").is_object()) continue;
    const std::string name = text_at(quota, "metadata.name");
    found.quotas.push_back({name, left_of(quota, "requests.memory"), left_of(quota, "limits.memory")});
    found.quotas.push_back({name, left_of(quota, "memory")});
  }
  return found;
}

model::Ceilings allocatable_in(const Reply& reply) {
  return {.allocatable = parse_bytes(text_at(parse_json(reply.body), "status.allocatable.memory"))};
}

}  // namespace podcost::kube
