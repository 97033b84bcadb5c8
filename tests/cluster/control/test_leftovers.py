"""Nothing of podcost's may stick to a pod: without managedFields, beside another's webhook, or after a policy."""

import base64
import http.server
import json
import ssl
import threading
import time

import pytest

from harness import chart, lab, wait
from harness.process import IN_CLUSTER
from harness.simulation import AMPLE_BUDGET
from harness.workloads import COST, DO_NOT_DISRUPT, PORT, SAFE_TO_EVICT, probed

from .plugin import User

PROMPT = (*AMPLE_BUDGET, "--protect-release-delay=1s")
BUSY = probed(protect_above=0)
STAMP = chart.FOREIGN_KEY


def clear_managed_fields(pod):
    assert "managedFields" not in pod.api.patch(pod.path, {"metadata": {"managedFields": [{}]}})["metadata"]


def stop(agent):
    agent.stop()
    agent.pod.delete()


@pytest.mark.parametrize("applied", [False, True], ids=["cleared", "cleared-and-applied-to"])
def test_without_managed_fields_the_cost_moves_and_the_protection_ends(sim, node, applied):
    agent = sim.agent(node, *PROMPT)
    pod = sim.pod(node, "worker", BUSY, 7)
    pod.await_annotation(DO_NOT_DISRUPT, "true")
    clear_managed_fields(pod)
    if applied:
        metadata = {"name": pod.name, "namespace": pod.namespace, "labels": {"a": "b"}}
        sim.api.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
    for cost in (70, 700):
        pod.serve(cost)
        pod.await_cost(cost)
        agent.restart()
    agent.await_metric("podcost_pod_protected", 1, **pod.labels)
    pod.serve(0)
    wait.until_equal(pod.annotations, BUSY, "the pod's annotations")
    assert pod.events() == []


def test_without_managed_fields_protect_for_runs_out_and_another_writer_still_wins(sim, node):
    sim.agent(node, *PROMPT)
    pod = sim.pod(node, "worker", BUSY, 7)
    pod.await_annotation(DO_NOT_DISRUPT, "true")
    clear_managed_fields(pod)
    pod.annotate({COST: "-5", "podcost.dev/protect-for": "1s"})
    pod.await_event("CostOverridden")
    pod.await_annotation(DO_NOT_DISRUPT, None)
    assert (pod.cost(), SAFE_TO_EVICT in pod.annotations()) == (-5, False)


@pytest.mark.exclusive
def test_cleanup_needs_no_managed_fields(sim, node):
    pods = [sim.pod(node, "ours", BUSY, 7), sim.pod(node, "pinned", BUSY | {DO_NOT_DISRUPT: "true"}, 7)]
    pods += [sim.pod(node, "costed", probed(), 7), sim.pod(node, "theirs", {COST: "7", DO_NOT_DISRUPT: "true"})]
    before = [pod.annotations() for pod in pods]
    agent = sim.agent(node)
    for pod in pods:
        pod.await_cost(7)
    stop(agent)
    for pod in pods:
        clear_managed_fields(pod)
    lab.podcost("cleanup")
    assert [pod.annotations() for pod in pods] == before


