import contextlib
import fcntl
import itertools
import os
import signal
import tempfile
from pathlib import Path

import hypothesis
import pytest

from tests.cluster import images, node, tools
from tests.cluster.cluster import IS_ROOT, running
from tests.support import distribution, incidents, passes
from tests.support.helm import Helm
from tests.support.image import build_into
from tests.support.replica import LASTCALL, Replica, command
from tests.support.servers import Proxy, Receiver
from tests.support.waiting import eventually

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

_NEEDS_ROOT = "needs root"
# For speed alone. One worker builds the image while the others need none, and then the longest files go first.
_FIRST = ("e2e/test_conversion", "e2e/test_stale_status", "e2e/test_agent", "e2e/test_policy", "e2e/test_deadline")
_FIRST += ("e2e/test_prometheus",)
_FIRST += ("e2e/test_gate", "e2e/test_installation", "e2e/test_release", "integration/test_election", "e2e/test_hangs")
_FIRST += ("integration/test_install.", "integration/test_watch", "integration/test_reports", "e2e/test_gangs")
_FIRST += (
    "e2e/test_history",
    "integration/test_history",
    "e2e/test_teams",
    "e2e/test_finishing",
    "e2e/test_whole",
    "e2e/test_outcomes",
    "e2e/test_examples",
)


def pytest_configure():
    if os.environ.get("CI") and not IS_ROOT:
        raise pytest.UsageError("CI must run as root: the tests on the real kubelet may not be left out")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda it: next((place for place, name in enumerate(_FIRST) if name in it.nodeid), len(_FIRST)))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if not IS_ROOT and item.path.parent.name in ("e2e", "engines", "nodes"):
        pytest.skip(_NEEDS_ROOT)


def pytest_terminal_summary(terminalreporter):
    if left_out := [it for it in terminalreporter.stats.get("skipped", []) if _NEEDS_ROOT in str(it.longrepr)]:
        terminalreporter.section("left out, as a real kubelet needs root")
        for report in left_out:
            terminalreporter.line(report.nodeid)


@pytest.fixture(scope="session")
def cluster():
    with running() as cluster:
        yield cluster


@pytest.fixture
def api(cluster):
    """A client within a new namespace."""
    api = cluster.new_namespace()
    yield api
    api.delete("cronjobs"), api.delete("jobs")
    api.delete("pods", gracePeriodSeconds=0)


@pytest.fixture
def kubeconfig(cluster, api, tmp_path):
    return str(cluster.write_kubeconfig(tmp_path / "config", namespace=api.namespace))


@pytest.fixture
def lastcall(kubeconfig):
    """Runs a command in the test's namespace."""
    return lambda *arguments, **options: command(*arguments, environment={"KUBECONFIG": kubeconfig}, **options)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_proxy(cluster, stack):
    return lambda: stack.enter_context(contextlib.closing(Proxy(cluster.api)))


@pytest.fixture
def proxy(new_proxy):
    return new_proxy()


@pytest.fixture
def new_receiver(cluster, stack):
    return lambda *answers: stack.enter_context(contextlib.closing(Receiver(*answers)))


@pytest.fixture
def start(cluster, api, tmp_path, stack):
    """Starts `lastcall run` on the test's namespace, by default with no election and no need of a gate."""
    numbers = itertools.count()

    def start(*flags, via=None, user=None, elect=False, environment=None, everywhere=False, ungated=True):
        name = tmp_path / f"replica-{next(numbers)}"
        kubeconfig = cluster.write_kubeconfig(name, server=via and via.url, user=user, namespace=api.namespace)
        flags = [f"--kubeconfig={kubeconfig}", *flags]
        flags += [] if everywhere else [f"--namespace={api.namespace}"]
        flags += [] if elect else ["--no-leader-elect"]
        flags += ["--allow-ungated"] if ungated else []
        replica = Replica(name.with_suffix(".log"), *flags, environment=environment)
        stack.callback(lambda: print(f"--- {name.name}\n{replica.output()[-6000:]}"))
        stack.callback(replica.stop, signal.SIGKILL)
        return replica

    return start


@pytest.fixture
def start_agent(cluster, api, stack):
    """Starts `lastcall agent` beside the real kubelet."""

    def start_agent(*flags, wrapper=()):
        flags = [
            f"--kubeconfig={cluster.kubeconfig}",
            f"--node-name={node.NAME}",
            f"--namespace={api.namespace}",
            *flags,
        ]
        agent = cluster.host.start(
            *wrapper, LASTCALL, "agent", "--metrics-bind-address=0", "--health-probe-bind-address=0", *flags
        )
        stack.callback(lambda: print(agent.output()))
        stack.callback(agent.stop)
        eventually(lambda: "pods are in sync" in agent.output(), 30, agent.output)
        return agent

    return start_agent


@pytest.fixture(scope="session")
def distributions(cluster, tmp_path_factory):
    with cluster.host.online():
        return distribution.wheel_and_sdist(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="session")
def helm(cluster):
    with cluster.host.online():
        return Helm(cluster, tools.helm())


@pytest.fixture(scope="session")
def image(cluster, tmp_path_factory, worker_id):
    """The archive of the image, which the node then has. Parallel workers share one build."""
    folder = tmp_path_factory.getbasetemp()
    archive = (folder if worker_id == "master" else folder.parent) / "lastcall.tar"
    with archive.with_suffix(".lock").open("a") as lock, cluster.host.online():
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            with tempfile.TemporaryDirectory() as scratch:
                build_into(archive, Path(scratch))
    images.load_archive(cluster.host, archive)
    return archive


@pytest.fixture
def definition(cluster):
    """That of incidents."""
    incidents.install(cluster)


@pytest.fixture
def failing_passes(api):
    """The proof that a verdict from a grace needs, for pods on a stand-in node."""
    with passes.failing(api):
        yield


@pytest.fixture
def deadlines(api):
    """Has the stand-in node fail a pod that is past its deadline."""
    with passes.honouring_deadlines(api):
        yield
