"""`kubectl podcost top`. The agents' cgroups are plain files here; the `nodes` suite checks real readings."""

import re
import signal
import time

import pytest
import yaml

from harness import wait
from harness.cgroup_files import MIB, CgroupFiles, set_usage
from harness.kubelet import timestamp
from harness.simulation import AMPLE_BUDGET
from harness.workloads import NODE_USAGES, SAFE_TO_EVICT, Space, probed

from .faults import crash
from .plugin import User, stateful_set, table

SIZED = {"resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "2", "memory": "128Mi"}}}


def viewer(sim):
    return User(sim, roles=("podcost-view",))


def test_pods_are_in_the_order_in_which_they_then_go(sim):
    for _ in range(2):
        sim.agent(sim.node(), *AMPLE_BUDGET)
    web = sim.deployment("web", 4, probed())
    pods = web.await_pods(4)
    for pod, cost in zip(pods, [30, 500, 10, 20], strict=True):
        pod.serve(cost)
    pods[1].set_ready(False)
    members = stateful_set(sim, "db", [1, 3, 2], probed())
    for pod, cost in zip(pods + members, [30, 500, 10, 20, 1, 3, 2], strict=True):
        pod.await_cost(cost)

    done = viewer(sim).run("top", "pods")
    rows = table(done.stdout)
    assert done.stderr == ""
    assert [(row["WORKLOAD"], row["ORDER"], row["POD"], row["MEASURED"], row["PUBLISHED"]) for row in rows] == [
        ("deployment/web", "1", pods[1].name, "500", "500"),
        ("deployment/web", "2", pods[2].name, "10", "10"),
        ("deployment/web", "3", pods[3].name, "20", "20"),
        ("deployment/web", "4", pods[0].name, "30", "30"),
        ("statefulset/db", "1", "db-2", "2", "2"),
        ("statefulset/db", "2", "db-1", "3", "3"),
        ("statefulset/db", "3", "db-0", "1", "1"),
    ]
    for gone in range(1, 4):
        assert {pod.name for pod in web.scale(4 - gone)} == {row["POD"] for row in rows[gone:4]}


def test_ties_go_as_the_controller_breaks_them_by_powers_of_two_and_then_by_uid(sim, node):
    web = sim.deployment("web", 6, probed())
    pods = sorted(web.await_pods(6), key=lambda pod: pod.uid)
    # One power of two runs from 4,398 s to 8,796 s. Within it the lowest UID is the oldest, unlike by exact times.
    for pod, age in zip(pods, [20000, 8000, 7000, 6000, 5000, 3000], strict=True):
        pod.set_status({"conditions": [{"type": "Ready", "lastTransitionTime": timestamp(time.time() - age)}]})
    sim.await_controllers()
    order = [row["POD"] for row in table(viewer(sim).run("top", "pods", "-l", "app=web").stdout)]
    assert order == [pods[number].name for number in (5, 1, 2, 3, 4, 0)]
    for gone in range(1, 6):
        assert {pod.name for pod in web.scale(6 - gone)} == set(order[gone:])


def test_a_pod_shows_its_readings_use_kills_and_protection(sim, node):
    agent = sim.agent(node, start=False)
    pod = sim.pod(node, "worker", probed(protect_above=0, publish="OnScaleDown"), 7, container=SIZED)
    failing = sim.pod(node, "failing", probed(), None)
    CgroupFiles(agent.cgroup_root).add(pod.get(), memory=40 * MIB)
    agent.start()
    agent.pod.set_ready(True)
    crash(pod)
    pod.await_annotation(SAFE_TO_EVICT, "false")
    agent.await_report(pod, oomKills=1, cpuMillicores=0)
    agent.await_report(failing, probe="unreachable")

    user = viewer(sim)
    first, second = table(user.run("top").stdout)
    assert re.fullmatch(r"\d+s", second.pop("AGE"))
    assert second == {
        "WORKLOAD": "pod/worker",
        "ORDER": "-",
        "POD": "worker",
        "MEASURED": "7",
        "PUBLISHED": "0",
        "CPU": "0m",
        "MEMORY": "40Mi/128Mi",
        "OOMS": "1",
        "PROTECTED": "yes",
        "PROBE": "ok",
    }
    assert re.fullmatch(r"\d+s", first["AGE"]) and first["PROBE"] == "unreachable"
    expected = {"measured": 7, "published": 0, "memoryBytes": 40 * MIB, "memoryLimitBytes": 128 * MIB, "oomKills": 1}
    assert expected.items() <= user.json("top", "pods")["items"][1].items()


def test_namespaces_and_selectors_are_taken_as_kubectl_takes_them(sim, node, api):
    sim.agent(node)
    mark = {"seen-by": sim.namespace}
    sim.pod(node, "red", probed(), 1, labels={"colour": "red", **mark}).await_cost(1)
    sim.pod(node, "blue", labels={"colour": "blue"})
    user = viewer(sim)
    with Space(api) as other:
        sim.answers["far"] = 2
        other.create_pod(node.name, "far", probed(), labels=mark).await_cost(2)
        assert [row["POD"] for row in table(user.run("top", "-l", "colour in (blue, green)").stdout)] == ["blue"]
        assert [row["POD"] for row in table(user.run("top", "-n", other.namespace).stdout)] == ["far"]
        rows = table(user.run("top", "pods", "-A", "-l", f"seen-by={sim.namespace}").stdout)
        seen = {(row["NAMESPACE"], row["POD"], row["MEASURED"]) for row in rows}
        assert seen == {(sim.namespace, "red", "1"), (other.namespace, "far", "2")}
    nothing = user.run("top", "-l", "colour=none")
    assert (nothing.stdout, nothing.stderr) == ("", f"No resources found in {sim.namespace} namespace.\n")
    assert user.json("top", "-l", "colour=none") == {"items": []}


def test_a_user_who_may_not_reach_the_agents_sees_published_values_and_is_told(sim, node):
    sim.agent(node)
    sim.pod(node, "worker", probed(), 7).await_cost(7)
    user = User(sim, roles=())
    done = user.run("top", "pods")
    (row,) = table(done.stdout)
    assert (row["MEASURED"], row["PUBLISHED"]) == ("-", "7")
    (warning,) = done.stderr.splitlines()
    assert "published values" in warning and "podcost-view" in warning
    assert "podcost-view" in user.error("top", "containers")


def test_an_agent_that_hangs_leaves_its_pods_with_published_values(sim):
    hung, _ = agents = [sim.agent(sim.node()) for _ in range(2)]
    for cost, agent in enumerate(agents, 1):
        sim.pod(agent.node, f"worker-{cost}", probed(), cost).await_cost(cost)
    hung.child.send_signal(signal.SIGSTOP)
    done = viewer(sim).run("top", "pods")
    assert [(row["MEASURED"], row["PUBLISHED"]) for row in table(done.stdout)] == [("-", "1"), ("2", "2")]
    assert hung.node.name in done.stderr


def test_containers_show_their_samples_beside_their_sizes(sim, api):
    agents = [sim.agent(sim.node(), *AMPLE_BUDGET, "--usage-interval=1s", start=False) for _ in range(2)]
    pods = sim.deployment("web", 2, container=SIZED).await_pods(2)
    by_node = {pod.node_name(): pod for pod in pods}
    folders = [CgroupFiles(agent.cgroup_root).add(by_node[agent.node.name].get())[0] for agent in agents]

    def seconds_stored():
        for folder, memory in zip(folders, (90, 50), strict=True):
            set_usage(folder, time.monotonic() / 2, memory * MIB)  # half a core
        usages = [api.find(f"{NODE_USAGES}/{agent.node.name}") or {"status": {}} for agent in agents]
        return min(sum(sum(w.get("cpuSeconds", [])) for w in each["status"].get("workloads", [])) for each in usages)

    seconds_stored()
    for agent in agents:
        agent.start()
    crash(pods[0])
    wait.until(lambda: seconds_stored() >= 6, "both agents to store samples")
    for agent in agents:
        agent.stop()

    user = viewer(sim)
    (item,) = user.json("top", "containers")["items"]
    assert (item["workload"], item["container"], item["oomKills"]) == ("deployment/web", "app", 1)
    assert 0 < item["cpuP50Millicores"] <= item["cpuP90Millicores"] <= item["suggestedCpuMillicores"]
    assert item["suggestedMemoryBytes"] > item["memoryPeakBytes"] >= 90 * MIB
    (row,) = table(user.run("top", "containers", "-l", "app=web").stdout)
    assert (row["CPU(REQUEST/LIMIT)"], row["MEMORY(REQUEST/LIMIT)"], row["OOMS"]) == ("100m/2000m", "64Mi/128Mi", "1")
    assert row["CPU(P90)"] == f"{item['cpuP90Millicores']}m"
    assert user.json("top", "containers", "-l", "app=other") == {"items": []}
    memory = {item["name"]: item["memoryBytes"] for item in user.json("top", "nodes")["items"]}
    assert [memory[agent.node.name] for agent in agents] == [90 * MIB, 50 * MIB]


def test_the_cheapest_node_to_drain_is_first(sim):
    nodes = [sim.node() for _ in range(3)]
    for node, costs in zip(nodes, [(50, 20), (3, 4), (60,)], strict=True):
        agent = sim.agent(node)
        for cost in costs:
            pod = sim.pod(node, f"worker-{cost}", probed(protect_above=55, publish="OnScaleDown"), cost)
            agent.await_report(pod, measured=cost, protected=cost > 55)
    expected = [(nodes[1].name, "7", "0"), (nodes[2].name, "60", "1"), (nodes[0].name, "70", "0")]

    def shown(user, *flags):
        rows = table(user.run("top", "nodes", *flags).stdout)
        return [(row["NODE"], row["COST"], row["PROTECTED"]) for row in rows]

    ((key, value),) = sim.own_labels.items()
    assert shown(User(sim), "-l", f"{key}={value}") == expected
    assert [row for row in shown(viewer(sim)) if row[0] in {node.name for node in nodes}] == expected


@pytest.fixture
def measured(sim, node):
    """An agent, and the three pods of the Deployment `web`, which cost 5, 50 and 20. One other pod is beside them."""
    agent = sim.agent(node, *AMPLE_BUDGET)
    pods = sim.deployment("web", 3, probed()).await_pods(3)
    sim.pod(node, "other", probed(), 1)
    for pod, cost in zip(pods, [5, 50, 20], strict=True):
        pod.serve(cost)
        pod.await_cost(cost)
    return agent, pods


def test_it_selects_rows_by_name_and_sorts_them(sim, node, measured):
    _, pods = measured
    user = viewer(sim)

    def shown(*arguments, column="MEASURED"):
        return [row[column] for row in table(user.run("top", *arguments).stdout)]

    assert shown("deploy/web") == shown("pods", "deployment.apps/web") == ["5", "20", "50"]
    assert shown("deploy/web", "--sort-by=cost") == ["50", "20", "5"]
    assert shown("pod", pods[1].name, column="ORDER") == ["3"]
    assert shown("pod/other", "-o", "wide", column="NODE") == shown("nodes", node.name, column="NODE") == [node.name]
    assert "cpu, memory" in user.error("top", "--sort-by=size")
    assert "absent" in user.error("top", "pods", "absent")


@pytest.mark.usefixtures("measured")
def test_yaml_holds_the_same_as_json(sim):
    user = viewer(sim)
    as_yaml, as_json = yaml.safe_load(user.run("top", "-o", "yaml").stdout), user.json("top")
    for item in as_yaml["items"] + as_json["items"]:
        del item["ageSeconds"]
    assert as_yaml == as_json


def test_a_watch_shows_a_changed_cost(sim, measured):
    agent, pods = measured
    with viewer(sim).running("top", "pods", pods[0].name, "-w") as watching:
        assert table(watching.stdout.readline() + watching.stdout.readline())[0]["MEASURED"] == "5"
        pods[0].serve(777)
        agent.await_report(pods[0], measured=777)
        assert any(" 777 " in watching.stdout.readline() for _ in range(30))
