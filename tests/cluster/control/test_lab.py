"""The lab's control plane is like a real one where podcost can tell the difference."""

from harness import wait
from harness.audit import Audit


def test_a_replica_sets_pods_are_deleted_by_its_controllers_own_account(sim, node, audit):
    controllers = Audit(controllers=True)
    deployment = sim.deployment("worker", 2)
    before = {pod.name for pod in deployment.await_pods(2)}
    (victim,) = before - {pod.name for pod in deployment.scale(1)}
    deletions = wait.until(lambda: controllers.writes(namespace=sim.namespace), "the deletion to be logged")
    assert {(each.account, each.verb, each.name) for each in deletions} == {("replicaset-controller", "delete", victim)}
    assert audit.requests(namespace=sim.namespace) == []
