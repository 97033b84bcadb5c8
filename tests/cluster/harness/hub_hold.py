"""What tests of the hold share: busy workers under each kind of owner, and what is recorded about their holds."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from http.client import HTTPException
from typing import Any

from . import chart, lab, wait, web
from .api import ApiError, Json
from .audit import Audit
from .hub import Hub, Installation, from_chart
from .hub_gate import published_cost, repeating
from .jobs import Crew
from .kubelet import Node
from .simulation import Agent, SimPod, Simulation
from .workloads import PORT, STATE, Deployment, Pod, is_ready, settings

HELD = settings(port=PORT, hold_for="10m")
DRAINED = HELD | settings(drain="true")
CALLED = HELD | settings(drain_path="/drain", resume_path="/resume")


def two_hubs(installation: Installation, *flags: str) -> list[Hub]:
    return [installation.with_gate(*flags), installation.hub(*flags)]


def state_of(pod: Json) -> Json:
    return dict(json.loads(pod["metadata"].get("annotations", {}).get(STATE, "{}")))


def hold_of(pod: Json) -> Json:
    """As the agent has recorded it; empty if there is none."""
    return dict(state_of(pod).get("hold", {}))


def owner_of(pod: Json) -> Json:
    (owner,) = (each for each in pod["metadata"]["ownerReferences"] if each.get("controller"))
    return dict(owner)


def is_handed_over(pod: Json) -> bool:
    return bool(owner_of(pod)["kind"] == "Deployment")


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def deadline_of(pod: Json) -> float:
    """When the kubelet stops the pod, as by time.time()."""
    return seconds(pod["status"]["startTime"]) + int(pod["spec"]["activeDeadlineSeconds"])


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

    @property
    def agents(self) -> list[Agent]:
        return [process for process in self.processes if isinstance(process, Agent)]

    def staff(self, nodes: int, *flags: str) -> list[Node]:
        """Adds so many nodes, and returns them."""
        added = [self.node() for _ in range(nodes)]
        for node in added:
            self.agent(node, "--hub", "--hold", *flags)
        return added

    def agent_of(self, pod: SimPod) -> Agent:
        return next(agent for agent in self.agents if agent.node.name == pod.node_name())

    def await_ready(self, selector: str, count: int) -> list[SimPod]:
        def readiness() -> list[bool]:
            return [is_ready(pod) for pod in self.live_pods(selector)]

        wait.until(lambda: readiness() == [True] * count, f"{count} Ready pods with {selector}", 300)
        return self.pods(selector)

    def await_measured(self) -> None:
        """Has each pod probed that has an endpoint and the port setting, since a first probe can take an interval."""
        token = self.api.token(chart.NAMESPACE, "podcost-hub", audience="podcost")
        probed = [pod for pod in self.live_pods() if "podcost.dev/port" in pod["metadata"].get("annotations", {})]

        def is_measured(agent: Agent) -> bool:
            uids = [uid for pod in probed if (uid := pod["metadata"]["uid"]) in agent.node.endpoints]
            reply = web.fetch(agent.address, "/v1/probe", {"token": token, "uids": uids, "waitMs": 2000})
            assert reply.status in (200, 202), reply
            return sum(view["measured"] is not None for view in reply.json()["pods"]) == len(uids)

        for agent in self.agents:
            wait.until(partial(is_measured, agent), f"the agent on {agent.node.name} to measure its pods")

    def workers(
        self, replicas: int, crew: Any, annotations: dict[str, str] = DRAINED, name: str = "worker"
    ) -> Deployment[SimPod]:
        """They prefer an even spread, so that a drain's pods can move to the other nodes."""
        deployment = self.deployment(name, replicas, annotations, crew, spec={"topologySpreadConstraints": []})
        self.await_ready(f"app={name}", replicas)
        self.await_measured()
        return deployment

    def owned_by(self, kind: str, count: int, crew: Any, annotations: dict[str, str] = DRAINED, **spec: Any) -> str:
        """Workers under any kind of owner, whose path is returned. `spec` adds to the owner's."""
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
        self.await_measured()
        return path

    def budget(self, **spec: Any) -> None:
        spec["selector"] = {"matchLabels": {"app": "worker"}}
        head = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "worker"}}
        path = self.api.path_of(self.create({**head, "spec": spec}))
        wait.until(lambda: self.api.get(path)["status"].get("expectedPods"), "the budget's status")

    def begin_rollout(self, path: str, **pod_spec: Any) -> None:
        self.api.patch(path, {"spec": {"template": {"metadata": {"labels": {"version": "new"}}, "spec": pod_spec}}})

    def roll_out(self, path: str, count: int) -> None:
        """Returns once only new pods are left."""
        self.begin_rollout(path)
        wait.until(lambda: not self.live_pods("app=worker,!version"), "the old pods to go", 300)
        self.await_ready("version=new", count)

    def drain(self, node: Node, timeout: str = "5m") -> "subprocess.CompletedProcess[str]":
        flags = ("--force", "--ignore-daemonsets", "--pod-selector=app", f"--timeout={timeout}")
        return lab.run("kubectl", "drain", node.name, *flags, check=False, timeout=400)

    def cordon(self, node: Node, cordoned: bool = True) -> None:
        self.api.patch(node.path, {"spec": {"unschedulable": cordoned}})

    def set_replicas(self, path: str, replicas: int) -> None:
        self.api.patch(f"{path}/scale", {"spec": {"replicas": replicas}})

    def held(self) -> list[SimPod]:
        return [self.handle(pod) for pod in self.live_pods() if hold_of(pod)]

    def await_held(self, count: int, timeout: float = wait.PATIENCE) -> list[SimPod]:
        wait.until_equal(lambda: len(self.held()), count, "the number of held pods", timeout)
        return self.held()

    def await_at_work(self, crew: Crew) -> None:
        """Nothing drains, and no pod is left with a hold or a mark."""

        def traces() -> list[Any]:
            notes = [pod["metadata"].get("annotations", {}) for pod in self.live_pods() if hold_of(pod)]
            marked = [pod["metadata"]["name"] for pod in self.live_pods() if published_cost(pod) < 0]
            return [*notes, *marked, *(worker.name for worker in crew.draining())]

        wait.until_equal(traces, [], "what is left of the holds")

    def failed_deletes(self) -> list[str]:
        """The messages of the controllers' FailedDelete Events."""
        events = self.api.items(f"{self._path}/events", fieldSelector="reason=FailedDelete")
        return [event["message"] for event in events]


