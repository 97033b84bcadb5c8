#include "agent/kube/decode.h"

#include "agent/base/json.h"
#include "agent/kube/autoscaler_codec.h"
#include "agent/kube/writes.h"
#include "agent/model/autoscalers.h"
#include "tests/unit/support.h"

namespace podcost::kube {
namespace {

constexpr std::string_view kPodJson = R"({
  "metadata": {"name": "web-5d8f-abcde", "namespace": "shop", "uid": "uid-1", "resourceVersion": "812", "generation": 3,
    "creationTimestamp": "2023-11-15T12:00:00Z", "labels": {"pod-template-hash": "5d8f"},
    "ownerReferences": [{"kind": "ConfigMap", "name": "x"}, {"kind": "ReplicaSet", "name": "web-5d8f", "controller": true}],
    "annotations": {"podcost.dev/port": "http", "controller.kubernetes.io/pod-deletion-cost": "42",
      "karpenter.sh/do-not-disrupt": "true", "kubernetes.io/config.hash": "forged", "unrelated": "x"},
    "managedFields": [
      {"manager": "kube-controller-manager", "fieldsV1": {
        "f:metadata": {"f:annotations": {".": {}, "f:podcost.dev/port": {}}}, "f:spec": {"f:containers": {}}}},
      {"manager": "kubectl-annotate", "fieldsV1": {"f:metadata": {"f:annotations": {"f:karpenter.sh/do-not-disrupt": {}}}}},
      {"manager": "podcost", "fieldsV1": {
        "f:metadata": {"f:annotations": {"f:controller.kubernetes.io/pod-deletion-cost": {}}}}}]},
  "spec": {"nodeName": "node-1",
    "initContainers": [{"name": "setup"}, {"name": "proxy", "restartPolicy": "Always"}],
    "containers": [{"name": "app", "ports": [{"name": "http", "containerPort": 8080}],
      "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
      "resizePolicy": [{"resourceName": "cpu", "restartPolicy": "NotRequired"},
                       {"resourceName": "memory", "restartPolicy": "RestartContainer"}]}]},
  "status": {"phase": "Running", "qosClass": "Burstable", "podIP": "fd00::7",
    "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2023-11-15T12:00:05Z"},
      {"type": "PodResizePending", "status": "True", "reason": "Deferred", "message": "no room", "observedGeneration": 3}],
    "containerStatuses": [{"name": "app", "containerID": "containerd://bbb", "restartCount": 1, "state": {"running": {}},
      "resources": {"limits": {"memory": "128Mi"}},
      "lastState": {"terminated": {"containerID": "containerd://aaa", "reason": "OOMKilled", "exitCode": 137,
                                   "finishedAt": "2023-11-15T12:00:03Z"}}}]}})";

// The pod above, with each JSON pointer set to the JSON text beside it.
model::Pod decoded_pod(const StringMap& changes = {}) {
  Json object = parse_json(kPodJson);
  for (const auto& [pointer, value] : changes) object[Json::json_pointer(pointer)] = parse_json(value);
  return decode_pod(object, model::kDeletionCostKey);
}

TEST(DecodePod, KeepsIdentityOwnerAndState) {
  const model::Pod pod = decoded_pod();
  EXPECT_EQ(pod.key(), "shop/web-5d8f-abcde");
  EXPECT_EQ(pod.version, 812U);
  EXPECT_EQ(pod.owner.kind + " " + model::workload_name(pod), "ReplicaSet web");
  EXPECT_EQ(pod.ip, "fd00::7");
  EXPECT_EQ(pod.ready_since, kNoon + 5s);
  EXPECT_TRUE(pod.ready && pod.active() && pod.qos == model::Pod::Qos::burstable && !pod.critical);
  EXPECT_FALSE(decoded_pod({{"/status/conditions/0/status", R"("False")"}}).ready);
  EXPECT_FALSE(decoded_pod({{"/status/phase", R"("Succeeded")"}}).active());
  EXPECT_FALSE(decoded_pod({{"/metadata/deletionTimestamp", R"("2023-11-15T12:00:00Z")"}}).active());
}

