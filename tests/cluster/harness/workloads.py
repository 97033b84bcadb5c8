"""A test's own namespace, and the pods and Deployments in it, on real nodes or simulated."""

import contextlib
from typing import Any, Generic, Self, TypeVar, cast

from . import lab, wait
from .api import Api, Json, tolerating

COST = "controller.kubernetes.io/pod-deletion-cost"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
STATE = "podcost.dev/state"
OWNER_LABEL = "lab.test/owner"  # on a test's namespace, pods and nodes; its value is the namespace's name
PORT = 8080
POLICIES = "/apis/podcost.dev/v1alpha1/podcostpolicies"
NODE_USAGES = "/apis/podcost.dev/v1alpha1/nodeusages"


def settings(**values: object) -> dict[str, str]:
    """settings(protect_above=0) is {"podcost.dev/protect-above": "0"}."""
    return {f"podcost.dev/{key.replace('_', '-')}": str(value) for key, value in values.items()}


def probed(**values: object) -> dict[str, str]:
    """The settings of a pod that is probed every second, and these."""
    return settings(**{"port": PORT, "interval": "1s", **values})


def is_ready(pod: Json) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", []))


class Pod:
    """A handle on a pod. Each question is put to the API server anew."""

    def __init__(self, api: Api, manifest: Json) -> None:
        self.api = api
        self.name: str = manifest["metadata"]["name"]
        self.namespace: str = manifest["metadata"]["namespace"]
        self.uid: str = manifest["metadata"]["uid"]
        self.path = f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"
        self.labels = {"namespace": self.namespace, "pod": self.name}  # of its series

    def __repr__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def get(self) -> Json:
        return dict(self.api.get(self.path))

    def ip(self) -> str:
        return wait.until(lambda: str(self.get()["status"].get("podIP", "")), f"the IP of {self}", 180)

    def node_name(self) -> str:
        return str(self.get()["spec"]["nodeName"])

    def annotations(self) -> dict[str, str]:
        return dict(self.get()["metadata"].get("annotations", {}))

    def annotate(self, annotations: dict[str, Any], manager: str = "tests-edit") -> None:
        """None removes one."""
        self.api.patch(self.path, {"metadata": {"annotations": annotations}}, fieldManager=manager)

    def cost(self) -> int | None:
        """The published cost; None without the annotation."""
        text = self.annotations().get(COST)
        return None if text is None else int(text)

    def await_cost(self, cost: object, timeout: float = wait.PATIENCE) -> None:
        wait.until_equal(self.cost, cost, f"the cost of {self}", timeout)

    def await_annotation(self, key: str, value: str | None) -> None:
        wait.until_equal(lambda: self.annotations().get(key), value, f"{key} of {self}")

    def await_ready(self, timeout: float = 180) -> None:
        wait.until(lambda: is_ready(self.get()), f"{self} to be Ready", timeout)

    def events(self, reason: str | None = None) -> list[Json]:
        """podcost's Events on this pod."""
        selector = f"involvedObject.uid={self.uid},source=podcost" + (f",reason={reason}" if reason else "")
        return self.api.items(f"/api/v1/namespaces/{self.namespace}/events", fieldSelector=selector)

    def await_event(self, reason: str, timeout: float = wait.PATIENCE) -> Json:
        return wait.until(lambda: self.events(reason), f"a {reason} Event on {self}", timeout)[0]

    def delete(self) -> None:
        """Returns once it has gone."""
        self.api.delete(self.path)
        wait.until(lambda: self.api.find(self.path) is None, f"{self} to go", 180)


P = TypeVar("P", bound=Pod)


class Deployment(Generic[P]):
    def __init__(self, space: "Space[P]", name: str) -> None:
        self.name = name
        self.path = f"/apis/apps/v1/namespaces/{space.namespace}/deployments/{name}"
        self._space = space

    def pods(self) -> list[P]:
        """Those that are not being deleted, by name."""
        return self._space.pods(f"app={self.name}")

    def await_pods(self, replicas: int, timeout: float = 180) -> list[P]:
        """Waits until exactly that many are left, all Ready."""

        def readiness() -> list[bool]:
            return [is_ready(pod) for pod in self._space.live_pods(f"app={self.name}")]

        wait.until_equal(readiness, [True] * replicas, f"the readiness of the pods of {self.name}", timeout)
        return self.pods()

    def set_replicas(self, replicas: int) -> None:
        self._space.api.patch(f"{self.path}/scale", {"spec": {"replicas": replicas}})

    def scale(self, replicas: int) -> list[P]:
        self.set_replicas(replicas)
        return self.await_pods(replicas)


