"""VerticalPodAutoscalers, and NodeUsage reports written in the agents' stead."""

import math
import os
import re
import time
from collections.abc import Sequence
from typing import Any

import pytest

from . import chart, kubelet, lab, wait
from .api import Api, Json
from .kubelet import Node
from .simulation import Simulation

MIB = 1 << 20
HOUR = 3600
DAY = 24 * HOUR
VPAS = "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers"
VPA_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/verticalpodautoscalers.autoscaling.k8s.io"
_UNITS = {"m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 1 << 10, "Mi": MIB, "Gi": 1 << 30}


def install_vpa_crd(api: Api) -> None:
    """The CRDs in the file PODCOST_VPA_CRDS, or else just enough of one to store any spec and status."""
    if upstream := os.environ.get("PODCOST_VPA_CRDS"):
        lab.run("kubectl", "apply", "--server-side", "-f", upstream)
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
    }
    metadata = {
        "name": VPA_CRD.rpartition("/")[2],
        "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
    }
    spec = {
        "group": "autoscaling.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "VerticalPodAutoscaler", "plural": "verticalpodautoscalers"},
        "versions": [version],
    }
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    if not api.find(VPA_CRD):
        api.create({**crd, "metadata": metadata, "spec": spec})
    chart.await_served(api, VPAS)


def remove_vpa_crd(api: Api) -> None:
    api.delete(VPA_CRD)
    wait.until(lambda: api.find(VPA_CRD) is None, "the VPA CRD to go")


def quantity(text: object) -> float:
    match = re.fullmatch(r"(-?[\d.]+)([A-Za-z]*)", str(text))
    assert match, f"{text!r} is not a quantity"
    return float(match[1]) * _UNITS[match[2]]


def kill(limit_mib: int, age: int = 0) -> Json:
    """An OOM kill at the limit, so many seconds ago."""
    size = limit_mib * MIB
    return {
        "time": int(time.time()) - age,
        "pod": "p",
        "id": f"{limit_mib}-{age}",
        "limitBytes": size,
        "usedBytes": size,
    }


class Reporter:
    """Keeps one node's NodeUsage."""

    def __init__(self, sim: Simulation, node: Node) -> None:
        self.epoch = f"{node.name}-first"
        self._sim = sim
        self._node = node
        self._began = int(time.time())
        self._entries: dict[tuple[str, str, str], Json] = {}
        self._daily: list[Json] = []
        self._manifest: Json = {
            "apiVersion": "podcost.dev/v1alpha1",
            "kind": "NodeUsage",
            "metadata": {"name": node.name},
        }
        sim.undo.callback(sim.api.delete, sim.api.path_of(self._manifest))

    def report(
        self,
        owner: str,
        cpu: dict[int, int] | None = None,
        peak_mib: int = 0,
        *,
        container: str = "app",
        age: int = HOUR,
        kills: Sequence[Json] = (),
    ) -> None:
        """Sets the entry of KIND/NAME, which began `age` seconds ago. `cpu` has cumulative seconds by millicores."""
        kind, name = owner.split("/")
        now = int(time.time())
        buckets = {int(math.log(1 + millicores / 50, 1.1)): seconds for millicores, seconds in (cpu or {}).items()}
        first = min(buckets, default=0)
        self._entries[kind, name, container] = {
            "namespace": self._sim.namespace,
            "kind": kind,
            "name": name,
            "container": container,
            "since": (self._began - age) * 1000,
            "seen": now,
            "cpuFrom": first,
            "cpuSeconds": [buckets.get(n, 0) for n in range(first, max(buckets, default=-1) + 1)],
            # One slot for the whole test, or one that ran over midnight would have the peaks of two days.
            "peaksFrom": self._began - self._began % 300,
            "peaksMiB": [peak_mib],
            "oomKills": len(kills),
            "kills": list(kills),
        }
        self._write()

    def report_yesterday(self, workload: str, millicores: int, peak_mib: int) -> None:
        """Adds a whole day of KIND/NAME's container `app`."""
        kind, name = workload.split("/")
        day = self._began // DAY - 1
        of = {"namespace": self._sim.namespace, "kind": kind, "name": name, "container": "app", "firstSeen": day * DAY}
        self._daily.append(
            {**of, "days": [day], "seconds": [DAY], "cpuMillicores": [millicores], "peaksMiB": [peak_mib]}
        )
        self._write()

    def restart(self) -> None:
        """As when the agent does: a new epoch, with nothing in it."""
        self.epoch += "-again"
        self._entries.clear()
        self._write()

    def _write(self) -> None:
        status = {"format": 1, "epoch": self.epoch, "time": kubelet.timestamp(), "workloads": [*self._entries.values()]}
        self._sim.api.apply({**self._manifest, "status": {**status, "daily": self._daily}})


class Vpa:
    """A VerticalPodAutoscaler for KIND/NAME."""

    def __init__(self, sim: Simulation, name: str, target: str, recommender: str | None = "podcost", **spec: Any):
        kind, target_name = target.split("/")
        version = "batch/v1" if kind.endswith("Job") else "apps/v1"
        spec["targetRef"] = {"apiVersion": version, "kind": kind, "name": target_name}
        if recommender:
            spec["recommenders"] = [{"name": recommender}]
        head = {"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler", "metadata": {"name": name}}
        made = sim.create({**head, "spec": spec})
        self.api = sim.api
        self.name = name
        self.path = sim.api.path_of(made)
        self.history_path = f"/api/v1/namespaces/{chart.NAMESPACE}/configmaps/podcost-history-{made['metadata']['uid']}"

    def status(self) -> Json:
        return dict(self.api.get(self.path).get("status", {}))

    def conditions(self) -> dict[str, Json]:
        """Those that are true, by type."""
        return {each["type"]: each for each in self.status().get("conditions", []) if each["status"] == "True"}

    def await_conditions(self, *kinds: str) -> None:
        wait.until_equal(lambda: set(self.conditions()), set(kinds), f"the conditions of {self.name}")

    def advice(self) -> dict[str, dict[str, dict[str, float]]]:
        """By container, then field, then resource: millicores of `cpu` and MiB of `memory`."""
        listed = (self.status().get("recommendation") or {}).get("containerRecommendations") or []
        scale = {"cpu": 1000, "memory": 1 / MIB}
        return {
            entry["containerName"]: {
                field: {resource: round(quantity(text) * scale[resource], 3) for resource, text in amounts.items()}
                for field, amounts in entry.items()
                if field != "containerName"
            }
            for entry in listed
        }

    def target(self, resource: str, container: str = "app") -> float | None:
        return self.advice().get(container, {}).get("target", {}).get(resource)

    def await_target(self, resource: str, least: float, most: float, container: str = "app") -> None:
        between = pytest.approx((least + most) / 2, abs=(most - least) / 2)
        wait.until_equal(lambda: self.target(resource, container), between, f"the {resource} target of {self.name}")
