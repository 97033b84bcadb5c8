"""What all commands of `kubectl podcost` share: kubeconfigs, errors and completion."""

import json
import sys

from harness import lab
from harness.workloads import probed

from .plugin import User, kubeconfig

CREDENTIAL_PLUGIN = """
import json, sys
print("logging in", file=sys.stderr)
status = {"token": sys.argv[1]}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


def names(listing):
    return [item["name"] for item in listing["items"]]


def test_kubeconfig_and_context_choose_the_user_and_namespace_and_credential_plugins_work(sim, node):
    sim.pod(node, "worker")
    user = User(sim, roles=())
    config = kubeconfig("wrong", "default")
    plugin = {"command": sys.executable, "args": ["-c", CREDENTIAL_PLUGIN, user.token], "interactiveMode": "Never"}
    config["users"].append(
        {"name": "sso", "user": {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **plugin}}}
    )
    config["contexts"].append(
        {"name": "team", "context": {"cluster": "lab", "user": "sso", "namespace": sim.namespace}}
    )
    file = user.home / "another config"
    file.write_text(json.dumps(config))

    assert "Unauthorized" in user.error("top", "--kubeconfig", file)
    done = user.run("top", "--kubeconfig", file, "--context", "team", "-o", "json")
    assert names(json.loads(done.stdout)) == ["worker"]
    assert "logging in" in done.stderr


def test_flags_are_spelt_and_placed_as_for_kubectl(sim, node):
    sim.pod(node, "red", labels={"colour": "red"})
    sim.pod(node, "blue")
    user = User(sim)
    user.config.write_text(json.dumps(kubeconfig(user.token, "default")))
    for arguments in (
        ["top", "po", f"-n{sim.namespace}", "-lcolour=red", "-ojson"],
        ["top", "pod", f"-n={sim.namespace}", "-l=colour=red", "-o=json"],
        ["-n", sim.namespace, "top", "--selector=colour=red", "pods", "--output", "json"],
    ):
        assert names(json.loads(user.run(*arguments).stdout)) == ["red"], arguments


def test_each_mistake_is_one_line_that_names_it(sim):
    user = User(sim, roles=())
    mistakes = {
        "shelves": ["top", "shelves"],
        "xml": ["top", "-o", "xml"],
        "nowhere": ["top", "--context", "nowhere"],
        "/no/such/file": ["top", "--kubeconfig", "/no/such/file"],
        "unable to parse": ["top", "-l", "a in"],
        "cannot list": ["top", "-n", "kube-system"],
        '"absent" not found': ["explain", "absent"],
        "deployment/web": ["explain", "deployment/web"],
        "--replicas": ["scale", "deployment/web", "--replicas=-1"],
        "TYPE/NAME": ["scale", "web", "--replicas=1"],
        "widgets": ["scale", "widgets/web", "--replicas=1"],
        '"gone" not found': ["scale", "deployment/gone", "--replicas=1"],
    }
    for named, arguments in mistakes.items():
        assert named in user.error(*arguments), arguments


def test_a_cluster_that_is_down_is_named(sim, node):
    user = User(sim)
    config = kubeconfig(user.token, sim.namespace)
    config["clusters"][0]["cluster"]["server"] = f"https://{node.spare_ip()}:6443"
    user.config.write_text(json.dumps(config))
    assert "connection refused" in user.error("top")


def test_a_missing_kubectl_is_named():
    done = lab.podcost("top", env={"PATH": "/nonexistent"}, check=False)
    assert (done.returncode, done.stderr) == (1, "error: kubectl was not found on PATH\n")


def test_a_pods_text_never_reaches_the_terminal_as_control_characters(sim, node):
    nasty = "\x1b[2J\x07\r\x9b31m\x7f"
    agent = sim.agent(node)
    owner = {"apiVersion": "lab.test/v1", "kind": f"Kind{nasty}", "name": nasty, "uid": "1", "controller": True}
    pod = sim.pod(node, "worker", probed(expression=f'["{nasty}"]'), {nasty: 3})
    mistaken = sim.pod(node, "mistaken", probed(timeout=nasty, scheme=nasty))
    sim.api.patch(pod.path, {"metadata": {"ownerReferences": [owner]}})
    pod.await_cost(3)
    pod.annotate({"controller.kubernetes.io/pod-deletion-cost": "9"}, manager="other")
    agent.await_report(pod, foreign=True)
    mistaken.await_event("InvalidAnnotation")
    user = User(sim)
    for command in (["top"], ["explain", "worker"], ["explain", "mistaken"]):
        for output in ([], ["-o", "json"]):
            done = user.run(*command, *output)
            assert "[2J" in done.stdout
            assert (done.stdout + done.stderr).replace("\n", "").isprintable(), (command, output)


def test_kubectl_completes_commands_flags_and_names(sim, node):
    sim.deployment("web", 0)
    sim.pod(node, "worker")
    user = User(sim)

    def complete(*words):
        return lab.run("kubectl", "__complete", "podcost", *words, env=user.env).stdout.split()[:-1]

    assert {"top", "explain", "scale"} <= set(complete(""))
    assert complete("top", "") == ["pods", "containers", "nodes"]
    assert complete("scale", "--cur") == ["--current-replicas"]
    assert complete("explain", "wo") == ["worker"]
    assert complete("explain", "-n", "default", "wo") == []
    assert complete("scale", "dep") == ["deployment/web"]
    assert complete("top", "--context", "") == ["main"]
    assert sim.namespace in complete("top", "-n", sim.namespace)


def test_the_bash_script_completes(sim):
    script = """
        source <(kubectl-podcost completion bash)
        COMP_WORDS=(kubectl-podcost top no) COMP_CWORD=2
        $(complete -p kubectl-podcost | grep -o '_[a-z]*')
        echo "${COMPREPLY[@]}"
    """
    assert lab.run("bash", "-c", script, env=User(sim).env).stdout == "nodes\n"
