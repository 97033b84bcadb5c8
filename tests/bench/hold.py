"""What the hold saves and costs, and how soon it acts, with the controllers at their default request rate."""

import argparse
import contextlib
import functools
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from http.client import HTTPException

from rig import show, simulation

from harness import lab, wait
from harness.api import ApiError
from harness.helm_app import HelmApp
from harness.hub import Hub, Installation
from harness.hub_gate import repeating
from harness.hub_hold import DRAINED, Requests, Scene, await_out_of_service, evict, probing_readiness, two_hubs
from harness.jobs import Crew, Worker, between
from harness.simulation import Simulation
from harness.workloads import PORT, Pod, settings

Options = argparse.Namespace

# The annotations, and the grace period. The stand-in kubelet runs no hook, so the workers play a preStop themselves.
METHODS = {
    "plain Kubernetes": (settings(), 0),
    "a preStop that waits": (settings(), 60),
    "the gate": (settings(port=PORT), 0),
    "the hold": (DRAINED, 0),
}
PODS_PER_NODE = 100
# The controllers' burst of 30 requests is whole again after this long, so no trial pays for the one before it.
REFILL_SECONDS = 2
EVICTOR_PERIOD = 5  # that of kubectl drain


@contextlib.contextmanager
def new_scene(sim: Simulation) -> Iterator[Scene]:
    with Scene(sim.api, sim.scratch) as scene:
        yield scene


@contextlib.contextmanager
def installed(sim: Simulation) -> Iterator[list[Hub]]:
    with Simulation(sim.api, sim.scratch) as own:
        yield two_hubs(Installation(own))


