"""`kubectl podcost scale`, with no hub."""

import json
import threading

import pytest

from harness import chart, wait
from harness.kubelet import UNREADY_KEY
from harness.workloads import Deployment, probed

from .plugin import User, stateful_set, table

# Only a refresh can bring such a pod's cost to the API server, or a change of it to the agent.
ON_DEMAND = probed(interval="1h", publish="OnScaleDown")


@pytest.fixture
def agents(sim):
    return [sim.agent(sim.node(), "--hub") for _ in range(2)]


def operator(sim):
    return User(sim, roles=("podcost-refresh",))


def serve(agents, pods, costs):
    """Returns once the agents could probe these pods."""
    for pod, cost in zip(pods, costs, strict=True):
        pod.serve(cost)
        wait.until(lambda pod=pod: any(each.report(pod).get("detail", {}).get("url") for each in agents), f"{pod}")


def victims(result):
    return {victim["name"]: victim["cost"] for victim in result["victims"]}


def names(pods):
    return {pod.name for pod in pods}


def test_a_dry_run_writes_nothing_and_names_the_pods_that_then_go(sim, agents, audit):
    web = sim.deployment("web", 6, ON_DEMAND)
    pods = web.await_pods(6)
    bystander = sim.pod(agents[0].node, "bystander", ON_DEMAND, 1, labels={"app": "other"})
    serve(agents, pods, [40, 3, 900, 60, 0, 50])
    pods[2].set_ready(False)
    user = operator(sim)
    expected = {pods[2].name: 900, pods[4].name: 0, pods[1].name: 3}

    planned = user.json("scale", "deployment/web", "--replicas", 3, "--dry-run")
    assert (planned["from"], planned["to"], planned["ties"], planned["costLost"]) == (6, 3, [], 903)
    assert list(victims(planned).items()) == list(expected.items())
    assert sim.api.get(web.path)["spec"]["replicas"] == 6
    assert [pod.cost() for pod in pods] == [None] * 6
    assert audit.writes(namespace=sim.namespace) == []

    done = user.run("scale", "deploy", "web", "--replicas=3")
    title, *rows, total = done.stdout.splitlines()
    assert (title, total, done.stderr) == ("deployment.apps/web scaled from 6 to 3", "Cost lost: 903", "")
    assert {row["WENT"]: int(row["COST"]) for row in table("\n".join(rows))} == expected
    assert names(web.await_pods(3)) == names(pods) - expected.keys()
    assert bystander.cost() is None


def test_costs_that_changed_since_the_last_probe_decide(sim, agents):
    web = sim.deployment("web", 5, ON_DEMAND)
    pods = web.await_pods(5)
    user = operator(sim)
    for costs in ([1, 20, 30, 40, 50], [90, 80, 70, 2], [3, 7, 5]):
        serve(agents, pods, costs)
        cheapest = pods[costs.index(min(costs))]
        result = user.json("scale", "deployments.apps/web", f"--replicas={len(pods) - 1}")
        assert victims(result) == {cheapest.name: min(costs)}
        pods.remove(cheapest)
        assert names(web.await_pods(len(pods))) == names(pods)


def test_it_writes_once_for_each_victim_and_follows_the_tie_break(sim, agents, audit):
    web = sim.deployment("web", 12, ON_DEMAND | probed(interval="1h", tie_break="EmptyNodes"))
    pods = web.await_pods(12)
    sim.pod(agents[0].node, "bystander")
    lighter = [pod for pod in pods if pod.node_name() == agents[1].node.name]
    serve(agents, pods, [7 * (pod is lighter[0]) for pod in pods])
    assert victims(operator(sim).json("scale", "deployment/web", "--replicas=7")).keys() == names(lighter[1:])
    assert len(audit.writes(namespace=sim.namespace, resource="pods")) == 5


