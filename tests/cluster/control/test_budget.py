"""The write budget, as the API server's audit log shows it."""

import itertools
import signal
import time

from harness import endpoint, wait
from harness.simulation import AMPLE_BUDGET
from harness.workloads import Space, probed

NEVER = "1000h"


def flapping():
    """Idle and busy in turn, for three probes each: long enough that each change is worth a write."""
    replies = itertools.cycle([endpoint.reply(1000)] * 3 + [endpoint.reply(0)] * 3)
    return lambda connection: next(replies)(connection)


def test_a_pod_has_four_writes_and_the_last_is_kept_for_turning_busy(sim, node, audit):
    agent = sim.agent(node)
    pod = sim.pod(node, "worker", probed(), 10)
    # The fifth write is four minutes away. Each cost lasts long enough not to be taken for noise.
    for cost, published in [(10, 10), (0, None), (10, 10), (0, 10), (1000, 1000), (100_000, 1000)]:
        pod.serve(cost)
        pod.await_probes(5)
        agent.await_report(pod, measured=cost)
        pod.await_cost(published)
    assert len(audit.writes(node=node.name, resource="pods")) == 4
    assert agent.metrics().count("podcost_writes_held_total", budget="pod") >= 1


def test_a_starting_agent_has_sixty_writes_for_pods_and_events_together(sim, node, audit):
    pods = [sim.pod(node, f"busy-{n}", probed(), 100) for n in range(62)]
    for n in range(4):
        sim.pod(node, f"mistaken-{n}", probed(timeout="soon"), None)
    agent = sim.agent(node, f"--node-write-interval={NEVER}")
    agent.await_count("podcost_writes_held_total", 1, budget="node")
    pods[0].await_probes(4)
    wait.until_equal(lambda: len(audit.writes(node=node.name)), 60, "the number of writes")
    assert agent.metrics().value("podcost_writes_waiting") >= 2


def test_a_short_node_budget_is_kept_and_starves_no_pod(sim, node, audit):
    greedy = [sim.pod(node, f"flapping-{n}", probed(), flapping()) for n in range(4)]
    modest = [sim.pod(node, f"modest-{n}", probed(), 1) for n in range(4)]
    began = time.time()
    sim.agent(node, *AMPLE_BUDGET, "--node-write-interval=1s", "--node-write-burst=3", "--node-write-start=2")
    for pod in modest:
        pod.await_cost(1)
    for pod in greedy:
        pod.serve(77)
    wait.until(lambda: all(pod.cost() for pod in greedy), "every lasting change to be published")

    # Measured from before the start, so that a request delayed on its way cannot make the rate look higher.
    times = [each.time - began for each in audit.writes(node=node.name)]
    assert len(times) >= 8
    assert [(count, at) for count, at in enumerate(times, 1) if count > 2 + at] == []


def test_namespaces_take_turns_when_the_budget_is_short(sim, node, api, audit):
    crowd = [sim.pod(node, f"crowd-{n}", probed(), 1_000_000) for n in range(20)]
    sim.agent(node, "--node-write-interval=2s", "--node-write-burst=1", "--node-write-start=1")
    wait.until(lambda: audit.writes(node=node.name, resource="pods"), "the first write")
    with Space(api) as neighbour:
        sim.answers["lone"] = 1
        neighbour.create_pod(node.name, "lone", probed()).await_cost(1)
    assert sum(pod.cost() is not None for pod in crowd) < len(crowd) / 2


def test_an_agent_in_a_crash_loop_has_one_budget_for_all_its_runs(sim, node, audit):
    pods = [sim.pod(node, f"worker-{number}", probed(), 1) for number in range(10)]
    began = time.time()
    agent = sim.agent(node, "--node-write-start=12")
    for pod in pods:
        pod.await_cost(1)
    for run in range(1, 7):
        agent.stop(signal.SIGKILL)
        for pod in pods:
            pod.serve(10**run)
        agent.start()
        pods[0].await_probes(2)
    writes = len(audit.writes(node=node.name))
    assert 10 <= writes <= 12 + (time.time() - began) / 5

    agent.stop()
    agent.pod.delete()
    wait.until(lambda: time.time() > audit.writes(node=node.name)[-1].time + 2, "a later second")
    sim.agent(node, "--node-write-interval=1h")  # a new pod, as in an upgrade, starts afresh
    for pod in pods:
        pod.await_cost(10**6)
