"""How many agents, cut off from the API server together, spread their requests when it is back.

Each agent is a real process with default flags, on a node with many pods. One of them has a cost, which changes during
the outage.
"""

import argparse
import time
from collections import Counter

from rig import simulation

from harness import proxy, wait
from harness.workloads import COST, PORT, settings


def describe(title: str, times: list[float]) -> None:
    """`times` are in seconds, from the start of a period."""
    if not times:
        print(f"{title:28}{0:9}")
        return
    times = sorted(times)
    busiest = max(sum(start <= other < start + 1 for other in times) for start in times)
    spread = "".join(f"{times[int(share * (len(times) - 1))]:9.1f} s" for share in (0, 0.5, 0.9, 1))
    print(f"{title:28}{len(times):9}{busiest:16}{spread}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--pods", type=int, default=30, help="on each node")
    parser.add_argument("--seconds", type=int, nargs="+", default=[2, 60], help="the length of each outage")
    options = parser.parse_args()

    with simulation() as sim:
        nodes = [sim.node() for _ in range(options.agents)]
        gateway = proxy.Proxy(nodes[0].spare_ip(), sim.scratch)
        sim.undo.callback(gateway.close)
        pods = [sim.pod(node, f"worker-{number}", settings(port=PORT), 1) for number, node in enumerate(nodes)]
        for number, node in enumerate(nodes):
            for other in range(options.pods - 1):
                sim.answers[f"other-{number}-{other}"] = None
                sim.create_pod(node.name, f"other-{number}-{other}", labels={"other": ""})
            agent = sim.agent(node, env=gateway.env, start=False)
            (agent.account_dir / "ca.crt").write_bytes(gateway.ca_file.read_bytes())
            agent.start()

        def await_recovery(cost: int, since: float) -> None:
            def right() -> int:
                time.sleep(1)  # each look is a list
                workers = sim.api.items(f"/api/v1/namespaces/{sim.namespace}/pods", labelSelector="!other")
                return Counter(pod["metadata"]["annotations"].get(COST) for pod in workers)[str(cost)]

            gateway.await_exchanges(len(pods), since, verb="watch", resource="pods", status=200)
            gateway.await_exchanges(len(pods), since, verb="watch", resource="podcostpolicies", status=200)
            wait.until_equal(right, len(pods), "the number of right costs", 300)

        await_recovery(1, 0)
        for number, seconds in enumerate(options.seconds, 1):
            time.sleep(15)  # the agents forget their back-off once a watch has lasted
            gateway.inject(proxy.hang_up)
            began = time.monotonic()
            gateway.cut()
            for pod in pods:
                pod.serve(10**number)
            time.sleep(max(0, began + seconds - time.monotonic()))
            gateway.heal()
            back = time.monotonic()
            await_recovery(10**number, began)

            columns = "".join(f"{name:>11}" for name in ("first", "half by", "90% by", "last"))
            print(f"\n{f'an outage of {seconds} s':28}{'requests':>9}{'busiest second':>16}{columns}")
            if during := [each.time - began for each in gateway.exchanges(began) if each.time < back]:
                describe("during it", during)
            after: dict[str, dict[str, object]] = {
                "after it, all": {},
                "  lists of pods": {"verb": "list", "resource": "pods"},
                "  writes of costs": {"verb": "patch"},
            }
            for title, fields in after.items():
                describe(title, [each.time - back for each in gateway.exchanges(back, **fields)])
            lists = gateway.exchanges(back, verb="list", resource="pods")
            describe("  lists past the cache", [each.time - back for each in lists if "Version=" not in each.target])


if __name__ == "__main__":
    main()