TEST(DecodePod, KeepsContainersWithTheirAskedAndAppliedSizes) {
  const model::Pod pod = decoded_pod();
  const model::Container& app = pod.containers.at(0);
  EXPECT_EQ(app.id, "bbb");
  EXPECT_EQ(app.sizes, (model::Sizes{{Millicores(100)}, {64 * kMiB, 256 * kMiB}}));
  EXPECT_EQ(app.applied.value().memory.limit, 128 * kMiB);
  EXPECT_TRUE(app.restarts_to_resize.memory && !app.restarts_to_resize.cpu);
  EXPECT_EQ(pod.container("setup")->role, model::Container::Role::init);
  EXPECT_EQ(pod.container("proxy")->role, model::Container::Role::sidecar);
}

TEST(DecodePod, TellsAKilledContainerFromOneWhoseChildWasKilled) {
  const std::string last = "/status/containerStatuses/0/lastState/terminated/";
  const auto ended = [](const StringMap& changes) { return decoded_pod(changes).containers.at(0).terminations.at(0); };
  EXPECT_EQ(ended({}).container_id, "aaa");
  EXPECT_TRUE(ended({}).out_of_memory);
  EXPECT_FALSE(ended({{last + "exitCode", "0"}}).out_of_memory);
  EXPECT_FALSE(ended({{last + "reason", R"("Error")"}}).out_of_memory);
  EXPECT_TRUE(ended({{last + "reason", R"("StartError")"}, {last + "message", R"("container init was OOM-killed")"}})
                  .out_of_memory);
}

TEST(DecodePod, KnowsWhoWroteEachAnnotationAndDropsUnrelatedOnes) {
  const model::Pod pod = decoded_pod();
  EXPECT_EQ(
      pod.annotations,
      (model::Annotations{{"podcost.dev/port", {"http", model::Annotation::Writer::creator, "kube-controller-manager"}},
                          {model::kDeletionCostKey, {"42", model::Annotation::Writer::podcost, "podcost"}},
                          {model::kDoNotDisruptKey, {"true", model::Annotation::Writer::other, "kubectl-annotate"}}}));
}

TEST(DecodePod, AMalformedCostIsZero) {
  for (const auto& [text, cost] : std::map<std::string, int>{{"-7", -7}, {"1.5", 0}, {"", 0}, {"2147483648", 0}}) {
    EXPECT_EQ((model::Pod{.annotations = {{"k", {text}}}}).cost("k"), cost) << text;
  }
}

TEST(DecodePod, OnlyAStaticPodsCgroupGoesByItsHash) {
  EXPECT_EQ(decoded_pod().cgroup_uid, "uid-1");
  const model::Pod mirror = decoded_pod({{"/metadata/ownerReferences/1/kind", R"("Node")"}});
  EXPECT_EQ(mirror.cgroup_uid, "forged");
  EXPECT_EQ(mirror.owner.kind, "Pod");
  EXPECT_TRUE(mirror.critical);
}

TEST(DecodePod, IgnoresAnObstacleToAResizeThatHasBeenReplaced) {
  EXPECT_EQ(decoded_pod().resize_obstacle, "Deferred");
  EXPECT_EQ(decoded_pod({{"/metadata/generation", "4"}}).resize_obstacle, "");
}

TEST(DecodePod, AJobOfACronJobIsNamedAfterIt) {
  EXPECT_EQ(model::workload_name({.owner = {"Job", "backup-28334160"}}), "backup");
  EXPECT_EQ(model::workload_name({.owner = {"Job", "migrate-2"}}), "migrate-2");
  EXPECT_EQ(model::workload_name({.owner = {"ReplicaSet", "bare-set"}}), "bare-set");
}