def test_a_selector_scales_each_object_that_matches_and_no_other(sim, agents):
    deployments = {name: sim.deployment(name, 2, ON_DEMAND) for name in ("web", "api", "other")}
    pods = {name: deployment.await_pods(2) for name, deployment in deployments.items()}
    for name, costs in (("web", [9, 1]), ("api", [1, 9])):
        sim.api.patch(deployments[name].path, {"metadata": {"labels": {"tier": "front"}}})
        serve(agents, pods[name], costs)
    user = User(sim)
    assert user.error("scale", "deploy", "-l", "tier=back", "--replicas=1") == "error: no deployments match tier=back"
    user.run("scale", "deploy", "-l", "tier=front", "--replicas=1")
    assert names(deployments["web"].await_pods(1)) == {pods["web"][0].name}
    assert names(deployments["api"].await_pods(1)) == {pods["api"][1].name}
    assert sim.api.get(deployments["other"].path)["spec"]["replicas"] == 2


def test_ties_at_the_cut_are_named(sim, agents):
    pods = sim.deployment("web", 4, ON_DEMAND).await_pods(4)
    serve(agents, pods, [5, 1, 5, 9])
    user = operator(sim)
    planned = user.json("scale", "deployment/web", "--replicas=2", "--dry-run")
    assert (set(planned["ties"]), planned["costLost"]) == ({pods[0].name, pods[2].name}, 6)
    shown = user.run("scale", "deployment/web", "--replicas=2", "--dry-run=client").stdout
    (tied,) = [line for line in shown.splitlines() if line.startswith("Tied")]
    assert {pod.name for pod in pods if pod.name in tied} == set(planned["ties"])


def test_scaling_up_or_to_zero_writes_no_cost(sim, agents, audit):
    web = sim.deployment("web", 1, ON_DEMAND)
    web.await_pods(1)
    user = operator(sim)
    assert user.run("scale", "deployment/web", "--replicas=2").stdout == "deployment.apps/web scaled from 1 to 2\n"
    pods = web.await_pods(2)
    serve(agents, pods, [4, 5])
    assert victims(user.json("scale", "deployment/web", "--replicas=0")) == {pods[0].name: 4, pods[1].name: 5}
    assert audit.writes(namespace=sim.namespace, resource="pods") == []


def test_preconditions_are_as_in_kubectl_scale(sim, agents, audit):
    web = sim.deployment("web", 3, ON_DEMAND)
    serve(agents, web.await_pods(3), [1, 2, 3])
    wait.until_equal(lambda: sim.api.get(web.path)["status"].get("availableReplicas"), 3, "the Deployment's status")
    user = operator(sim)
    assert "replicas to be 5, was 3" in user.error("scale", "deployment/web", "--replicas=1", "--current-replicas=5")
    assert "resourceVersion to be 1," in user.error("scale", "deployment/web", "--replicas=1", "--resource-version=1")
    assert audit.writes(namespace=sim.namespace) == []
    version = sim.api.get(web.path)["metadata"]["resourceVersion"]
    user.run("scale", "deployment/web", "--replicas=2", "--current-replicas=3", f"--resource-version={version}")
    web.await_pods(2)


def test_a_precondition_that_breaks_during_the_refresh_stops_it(sim, agents):
    web = sim.deployment("web", 3, ON_DEMAND)
    pods = web.await_pods(3)
    serve(agents, pods, [1, 2, 3])
    wait.until(lambda: pods[0].endpoint.visits, "the one routine probe")

    def scale_meanwhile(connection):
        web.set_replicas(4)
        return False

    pods[0].serve(scale_meanwhile)
    done = operator(sim).run("scale", "deployment/web", "--replicas=1", "--current-replicas=3", check=False)
    assert (done.returncode, done.stderr) == (1, "error: Expected replicas to be 3, was 4\n")
    assert names(pods) < names(web.await_pods(4))


