"""Fixtures for a control plane without kubelets."""

import pytest

from harness import chart, lab, shared_hubs
from harness.hub_hold import Scene
from harness.simulation import Simulation


@pytest.fixture(scope="session")
def installed(api):
    """The chart's CRDs, service accounts, RBAC and admission policies."""
    lab.once("rules", chart.fingerprint(), lambda: chart.apply_rules(api))


@pytest.fixture
def sim(api, installed, tmp_path):
    """The test's own namespace, to which it adds nodes, pods and podcost processes."""
    with Simulation(api, tmp_path) as simulation:
        yield simulation


@pytest.fixture
def node(sim):
    """One simulated node."""
    return sim.node()


@pytest.fixture
def scene(api, installed, tmp_path):
    """As `sim`, with what tests of the hold need."""
    with Scene(api, tmp_path) as made:
        yield made


@pytest.fixture
def hubs(installed):
    """Two hubs behind the chart's webhooks and APIService, shared with the tests that run beside this one."""
    shared = shared_hubs.start()
    yield shared
    shared.check()
