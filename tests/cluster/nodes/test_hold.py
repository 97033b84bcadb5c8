"""The hold as Helm installs it, with real kubelets that kill a deleted pod a second later."""

from harness import lab, wait
from harness.workloads import PORT, settings

from .scripted import PATIENCE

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


def test_workers_that_are_never_idle_lose_no_job_in_a_scale_in_a_rollout_and_a_drain(space, release, api):
    record = lab.DIR / "log" / space.namespace
    record.mkdir()
    mount = {"volumeMounts": [{"name": "log", "mountPath": "/log"}]}
    volumes = [{"name": "log", "hostPath": {"path": f"/run/lab/log/{space.namespace}"}}]
    spec = {"volumes": volumes, "automountServiceAccountToken": False, "topologySpreadConstraints": []}
    annotations = settings(port=PORT, path="/cgi-bin/cost", timeout="8s", hold_for="10m", drain="true")
    deployment = space.deployment("worker", 4, annotations, script=WORKER, container=mount, spec=spec)
    wait.until_equal(lambda: release.hub_count("podcost_hub_agents", state="up"), 4, "two hubs' counts of agents")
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
