"""What the chart renders."""

import re

import pytest
import yaml

from packaged import CHART, EVERYTHING, ROOT, SHIPPED, arguments_of, output, pod_of, render, run, template

OPERATORS = {
    "podMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "prometheusRule": {"enabled": True},
    "certs": {"certManager": {"enabled": True}},
}
WORKLOADS = ("DaemonSet", "Deployment", "Job", "CronJob")


@pytest.mark.parametrize("values", [{}, EVERYTHING, EVERYTHING | OPERATORS], ids=["defaults", "all", "operators"])
def test_it_lints_clean_and_renders_the_same_twice(values, tmp_path):
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    run("helm", "lint", "--strict", "--kube-version=1.30.0", CHART, "--values", tmp_path / "values.yaml")
    assert output(template(values)) == output(template(values))


def test_no_template_asks_the_cluster_or_chance():
    for file in (CHART / "templates").iterdir():
        assert not re.search(r"\{\{[^}]*\b(lookup|Capabilities|rand\w+|uuidv4|now|gen[A-Z]\w+)\b", file.read_text())


def test_install_yaml_is_current():
    assert (SHIPPED / "install.yaml").read_text() == run(SHIPPED / "render-install")


def test_the_chart_has_the_projects_version():
    version = re.search(r"\bversion\s*:\s*'([^']+)'", (ROOT / "meson.build").read_text())[1]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (version, version)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"agent": {"podWritesPerHuor": 1}}, "podWritesPerHuor"),
        ({"resise": {"enabled": True}}, "resise"),
        ({"agent": {"sampleInterval": 5}}, "sampleInterval"),
        ({"agent": {"failureHold": "5 minutes"}}, "failureHold"),
        ({"agent": {"podWritesPerHour": 0}}, "podWritesPerHour"),
        ({"agent": {"samples": False}}, "samples"),
        ({"agent": {"listen": ":0"}}, "listen"),
        ({"agent": {"listen": ":65536"}}, "listen"),
        ({"hub": {"enabled": "yes"}}, "enabled"),
        ({"hub": {"customMetrics": True}}, "hub.customMetrics needs hub.enabled"),
        ({"hold": {"enabled": True}}, "hold.enabled needs hub.enabled"),
        ({"hold": {"longest": "1 day"}}, "longest"),
        ({"hold": {"controllers": "kruise"}}, "controllers"),
        ({"hold": {"terminationTaints": ["a,b"]}}, "terminationTaints"),
        ({"hub": {"readinessProbe": {"periodSeconds": 0}}}, "periodSeconds"),
        ({"hub": {"stopDelay": 5}}, "stopDelay"),
        ({"hold": None}, "hold"),
        ({"hold": {"terminationTaints": None}}, "terminationTaints"),
        ({"hub": {"readinessProbe": None}}, "readinessProbe"),
        ({"hub": {"stopDelay": None}}, "stopDelay"),
        ({"log": {"level": "loud"}}, "level"),
        ({"costAnnotation": "a', 'b"}, "costAnnotation"),
        ({"webhook": {"timeoutSeconds": 31}}, "timeoutSeconds"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, named):
    done = template(values)
    assert done.returncode != 0
    assert named in done.stderr


def test_kube_system_is_refused():
    assert "outside kube-system" in template({}, "kube-system").stderr


def test_every_pod_is_unprivileged_and_gets_no_sidecar():
    pods = {name: pod_of(each) for name, each in render(EVERYTHING).items() if each["kind"] in WORKLOADS}
    assert len(pods) == 6
    for name, pod in pods.items():
        (container,) = pod["spec"]["containers"]
        assert pod["spec"]["securityContext"]["runAsNonRoot"], name
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }
        assert all(mount["readOnly"] for mount in container.get("volumeMounts", [])), name
        assert pod["metadata"]["labels"]["sidecar.istio.io/inject"] == "false", name


def test_host_pid_is_off_by_default_and_gives_the_agent_alone_nothing_else():
    usual, shared = render(EVERYTHING), render(EVERYTHING | {"agent": {"hostPID": True}})
    assert [name for name in usual if usual[name] != shared[name]] == ["DaemonSet/podcost-agent"]
    before, after = (pod_of(objects["DaemonSet/podcost-agent"])["spec"] for objects in (usual, shared))
    assert after.pop("hostPID") is True
    after["containers"][0]["args"].remove("--host-pid")
    assert after == before
    assert after["securityContext"]["runAsUser"] == 64753


