"""The API server fails, or the way to it does. `Trial.verify` says what must hold afterwards."""

import itertools
import re
import time

import pytest

from harness import chart, lab, proxy, wait
from harness.api import ApiError

from .faults import POD_BURST, Trial


@pytest.mark.exclusive
def test_the_api_server_is_killed(sim, node, api):
    trial = Trial(sim, node, proxied=False).settle()
    trial.oom(trial.first)
    lab.signal_api_server()
    try:
        trial.serve(trial.second, 120)
        trial.agent.await_report(trial.second, measured=120)
        trial.agent.await_count("podcost_api_requests_total", 1, verb="watch", resource="pods")
        assert trial.agent.status("/healthz") == 200
    finally:
        api.await_ready()
    trial.change_everything()
    trial.verify()


def test_the_api_server_falls_silent(sim, node):
    trial = Trial(sim, node, "--watch-timeout=2s").settle()
    trial.proxy.inject(proxy.ignore)
    trial.proxy.mute_watches()
    trial.change_everything()
    trial.agent.await_metric("podcost_api_watch_synced", 0)
    trial.agent.await_report(trial.first, measured=110, published=11)
    assert trial.agent.status("/healthz") == 200
    assert trial.agent.metrics().value("podcost_api_watch_synced") == 0
    trial.proxy.heal()
    trial.verify()


def gaps(exchanges):
    return [later.time - earlier.time for earlier, later in itertools.pairwise(exchanges)]


@pytest.mark.parametrize("code", [429, 503])
def test_a_refused_write_waits_as_long_as_it_is_told(sim, node, code):
    trial = Trial(sim, node, "--samples=off").settle()
    began = time.monotonic()
    trial.proxy.inject(proxy.refuse(code, retry_after=5), is_write=True)
    trial.serve(trial.first, 110)
    trial.proxy.await_exchanges(1, began, is_write=True)
    trial.agent.await_count("podcost_api_requests_total", 1, code=str(code))
    trial.proxy.heal()
    trial.serve(trial.second, 120)  # the pause is for this pod's write as well
    trial.verify()
    assert gaps(trial.proxy.exchanges(began, is_write=True))[0] >= 5


@pytest.mark.parametrize("verb", ["watch", "list"])
def test_a_refused_read_waits_as_long_as_it_is_told(sim, node, verb):
    trial = Trial(sim, node).settle()
    began = time.monotonic()
    trial.proxy.inject(proxy.refuse(429, retry_after=6), verb=verb)
    if verb == "list":
        trial.proxy.inject(proxy.refuse(410), verb="watch")
    trial.proxy.cut()
    trial.change_everything()
    trial.proxy.await_exchanges(1, began, verb=verb, resource="pods")
    trial.proxy.heal()
    trial.verify()
    assert gaps(trial.proxy.exchanges(began, verb=verb, resource="pods"))[0] >= 6


def test_after_a_break_it_watches_on_and_lists_nothing(sim, node):
    trial = Trial(sim, node).settle()
    began = time.monotonic()
    trial.proxy.inject(proxy.hang_up)
    trial.proxy.cut()
    trial.change_everything()
    trial.proxy.await_exchanges(1, began, verb="watch", resource="pods")
    trial.proxy.heal()
    trial.verify()
    assert trial.proxy.exchanges(began, verb="list", resource="pods") == []


def test_a_restored_etcd_is_noticed_within_seconds_and_only_then_is_it_read(sim, node):
    """The agent's version is one that the real server has not reached."""

    def from_the_future(exchange):
        exchange.target = re.sub(r"resourceVersion=\d+", f"resourceVersion={10**15}", exchange.target)
        exchange.forward()

    trial = Trial(sim, node, "--watch-timeout=1h").settle()
    began = time.monotonic()
    trial.proxy.inject(from_the_future, resource="pods", is_write=False)
    trial.proxy.cut()
    trial.change_everything()
    lists = trial.proxy.await_exchanges(2, began, verb="list", resource="pods")
    trial.proxy.heal()
    trial.verify()
    assert ["resourceVersion" in each.target for each in lists[:2]] == [True, False]


