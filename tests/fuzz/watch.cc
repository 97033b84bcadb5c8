// The input is a watch stream and a list. Each object in it is read as every kind that podcost watches.
#include "agent/base/json.h"
#include "agent/cost/patch.h"
#include "agent/kube/autoscaler_codec.h"
#include "agent/kube/decode.h"
#include "agent/kube/splitter.h"
#include "agent/kube/usage_codec.h"
#include "agent/recommend/recommend.h"
#include "agent/settings/settings.h"
#include "tests/fuzz/fuzz.h"

using namespace podcost;
using Stream = kube::Splitter::Stream;

namespace {

std::vector<std::string> objects_in(std::string_view text, Stream stream, size_t piece_size) {
  std::vector<std::string> objects;
  kube::Splitter splitter(stream, [&](std::string_view object) { return objects.emplace_back(object), true; });
  if (feed_in_pieces(text, piece_size, [&](std::string_view piece) { return splitter.feed(piece); })) {
    objects.push_back(splitter.envelope());
  }
  return objects;
}

void read_as_pod_and_policy(const Json& object) {
  const model::Pod pod = kube::decode_pod(object, model::kDeletionCostKey);
  const model::Policy policy = kube::decode_policy(object);
  const settings::Settings resolved = settings::resolve(pod, policy.pods.matches(pod.labels) ? &policy : nullptr);
  require(resolved.interval >= 1s && resolved.path.starts_with('/'), "settings are within their limits");
  const model::PodPatch patch =
      cost::patch_for(pod, {.cost_is = cost::Wanted::CostIs::withdrawn}, model::kDeletionCostKey);
  for (const auto& [key, value] : patch.annotations) {
    require(pod.written_by_podcost(key), "only what podcost wrote is removed");
  }
  const model::Autoscalers autoscalers{{kube::decode_vpa(object)}, {kube::decode_hpa(object)}};
  autoscalers.owner_of_request(pod, "app", model::Resource::cpu);
}

void read_as_node_usage(const Json& object) {
  constexpr WallTime kNow{1'700'049'600s};
  const sample::Report report = kube::decode_node_usage(object);
  recommend::History history;
  for (const sample::WorkloadUsage& entry : report.workloads) history.merge(report.epoch, entry, kNow);
  history.expire(kNow);
  for (const auto& [name, container] : history.containers()) {
    const auto advised = recommend::recommend(container, {}, kNow).advice;
    model::for_each_resource([&](auto resource) {
      const auto& advice = advised[resource];
      require(!advice || (advice->lower > 0 && advice->lower <= advice->target && advice->target <= advice->upper),
              "a target lies within its bounds");
    });
  }
}

}  // namespace

void fuzz(std::string_view input) {
  for (const Stream stream : {Stream::watch, Stream::list}) {
    const auto objects = objects_in(input, stream, input.size());
    require(objects_in(input, stream, 1 + input.size() % 61) == objects, "how a stream is split changes nothing");
    for (const std::string& text : objects) {
      const Json json = parse_json(text);
      const Json& object = stream == Stream::watch ? at(json, "object") : json;
      if (!object.contains("metadata")) continue;
      read_as_pod_and_policy(object);
      read_as_node_usage(object);
    }
  }
}