def test_pod_values_reach_the_pods():
    pod = {
        "hostNetwork": True,
        "priorityClassName": "high",
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
    }
    labels = {"team": "a", "app.kubernetes.io/name": "other"}
    extra = {"podLabels": labels, "podAnnotations": {"a": "b"}, "resources": {"limits": {"memory": "1Gi"}}}
    digest = "sha256:" + "0" * 64
    objects = render({"agent": pod | extra, "hub": pod | extra | {"enabled": True}, "image": {"digest": digest}})
    for name in ("DaemonSet/podcost-agent", "Deployment/podcost-hub"):
        made = pod_of(objects[name])
        assert pod.items() <= made["spec"].items()
        assert made["metadata"]["labels"]["team"] == "a"
        assert made["metadata"]["annotations"]["a"] == "b"
        assert objects[name]["spec"]["selector"]["matchLabels"].items() <= made["metadata"]["labels"].items()
        assert made["spec"]["containers"][0]["resources"]["limits"] == {"memory": "1Gi"}
        assert made["spec"]["containers"][0]["image"] == f"podcost@{digest}"


def test_values_become_flags():
    agent = {
        "listen": "[::]:1234",
        "nodeWriteBurst": 20_000_000,
        "nodeWriteStart": 0,
        "podWritesPerHour": 0.5,
        "karpenterExpiry": True,
        "samplesNamespaces": ["a", "b"],
    }
    daemon_set = render({"agent": agent, "resize": {"enabled": True}})["DaemonSet/podcost-agent"]
    arguments = set(arguments_of(daemon_set))
    assert arguments >= {"--listen=[::]:1234", "--node-write-burst=20000000", "--node-write-start=0", "--resize"}
    assert arguments >= {"--pod-writes-per-hour=0.5", "--karpenter-expiry", "--samples-namespaces=a,b"}
    assert not {word.partition("=")[0] for word in arguments} & {"--dry-run", "--hub", "--callers", "--cgroup-root"}
    assert pod_of(daemon_set)["spec"]["containers"][0]["ports"] == [{"name": "http", "containerPort": 1234}]


@pytest.mark.parametrize(
    ("resize", "given", "expected"), [(False, {}, "10m"), (True, {}, "50m"), (True, {"cpu": "20m"}, "20m")]
)
def test_resizing_raises_the_agents_cpu_request_unless_it_is_set(resize, given, expected):
    objects = render({"resize": {"enabled": resize}, "agent": {"resources": {"requests": given}}})
    (container,) = pod_of(objects["DaemonSet/podcost-agent"])["spec"]["containers"]
    assert container["resources"]["requests"]["cpu"] == expected


def writable(values):
    rules = render(values)["ClusterRole/podcost-agent"]["rules"]
    return {
        resource for rule in rules for resource in rule["resources"] if set(rule["verbs"]) - {"get", "list", "watch"}
    }


def test_the_agent_gets_only_the_writes_that_its_values_need():
    assert writable({}) == {"pods", "events", "nodeusages", "tokenreviews"}
    assert writable({"resize": {"enabled": True}}) == writable({}) | {"pods/resize"}
    assert writable({"resize": {"enabled": True}, "agent": {"dryRun": True}}) == {"tokenreviews"}


def test_another_namespace_is_used_throughout():
    text = output(template(EVERYTHING | OPERATORS | {"namespace": {"create": True}}, "other"))
    assert not re.search(r'namespace"?: "?podcost|serviceaccount:podcost:|\.podcost\.svc|from: podcost/', text)


def webhooks(objects):
    return {each["name"]: each for each in objects["ValidatingWebhookConfiguration/podcost"]["webhooks"]}


def test_the_webhooks_fail_open_and_leave_their_secret_to_the_job():
    both = webhooks(render(EVERYTHING | {"webhook": {"excludedNamespaces": ["a"]}}))
    timeouts = [(name, webhook["timeoutSeconds"]) for name, webhook in both.items()]
    assert timeouts == [("gate.podcost.dev", 2), ("hold.podcost.dev", 5)]
    for webhook in both.values():
        assert (webhook["failurePolicy"], webhook["sideEffects"]) == ("Ignore", "NoneOnDryRun")
        assert webhook["clientConfig"] == {"service": {"namespace": "podcost", "name": "podcost-hub", "port": 443}}
        assert webhook["namespaceSelector"]["matchExpressions"][0]["values"] == ["kube-system", "podcost", "a"]


@pytest.mark.parametrize(
    ("values", "holds"),
    [
        ({}, False),
        ({"hold": {"enabled": True}}, True),
        ({"hold": {"enabled": True}, "agent": {"dryRun": True}}, False),
    ],
)
def test_the_holds_webhook_flag_and_right_come_together(values, holds):
    objects = render({"hub": {"enabled": True}} | values)
    assert ("hold.podcost.dev" in webhooks(objects)) == holds
    assert ("--hold" in arguments_of(objects["DaemonSet/podcost-agent"])) == holds
    assert ("poddisruptionbudgets" in str(objects["ClusterRole/podcost-hub"])) == holds


def verbs_on(resource, role):
    return {verb for rule in role["rules"] if resource in rule["resources"] for verb in rule["verbs"]}


