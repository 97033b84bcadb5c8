"""podcost on real nodes, installed as a user would."""

import hashlib
import tempfile

from . import chart, lab, wait, web
from .api import Api
from .simulation import AGENT_PORT
from .workloads import Pod, is_ready

NODES = {"v2": "node1", "v1": "node2"}
VALUES = {
    "image.repository": "podcost",
    "image.tag": "dev",
    "resize.enabled": "true",
    "hub.enabled": "true",
    "hold.enabled": "true",
}
_PODS = f"/api/v1/namespaces/{chart.NAMESPACE}/pods"


def helm_and_wait(namespace: str, *arguments: object, seconds: int = 600) -> None:
    """Waits until the release is as asked."""
    flags = ("-n", namespace, "--wait", f"--timeout={seconds}s")
    done = lab.run("helm", *arguments, *flags, timeout=2 * seconds + 100, check=False)
    if done.returncode != 0:
        ran_out = any(words in done.stderr for words in ("context deadline exceeded", "timed out waiting"))
        raise (wait.TimedOut if ran_out else AssertionError)(f"helm {arguments[0]} failed:\n{done.stderr}")


class Release:
    def __init__(self, api: Api) -> None:
        self._api = api

    def ensure(self) -> None:
        """Installs it, unless the lab already runs this binary and this chart."""
        lab.once("release", chart.fingerprint() + hashlib.sha256(lab.BINARY.read_bytes()).hexdigest(), self._set_up)

    def _set_up(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            lab.run(lab.ROOT / "daemonset/build-image", f"{scratch}/image.tar", timeout=1800)
            lab.run(lab.ROOT / "tests/lab/cluster", "load", lab.DIR, f"{scratch}/image.tar", timeout=900)
        self._api.delete(_PODS)  # in a lab that is being reused, they run an older image of the same name
        self.install()

    def install(self, values: dict[str, str] | None = None) -> None:
        """Installs or upgrades, and waits for it. A test that passes values is exclusive, and restores them."""
        flags = chart.set_flags({**VALUES, **(values or {})})
        flags += ["--create-namespace", "--reset-values"]
        helm_and_wait(chart.NAMESPACE, "upgrade", "--install", "podcost", chart.DIR, *flags)
        for node in NODES.values():
            self.agent(node)

    def uninstall(self) -> None:
        """For exclusive tests, which `install` again after."""
        helm_and_wait(chart.NAMESPACE, "uninstall", "podcost")

    def pods(self, component: str, node: str | None = None) -> list[Pod]:
        """The Ready pods of `agent` or `hub`."""
        fields = f"spec.nodeName={node}" if node else ""
        listed = self._api.items(_PODS, labelSelector=f"app.kubernetes.io/component={component}", fieldSelector=fields)
        return [Pod(self._api, pod) for pod in listed if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]]

    def agent(self, node: str) -> Pod:
        return wait.until(lambda: self.pods("agent", node), f"a Ready agent on {node}", 300)[0]

    def address(self, node: str) -> str:
        """HOST:PORT of that node's agent."""
        return web.host_port(self.agent(node).ip(), AGENT_PORT)

    def metrics(self, node: str) -> web.Metrics:
        return web.scrape(self.address(node))

    def diagnostics(self) -> list[tuple[str, str]]:
        where = ["-n", chart.NAMESPACE, "-l", "app.kubernetes.io/name=podcost"]
        pods = lab.run("kubectl", "get", "pods", "-o", "wide", *where, check=False)
        logs = lab.run("kubectl", "logs", "--prefix", "--tail=40", *where, check=False)
        return [("podcost's pods", pods.stdout + logs.stdout + logs.stderr)]
