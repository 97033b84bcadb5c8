"""The record of pods' ends: `history`, `explain` of a pod that has gone, the series and the Event."""

import signal

import pytest

from harness import lab, wait
from harness.audit import Audit
from harness.cgroup_files import MIB, CgroupFiles
from harness.hub_hold import HELD, evict, hold_of, is_handed_over
from harness.jobs import Crew
from harness.simulation import AMPLE_BUDGET
from harness.workloads import NODE_USAGES, probed, settings

from .plugin import User, table

WEB = {"kind": "Deployment", "workload": "web"}


def serve(agent, pods, costs):
    for pod, cost in zip(pods, costs, strict=True):
        pod.serve(cost)
    for pod, cost in zip(pods, costs, strict=True):
        agent.await_report(pod, measured=cost)


def await_history(user, count, *arguments):
    wait.until_equal(lambda: len(user.json("history", *arguments)["items"]), count, "the number of records")
    return {item["pod"]: item for item in user.json("history", *arguments)["items"]}


def test_each_end_is_recorded_with_its_cause_counted_and_explained(sim, api, node):
    agent = sim.agent(node, *AMPLE_BUDGET, "--series-linger=3s")
    deployment = sim.deployment("web", 3, probed())
    evicted, deleted, idle = pods = deployment.await_pods(3)
    serve(agent, pods, [40, 7, 0])
    evicted.await_cost(40)
    own = {"namespace": sim.namespace, **WEB}
    before = agent.metrics()
    assert [value for _, value in before.series("podcost_deletions_total", **own)] == [0] * 9
    assert [value for _, value in before.series("podcost_lost_cost_total", **own)] == [0] * 3

    sim.pod(node, "did-not-ask").delete()
    assert evict(evicted) == ""
    for pod in (deleted, idle):
        pod.delete()
    user = User(sim, roles=("podcost-view",))
    items = await_history(user, 3)
    assert [tuple(items[pod.name][key] for key in ("cause", "cost", "state", "lostCost", "node")) for pod in pods] == [
        ("eviction", 40, "busy", 40, node.name),
        ("deletion", 7, "busy", 7, node.name),
        ("deletion", 0, "idle", 0, node.name),
    ]
    after = agent.metrics()
    assert after.count("podcost_deletions_total", cause="deletion", state="idle", **own) == 1
    assert [after.count("podcost_lost_cost_total", cause=cause, **own) for cause in ("eviction", "deletion")] == [40, 7]
    rows, totals = map(table, user.run("history", "deploy/web").stdout.split("\n\n"))
    assert len(rows) == 3
    assert [(row["WORKLOAD"], row["DELETIONS"], row["BUSY"], row["LOST"]) for row in totals] == [
        ("deployment/web", "3", "2", "47")
    ]
    assert user.json("history", "deployment/other")["items"] == []
    assert "it was evicted" in user.run("explain", evicted.name).stdout
    assert user.json("explain", evicted.name)["deleted"]["published"] == 40
    assert "not found" in user.error("explain", "never-was")

    def described():
        return lab.run("kubectl", "describe", "-n", sim.namespace, "deployment/web").stdout.count("DeletedWhileBusy")

    wait.until_equal(described, 2, "the Deployment's Events")
    api.delete(deployment.path)
    wait.until_equal(lambda: agent.metrics().series("podcost_deletions_total", **own), [], "its series")


def test_a_preempted_pod_is_told_from_others(sim, node):
    agent = sim.agent(node)
    large = {"resources": {"requests": {"cpu": "40"}}}
    serve(agent, sim.deployment("web", 1, probed(), container=large).await_pods(1), [9])
    head = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": sim.namespace}}
    sim.create({**head, "value": 1000})
    sim.deployment("urgent", 1, container=large, spec={"priorityClassName": sim.namespace})
    agent.await_metric("podcost_lost_cost_total", 9, cause="preemption", **WEB)


def test_work_that_is_finished_in_the_grace_period_is_not_lost(sim, api, node):
    agent = sim.agent(node)
    pod = sim.pod(node, "worker", probed(interval="1h"), 30, spec={"terminationGracePeriodSeconds": 300})
    agent.await_report(pod, measured=30)
    with node.paused():
        api.request("DELETE", pod.path)
        pod.await_probes(2)
        pod.serve(0)
        agent.await_report(pod, measured=0)
        api.delete(pod.path, gracePeriodSeconds=0)
    (item,) = await_history(User(sim), 1).values()
    assert (item["cost"], item["state"], item["lostCost"], sim.events()) == (30, "idle", 0, [])


