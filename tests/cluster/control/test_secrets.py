"""What may be secret reaches the pod, and nobody who has given no proof."""

import pytest

from harness import endpoint, wait, web
from harness.hub_hold import HELD, evict
from harness.workloads import PORT, settings

from .plugin import User

SECRET = "s3cret"


def shown_to_all(sim, agent, pod):
    pages = [web.fetch(agent.address, path).text for path in ("/v1/pods?detail=1", "/v1/status", "/metrics", "/readyz")]
    return "\n".join([*pages, agent.log(), str(sim.events()), str(pod.annotations().get("podcost.dev/state"))])


def test_a_policys_query_and_header_reach_only_the_pod_and_those_who_can_read_the_policy(sim, node):
    sim.policy("puma", settings={"port": PORT, "path": f"/stats?token={SECRET}", "headers": {"X-Token": SECRET}})
    agent = sim.agent(node, "--log-level=debug")
    pod = sim.pod(node, "web", answer="<html>")
    agent.await_report(pod, probe="bad_reply")
    visit = pod.endpoint.visits[0]
    assert (visit.line.split()[1], visit.headers["x-token"]) == (f"/stats?token={SECRET}", SECRET)
    assert SECRET not in shown_to_all(sim, agent, pod)
    assert SECRET not in User(sim, roles=("podcost-team",)).run("explain", pod.name).stdout
    explained = User(sim, roles=("podcost-view",)).json("explain", pod.name)
    assert explained["url"].endswith(f"/stats?token={SECRET}")


def test_a_bad_path_is_refused_without_its_query(sim, node):
    agent = sim.agent(node)
    pod = sim.pod(node, "web", settings(port=PORT, path=f"http://localhost/stats?token={SECRET}"))
    assert "is not valid" in pod.await_event("InvalidAnnotation")["message"]
    assert SECRET not in shown_to_all(sim, agent, pod)


@pytest.mark.usefixtures("hubs")
def test_a_drain_path_that_fails_is_explained_without_its_query(sim, node):
    agent = sim.agent(node, "--hub", "--hold")
    annotations = HELD | settings(path=f"/cost?token={SECRET}", drain_path=f"/drain?token={SECRET}")
    pod = sim.pod(node, "web", annotations, endpoint.reply("", "500 Broken"))
    refusals = []

    def is_held():
        refusals.append(evict(pod))
        return "is busy" in refusals[-1]

    wait.until(is_held, "the hold")
    pod.await_event("DrainFailed")
    assert SECRET not in shown_to_all(sim, agent, pod) + str(refusals)
    findings = User(sim, roles=("podcost-view",)).json("explain", pod.name)["findings"]
    assert "DrainFailed" in [each["code"] for each in findings]