class Requests:
    """Who has written and deleted a namespace's pods since this was made."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._podcost, self._controllers = Audit(), Audit(controllers=True)

    def by_agents(self, **fields: object) -> Counter[str]:
        """The number of writes, deletions included, by the pod's name."""
        writes = self._podcost.writes(namespace=self._namespace, resource="pods", account="podcost-agent", **fields)
        return Counter(write.name for write in writes)

    def by_controllers(self) -> dict[str, list[int]]:
        """The status of each DELETE, by the pod's name."""
        codes: dict[str, list[int]] = {}
        for request in self._controllers.writes(namespace=self._namespace, resource="pods", verb="delete"):
            codes.setdefault(request.name, []).append(request.code)
        return codes

    def await_deletions_by_agents(self, count: int) -> None:
        """A request is logged after its reply."""
        wait.until_equal(lambda: self.by_agents(verb="delete").total(), count, "the agents' deletions")


@contextmanager
def probing_readiness(hub: Hub) -> Iterator[None]:
    """Plays the kubelet's part in the chart's readiness probe of a Ready hub."""
    probe = from_chart("Deployment")["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]
    threshold, failures = probe.get("failureThreshold", 3), 0

    def step(_: int) -> None:
        nonlocal failures
        was_ready, failures = failures < threshold, failures + 1
        with suppress(OSError, HTTPException):
            if web.fetch(hub.address, probe["httpGet"]["path"], timeout=probe["timeoutSeconds"]).status == 200:
                failures = 0
        if was_ready != (failures < threshold):
            hub.pod.set_ready(not was_ready)

    with repeating(step, probe["periodSeconds"]):
        yield


def await_out_of_service(hub: Hub) -> None:
    def serving() -> list[str]:
        slices = hub.pod.api.items(f"/apis/discovery.k8s.io/v1/namespaces/{hub.pod.namespace}/endpointslices")
        endpoints = [each for found in slices for each in found["endpoints"] or []]
        return [each["addresses"][0] for each in endpoints if each["conditions"]["ready"]]

    wait.until(lambda: hub.ip not in serving(), "the hub to leave its Service")
