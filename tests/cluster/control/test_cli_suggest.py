"""`kubectl podcost suggest`, and the sizes in `top containers`."""

import json

import pytest

from harness import lab, wait
from harness.hub_usage import DAY, MIB, Reporter

from .plugin import User, table

SIZED = {"resources": {"requests": {"cpu": "1", "memory": "512Mi"}, "limits": {"memory": "1Gi"}}}


@pytest.fixture
def usage(sim, node):
    return Reporter(sim, node)


@pytest.fixture
def user(sim):
    return User(sim, roles=("podcost-view",))


def deploy(sim, name, replicas=1):
    deployment = sim.deployment(name, replicas, container=SIZED)
    (owner,) = deployment.await_pods(replicas)[0].get()["metadata"]["ownerReferences"]
    return deployment, f"ReplicaSet/{owner['name']}"


def test_suggestions_rest_on_the_last_days_withhold_early_decreases_and_add_up(sim, usage, user):
    owners = {name: deploy(sim, name, count)[1] for name, count in {"old": 2, "new": 1, "short": 1}.items()}
    usage.report(owners["old"], {100: 3600}, 50)
    usage.report_yesterday("Deployment/old", 200, 300)
    usage.report(owners["new"], {5: 180}, 20, age=180)
    usage.report(owners["short"], {100: 7200}, 1000, age=7200)

    listed = user.json("suggest")
    items = {item["workload"].removeprefix("deployment/"): item for item in listed["items"]}
    old, new, short = (items[name]["suggested"] for name in ("old", "new", "short"))
    assert 300 * MIB < old["memoryRequestBytes"] < 400 * MIB and 200 < old["cpuRequestMillicores"] < 300
    assert items["old"]["historySeconds"] >= DAY
    assert (new, items["new"]["decreaseWithheld"]) == (items["new"]["template"], True)
    assert 1024 * MIB < short["memoryRequestBytes"] < short["memoryLimitBytes"]
    assert listed["freed"]["memoryBytes"] == 2 * (512 * MIB - old["memoryRequestBytes"])
    assert listed["lacking"] == {"cpuMillicores": 0, "memoryBytes": short["memoryRequestBytes"] - 512 * MIB}

    done = user.run("suggest", "deploy/new")
    rows, _, total = done.stdout.partition("\n\n")
    assert [(row["MEMORY"], row["SUGGESTED MEMORY"], row["HISTORY"]) for row in table(rows)] == [
        ("512Mi/1024Mi", "512Mi/1024Mi", "3m")
    ]
    assert "0m CPU and 0Mi of memory freed" in total and "withheld" in done.stderr
    assert "deployment/absent" in user.error("suggest", "deployment/absent")
    assert "TYPE/NAME" in user.error("suggest", "new")


def test_kubectl_patch_takes_the_patch(sim, api, usage, user):
    _, owner = deploy(sim, "web")
    job = {"template": sim.template(container=SIZED, spec={"restartPolicy": "Never"})}
    spec = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": job}}
    sim.create({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec})
    for each in (owner, "Job/nightly-29000000"):
        usage.report(each, {100: 2 * DAY}, 2000, age=2 * DAY)
    for name in ("deployment/web", "cronjob/nightly"):
        (before,) = user.json("suggest", name)["items"]
        patch = user.run("suggest", name, "-o", "patch").stdout
        lab.run("kubectl", "patch", "-n", sim.namespace, name, "-p", patch)
        (after,) = user.json("suggest", name)["items"]
        assert after["template"] == before["suggested"] != before["template"]
    assert [json.loads(line)["kind"] for line in user.run("suggest", "-o", "patch").stdout.splitlines()] == [
        "CronJob",
        "Deployment",
    ]


def test_top_shows_the_templates_sizes_and_one_row_for_a_deployment_at_zero(sim, api, usage, user):
    deployment, owner = deploy(sim, "web")
    usage.report(owner, {100: 600}, 1500, age=600)
    usage.report("ReplicaSet/web-7c9d5f6b84", {100: 600}, 100, age=600)
    raised = {"containers": [{"name": "app", "resources": {"limits": {"memory": "2Gi"}}}]}
    api.patch(deployment.pods()[0].path + "/resize", {"spec": raised}, "strategic")
    for _ in range(2):
        (row,) = table(user.run("top", "containers").stdout)
        assert (row["WORKLOAD"], row["MEMORY(REQUEST/LIMIT)"]) == ("deployment/web", "512Mi/1024Mi")
        request, limit = (int(each.removesuffix("Mi")) for each in row["SUGGESTED"].partition(",")[2].split("/"))
        assert 1500 < request < limit
        deployment.set_replicas(0)
        wait.until(lambda: not deployment.pods(), "the pod to go")