@pytest.mark.parametrize("holds", [False, True])
@pytest.mark.parametrize("confined", [False, True])
def test_the_agent_may_delete_pods_only_for_the_hold_and_under_the_admission_policy(holds, confined):
    objects = render({"hub": {"enabled": True}, "hold": {"enabled": holds}, "admissionPolicy": {"enabled": confined}})
    assert ("delete" in verbs_on("pods", objects["ClusterRole/podcost-agent"])) == (holds and confined)
    assert ("--hold-in-place" in arguments_of(objects["DaemonSet/podcost-agent"])) == (holds and not confined)
    assert ("ValidatingAdmissionPolicy/podcost-agent-deletions" in objects) == confined


@pytest.mark.parametrize(("holds", "verbs"), [(False, set()), (True, {"get"})])
def test_the_hub_reads_deployments_and_nodes_only_for_the_hold(holds, verbs):
    role = render({"hub": {"enabled": True}, "hold": {"enabled": holds}})["ClusterRole/podcost-hub"]
    assert verbs_on("deployments", role) == verbs_on("nodes", role) == verbs


@pytest.mark.parametrize(
    ("taints", "expected"),
    [
        (["a", "example.com/b"], ["--hold-termination-taints=a,example.com/b"]),
        ([], ["--hold-termination-taints="]),
    ],
)
def test_the_termination_taints_reach_the_hub_also_when_there_are_none(taints, expected):
    hub = render(EVERYTHING | {"hold": {"enabled": True, "terminationTaints": taints}})["Deployment/podcost-hub"]
    assert [word for word in arguments_of(hub) if "taints" in word] == expected


def hub_container(**values):
    return pod_of(render({"hub": {"enabled": True, **values}})["Deployment/podcost-hub"])["spec"]["containers"][0]


def test_a_hung_hub_turns_unready_within_5_seconds_and_a_busy_one_has_3_to_answer():
    probe = hub_container()["readinessProbe"]
    assert (probe["periodSeconds"] + probe["timeoutSeconds"]) * probe["failureThreshold"] < 5
    assert probe["timeoutSeconds"] >= 3


def test_the_hubs_readiness_probe_can_be_set_and_is_no_flag():
    usual, patient = hub_container(), hub_container(readinessProbe={"failureThreshold": 2})
    assert patient["readinessProbe"] == usual["readinessProbe"] | {"failureThreshold": 2}
    assert patient["args"] == usual["args"]


def test_the_agents_and_the_hubs_get_the_same_cap():
    objects = render(EVERYTHING | {"hold": {"enabled": True, "longest": "90m"}})
    for name in ("DaemonSet/podcost-agent", "Deployment/podcost-hub"):
        assert "--hold-longest=90m" in arguments_of(objects[name])


@pytest.mark.parametrize(("delay", "timeout", "grace"), [("5s", 2, 15), ("0s", 2, 10), ("1m30.5s", 20, 115)])
def test_a_stopping_hub_has_time_for_its_delay_and_its_last_reply(delay, timeout, grace):
    values = {"hub": {"enabled": True, "stopDelay": delay}, "webhook": {"timeoutSeconds": timeout}}
    hub = render(values)["Deployment/podcost-hub"]
    assert f"--stop-delay={delay}" in arguments_of(hub)
    assert pod_of(hub)["spec"]["terminationGracePeriodSeconds"] == grace


def test_a_drain_leaves_a_hub_and_the_nodes_agent():
    objects = render(EVERYTHING | {"agent": {"podAnnotations": {"a": "b"}}})
    hub, budget = objects["Deployment/podcost-hub"], objects["PodDisruptionBudget/podcost-hub"]["spec"]
    assert budget["selector"] == hub["spec"]["selector"]
    assert hub["spec"]["replicas"] - budget["maxUnavailable"] >= 1
    annotations = pod_of(objects["DaemonSet/podcost-agent"])["metadata"]["annotations"]
    assert annotations["cluster-autoscaler.kubernetes.io/enable-ds-eviction"] == "false"


def test_with_cert_manager_the_job_leaves_tls_alone():
    objects = render(EVERYTHING | OPERATORS)
    assert objects["Certificate/podcost-hub"]["spec"]["dnsNames"] == ["podcost-hub.podcost.svc"]
    assert "--external-tls" in arguments_of(objects["Job/podcost-certs"])
    assert "podcost-hub-tls" not in str(objects["Role/podcost-certs"])
    for name in ("ValidatingWebhookConfiguration/podcost", "APIService/v1beta2.custom.metrics.k8s.io"):
        assert objects[name]["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] == "podcost/podcost-hub"


def test_monitoring_objects_carry_the_files_unchanged():
    objects = render(EVERYTHING | OPERATORS)
    assert objects["PrometheusRule/podcost"]["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    dashboard = objects["ConfigMap/podcost-dashboard"]["data"]["podcost.json"]
    assert dashboard.strip() == (CHART / "files/dashboard.json").read_text().strip()
    assert objects["PodMonitor/podcost"]["metadata"]["labels"]["release"] == "monitoring"
    assert objects["PodMonitor/podcost"]["spec"]["podMetricsEndpoints"][0]["honorLabels"]
