"""The agent's side of the endpoint contract, through real sockets."""

from harness import endpoint, wait
from harness.simulation import AMPLE_BUDGET
from harness.workloads import PORT, probed, settings

from . import replies


def outcomes(agent, pods):
    """By pod name, the last probe's result and the cost."""
    reports = {pod.name: agent.report(pod) for pod in pods}
    return {name: (report.get("probe"), report.get("measured") or 0) for name, report in reports.items()}


def await_outcomes(agent, expected):
    def wrong():
        seen = outcomes(agent, expected)
        return {pod.name: seen[pod.name] for pod, outcome in expected.items() if seen[pod.name] != outcome}

    wait.until_equal(wrong, {}, "the unexpected outcomes")


def test_replies_as_real_programs_send_them_are_all_read(sim, node):
    agent = sim.agent(node, *AMPLE_BUDGET)
    patient = probed(interval="3s", timeout="30s")
    pods = [sim.pod(node, name, patient, answer) for name, answer in replies.GOOD.items()]
    await_outcomes(agent, dict.fromkeys(pods, ("ok", 42)))
    for pod in pods:
        pod.await_cost(42)
    assert sim.events() == []


def test_a_bad_reply_is_a_failed_probe_of_its_kind_and_never_a_cost(sim, node, audit):
    agent = sim.agent(node)
    patient = probed(interval="3s", timeout="30s")
    expected = {sim.pod(node, name, patient, answer): (result, 0) for name, (answer, result) in replies.BAD.items()}
    expected[sim.pod(node, "not-listening", patient, None)] = ("unreachable", 0)
    await_outcomes(agent, expected)
    assert audit.writes(node=node.name, resource="pods") == []


