"""How holds end, what is never held, and what people see. tests/bench/hold.py measures how soon."""

import signal
import time

import pytest

from harness import endpoint, wait, web
from harness.api import Api, ApiError
from harness.audit import Audit
from harness.hub import HOLD_DECISIONS, Installation
from harness.hub_hold import DRAINED, HELD, evict, hold_of, play, two_hubs
from harness.jobs import Crew
from harness.workloads import probed, settings

from .plugin import User, table

pytestmark = pytest.mark.exclusive

# The promise, for a scale-down that is reversed or a drain that is given up.
BACK_AT_WORK = 70


def await_draining(crew, count):
    wait.until_equal(lambda: len(crew.draining()), count, "the number of draining workers")
    return crew.draining()


def await_deleted(crew, count, timeout=wait.PATIENCE):
    wait.until_equal(lambda: len(crew.deleted()), count, "the number of deleted workers", timeout)


def await_probes(scene, name, more):
    next(pod for pod in scene.pods() if pod.name == name).await_probes(more)


def a_long_hold_costs_four_writes_and_ends_when_the_job_does(scene):
    scene.staff(1)
    (agent,) = scene.agents
    deployment = scene.workers(4, crew := Crew(), DRAINED | settings(publish="OnScaleDown"))
    audit = Audit()
    deployment.set_replicas(3)
    (victim,) = await_draining(crew, 1)
    await_probes(scene, victim.name, 70)  # past a lease, and far into the controller's back-off
    assert (crew.most_draining, crew.deleted()) == (1, [])
    assert agent.metrics().count("podcost_pod_draining") == agent.metrics().count("podcost_pod_held") == 1
    victim.finish_job()
    await_deleted(crew, 1)
    assert (crew.deleted(), crew.lost()) == ([victim], [])
    assert len(audit.writes(namespace=scene.namespace, resource="pods", account="podcost-agent")) <= 4
    agent.await_metric("podcost_holds_total", 1, ending="idle")


def a_reversed_scale_down_is_called_off(scene):
    scene.staff(2)
    deployment = scene.workers(6, crew := Crew())
    deployment.set_replicas(2)
    await_draining(crew, 4)
    deployment.set_replicas(5)
    await_draining(crew, 1)
    deployment.set_replicas(6)
    scene.await_at_work(crew, BACK_AT_WORK)
    assert (crew.most_draining, crew.deleted()) == (4, [])


def a_stateful_sets_reversal_lapses_and_the_program_is_resumed_through_its_route(scene):
    scene.staff(1)
    routes = HELD | settings(drain_path="/drain", resume_path="/resume")
    path = scene.owned_by("StatefulSet", 2, crew := Crew(), routes)
    scene.api.patch(path, {"spec": {"replicas": 1}})
    (victim,) = await_draining(crew, 1)
    scene.api.patch(path, {"spec": {"replicas": 2}})
    scene.await_at_work(crew, BACK_AT_WORK)
    assert (victim.name, victim.calls, crew.deleted()) == ("worker-1", ["/drain", "/resume"], [])


def a_drain_that_is_given_up_lapses(scene):
    (node,) = scene.staff(1)
    scene.workers(3, crew := Crew())
    assert scene.drain(node, timeout="3s").returncode != 0
    await_draining(crew, 3)
    scene.await_at_work(crew, BACK_AT_WORK)
    assert crew.deleted() == []


def the_first_pod_to_idle_goes(scene):
    scene.staff(2)
    deployment = scene.workers(5, 7, HELD | settings(publish="OnScaleDown"))
    deployment.set_replicas(4)
    (held,) = scene.await_held(1)
    other = next(pod for pod in deployment.pods() if pod.name != held.name)
    other.serve(0)
    assert other.name not in {pod.name for pod in deployment.await_pods(4)}
    scene.await_at_work(Crew(), BACK_AT_WORK)
    assert not any("podcost-drain" in visit.headers for visit in held.endpoint.visits)


def an_unready_pod_is_held_as_well(scene):
    scene.staff(1)
    deployment = scene.workers(3, crew := Crew())
    unready = deployment.pods()[1]
    unready.set_ready(False)
    scene.await_controllers()
    deployment.set_replicas(2)
    (victim,) = await_draining(crew, 1)
    assert victim.name == unready.name
    unready.await_probes(3)
    victim.finish_job()
    await_deleted(crew, 1)
    assert (crew.deleted(), crew.lost()) == ([victim], [])


def time_runs_out_though_the_victim_keeps_changing(scene):
    scene.staff(1)
    deployment = scene.workers(8, crew := Crew(), DRAINED | settings(hold_for="20s"))
    pods, clocks, began = deployment.pods(), set(), time.monotonic()
    deployment.set_replicas(7)
    # A controller takes an unready pod first, so each of these changes its victim.
    for before, pod in zip([None, *pods], pods[:3], strict=False):
        if before:
            before.set_ready(True)
        pod.set_ready(False)
        wait.until_equal(lambda: [each.name for each in scene.held()], [pod.name], "the held pods")
        clocks.add(hold_of(pod.get())["since"])
        pod.await_probes(2)
    assert len(clocks) == 1
    await_deleted(crew, 1)
    assert crew.lost() == [pods[2].name]
    assert crew.deleted()[0].ended_at - began >= 19
    assert "cost = 1" in pods[2].await_event("HoldExpired")["message"]