@pytest.mark.parametrize("roles", [(), ("podcost-view",)], ids=["no-role", "view"])
def test_without_the_right_to_refresh_the_published_costs_decide_and_it_says_so(sim, agents, audit, roles):
    web = sim.deployment("web", 2, probed())
    pods = web.await_pods(2)
    for pod, cost in zip(pods, [8, 2], strict=True):
        pod.serve(cost)
        pod.await_cost(cost)
    done = User(sim, roles).run("scale", "deployment/web", "--replicas=1", "-o", "json")
    assert victims(json.loads(done.stdout)) == {pods[1].name: 2}
    (warning,) = done.stderr.splitlines()
    assert "not refreshed" in warning and ("podcost-refresh" if roles else "podcost-") in warning
    assert [each for agent in agents for each in audit.requests(node=agent.node.name, resource="tokenreviews")] == []


def test_a_user_who_may_not_scale_is_refused_and_causes_no_write(sim, agents, audit):
    web = sim.deployment("web", 2, ON_DEMAND)
    serve(agents, web.await_pods(2), [8, 2])
    (replica_set,) = sim.api.items(f"/apis/apps/v1/namespaces/{sim.namespace}/replicasets")
    assert "forbidden" in operator(sim).error("scale", f"rs/{replica_set['metadata']['name']}", "--replicas=1")
    assert audit.writes(namespace=sim.namespace) == []


def test_a_dead_agent_does_not_stop_it(sim, agents):
    web = sim.deployment("web", 4, ON_DEMAND)
    pods = web.await_pods(4)
    cheap, dear = (pod for pod in pods if pod.node_name() == agents[1].node.name)
    serve(agents, pods, [{cheap.name: 1, dear.name: 99}.get(pod.name, 5) for pod in pods])
    agents[0].stop()
    done = operator(sim).run("scale", "deployment/web", "--replicas=2", "-o", "json")
    # The pods that were not heard count as typical, and not as idle.
    assert victims(json.loads(done.stdout)).keys() & {cheap.name, dear.name} == {cheap.name}
    assert agents[0].node.name in done.stderr


def test_a_stateful_set_loses_its_highest_ordinals_with_a_warning_for_the_busy(sim, agents, audit):
    costs = [0] * 9 + [70, 0]
    pods = stateful_set(sim, "db", costs, ON_DEMAND)
    serve(agents, pods, costs)
    user = operator(sim)
    for flags in (["--dry-run"], []):
        done = user.run("scale", "sts/db", "--replicas=8", "-o", "json", *flags)
        assert list(victims(json.loads(done.stdout)).items()) == [("db-10", 0), ("db-9", 70), ("db-8", 0)]
        (warning,) = done.stderr.splitlines()
        assert "db-9 is busy" in warning
    assert names(sim.pods()) == names(pods[:8])
    assert audit.writes(namespace=sim.namespace, resource="pods") == []


def test_a_stateful_set_that_lacks_a_low_ordinal_still_warns_for_the_highest(sim, agents):
    pods = stateful_set(sim, "db", [0, 0, 70], ON_DEMAND)
    serve(agents, pods, [0, 0, 70])
    sim.api.patch(pods[0].path, {"metadata": {"finalizers": ["lab.test/slow"]}})
    sim.undo.callback(sim.api.patch, pods[0].path, {"metadata": {"finalizers": None}})
    sim.api.delete(pods[0].path)
    done = operator(sim).run("scale", "statefulset/db", "--replicas=2", "--dry-run", "-o", "json")
    assert victims(json.loads(done.stdout)) == {"db-2": 70}
    assert "db-2 is busy" in done.stderr


def test_in_a_rollout_it_warns_that_kubernetes_shares_out_the_cut(sim, agents):
    web = sim.deployment("web", 2, ON_DEMAND)
    web.await_pods(2)
    sim.api.patch(web.path, {"spec": {"template": {"metadata": {"annotations": {UNREADY_KEY: ""}}}}})
    wait.until_equal(lambda: len(web.pods()), 3, "the number of pods in the stalled rollout")
    assert "rollout" in operator(sim).run("scale", "deployment/web", "--replicas=1", "--dry-run").stderr


