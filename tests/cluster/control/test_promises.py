"""What the first release stored opens whole, and every series that it had is still there. See tests/released."""

import json
import re
import time
from datetime import datetime

import pytest

from harness import lab, wait
from harness.cgroup_files import MIB, CgroupFiles
from harness.hub import Installation
from harness.hub_usage import DAY, Reporter, Vpa, install_vpa_crd
from harness.kubelet import timestamp
from harness.simulation import AMPLE_BUDGET
from harness.workloads import COST, NODE_USAGES, STATE, probed, settings

RELEASED = lab.ROOT / "tests/released"
BRISK = ("--recommend-interval=200ms", "--history-interval=200ms", "--lease-duration=4s")
PEAK_SLOT = 300
UNIX_TIMES = {"time", "seen", "peaksFrom", "decayedAt", "lastSeen", "mergedAt"}
LABELS_WITH_FIXED_VALUES = {"budget", "decision", "percentile", "reason", "result", "state"}


def released(name):
    return json.loads((RELEASED / name).read_text())


def moved(form, seconds, days=0):
    """A stored form as if written that much later. `since` stays, for it is a name and does not expire."""

    def move(key, value):
        if key == "day":
            return value + days
        if key in UNIX_TIMES:
            return timestamp(unix(value) + seconds) if isinstance(value, str) else value + seconds
        return moved(value, seconds, days)

    if isinstance(form, dict):
        return {key: move(key, value) for key, value in form.items()}
    return [moved(each, seconds, days) for each in form] if isinstance(form, list) else form


def unix(text):
    return int(datetime.fromisoformat(text).timestamp())


def known_part(present, old):
    """`present` without the keys that `old` lacks: a later version may store more."""
    if isinstance(present, dict) and isinstance(old, dict):
        return {key: known_part(present[key], old[key]) for key in old if key in present}
    if isinstance(present, list) and isinstance(old, list) and len(present) == len(old):
        return [known_part(*pair) for pair in zip(present, old, strict=True)]
    return present


def store_usage(sim, node, status):
    """Returns it as stored: moved to the last few minutes, and into the test's namespace."""
    status = moved(status, (int(time.time()) - unix(status["time"])) // PEAK_SLOT * PEAK_SLOT)
    for entry in status["workloads"]:
        entry["namespace"] = sim.namespace
    head = {"apiVersion": "podcost.dev/v1alpha1", "kind": "NodeUsage", "metadata": {"name": node.name}}
    sim.create({**head, "status": status})
    return status


def recommended_set(sim):
    """The StatefulSet that the stored forms speak of, and a VPA for it."""
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": sim.template(labels={"app": "web"})}
    sim.create({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "web"}, "spec": spec})
    install_vpa_crd(sim.api)
    return Vpa(sim, "web", "StatefulSet/web")


def await_history(vpa, container):
    """The stored history, once it has that container."""

    def stored():
        kept = vpa.api.find(vpa.history_path)
        history = json.loads(kept["data"]["history"]) if kept else {"containers": {}}
        return history if container in history["containers"] else None

    return wait.until(stored, f"a stored history of {container}")


@pytest.fixture
def installation(sim):
    installation = Installation(sim)
    installation.prepare()
    return installation


def test_an_agent_carries_on_a_released_node_usage(sim, node, api):
    old = store_usage(sim, node, released("node-usage.json"))
    path = f"{NODE_USAGES}/{node.name}"
    generation = api.get(path)["metadata"]["generation"]
    sim.agent(node, *AMPLE_BUDGET, "--usage-interval=1s")
    wait.until(lambda: api.get(path)["metadata"]["generation"] > generation, "the agent's own report")
    # The time and the other totals are of the present.
    kept = {key: old[key] for key in ("epoch", "dropped", "workloads")}
    kept["node"] = {"oomKills": old["node"]["oomKills"]}
    assert known_part(api.get(path)["status"], kept) == kept


@pytest.mark.xdist_group("hub")
def test_a_hub_counts_a_released_node_usage(sim, node, installation):
    (entry,) = store_usage(sim, node, released("node-usage.json"))["workloads"]
    vpa = recommended_set(sim)
    installation.hub(*BRISK)
    counted = await_history(vpa, "app")["containers"]["app"]
    assert counted["seconds"] == sum(entry["cpuSeconds"])
    by_bucket = [0] * entry["cpuFrom"] + entry["cpuSeconds"]
    assert [weight > 0 for weight in counted["cpu"]] == [seconds > 0 for seconds in by_bucket]
    assert max(peak["bytes"] for peak in counted["peaks"]) == max(entry["peaksMiB"]) * MIB
    kills = [{key: kill[key] for key in ("time", "limitBytes", "usedBytes")} for kill in entry["kills"]]
    assert known_part(counted["kills"], kills) == kills


