"""Whatever is broken, a scale-down happens, on the best costs known. tests/bench/gate_faults.py measures how soon."""

import signal

import pytest

from harness import endpoint, wait
from harness.hub import Installation, call_tls
from harness.hub_gate import Fleet, flapping, gate_path, names, review, serve
from harness.simulation import AGENT_PORT
from harness.workloads import STATE

pytestmark = pytest.mark.exclusive


def gated_fleet(sim, *flags):
    return Fleet(sim, Installation(sim).with_gate(*flags), 2)


def await_miss(sim, deployment):
    """The message of the Event that the workload gets."""
    (event,) = wait.until(lambda: [each for each in sim.events() if each["reason"] == "ScaleDownUnordered"], "an Event")
    assert event["involvedObject"]["uid"] == sim.api.get(deployment.path)["metadata"]["uid"]
    return event["message"]


def test_with_the_hub_hung_dead_or_gone_pods_go_by_their_published_costs(sim):
    fleet = gated_fleet(sim)
    worker, pods = fleet.workers(8)
    fleet.publish({pod: 1 + place for place, pod in enumerate(pods)})
    serve(pods, range(100, 92, -1))

    fleet.hub.child.send_signal(signal.SIGSTOP)
    assert fleet.scale_down(worker, 6) == names(pods[2:])
    fleet.hub.stop(signal.SIGKILL)
    assert fleet.scale_down(worker, 4) == names(pods[4:])
    fleet.hub.pod.delete()
    assert fleet.scale_down(worker, 2) == names(pods[6:])


@pytest.mark.parametrize("fault", ["dead", "hung", "known-down"])
def test_a_silent_agents_pods_count_as_typical_and_go_by_their_published_costs(sim, fault):
    fleet = gated_fleet(sim)
    worker, pods = fleet.workers(6)
    silent = fleet.agents[0]
    low, middle, high = (pod for pod in pods if fleet.agent_of(pod) is silent)
    freed, busy, busier = (pod for pod in pods if fleet.agent_of(pod) is not silent)
    fleet.publish({low: 10, middle: 20, high: 30, freed: 90, busy: 1, busier: 2})
    serve([low, middle, high, freed, busy, busier], [500, 500, 0, 5, 70, 80])

    if fault == "hung":
        silent.child.send_signal(signal.SIGSTOP)
    else:
        silent.stop(signal.SIGKILL)
    if fault == "known-down":
        silent.pod.set_ready(False)
        fleet.hub.await_metric("podcost_hub_agents", 1, state="down")
        in_its_place = sim.server(silent.pod.ip(), AGENT_PORT, endpoint.hang)

    assert fleet.scale_down(worker, 4) == names([middle, high, busy, busier])
    assert fleet.hub.decisions()["unknown_costs"] == 1
    assert "(unknown_costs)" in await_miss(sim, worker)
    if fault == "known-down":
        assert in_its_place.connections == 0
    fleet.hub.await_metric("podcost_hub_agents", 1, state="down")
    if fault == "hung":
        silent.child.send_signal(signal.SIGCONT)
        fleet.hub.await_metric("podcost_hub_agents", 0, state="down")


def test_a_hanging_pod_counts_with_its_last_cost(sim):
    fleet = gated_fleet(sim)
    worker, pods = fleet.workers(5)
    serve(pods, [60, 2, 0, 0, 0])
    fleet.await_measured(worker, 5)
    serve(pods, [endpoint.hang, endpoint.hang, 1, 40, 50])
    assert fleet.scale_down(worker, 3) == names([pods[0], *pods[3:]])


def test_a_flapping_pod_does_not_keep_the_scale_down_from_happening(sim, api):
    fleet = gated_fleet(sim)
    worker, (flapper, cheap, *rest) = fleet.workers(5)
    replica_set = fleet.replica_set(worker)
    fleet.publish({cheap: 90, **dict.fromkeys(rest, 5)})
    serve(rest, [20, 30, 40])

    def after_a_conflict(connection):
        """Every call that probes lasts until the ReplicaSet has changed under it."""
        seen = api.find(replica_set)
        wait.until(lambda: seen is None or api.find(replica_set) != seen, "the ReplicaSet to change")
        return endpoint.reply(1)(connection)

    cheap.serve(after_a_conflict)
    with flapping(flapper):
        assert fleet.scale_down(worker, 3) == names(rest)
    assert fleet.hub.decisions()["repeat"] >= 1


def test_a_missed_deadline_admits_the_scale_down_and_is_counted(sim):
    fleet = gated_fleet(sim, "--gate-settle=900ms")
    worker, pods = fleet.workers(3)
    serve(pods, [endpoint.hang, 5, 6])
    fleet.scale_down(worker, 2)
    assert fleet.hub.decisions()["deadline"] == 1
    assert fleet.hub.metrics().count("podcost_gate_missed_deadlines_total") == 1
    assert "(deadline)" in await_miss(sim, worker)


def test_writes_that_end_after_the_deadline_are_counted(sim, audit):
    fleet = gated_fleet(sim, "--gate-deadline=200ms", "--gate-probe-wait=100ms")
    worker, pods = fleet.workers(80)
    serve(pods, [0] * 40 + [5] * 40)
    fleet.scale_down(worker, 40)

    def stored():
        return sum(write.code == 200 for write in audit.writes(namespace=sim.namespace, resource="pods"))

    wait.until(lambda: 0 < stored() == fleet.hub.metrics().count("podcost_gate_writes_total"), "the counts to agree")


def test_where_writes_fail_the_decision_and_an_event_say_so(sim):
    fleet = Fleet(sim, Installation(sim).with_gate(), 1, "--gate-write-burst=1", "--gate-writes-per-second=0.001")
    worker, pods = fleet.workers(6)
    serve(pods, [1, 2, 3, 4, 5, 6])
    fleet.scale_down(worker, 3)
    assert fleet.hub.decisions()["write_failed"] == 1
    assert "(write_failed)" in await_miss(sim, worker)


def test_a_mark_that_no_deletion_follows_is_taken_back_even_after_a_restart(sim):
    fleet = Fleet(sim, Installation(sim).with_gate(), 1)
    worker, pods = fleet.workers(4)
    fleet.publish(dict.fromkeys(pods, 9))
    serve(pods, [1, 20, 30, 40])
    # The API server asks the gate, and then another admission step refuses.
    call_tls(fleet.hub, "POST", gate_path(sim.api), review(sim.api.get(fleet.replica_set(worker)), 1, 3))
    assert [pod.cost() or 0 for pod in pods] == [0, 9, 9, 9] and STATE in pods[0].annotations()
    fleet.agents[0].restart(signal.SIGKILL)
    pods[0].await_cost(9, timeout=30)
    assert STATE not in pods[0].annotations()
