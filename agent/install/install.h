// The commands that the chart's Jobs run: `podcost certs` and `podcost cleanup`.
#pragma once

#include "agent/kube/api.h"

namespace podcost::install {

inline const kube::Kind kSecrets{"/api/v1", "secrets"};
inline const kube::Kind kWebhooks{"/apis/admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"};
inline const kube::Kind kApiServices{"/apis/apiregistration.k8s.io/v1", "apiservices"};
inline constexpr const char* kWebhookName = "podcost";
inline constexpr const char* kApiServiceName = "v1beta2.custom.metrics.k8s.io";
inline constexpr const char* kHubService = "podcost-hub";
inline constexpr const char* kGateSecret = "podcost-hub-gate";
inline constexpr const char* kTlsSecret = "podcost-hub-tls";

struct CertsOptions {
  bool prepare = false;
  bool custom_metrics = false;
  bool external_tls = false;
};

// Creates or renews the hub's Secrets, and updates the webhook configuration and the APIService to match.
Result<> certs(const kube::Connection& connection, const CertsOptions& options);

struct CleanupOptions {
  bool dry_run = false;
  bool uninstall = false;
  std::string cost_annotation;
};

// Removes every annotation that podcost wrote.
Result<> cleanup(kube::Api& api, const CleanupOptions& options);

// Whether an APIService points at the hub in namespace `ns`.
bool is_hubs(const Json& api_service, const std::string& ns);

}  // namespace podcost::install
