"""The VPA recommender: from NodeUsage reports to the status that VPA's updater applies."""

import json
import signal

import pytest

from harness import wait
from harness.audit import Audit
from harness.hub import LEASE, Installation
from harness.hub_usage import DAY, Reporter, Vpa, install_vpa_crd, kill, remove_vpa_crd

# These disturb no other test, but a cluster has one Lease and one VPA CRD.
pytestmark = pytest.mark.xdist_group("hub")
BRISK = ("--recommend-interval=200ms", "--history-interval=200ms", "--lease-duration=4s")
STATUS = "verticalpodautoscalers/status"


@pytest.fixture
def installation(sim, api):
    installation = Installation(sim)
    installation.prepare()
    install_vpa_crd(api)
    return installation


@pytest.fixture
def hub(installation):
    return installation.hub(*BRISK)


@pytest.fixture
def usage(sim, node):
    return Reporter(sim, node)


def owner_of(pod):
    (owner,) = pod.get()["metadata"]["ownerReferences"]
    return f"{owner['kind']}/{owner['name']}"


def replica_set(sim, name, **template):
    """Of a new Deployment with one pod."""
    (pod,) = sim.deployment(name, 1, **template).await_pods(1)
    return owner_of(pod)


def sized(request, limit):
    return {"resources": {"requests": {"memory": f"{request}Mi"}, "limits": {"memory": f"{limit}Mi"}}}


def policies(*each):
    return {"containerPolicies": list(each)}


class Pacemaker:
    """A VPA that shows when the leader has been through all of them again."""

    def __init__(self, sim):
        self._usage = Reporter(sim, sim.node())
        self._owner = replica_set(sim, "pacemaker")
        self._vpa = Vpa(sim, "pacemaker", "Deployment/pacemaker")
        self._peak = 100

    def await_rounds(self):
        for _ in range(2):
            self._peak = self._peak * 3 // 2
            self._usage.report(self._owner, {100: 3600}, self._peak)
            self._vpa.await_target("memory", self._peak, 1.25 * self._peak)


def test_a_deployments_advice_merges_its_nodes_and_replica_sets_and_nobody_elses(sim, api, hub, usage):
    old = replica_set(sim, "web")
    neighbour = replica_set(sim, "web-api")
    api.patch(
        f"/apis/apps/v1/namespaces/{sim.namespace}/deployments/web",
        {"spec": {"template": {"metadata": {"labels": {"v": "2"}}}}},
    )
    wait.until(lambda: not sim.pods("app=web,!v"), "the rollout")
    new = owner_of(sim.pods("app=web")[0])
    usage.report(old, {100: 5000}, 400)
    usage.report(neighbour, {4000: 90_000}, 3000)
    other_node = Reporter(sim, sim.node())
    other_node.report(new, {500: 1000}, 200)
    other_node.report(new, {20: 1000}, 50, container="sidecar")
    foreign = [Vpa(sim, "stock", "Deployment/web", None), Vpa(sim, "other", "Deployment/web", "other")]

    vpa = Vpa(sim, "web", "Deployment/web")
    vpa.await_target("cpu", 490, 600)
    vpa.await_target("memory", 400, 480)
    for amounts in vpa.advice().values():
        assert set(amounts) == {"target", "lowerBound", "upperBound", "uncappedTarget"}
        for resource in ("cpu", "memory"):
            assert amounts["lowerBound"][resource] <= amounts["target"][resource] <= amounts["upperBound"][resource]
        assert amounts["uncappedTarget"] == amounts["target"]
    assert [each.status() for each in foreign] == [{}, {}]
    hub.await_count("podcost_recommendations_total", 1)


