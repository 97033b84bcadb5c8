"""Workloads whose costs only the gate can know, and the disturbances under which it must work."""

import contextlib
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import wait, web
from .api import Api, Json, tolerating
from .hub import GATE_SECRET, Hub, secret
from .simulation import Agent, SimPod, Simulation
from .workloads import COST, Deployment, is_ready, probed

# No routine probe comes between a change of cost and the scale-down that follows it.
GATED = probed(publish="OnScaleDown", interval="24h", timeout="20s")
_LONGEST_DISTURBANCE_SECONDS = 900


class Fleet:
    """Nodes with agents that a hub sees as up."""

    def __init__(self, sim: Simulation, hub: Hub, nodes: int, *agent_flags: str) -> None:
        self.sim = sim
        self.hub = hub
        self.agents = [sim.agent(sim.node(), "--hub", *agent_flags) for _ in range(nodes)]
        hub.await_metric("podcost_hub_agents", nodes, state="up")

    def workers(
        self, replicas: int, name: str = "worker", annotations: dict[str, str] = GATED, **template: Any
    ) -> tuple[Deployment[SimPod], list[SimPod]]:
        deployment = self.sim.deployment(name, replicas, annotations, **template)
        return deployment, self.await_measured(deployment, replicas)

    def await_measured(self, deployment: Deployment[SimPod], replicas: int) -> list[SimPod]:
        """Waits until that many pods are Ready and known to their agents, and has them probed."""

        def measured() -> list[SimPod]:
            listed = self.sim.live_pods(f"app={deployment.name}")
            if len(listed) != replicas or not all(map(is_ready, listed)):
                return []
            pods = [self.sim.handle(pod) for pod in listed]
            views = [view for reply in self.order("/v1/probe", pods) for view in reply["pods"]]
            return pods if sum(view["measured"] is not None for view in views) == replicas else []

        return wait.until(measured, f"{replicas} measured pods of {deployment.name}", 180)

    def order(self, route: str, pods: Sequence[SimPod]) -> list[Json]:
        """Every agent's reply to what the hub could have asked."""
        order = {"token": self.hub.agent_token, "uids": [pod.uid for pod in pods], "waitMs": 5000}
        replies = [web.fetch(agent.address, route, order) for agent in self.agents]
        assert all(reply.status == 200 for reply in replies), replies
        return [reply.json() for reply in replies]

    def agent_of(self, pod: SimPod) -> Agent:
        return next(agent for agent in self.agents if pod.uid in agent.node.endpoints)

    def publish(self, costs: dict[SimPod, int]) -> None:
        """Leaves these costs published by the agents, as after an earlier scale-down."""
        serve(list(costs), list(costs.values()))
        self.order("/v1/probe", list(costs))
        self.order("/v1/publish", list(costs))
        assert {pod: pod.cost() or 0 for pod in costs} == costs

    def published(self, deployment: Deployment[SimPod]) -> dict[str, int]:
        """By the name of each pod that is not being deleted."""
        return {pod["metadata"]["name"]: published_cost(pod) for pod in self.sim.live_pods(f"app={deployment.name}")}

    def await_left(self, deployment: Deployment[SimPod], replicas: int) -> set[str]:
        """The names of the pods that are left when no more than `replicas` are."""

        def left() -> set[str] | None:
            names = set(self.published(deployment))
            return names if len(names) <= replicas else None

        return wait.until(left, f"{deployment.name} to come down to {replicas}")

    def scale_down(self, deployment: Deployment[SimPod], replicas: int) -> set[str]:
        deployment.set_replicas(replicas)
        return self.await_left(deployment, replicas)

    def replica_set(self, deployment: Deployment[SimPod]) -> str:
        """The path of its only ReplicaSet."""
        sets = f"/apis/apps/v1/namespaces/{self.sim.namespace}/replicasets"
        (only,) = self.sim.api.items(sets, labelSelector=f"app={deployment.name}")
        return f"{sets}/{only['metadata']['name']}"


def review(replica_set: Json, generation: int, replicas: int) -> Json:
    """What the API server would send for a scale-down."""
    old = {**replica_set, "metadata": {**replica_set["metadata"], "generation": generation}}
    request = {
        "uid": f"request-{generation}",
        "kind": {"group": "apps", "version": "v1", "kind": "ReplicaSet"},
        "resource": {"group": "apps", "version": "v1", "resource": "replicasets"},
        "namespace": old["metadata"]["namespace"],
        "name": old["metadata"]["name"],
        "operation": "UPDATE",
        "oldObject": old,
        "object": {**old, "spec": {**old["spec"], "replicas": replicas}},
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def gate_path(api: Api) -> str:
    return "/gate/" + secret(api.get(GATE_SECRET))["secret"]


def environment(variables: int) -> Json:
    """For a container. A hundred make a pod of 27 KB."""
    return {"env": [{"name": f"SETTING_NUMBER_{number}", "value": "x" * 150} for number in range(variables)]}


def make_busy(pods: Sequence[SimPod], chance: random.Random, idle: int = 0) -> set[str]:
    """Seven in ten get work, leaving at least `idle` without. Returns their names."""
    busy = names(chance.sample(pods, min(round(0.7 * len(pods)), len(pods) - idle)))
    serve(pods, [chance.randint(1, 1000) if pod.name in busy else 0 for pod in pods])
    return busy


def published_cost(pod: Json) -> int:
    return int(pod["metadata"].get("annotations", {}).get(COST, 0))


def names(pods: Sequence[SimPod]) -> set[str]:
    return {pod.name for pod in pods}


def serve(pods: Sequence[SimPod], answers: Sequence[Any]) -> None:
    for pod, answer in zip(pods, answers, strict=True):
        pod.serve(answer)


@contextlib.contextmanager
def repeating(step: Callable[[int], object], period: float) -> Iterator[None]:
    """Calls step(0), step(1) and so on in the background, one a period if it can keep up."""
    stopped = threading.Event()

    def run() -> None:
        start = time.monotonic()
        for count in range(int(_LONGEST_DISTURBANCE_SECONDS / period)):
            began = time.monotonic()
            step(count)
            if stopped.wait(began + period - time.monotonic()) or began - start > _LONGEST_DISTURBANCE_SECONDS:
                return

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield
        finally:
            stopped.set()
        running.result()


def flapping(pod: SimPod) -> contextlib.AbstractContextManager[None]:
    """The pod turns unready, and Ready again, five times a second."""

    def flip(count: int) -> None:
        with tolerating(404):
            pod.set_ready(count % 2 == 1)

    return repeating(flip, 0.1)


def churning(sim: Simulation, node_name: str, period: float) -> contextlib.AbstractContextManager[None]:
    """Unrelated pods are made, changed and deleted, and the controller-manager has to follow each step."""

    def step(count: int) -> None:
        name = f"churn-{count // 10}"
        path = f"/api/v1/namespaces/{sim.namespace}/pods/{name}"
        if count % 10 == 0:
            sim.create_pod(node_name, name, container={"ports": []})
        elif count % 10 == 9:
            sim.api.delete(path, gracePeriodSeconds=0)
        else:
            sim.api.patch(path, {"metadata": {"labels": {"step": str(count)}}})

    return repeating(step, period)
