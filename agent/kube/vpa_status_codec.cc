#include "agent/kube/vpa_status_codec.h"

#include "agent/base/json.h"
#include "agent/kube/autoscaler_codec.h"
#include "agent/kube/decode.h"

namespace podcost::kube {
namespace {

template <typename Advice, typename Visit>
void for_each_field(Advice& advice, const Visit& visit) {
  visit("target", advice.target);
  visit("lowerBound", advice.lower);
  visit("upperBound", advice.upper);
  visit("uncappedTarget", advice.uncapped);
}

recommend::VpaStatus decode_vpa_status(const Json& object) {
  recommend::VpaStatus status{.observed_generation = integer_at(object, "status.observedGeneration")};
  for (const Json& entry : items_at(object, "status.recommendation.containerRecommendations")) {
    auto& advice = status.containers[text_at(entry, "containerName")];
    model::for_each_resource([&](auto resource) {
      if (!at(entry, "target").contains(name_of(resource))) return;
      for_each_field(advice[resource].emplace(),
                     [&](const char* name, auto& amount) { amount = decode_amounts(at(entry, name))[resource]; });
    });
  }
  for (const Json& entry : items_at(object, "status.conditions")) {
    status.conditions[text_at(entry, "type")] = {text_at(entry, "status") == "True", text_at(entry, "reason"),
                                                 text_at(entry, "message"), text_at(entry, "lastTransitionTime")};
  }
  return status;
}

}  // namespace

VpaWithStatus decode_vpa_with_status(const Json& object) { return {decode_vpa(object), decode_vpa_status(object)}; }

std::optional<recommend::VpaStatus> vpa_status_in(const Reply& reply) {
  return reply.ok() ? std::optional(decode_vpa_status(parse_json(reply.body))) : std::nullopt;
}

Query write_vpa_status(const model::Vpa& vpa, const recommend::VpaStatus& published, const recommend::VpaStatus& fresh,
                       WallTime now) {
  Json patch;
  patch["metadata"]["uid"] = vpa.uid;
  Json& status = patch["status"] = {
      {"recommendation", nullptr}, {"conditions", Json::array()}, {"observedGeneration", fresh.observed_generation}};
  for (const auto& [container, advice] : fresh.containers) {
    Json entry;
    entry["containerName"] = container;
    model::for_each_resource([&entry, &both = advice](auto resource) {
      if (!both[resource]) return;
      for_each_field(*both[resource],
                     [&](const char* name, auto amount) { entry[name][name_of(resource)] = format_amount(amount); });
    });
    status["recommendation"]["containerRecommendations"].push_back(std::move(entry));
  }
  for (const auto& [type, condition] : fresh.conditions) {
    const auto before = published.conditions.find(type);
    const bool unchanged = before != published.conditions.end() && before->second.holds == condition.holds &&
                           !before->second.since.empty();
    Json entry = {{"type", type},
                  {"status", condition.holds ? "True" : "False"},
                  {"lastTransitionTime", unchanged ? before->second.since : format_time(now)}};
    if (!condition.reason.empty()) entry["reason"] = condition.reason;
    if (!condition.message.empty()) entry["message"] = condition.message;
    status["conditions"].push_back(std::move(entry));
  }
  return Query::patch(kVerticalAutoscalers, vpa.ns, vpa.name, patch, "status");
}

}  // namespace podcost::kube
