"""What the agent's benchmarks share: a simulated cluster, and a process's use of the machine."""

import math
import os
import resource
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import chart, lab
from harness.api import Api
from harness.simulation import Simulation


@contextmanager
def simulation(delete_pods: bool = True) -> Iterator[Simulation]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))  # every stand-in pod holds sockets
    api = Api(lab.admin_token())
    lab.once("rules", chart.fingerprint(), lambda: chart.apply_rules(api))
    with tempfile.TemporaryDirectory() as scratch, Simulation(api, Path(scratch)) as sim:
        try:
            yield sim
            print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        finally:
            # One by one: deleting a thousand in one request would time out.
            for pod in sim.live_pods() if delete_pods else ():
                api.delete(sim.handle(pod).path, gracePeriodSeconds=0)


@contextmanager
def busy_core() -> Iterator[None]:
    """Other work takes one core, for half an hour at most."""
    with subprocess.Popen(["timeout", "1800", "sh", "-c", "while :; do :; done"]) as spinner:
        try:
            yield
        finally:
            spinner.terminate()


def show(title: str, milliseconds: list[float], remark: str = "") -> None:
    ranked = sorted(milliseconds)
    shares = {"p50": 0.5, "p99": 0.99, "max": 1}
    figures = (f"{name} {ranked[math.ceil(share * len(ranked)) - 1]:6.1f} ms" for name, share in shares.items())
    print(f"{title:40}", *figures, remark, sep="  ")


@dataclass(frozen=True)
class Use:
    """Memory is in MiB."""

    cpu_seconds: float
    resident: float
    anonymous: float
    peak_resident: float
    descriptors: int


def use_of(pid: int) -> Use:
    folder = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    resident, anonymous, peak = (int(status[key].split()[0]) / 1024 for key in ("VmRSS", "RssAnon", "VmHWM"))
    nanoseconds = sum(int(file.read_text().split()[0]) for file in folder.glob("task/*/schedstat"))
    return Use(nanoseconds / 1e9, resident, anonymous, peak, len(os.listdir(folder / "fd")))
