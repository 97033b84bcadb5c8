"""cgroup.* readings, from plain files that name this test's own process, and so from its real sockets."""

import os
import socket
import time
from contextlib import ExitStack

import pytest

from harness import endpoint, lab, wait
from harness.cgroup_files import CgroupFiles
from harness.hub_hold import evict
from harness.simulation import AMPLE_BUDGET
from harness.workloads import settings


def asking(expression, **values):
    return settings(expression=expression, interval="1s", **values)


def spare_port():
    """All tests share one network, so a port's connections are a test's own only if the port is."""
    return 20_000 + lab.next_number() % 10_000


def start(sim, node, pods, *flags):
    """Returns the agent, and the folders of each pod's containers. Each has one process."""
    agent = sim.agent(node, *AMPLE_BUDGET, *flags, start=False)
    cgroups = CgroupFiles(agent.cgroup_root)
    folders = [cgroups.add(pod.get()) for pod in pods]
    for folder in sum(folders, []):
        (folder / "cgroup.procs").write_text(f"{os.getpid()}\n")
    agent.start()
    return agent, folders


def test_processes_and_age_are_of_the_pod_or_of_its_containers(sim, node):
    app = sim.template()["spec"]["containers"][0]
    spec = {"containers": [app, {"name": "sidecar", "image": app["image"]}]}
    expected = {
        "cgroup.processes": 4,
        'cgroup.processes{container="app"}': 3,
        'cgroup.processes{container=~"side.*"}': 1,
        'max(cgroup.processes{container=~".*"})': 3,
        'cgroup.age_seconds{container="app"}': pytest.approx(7200, abs=600),
        "cgroup.age_seconds": pytest.approx(86400, abs=600),
    }
    pods = [sim.pod(node, f"pod-{n}", asking(each), None, spec=spec) for n, each in enumerate(expected)]
    agent, folders = start(sim, node, pods)
    for pod, (of_app, _) in zip(pods, folders, strict=True):
        (of_app / "cgroup.procs").write_text("0\n0\n0\n")
        os.utime(of_app, (time.time() - 7200,) * 2)
        pod.set_status({"startTime": time.strftime("%FT%TZ", time.gmtime(time.time() - 86400))})
    wait.until_equal(lambda: [agent.report(pod).get("measured") for pod in pods], [*expected.values()], "the costs")
    assert sim.events() == []


def test_a_ports_connections_are_counted_in_both_families(sim, node):
    port = spare_port()
    pod = sim.pod(node, "server", asking(f'cgroup.tcp_connections{{port="{port}"}}'), None)
    agent, _ = start(sim, node, [pod], "--host-pid")
    with socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True):
        with ExitStack() as clients:
            for host in ("127.0.0.1", "127.0.0.1", "::1"):
                clients.enter_context(socket.create_connection((host, port)))
            agent.await_report(pod, probe="ok", measured=3)
        agent.await_report(pod, probe="ok", measured=0)
    assert sim.events() == []


@pytest.mark.parametrize(
    ("keep_alive", "answer"),
    [("false", 10), ("true", 10), ("true", endpoint.raw(b"HTTP/1.0 200 OK\r\n\r\n10"))],
    ids=["closed", "kept", "closed by the server"],
)
def test_the_probes_own_connection_is_left_out_and_no_other(sim, node, keep_alive, answer):
    port = spare_port()
    expression = f'cost + cgroup.tcp_connections{{port="{port}"}}'
    pod = sim.pod(node, "server", asking(expression, port=port, keep_alive=keep_alive), None)
    server = sim.server(pod.ip(), port, answer)
    with socket.create_connection((pod.ip(), port)):
        agent, _ = start(sim, node, [pod], "--host-pid")
        # Between scans the count follows the whole network's total, which other tests move.
        for _ in range(3):
            server.await_visits(2)
            agent.await_report(pod, probe="ok", measured=11)


def test_without_host_pid_an_event_names_the_chart_value(sim, node):
    expressions = ("cgroup.tcp_connections or 0", "rate(cgroup.network_bytes)")
    pods = [sim.pod(node, f"pod-{n}", asking(each), None) for n, each in enumerate(expressions)]
    agent = sim.agent(node, *AMPLE_BUDGET)
    for pod in pods:
        assert "agent.hostPID" in pod.await_event("HostPIDMissing")["message"]
    agent.await_report(pods[1], probe="no_value")
    assert "agent.hostPID" in str(agent.report(pods[1]))


def test_a_host_network_pod_is_not_given_the_nodes_connections(sim, node):
    pod = sim.pod(node, "server", asking("cgroup.tcp_connections"), None, spec={"hostNetwork": True})
    agent, _ = start(sim, node, [pod], "--host-pid")
    assert "hostNetwork" in pod.await_event("ReadingUnavailable")["message"]
    agent.await_report(pod, probe="no_value")


@pytest.mark.usefixtures("hubs")
def test_processes_and_connections_hold_a_pod_as_any_value_does(sim, node):
    port = spare_port()
    # Probed so seldom that only the hold's own questions can have found the work.
    held = {"hold_for": "10m", "interval": "10m"}
    runner = sim.pod(node, "runner", settings(expression="cgroup.processes - 1", **held), None)
    server = sim.pod(node, "server", settings(expression=f'cgroup.tcp_connections{{port="{port}"}}', **held), None)
    agent, ((folder,), _) = start(sim, node, [runner, server], "--hub", "--hold", "--host-pid")
    agent.pod.set_ready(True)
    for pod in (runner, server):
        agent.await_report(pod, probe="ok", measured=0)
    with socket.create_server(("127.0.0.1", port)), socket.create_connection(("127.0.0.1", port)):
        (folder / "cgroup.procs").write_text("0\n0\n")
        assert "cgroup.processes - 1 = 1" in evict(runner)
        assert "cgroup.tcp_connections" in evict(server)
    (folder / "cgroup.procs").write_text("0\n")
    assert (evict(runner), evict(server)) == ("", "")
