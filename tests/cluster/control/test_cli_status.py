"""`kubectl podcost status` and `version`."""

import json

import pytest

from harness import chart, wait, web
from harness.hub import WEBHOOK, Installation
from harness.workloads import PORT, probed

from .plugin import User

pytestmark = pytest.mark.exclusive  # it looks at the whole cluster


def problems(user):
    done = user.run("status", "-o", "json", check=False)
    found = json.loads(done.stdout)["problems"]
    assert (done.returncode != 0) == bool(found), done
    return found


def await_problem(user, *parts):
    return wait.until(lambda: [each for each in problems(user) if all(part in each for part in parts)], str(parts))


def test_all_is_well_until_something_needs_a_person(sim, api, node):
    hub = Installation(sim).with_gate()
    agent = sim.agent(node)
    policy = sim.policy("web", selector={"matchLabels": {"app": "web"}}, settings={"port": PORT})
    pods = sim.deployment("web", 2, spec={"nodeName": node.name}).await_pods(2)
    for pod in pods:
        agent.await_report(pod, probe="ok")
    user = User(sim)
    wait.until_equal(lambda: problems(user), [], "the problems")
    status, version = user.json("status"), user.json("version")
    assert status["agents"] == {"pods": 1, "ready": 1, "dryRun": 0, "versions": {version["client"]: 1}}
    assert version["agents"] == status["agents"]["versions"]
    assert (status["hub"]["ready"], len(status["hub"]["webhooks"]), status["writesWaiting"]) == (1, 2, 0)
    assert [(each["workload"], each["pods"]) for each in status["workloads"]] == [("deployment/web", 2)]
    assert [(each["pods"], each["problems"]) for each in status["policies"]] == [(2, [])]
    assert "1 of 1 ready" in User(sim, roles=("podcost-team",)).run("status").stdout

    pods[0].serve("<html>")
    await_problem(user, "deployment/web", "bad_reply", pods[0].name)
    explained = user.run("explain", "deploy/web")
    assert pods[0].name in explained.stdout and "whose probes fail" in explained.stderr
    sim.pod(node, "mistaken", probed(timeout="soon"))
    await_problem(user, "pod/mistaken", "podcost.dev/timeout")
    api.patch(policy, {"spec": {"selector": {"matchLabels": {"app": "none"}}, "settings": {"expression": "jobs +"}}})
    await_problem(user, "expression in PodCostPolicy")

    hub.pod.set_ready(False)
    await_problem(user, "no hub is ready")
    api.delete(WEBHOOK)
    await_problem(user, "no webhook")
    (container,) = agent.pod.get()["status"]["containerStatuses"]
    container |= {"ready": False, "started": False, "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    agent.pod.set_status({"containerStatuses": [container]})
    agent.pod.set_ready(False)
    await_problem(user, f"the image {container['image']} cannot be pulled", agent.pod.name)


def test_an_agent_that_is_still_starting_is_not_said_to_be_silent(sim, node):
    sim.agent(node)
    starting = sim.agent(sim.node(), start=False)
    (problem,) = await_problem(User(sim), starting.pod.name)
    assert "is not ready" in problem
    assert not any("did not answer" in each for each in problems(User(sim)))


def test_a_dry_run_shows_no_writes_as_waiting(sim, node):
    agent = sim.agent(node, "--dry-run")
    agent.await_report(sim.pod(node, "worker", probed(), 7), measured=7)
    user = User(sim)
    shown = user.run("status", check=False).stdout
    assert "writing nothing" in shown and "Writes waiting" not in shown
    assert json.loads(user.run("status", "-o", "json", check=False).stdout)["writesWaiting"] == 0


def test_with_nothing_installed_it_fails_and_says_so(sim):
    await_problem(User(sim), "there is no agent in namespace podcost")


def test_a_403_on_policies_is_in_readiness_and_in_status(sim, api, node):
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podcost-agent"
    agent = sim.agent(node, start=False)
    pod = sim.pod(node, "worker", probed(), 7)
    with chart.other_rules(api):
        rules = api.get(path)["rules"]
        for rule in rules:
            rule["resources"] = ["none" if each == "podcostpolicies" else each for each in rule["resources"]]
        api.patch(path, {"rules": rules})
        review = {
            "spec": {"resourceAttributes": {"group": "podcost.dev", "resource": "podcostpolicies", "verb": "list"}}
        }
        reviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        wait.until(lambda: not agent.api().request("POST", reviews, review)["status"]["allowed"], "the right to go")
        agent.start(await_ready=False)
        await_problem(User(sim), "nothing is probed or published", "podcostpolicies", "forbidden", node.name)
        readiness = web.fetch(agent.address, "/readyz")
        assert (readiness.status, "cannot list podcostpolicies" in readiness.text) == (503, True)
        assert agent.metrics().value("podcost_api_watch_synced") == 0
    pod.await_cost(7)
    assert agent.status("/readyz") == 200