def test_daemon_sets_stateful_sets_jobs_and_cron_jobs_are_found(sim, api, hub, usage):
    def make(kind, name, **spec):
        version = "batch/v1" if kind.endswith("Job") else "apps/v1"
        return sim.create({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})

    def selecting(app):
        return {"selector": {"matchLabels": {"app": app}}, "template": sim.template(labels={"app": app})}

    once = {"template": sim.template(spec={"restartPolicy": "Never"})}
    make("DaemonSet", "logs", **selecting("logs"))
    make("StatefulSet", "store", **selecting("store"))
    make("Job", "import", **once)
    make("CronJob", "nightly", schedule="0 0 1 1 *", suspend=True, jobTemplate={"spec": once})
    for kind in ("apps/v1/namespaces/{}/daemonsets", "batch/v1/namespaces/{}/jobs"):
        sim.undo.callback(api.delete, "/apis/" + kind.format(sim.namespace))

    peaks = {"DaemonSet/logs": 100, "StatefulSet/store": 200, "Job/import": 400}
    for owner, peak in peaks.items():
        usage.report(owner, {100: 600}, peak)
    # A run of 20 seconds, whose Job and pod have both gone before the hub could look.
    usage.report("Job/nightly-29000000", {1000: 20}, 800, age=20)
    usage.report("Job/nightly-export-29000000", {1000: 20}, 5000, age=20)

    vpas = {target: Vpa(sim, target.partition("/")[2], target) for target in [*peaks, "CronJob/nightly"]}
    for target, peak in peaks.items():
        vpas[target].await_target("memory", peak, 1.2 * peak)
    vpas["CronJob/nightly"].await_target("memory", 1.3 * 800, 1.5 * 800)  # so little history gets a wider margin
    vpas["CronJob/nightly"].await_target("cpu", 950, 1200)


def test_the_resource_policy_is_honoured(sim, api, hub, usage):
    containers = [{"name": name, "image": "none"} for name in ("app", "proxy", "logs", "cache")]
    owner = replica_set(sim, "web", spec={"containers": containers})
    for container in containers:
        usage.report(owner, {500: 3600}, 400, container=container["name"])
    rules = policies(
        {"containerName": "*", "maxAllowed": {"cpu": "200m", "memory": "100Mi"}},
        {"containerName": "app", "minAllowed": {"memory": "1Gi"}},
        {"containerName": "logs", "mode": "Off"},
        {"containerName": "cache", "controlledResources": ["memory"]},
    )
    vpa = Vpa(sim, "web", "Deployment/web", resourcePolicy=rules)
    wait.until_equal(lambda: set(vpa.advice()), {"app", "proxy", "cache"}, "the containers with advice")
    advice = vpa.advice()
    wanted = advice["app"]["uncappedTarget"]
    assert 500 <= wanted["cpu"] <= 600
    assert 400 <= wanted["memory"] <= 480

    clamped = {"cpu": 200, "memory": 100}
    assert advice["proxy"] == {
        "target": clamped,
        "lowerBound": clamped,
        "upperBound": clamped,
        "uncappedTarget": wanted,
    }
    assert advice["app"]["target"] == {"cpu": wanted["cpu"], "memory": 1024}, "an exact name takes nothing from *"
    assert advice["app"]["lowerBound"]["memory"] == 1024
    assert {resource for amounts in advice["cache"].values() for resource in amounts} == {"memory"}

    # However small the change, no published figure may stay outside the policy.
    most = int(wanted["cpu"]) - 1
    edited = policies({"containerName": "*", "mode": "Off"}, {"containerName": "app", "minAllowed": {"memory": "1Gi"}})
    api.patch(vpa.path, {"spec": {"resourcePolicy": edited}})
    wait.until_equal(lambda: set(vpa.advice()), {"app"}, "the containers with advice")
    for memory in (1024, 1030):
        edited["containerPolicies"][1] |= {"minAllowed": {"memory": f"{memory}Mi"}, "maxAllowed": {"cpu": f"{most}m"}}
        api.patch(vpa.path, {"spec": {"resourcePolicy": edited}})
        wait.until_equal(lambda: vpa.advice()["app"]["target"], {"cpu": most, "memory": memory}, "the target")


