"""Learnt sizes, and rescues under the API server's real ceilings. The cgroups are plain files here."""

import json

import pytest

from harness import chart, wait
from harness.audit import Audit
from harness.cgroup_files import MIB, CgroupFiles
from harness.hub import Installation
from harness.hub_usage import Reporter, Vpa, install_vpa_crd, kill
from harness.simulation import AMPLE_BUDGET
from harness.workloads import NODE_USAGES, settings

from .plugin import User

RESIZED = settings(resize_memory="2Gi")
SIZES = f"/api/v1/namespaces/{chart.NAMESPACE}/configmaps/podcost-sizes"
with_hub = pytest.mark.xdist_group("hub")


def sized(request, limit):
    return {"resources": {"requests": {"memory": f"{request}Mi"}, "limits": {"memory": f"{limit}Mi"}}}


def memory(pod):
    resources = pod.get()["spec"]["containers"][0]["resources"]
    return resources["requests"]["memory"], resources["limits"]["memory"]


def await_memory(pod, request, limit):
    wait.until_equal(lambda: memory(pod), (request, limit), f"the memory of {pod}")


def start_agent(sim, pod, need, limit):
    """On the pod's node, where it uses `need` MiB under `limit`."""
    node = next(each for each in sim.nodes if each.name == pod.node_name())
    agent = sim.agent(node, "--resize", *AMPLE_BUDGET, start=False)
    CgroupFiles(agent.cgroup_root).add(pod.get(), need * MIB, limit * MIB)
    agent.start()
    agent.pod.set_ready(True)
    return agent


def learn(sim):
    """A Deployment with a limit of 128Mi, whose pod has been rescued and has needed 300Mi."""
    deployment = sim.deployment("web", 1, RESIZED, container=sized(64, 128))
    (pod,) = deployment.await_pods(1)
    agent = start_agent(sim, pod, 300, 512)

    def needs():
        usage = sim.api.find(f"{NODE_USAGES}/{agent.node.name}") or {"status": {}}
        return [(each["kind"], each["name"], each["needsMiB"]) for each in usage["status"].get("needs", [])]

    wait.until_equal(needs, [("Deployment", "web", [300])], "the node's lessons")
    return deployment, agent


def roll_out(sim, deployment, node):
    (old,) = deployment.pods()
    change = {"metadata": {"labels": {"after": old.uid}}, "spec": {"nodeName": node.name}}
    sim.api.patch(deployment.path, {"spec": {"template": change}})
    return wait.until(lambda: [pod for pod in deployment.await_pods(1) if pod.uid != old.uid], "the rollout")[0]


@pytest.mark.usefixtures("node")
def test_without_a_hub_a_successor_on_the_same_node_is_raised_also_after_the_agents_restart(sim):
    deployment, agent = learn(sim)
    agent.stop()
    agent.start()
    successor = roll_out(sim, deployment, agent.node)
    await_memory(successor, "64Mi", "390Mi")
    assert "its predecessors needed more" in successor.await_event("Resized")["message"]


@with_hub
@pytest.mark.usefixtures("node")
def test_with_a_hub_it_is_raised_on_any_node_after_its_teacher_has_gone_and_the_hub_has_restarted(sim, api):
    deployment, teacher = learn(sim)
    installation = Installation(sim)
    installation.prepare()
    hub = installation.hub("--history-interval=200ms")

    def stored():
        kept = api.find(SIZES) or {"data": {"needs": "[]"}}
        return [each["needsMiB"] for each in json.loads(kept["data"]["needs"]) if each["namespace"] == sim.namespace]

    wait.until_equal(stored, [[300]], "the stored lessons")
    hub.stop()
    teacher.stop()
    api.delete(f"{NODE_USAGES}/{teacher.node.name}")
    hub.start()
    other = sim.agent(sim.node(), "--resize")
    other.pod.set_ready(True)
    audit = Audit()
    successor = roll_out(sim, deployment, other.node)
    await_memory(successor, "64Mi", "390Mi")
    successor.await_event("Resized")
    assert len(audit.writes(resource="pods/resize", name=successor.name)) == 1

    bounded = {"metadata": {"annotations": settings(resize_memory="200Mi")}}
    api.patch(deployment.path, {"spec": {"template": bounded}})
    (last,) = wait.until(lambda: [pod for pod in deployment.pods() if pod.uid != successor.uid], "the rollout")
    await_memory(last, "64Mi", "200Mi")


CEILINGS = {
    "max": ("LimitRange", {"limits": [{"type": "Container", "max": {"memory": "900Mi"}}]}, ("256Mi", "900Mi")),
    "pod max": ("LimitRange", {"limits": [{"type": "Pod", "max": {"memory": "800Mi"}}]}, ("256Mi", "800Mi")),
    "ratio": (
        "LimitRange",
        {"limits": [{"type": "Container", "maxLimitRequestRatio": {"memory": "2.5"}}]},
        ("410Mi", "1Gi"),
    ),
    "quota": ("ResourceQuota", {"hard": {"limits.memory": "700Mi"}}, ("256Mi", "700Mi")),
}