def stamp_every_update(sim, node, pod, field):
    """A mutating webhook that gives one label or annotation a new value each time."""

    class Stamper(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            uid = review.pop("request")["uid"]
            patch = json.dumps([{"op": "add", "path": f"/metadata/{field}/{STAMP.replace('/', '~1')}", "value": uid}])
            encoded = base64.b64encode(patch.encode()).decode()
            review["response"] = {"uid": uid, "allowed": True, "patchType": "JSONPatch", "patch": encoded}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_):
            pass

    ip, certificate = node.spare_ip(), sim.scratch / "stamper.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", sim.scratch / "stamper.key"]
    lab.run("openssl", "req", "-x509", *key, "-out", certificate, "-subj=/CN=a", f"-addext=subjectAltName=IP:{ip}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key[-1])
    server = http.server.ThreadingHTTPServer((ip, 8443), Stamper)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sim.undo.callback(server.server_close)
    sim.undo.callback(server.shutdown)
    webhook = {
        "name": "stamper.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": sim.own_labels},
        "clientConfig": {"url": f"https://{ip}:8443/", "caBundle": base64.b64encode(certificate.read_bytes()).decode()},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    sim.create({**kind, "metadata": {"name": sim.namespace}, "webhooks": [webhook]})
    wait.until(lambda: STAMP in sim.api.patch(pod.path, {}, dryRun="All")["metadata"][field], "the webhook")


@pytest.mark.exclusive
@pytest.mark.parametrize("field", ["labels", "annotations"])
def test_a_key_that_another_webhook_changes_is_named_and_can_be_allowed(sim, api, node, field):
    agent = sim.agent(node, *PROMPT)
    pod, other = (sim.pod(node, name, BUSY, 7) for name in ("worker", "other"))
    for each in (pod, other):
        each.await_annotation(DO_NOT_DISRUPT, "true")
    stamp_every_update(sim, node, pod, field)
    pod.serve(0)
    message = pod.await_event("WriteRefused")["message"]
    assert STAMP in message and "admissionPolicy.foreignKeys" in message
    wait.until(lambda: agent.metrics().value("podcost_pod_protection_overdue_seconds", **pod.labels), "the alert")
    assert "WriteRefused" in User(sim).run("status", check=False).stdout

    agent.stop()
    cleanup = ("cleanup", f"--service-account-dir={sim.account_dir('podcost-cleanup')}")
    with chart.other_rules(api, {"admissionPolicy.foreignKeys[0]": STAMP}):
        agent.start()
        pod.await_annotation(DO_NOT_DISRUPT, None)
        stop(agent)
    by_hand = lab.podcost(*cleanup, env=IN_CLUSTER, check=False)
    uninstall = lab.podcost(*cleanup, "--uninstall", env=IN_CLUSTER)
    assert by_hand.returncode == 1
    (line,) = (each for each in uninstall.stdout.splitlines() if each.startswith(f"{other}: could not remove"))
    assert DO_NOT_DISRUPT in line and STAMP in line
    with chart.other_rules(api, {"admissionPolicy.foreignKeys[0]": STAMP}):
        lab.podcost(*cleanup, env=IN_CLUSTER)
    assert other.annotations().keys() - {STAMP} == BUSY.keys()


def test_when_a_policy_goes_its_protections_are_exported_until_they_are_gone_and_go_first(sim, node, audit):
    policy = sim.policy("all", settings={"port": PORT, "protectAbove": 10})
    plain = [sim.pod(node, f"costed-{number}", answer=5) for number in range(6)]  # listed before the pinned
    pinned = [sim.pod(node, f"pinned-{number}", answer=50) for number in range(6)]
    agent = sim.agent(node, "--samples=off", "--node-write-start=12", "--node-write-interval=1h")
    for pod in pinned:
        pod.await_annotation(DO_NOT_DISRUPT, "true")
    for pod in plain:
        pod.await_cost(5)
    sim.api.delete(policy)
    wait.until(lambda: agent.metrics().value("podcost_pod_protection_overdue_seconds", **pinned[0].labels), "overdue")
    assert agent.metrics().count("podcost_pod_protected") == len(pinned)

    # Writes that are granted together arrive in any order, so a new agent gets just enough for the protections.
    stop(agent)
    wait.until(lambda: time.time() > audit.writes(node=node.name)[-1].time + 2, "a later second")
    agent = sim.agent(node, "--samples=off", f"--node-write-start={len(pinned)}", "--node-write-interval=1h")
    for pod in pinned:
        wait.until_equal(pod.annotations, {}, f"the annotations of {pod}")
    wait.until_equal(lambda: agent.metrics().series("podcost_pod_protected"), [], "the exported protections")
    assert [pod.cost() for pod in plain] == [5] * len(plain)

    agent.set_flags("--node-write-interval=100ms")
    agent.restart()
    for pod in plain:
        wait.until_equal(pod.annotations, {}, f"the annotations of {pod}")
    wait.until_equal(lambda: len(audit.writes(node=node.name, resource="pods")), 24, "the number of writes")
