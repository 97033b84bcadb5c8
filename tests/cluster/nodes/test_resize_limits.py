"""Where a resize cannot or should not be made, and what becomes of requests. One cgroup version is enough."""

import pytest

from harness import wait
from harness.audit import Audit
from harness.release import NODES
from harness.workloads import settings

from .scripted import PATIENCE, Stage, amount, running, sized

NODE = NODES["v1"]
FULL_NODE = NODES["v2"]
MORE_MEMORY = settings(resize_memory="256Mi")
NEAR_THE_LIMIT = "take 56"  # of 64Mi


@pytest.fixture(scope="module")
def rationed(api, release):
    """A namespace whose quota has room for one pod of 64Mi."""
    with Stage(api) as namespace:
        spec = {"hard": {"limits.memory": "80Mi"}}
        quota = namespace.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": spec})
        wait.until(lambda: api.get(api.path_of(quota))["status"].get("used"), "the quota to be counted")
        yield namespace


def start_nearly_as_large_as_its_node(stage):
    """A Guaranteed pod that is throttled at 150m, and would not fit with twice that."""
    cores = amount(stage.api.get(f"/api/v1/nodes/{FULL_NODE}")["status"]["allocatable"]["cpu"], "cpu")
    template = running("spin", sized(memory=32, cpu=150, guaranteed=True))
    pod = stage.template(settings(**{"resize_cpu.app": "2"}), **template)
    ballast = sized(memory=32, cpu=int(cores) - 290, guaranteed=True)
    pod["spec"]["containers"].append({"name": "ballast", "image": "lab.local/pause:1", "resources": ballast})
    pod["spec"]["nodeName"], pod["metadata"]["name"] = FULL_NODE, f"infeasible-{FULL_NODE}"
    stage.create({"apiVersion": "v1", "kind": "Pod", **pod})


def start_under_an_hpa(stage):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "scaled"}
    metric = {"name": "memory", "target": {"type": "Utilization", "averageUtilization": 80}}
    spec = {"scaleTargetRef": target, "maxReplicas": 1, "metrics": [{"type": "Resource", "resource": metric}]}
    stage.create(
        {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "hpa"}, "spec": spec}
    )
    stage.deployment("scaled", 1, MORE_MEMORY, **running(NEAR_THE_LIMIT, sized(memory=64), {"nodeName": FULL_NODE}))


@pytest.fixture(scope="module", autouse=True)
def _pods(stage, rationed, resizes):
    start_under_an_hpa(stage)
    start_nearly_as_large_as_its_node(stage)
    restarts = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    stage.start(NODE, "best-effort", running(""), MORE_MEMORY)
    stage.start(NODE, "restarting", running(NEAR_THE_LIMIT, sized(memory=64), resizePolicy=restarts), MORE_MEMORY)
    stage.start(NODE, "guaranteed", running(NEAR_THE_LIMIT, sized(memory=64, cpu=200, guaranteed=True)), MORE_MEMORY)
    stage.start(NODE, "burstable", running(NEAR_THE_LIMIT, sized(memory=64)), MORE_MEMORY)
    rationed.start(NODE, "rationed", running(NEAR_THE_LIMIT, sized(memory=64)), MORE_MEMORY)


@pytest.fixture(scope="module")
def resizes(release):
    """The codes of the resizes that a pod has been sent, from before the first pod of this module."""
    log = Audit()
    return lambda pod: [
        each.code for each in log.writes(resource="pods/resize", namespace=pod.namespace, name=pod.name)
    ]


def assert_blocked_once(release, pod, why):
    pod.await_message("ResizeBlocked", why)
    release.await_progress(pod, 3)
    assert len(pod.events("ResizeBlocked")) == 1
    assert pod.restarts() == 0


def test_a_best_effort_pod_is_told_why_not(stage, release, resizes):
    pod = stage[NODE, "best-effort"]
    assert_blocked_once(release, pod, "BestEffort")
    assert resizes(pod) == []


def test_a_container_that_a_resize_would_restart_is_left_alone(stage, release, resizes):
    pod = stage[NODE, "restarting"]
    pod.await_waiting()
    assert_blocked_once(release, pod, "RestartContainer")
    assert resizes(pod) == []


def test_a_resize_that_a_quota_refuses_takes_what_is_left(rationed, release, resizes):
    pod = rationed[NODE, "rationed"]
    pod.await_waiting()
    wait.until_equal(lambda: pod.applied("memory"), 80, f"the memory of {pod}", PATIENCE)
    pod.await_message("ResizeBlocked", "exceeded quota")
    assert (resizes(pod)[:2], resizes(pod).count(403), pod.restarts()) == ([403, 200], 1, 0)


def test_a_guaranteed_pod_is_rescued_and_keeps_its_class(stage):
    pod = stage[NODE, "guaranteed"]
    wait.until(lambda: pod.applied("memory") >= 128, f"more memory for {pod}", PATIENCE)
    assert pod.asked("memory", "requests") == pod.asked("memory")
    assert (pod.get()["status"]["qosClass"], pod.restarts()) == ("Guaranteed", 0)


def test_a_request_follows_lasting_use(stage):
    pod = stage[NODE, "burstable"]
    wait.until(lambda: pod.applied("memory", "requests") >= 46, f"a higher request for {pod}", PATIENCE)
    pod.await_message("Resized", "stayed above its request")
    assert pod.asked("memory", "requests") <= 72
    assert pod.get()["status"]["qosClass"] == "Burstable"


def test_a_request_that_an_hpa_divides_by_stays_while_the_limit_rises(stage, release):
    (pod,) = wait.until(lambda: stage.pods("app=scaled"), "the Deployment's pod")
    wait.until(lambda: pod.applied("memory") >= 128, f"more memory for {pod}", PATIENCE)
    assert_blocked_once(release, pod, "HorizontalPodAutoscaler hpa")
    assert pod.asked("memory", "requests") == 16


def test_an_infeasible_resize_is_withdrawn_and_not_tried_again(stage, release, resizes):
    pod = stage[FULL_NODE, "infeasible"]
    pod.await_message("ResizeBlocked", "Infeasible")
    wait.until_equal(lambda: pod.asked("cpu"), 150, f"the CPU limit of {pod}", PATIENCE)
    release.await_progress(pod, 12)  # long enough to be found starved again
    assert len(pod.events("ResizeBlocked")) == 1
    assert resizes(pod) == [200, 200]
