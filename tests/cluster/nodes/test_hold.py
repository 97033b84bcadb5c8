"""The hold as Helm installs it, with real kubelets that kill a deleted pod a second later."""

import time

from harness import lab, wait
from harness.helm_app import HelmApp
from harness.hub_hold import deadline_of, hold_of, is_handed_over, seconds
from harness.workloads import PORT, settings

from .scripted import PATIENCE, running

# Takes its next job at once. A job is noted before the look for a drain, and a drain before the count.
WORKER = f"""
mkdir -p /tmp/www/cgi-bin && cd /tmp
cat >www/cgi-bin/cost <<'END'
#!/bin/sh
cd /tmp
if [ "$HTTP_PODCOST_DRAIN" = true ]; then : >draining; elif [ -e draining ]; then rm draining; fi
if [ -e taken ]; then jobs=1; else jobs=0; fi
printf 'Content-Type: text/plain\\r\\n\\r\\n%s\\n' $jobs
END
chmod +x www/cgi-bin/cost && httpd -p {PORT} -h www
while :; do
  if [ ! -e draining ] && : >taken && [ ! -e draining ]; then
    echo began >>"/log/$HOSTNAME" && sleep 7 && echo ended >>"/log/$HOSTNAME"
  else
    rm -f taken && sleep 1
  fi
done
"""
# For a scripted pod, whose job lasts until the test sets its cost to 0.
LONG_JOB = settings(port=PORT, interval="3s", timeout="8s", hold_for="30m")


def await_hubs(release):
    wait.until_equal(lambda: release.hub_count("podcost_hub_agents", state="up"), 4, "two hubs' counts of agents")


def test_workers_that_are_never_idle_lose_no_job_in_a_scale_in_a_rollout_and_a_drain(space, release, api):
    record = lab.DIR / "log" / space.namespace
    record.mkdir()
    mount = {"volumeMounts": [{"name": "log", "mountPath": "/log"}]}
    volumes = [{"name": "log", "hostPath": {"path": f"/run/lab/log/{space.namespace}"}}]
    spec = {"volumes": volumes, "automountServiceAccountToken": False, "topologySpreadConstraints": []}
    annotations = settings(port=PORT, path="/cgi-bin/cost", timeout="8s", hold_for="10m", drain="true")
    deployment = space.deployment("worker", 4, annotations, script=WORKER, container=mount, spec=spec)
    await_hubs(release)
    seen = set()

    def at_work(replicas, selector="app=worker"):
        wait.until_equal(lambda: len(space.pods(selector)), replicas, f"the number of pods with {selector}", PATIENCE)
        pods = deployment.await_pods(replicas, PATIENCE)
        wait.until(lambda: all((record / pod.name).exists() for pod in pods), "the workers to begin", PATIENCE)
        seen.update(pod.name for pod in pods)
        return pods

    at_work(4)
    deployment.set_replicas(2)
    at_work(2)
    template = {"metadata": {"labels": {"version": "new"}}}
    api.patch(deployment.path, {"spec": {"template": template, "strategy": {"rollingUpdate": {"maxSurge": 2}}}})
    node = at_work(2, "version=new")[0].node_name()
    space.undo.callback(lab.run, "kubectl", "uncordon", node)
    selector = ",".join(f"{key}={value}" for key, value in space.own_labels.items())
    drained = lab.run("kubectl", "drain", node, f"--pod-selector={selector}", timeout=PATIENCE)
    assert "is busy" in drained.stderr

    gone = seen - {pod.name for pod in deployment.pods()}
    assert len(gone) >= 5
    assert {name: (record / name).read_text().split()[-1] for name in gone} == dict.fromkeys(gone, "ended")


def make_busy(pods, release):
    """Returns once their agents have seen it."""
    for pod in pods:
        pod.set_cost(1)
    for pod in pods:
        wait.until_equal(lambda pod=pod: release.measured(pod), 1, f"the measured cost of {pod}", PATIENCE)


def test_helm_upgrades_hotfixes_and_rolls_back_while_every_old_pod_is_still_in_its_job(space, release, api, tmp_path):
    template = space.template(LONG_JOB, **running("wait"))
    app = HelmApp(space.namespace, tmp_path, template, 2, timeout=int(PATIENCE))
    app.deploy("first")
    await_hubs(release)
    old = []
    for step in (lambda: app.deploy("second"), lambda: app.deploy("hotfix"), app.roll_back):
        current = [space.handle(pod) for pod in space.live_pods() if not is_handed_over(pod)]
        assert len(current) == 2
        make_busy(current, release)
        old += current
        step()
        assert {pod["metadata"]["name"] for pod in space.live_pods() if is_handed_over(pod)} == {p.name for p in old}
    assert [(list(pod.status()["state"]), pod.restarts()) for pod in old] == [(["running"], 0)] * 6
    assert api.items(f"/api/v1/namespaces/{space.namespace}/events", fieldSelector="reason=FailedDelete") == []

    for pod in old:
        pod.set_cost(0)
    wait.until_equal(lambda: len(space.pods()), 2, "the number of pods", PATIENCE)
    assert [pod["metadata"]["labels"]["version"] for pod in space.live_pods()] == ["second"] * 2
    assert [event for event in space.events() if event["reason"] in ("HoldExpired", "DeletedWhileBusy")] == []


def test_with_its_agent_frozen_the_kubelet_stops_a_handed_over_pod_on_time(space, release, api):
    deployment = space.deployment("worker", 1, LONG_JOB | settings(hold_for="40s"), **running("wait"))
    (pod,) = deployment.await_pods(1, PATIENCE)
    await_hubs(release)
    make_busy([pod], release)
    deployment.set_replicas(0)
    wait.until(lambda: is_handed_over(pod.get()), "the hand-over", PATIENCE)
    with release.frozen(pod.node_name()):
        until, deadline = seconds(hold_of(pod.get())["until"]), deadline_of(pod.get())
        wait.until(lambda: "terminated" in pod.status()["state"], f"{pod} to be stopped", PATIENCE)
        assert until < deadline <= time.time()
        wait.until(lambda: pod.get()["status"]["phase"] == "Failed", f"{pod} to fail", PATIENCE)
        assert pod.get()["status"]["reason"] == "DeadlineExceeded"
        assert seconds(pod.status()["state"]["terminated"]["finishedAt"]) <= deadline + 30  # an emulated node is slow
    wait.until(lambda: api.find(pod.path) is None, f"the agent to delete {pod}", PATIENCE)
