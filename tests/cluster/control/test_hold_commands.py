"""What people and podcost's other features see of a hold, and how people end one."""

import re

import pytest

from harness import wait
from harness.cgroup_files import MIB, CgroupFiles, set_usage
from harness.hub import CUSTOM_METRICS
from harness.hub_hold import DRAINED, HELD, evict, hold_of, is_handed_over
from harness.hub_usage import Vpa, quantity
from harness.jobs import Crew
from harness.workloads import settings

from .plugin import User, table

pytestmark = pytest.mark.usefixtures("hubs")


def hold_two(scene):
    """A handed-over pod of the Deployment `worker`, and a bare pod on another node that is held in place."""
    scene.staff(1)
    scene.workers(2, crew := Crew()).set_replicas(1)
    (handed_over,) = scene.await_held(1)
    bare = scene.pod(scene.staff(1)[0], "bare", HELD, crew)
    scene.await_measured()
    assert "is busy" in evict(bare)
    return crew, handed_over, bare


def test_holds_lists_each_hold(scene):
    _, handed_over, bare = hold_two(scene)
    user = User(scene, roles=("podcost-view",))
    items = {item["pod"]: item for item in user.json("holds")["items"]}
    assert items.keys() == {handed_over.name, "bare"}
    for pod, workload, has_left in ((handed_over, "worker", True), (bare, "bare", False)):
        hold = hold_of(pod.get())
        expected = {"namespace": scene.namespace, "workload": workload, "node": pod.node_name(), "work": "cost = 1"}
        expected |= {"since": hold["since"], "until": hold["until"]}
        expected |= {"evicted": not has_left, "draining": has_left, "handedOver": has_left}
        assert {key: items[pod.name][key] for key in expected} == expected
    assert [row["POD"] for row in table(user.run("holds", "deployment/worker").stdout)] == [handed_over.name]
    everywhere = User(scene).json("holds", "-A")["items"]
    assert {item["pod"] for item in everywhere if item["namespace"] == scene.namespace} == items.keys()
    assert User(scene).json("holds", "-n", "default") == {"items": []}


@pytest.mark.parametrize("by", ["workload", "node", "pod"])
def test_release_deletes_the_held_pods_that_it_names_and_no_others(scene, by):
    crew, handed_over, bare = hold_two(scene)
    name = {"workload": "deployment/worker", "node": f"node/{handed_over.node_name()}", "pod": "bare"}[by]
    released = bare if by == "pod" else handed_over
    assert released.name in User(scene).run("release", name).stdout
    crew.await_deleted(1)
    assert (crew.lost(), len(scene.pods()), len(scene.held())) == ([released.name], 2, 1)


def test_release_needs_the_users_own_right_to_delete(scene):
    crew, *_ = hold_two(scene)
    done = User(scene, roles=("podcost-view", "podcost-refresh")).run("release", "deployment/worker", check=False)
    assert done.returncode != 0 and "forbidden" in done.stderr
    assert (crew.deleted(), len(scene.held())) == ([], 2)


def test_scale_top_and_explain_know_a_handed_over_pod_by_its_deployment(scene):
    scene.staff(1)
    scene.workers(2, crew := Crew(), DRAINED | settings(hold_for="1h"))
    user = User(scene)
    done = user.run("scale", "deployment/worker", "--replicas=1")
    (held,) = scene.held()
    assert f"Handed over {held.name}" in done.stderr
    assert (held.name in done.stdout, done.stdout.splitlines()[-1], crew.deleted()) == (True, "Cost lost: 0", [])
    rows = {row["POD"]: row for row in table(user.run("top", "deployment/worker").stdout)}
    assert [row["WORKLOAD"] for row in rows.values()] == ["deployment/worker"] * 2
    assert rows[held.name]["HOLD"] != rows[(rows.keys() - {held.name}).pop()]["HOLD"]
    explained = user.json("explain", held.name)
    assert (explained["hold"]["since"], explained["hold"]["handedOver"]) == (hold_of(held.get())["since"], True)
    assert explained["findings"] == []  # though hold-for is far above progressDeadlineSeconds
    assert re.search(r"Owner: +Deployment worker\n", user.run("explain", held.name).stdout)


