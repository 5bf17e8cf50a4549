import contextlib

import pytest

from tests.cluster.seal import NODE_ADDRESS
from tests.support import full_node
from tests.support.release import BRISK, Release
from tests.support.servers import Receiver
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def release(cluster, helm, image):
    """Shared by a file's tests, each of which says what values it is to `have`."""
    with Release(cluster, helm, **BRISK) as release:
        yield release


@pytest.fixture(scope="module")
def receiver(cluster):
    """A webhook that pods can reach."""
    with contextlib.closing(Receiver(host=NODE_ADDRESS)) as receiver:
        yield receiver


@pytest.fixture(scope="session")
def things(cluster):
    return full_node.scarce_things(cluster)


@pytest.fixture
def empty_node(api):
    """Leaves the node empty for the next test."""
    yield
    api.delete("jobs")
    api.delete("pods", gracePeriodSeconds=1)
    eventually(lambda: not api.list("pods"), 90)
