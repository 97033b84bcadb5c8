"""Which pods a scale-down through the gate takes, for how many writes, and how long its request is kept waiting."""

import argparse
import contextlib
import random
import time
from collections.abc import Iterator

from rig import busy_core, show, simulation

from harness import wait
from harness.hub import WEBHOOK, Installation
from harness.hub_gate import Fleet, environment, make_busy
from harness.simulation import SimPod
from harness.workloads import Deployment


class Subject:
    """A Deployment's ReplicaSet, set free so that the request that is timed is the one that the gate holds."""

    def __init__(self, fleet: Fleet, deployment: Deployment[SimPod], replicas: int) -> None:
        self.replicas = replicas
        self.api = fleet.sim.api
        self.fleet = fleet
        self.deployment = deployment
        self.path = fleet.replica_set(deployment)
        self.api.delete(deployment.path, propagationPolicy="Orphan")
        wait.until(lambda: self.api.find(deployment.path) is None, "the Deployment to go")

    def set_replicas(self, replicas: int) -> float:
        """Returns the milliseconds that it took."""
        began = time.monotonic()
        self.api.patch(f"{self.path}/scale", {"spec": {"replicas": replicas}})
        return 1000 * (time.monotonic() - began)

    def refill(self) -> None:
        self.set_replicas(self.replicas)
        wait.until(lambda: self.api.get(self.path)["status"].get("readyReplicas") == self.replicas, "ready replicas")


def measure(title: str, subject: Subject, cut: int, trials: int, cold: bool = False) -> None:
    """Seven pods in ten are busy. With `cold`, the agents have forgotten the hub's token before each scale-down."""
    fleet, chance, times, lost = subject.fleet, random.Random(1), [], 0
    decisions, writes = fleet.hub.decisions(), fleet.hub.metrics().count("podcost_gate_writes_total")
    for _ in range(trials):
        subject.refill()
        busy = make_busy(fleet.await_measured(subject.deployment, subject.replicas), chance)
        if cold:
            time.sleep(1)  # an agent reviews one new token a second from each address
            fleet.hub.renew_agent_token()
        times.append(subject.set_replicas(subject.replicas - cut))
        lost += len(busy - fleet.await_left(subject.deployment, subject.replicas - cut))
    writes = fleet.hub.metrics().count("podcost_gate_writes_total") - writes
    ended = {name: int(count - decisions.get(name, 0)) for name, count in fleet.hub.decisions().items()}
    ended = {name: count for name, count in ended.items() if count}
    show(title, times, f"{lost} of {cut * trials} busy, {writes / cut / trials:.2f} writes each, {ended}")


def by_one(subject: Subject, trials: int) -> Iterator[float]:
    for _ in range(trials):
        subject.refill()
        yield subject.set_replicas(subject.replicas - 1)
        subject.fleet.await_left(subject.deployment, subject.replicas - 1)


@contextlib.contextmanager
def gated(nodes: int) -> Iterator[Fleet]:
    with simulation() as sim:
        yield Fleet(sim, Installation(sim).with_gate(), nodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["20/100", "1/500", "100/1000"], metavar="VICTIMS/REPLICAS")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--pods", nargs="*", choices=["bare", "large"], default=["bare", "large"])
    parser.add_argument("--baseline", action="store_true", help="also time a workload that has not opted in")
    options = parser.parse_args()
    for case in options.cases:
        cut, replicas = map(int, case.split("/"))
        for kind in options.pods:
            with gated(max(5, replicas // 100)) as fleet:
                container = environment(100) if kind == "large" else {}
                subject = Subject(fleet, fleet.workers(replicas, container=container)[0], replicas)
                title = f"{cut} of {replicas}, {kind}"
                measure(title, subject, cut, options.trials)
                measure(f"{title}, reviews not cached", subject, cut, options.trials, cold=True)
                with busy_core():
                    measure(f"{title}, a core busy", subject, cut, options.trials)
                fleet.sim.api.delete(subject.path, propagationPolicy="Orphan")
    if options.baseline:
        with gated(5) as fleet:
            (plain := fleet.sim.deployment("plain", 100)).await_pods(100)
            unconcerned = Subject(fleet, plain, 100)
            show("not opted in, through the gate", list(by_one(unconcerned, options.trials)))
            fleet.sim.api.delete(WEBHOOK)
            show("no webhook", list(by_one(unconcerned, options.trials)))


if __name__ == "__main__":
    main()
