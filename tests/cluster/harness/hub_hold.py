"""Scenes for the hold. A cluster has one webhook and holds take real time, so a test plays many scenes side by side."""

import json
import subprocess
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import lab, wait
from .api import ApiError, Json
from .hub import Hub, Installation
from .jobs import Crew
from .kubelet import Node
from .simulation import Agent, SimPod, Simulation
from .workloads import COST, PORT, STATE, Deployment, Pod, is_ready, settings

HELD = settings(port=PORT, hold_for="10m")
DRAINED = HELD | settings(drain="true")


def two_hubs(installation: Installation, *flags: str) -> list[Hub]:
    return [installation.with_gate(*flags), installation.hub(*flags)]


def hold_of(pod: Json) -> Json:
    """As the agent has recorded it; empty if there is none."""
    return dict(json.loads(pod["metadata"].get("annotations", {}).get(STATE, "{}")).get("hold", {}))


def evict(pod: Pod, **options: Any) -> str:
    """The refusal's text; empty if it was admitted."""
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}, "deleteOptions": options}
    try:
        pod.api.request("POST", f"{pod.path}/eviction", body)
    except ApiError as error:
        if error.code != 429:
            raise
        return str(error)
    return ""


class Scene(Simulation):
    """A namespace with nodes of its own, whose agents hold."""

    agents: list[Agent]

    def staff(self, nodes: int, *flags: str) -> list[Node]:
        self.agents = [self.agent(self.node(), "--hub", "--hold", *flags) for _ in range(nodes)]
        return self.nodes

    def agent_of(self, pod: SimPod) -> Agent:
        return next(agent for agent in self.agents if agent.node.name == pod.node_name())

    def await_ready(self, selector: str, count: int) -> list[SimPod]:
        def readiness() -> list[bool]:
            return [is_ready(pod) for pod in self.live_pods(selector)]

        wait.until(lambda: readiness() == [True] * count, f"{count} Ready pods with {selector}", 300)
        return self.pods(selector)

    def workers(
        self, replicas: int, crew: Any, annotations: dict[str, str] = DRAINED, name: str = "worker"
    ) -> Deployment[SimPod]:
        """They prefer an even spread, so that a drain's pods can move to the other nodes."""
        deployment = self.deployment(name, replicas, annotations, crew, spec={"topologySpreadConstraints": []})
        self.await_ready(f"app={name}", replicas)
        return deployment

    def owned_by(self, kind: str, count: int, crew: Any, annotations: dict[str, str] = DRAINED, **spec: Any) -> str:
        """Workers under a StatefulSet, a DaemonSet or a ReplicationController, whose path is returned."""
        self.answers["worker"] = crew
        labels = {"app": "worker"}
        is_core = kind == "ReplicationController"
        matching = {"matchLabels": labels}
        spec["selector"] = labels if is_core else matching
        spec["template"] = self.template(annotations, labels=labels)
        spec |= {} if kind == "DaemonSet" else {"replicas": count}
        head = {"apiVersion": "v1" if is_core else "apps/v1", "kind": kind, "metadata": {"name": "worker"}}
        path = self.api.path_of(self.create({**head, "spec": spec}))
        self.await_ready("app=worker", count)
        return path

    def budget(self, **spec: Any) -> None:
        spec["selector"] = {"matchLabels": {"app": "worker"}}
        head = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "worker"}}
        path = self.api.path_of(self.create({**head, "spec": spec}))
        wait.until(lambda: self.api.get(path)["status"].get("expectedPods"), "the budget's status")

    def roll_out(self, path: str, count: int, **spec: Any) -> None:
        """Returns once only new pods are left."""
        self.api.patch(path, {"spec": {**spec, "template": {"metadata": {"labels": {"version": "new"}}}}})
        wait.until(lambda: not self.live_pods("app=worker,!version"), "the old pods to go", 300)
        self.await_ready("version=new", count)

    def drain(self, node: Node, timeout: str = "5m") -> "subprocess.CompletedProcess[str]":
        flags = ("--force", "--ignore-daemonsets", "--pod-selector=app", f"--timeout={timeout}")
        return lab.run("kubectl", "drain", node.name, *flags, check=False, timeout=400)

    def held(self) -> list[SimPod]:
        return [self.handle(pod) for pod in self.live_pods() if hold_of(pod)]

    def await_held(self, count: int) -> list[SimPod]:
        wait.until_equal(lambda: len(self.held()), count, "the number of held pods")
        return self.held()

    def await_at_work(self, crew: Crew, timeout: float) -> None:
        """Nothing drains, and no pod is left with a hold or a mark."""

        def traces() -> list[Any]:
            notes = [pod["metadata"].get("annotations", {}) for pod in self.live_pods()]
            marked = [each for each in notes if STATE in each or int(each.get(COST, 0)) < 0]
            return [*marked, *(worker.name for worker in crew.draining())]

        wait.until_equal(traces, [], "what is left of the holds", timeout)


def play(sim: Simulation, scenes: Sequence[Callable[[Scene], Any]]) -> list[Any]:
    """Runs them all at once, each to its end, and returns what they return."""

    def run(script: Callable[[Scene], Any]) -> tuple[Any, str]:
        with Scene(sim.api, sim.scratch) as scene:
            try:
                return script(scene), ""
            except Exception:
                notes = "\n".join(f"--- {title}\n{text[-2500:]}" for title, text in scene.diagnostics())
                return None, f"{traceback.format_exc()}{notes}"

    with ThreadPoolExecutor(len(scenes)) as pool:
        results = list(pool.map(run, scenes))
    if failures := [failure for _, failure in results if failure]:
        raise AssertionError(f"{len(failures)} of {len(scenes)} scenes failed:\n" + "\n".join(failures))
    return [result for result, _ in results]
