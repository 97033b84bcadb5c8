"""A busy pod of a rolling Deployment leaves its ReplicaSet, and its agent deletes it."""

import signal

import pytest

from harness import wait
from harness.api import Api, ApiError
from harness.hub_hold import DRAINED, HELD, Requests, deadline_of, evict, hold_of, is_handed_over, owner_of, seconds
from harness.jobs import Crew
from harness.workloads import settings

pytestmark = pytest.mark.usefixtures("hubs")


def test_a_busy_pod_leaves_its_replica_set_and_is_deleted_when_its_job_ends(scene, hubs):
    scene.staff(1)
    (agent,) = scene.agents
    deployment = scene.workers(4, crew := Crew())
    before = {pod["metadata"]["name"]: pod for pod in scene.live_pods()}
    requests = Requests(scene.namespace)
    deployment.set_replicas(3)
    (held,) = scene.await_held(1)
    pod, hold = held.get(), hold_of(held.get())
    assert owner_of(pod)["uid"] == scene.api.get(deployment.path)["metadata"]["uid"]
    assert pod["metadata"]["labels"] == before[held.name]["metadata"]["labels"]
    assert hold["handedOverFrom"] == owner_of(before[held.name])["uid"]
    assert (hold["evicted"], hold["draining"], seconds(hold["until"]) - seconds(hold["since"])) == (False, True, 600)
    assert 5 <= deadline_of(pod) - seconds(hold["until"]) <= 15
    wait.until_equal(lambda: scene.api.get(deployment.path)["status"]["replicas"], 3, "the Deployment's replicas")
    times = f"since {hold['since']}, until {hold['until']} at most"
    assert f"pod {held} is busy (cost = 1) and draining; its deletion is held {times}" in evict(held)
    held.await_probes(3)
    assert agent.metrics().count("podcost_pod_draining") == agent.metrics().count("podcost_pod_held") == 1

    crew.finish([crew.named(held.name)])
    requests.await_deletions_by_agents(1)
    assert requests.by_agents()[held.name] <= 3
    assert (requests.by_controllers(), scene.failed_deletes(), crew.most_draining) == ({held.name: [404]}, [], 1)
    agent.await_metric("podcost_holds_total", 1, ending="idle")
    assert hubs.count("podcost_hold_decisions_total", decision="handed_over") > 0


def test_a_pod_that_cannot_be_drained_is_handed_over_and_not_swapped_for_an_idle_sibling(scene):
    scene.staff(1)
    deployment = scene.workers(3, 7, HELD)
    deployment.set_replicas(2)
    (held,) = scene.await_held(1)
    assert is_handed_over(held.get())
    siblings = [pod for pod in deployment.pods() if pod.name != held.name]
    siblings[0].serve(0)
    held.await_probes(3)
    assert not any("podcost-drain" in visit.headers for visit in held.endpoint.visits)
    held.serve(0)
    assert [pod.name for pod in deployment.await_pods(2)] == [pod.name for pod in siblings]


def test_a_reversed_scale_in_starts_new_pods_and_hands_none_back(scene):
    scene.staff(2)
    deployment = scene.workers(6, crew := Crew(), HELD | settings(drain_path="/drain"))
    deployment.set_replicas(2)
    draining, held = crew.await_draining(4), scene.await_held(4)
    deployment.set_replicas(6)
    deployment.await_pods(10)
    assert all(is_handed_over(pod.get()) for pod in held)
    crew.finish(draining)
    assert (len(crew.alive()), crew.draining()) == (6, [])


def test_a_handed_over_pod_outlives_its_replica_set_and_goes_with_its_deployment(scene):
    scene.staff(1)
    path = scene.owned_by("Deployment", 2, crew := Crew(), revisionHistoryLimit=0)
    scene.begin_rollout(path)
    held = scene.await_held(2)
    sets = f"/apis/apps/v1/namespaces/{scene.namespace}/replicasets"
    wait.until_equal(lambda: scene.api.items(sets, labelSelector="!version"), [], "the old ReplicaSets")
    held[0].await_probes(2)
    assert crew.deleted() == []
    scene.api.delete(path)
    crew.await_deleted(4)


def test_an_agent_deletes_a_pod_that_the_kubelet_stopped_while_the_agent_was_dead(scene):
    (node,) = scene.staff(1)
    (agent,) = scene.agents
    scene.workers(2, Crew()).set_replicas(1)
    (held,) = scene.await_held(1)
    agent.stop(signal.SIGKILL)
    # As a kubelet does at the pod's deadline. nodes/test_hold.py shows that.
    node.release(held.uid)
    held.set_container_status("app", state={"terminated": {"exitCode": 137}}, ready=False)
    held.set_status({"phase": "Failed", "reason": "DeadlineExceeded"})
    agent.start()
    wait.until(lambda: scene.api.find(held.path) is None, f"{held} to go")


def test_a_controllers_late_deletion_of_a_handed_over_pod_does_not_succeed(scene):
    """After a success, a ReplicaSet does nothing until it has seen a pod of its own go, and this pod is not its own.

    The API server asks no webhook about a pod that is terminating already, so that case cannot be refused.
    """
    scene.staff(1)
    scene.workers(1, Crew()).set_replicas(0)
    (held,) = scene.await_held(1)
    scene.agents[0].stop()
    controller = Api(scene.api.token("kube-system", "replicaset-controller"))
    for phase in ("Running", "Failed"):
        held.set_status({"phase": phase})
        with pytest.raises(ApiError, match="has left its ReplicaSet") as refusal:
            controller.request("DELETE", held.path)
        assert refusal.value.code == 404


def test_a_pod_whose_patch_is_refused_is_held_in_place(scene):
    scene.staff(1)
    deployment = scene.workers(2, crew := Crew())
    spec = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}
    quota = scene.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": spec})
    wait.until(lambda: scene.api.get(scene.api.path_of(quota))["status"].get("used"), "the quota's status")
    deployment.set_replicas(1)
    (held,) = scene.await_held(1)
    assert "quota" in held.await_event("HandOverRefused")["message"]
    assert not is_handed_over(held.get()) and "handedOverFrom" not in hold_of(held.get())
    wait.until(lambda: "is busy" in str(scene.failed_deletes()), "the controller to be refused")
    crew.finish(crew.await_draining(1))
    assert crew.most_draining == 1


@pytest.mark.parametrize("ending", ["idle", "expired"])
def test_with_hold_in_place_the_agent_hands_nothing_over_and_the_controller_deletes(scene, ending):
    scene.staff(1, "--hold-in-place")
    deployment = scene.workers(3, crew := Crew(), DRAINED | settings(hold_for="10m" if ending == "idle" else "8s"))
    requests = Requests(scene.namespace)
    deployment.set_replicas(2)
    (held,) = scene.await_held(1)
    assert not is_handed_over(held.get()) and "activeDeadlineSeconds" not in held.get()["spec"]
    if ending == "idle":
        held.await_probes(3)
        crew.finish(crew.await_draining(1))
    assert crew.await_deleted(1) == [crew.named(held.name)]
    scene.agents[0].await_metric("podcost_holds_total", 1, ending=ending)
    wait.until_equal(lambda: set(requests.by_controllers()[held.name]), {429, 200}, "the answers to the controller")
    assert (requests.by_agents(verb="delete"), crew.most_draining) == ({}, 1)
