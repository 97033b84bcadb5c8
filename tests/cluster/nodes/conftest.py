"""Fixtures for a lab with real nodes: node1 has cgroup v2 and the systemd driver, node2 has v1 and cgroupfs."""

import pytest

from harness.release import NODES

from . import scripted
from .installation import Installation


@pytest.fixture(scope="module")
def release(api):
    """podcost, built into its image and installed by Helm, with resizing and the hub."""
    installed = Installation(api)
    installed.ensure()
    scripted.load_image()
    return installed


@pytest.fixture
def space(api, release):
    """The test's own namespace."""
    with scripted.Stage(api) as namespace:
        yield namespace


@pytest.fixture(scope="module")
def stage(api, release):
    """A namespace for a whole module, whose pods start together because starting is slow."""
    with scripted.Stage(api) as namespace:
        yield namespace


@pytest.fixture(params=NODES.values(), ids=NODES.keys())
def node(request):
    """The name of each node in turn."""
    return request.param