def an_agents_restart_ends_no_hold_and_restarts_no_clock(scene):
    scene.staff(1)
    (agent,) = scene.agents
    scene.workers(3, crew := Crew()).set_replicas(2)
    (held,) = scene.await_held(1)
    (victim,) = await_draining(crew, 1)
    held.await_probes(2)
    since, visits = hold_of(held.get())["since"], len(held.endpoint.visits)
    for number in (signal.SIGTERM, signal.SIGKILL):
        agent.stop(number)
        held.annotate({"lab.test/touched": str(number)})  # the controller tries while there is no agent
        scene.await_controllers()
        agent.start()
        held.await_probes(3)
    assert all(visit.headers.get("podcost-drain") == "true" for visit in held.endpoint.visits[visits:])
    assert (hold_of(held.get())["since"], crew.most_draining, crew.deleted()) == (since, 1, [])
    victim.finish_job()
    await_deleted(crew, 1)
    assert crew.lost() == []


def a_scale_down_during_an_agents_restart_is_held(scene):
    scene.staff(1)
    (agent,) = scene.agents
    deployment = scene.workers(3, crew := Crew())
    agent.stop()
    deployment.set_replicas(2)
    wait.until(lambda: "cannot say yet" in str(scene.api.get(deployment.path)["status"]), "the refusal")
    agent.start()
    (victim,) = await_draining(crew, 1)
    victim.finish_job()
    await_deleted(crew, 1)
    assert (crew.lost(), crew.most_draining) == ([], 1)


def a_pod_whose_agent_has_been_gone_for_a_minute_is_not_held(scene):
    scene.staff(2)
    deployment = scene.workers(6, crew := Crew())
    deployment.set_replicas(5)
    (held,) = scene.await_held(1)
    scene.agent_of(held).stop(signal.SIGKILL)
    began = time.monotonic()
    held.annotate({"lab.test/touched": ""})
    await_deleted(crew, 1, 120)
    assert crew.deleted()[0].ended_at - began >= 58


def a_pod_that_has_stopped_answering_is_held_only_while_its_cost_is_kept(scene):
    scene.staff(1, "--failure-hold=8s")
    deployment = scene.workers(1, 3)
    deployment.set_replicas(0)
    (held,) = scene.await_held(1)
    held.serve(endpoint.reply("", "500 Broken"))
    began = time.monotonic()
    deployment.await_pods(0)
    assert time.monotonic() - began >= 7
    assert "has not answered for 8s" in held.await_event("HoldExpired")["message"]


def these_are_never_held(scene):
    (node,) = scene.staff(1)
    crew = Crew()
    by_hand, dry = (scene.pod(node, name, DRAINED, crew) for name in ("by-hand", "dry"))
    by_hand.delete()
    assert evict(dry, dryRun=["All"]) == ""
    assert evict(scene.pod(node, "did-not-ask", probed(), crew)) == ""
    assert evict(scene.create_pod("no-such-node", "pending", DRAINED)) == ""

    scene.api.delete(scene.workers(2, crew, name="collected").path)
    scene.await_ready("app=collected", 0)

    lingering = scene.pod(node, "lingering", DRAINED, crew)
    scene.api.patch(lingering.path, {"metadata": {"finalizers": ["lab.test/slow"]}})
    scene.api.delete(lingering.path)
    assert evict(lingering) == ""
    scene.api.patch(lingering.path, {"metadata": {"finalizers": None}})

    assert "dry" in [worker.name for worker in crew.alive()]
    scene.api.delete(f"/api/v1/namespaces/{scene.namespace}")
    await_deleted(crew, 6)
    assert crew.most_draining == 0


def preemption_is_not_held(scene):
    scene.staff(1)
    large = {"resources": {"requests": {"cpu": "40"}}}
    scene.deployment("worker", 1, DRAINED, crew := Crew(), container=large).await_pods(1)
    head = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": scene.namespace}}
    scene.create({**head, "value": 1000})
    scene.deployment("urgent", 1, container=large, spec={"priorityClassName": scene.namespace}).await_pods(1)
    assert (len(crew.deleted()), crew.most_draining) == (1, 0)


def an_agent_in_a_dry_run_holds_and_drains_nothing(scene):
    scene.staff(1, "--dry-run")
    scene.workers(2, crew := Crew()).scale(1)
    assert crew.most_draining == 0


