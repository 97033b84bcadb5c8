"""No job is lost, whoever removes the pods: the real controllers and kubectl, two hubs, and the shipped defaults."""

import pytest

from harness import celery_app, wait
from harness.hub import HOLD_DECISIONS, Installation
from harness.hub_hold import DRAINED, play, two_hubs
from harness.jobs import Crew, between
from harness.workloads import probed

pytestmark = pytest.mark.exclusive


def busy_crew():
    return Crew(between(0.2, 30))


def tally(crew, deletions):
    wait.until_equal(lambda: len(crew.deleted()), deletions, "the number of deleted workers", 300)
    assert crew.lost() == []
    assert [worker.name for worker in crew.alive() if worker.was_drained] == []
    return deletions


def by_an_hpa(scene):
    scene.staff(3)
    scene.workers(150, crew := busy_crew())
    # With more replicas than its maximum, an HPA scales down without asking for metrics.
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "worker"}, "maxReplicas": 30}
    head = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "worker"}}
    scene.create({**head, "spec": spec})
    return tally(crew, 120)


def to_zero(scene):
    scene.staff(2)
    scene.workers(120, crew := busy_crew()).set_replicas(0)
    return tally(crew, 120)


def in_a_rolling_update(scene):
    scene.staff(2)
    deployment = scene.workers(60, crew := busy_crew())
    crew.watch_from_now()
    scene.roll_out(deployment.path, 60)
    assert crew.fewest_working >= 45  # the default maxUnavailable is a quarter
    return tally(crew, 60)


def in_a_recreate_update(scene):
    scene.staff(2)
    deployment = scene.workers(100, crew := busy_crew())
    scene.roll_out(deployment.path, 100, strategy={"type": "Recreate", "rollingUpdate": None})
    return tally(crew, 100)


def in_a_stateful_set(scene):
    scene.staff(1)
    path = scene.owned_by("StatefulSet", 5, crew := busy_crew())
    scene.api.patch(path, {"spec": {"replicas": 2}})
    tally(crew, 3)
    scene.roll_out(path, 2)
    assert crew.most_draining == 1
    return tally(crew, 5)


def in_a_daemon_set(scene):
    scene.staff(6)
    strategy = {"rollingUpdate": {"maxUnavailable": 2}}
    path = scene.owned_by("DaemonSet", 6, crew := busy_crew(), updateStrategy=strategy)
    crew.watch_from_now()
    scene.roll_out(path, 6)
    assert crew.fewest_working >= 4
    return tally(crew, 6)


def in_a_replication_controller(scene):
    scene.staff(1)
    path = scene.owned_by("ReplicationController", 12, crew := busy_crew())
    scene.api.patch(path, {"spec": {"replicas": 3}})
    return tally(crew, 9)


def drained(scene, replicas, **budget):
    (first,) = scene.staff(1)
    scene.workers(replicas, crew := busy_crew())
    scene.agent(scene.node(), "--hub", "--hold")
    if budget:
        scene.budget(**budget)
    crew.watch_from_now()
    done = scene.drain(first)
    assert done.returncode == 0, done.stderr[-2000:]
    assert "is busy (cost = 1) and draining" in done.stderr
    tally(crew, replicas)
    return crew


def in_a_drain(scene):
    return len(drained(scene, 71).deleted())


def in_a_drain_with_a_budget(scene):
    crew = drained(scene, 9, maxUnavailable=3)
    assert crew.most_draining == 3
    assert crew.fewest_working >= 6
    return len(crew.deleted())


def test_workers_that_are_never_idle_lose_no_job_in_500_deletions(sim):
    hubs = two_hubs(Installation(sim))
    # In two acts, since one Python process answers all the probes.
    first = play(sim, [by_an_hpa, to_zero, in_a_replication_controller])
    updates = [in_a_rolling_update, in_a_recreate_update, in_a_stateful_set, in_a_daemon_set]
    assert sum(first + play(sim, [*updates, in_a_drain, in_a_drain_with_a_budget])) == 500
    decisions = [hub.decisions(HOLD_DECISIONS) for hub in hubs]
    print(decisions)
    assert all(each["busy"] > 0 for each in decisions)


def celery_losses(scene, annotations):
    """The tasks lost and repeated in a scale-in, a rollout and a drain."""
    (first,) = scene.staff(1)
    (scratch := scene.scratch / scene.namespace).mkdir()
    broker = scene.undo.enter_context(celery_app.broker((first.spare_ip(), 6379), scratch))
    fleet = celery_app.Fleet(scene.api, scene.namespace, "app=worker", broker)
    scene.undo.callback(fleet.close)
    deployment = scene.workers(3, None, annotations)
    with broker.backlog(2, 4):
        fleet.await_busy(3)
        deployment.scale(2)
        fleet.await_busy(2)
        scene.roll_out(deployment.path, 2)
        fleet.await_busy(2)
        scene.agent(scene.node(), "--hub", "--hold")
        assert scene.drain(first).returncode == 0
        fleet.await_busy(2)
    fleet.await_rest()
    return broker.unfinished(), broker.repeated()


def test_celery_loses_and_repeats_no_task_where_without_the_hold_it_does(sim):
    two_hubs(Installation(sim))
    scenes = [lambda scene: celery_losses(scene, DRAINED), lambda scene: celery_losses(scene, probed())]
    held, (lost, _) = play(sim, scenes)
    print(f"without the hold, {len(lost)} tasks were lost")
    assert held == (set(), set())
    assert lost
