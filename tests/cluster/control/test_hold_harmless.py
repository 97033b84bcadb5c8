"""A hold delays no deploy and takes no capacity, with the controllers at their default request rate.

These tests assert counts and order. tests/bench/hold.py measures the durations.
"""

import pytest

from harness import wait
from harness.api import tolerating
from harness.endpoint import Program, Programs
from harness.helm_app import HelmApp
from harness.hub_hold import DRAINED, Requests, evict, is_handed_over
from harness.jobs import Crew
from harness.workloads import settings

pytestmark = [pytest.mark.usefixtures("hubs"), pytest.mark.default_rate]


def assert_cheap(scene, requests, workers):
    """For workers that were handed over and have gone."""
    requests.await_deletions_by_agents(len(workers))
    writes, deletions = requests.by_agents(), requests.by_controllers()
    assert {each.name: writes[each.name] for each in workers if writes[each.name] > 3} == {}
    assert {each.name: deletions[each.name] for each in workers if deletions[each.name] != [404]} == {}
    assert scene.failed_deletes() == []


def test_while_200_pods_are_held_their_controller_asks_no_more_and_others_go_on(scene):
    scene.staff(4)
    deployment = scene.workers(200, crew := Crew())
    unrelated = scene.deployment("unrelated", 4)
    unrelated.await_pods(4)
    requests = Requests(scene.namespace)
    deployment.set_replicas(0)
    draining = crew.await_draining(200)
    scene.begin_rollout(unrelated.path)
    scene.await_ready("app=unrelated,version=new", 4)
    unrelated.await_pods(4)
    crew.finish(draining[:1])
    crew.finish(draining[1:])
    assert_cheap(scene, requests, draining)


def test_helm_upgrades_hotfixes_and_rolls_back_while_every_old_pod_is_still_in_its_job(scene):
    scene.staff(2)
    scene.answers["worker"] = crew = Crew()
    app = HelmApp(scene.namespace, scene.scratch, scene.template(DRAINED), 8)
    app.deploy("first")
    requests = Requests(scene.namespace)
    crew.watch_from_now()
    steps = [
        (lambda: app.deploy("second"), "second"),
        (lambda: app.deploy("hotfix"), "hotfix"),
        (app.roll_back, "second"),
    ]
    for number, (step, version) in enumerate(steps, 1):
        scene.await_measured()
        step()
        pods = scene.live_pods()
        assert [pod["metadata"]["labels"]["version"] for pod in pods if not is_handed_over(pod)] == [version] * 8
        assert (sum(map(is_handed_over, pods)), crew.deleted()) == (8 * number, [])
    assert crew.fewest_working >= 6  # the default maxUnavailable is a quarter
    crew.finish(draining := crew.await_draining(24))
    requests.await_deletions_by_agents(24)
    assert [requests.by_controllers()[each.name] for each in draining] == [[404]] * 24
    assert scene.failed_deletes() == []


def test_helm_does_not_wait_for_a_scale_in(scene):
    scene.staff(1)
    scene.answers["worker"] = crew = Crew()
    app = HelmApp(scene.namespace, scene.scratch, scene.template(DRAINED), 6)
    app.deploy("first")
    scene.await_measured()
    requests = Requests(scene.namespace)
    app.deploy("first", replicas=2)
    crew.finish(draining := crew.await_draining(4))
    assert_cheap(scene, requests, draining)


def test_a_rollout_whose_new_pods_cannot_start_stops_no_more_pods_than_its_strategy_allows(scene):
    scene.staff(2)
    deployment = scene.workers(8, crew := Crew())
    crew.watch_from_now()
    scene.begin_rollout(deployment.path, schedulerName="none")
    draining = crew.await_draining(2)
    wait.until_equal(lambda: len(scene.live_pods("version=new")), 4, "the number of new pods")
    scene.held()[0].await_probes(3)
    crew.finish(draining)
    scene.await_controllers()
    assert (crew.fewest_working, scene.held()) == (6, [])


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet"])
def test_a_drain_whose_replacements_cannot_start_stops_no_more_pods_than_the_budget_allows(scene, kind):
    (node,) = scene.staff(1)
    scene.owned_by(kind, 8, crew := Crew())
    pods = scene.pods()
    scene.budget(maxUnavailable=2)
    scene.cordon(node)
    crew.watch_from_now()

    def gone_after_a_round():
        for pod in pods:
            with tolerating(404):
                evict(pod)
        return len(crew.deleted())

    assert [gone_after_a_round() for _ in range(3)] == [0] * 3
    for worker in crew.await_draining(2):
        worker.finish_job()
    wait.until_equal(gone_after_a_round, 2, "the number of deleted workers")
    assert [gone_after_a_round() for _ in range(3)] == [2] * 3
    assert (crew.fewest_working, crew.lost(), scene.held()) == (6, [], [])


class Load(Programs):
    """Workers that are always busy. The first has the whole demand, so the sum is exact while pods come and go."""

    def __init__(self, demand):
        self.demand = demand
        self.started = 0

    def start(self, pod):
        self.started += 1
        return Loaded(self, self.started == 1)


class Loaded(Program):
    def __init__(self, load, is_first):
        self._load, self._is_first = load, is_first

    def answer(self, visit):
        if self._is_first:
            return {"cost": 1000, "load": self._load.demand}
        return {"cost": 1, "load": 3 if "podcost-drain" in visit.headers else 0}  # work that no new pod can take over


@pytest.mark.parametrize("metric", ["Pods", "Object"])
def test_a_flapping_load_does_not_make_the_real_hpas_replicas_run_away(scene, metric):
    scene.staff(1)
    exporting = DRAINED | settings(interval="1s", expression="cost", **{"metric.load": "load"})
    deployment = scene.workers(1, load := Load(6), exporting)
    source = {"metric": {"name": "load"}, "target": {"type": "AverageValue", "averageValue": "1"}}
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "worker"}
    source |= {"describedObject": reference} if metric == "Object" else {}
    at_once = {"stabilizationWindowSeconds": 0, "policies": [{"type": "Pods", "value": 100, "periodSeconds": 1}]}
    spec = {"scaleTargetRef": reference, "maxReplicas": 50, "behavior": {"scaleUp": at_once, "scaleDown": at_once}}
    spec["metrics"] = [{"type": metric, metric.lower(): source}]
    head = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "worker"}}
    scene.create({**head, "spec": spec})

    def counted():
        return sum(not is_handed_over(pod) for pod in scene.live_pods())

    # A Pods metric is averaged over the handed-over pods too, and an HPA ignores an average within 10% of its target.
    # So it does not follow a demand that equals the number of all pods.
    demands = [6, 2, 8, 2, 5] if metric == "Pods" else [6, 2, 6, 2, 6]
    for demand in demands:
        load.demand = demand
        wait.until_equal(counted, demand, "the number of pods that the Deployment counts", 120)
        scene.await_measured()
    assert scene.api.get(deployment.path)["spec"]["replicas"] == demands[-1]
    # Each pod that ever started was needed, and none was deleted.
    assert load.started == len(scene.live_pods()) == sum(demands[::2]) - sum(demands[1::2])