def test_conditions_say_how_far_the_advice_can_be_trusted(sim, hub, usage):
    young, seasoned = replica_set(sim, "young"), replica_set(sim, "seasoned")
    sim.deployment("empty", 0)
    usage.report(young, {100: 600}, 100, age=600)
    usage.report(seasoned, {100: 2 * DAY}, 100, age=2 * DAY)
    vpas = {name: Vpa(sim, name, f"Deployment/{name}") for name in ("young", "seasoned", "empty", "absent")}

    vpas["young"].await_conditions("RecommendationProvided", "LowConfidence")
    vpas["seasoned"].await_conditions("RecommendationProvided")
    vpas["empty"].await_conditions("NoPodsMatched")
    assert (
        "absent" in wait.until(lambda: vpas["absent"].conditions().get("ConfigUnsupported"), "a condition")["message"]
    )
    assert vpas["empty"].advice() == vpas["absent"].advice() == {}
    unsure, sure = (vpas[name].advice()["app"] for name in ("young", "seasoned"))
    assert unsure["upperBound"]["memory"] > 10 * sure["upperBound"]["memory"]

    usage.report(replica_set(sim, "absent"), {100: 600}, 100, age=600)
    vpas["absent"].await_conditions("RecommendationProvided", "LowConfidence")


def test_one_oom_kill_raises_the_limit_by_a_fifth_or_more_and_holds_it_there(sim, installation, usage):
    installation.hub(*BRISK, "--oom-floor-cap=4")
    shapes = {"steady": (500, 500), "crashing": (500, 500), "burstable": (250, 1000), "leaking": (100, 100)}
    shapes |= {"recent": (500, 500), "lapsed": (500, 500)}
    deployments = {name: sim.deployment(name, 1, container=sized(*shape)) for name, shape in shapes.items()}
    owners = {name: owner_of(deployment.await_pods(1)[0]) for name, deployment in deployments.items()}
    vpas = {name: Vpa(sim, name, f"Deployment/{name}") for name in shapes}
    pacemaker = Pacemaker(sim)

    # One kill outweighs days of calm, and a pod that is still too small is outside the bounds.
    usage.report(owners["steady"], {100: 5 * DAY}, 100, age=5 * DAY)
    vpas["steady"].await_target("memory", 100, 120)
    usage.report(owners["steady"], {100: 5 * DAY}, 100, age=5 * DAY, kills=[kill(500)])
    vpas["steady"].await_target("memory", 600, 750)
    assert vpas["steady"].advice()["app"]["lowerBound"]["memory"] >= 600

    # Killed at its start, before any sample.
    usage.report(owners["crashing"], age=1, kills=[kill(500)])
    vpas["crashing"].await_target("memory", 600, 750)

    # VPA keeps the limit at four times the request, so 300 MiB or more makes it 1200 or more.
    usage.report(owners["burstable"], {100: 600}, 100, kills=[kill(1000)])
    vpas["burstable"].await_target("memory", 300, 375)

    # A leak fills each new limit, and gets no more at the cap.
    kills = [kill(limit, age=100 - n) for n, limit in enumerate([100, 150, 225, 338, 400])]
    usage.report(owners["leaking"], {100: 600}, 400, kills=kills)
    vpas["leaking"].await_target("memory", 399, 401)

    # Use is low again; only after eight days may the size follow it.
    for name, age in {"recent": 8 * DAY - 3600, "lapsed": 8 * DAY + 1}.items():
        usage.report(owners[name], {100: 9 * DAY}, 100, age=9 * DAY, kills=[kill(500, age)])
    vpas["recent"].await_target("memory", 600, 750)
    vpas["lapsed"].await_target("memory", 100, 120)

    # The advice is applied, and the container is killed again and again at the old size meanwhile.
    floor = vpas["steady"].target("memory")
    applied = {"containers": [{"name": "app", **sized(int(floor), int(floor))}]}
    sim.api.patch(deployments["steady"].pods()[0].path + "/resize", {"spec": applied}, "strategic")
    usage.report(owners["steady"], {100: 5 * DAY}, 100, age=5 * DAY, kills=[kill(500, age) for age in range(5)])
    pacemaker.await_rounds()
    assert vpas["steady"].target("memory") == floor