TEST(DecodePolicy, SettingsAreNamedAsTheAnnotationsAre) {
  const model::Policy policy = decode_policy(parse_json(R"({"metadata": {"name": "video"}, "spec": {"priority": 3,
    "namespaceSelector": {"matchLabels": {"team": "video"}}, "multiplier": 2.5,
    "settings": {"port": 8080, "defaultCost": 0.5, "protectAbove": 0, "metrics": {"myBacklog": "a + b"},
                 "containers": {"app": {"resizeMemory": "2Gi"}}},
    "limits": {"protectFor": "1h", "interval": "2s", "memory": "8Gi", "cpu": 4}}})"));
  EXPECT_EQ(policy.settings, (StringMap{{"port", "8080"},
                                        {"default-cost", "0.5"},
                                        {"protect-above", "0"},
                                        {"metric.myBacklog", "a + b"},
                                        {"resize-memory.app", "2Gi"}}));
  EXPECT_EQ(policy.priority, 3);
  EXPECT_EQ(policy.multiplier, 2.5);
  EXPECT_TRUE(policy.longest_protection == 1h && policy.shortest_interval == 2s);
  EXPECT_TRUE(policy.largest.cpu == Millicores(4000) && policy.largest.memory == 8192 * kMiB);
  EXPECT_TRUE(policy.pods.matches({}) && !policy.namespaces.matches({}));
}

TEST(DecodeAutoscalers, AnExactContainerNameBeatsTheStarWithNoMerging) {
  const model::Vpa vpa = decode_vpa(parse_json(R"({"spec": {"resourcePolicy": {"containerPolicies": [
    {"containerName": "*", "maxAllowed": {"memory": "1Gi"}, "controlledResources": ["memory"]},
    {"containerName": "app", "minAllowed": {"cpu": "50m"}}]}}})"));
  EXPECT_EQ(vpa.policy_for("app").least.cpu, Millicores(50));
  EXPECT_EQ(vpa.policy_for("app").most.memory, Bytes{});
  EXPECT_EQ(vpa.policy_for("other").most.memory, 1024 * kMiB);
  EXPECT_TRUE(vpa.policy_for("app").controlled.cpu && !vpa.policy_for("other").controlled.cpu);
}

TEST(DecodeAutoscalers, ARequestBelongsToAnUpdatingVpaOrAUtilisationHpa) {
  const model::Autoscalers autoscalers{
      {decode_vpa(parse_json(R"({"spec": {"targetRef": {"name": "web"}, "updatePolicy": {"updateMode": "Off"}}})")),
       decode_vpa(parse_json(R"({"spec": {"targetRef": {"name": "db"}}})"))},
      {decode_hpa(parse_json(R"({"metadata": {"name": "h"}, "spec": {"scaleTargetRef": {"name": "web"}, "metrics": [
        {"type": "Resource", "resource": {"name": "memory", "target": {"type": "AverageValue"}}},
        {"type": "ContainerResource",
         "containerResource": {"name": "cpu", "container": "app", "target": {"type": "Utilization"}}}]}})"))}};
  EXPECT_EQ(autoscalers.owner_of_request(running_pod(), "app", model::Resource::cpu), "HorizontalPodAutoscaler h");
  EXPECT_EQ(autoscalers.owner_of_request(running_pod(), "proxy", model::Resource::cpu), "");
  EXPECT_EQ(autoscalers.owner_of_request(running_pod(), "app", model::Resource::memory), "");
  EXPECT_THAT(autoscalers.owner_of_request({.owner = {"StatefulSet", "db"}}, "app", model::Resource::memory),
              Says("Vertical"));
}

TEST(Patches, NameThePodsUidAndOnlyWhatChanges) {
  const model::Pod pod = decoded_pod();
  EXPECT_EQ(annotate(pod, {.annotations = {{"a", "\"1"}, {"b", std::nullopt}}}).body,
            R"({"metadata":{"annotations":{"a":"\"1","b":null},"uid":"uid-1"}})");
  EXPECT_EQ(resize(pod, {{"app", {{Millicores(100)}, {64 * kMiB, 512 * kMiB}}}, {"proxy", {}}}).body,
            R"({"metadata":{"uid":"uid-1"},)"
            R"("spec":{"containers":[{"name":"app","resources":{"limits":{"memory":"512Mi"}}}]}})");
}

}  // namespace
}  // namespace podcost::kube
