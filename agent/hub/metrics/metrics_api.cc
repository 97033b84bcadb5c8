#include "agent/hub/metrics/metrics_api.h"

#include "agent/hub/metrics/replies.h"

namespace podcost::hub {
namespace {

constexpr const char* kGroup = "custom.metrics.k8s.io";

std::vector<std::string> segments_after(const std::string& path, std::string_view route) {
  std::vector<std::string> segments = split(std::string_view(path).substr(route.size()), '/');
  for (std::string& segment : segments) segment = url_unescape(segment);
  return segments;
}

}  // namespace

MetricsApi::MetricsApi(kube::Api& api, const Options& options, const PodCache& pods, Readings& readings)
    : pods_(pods), readings_(readings), plain_calls_({20ms, 200}, Clock::now()) {
  if (options.custom_metrics) front_proxy_.emplace(api);
}

void MetricsApi::serve_custom(const net::Incoming& request, const net::Respond& respond) {
  if (!front_proxy_)
    return respond(status_reply(404, "custom metrics are off; they are the chart value hub.customMetrics"));
  const auto user = front_proxy_->authenticate(request);
  if (!user) return respond(status_reply(401, user.error()));
  if (request.method != "GET") return respond(status_reply(405, "metrics can only be read"));
  const auto path = segments_after(request.path, kCustomMetricsRoute);
  // The API server checks on this service with no groups, and so with no rights; and discovery is open to all users.
  if (path.empty()) return respond(resource_list(pods_.metric_names()));

  Question question{.selector = value_of(request.query, "labelSelector")};
  Access access{kGroup, "v1beta2"};
  if (path.size() == 5 && path[0] == "namespaces") {
    question = {path[1], path[4], path[2], path[3], question.selector, path[2] != "pods"};
    access = {kGroup, "v1beta2", path[1], path[2], path[3], path[4]};
  } else if (path.size() == 4 && path[0] == "namespaces" && path[2] == "metrics") {
    question = {path[1], path[3], "namespaces", path[1], question.selector};
    access = {kGroup, "v1beta2", path[1], path[2], path[3], ""};
  } else {
    return respond(status_reply(404, "podcost serves namespaces/NAMESPACE/TYPE/NAME/METRIC"));
  }
  if (!value_of(request.query, "metricLabelSelector").empty()) {
    return respond(
        status_reply(400, "podcost's metrics have no labels; filter in the expression, as in jobs{state=\"running\"}"));
  }
  front_proxy_->authorise(*user, access, [this, question, respond, name = user->name](int status) {
    if (status != 200)
      return respond(
          status_reply(status, status == 403 ? name + " may not read this metric" : "access cannot be reviewed now"));
    readings_.ask(question, [question, respond](const Answer& answer) { respond(value_list(question, answer)); });
  });
}

void MetricsApi::serve_plain(const net::Incoming& request, const net::Respond& respond) {
  const auto path = segments_after(request.path, kPlainMetricsRoute);
  const std::string& object = value_of(request.query, "object");
  const auto parts = split(object, '/');
  if (path.size() != 2 || (!object.empty() && parts.size() != 2)) {
    return respond(status_reply(
        400, "expected /v1/metrics/NAMESPACE/METRIC with ?labelSelector=SELECTOR or ?object=deployments.apps/NAME"));
  }
  if (!plain_calls_.take(Clock::now())) return respond(status_reply(429, "at most 50 requests a second are answered"));
  Question question{.ns = path[0], .metric = path[1], .selector = value_of(request.query, "labelSelector")};
  if (!object.empty()) std::tie(question.type, question.name) = std::tie(parts[0], parts[1]);
  readings_.ask(question, [respond](const Answer& answer) { respond(plain_summary(answer)); });
}

}  // namespace podcost::hub