def test_only_the_leader_writes_and_only_material_changes(sim, installation, usage):
    hubs = [installation.hub(*BRISK, "--lease-duration=15s") for _ in range(2)]
    pacemaker = Pacemaker(sim)
    owner = replica_set(sim, "web")
    usage.report(owner, {500: 2 * DAY}, 1000, age=2 * DAY)
    vpa = Vpa(sim, "web", "Deployment/web")
    vpa.await_target("memory", 1000, 1200)
    pacemaker.await_rounds()

    audit = Audit()
    usage.report(owner, {500: 2 * DAY + 300}, 1020, age=2 * DAY)
    pacemaker.await_rounds()
    assert audit.writes(resource=STATUS, name="web") == []
    usage.report(owner, {500: 2 * DAY + 600}, 1300, age=2 * DAY)
    vpa.await_target("memory", 1300, 1560)
    pacemaker.await_rounds()
    assert len(audit.writes(resource=STATUS, name="web")) == 1

    leader = sim.api.get(LEASE)["spec"]["holderIdentity"]
    assert sorted(hub.pod.name == leader for hub in hubs) == [False, True]
    for hub in hubs:
        metrics = hub.metrics()
        assert metrics.value("podcost_hub_leader") == (hub.pod.name == leader)
        assert (metrics.count("podcost_api_requests_total", verb="patch") > 0) == (hub.pod.name == leader)


def test_history_survives_a_restart_and_a_change_of_leader_with_nothing_counted_twice(sim, api, installation, usage):
    first = installation.hub(*BRISK)
    owner = replica_set(sim, "web")
    departed = Reporter(sim, sim.node())
    departed.report(owner, {100: 1000}, 700)
    usage.report(owner, {100: 7000}, 100)
    vpa = Vpa(sim, "web", "Deployment/web")
    vpa.await_target("cpu", 95, 130)

    def await_stored(seconds):
        def stored():
            kept = api.find(vpa.history_path)
            return kept and json.loads(kept["data"]["history"])["containers"]["app"]["seconds"]

        wait.until_equal(stored, seconds, "the CPU seconds in the stored history")

    # From here on only the history knows of the 700 MiB.
    await_stored(8000)
    first.stop()
    departed.restart()
    first.start()
    # A ninth of the time, which shows in the 90th percentile only if the rest was counted once.
    usage.report(owner, {100: 7000, 1000: 1000}, 100)
    vpa.await_target("cpu", 950, 1200)
    vpa.await_target("memory", 700, 840)
    await_stored(9000)

    second = installation.hub(*BRISK)
    first.stop(signal.SIGKILL)
    usage.report(owner, {100: 7000, 1000: 1000, 4000: 1100}, 100)
    second.await_metric("podcost_hub_leader", 1)
    vpa.await_target("cpu", 3800, 4800)
    vpa.await_target("memory", 700, 840)
    await_stored(10_100)

    api.delete(vpa.path)
    wait.until(lambda: api.find(vpa.history_path) is None, "the history to go with its VPA")


def test_an_unreadable_history_is_left_alone_and_stored_afresh_once_it_is_deleted(sim, api, installation, usage):
    hub = installation.hub(*BRISK)
    pacemaker = Pacemaker(sim)
    owner = replica_set(sim, "web")
    usage.report(owner, {100: 1000}, 100)
    vpa = Vpa(sim, "web", "Deployment/web")

    def stored():
        kept = api.find(vpa.history_path)
        return kept and kept["data"]["history"]

    wait.until(stored, "the stored history")
    hub.stop()
    api.patch(vpa.history_path, {"data": {"history": "damaged"}})
    hub.start()
    usage.report(owner, {100: 2000}, 400)
    vpa.await_target("memory", 400, 560)
    pacemaker.await_rounds()
    assert stored() == "damaged"
    assert hub.log().count("delete it to have history stored again") == 1

    api.delete(vpa.history_path)
    history = json.loads(wait.until(stored, "the history to be stored again"))
    assert history["containers"]["app"]["seconds"] == 2000


def test_no_vpa_crd_is_no_error_and_one_installed_later_is_noticed(sim, api, installation, usage):
    remove_vpa_crd(api)
    hub = installation.hub(*BRISK, "--log-level=warn")
    usage.report(replica_set(sim, "web"), {100: 600}, 100)
    hub.await_count("podcost_api_requests_total", 1, resource="verticalpodautoscalers", code="404")
    assert hub.status("/readyz") == 200
    assert hub.log() == ""

    install_vpa_crd(api)
    vpa = Vpa(sim, "web", "Deployment/web")
    wait.until(vpa.advice, "advice", 180)
