// Decodes podcost's own pods, DaemonSets and webhook configurations, to check the health of an installation.
#pragma once

#include "agent/kube/api.h"
#include "agent/model/objects.h"

namespace podcost::kube {

inline const Kind kWebhookConfigurations{"/apis/admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"};

struct OwnPod {
  std::string name, node, component, image;
  bool active = false;
  bool ready = false;
  std::string trouble;  // why the pod is not running, according to the kubelet or the scheduler
};
OwnPod decode_own_pod(const Json& object);

struct Webhook {
  std::string name;
  bool is_trusted = false;  // the API server has a CA for it
};
std::vector<Webhook> decode_webhooks(std::string_view configuration);
// Summed over a list of DaemonSets.
int64_t decode_desired_daemons(std::string_view list);

}  // namespace podcost::kube
