// Serves the pods' metrics: as custom.metrics.k8s.io for HPAs, and as plain JSON for KEDA.
#pragma once

#include "agent/base/bucket.h"
#include "agent/hub/metrics/front_proxy.h"
#include "agent/hub/metrics/readings.h"

namespace podcost::hub {

inline constexpr std::string_view kCustomMetricsRoute = "/apis/custom.metrics.k8s.io/v1beta2";
inline constexpr std::string_view kPlainMetricsRoute = "/v1/metrics/";

class MetricsApi {
 public:
  MetricsApi(kube::Api& api, const Options& options, const PodCache& pods, Readings& readings);

  bool is_ready() const { return !front_proxy_ || front_proxy_->has_loaded(); }
  void serve_custom(const net::Incoming& request, const net::Respond& respond);
  void serve_plain(const net::Incoming& request, const net::Respond& respond);

 private:
  const PodCache& pods_;
  Readings& readings_;
  std::optional<FrontProxy> front_proxy_;
  Bucket plain_calls_;  // these need no credentials, and each one reaches agents
};

}  // namespace podcost::hub
