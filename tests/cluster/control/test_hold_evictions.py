"""Evictions: how many pods may stop working at once, and which nodes cannot wait."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait
from harness.hub_hold import DRAINED, HELD, evict, hold_of, is_handed_over, seconds, state_of
from harness.jobs import Crew
from harness.workloads import settings

pytestmark = pytest.mark.usefixtures("hubs")


def evict_at_once(pods):
    """So that the two hubs contest the turns."""
    with ThreadPoolExecutor(len(pods)) as pool:
        return list(pool.map(evict, pods))


def evict_until_held(scene, pods, count):
    """Hubs that contest a turn can both give it up, and an evictor tries again."""

    def held():
        assert all(evict_at_once(pods))
        return len(scene.held()) >= count

    wait.until(held, f"{count} held pods")


def test_on_a_cordoned_node_all_are_handed_over_and_their_replacements_start_at_once(scene):
    (node,) = scene.staff(1)
    deployment = scene.workers(6, crew := Crew())
    pods = deployment.pods()
    scene.staff(1)
    scene.cordon(node)
    assert all("is busy" in refusal for refusal in evict_at_once(pods))
    deployment.await_pods(12)
    assert all(is_handed_over(pod.get()) and hold_of(pod.get())["evicted"] for pod in pods)
    assert all("is busy" in refusal for refusal in evict_at_once(pods))
    crew.finish(crew.await_draining(6))  # with no further eviction


def test_a_pod_that_cannot_be_drained_is_held_in_place_until_an_eviction_finds_it_idle(scene):
    scene.staff(1)
    (pod,) = scene.workers(1, 4, HELD).pods()
    assert "is busy (cost = 4); its deletion is held" in evict(pod)
    assert hold_of(pod.get())["evicted"] and not is_handed_over(pod.get())
    pod.serve(0)
    pod.await_probes(3)  # the agent leaves it, since the evictor may have given up
    assert evict(pod) == ""


def test_uncordoning_calls_off_a_hold_in_place_and_the_next_drain_goes_on_with_its_clock(scene):
    (node,) = scene.staff(1)
    pod = scene.pod(node, "worker", DRAINED, crew := Crew())
    scene.await_measured()
    scene.cordon(node)
    assert "is busy" in evict(pod)
    since = hold_of(pod.get())["since"]
    pod.await_probes(3)
    scene.cordon(node, False)
    wait.until(lambda: not hold_of(pod.get()), "the hold to be called off", 40)  # before it would lapse
    assert (state_of(pod.get())["paused"]["since"], crew.draining()) == (since, [])
    scene.cordon(node)
    assert f"held since {since}" in evict(pod)


@pytest.mark.parametrize(
    ("kind", "replicas", "most"), [("Deployment", 8, 2), ("ReplicaSet", 8, 2), ("Deployment", 3, 1)]
)
def test_with_no_budget_an_evictor_that_tries_every_pod_stops_a_quarter(scene, kind, replicas, most):
    scene.staff(2)
    scene.owned_by(kind, replicas, crew := Crew())
    pods = scene.pods()
    evict_until_held(scene, pods, most)
    refusals = [evict(pod) for pod in pods]
    assert sum("waits its turn" in refusal for refusal in refusals) == replicas - most
    scene.await_held(most)[0].await_probes(2)
    assert (crew.most_draining, crew.deleted()) == (most, [])


def test_a_pod_is_not_drained_if_its_budget_would_refuse_the_eviction_anyway(scene):
    (node,) = scene.staff(1)
    pods = scene.workers(3, crew := Crew()).pods()
    scene.budget(minAvailable=3)
    scene.cordon(node)
    for _ in range(2):
        assert all("budget" in refusal for refusal in evict_at_once(pods))
    assert (scene.held(), crew.most_draining) == ([], 0)
    assert not any("podcost-drain" in visit.headers for pod in pods for visit in pod.endpoint.visits)


def test_a_held_pod_counts_against_the_budget_of_idle_pods_and_of_pods_that_did_not_opt_in(scene):
    (node,) = scene.staff(1)
    busy, idle, _ = scene.workers(3, 0).pods()
    plain = scene.pod(node, "plain", labels={"app": "worker"})
    busy.serve(5)
    scene.budget(minAvailable=3)
    scene.cordon(node)  # so no replacement starts
    assert "is busy" in evict(busy)
    assert is_handed_over(busy.get())
    busy.await_probes(2)
    budget = scene.api.get(f"/apis/policy/v1/namespaces/{scene.namespace}/poddisruptionbudgets/worker")
    assert budget["status"]["disruptionsAllowed"] == 1  # Kubernetes would let one more go
    assert all("budget" in evict(pod) for pod in (idle, plain))

    scene.cordon(node, False)
    scene.await_ready("app=worker", 5)
    wait.until(lambda: evict(plain) == "", "the eviction, once the replacement is Ready")


def test_an_expired_hold_does_not_override_the_budget(scene):
    scene.staff(1)
    first, second, third = scene.workers(3, 1, HELD | settings(hold_for="3s")).pods()
    scene.budget(minAvailable=2)
    assert "is busy" in evict(first)
    until = seconds(hold_of(first.get())["until"])
    third.set_ready(False)
    wait.until(lambda: time.time() > until + 1, "the hold's end")
    assert all("budget" in evict(pod) for pod in (first, second))
    third.set_ready(True)
    wait.until(lambda: evict(first) == "", "the eviction")
    first.await_event("HoldExpired")


def test_evictions_are_admitted_on_a_node_that_is_about_to_vanish(scene, hubs):
    (node,) = scene.staff(1)
    held, other = scene.workers(2, crew := Crew()).pods()

    def taint(key):
        scene.api.patch(node.path, {"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}})

    taint("example.com/dedicated")
    assert "is busy" in evict(held)
    taint("aws-node-termination-handler/spot-itn")
    assert (evict(held), evict(other)) == ("", "")
    crew.await_deleted(2)
    assert hubs.count("podcost_hold_decisions_total", decision="node_terminating") >= 2
