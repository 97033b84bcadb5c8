#include "agent/kube/installation_codec.h"

#include "agent/base/json.h"
#include "agent/kube/decode.h"

namespace podcost::kube {

OwnPod decode_own_pod(const Json& object) {
  const model::Pod pod = decode_pod(object, "");
  OwnPod own{pod.name, pod.node, value_of(pod.labels, "app.kubernetes.io/component"), "", pod.active(), pod.ready};
  for (const Json& container : items_at(object, "spec.containers")) {
    if (own.image.empty()) own.image = text_at(container, "image");
  }
  for (const Json& condition : items_at(object, "status.conditions")) {
    if (text_at(condition, "type") == "PodScheduled" && text_at(condition, "status") == "False")
      own.trouble = "it cannot be scheduled: " + text_at(condition, "message");
  }
  for (const Json& status : items_at(object, "status.containerStatuses")) {
    const std::string reason = text_at(status, "state.waiting.reason");
    if (reason.find("Image") != std::string::npos) {
      own.trouble = fmt::format("the image {} cannot be pulled ({})", own.image, reason);
    } else if (!reason.empty()) {
      own.trouble = "it is in " + reason;
    }
  }
  return own;
}

std::vector<Webhook> decode_webhooks(std::string_view configuration) {
  std::vector<Webhook> webhooks;
  const Json object = parse_json(configuration);
  for (const Json& webhook : items_at(object, "webhooks"))
    webhooks.push_back({text_at(webhook, "name"), !text_at(webhook, "clientConfig.caBundle").empty()});
  return webhooks;
}

int64_t decode_desired_daemons(std::string_view list) {
  int64_t sum = 0;
  const Json object = parse_json(list);
  for (const Json& set : items_at(object, "items")) sum += integer_at(set, "status.desiredNumberScheduled");
  return sum;
}

}  // namespace podcost::kube
