"""The measurements of tests/bench/nodes, which runs this inside a lab with one node."""

import os
import re
import shutil
import sys
import time

from nodes import scripted
from nodes.installation import Installation, agent_pid
from nodes.scripted import MIB, Stage, running, sized

from harness import chart, lab, wait, web
from harness.api import Api
from harness.release import VALUES
from harness.workloads import PORT, settings

NODE = "node1"
RATES = (10, 20, 30, 50, 80)  # percent of the limit in force, each second
# Seconds from Ready until the growth begins. At the first, the agent may not yet have seen the container level off; by
# the second, every start-up is over.
IDLE_SECONDS = (4, 13)
TRIALS = 3
GROWN_MIB = 256
PODS = 30
SCRAPE_SECONDS = 15
SCRAPES = 8


class DefaultInstallation(Installation):
    """The chart's own intervals and budgets, with resizing and no hub."""

    def install(self, values: dict[str, str] | None = None) -> None:
        flags = chart.set_flags({**VALUES, "hub.enabled": "false", "hold.enabled": "false"})
        lab.run("helm", "install", "podcost", chart.DIR, "-n", chart.NAMESPACE, "--create-namespace", *flags)
        self.agent(NODE)


def describe_histogram(page: web.Metrics, metric: str) -> str:
    count = page.count(f"{metric}_count")
    if count == 0:
        return "nothing observed"
    buckets = [(float(labels["le"]), value) for labels, value in page.series(f"{metric}_bucket")]
    half, whole = (min(bound for bound, value in buckets if value >= share * count) for share in (0.5, 1))
    mean = page.count(f"{metric}_sum") / count
    return f"mean {mean * 1000:.0f} ms of {count:g}; half within {half:g} s, all within {whole:g} s"


def grow_once(stage: Stage, idle: int, rate: int, trial: int) -> float | None:
    """The seconds that the growth took; None if it ended in a kill."""
    template = running(f"wait grow {rate} {GROWN_MIB}", sized(memory=64))
    pod = stage.start(NODE, f"grow-{idle}-{rate}-{trial}", template, settings(resize_memory="2Gi"))
    pod.await_ready()
    time.sleep(idle)
    pod.go()
    pod.await_waiting()
    took = re.search(r"grew in (\d+) ms", stage.api.get(f"{pod.path}/log"))
    killed = pod.was_killed()
    pod.delete()
    return int(took[1]) / 1000 if took and not killed else None


def grow_ever_faster(stage: Stage, idle: int) -> None:
    print(f"From a limit of 64Mi to {GROWN_MIB}Mi in use, beginning {idle} s after the pod is Ready")
    for rate in RATES:
        survived = [seconds for trial in range(TRIALS) if (seconds := grow_once(stage, idle, rate, trial))]
        times = ", ".join(f"{seconds:.1f} s" for seconds in survived)
        print(f"  {rate:3}% of the limit a second: survived {len(survived)} of {TRIALS}  {times}")
        if not survived:
            return


def growth(api: Api, release: Installation) -> None:
    for idle in IDLE_SECONDS:
        with Stage(api) as stage:
            grow_ever_faster(stage, idle)
    page = release.metrics(NODE)
    print("  danger to the API's reply (ours):", describe_histogram(page, "podcost_resize_reaction_seconds"))
    print("  reply to the new limit (kubelet):", describe_histogram(page, "podcost_resize_apply_seconds"))


def populate(stage: Stage) -> None:
    for number in range(len(stage.pods()), PODS):
        template = running("take 4", sized(memory=32))
        stage.start(NODE, f"worker-{number}", template, settings(port=PORT)).set_cost(number)


def cpu_seconds(*pids: int) -> list[float]:
    """The node's uptime, then each process's CPU time."""
    uptime, *stats = lab.on_node(NODE, "cat /proc/uptime" + "".join(f" /proc/{pid}/stat" for pid in pids)).splitlines()
    return [float(uptime.split()[0]), *(sum(map(int, stat.split()[13:15])) / 100 for stat in stats)]


def compare_with_kubelet(title: str, address: str, pids: tuple[int, int]) -> None:
    probes = web.scrape(address).count("podcost_probes_total", result="ok")
    before = cpu_seconds(*pids)
    for _ in range(SCRAPES):
        time.sleep(SCRAPE_SECONDS)
        page = web.scrape(address)
    span, agent, kubelet = (end - start for start, end in zip(before, cpu_seconds(*pids), strict=True))
    probes = page.count("podcost_probes_total", result="ok") - probes
    print(f"{PODS} pods that {title}, over {span:.0f} s, with {probes:g} probes and {SCRAPES} scrapes")
    print(f"  CPU: agent {agent:.2f} s, kubelet {kubelet:.2f} s, ratio {agent / kubelet:.3f}")


def footprint(stage: Stage, release: Installation) -> None:
    address = release.address(NODE)
    pids = agent_pid(release.agent(NODE)), int(lab.on_node(NODE, "pidof kubelet"))
    wait.until(lambda: len(web.scrape(address).series("podcost_pod_probe_success")) >= PODS, "every pod's probe")
    for path, title in (("/cost", "close each connection"), ("/kept", "keep connections alive")):
        for pod in stage.pods():
            pod.annotate(settings(path=path, keep_alive="true" if path == "/kept" else "false"))
        time.sleep(60)  # until the agent has told the sandboxes from the containers, and the kubelet is at rest
        compare_with_kubelet(title, address, pids)
    status = dict(re.findall(r"(\w+):\s+(\d+) kB", lab.on_node(NODE, f"cat /proc/{pids[0]}/status")))
    resident, anonymous = (int(status[field]) * 1024 / MIB for field in ("VmRSS", "RssAnon"))
    print(f"The agent's memory: {resident:.1f} MiB resident, {anonymous:.1f} MiB anonymous")


def sampling() -> None:
    """The node has none of the program's libraries, so they go with it."""
    program = os.environ["PODCOST_BENCH_SAMPLING"]
    files = re.findall(r"(/\S+) \(0x", lab.run("ldd", program).stdout)
    (lab.DIR / "log/bench").mkdir(exist_ok=True)
    for file in (program, *files):
        shutil.copy(file, lab.DIR / "log/bench")
    loader = next(os.path.basename(file) for file in files if "/ld-" in file)
    script = f"cp -r /run/lab/log/bench /tmp && cd /tmp/bench && ./{loader} --library-path . ./"
    print(lab.on_node(NODE, script + os.path.basename(program)), end="")


def main(names: list[str]) -> None:
    api = Api(lab.admin_token())
    release = DefaultInstallation(api)
    release.ensure()
    scripted.load_image()
    if "growth" in names:
        growth(api, release)
    if {"footprint", "sampling"}.isdisjoint(names):
        return
    with Stage(api) as stage:
        populate(stage)
        if "footprint" in names:
            footprint(stage, release)
        if "sampling" in names:
            sampling()


if __name__ == "__main__":
    main(sys.argv[1:])