def test_the_record_rides_in_node_usage_and_outlives_the_agent(sim, api, node):
    agent = sim.agent(node, "--usage-interval=1h")
    path, user = f"{NODE_USAGES}/{node.name}", User(sim)
    wait.until(lambda: api.find(path), "the first report")
    audit = Audit()
    pod = sim.pod(node, "worker", probed(publish="OnScaleDown"), 5)
    agent.await_report(pod, measured=5)
    pod.delete()
    await_history(user, 1)
    assert audit.writes(resource="nodeusages", name=node.name) == []
    agent.stop()
    assert (api.get(path)["status"]["format"], len(api.get(path)["status"]["deletions"])) == (1, 1)
    assert await_history(user, 1)["worker"]["lostCost"] == 5
    agent.start()
    team = User(sim, roles=("podcost-team",))
    assert await_history(team, 1)["worker"]["lostCost"] == 5
    agent.stop(signal.SIGKILL)


def test_a_team_reads_a_trials_measurements_with_one_binding_and_no_other_namespaces_pods(sim, node):
    agent = sim.agent(node, "--dry-run", start=False)
    sized = {"resources": {"requests": {"memory": "16Mi"}}}
    going, staying = pods = sim.deployment("web", 2, probed(), container=sized).await_pods(2)
    CgroupFiles(agent.cgroup_root).add(staying.get(), 90 * MIB)
    audit = Audit()
    agent.start()
    agent.pod.set_ready(True)
    serve(agent, pods, [7, 8])
    assert "podcost-team" in User(sim, roles=()).error("history")

    team = User(sim, roles=("podcost-team",))
    assert sorted(item["measured"] for item in team.json("top")["items"]) == [7, 8]
    assert team.json("explain", "deployment/web")["measured"] in (7, 8)
    (suggested,) = wait.until(lambda: team.json("suggest")["items"], "samples")
    assert suggested["suggested"]["memoryRequestBytes"] > 90 * MIB
    going.delete()
    assert await_history(team, 1)[going.name]["lostCost"] == 7
    assert "forbidden" in team.error("top", "-n", "default")
    assert audit.writes(node=node.name) == []


def test_the_hubs_count_what_the_gate_and_the_hold_have_saved(sim, node, hubs):
    agent = sim.agent(node, "--hub", "--hold")
    deployment = sim.deployment("web", 4, HELD | settings(publish="OnScaleDown"))
    pods = deployment.await_pods(4)
    serve(agent, pods, [0, 40, 60, 100])
    own = {"namespace": sim.namespace, **WEB}
    hubs.await_sum("podcost_gate_saved_cost_total", 0, **own)
    deployment.scale(3)
    hubs.await_sum("podcost_gate_saved_cost_total", 50, **own)

    deployment.set_replicas(2)
    wait.until(lambda: hold_of(pods[1].get()), "the hold")
    pods[1].serve(0)
    deployment.await_pods(2)
    hubs.await_sum("podcost_hold_saved_cost_total", 40, **own)
    items = await_history(User(sim), 2)
    assert [(items[pod.name]["heldSeconds"] is not None, items[pod.name]["lostCost"]) for pod in pods[:2]] == [
        (False, 0),
        (True, 0),
    ]
    assert {(item["kind"], item["workload"]) for item in items.values()} == {("Deployment", "web")}


@pytest.mark.parametrize("cause", ["deletion", "eviction"])
def test_a_handed_over_pod_is_recorded_and_counted_under_its_deployment(scene, hubs, cause):
    scene.staff(1)
    deployment = scene.workers(1, crew := Crew(), name="web")
    (pod,) = deployment.pods()
    if cause == "eviction":
        assert evict(pod)
    else:
        deployment.set_replicas(0)
    draining = crew.await_draining(1)
    wait.until(lambda: is_handed_over(pod.get()), "the hand-over")
    crew.finish(draining)
    item = await_history(User(scene), 1, "deployment/web")[pod.name]
    assert [item[key] for key in ("kind", "workload", "cause", "lostCost")] == ["Deployment", "web", cause, 0]
    own = {"namespace": scene.namespace, **WEB}
    scene.agents[0].await_metric("podcost_deletions_total", 1, cause=cause, state="idle", **own)
    hubs.await_sum("podcost_hold_saved_cost_total", 1, **own)
