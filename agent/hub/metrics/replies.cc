#include "agent/hub/metrics/replies.h"

#include "agent/base/json.h"

namespace podcost::hub {
namespace {

constexpr const char* kGroupVersion = "custom.metrics.k8s.io/v1beta2";

double sum_of(const Answer& answer) {
  return std::accumulate(answer.values.begin(), answer.values.end(), 0.0,
                         [](double sum, auto& v) { return sum + v.value; });
}

}  // namespace

net::Outgoing status_reply(int code, const std::string& message) {
  static const std::map<int, const char*> kReasons = {
      {400, "BadRequest"},       {401, "Unauthorized"},    {403, "Forbidden"},         {404, "NotFound"},
      {405, "MethodNotAllowed"}, {429, "TooManyRequests"}, {503, "ServiceUnavailable"}};
  return net::json_reply(dump({{"apiVersion", "v1"},
                               {"kind", "Status"},
                               {"status", "Failure"},
                               {"code", code},
                               {"reason", kReasons.at(code)},
                               {"message", message}}),
                         code);
}

net::Outgoing value_list(const Question& question, const Answer& answer) {
  if (answer.status != 200) return status_reply(answer.status, answer.error);
  std::vector<PodValue> values = answer.values;
  if (question.type != "pods") {
    const WallTime oldest =
        std::min_element(values.begin(), values.end(), [](auto& a, auto& b) { return a.time < b.time; })->time;
    values = {{question.name, sum_of(answer), oldest}};
  }
  Json list = {{"apiVersion", kGroupVersion}, {"kind", "MetricValueList"}, {"metadata", Json::object()}};
  for (const PodValue& value : values) {
    list["items"].push_back(
        {{"describedObject",
          {{"apiVersion", answer.api_version}, {"kind", answer.kind}, {"namespace", question.ns}, {"name", value.pod}}},
         {"metric", {{"name", question.metric}}},
         {"timestamp", format_time(value.time)},
         {"windowSeconds", 0},
         {"value", format_quantity(value.value)}});
  }
  return net::json_reply(dump(list));
}

net::Outgoing plain_summary(const Answer& answer) {
  if (answer.status != 200) return status_reply(answer.status, answer.error);
  const auto largest =
      std::max_element(answer.values.begin(), answer.values.end(), [](auto& a, auto& b) { return a.value < b.value; });
  Json json = {{"sum", sum_of(answer)},
               {"average", sum_of(answer) / static_cast<double>(answer.values.size())},
               {"max", largest->value},
               {"count", answer.values.size()}};
  if (answer.stale > 0) json["stale"] = answer.stale;
  for (const PodValue& value : answer.values) json["pods"][value.pod] = value.value;
  return net::json_reply(dump(json));
}

// Never empty, since clients take an empty list for a failure.
net::Outgoing resource_list(std::set<std::string> names) {
  Json list = {{"apiVersion", "v1"}, {"kind", "APIResourceList"}, {"groupVersion", kGroupVersion}};
  while (names.size() > 500) names.erase(std::prev(names.end()));
  names.insert("cost");
  for (const std::string& name : names) {
    list["resources"].push_back({{"name", "pods/" + name},
                                 {"singularName", ""},
                                 {"namespaced", true},
                                 {"kind", "MetricValueList"},
                                 {"verbs", Json::array({"get"})}});
  }
  return net::json_reply(dump(list));
}

}  // namespace podcost::hub
