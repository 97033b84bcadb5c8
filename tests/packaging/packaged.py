"""Running the programs that make and read what is shipped."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
SHIPPED = ROOT / "daemonset"
CHART = SHIPPED / "chart"
BINARY = Path(os.environ.get("PODCOST_BINARY") or ROOT / "build/podcost").resolve()
_TOOLS = Path(os.environ.get("LAB_TOOLS") or Path.home() / ".cache/podcost-lab")
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{_TOOLS}/kube/bin:{os.environ['PATH']}:/usr/sbin",
    "PODCOST_BINARY": str(BINARY),
}

Json = dict[str, Any]

# Every optional object that a plain API server knows.
EVERYTHING: Json = {
    "resize": {"enabled": True},
    "hub": {"enabled": True, "customMetrics": True},
    "hold": {"enabled": True},
    "networkPolicy": {
        "enabled": True,
        "apiServerCIDRs": ["10.0.0.0/24"],
        "readers": [{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}],
        "defaultDenyNamespaces": ["default"],
    },
    "rbac": {"viewers": [{"kind": "User", "name": "viewer"}], "refreshers": [{"kind": "User", "name": "refresher"}]},
    "dashboard": {"enabled": True},
}


def attempt(*argv: object, **options: Any) -> "subprocess.CompletedProcess[str]":
    options.setdefault("env", ENVIRONMENT)
    return subprocess.run([str(word) for word in argv], capture_output=True, text=True, timeout=600, **options)


def output(done: "subprocess.CompletedProcess[str]") -> str:
    assert done.returncode == 0, f"{' '.join(done.args)} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def run(*argv: object, **options: Any) -> str:
    return output(attempt(*argv, **options))


def until(condition: Callable[[], Any], what: str) -> Any:
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def template(values: Json, namespace: str = "podcost", chart: Path = CHART) -> "subprocess.CompletedProcess[str]":
    command = ["helm", "template", "podcost", chart, "-n", namespace, "--kube-version=1.30.0", "--values=-"]
    return attempt(*command, input=json.dumps(values))


def documents(text: str) -> list[Json]:
    return [each for each in yaml.safe_load_all(text) if each]


def render(values: Json, namespace: str = "podcost", chart: Path = CHART) -> dict[str, Json]:
    """The chart's objects, hooks too, by KIND/NAME."""
    objects = documents(output(template(values, namespace, chart)))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


def pod_of(workload: Json) -> Json:
    spec = workload["spec"]
    return dict(spec.get("jobTemplate", workload)["spec"]["template"])


def arguments_of(workload: Json) -> list[str]:
    return list(pod_of(workload)["spec"]["containers"][0]["args"])