def test_scale_waits_for_a_hold_in_place(scene):
    scene.staff(1)
    scene.owned_by("ReplicaSet", 2, crew := Crew())
    with User(scene).running("scale", "replicaset/worker", "--replicas=1", "--timeout=4s") as scaling:
        (held,) = scene.await_held(1)
        since = hold_of(held.get())["since"]
        note = f"Waiting for {held.name}: its deletion is held, and it is draining, since {since}"
        assert note in scaling.stderr.readline()
        held.await_probes(6)  # past the time-out, which does not count a hold
        crew.finish(crew.draining())
        output, errors = scaling.communicate(timeout=wait.PATIENCE)
    assert (held.name in output, output.splitlines()[-1], errors) == (True, "Cost lost: 0", "")


@pytest.mark.parametrize(
    ("kind", "spec", "changes", "warnings"),
    [
        ("Deployment", {"strategy": {"type": "Recreate"}}, {}, ["Recreate", "Helm"]),
        ("StatefulSet", {}, {"hold_for": "1h"}, ["Helm", "node upgrades give up"]),
        ("Deployment", {}, {"expression": "cost + 1"}, ["never 0"]),
    ],
    ids=["recreate", "long-in-place", "never-zero"],
)
def test_explain_warns_where_a_hold_has_a_price(scene, kind, spec, changes, warnings):
    scene.staff(1)
    scene.owned_by(kind, 1, 1, DRAINED | settings(**changes), **spec)
    problems = [finding["problem"] for finding in User(scene).json("explain", scene.pods()[0].name)["findings"]]
    assert len(problems) == len(warnings), problems
    assert all(warning in problem for warning, problem in zip(warnings, problems, strict=True)), problems


def test_the_gate_still_chooses_the_cheapest_beside_handed_over_pods(scene):
    scene.staff(2)
    deployment = scene.workers(6, 1, DRAINED | settings(publish="OnScaleDown", interval="1h"))
    pods = deployment.pods()
    for number, pod in enumerate(pods):
        pod.serve(10 + number)
    deployment.set_replicas(4)
    assert [pod.name for pod in scene.await_held(2)] == [pod.name for pod in pods[:2]]
    pods[5].serve(11)
    pods[4].serve(12)
    pods[2].serve(50)
    deployment.set_replicas(2)
    assert [pod.name for pod in scene.await_held(4)] == [pod.name for pod in (*pods[:2], *pods[4:])]


def test_custom_metrics_give_0_for_a_handed_over_pod_and_leave_it_out_of_sums(scene):
    scene.staff(1)
    deployment = scene.workers(3, 5, DRAINED | settings(interval="1s", **{"metric.jobs": "cost"}))
    deployment.set_replicas(2)
    (held,) = scene.await_held(1)

    def values(subject):
        items = scene.api.items(f"{CUSTOM_METRICS}/namespaces/{scene.namespace}/{subject}/jobs")
        return {item["describedObject"]["name"]: quantity(item["value"]) for item in items}

    held.await_probes(2)
    assert values("pods/*") == {pod.name: 0 if pod.name == held.name else 5 for pod in deployment.pods()}
    assert values("deployments.apps/worker") == {"worker": 10}


def test_the_series_and_the_recommender_count_a_handed_over_pods_memory_for_its_deployment(scene):
    agent = scene.agent(scene.node(), "--hub", "--hold", "--usage-interval=1s", start=False)
    deployment = scene.deployment("worker", 1, DRAINED, Crew())
    (pod,) = deployment.await_pods(1)
    (cgroup,) = CgroupFiles(agent.cgroup_root).add(pod.get(), 100 * MIB)
    agent.start()
    agent.pod.set_ready(True)
    scene.await_measured()
    vpa = Vpa(scene, "worker", "Deployment/worker")

    def labels():
        found = agent.metrics().samples
        return {name: has for name, has, _ in found if has.get("pod") == pod.name}

    before = wait.until(lambda: "podcost_container_memory_working_set_bytes" in labels() and labels(), "the series")
    deployment.set_replicas(0)
    wait.until(lambda: is_handed_over(pod.get()), "the hand-over")
    pod.await_probes(2)
    set_usage(cgroup, 1, 700 * MIB)
    vpa.await_target("memory", 700, 1100)  # the margin is wide after only seconds of samples
    after = labels()
    assert {name: after.get(name) for name in before} == before
