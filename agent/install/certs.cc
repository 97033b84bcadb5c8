// `podcost certs` writes the Secrets and CA bundles that the hub needs but has no permission to write.
#include "agent/base/encoding.h"
#include "agent/base/json.h"
#include "agent/base/log.h"
#include "agent/install/install.h"
#include "agent/kube/requests.h"
#include "agent/net/certificates.h"

namespace podcost::install {
namespace {

constexpr auto kYear = 24h * 365;

using Renew = std::function<Result<StringMap>(StringMap)>;

// Returns the Secret's data, once it is what `renew` makes of it.
Result<StringMap> ensure_secret(kube::Api& api, const std::string& name, const Renew& renew) {
  const std::string& ns = api.own_namespace();
  for (int attempts = 5;; --attempts) {
    const kube::Reply read = kube::call_patiently(api, kube::Query::get(kSecrets, ns, name));
    if (!read.ok() && read.status != 404) return fail("cannot read the Secret {}: {}", name, read.error);
    Json secret = read.ok() ? parse_json(read.body) : Json{{"metadata", {{"name", name}}}};
    StringMap data = map_at(secret, "data");
    for (auto& [key, value] : data) value = from_base64(value);
    auto wanted = renew(data);
    if (!wanted || *wanted == data) return wanted;

    secret["metadata"]["labels"]["app.kubernetes.io/name"] = "podcost";
    for (const auto& [key, value] : *wanted) secret["data"][key] = to_base64(value);
    const kube::Reply written = kube::call_patiently(
        api, read.ok() ? kube::Query::update(kSecrets, ns, name, secret) : kube::Query::create(kSecrets, ns, secret));
    if (written.ok()) {
      log::info("wrote the Secret {}", name);
      return wanted;
    }
    if (written.status != 409 || attempts == 0) return fail("cannot write the Secret {}: {}", name, written.error);
  }
}

Result<StringMap> renew_tls(StringMap data, const std::string& ns) {
  net::KeyPair authority{data["ca.crt"], data["ca.key"]};
  const bool new_authority = !net::lasts(authority, kYear);
  if (new_authority) {
    auto made = net::make_authority({.common_name = "podcost-ca", .lifetime = 30 * kYear});
    if (!made) return tl::make_unexpected(made.error());
    authority = *made;
  }
  if (!new_authority && net::lasts({data["tls.crt"], data["tls.key"]}, kYear / 3) &&
      net::verify_client({data["tls.crt"]}, authority.certificate))
    return data;
  const std::string host = fmt::format("{}.{}.svc", kHubService, ns);
  return net::issue_certificate({kHubService, {host, host + ".cluster.local"}, kYear}, authority)
      .map([&](const net::KeyPair& pair) {
        return StringMap{{"ca.crt", authority.certificate},
                         {"ca.key", authority.key},
                         {"tls.crt", pair.certificate},
                         {"tls.key", pair.key}};
      });
}

Result<> refuse_other_providers(kube::Api& api) {
  for (const char* name : {kApiServiceName, "v1beta1.custom.metrics.k8s.io"}) {
    const kube::Reply reply = kube::call_patiently(api, kube::Query::get(kApiServices, "", name));
    if (reply.status == 404) continue;
    if (!reply.ok()) return fail("cannot read the APIService {}: {}", name, reply.error);
    const Json found = parse_json(reply.body);
    if (is_hubs(found, api.own_namespace())) continue;
    return fail(
        "another provider, the Service {}/{}, holds custom.metrics.k8s.io (APIService {}), and a group can have only "
        "one; "
        "set hub.customMetrics=false and use KEDA or the Prometheus series, or remove that provider",
        text_at(found, "spec.service.namespace"), text_at(found, "spec.service.name"), name);
  }
  return {};
}

Result<> point_at_hub(kube::Api& api, const std::string& path, const std::string& bundle, bool with_api_service) {
  const kube::Reply read = kube::call_patiently(api, kube::Query::get(kWebhooks, "", kWebhookName));
  if (!read.ok()) return fail("cannot read the webhook {}: {}", kWebhookName, read.error);
  const Json configuration = parse_json(read.body);
  Json patch = Json::object();
  for (const Json& webhook : items_at(configuration, "webhooks")) {
    Json entry = {{"name", text_at(webhook, "name")}};
    entry["clientConfig"]["service"]["path"] = path;
    if (!bundle.empty()) entry["clientConfig"]["caBundle"] = bundle;
    patch["webhooks"].push_back(std::move(entry));
  }
  auto query = kube::Query::patch(kWebhooks, "", kWebhookName, patch);
  query.strategic = true;
  kube::Reply reply = kube::call_patiently(api, query);
  if (reply.ok() && with_api_service && !bundle.empty()) {
    reply = kube::call_patiently(
        api, kube::Query::patch(kApiServices, "", kApiServiceName, {{"spec", {{"caBundle", bundle}}}}));
  }
  if (!reply.ok()) return fail("cannot point the API server at the hub: {}", reply.error);
  return {};
}

}  // namespace

bool is_hubs(const Json& api_service, const std::string& ns) {
  return text_at(api_service, "spec.service.name") == kHubService &&
         text_at(api_service, "spec.service.namespace") == ns;
}

Result<> certs(const kube::Connection& connection, const CertsOptions& options) {
  net::Loop loop;
  kube::Api api(loop, connection, 1);
  if (options.custom_metrics) {
    if (auto free = refuse_other_providers(api); !free) return free;
  }
  const auto gate = ensure_secret(api, kGateSecret, [](StringMap data) {
    if (data["secret"].empty()) data["secret"] = random_hex(40);
    return data;
  });
  if (!gate) return tl::make_unexpected(gate.error());
  const auto tls = options.external_tls ? StringMap() : ensure_secret(api, kTlsSecret, [&](StringMap data) {
    return renew_tls(std::move(data), connection.own_namespace);
  });
  if (!tls) return tl::make_unexpected(tls.error());
  if (options.prepare) return {};
  return point_at_hub(api, fmt::format("/gate/{}", trim(value_of(*gate, "secret"))),
                      to_base64(value_of(*tls, "ca.crt")), options.custom_metrics);
}

}  // namespace podcost::install
