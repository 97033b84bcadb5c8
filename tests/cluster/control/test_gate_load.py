"""The right victims on large fleets and under load, with the shipped deadlines. tests/bench/gate_delay.py times it."""

import collections
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import endpoint, wait, web
from harness.hub import Installation
from harness.hub_gate import GATED, Fleet, environment, make_busy, names, serve
from harness.workloads import Deployment, probed, settings

from .plugin import stateful_set

pytestmark = pytest.mark.exclusive


def gated_fleet(sim, nodes):
    return Fleet(sim, Installation(sim).with_gate(), nodes)


def pod_writes(audit, sim):
    return len(audit.writes(namespace=sim.namespace, resource="pods"))


def shrink(fleet, worker, pods, cuts, pool=None):
    """Scales down by each cut, with new work among `pool` before each. No busy pod may go."""
    chance = random.Random(1)
    for cut in cuts:
        busy = make_busy([pod for pod in pods if pool is None or pod in pool], chance, cut)
        left = fleet.scale_down(worker, len(pods) - cut)
        assert busy - left == set(), fleet.hub.decisions()
        pods = [pod for pod in pods if pod.name in left]
    return pods


def test_300_large_pods_lose_no_busy_one_for_a_write_each(sim, audit):
    fleet = gated_fleet(sim, 5)
    shrink(fleet, *fleet.workers(300, container=environment(100)), [1, 5, 12, 20, 25])
    assert pod_writes(audit, sim) <= 1.25 * 63


def test_one_pod_of_500_takes_one_write(sim, audit):
    fleet = gated_fleet(sim, 5)
    shrink(fleet, *fleet.workers(500), [1, 1, 1])
    assert pod_writes(audit, sim) <= 3
    assert "deadline" not in fleet.hub.decisions()


def test_fifty_replica_sets_at_once(sim, audit):
    fleet = gated_fleet(sim, 3)
    workers = [sim.deployment(f"worker-{number}", 4, GATED) for number in range(50)]
    chance = random.Random(1)
    busy = set().union(*(make_busy(fleet.await_measured(worker, 4), chance) for worker in workers))
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda worker: worker.set_replicas(3), workers))
    wait.until_equal(lambda: len(sim.live_pods("app notin (canary)")), 150, "the number of pods")
    assert busy - names(sim.pods()) == set()
    assert pod_writes(audit, sim) <= 1.25 * 50


def test_a_crowd_of_readers_gets_whole_sums_and_does_not_starve_the_gate(sim):
    fleet = gated_fleet(sim, 3)
    worker, pods = fleet.workers(18)
    path = f"/v1/metrics/{sim.namespace}/cost?labelSelector=app%3Dworker"
    with ThreadPoolExecutor(150) as pool:
        replies = list(pool.map(lambda _: web.fetch(fleet.hub.address, path), range(150)))
        assert {(reply.status, reply.json().get("count")) for reply in replies} == {(200, 18)}
        during = [pool.submit(web.fetch, fleet.hub.address, path) for _ in range(80)]
        shrink(fleet, worker, pods, [4, 4])
    assert {reading.result().status for reading in during} <= {200, 429}
    assert fleet.hub.metrics().value("podcost_hub_agents", state="down") == 0


def test_the_pods_of_an_unready_agent_are_not_taken_for_idle(sim):
    fleet = gated_fleet(sim, 5)
    worker, pods = fleet.workers(100)
    unheard = [pod for pod in pods if fleet.agent_of(pod) is fleet.agents[0]]
    fleet.agents[0].pod.set_ready(False)
    fleet.hub.await_metric("podcost_hub_agents", 1, state="down")
    left = shrink(fleet, worker, pods, [10, 10, 10, 10], pool=[pod for pod in pods if pod not in unheard])
    assert names(unheard) <= names(left)


def test_an_agent_whose_pods_serve_huge_pages_answers_in_time_and_writes(sim):
    fleet = gated_fleet(sim, 1)
    worker, pods = fleet.workers(110)
    padding = b"".join(b'requests_total{path="/items/%d"} 1\n' % number for number in range(140_000))
    pages = [endpoint.reply(padding + b"cost %d\n" % cost) for cost in (0, 9)]
    busy = names(random.Random(1).sample(pods, 77))
    serve(pods, [pages[pod.name in busy] for pod in pods])
    fleet.await_measured(worker, 110)
    assert busy <= fleet.scale_down(worker, 100)
    assert fleet.hub.metrics().value("podcost_hub_agents", state="down") == 0


def test_a_replication_controller_is_gated_and_another_owner_is_told_that_it_is_not(sim):
    fleet = gated_fleet(sim, 1)
    spec = {"replicas": 6, "selector": {"app": "worker"}, "template": sim.template(GATED, labels={"app": "worker"})}
    head = {"apiVersion": "v1", "kind": "ReplicationController", "metadata": {"name": "worker"}}
    path = sim.api.path_of(sim.create({**head, "spec": spec}))
    worker = Deployment(sim, "worker")  # for its pods, which it finds by their label
    pods = fleet.await_measured(worker, 6)
    for route in (path, f"{path}/scale"):
        serve(pods, range(len(pods), 0, -1))
        pods = pods[:-2]
        sim.api.patch(route, {"spec": {"replicas": len(pods)}})
        assert fleet.await_left(worker, len(pods)) == names(pods)
    assert pods[0].events() == []
    (other,) = stateful_set(sim, "db", [0], GATED)
    assert "belongs to a StatefulSet" in other.await_event("NotGated")["message"]


def test_spread_zones_ends_level_and_a_cost_comes_first(sim):
    hub = Installation(sim).with_gate()
    nodes = [sim.node() for _ in range(6)]
    zones = dict(zip((node.name for node in nodes), "aaabbc", strict=True))
    for node in nodes:
        sim.api.patch(node.path, {"metadata": {"labels": {"topology.kubernetes.io/zone": zones[node.name]}}})
    fleet = Fleet(sim, hub, 0)
    fleet.agents = [sim.agent(node, "--hub") for node in nodes]
    worker, pods = fleet.workers(30, annotations=probed(tie_break="SpreadZones", publish="OnScaleDown"))
    zone_of = {pod.name: zones[pod.node_name()] for pod in pods}
    wait.until(lambda: all(view["zone"] for view in fleet.order("/v1/probe", pods)), "the agents to know their zones")

    def spread(left):
        return dict(collections.Counter(zone_of[name] for name in left))

    assert spread(zone_of) == {"a": 15, "b": 10, "c": 5}
    assert sorted(spread(fleet.scale_down(worker, 13)).values()) == [4, 4, 5]
    busy = [pod for pod in worker.pods() if zone_of[pod.name] == "a"][:4]
    serve(busy, [1] * 4)
    assert spread(fleet.scale_down(worker, 6)) == {"a": 4, "b": 1, "c": 1}


def test_a_tie_break_alone_opts_a_pod_in(sim):
    fleet = gated_fleet(sim, 3)
    for agent in fleet.agents[1:]:
        sim.pod(agent.node, f"bystander-{agent.node.name}")
    worker, pods = fleet.workers(9, annotations=settings(tie_break="EmptyNodes"))
    alone = {pod.name for pod in pods if fleet.agent_of(pod) is fleet.agents[0]}
    assert names(pods) - fleet.scale_down(worker, 6) == alone