def timed(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def overstay(worker: Worker, since: float) -> float:
    assert worker.ended_at is not None
    return worker.ended_at - since


def compare(title: str, seconds: list[float], usual: list[float]) -> None:
    ours, theirs = statistics.median(seconds), statistics.median(usual)
    print(f"{title:40}  median {ours:5.2f} s against {theirs:5.2f} s: {ours / theirs:.2f} times")


def helm_steps(scene: Scene, with_agents: bool) -> tuple[dict[str, float], int]:
    """How long each step took, and the number of lost jobs."""
    if with_agents:
        scene.staff(1)
    else:
        scene.node()
    scene.answers["worker"] = crew = Crew()
    app = HelmApp(scene.namespace, scene.scratch, scene.template(DRAINED), 8)
    app.deploy("first")
    steps = {"upgrade": lambda: app.deploy("second"), "hotfix": lambda: app.deploy("hotfix"), "rollback": app.roll_back}
    seconds = {}
    for name, step in steps.items():
        time.sleep(REFILL_SECONDS)
        seconds[name] = timed(step)
    assert scene.failed_deletes() == []
    return seconds, len(crew.lost())


def helm(sim: Simulation, options: Options) -> None:
    """Helm's --wait for 8 pods, each in a job that does not end, with podcost against without."""
    seconds: dict[bool, list[dict[str, float]]] = {True: [], False: []}
    lost = {True: 0, False: 0}
    for _ in range(options.rollouts):
        for held in (False, True):
            with installed(sim) if held else contextlib.nullcontext(), new_scene(sim) as scene:
                took, jobs = helm_steps(scene, held)
            seconds[held].append(took)
            lost[held] += jobs
    for step in seconds[True][0]:
        compare(f"helm {step}", [each[step] for each in seconds[True]], [each[step] for each in seconds[False]])
    print(f"jobs lost: {lost[True]} against {lost[False]}")


def unrelated(sim: Simulation, options: Options) -> None:
    """A rollout of 10 other pods while --held pods are held, against none."""
    with installed(sim), new_scene(sim) as scene:
        scene.staff(1 + options.held // PODS_PER_NODE)
        deployment = scene.workers(options.held, crew := Crew())
        other = scene.deployment("other", 10, spec={"topologySpreadConstraints": []})
        other.await_pods(10)

        def roll_out() -> None:
            version = str(lab.next_number())
            scene.api.patch(other.path, {"spec": {"template": {"metadata": {"labels": {"version": version}}}}})
            wait.until(lambda: not scene.live_pods(f"app=other,version!={version}"), "the old pods to go", 300)
            other.await_pods(10)

        def rollouts() -> list[float]:
            seconds = []
            for _ in range(options.rollouts):
                time.sleep(REFILL_SECONDS)
                seconds.append(timed(roll_out))
            return seconds

        usual = rollouts()
        deployment.set_replicas(0)
        draining = crew.await_draining(options.held, 300)
        compare(f"a rollout beside {options.held} held pods", rollouts(), usual)
        delays = []
        for trial, worker in enumerate(draining[: options.trials]):
            time.sleep(trial / options.trials)  # at every phase of the probes
            crew.finish([worker])
            delays.append(1000 * overstay(worker, worker.busy_until))
        show("from idle to being deleted, beside them", delays)


def idle(sim: Simulation, options: Options) -> None:
    """From a job's end, and from the end of hold-for, to the pod's deletion."""
    with installed(sim):
        for kind, title in (("Deployment", "handed over"), ("ReplicaSet", "in place")):
            with new_scene(sim) as scene:
                scene.staff(1)
                scene.set_replicas(scene.owned_by(kind, options.trials, crew := Crew()), 0)
                for trial, worker in enumerate(crew.await_draining(options.trials)):
                    time.sleep(trial / options.trials)  # at every phase of the probes
                    crew.finish([worker])
                show(f"from idle to deleted, {title}", [1000 * overstay(w, w.busy_until) for w in crew.deleted()])
        with new_scene(sim) as scene:
            scene.staff(1)
            deployment = scene.workers(options.trials, crew := Crew(), DRAINED | settings(hold_for="20s"))
            time.sleep(REFILL_SECONDS)
            asked = time.monotonic()
            deployment.set_replicas(0)
            late = [1000 * (overstay(worker, asked) - 20) for worker in crew.await_deleted(options.trials)]
            show("from hold-for to being deleted", late)


def burst(sim: Simulation, options: Options) -> None:
    """--burst busy pods are handed over at once, and then all end their jobs at once."""
    count = options.burst
    with installed(sim) as hubs, new_scene(sim) as scene:
        scene.staff(1 + (count - 1) // PODS_PER_NODE)
        deployment = scene.workers(count, crew := Crew())
        time.sleep(REFILL_SECONDS)
        requests, answers = Requests(scene.namespace), list[float]()

        def probe(_: int) -> None:
            answers.extend(1000 * timed(functools.partial(hub.status, "/readyz")) for hub in hubs)

        def have_left() -> bool:
            return len(crew.draining()) + len(crew.deleted()) == count

        with repeating(probe, 0.1):
            began = time.monotonic()
            deployment.set_replicas(0)
            wait.until(have_left, "the hand-overs", 600)
            took = time.monotonic() - began
            print(f"{count} hand-overs took {took:.1f} s; the rate limit takes {max(0, count - 30) / 20:.1f} s")
            for worker in crew.draining():
                worker.finish_job()
            print(f"their deletions took {timed(lambda: crew.await_deleted(count, 600)):.1f} s")
        requests.await_deletions_by_agents(count - len(crew.lost()))
        writes = requests.by_agents()
        repeated = sum(len(codes) - 1 for codes in requests.by_controllers().values())
        print(f"writes per pod: {writes.total() / count:.2f}, at most {max(writes.values())}")
        print(f"{repeated} repeated DELETEs, {len(scene.failed_deletes())} FailedDelete, {len(crew.lost())} jobs lost")
        show("a hub's answer to /readyz meanwhile", answers)


@contextlib.contextmanager
def evicting(pods: list[Pod]) -> Iterator[None]:
    """Tries each pod in a thread of its own, as kubectl drain does. The first tries are spread over one period."""

    def try_once(pod: Pod, _: int) -> None:
        with contextlib.suppress(OSError, HTTPException, ApiError):  # it has gone, or the API server is away
            evict(pod)

    with contextlib.ExitStack() as evictors:
        for pod in pods:
            evictors.enter_context(repeating(functools.partial(try_once, pod), EVICTOR_PERIOD))
            time.sleep(EVICTOR_PERIOD / len(pods))
        yield


def hung_hub(sim: Simulation, options: Options) -> None:
    """One hub of two is stopped with SIGSTOP, while 20 held pods are evicted every 5 s."""
    with installed(sim) as (hung, _), new_scene(sim) as scene, probing_readiness(hung):
        (node,) = scene.staff(1)
        pods: list[Pod] = [*scene.workers(20, crew := Crew()).pods()]
        scene.cordon(node)
        with evicting(pods):
            crew.await_draining(20)
            hung.child.send_signal(signal.SIGSTOP)
            try:
                took = timed(lambda: await_out_of_service(hung))
                time.sleep(max(0, 15 - took))
            finally:
                hung.child.send_signal(signal.SIGCONT)
        print(f"a hung hub was out of its Service after {took:.1f} s; {len(crew.lost())} of 20 pods were evicted")


def outage(sim: Simulation, options: Options) -> None:
    """The API server is away for --outage seconds, while 10 pods are held in each of three ways."""
    with installed(sim), contextlib.ExitStack() as stack:
        stack.callback(lab.restart_controllers)
        crews, evicted = {}, list[Pod]()
        for title, kind in (("handed over", "Deployment"), ("in place", "ReplicaSet"), ("evicted", "StatefulSet")):
            scene = stack.enter_context(new_scene(sim))
            (node,) = scene.staff(1)
            crews[title] = Crew()
            path = scene.owned_by(kind, 10, crews[title])
            if title == "evicted":
                scene.cordon(node)
                evicted += scene.pods()
            else:
                scene.set_replicas(path, 0)
        stack.enter_context(evicting(evicted))
        fewest = {title: len(crew.await_draining(10)) for title, crew in crews.items()}

        def count_draining(_: int) -> None:
            fewest.update({title: min(fewest[title], len(crew.draining())) for title, crew in crews.items()})

        with repeating(count_draining, 0.2):
            with lab.api_server_away():
                time.sleep(options.outage)
            sim.api.await_ready()
            time.sleep(min(70, options.outage))  # past a lease, and past the hubs' patience with an agent
        for title, crew in crews.items():
            print(f"{title:12} {len(crew.lost())} of 10 jobs lost; never fewer than {fewest[title]} drained")


def scale_in(sim: Simulation, options: Options) -> None:
    """Half of --replicas workers that are never idle go, under each method."""
    replicas = options.replicas
    with installed(sim), contextlib.ExitStack() as stack:
        crews, deployments = {}, {}
        for method, (annotations, grace) in METHODS.items():
            scene = stack.enter_context(new_scene(sim))
            scene.staff(2)
            crews[method] = Crew(between(0.2, 30), grace)
            deployments[method] = scene.workers(replicas, crews[method], annotations)
        time.sleep(30)  # for the jobs to get out of step
        for method, crew in crews.items():  # in turn, since they share the controller's request rate
            asked = time.monotonic()
            deployments[method].set_replicas(replicas // 2)
            deleted = crew.await_deleted(replicas - replicas // 2, 120)
            extra = sum(overstay(worker, asked) for worker in deleted)
            print(f"{method:22} {len(crew.lost()):3} of {len(deleted)} jobs lost, {extra:5.0f} pod-seconds")
            time.sleep(REFILL_SECONDS)


def evictions(sim: Simulation, options: Options) -> None:
    """The delay of an eviction that is not held."""
    for title, held in (("evicting a pod that did not ask", True), ("the same with no webhook", False)):
        with installed(sim) if held else contextlib.nullcontext(), new_scene(sim) as scene:
            (node,) = scene.staff(1)
            times = []
            for trial in range(15 * options.trials):
                pod = scene.pod(node, f"plain-{trial}")
                began = time.monotonic()
                assert evict(pod) == ""
                times.append(1000 * (time.monotonic() - began))
            show(title, times)


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (helm, unrelated, idle, burst, hung_hub, outage, scale_in, evictions)
}


def main() -> None:
    listing = "\n".join(f"  {name:10} {part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"parts:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all")
    sizes = {"replicas": 100, "trials": 20, "rollouts": 5, "held": 200, "burst": 1000, "outage": 140}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no part is called {', '.join(unknown)}")
    lab.set_controller_rate(default=True)
    try:
        with simulation() as sim:
            for name in options.parts or PARTS:
                PARTS[name](sim, options)
    finally:
        lab.set_controller_rate(default=False)


if __name__ == "__main__":
    main()
