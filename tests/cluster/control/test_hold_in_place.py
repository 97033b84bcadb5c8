"""A pod that cannot be handed over stays with its owner, whose deletion is refused. Such a hold can be called off."""

import time

import pytest

from harness import wait
from harness.hub_hold import CALLED, DRAINED, HELD, Requests, hold_of, owner_of, seconds, state_of
from harness.jobs import Crew
from harness.workloads import settings

pytestmark = pytest.mark.usefixtures("hubs")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicationController", "ReplicaSet"])
def test_the_controller_is_refused_and_the_agent_deletes_the_pod_when_its_job_ends(scene, kind):
    scene.staff(1)
    spec = {"strategy": {"type": "Recreate"}} if kind == "Deployment" else {}
    path = scene.owned_by(kind, 3, crew := Crew(), **spec)
    owner = owner_of(scene.live_pods()[0])
    requests = Requests(scene.namespace)
    scene.set_replicas(path, 2)
    (held,) = scene.await_held(1)
    held.await_probes(3)
    assert owner_of(held.get()) == owner and "activeDeadlineSeconds" not in held.get()["spec"]
    assert set(requests.by_controllers()[held.name]) == {429}
    assert "is busy (cost = 1) and draining" in str(scene.failed_deletes())
    crew.finish([crew.named(held.name)])
    requests.await_deletions_by_agents(1)
    assert crew.most_draining == 1


def test_a_reversed_scale_in_is_called_off_and_the_program_is_resumed_through_its_route(scene):
    scene.staff(2)
    path = scene.owned_by("ReplicaSet", 6, crew := Crew(), CALLED)
    scene.set_replicas(path, 2)
    drained, held = crew.await_draining(4), scene.await_held(4)
    scene.set_replicas(path, 5)
    crew.await_draining(1)
    scene.set_replicas(path, 6)
    scene.await_at_work(crew)
    assert (crew.most_draining, crew.deleted()) == (4, [])
    assert [worker.calls for worker in drained] == [["/drain", "/resume"]] * 4
    assert all("paused" in state_of(pod.get()) for pod in held)


def test_a_drain_that_cannot_be_undone_is_finished_and_the_pod_replaced(scene):
    scene.staff(1)
    path = scene.owned_by("ReplicaSet", 2, crew := Crew(), HELD | settings(drain_path="/drain"))
    scene.set_replicas(path, 1)
    draining, (held,) = crew.await_draining(1), scene.await_held(1)
    scene.set_replicas(path, 2)
    wait.until(lambda: hold_of(held.get()).get("finishing"), "the hold to be called off")
    crew.finish(draining)
    scene.await_ready("app=worker", 2)
    assert (len(crew.alive()), crew.draining()) == (2, [])


def test_removing_hold_for_calls_off_the_hold_and_resumes_the_program(scene):
    scene.staff(1)
    path = scene.owned_by("StatefulSet", 1, crew := Crew(), CALLED)
    scene.set_replicas(path, 0)
    (worker,), (held,) = crew.await_draining(1), scene.await_held(1)
    scene.set_replicas(path, 1)  # which no hub notices, so the hold would last for another minute
    wait.until_equal(lambda: scene.api.get(path)["status"]["observedGeneration"], 3, "the observed generation")
    held.annotate({"podcost.dev/hold-for": None})
    wait.until_equal(lambda: worker.calls, ["/drain", "/resume"], "the calls", 40)
    scene.await_at_work(crew)
    assert crew.deleted() == []


def test_flapping_replicas_do_not_restart_the_clock(scene):
    scene.staff(1)
    path = scene.owned_by("ReplicaSet", 1, crew := Crew())
    scene.set_replicas(path, 0)
    (held,) = scene.await_held(1)
    first = hold_of(held.get())
    held.await_probes(4)
    scene.set_replicas(path, 1)
    scene.await_at_work(crew)
    paused = state_of(held.get())["paused"]
    scene.set_replicas(path, 0)
    scene.await_held(1)
    second = hold_of(held.get())
    assert second["since"] == first["since"]
    # The clock stood still during the pause, and goes on with the time that was left.
    assert seconds(second["until"]) - time.time() <= seconds(first["until"]) - seconds(paused["at"]) < 600
    crew.finish(crew.await_draining(1))


def test_siblings_that_blink_unready_neither_move_the_hold_nor_restart_its_clock(scene):
    scene.staff(1)
    scene.set_replicas(scene.owned_by("ReplicaSet", 4, crew := Crew()), 3)
    (held,) = scene.await_held(1)
    before, requests = hold_of(held.get()), Requests(scene.namespace)
    for sibling in [pod for pod in scene.pods() if pod.name != held.name][:2]:
        sibling.set_ready(False)  # so the controller asks for this pod instead
        wait.until(lambda name=sibling.name: name in requests.by_controllers(), f"the controller to ask for {sibling}")
        held.await_probes(2)
        sibling.set_ready(True)
    assert [hold_of(pod.get())["until"] for pod in scene.held()] == [before["until"]]
    crew.finish([crew.named(held.name)])
    assert crew.most_draining == 1


def test_a_stateful_sets_rollout_goes_on_though_its_draining_pods_turn_unready(scene):
    scene.staff(1)
    scene.begin_rollout(scene.owned_by("StatefulSet", 2, crew := Crew()))
    for name in ("worker-1", "worker-0"):
        draining, (held,) = crew.await_draining(1), scene.await_held(1)
        assert held.name == name
        held.set_ready(False)  # the controller asks no more
        held.await_probes(3)
        crew.finish(draining)
    scene.await_ready("version=new", 2)


def test_when_one_hold_of_a_daemon_set_expires_only_that_pod_goes(scene):
    scene.staff(4)
    path = scene.owned_by("DaemonSet", 4, crew := Crew(), DRAINED | settings(hold_for="6s"))
    crew.watch_from_now()
    scene.begin_rollout(path)
    (first,) = scene.await_held(1)
    first_hold = hold_of(first.get())
    first.await_event("HoldExpired")
    (second,) = wait.until(lambda: [pod for pod in scene.held() if pod.name != first.name], "the next hold")
    hold = hold_of(second.get())
    assert crew.lost() == [first.name]
    assert seconds(first_hold["until"]) <= seconds(hold["since"]) == seconds(hold["until"]) - 6
    assert crew.fewest_working >= 3