@pytest.mark.xdist_group("hub")
def test_a_hub_carries_on_a_released_history(sim, node, installation):
    frozen, now = released("history.json"), int(time.time())
    manifest, then = frozen["configMap"], frozen["writtenAt"]
    old = moved(json.loads(manifest["data"]["history"]), now - then, now // DAY - then // DAY)
    vpa = recommended_set(sim)
    manifest["metadata"]["name"] = vpa.history_path.rpartition("/")[2]
    manifest["data"] |= {"autoscaler": f"{sim.namespace}/web", "history": json.dumps(old)}
    sim.create(manifest)
    store_usage(sim, node, frozen["countedReport"])
    # Another container, so that the hub has a reason to store all that it read.
    Reporter(sim, sim.node()).report("StatefulSet/web", {100: 600}, 100, container="new")
    installation.hub(*BRISK)

    # Only the history knows of a kill at 1000 MiB, and of the time at one core.
    vpa.await_target("memory", 1200, 1500)
    vpa.await_target("cpu", 950, 1200)
    stored = await_history(vpa, "new")
    for cursor in old["cursors"].values():
        del cursor["mergedAt"]  # its report has been read again, and must not have been counted again
    assert known_part(stored, old) == old


def policy_subjects(sim, node):
    """Pods that between them show every setting and limit of the policy."""
    labels = {"tier": "batch", "size": "large"}
    app = sim.template()["spec"]["containers"][0]
    greedy = settings(interval="1s", protect_for="100h", resize_memory="64Gi", resize_cpu="64")
    pair = {"containers": [app, {"name": "side", "image": app["image"]}]}
    sim.label_namespace({"team": "data", "stage": "live"})
    return [
        sim.pod(node, "plain", None, {"jobs": 3}, labels=labels),
        sim.pod(node, "greedy", greedy, {"jobs": 3}, labels=labels),
        sim.pod(node, "pair", None, {"jobs": 3}, labels=labels, spec=pair),
    ]


def settings_of(agent, pod):
    """The value and the source of each."""
    listed = agent.report(pod).get("detail", {}).get("settings", [])
    return {each["key"]: [each["value"], each["source"].replace(f"{pod.namespace}-", "")] for each in listed}


def test_a_released_policy_with_every_field_applies_as_it_did(sim, node, api):
    frozen = released("policy.json")
    spec = frozen["spec"]
    assert known_part(api.get(sim.policy("whole", **spec))["spec"], spec) == spec
    sim.policy("another", priority=spec["priority"] - 1, settings={"defaultCost": 77})  # first by name
    pods = policy_subjects(sim, node)
    agent = sim.agent(node)
    for pod in pods:
        old = frozen["settings"][pod.name]
        old["path"][0] = "/status?(hidden)"  # the report is open to any pod
        wait.until_equal(
            lambda pod=pod, old=old: known_part(settings_of(agent, pod), old), old, f"the settings of {pod}"
        )
    plain = pods[0]
    agent.await_report(plain, measured=15, metrics={"backlog": 3, "cost": 15})
    assert plain.endpoint.visits[0].line.split()[1] == spec["settings"]["path"]

    def policy_in_force():
        return settings_of(agent, plain)["default-cost"][1]

    def label_pod(labels):
        api.patch(plain.path, {"metadata": {"labels": labels}})

    # Each part of each selector can rule the pod out.
    for label, key, fitting in [
        (label_pod, "tier", "batch"),
        (label_pod, "size", "large"),
        (sim.label_namespace, "team", "data"),
        (sim.label_namespace, "stage", "live"),
    ]:
        for value, source in (("other", "policy another"), (fitting, "policy whole")):
            label({key: value})
            wait.until_equal(policy_in_force, source, f"the policy with {key}={value}")


def test_an_agent_carries_on_a_released_state(sim, node):
    annotations = released("annotations.json")
    old = json.loads(annotations[STATE]) | {"protectedSince": timestamp(time.time() - 600)}
    asked = probed(protect_above=0, protect_for="1h", resize_memory="256Mi")
    resources = {"requests": {"memory": "32Mi"}, "limits": {"memory": "128Mi"}}
    pod = sim.pod(node, "worker", asked, 500, container={"resources": resources})
    pod.annotate(annotations | {STATE: json.dumps(old)}, manager="podcost")
    sim.agent(node, *AMPLE_BUDGET, "--resize")
    # A write of the cost also puts right whatever else the agent holds to be different.
    pod.await_cost(500)
    pod.serve(5000)
    pod.await_cost(5000)
    marks = {key: value for key, value in annotations.items() if key not in (COST, STATE)}
    assert known_part(pod.annotations(), marks) == marks
    assert known_part(json.loads(pod.annotations()[STATE]), old) == old


def series_of(process):
    page = process.metrics()
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", page.text, re.MULTILINE))

    def line(name, labels):
        fixed = LABELS_WITH_FIXED_VALUES | ({"resource"} if "container" in labels else set())
        shown = [f"{key}={value}" if key in fixed else key for key, value in sorted(labels.items())]
        return f"{types.get(name) or types[name.rpartition('_')[0]]} {name}{{{','.join(shown)}}}"

    return {line(name, labels) for name, labels, _ in page.samples}


def await_released_series(process, file):
    promised = set((RELEASED / file).read_text().splitlines())
    assert "gauge podcost_build_info{version}" in promised
    wait.until_equal(lambda: promised - series_of(process), set(), "the missing series")


def agent_with_every_feature(sim, node):
    agent = sim.agent(node, "--resize", start=False)
    annotations = probed(protect_above=0, resize_memory="256Mi") | {"podcost.dev/metric.jobs": "cost"}
    resources = {"requests": {"memory": "32Mi"}, "limits": {"memory": "64Mi"}}
    pod = sim.pod(node, "busy", annotations, 42, container={"resources": resources})
    CgroupFiles(agent.cgroup_root).add(pod.get(), 60 * MIB, 64 * MIB)
    agent.start()
    return agent


def test_every_series_of_the_agent_is_still_there(sim, node):
    await_released_series(agent_with_every_feature(sim, node), "agent-series.txt")


@pytest.mark.xdist_group("hub")
def test_every_series_of_the_hub_is_still_there(installation):
    await_released_series(installation.hub(), "hub-series.txt")