class Space(Generic[P]):
    """A fresh namespace. Leaving it deletes it and all that was made through it; `undo` takes further steps."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.namespace = f"test-{lab.next_number()}"
        self.own_labels = {OWNER_LABEL: self.namespace}
        self.undo = contextlib.ExitStack()
        self._path = f"/api/v1/namespaces/{self.namespace}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        self.label_namespace(self.own_labels)
        with tolerating(409):  # sooner than its controller would
            api.request("POST", f"{self._path}/serviceaccounts", {"metadata": {"name": "default"}})
        self.undo.callback(self._delete_workloads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo.close()

    def _delete_workloads(self) -> None:
        """The next test must not meet them, and the namespace's controller takes seconds."""
        for kind in ("deployments", "statefulsets", "daemonsets", "replicasets"):
            self.api.delete(f"/apis/apps/v1/namespaces/{self.namespace}/{kind}")
        self.api.delete(f"{self._path}/replicationcontrollers")
        self.api.delete(f"{self._path}/pods", gracePeriodSeconds=0)

    def label_namespace(self, labels: dict[str, Any]) -> None:
        self.api.patch(self._path, {"metadata": {"labels": labels}})

    def create(self, manifest: Json) -> Json:
        """Creates any object, in this namespace unless it names another or has none."""
        manifest = {**manifest, "metadata": {"namespace": self.namespace, **manifest["metadata"]}}
        made = dict(self.api.create(manifest))
        if made["metadata"].get("namespace") != self.namespace:
            self.undo.callback(self.api.delete, self.api.path_of(made), gracePeriodSeconds=0)
        return made

    def policy(self, name: str, **spec: Any) -> str:
        """Creates a PodCostPolicy that selects only this test's pods, and returns its path."""
        selector = spec.get("selector", {})
        spec["selector"] = {**selector, "matchLabels": {**selector.get("matchLabels", {}), **self.own_labels}}
        metadata = {"name": f"{self.namespace}-{name}"}
        self.create({"apiVersion": "podcost.dev/v1alpha1", "kind": "PodCostPolicy", "metadata": metadata, "spec": spec})
        return f"{POLICIES}/{metadata['name']}"

    def template(
        self,
        annotations: dict[str, str] | None = None,
        *,
        labels: dict[str, str] | None = None,
        script: str = "exec sleep inf",
        container: Json | None = None,
        spec: Json | None = None,
    ) -> Json:
        """A pod template with one busybox container, `app`. `container` and `spec` replace fields of theirs."""
        app = {
            "name": "app",
            "image": "lab.local/busybox:1",
            "command": ["/bin/sh", "-c", script],
            "ports": [{"name": "web", "containerPort": PORT}],
            **(container or {}),
        }
        return {
            "metadata": {"labels": {**self.own_labels, **(labels or {})}, "annotations": dict(annotations or {})},
            "spec": {"containers": [app], "terminationGracePeriodSeconds": 1, **(spec or {})},
        }

    def handle(self, manifest: Json) -> P:
        return cast(P, Pod(self.api, manifest))

    def create_pod(self, node_name: str, name: str, annotations: dict[str, str] | None = None, **template: Any) -> P:
        """Does not wait for it to start."""
        manifest: Json = {"apiVersion": "v1", "kind": "Pod", **self.template(annotations, **template)}
        manifest["metadata"]["name"] = name
        manifest["spec"]["nodeName"] = node_name
        return self.handle(self.create(manifest))

    def deployment(
        self, name: str, replicas: int, annotations: dict[str, str] | None = None, **template: Any
    ) -> Deployment[P]:
        """Spread evenly over the nodes, its pods labelled app=NAME. Does not wait for them."""
        selector = {"matchLabels": {"app": name}}
        pod = self.template(annotations, **template)
        pod["metadata"]["labels"]["app"] = name
        spread: Json = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule"}
        pod["spec"].setdefault("topologySpreadConstraints", [{**spread, "labelSelector": selector}])
        spec = {"replicas": replicas, "selector": selector, "template": pod}
        self.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
        return Deployment(self, name)

    def live_pods(self, selector: str = "") -> list[Json]:
        listed = self.api.items(f"{self._path}/pods", labelSelector=selector)
        return [pod for pod in listed if "deletionTimestamp" not in pod["metadata"]]

    def pods(self, selector: str = "") -> list[P]:
        return [self.handle(pod) for pod in self.live_pods(selector)]

    def events(self) -> list[Json]:
        """podcost's Events in this namespace."""
        return self.api.items(f"{self._path}/events", fieldSelector="source=podcost")

    def diagnostics(self) -> list[tuple[str, str]]:
        """Titled texts for the report of a failed test."""
        shown = lab.run("kubectl", "get", "pods,events", "-o", "wide", "-n", self.namespace, check=False)
        return [(f"namespace {self.namespace}", shown.stdout[-6000:])]
