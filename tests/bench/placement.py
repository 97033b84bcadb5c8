"""How many nodes a scale-in of idle pods leaves empty, by Kubernetes' own choice and with tie-break: EmptyNodes."""

import argparse

from rig import simulation

from harness.hub import Installation
from harness.hub_gate import Fleet
from harness.workloads import settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10)
    parser.add_argument("--replicas", type=int, default=60)
    options = parser.parse_args()
    with simulation() as sim:
        fleet = Fleet(sim, Installation(sim).with_gate(), options.nodes)
        for name, annotations in {"kubernetes": settings(), "empty-nodes": settings(tie_break="EmptyNodes")}.items():
            deployment = sim.deployment(name, options.replicas, annotations)
            deployment.await_pods(options.replicas)
            if annotations:
                fleet.await_measured(deployment, options.replicas)
            for replicas in (options.replicas * 3 // 4, options.replicas // 2, options.replicas // 4):
                used = {pod.node_name() for pod in deployment.scale(replicas)}
                print(f"{name:12} down to {replicas:3}: {options.nodes - len(used)} of {options.nodes} nodes are empty")
            deployment.scale(0)


if __name__ == "__main__":
    main()
