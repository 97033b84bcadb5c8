"""A workload learns its size once, and a rescue on a full node takes the room that there is."""

from harness import wait
from harness.release import NODES
from harness.workloads import settings

from .scripted import MIB, PATIENCE, amount, running, sized


def test_a_successor_that_allocates_it_all_after_five_seconds_is_never_killed_on_either_node(space, release):
    def needs():
        listed = space.api.get(f"/apis/podcost.dev/v1alpha1/nodeusages/{NODES['v2']}")["status"].get("needs", [])
        return max((each["needsMiB"][0] for each in listed if each["namespace"] == space.namespace), default=0)

    template = running("take 300", sized(memory=128), {"nodeName": NODES["v2"]})
    deployment = space.deployment("service", 1, settings(resize_memory="2Gi"), **template)
    (first,) = wait.until(deployment.pods, "the first pod")
    first.await_waiting()
    assert first.asked("memory") > 300
    wait.until(lambda: needs() >= 300, "the node to report the need", PATIENCE)

    for node in (NODES["v1"], NODES["v2"]):
        app = {"name": "app", "command": ["workload", "sleep", "5", "take", "300"]}
        spec = {"nodeName": node, "containers": [app]}
        known = {pod.uid for pod in deployment.pods()}
        space.api.patch(deployment.path, {"spec": {"template": {"spec": spec}}}, "strategic")
        (pod,) = wait.until(lambda known=known: [p for p in deployment.pods() if p.uid not in known], "a successor")
        release.await_value(pod, "memory_anonymous_bytes", lambda held, pod=pod: held >= 300 * MIB or pod.was_killed())
        assert (pod.was_killed(), pod.restarts()) == (False, 0)
        assert 390 <= pod.asked("memory") <= 410
        pod.await_message("Resized", "its predecessors needed more")


def test_a_guaranteed_pod_on_a_full_node_gets_the_room_that_is_left(space, release):
    node = NODES["v1"]

    def room():
        pods = space.api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")
        containers = [each for pod in pods for each in pod["spec"]["containers"]]
        requests = [each["resources"].get("requests", {}).get("memory", "0") for each in containers]
        allocatable = space.api.get(f"/api/v1/nodes/{node}")["status"]["allocatable"]["memory"]
        return int(amount(allocatable, "memory") - sum(amount(each, "memory") for each in requests))

    def only_podcost_runs():
        pods = space.api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")
        return not any(pod["metadata"]["namespace"].startswith("test-") for pod in pods)

    wait.until(only_podcost_runs, "other tests' pods to go", PATIENCE)
    ballast = {"resources": {"requests": {"memory": f"{room() - 100}Mi"}}}
    space.create_pod(node, "ballast", container=ballast).await_ready(PATIENCE)
    template = running("take 56", sized(memory=64, cpu=200, guaranteed=True))
    pod = space.start(node, "guaranteed", template, settings(resize_memory="256Mi"))
    wait.until_equal(lambda: pod.applied("memory"), 100, f"the memory of {pod}", PATIENCE)
    assert pod.restarts() == 0