def herd(sim, scale, spec):
    """An object `web` of a new custom resource. Its names end in the returned word, so that they are this test's."""
    word = sim.namespace.replace("-", "")
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"scale": scale} if scale else {}}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    called = {"kind": f"Herd{word}", "plural": f"herds{word}", "shortNames": [f"hd{word}"]}
    group = f"{word}.lab.test"
    definition = {"group": group, "scope": "Namespaced", "names": called, "versions": [version]}
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    sim.create({**kind, "metadata": {"name": f"herds{word}.{group}"}, "spec": definition})
    chart.await_served(sim.api, f"/apis/{group}/v1/herds{word}")
    wait.until(lambda: group in [each["name"] for each in sim.api.get("/apis")["groups"]], "discovery")
    manifest = {"apiVersion": f"{group}/v1", "kind": called["kind"], "metadata": {"name": "web"}}
    return word, sim.create({**manifest, "spec": spec, "status": {"selector": "app=web"}})


def owned_by(owner):
    identity = {key: owner[key] for key in ("apiVersion", "kind")} | {"uid": owner["metadata"]["uid"]}
    return {"ownerReferences": [{**identity, "name": "web", "controller": True}]}


def control(sim, owner, field):
    """Its controller: keeps a ReplicaSet at the size in that field of its spec, as Argo Rollouts does."""
    template = sim.template(ON_DEMAND, labels={"app": "web"})
    spec = {"replicas": owner["spec"][field], "selector": {"matchLabels": {"app": "web"}}, "template": template}
    kind = {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    path = sim.api.path_of(sim.create({**kind, "metadata": {"name": "web", **owned_by(owner)}, "spec": spec}))
    watch = sim.api.watch(sim.api.collection_of(owner), resourceVersion=owner["metadata"]["resourceVersion"])
    sim.undo.callback(watch.close)

    def follow():
        for change, changed in watch:
            if change == "MODIFIED":
                sim.api.patch(path, {"spec": {"replicas": changed["spec"][field]}})

    threading.Thread(target=follow, daemon=True).start()


SCALE = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}


@pytest.mark.parametrize(
    ("scale", "spec", "called"),
    [
        ({**SCALE, "labelSelectorPath": ".status.selector"}, {"size": 4}, "hd"),
        (SCALE, {"size": 4}, "Herd"),
        (None, {"replicas": 4, "selector": {"matchLabels": {"app": "web"}}}, "herds"),
    ],
    ids=["scale", "scale-without-selector", "only-spec-replicas"],
)
def test_a_custom_resource_loses_its_cheapest_pods(sim, agents, scale, spec, called):
    word, owner = herd(sim, scale, spec)
    control(sim, owner, "size" if scale else "replicas")
    web = Deployment(sim, "web")  # for its pods, which it finds by their label
    pods = web.await_pods(4)
    sim.pod(agents[0].node, "bystander", ON_DEMAND)
    serve(agents, pods, [30, 2, 40, 1])
    user = User(sim)
    for flags in (["--dry-run"], ["--current-replicas=4"]):
        result = user.json("scale", f"{called}{word}/web", "--replicas=2", *flags)
        assert victims(result) == {pods[3].name: 1, pods[1].name: 2}
    assert names(web.await_pods(2)) == {pods[0].name, pods[2].name}


def test_an_unknown_controller_gets_every_cost_and_one_that_does_nothing_is_reported(sim, agents):
    word, owner = herd(sim, SCALE, {"size": 3})
    pods = [sim.pod(agents[0].node, f"web-{number}", ON_DEMAND) for number in range(3)]
    for pod in pods:
        sim.api.patch(pod.path, {"metadata": owned_by(owner)})
    serve(agents, pods, [30, 2, 40])
    done = User(sim).run("scale", f"hd{word}/web", "--replicas=2", "--timeout=1s")
    assert [pod.cost() for pod in pods] == [30, 2, 40]
    assert sim.api.get(sim.api.path_of(owner))["spec"] == {"size": 2}
    assert "1 of 1 pods have not begun to go" in done.stderr


def test_an_object_with_no_replicas_is_refused(sim):
    sim.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web"}})
    assert "no /scale and no spec.replicas" in User(sim).error("scale", "cm/web", "--replicas=1")