def only_the_hub_starts_a_drain_and_only_at_the_pods_own_address(scene):
    (node,) = scene.staff(1)
    crew = Crew()
    pod = scene.pod(node, "worker", DRAINED, crew)
    tenant = scene.pod(node, "tenant").get()
    for audience, status in ((None, 401), ("podcost", 403)):
        order = {"token": scene.api.token(scene.namespace, "default", tenant, audience), "uids": [pod.uid]}
        assert web.fetch(scene.agents[0].address, "/v1/hold", order).status == status
    with pytest.raises(ApiError, match="403"):
        Api(scene.api.token(scene.namespace, "default", tenant)).request("POST", f"{pod.path}/eviction", {})
    on_host = scene.pod(node, "on-host", HELD | settings(drain_path="/drain"), crew, spec={"hostNetwork": True})
    wait.until(lambda: "only a PodCostPolicy" in str(on_host.events("InvalidAnnotation")), "the warning")
    evict(on_host)
    assert (crew.most_draining, [worker.calls for worker in crew.workers]) == (0, [[], []])


def people_see_a_hold(scene):
    scene.staff(1)
    deployment = scene.workers(2, crew := Crew(), DRAINED | settings(hold_for="1h"))
    user = User(scene)
    with user.running("scale", "deployment/worker", "--replicas=1", "--timeout=8s") as scaling:
        (held,) = scene.await_held(1)
        since = hold_of(held.get())["since"]
        assert f"Waiting for {held.name}: its deletion is held, and it is draining, since {since}" in (
            scaling.stderr.readline()
        )
        assert f"pod {held} is busy (cost = 1) and draining; its deletion is held since {since}, until " in evict(held)
        wait.until(lambda: "is busy" in str(scene.api.get(deployment.path)["status"]), "the Deployment to say why")
        rows = {row["POD"]: row for row in table(user.run("top").stdout)}
        assert (rows[held.name]["ORDER"], rows[held.name]["HOLD"][:9]) == ("1", "draining(")
        explained = user.json("explain", held.name)
        assert (explained["hold"]["since"], explained["hold"]["draining"]) == (since, True)
        assert ["progressDeadlineSeconds" in each["problem"] for each in explained["findings"]] == [True]
        held.await_probes(10)  # past the time-out, which does not count a hold
        crew.draining()[0].finish_job()
        output, errors = scaling.communicate(timeout=wait.PATIENCE)
    assert (held.name in output, output.splitlines()[-1], errors) == (True, "Cost lost: 0", "")


def test_holds_that_end_soon_and_deletions_that_are_never_held(sim):
    two_hubs(Installation(sim))
    scenes = [a_reversed_scale_down_is_called_off, the_first_pod_to_idle_goes, an_unready_pod_is_held_as_well]
    scenes += [time_runs_out_though_the_victim_keeps_changing, an_agents_restart_ends_no_hold_and_restarts_no_clock]
    scenes += [a_scale_down_during_an_agents_restart_is_held, people_see_a_hold, preemption_is_not_held]
    scenes += [a_pod_that_has_stopped_answering_is_held_only_while_its_cost_is_kept, these_are_never_held]
    scenes += [an_agent_in_a_dry_run_holds_and_drains_nothing]
    play(sim, [*scenes, only_the_hub_starts_a_drain_and_only_at_the_pods_own_address])


def test_holds_that_outlast_a_lease(sim):
    two_hubs(Installation(sim))
    scenes = [a_long_hold_costs_four_writes_and_ends_when_the_job_does, a_drain_that_is_given_up_lapses]
    scenes += [a_stateful_sets_reversal_lapses_and_the_program_is_resumed_through_its_route]
    play(sim, [*scenes, a_pod_whose_agent_has_been_gone_for_a_minute_is_not_held])


def test_a_hold_outlasts_the_replacement_of_each_hub_and_ends_when_none_is_left(sim):
    installation = Installation(sim)
    hubs = two_hubs(installation, "--stop-delay=5s")

    def script(scene):
        scene.staff(1)
        scene.workers(3, crew := Crew()).set_replicas(2)
        (held,) = scene.await_held(1)
        since = hold_of(held.get())["since"]
        for old in list(hubs):
            hubs.append(installation.hub())
            # As a kubelet does it: the signal comes as the pod begins to leave the Service.
            old.child.send_signal(signal.SIGTERM)
            assert "is busy" in evict(held)
            scene.api.delete(old.pod.path)
            while old.child.poll() is None:
                assert "is busy" in evict(held)
            assert "is busy" in evict(held)
        assert (hold_of(held.get())["since"], crew.most_draining, crew.deleted()) == (since, 1, [])
        assert sum(hub.decisions(HOLD_DECISIONS).get("busy", 0) for hub in hubs[2:]) > 0

        for hub in hubs[2:]:
            hub.stop(signal.SIGKILL)
        await_deleted(crew, 1, 120)

    play(sim, [script])


def test_uninstalling_ends_all_holds(sim):
    installation = Installation(sim)
    installation.with_gate()

    def script(scene):
        scene.staff(1)
        deployment = scene.workers(3, crew := Crew())
        deployment.set_replicas(2)
        scene.await_held(1)
        assert evict(next(pod for pod in deployment.pods() if not hold_of(pod.get())))
        scene.agents[0].stop()
        scene.agents[0].pod.delete()
        installation.run("podcost-cleanup", "cleanup", "--uninstall")
        await_deleted(crew, 1)
        assert scene.held() == []

    play(sim, [script])
