"""The chart against the rules of platforms that the lab does not have, each written down from the platform's docs."""

import pytest

from packaged import EVERYTHING, pod_of, render, template

RESTRICTED_V2 = {
    "volumes": ["configMap", "csi", "downwardAPI", "emptyDir", "persistentVolumeClaim", "projected", "secret"]
}
HOSTS = {"agent": {"hostPID": True, "hostNetwork": True}, "hub": {"enabled": True, "hostNetwork": True}}


def pods_in(objects):
    kinds = ("DaemonSet", "Deployment", "Job", "CronJob")
    return {name: pod_of(each)["spec"] for name, each in objects.items() if each["kind"] in kinds}


def refusals(pod, constraints):
    """What a SecurityContextConstraints with `runAsUser: MustRunAsRange` has against a pod."""
    volumes = {kind for volume in pod.get("volumes", []) for kind in volume} - {"name"}
    found = volumes - set(constraints["volumes"])
    found |= {key for key in ("hostNetwork", "hostPID") if pod.get(key) and not constraints.get(f"allowH{key[1:]}")}
    if "hostPath" in volumes and not constraints.get("allowHostDirVolumePlugin"):
        found.add("hostPath")
    return found | (pod["securityContext"].keys() & {"runAsUser", "fsGroup"})


def refused_by_openshift(objects):
    granted = {user: each for each in objects.values() for user in each.get("users", [])}
    found = {
        name: refusals(pod, granted.get(f"system:serviceaccount:podcost:{pod['serviceAccountName']}", RESTRICTED_V2))
        for name, pod in pods_in(objects).items()
    }
    return {name: causes for name, causes in found.items() if causes}


@pytest.mark.parametrize("values", [{}, HOSTS], ids=["defaults", "hosts"])
def test_openshift_admits_every_pod_only_with_its_value(values):
    assert len(refused_by_openshift(render(EVERYTHING | values))) == 6
    assert refused_by_openshift(render(EVERYTHING | values | {"openShift": {"enabled": True}})) == {}


def test_openshift_grants_only_what_is_used():
    def grants(values):
        objects = render(values | {"openShift": {"enabled": True}})
        kept = {name: each for name, each in objects.items() if each["kind"] == "SecurityContextConstraints"}
        return {name: [key for key, value in each.items() if value is True] for name, each in kept.items()}

    assert grants(EVERYTHING) == {"SecurityContextConstraints/podcost-agent": ["allowHostDirVolumePlugin"]}
    assert grants({"agent": {"hostCgroupPath": ""}}) == {}


def test_autopilot_admits_every_pod_without_the_host_path():
    def refused(values):
        allowed = {"volumes": RESTRICTED_V2["volumes"]}
        return [name for name, pod in pods_in(render(values)).items() if refusals(pod, allowed) - {"runAsUser"}]

    assert refused(EVERYTHING) == ["DaemonSet/podcost-agent"]
    assert refused(EVERYTHING | {"agent": {"hostCgroupPath": ""}}) == []


def test_every_pod_may_look_up_the_api_servers_name_unless_that_is_turned_off():
    def ports(values):
        spec = render({"networkPolicy": {"enabled": True, **values}})["NetworkPolicy/podcost"]["spec"]
        return {(port.get("protocol", "TCP"), port["port"]) for rule in spec["egress"] for port in rule["ports"]}

    assert ports({}) >= {("UDP", 53), ("TCP", 53)}
    assert ports({"dnsPorts": []}) == {("TCP", 443), ("TCP", 6443)}


def test_the_webhooks_annotations_are_values():
    objects = render({"hub": {"enabled": True}, "webhook": {"annotations": {"a": "b"}}})
    assert objects["ValidatingWebhookConfiguration/podcost"]["metadata"]["annotations"]["a"] == "b"


def test_security_contexts_and_variables_are_values():
    own = {
        "podSecurityContext": {"runAsUser": 1234, "runAsGroup": None},
        "securityContext": {"readOnlyRootFilesystem": False},
        "extraEnv": [{"name": "KUBERNETES_SERVICE_HOST", "value": "api.example.com"}],
    }
    pods = pods_in(render({"agent": own, "hub": own | {"enabled": True}, "jobs": own}))
    assert len(pods) == 6
    for pod in pods.values():
        (container,) = pod["containers"]
        assert pod["securityContext"] == {
            "runAsNonRoot": True,
            "runAsUser": 1234,
            "seccompProfile": {"type": "RuntimeDefault"},
        }
        assert container["securityContext"]["readOnlyRootFilesystem"] is False
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert container["env"][-1:] == own["extraEnv"]
    assert pods["DaemonSet/podcost-agent"]["containers"][0]["env"][0]["name"] == "NODE_NAME"


@pytest.mark.parametrize("component", ["agent", "hub", "jobs"])
@pytest.mark.parametrize("context", ["podSecurityContext", "securityContext"])
def test_values_that_lack_a_security_context_are_refused(component, context):
    done = template({component: {context: None}})
    assert done.returncode != 0
    assert "schema" in done.stderr and context in done.stderr


def test_null_is_taken_for_no_extra_variables():
    absent = {"extraEnv": None}
    without = render({"agent": absent, "hub": absent | {"enabled": True}, "jobs": absent})
    assert pods_in(without) == pods_in(render({"hub": {"enabled": True}}))