def test_a_reply_that_breaks_off_is_not_taken_for_a_smaller_number(sim, node):
    agent = sim.agent(node)
    pod = sim.pod(node, "worker", probed(), endpoint.raw(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n10"))
    pod.await_probes(3)
    assert agent.metrics().value("podcost_pod_probe_success", **pod.labels) == 0
    assert pod.cost() is None


def test_the_request_follows_the_settings_and_carries_no_credentials(sim, node):
    sim.agent(node)
    usual = sim.pod(node, "usual", settings(port=PORT), 1)
    named = sim.pod(node, "named", probed(port="web", path="/status?format=json&a=%20"), 2)
    secure = sim.pod(node, "secure", probed(scheme="https"), 3)
    for cost, pod in enumerate((usual, named, secure), 1):
        pod.await_cost(cost)
        headers = pod.endpoint.visits[0].headers
        assert headers["host"] == pod.endpoint.address
        assert not headers.keys() & {"authorization", "proxy-authorization", "cookie"}
    assert usual.endpoint.visits[0].line == "GET /cost HTTP/1.1"
    assert named.endpoint.visits[0].line == "GET /status?format=json&a=%20 HTTP/1.1"
    assert (usual.endpoint.tls_connections, secure.endpoint.tls_connections > 0) == (0, True)


def test_a_connection_is_kept_between_probes_only_with_keep_alive(sim, node):
    sim.agent(node)
    usual = sim.pod(node, "usual", probed(interval="2s"), 1)
    pod = sim.pod(node, "worker", probed(interval="2s", keep_alive="true"), 1)
    pod.await_probes(4)
    assert pod.endpoint.connections < len(pod.endpoint.visits)
    assert len(usual.endpoint.visits) <= usual.endpoint.connections


def test_a_redirect_to_another_path_is_followed_with_the_pods_headers(sim, node):
    class Moved(endpoint.Program):
        def answer(self, visit):
            if visit.headers["host"] != "shop.example":
                return endpoint.reply("", "400 Bad Host")
            return 7 if "/cost/ " in visit.line else endpoint.reply("", "301 Moved", {"Location": "/cost/"})

    sim.agent(node)
    sim.pod(node, "worker", probed(**{"header.Host": "shop.example"}), Moved()).await_cost(7)


def test_probes_are_spread_over_the_interval(sim, node):
    pods = [sim.pod(node, f"pod-{n}", probed(interval="4s")) for n in range(24)]
    sim.agent(node)
    wait.until(lambda: all(len(pod.endpoint.visits) >= 2 for pod in pods), "a second probe of every pod")
    seconds = {int(pod.endpoint.visits[1].time) % 4 for pod in pods}
    assert len(seconds) >= 3


def test_pods_that_hang_drip_redirect_or_never_end_delay_no_other(sim, node):
    agent = sim.agent(node, *AMPLE_BUDGET)
    stalling = {
        "hang": endpoint.hang,
        "drip": endpoint.drip,
        "drip-headers": endpoint.endless(b"x", pause=0.1, start=b"HTTP/1.1 200 OK\r\nX-Slow: "),
    }
    slow = probed(interval="24h", timeout="1m")
    stalled = [sim.pod(node, f"{name}-{n}", slow, answer) for name, answer in stalling.items() for n in range(8)]
    text = sim.pod(node, "endless-text", slow, endpoint.endless(b"filler 1\n" * 8000))
    array = sim.pod(node, "endless-json", slow, endpoint.endless(b"1," * 8000, start=b'HTTP/1.1 200 OK\r\n\r\n{"a":['))
    looping = sim.pod(node, "looping", slow, endpoint.reply("", "302 Found", {"Location": "/cost"}))
    wait.until(lambda: all(pod.endpoint.visits for pod in stalled), "each to be probed")
    await_outcomes(agent, {text: ("too_large", 0), array: ("too_large", 0), looping: ("http_error", 0)})

    healthy = sim.pod(node, "healthy", probed(), 5)
    healthy.await_cost(5)
    healthy.await_probes(3)
    healthy.serve(0)
    healthy.await_cost(None)
    assert agent.status("/healthz") == 200
    assert agent.metrics().count("podcost_probes_total", result="timeout") == 0  # they are all still stalling
    assert len(looping.endpoint.visits) == 2  # one redirect is followed


def test_a_hanging_or_dripping_pod_is_given_up_on_and_tried_again(sim, node):
    agent = sim.agent(node)
    pods = [sim.pod(node, name, probed(timeout="1s"), getattr(endpoint, name)) for name in ("hang", "drip")]
    await_outcomes(agent, dict.fromkeys(pods, ("timeout", 0)))
    for pod in pods:
        pod.serve(8)
    for pod in pods:
        pod.await_cost(8)


def test_only_the_pods_own_ip_is_contacted_whatever_it_says(sim, node):
    agent = sim.agent(node, *AMPLE_BUDGET)
    bystander = sim.server(node.spare_ip(), PORT, 666)
    there = bystander.address
    wishes = [
        {"path": f"@{there}/cost"},
        {"path": f"//{there}/cost"},
        {"path": f"http://{there}/cost"},
        {"path": f"/cost HTTP/1.1\r\nHost: {there}\r\nX-Injected: 1"},
        {"port": f"{PORT}@{there}"},
        {"port": there},
        {"scheme": f"http://{there}/#"},
        {"host": there},
    ]
    pods = [sim.pod(node, f"pod-{n}", probed(**wish), 1) for n, wish in enumerate(wishes)]
    redirecting = sim.pod(node, "redirect", probed(), endpoint.reply("", "307 Moved", {"Location": f"http://{there}/"}))
    agent.await_report(redirecting, probe="http_error")
    redirecting.await_probes(3)
    assert bystander.connections == 0
    assert [visit for pod in pods for visit in pod.endpoint.visits if "x-injected" in visit.headers] == []


def test_no_proxy_is_used_for_a_pod(sim, node):
    proxy = sim.server(node.spare_ip(), 3128, 666)
    names = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    sim.agent(node, env=dict.fromkeys(names, f"http://{proxy.address}") | {"no_proxy": "", "NO_PROXY": ""})
    for scheme in ("http", "https"):
        sim.pod(node, scheme, probed(scheme=scheme), 4).await_cost(4)
    assert proxy.connections == 0


def test_a_host_network_pod_is_probed_only_on_a_policys_word(sim, node):
    sim.agent(node)
    other_service = sim.server(node.ip, 10250, 666)
    pod = sim.pod(node, "host", probed(port=10250), 6, spec={"hostNetwork": True})
    assert "hostNetwork" in pod.await_event("InvalidAnnotation")["message"]

    sim.policy("host", settings={"port": PORT, "interval": "1s"})
    sim.pod(node, "witness", {}, 1).await_probes(3)
    assert other_service.connections == 0
    pod.annotate({"podcost.dev/port": None})
    pod.await_cost(6)


def test_a_replys_body_is_shown_nowhere(sim, node):
    agent = sim.agent(node, "--log-level=debug")
    secret = "hunter2"
    bodies = [f"{secret} is no number", f'{{"{secret}": {secret}}}', {secret: 1, "cost": secret}, f"cost {secret}\n"]
    answers = [*bodies, endpoint.reply(secret, f"500 {secret}"), endpoint.raw(f"{secret}\r\n\r\n".encode())]
    pods = [sim.pod(node, f"pod-{n}", probed(), answer) for n, answer in enumerate(answers)]
    wait.until(lambda: all(agent.report(pod).get("error") for pod in pods), "an error for each pod")
    assert secret not in f"{[agent.report(pod) for pod in pods]} {agent.metrics().text} {agent.log()} {sim.events()}"
