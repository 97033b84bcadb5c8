"""When a pod counts as busy, how holds end, and what is never held. tests/bench/hold.py measures how soon.

Time-outs of a minute or more are tested on a fake clock, in tests/unit/scaledown.
"""

import json
import signal
import time

import pytest

from harness import endpoint, kubelet, wait, web
from harness.api import Api, ApiError
from harness.hub import OPERATOR
from harness.hub_hold import CALLED, DRAINED, HELD, Requests, evict, hold_of, seconds
from harness.jobs import Crew
from harness.workloads import COST, PORT, STATE, probed, settings

pytestmark = pytest.mark.usefixtures("hubs")
# The first kind's pods are handed over, and the second's are held in place.
either_way = pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet"])


@either_way
def test_an_idle_pod_goes_with_no_write(scene, kind):
    scene.staff(1)
    path = scene.owned_by(kind, 3, 0, HELD)
    requests = Requests(scene.namespace)
    scene.set_replicas(path, 0)
    scene.await_ready("app=worker", 0)
    wait.until_equal(lambda: list(requests.by_controllers().values()), [[200]] * 3, "the controller's deletions")
    assert requests.by_agents() == {}


@either_way
def test_an_idle_pod_that_answers_slowly_goes(scene, kind):
    scene.staff(1)
    path = scene.owned_by(kind, 1, 0, HELD)
    (pod,) = scene.pods()
    pod.serve(endpoint.raw(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n0", pause=1.7))
    requests = Requests(scene.namespace)
    scene.set_replicas(path, 0)
    wait.until_equal(scene.pods, [], "the pods")
    assert requests.by_agents().total() <= 3
    assert pod.events() == []


@either_way
def test_a_pod_that_was_idle_and_is_now_too_busy_to_answer_is_held_also_after_the_agents_restart(scene, kind):
    scene.staff(1)
    path = scene.owned_by(kind, 1, 0, HELD | settings(timeout="500ms"))
    (pod,) = scene.pods()
    pod.serve(endpoint.hang)
    scene.set_replicas(path, 0)
    scene.await_held(1)
    pod.await_probes(2)
    scene.agents[0].restart()
    pod.await_probes(3)
    assert "has not answered" in evict(pod)
    pod.serve(0)
    scene.await_ready("app=worker", 0)
    assert pod.events("HoldExpired") == []


@either_way
def test_a_pod_that_has_stopped_answering_is_held_until_failure_hold(scene, kind):
    scene.staff(1, "--failure-hold=4s")
    scene.set_replicas(scene.owned_by(kind, 1, 3), 0)
    (held,) = scene.await_held(1)
    began = time.monotonic()
    held.serve(endpoint.reply("", "500 Broken"))
    scene.await_ready("app=worker", 0)
    assert time.monotonic() - began >= 4
    assert "has not answered for 4s" in held.await_event("HoldExpired")["message"]


def test_a_crashed_worker_beside_a_live_sidecar_is_not_held(scene):
    (node,) = scene.staff(1)
    containers = [*scene.template()["spec"]["containers"], {"name": "sidecar", "image": "lab.local/busybox:1"}]
    deployment = scene.deployment("worker", 1, DRAINED, 5, spec={"containers": containers})
    (pod,) = deployment.await_pods(1)
    scene.await_measured()
    node.release(pod.uid)
    pod.set_container_status("app", state={"waiting": {"reason": "CrashLoopBackOff"}}, ready=False, restartCount=3)
    pod.set_ready(False)
    deployment.scale(0)  # long before --failure-hold
    assert pod.events("HoldExpired") == []


@either_way
def test_a_hold_expires_and_says_what_was_lost(scene, kind):
    scene.staff(1)
    scene.set_replicas(scene.owned_by(kind, 2, crew := Crew(), DRAINED | settings(hold_for="6s")), 1)
    (held,) = scene.await_held(1)
    until = seconds(hold_of(held.get())["until"])
    crew.await_deleted(1)
    assert time.time() >= until
    assert (crew.lost(), crew.most_draining) == ([held.name], 1)
    assert "cost = 1" in held.await_event("HoldExpired")["message"]
    scene.agents[0].await_metric("podcost_holds_total", 1, ending="expired")


@either_way
def test_an_unready_pod_is_held_as_well(scene, kind):
    scene.staff(1)
    path = scene.owned_by(kind, 3, crew := Crew())
    unready = scene.pods()[1]
    unready.set_ready(False)
    wait.until_equal(lambda: scene.api.get(path)["status"].get("readyReplicas"), 2, "the number of Ready replicas")
    scene.set_replicas(path, 2)
    assert crew.await_draining(1) == [crew.named(unready.name)]
    unready.await_probes(2)
    crew.finish(crew.draining())


@either_way
def test_a_restarted_container_is_drained_again(scene, kind):
    scene.staff(1)
    scene.set_replicas(scene.owned_by(kind, 1, crew := Crew(), CALLED), 0)
    (worker,), (pod,) = crew.await_draining(1), scene.await_held(1)
    pod.await_probes(2)
    worker.restart()
    pod.set_container_status("app", restartCount=1)
    crew.await_draining(1)
    crew.finish([worker])
    assert worker.calls == ["/drain", "/drain"]


@either_way
def test_a_pod_goes_when_its_job_ends_though_another_program_writes_the_costs(scene, kind):
    scene.staff(1)
    path = scene.owned_by(kind, 3, crew := Crew())
    for number, pod in enumerate(scene.pods()):
        pod.annotate({COST: str(10 + number)}, "another-program")
    scene.set_replicas(path, 2)
    (held,) = scene.await_held(1)
    held.annotate({COST: "1000"}, "another-program")  # the controller would now choose another pod
    held.await_probes(3)
    crew.finish([crew.named(held.name)])
    assert crew.most_draining == 1


@either_way
def test_a_policys_change_and_removal_end_no_hold(scene, kind):
    scene.staff(1)
    policy = scene.policy("held", settings={"port": PORT, "holdFor": "10m", "drain": True})
    path = scene.owned_by(kind, 1, crew := Crew(), {})
    (pod,) = scene.pods()
    scene.agents[0].await_report(pod, measured=1)
    scene.set_replicas(path, 0)
    draining = crew.await_draining(1)
    scene.await_held(1)
    scene.api.patch(policy, {"spec": {"settings": {"holdFor": None}}})
    pod.await_probes(2)
    assert "is busy" in evict(pod)
    scene.api.delete(policy)
    pod.await_probes(2)
    scene.agents[0].restart()
    pod.await_probes(2)
    assert "is busy" in evict(pod)
    assert crew.draining() == draining
    crew.finish(draining)


@pytest.mark.parametrize(("kind", "status"), [("Deployment", 404), ("ReplicaSet", 429)])
def test_a_hold_ends_when_a_listed_controller_deletes_a_pod_of_a_replica_set_with_no_surplus(scene, kind, status):
    scene.staff(1)
    scene.owned_by(kind, 3, crew := Crew(), DRAINED | settings(hold_for="6s"))
    pod = scene.pods()[0]
    with pytest.raises(ApiError, match="is busy") as refusal:
        Api(scene.api.token("default", OPERATOR)).request("DELETE", pod.path)
    assert refusal.value.code == status
    pod.await_event("HoldExpired")
    assert [worker.name for worker in crew.await_deleted(1)] == [pod.name]
    scene.await_ready("app=worker", 3)


@either_way
def test_an_agents_restart_ends_no_hold_and_restarts_no_clock(scene, kind):
    scene.staff(1)
    (agent,) = scene.agents
    scene.set_replicas(scene.owned_by(kind, 3, crew := Crew()), 2)
    (held,), draining = scene.await_held(1), crew.await_draining(1)
    before, visits = hold_of(held.get()), len(held.endpoint.visits)
    for number in (signal.SIGTERM, signal.SIGKILL):
        agent.stop(number)
        assert "cannot say yet" in evict(held)
        agent.start()
        held.await_probes(2)
    assert all(visit.headers.get("podcost-drain") == "true" for visit in held.endpoint.visits[visits:])
    after = hold_of(held.get())
    assert (after["since"], after["until"], crew.most_draining) == (before["since"], before["until"], 1)
    crew.finish(draining)


@either_way
def test_a_scale_down_during_an_agents_restart_is_held(scene, kind):
    scene.staff(1)
    (agent,) = scene.agents
    path = scene.owned_by(kind, 3, crew := Crew())
    agent.stop()
    scene.set_replicas(path, 2)
    wait.until(lambda: "cannot say yet" in str(scene.api.get(path)["status"]), "the refusal")
    agent.start()
    crew.finish(crew.await_draining(1))
    assert crew.most_draining == 1


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_hold_that_the_first_release_recorded_lives_through_the_upgrade(scene, kind):
    scene.staff(1)
    (agent,) = scene.agents
    path = scene.owned_by(kind, 1, crew := Crew())
    (pod,) = scene.pods()
    agent.stop()
    scene.set_replicas(path, 0)
    since = kubelet.timestamp(time.time() - 120)
    record = {"v": 1, "hold": {"since": since, "evicted": False, "draining": True, "wakes": 0}}  # as by 25e6913
    pod.annotate({STATE: json.dumps(record)}, "podcost")
    visits = len(pod.endpoint.visits)
    agent.start()
    pod.await_probes(3)
    assert all(visit.headers.get("podcost-drain") == "true" for visit in pod.endpoint.visits[visits:])
    assert f"held since {since}, until {kubelet.timestamp(seconds(since) + 600)} at most" in evict(pod)
    crew.finish(crew.await_draining(1))


def test_these_are_never_held(scene):
    (node,) = scene.staff(1)
    crew = Crew()
    by_hand, dry = (scene.pod(node, name, DRAINED, crew) for name in ("by-hand", "dry"))
    by_hand.delete()
    assert evict(dry, dryRun=["All"]) == ""
    assert evict(scene.pod(node, "did-not-ask", probed(), crew)) == ""
    assert evict(scene.create_pod("no-such-node", "pending", DRAINED)) == ""

    scene.api.delete(scene.workers(2, crew, name="collected").path)
    scene.await_ready("app=collected", 0)

    lingering = scene.pod(node, "lingering", DRAINED, crew)
    scene.api.patch(lingering.path, {"metadata": {"finalizers": ["lab.test/slow"]}})
    scene.api.delete(lingering.path)
    assert evict(lingering) == ""
    scene.api.patch(lingering.path, {"metadata": {"finalizers": None}})

    assert "dry" in [worker.name for worker in crew.alive()]
    scene.api.delete(f"/api/v1/namespaces/{scene.namespace}")
    crew.await_deleted(6)
    assert crew.most_draining == 0


def test_preemption_is_not_held(scene):
    scene.staff(1)
    large = {"resources": {"requests": {"cpu": "40"}}}
    scene.deployment("worker", 1, DRAINED, crew := Crew(), container=large).await_pods(1)
    head = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": scene.namespace}}
    scene.create({**head, "value": 1000})
    scene.deployment("urgent", 1, container=large, spec={"priorityClassName": scene.namespace}).await_pods(1)
    assert (len(crew.deleted()), crew.most_draining) == (1, 0)


def test_an_agent_in_a_dry_run_holds_and_drains_nothing(scene):
    scene.staff(1, "--dry-run")
    scene.workers(2, crew := Crew()).scale(1)
    assert crew.most_draining == 0


def test_only_the_hub_starts_a_drain_and_only_at_the_pods_own_address(scene):
    (node,) = scene.staff(1)
    crew = Crew()
    pod = scene.pod(node, "worker", DRAINED, crew)
    tenant = scene.pod(node, "tenant").get()
    for audience, status in ((None, 401), ("podcost", 403)):
        order = {"token": scene.api.token(scene.namespace, "default", tenant, audience), "uids": [pod.uid]}
        assert web.fetch(scene.agents[0].address, "/v1/hold", order).status == status
    with pytest.raises(ApiError, match="403"):
        Api(scene.api.token(scene.namespace, "default", tenant)).request("POST", f"{pod.path}/eviction", {})
    on_host = scene.pod(node, "on-host", HELD | settings(drain_path="/drain"), crew, spec={"hostNetwork": True})
    wait.until(lambda: "only a PodCostPolicy" in str(on_host.events("InvalidAnnotation")), "the warning")
    evict(on_host)
    assert (crew.most_draining, [worker.calls for worker in crew.workers]) == (0, [[], []])
