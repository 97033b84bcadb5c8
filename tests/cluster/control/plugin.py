"""`kubectl podcost`, as run by a user with some rights."""

import contextlib
import json
import os
import re
import subprocess
from collections.abc import Iterator
from typing import Any

from harness import chart, lab, wait
from harness.api import Api, Json
from harness.simulation import Simulation

RBAC = "rbac.authorization.k8s.io"
# What a team has in its own namespace.
TEAM_RULES = [
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]},
    {"apiGroups": ["apps"], "resources": ["deployments/scale", "statefulsets/scale"], "verbs": ["get", "patch"]},
]
# By the chart's role: the kinds that it has, each with a right by which to tell that it is in force.
_ROLES = {
    "podcost-view": {
        "Role": {"namespace": chart.NAMESPACE, "resource": "pods", "subresource": "proxy", "verb": "get"},
        "ClusterRole": {"group": "podcost.dev", "resource": "nodeusages", "verb": "list"},
    },
    "podcost-team": {
        "Role": {"namespace": chart.NAMESPACE, "resource": "pods", "subresource": "proxy", "verb": "get"},
    },
    "podcost-refresh": {
        "Role": {"namespace": chart.NAMESPACE, "resource": "pods", "subresource": "proxy", "verb": "create"},
    },
}


def kubeconfig(token: str, namespace: str) -> Json:
    cluster = {"server": f"https://{lab.API_HOST}", "certificate-authority": str(lab.CA_FILE)}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "main",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "me", "user": {"token": token}}],
        "contexts": [{"name": "main", "context": {"cluster": "lab", "user": "me", "namespace": namespace}}],
    }


def table(text: str) -> list[dict[str, str]]:
    """Cuts each row where the header's columns begin, so a table that is not aligned comes out wrong."""
    header, *rows = text.splitlines()
    starts = [match.start() for match in re.finditer(r"\S+(?: \S+)*", header)]

    def cells(line: str) -> list[str]:
        return [line[start:end].rstrip() for start, end in zip(starts, [*starts[1:], None], strict=True)]

    return [dict(zip(cells(header), cells(row), strict=True)) for row in rows]


class User:
    """Their context names the test's namespace. They have TEAM_RULES there and `roles`, or else are an admin."""

    def __init__(self, sim: Simulation, roles: tuple[str, ...] | None = None) -> None:
        self.name = f"user-{lab.next_number()}"
        self.home = sim.scratch / self.name
        self.home.mkdir()
        (self.home / "kubectl-podcost").symlink_to(lab.BINARY)
        (self.home / "kubectl_complete-podcost").symlink_to(lab.ROOT / "daemonset/plugin/kubectl_complete-podcost")
        self.token = lab.admin_token() if roles is None else self._enrol(sim, roles)
        self.config = self.home / "config"
        self.config.write_text(json.dumps(kubeconfig(self.token, sim.namespace)))
        path = f"{self.home}:{os.environ['PATH']}"
        self.env = {"PATH": path, "HOME": str(self.home), "KUBECONFIG": str(self.config)}

    def _enrol(self, sim: Simulation, roles: tuple[str, ...]) -> str:
        sim.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": self.name}})
        sim.create({"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": {"name": self.name}, "rules": TEAM_RULES})
        token = sim.api.token(sim.namespace, self.name)
        own = {"namespace": sim.namespace, "resource": "pods", "verb": "list"}
        grants = [(self.name, "Role", own), *((role, *each) for role in roles for each in _ROLES[role].items())]
        for role, kind, right in grants:
            binding = {
                "metadata": {"name": f"{self.name}-{role}", "namespace": right.get("namespace", "")},
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
                "subjects": [{"kind": "ServiceAccount", "name": self.name, "namespace": sim.namespace}],
            }
            sim.create({"apiVersion": f"{RBAC}/v1", "kind": f"{kind}Binding", **binding})
            _await_right(Api(token), right)
        return token

    def run(self, *arguments: object, check: bool = True) -> "subprocess.CompletedProcess[str]":
        return lab.run("kubectl", "podcost", *arguments, env=self.env, check=check)

    @contextlib.contextmanager
    def running(self, *arguments: str) -> Iterator["subprocess.Popen[str]"]:
        command, pipe = ["kubectl", "podcost", *arguments], subprocess.PIPE
        with subprocess.Popen(command, env=self.env, stdout=pipe, stderr=pipe, text=True) as process:
            try:
                yield process
            finally:
                process.terminate()

    def json(self, *arguments: object) -> Any:
        return json.loads(self.run(*arguments, "-o", "json").stdout)

    def error(self, *arguments: object) -> str:
        """The one line with which the command must fail."""
        done = self.run(*arguments, check=False)
        assert done.returncode > 0 and done.stdout == "", done
        (line,) = done.stderr.splitlines()
        return line


def _await_right(api: Api, right: dict[str, str]) -> None:
    path, review = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {"spec": {"resourceAttributes": right}}
    wait.until(lambda: api.request("POST", path, review)["status"]["allowed"], f"the right {right}")


def stateful_set(sim: Simulation, name: str, costs: list[int], annotations: dict[str, str]) -> list[Any]:
    """Its pods by ordinal, each serving its cost."""
    sim.answers |= {f"{name}-{ordinal}": cost for ordinal, cost in enumerate(costs)}
    spec = {
        "replicas": len(costs),
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": {"app": name}},
        "template": sim.template(annotations, labels={"app": name}),
    }
    sim.create({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name}, "spec": spec})
    wait.until_equal(lambda: len(sim.pods(f"app={name}")), len(costs), f"the number of pods of {name}")
    pods = sorted(sim.pods(f"app={name}"), key=lambda pod: int(pod.name.rpartition("-")[2]))
    for pod in pods:
        pod.await_ready()
    return pods