def test_every_request_gets_500(sim, node):
    trial = Trial(sim, node).settle()
    began = time.monotonic()
    trial.proxy.inject(proxy.refuse(500))
    trial.change_everything()
    trial.proxy.await_exchanges(3, began, is_write=True)
    trial.proxy.cut()
    trial.proxy.await_exchanges(2, began, verb="watch", resource="pods")
    trial.proxy.heal()
    trial.verify()
    assert trial.agent.log().count("cannot watch pods: injected") == 1


def test_failed_writes_do_not_spend_a_pods_budget(sim, node):
    trial = Trial(sim, node, "--pod-writes-per-hour=1").settle()
    began = time.monotonic()
    trial.proxy.inject(proxy.refuse(503), verb="patch")
    trial.serve(trial.first, 110)
    trial.proxy.await_exchanges(POD_BURST - 1, began, verb="patch")
    trial.proxy.heal()
    trial.verify()


def test_writes_that_were_stored_get_500_and_are_not_repeated(sim, node):
    trial = Trial(sim, node).settle()
    began = time.monotonic()
    trial.proxy.inject(proxy.fail_after_applying, is_write=True)
    trial.serve(trial.first, 110)
    trial.oom(trial.second)
    trial.await_costs()
    trial.await_kills()
    trial.proxy.heal()
    trial.oom(trial.second)
    trial.verify()
    assert len(trial.proxy.exchanges(began, verb="patch", name="first")) == 1
    wait.until_equal(lambda: len(trial.second.events("OOMKilled")), 2, "the number of Events")


@pytest.mark.parametrize("version", [1, 10**15], ids=["expired", "never-reached"])
def test_a_watch_starts_from_a_version_that_the_server_does_not_have(sim, node, version):
    """To the first it says 410 inside a 200. To the second, as after a restore of etcd, it says nothing."""
    trial = Trial(sim, node, *(["--watch-timeout=3s"] if version > 1 else [])).settle()
    began = time.monotonic()
    trial.proxy.inject(proxy.from_version(version), verb="watch", resource="pods")
    trial.proxy.cut()
    trial.proxy.await_exchanges(1, began, verb="watch", resource="pods", status=200)
    trial.proxy.heal()
    trial.change_everything()
    trial.delete(trial.first)
    trial.verify()
    trial.agent.await_report(trial.first, name=None)
    lists = trial.proxy.exchanges(began, verb="list", resource="pods")
    assert lists and all(re.search("resourceVersion=[1-9]", each.target) for each in lists), "from the cache"


def test_a_watch_that_does_not_show_the_agents_own_write_is_given_up(sim, node):
    trial = Trial(sim, node, "--watch-timeout=1h").settle()
    trial.proxy.await_exchanges(1, 0, verb="watch", resource="pods", status=200)
    began = time.monotonic()
    trial.proxy.mute_watches()
    trial.change_everything()
    trial.verify()
    assert len(trial.proxy.exchanges(began, verb="patch", name="first")) == 1


def test_the_token_is_replaced_and_the_old_one_revoked(sim, node, api):
    trial = Trial(sim, node, proxied=False).settle()
    with_old_token = trial.agent.api()
    successor = sim.system_pod(node, "agent", {})
    trial.mount("token", api.token(chart.NAMESPACE, "podcost-agent", successor.get()))
    trial.agent.pod.delete()  # a token dies with the pod to which it is bound

    def revoked():
        try:
            with_old_token.get(trial.first.path)
        except ApiError as error:
            return error.code == 401

    wait.until(revoked, "the API server to refuse the old token")
    trial.change_everything()
    trial.verify()


def test_a_new_ca_is_trusted_once_it_is_mounted_and_not_before(sim, node):
    trial = Trial(sim, node).settle()
    trial.proxy.replace_ca()
    trial.proxy.cut()
    trial.change_everything()
    wait.until(lambda: trial.proxy.refused_handshakes >= 2, "the agent to refuse the new certificate")
    trial.agent.await_log("certificate")
    assert trial.first.cost() == 11
    trial.trust_proxy()
    trial.verify()
