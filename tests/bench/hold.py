"""What the hold saves and costs, beside plain Kubernetes, a preStop that waits, and the gate; and how soon it acts."""

import argparse
import functools
import time

from rig import show, simulation

from harness import wait
from harness.hub import WEBHOOK, Installation
from harness.hub_hold import DRAINED, Scene, evict, play, two_hubs
from harness.jobs import Crew, Worker, between
from harness.workloads import PORT, settings

# The annotations, and the grace period. The stand-in kubelet runs no hook, so the workers play a preStop themselves.
METHODS = {
    "plain Kubernetes": (settings(), 0),
    "a preStop that waits": (settings(), 60),
    "the gate": (settings(port=PORT), 0),
    "the hold": (DRAINED, 0),
}


def overstay(worker: Worker, since: float) -> float:
    assert worker.ended_at is not None
    return worker.ended_at - since


def scale_in(method: str, replicas: int, scene: Scene) -> str:
    scene.staff(2)
    annotations, grace = METHODS[method]
    deployment = scene.workers(replicas, crew := Crew(between(0.2, 30), grace), annotations)
    time.sleep(30)  # for the jobs to get out of step
    asked = time.monotonic()
    deployment.set_replicas(replicas // 2)
    wait.until_equal(lambda: len(crew.deleted()), replicas - replicas // 2, "the deletions", 120)
    extra = sum(overstay(worker, asked) for worker in crew.deleted())
    return f"{method:22} {len(crew.lost()):3} of {len(crew.deleted())} jobs lost, {extra:5.0f} pod-seconds"


def reactions(trials: int, scene: Scene) -> None:
    scene.staff(1)
    deployment = scene.workers(trials + 1, crew := Crew())
    delays = []
    for trial in range(trials):
        deployment.set_replicas(trials - trial)
        (victim,) = wait.until(crew.draining, "a draining worker")
        time.sleep(2 + trial / trials)  # at every phase of the probes
        victim.finish_job()
        wait.until(lambda: not crew.draining(), "the deletion")
        delays.append(1000 * overstay(victim, victim.busy_until))
    show("from idle to being deleted", delays)


def expiries(trials: int, scene: Scene) -> None:
    scene.staff(1)
    deployment = scene.workers(trials, crew := Crew(), DRAINED | settings(hold_for="20s"))
    asked = time.monotonic()
    deployment.scale(0)
    show("from hold-for to being deleted", [1000 * (overstay(worker, asked) - 20) for worker in crew.deleted()])


def evictions(title: str, trials: int, scene: Scene) -> None:
    (node,) = scene.staff(1)
    times = []
    for trial in range(trials):
        pod = scene.pod(node, f"plain-{trial}")
        began = time.monotonic()
        assert evict(pod) == ""
        times.append(1000 * (time.monotonic() - began))
    show(title, times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=100)
    parser.add_argument("--trials", type=int, default=20)
    options = parser.parse_args()
    with simulation() as sim:
        two_hubs(Installation(sim))
        print(*play(sim, [functools.partial(scale_in, method, options.replicas) for method in METHODS]), sep="\n")
        play(sim, [functools.partial(each, options.trials) for each in (reactions, expiries)])
        play(sim, [functools.partial(evictions, "evicting a pod that did not ask", 15 * options.trials)])
        sim.api.delete(WEBHOOK)
        play(sim, [functools.partial(evictions, "the same with no webhook", 15 * options.trials)])


if __name__ == "__main__":
    main()