def set_ceiling(sim, kind, spec):
    path = sim.api.path_of(sim.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": "team"}, "spec": spec}))
    if kind == "ResourceQuota":
        wait.until(lambda: sim.api.get(path)["status"].get("used"), "the quota to be counted")
    return path


@pytest.mark.parametrize("ceiling", CEILINGS)
def test_a_rescue_takes_what_a_ceiling_allows(sim, node, ceiling):
    kind, spec, expected = CEILINGS[ceiling]
    set_ceiling(sim, kind, spec)
    pod = sim.pod(node, "full", RESIZED, container=sized(256, 512))
    audit = Audit()
    start_agent(sim, pod, 500, 512)
    await_memory(pod, *expected)
    pod.await_event("Resized")
    assert [each.code for each in audit.writes(resource="pods/resize", namespace=sim.namespace)] == [403, 200]


def test_a_full_quota_is_explained_and_a_rescue_follows_soon_after_it_is_raised(sim, node):
    quota = set_ceiling(sim, "ResourceQuota", {"hard": {"limits.memory": "512Mi"}})
    pod = sim.pod(node, "full", RESIZED, container=sized(256, 512))
    start_agent(sim, pod, 500, 512)
    user = User(sim)

    def problems():
        return " ".join(each["problem"] for each in user.json("explain", "full")["findings"])

    wait.until(lambda: "more than ResourceQuota team allows" in problems(), "explain to name the quota")
    sim.api.patch(quota, {"spec": {"hard": {"limits.memory": "4Gi"}}})
    await_memory(pod, "256Mi", "1Gi")
    explained = wait.until(lambda: (each := user.json("explain", "full"))["resizes"] and each, "the resize")
    assert "limit from 512Mi to 1Gi" in explained["resizes"][0]
    assert (explained["containers"][0]["sizes"]["memoryLimitBytes"], explained["findings"]) == (1024 * MIB, [])
    assert "app: CPU -/-, memory 256Mi/1024Mi" in user.run("explain", "full").stdout


def test_a_pod_with_resources_of_its_own_is_told_what_is_in_the_way(sim, node):
    own = {"resources": {"limits": {"memory": "600Mi"}}}
    pod = sim.pod(node, "shared", RESIZED, container=sized(256, 512), spec=own)
    start_agent(sim, pod, 500, 512)
    wait.until(
        lambda: memory(pod)[1] == "600Mi" or any("1.36" in each["message"] for each in pod.events("ResizeBlocked")),
        "a raise to the pod's limit, or to be told that this cluster cannot",
    )


@with_hub
def test_a_vpa_that_would_scale_a_resized_limit_is_refused_with_the_fix(sim, api, node):
    installation = Installation(sim)
    installation.prepare()
    install_vpa_crd(api)
    installation.hub("--recommend-interval=200ms", "--lease-duration=4s")
    usage = Reporter(sim, sim.node())
    requests_only = {"containerPolicies": [{"containerName": "*", "controlledValues": "RequestsOnly"}]}
    pods = {}
    for name, annotations in {"ours": RESIZED, "stock": RESIZED, "fixed": {}}.items():
        deployment = sim.deployment(name, 1, annotations, container=sized(256, 512), spec={"nodeName": node.name})
        (pods[name],) = deployment.await_pods(1)
        (owner,) = pods[name].get()["metadata"]["ownerReferences"]
        usage.report(f"ReplicaSet/{owner['name']}", {100: 600}, 500, kills=[kill(512)])

    ours = Vpa(sim, "ours", "Deployment/ours")
    ours.await_conditions("RecommendationProvided", "LowConfidence", "ResizeConflict")
    assert set(ours.advice()["app"]["target"]) == {"cpu"}
    (event,) = wait.until(lambda: [each for each in sim.events() if each["reason"] == "ResizeConflict"], "an Event")
    assert "controlledValues: RequestsOnly" in event["message"]
    api.patch(ours.path, {"spec": {"resourcePolicy": requests_only}})
    ours.await_conditions("RecommendationProvided", "LowConfidence")
    assert (set(ours.advice()["app"]["target"]), ours.status()["observedGeneration"]) == ({"cpu", "memory"}, 2)

    fixed = Vpa(sim, "fixed", "Deployment/fixed", resourcePolicy=requests_only)
    fixed.await_conditions("RecommendationProvided", "LowConfidence", "LimitTooLow")

    Vpa(sim, "stock", "Deployment/stock", None)
    start_agent(sim, pods["stock"], 10, 512)
    assert "controlledValues: RequestsOnly" in pods["stock"].await_event("ResizeBlocked")["message"]
