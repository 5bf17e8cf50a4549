import shutil
import subprocess
from pathlib import Path

import pytest

from benches import workload as workloads
from benches.results import Results
from benches.timing import Stopwatch
from tests.cluster import tools
from tests.cluster.cluster import running

_RESULTS = pytest.StashKey[Results]()


def pytest_addoption(parser):
    parser.addoption(
        "--tiny", action="store_true", help="run each benchmark once, at a size that proves only that it works"
    )


def pytest_configure(config):
    config.stash[_RESULTS] = Results()
    config.option.timeout = 1800


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    results = config.stash[_RESULTS]
    if results.rows and not config.option.tiny:
        terminalreporter.section("against the targets")
        terminalreporter.line(results.write(config.rootpath / ".benchmarks"))
        misses = [row for row in results.rows if not row.met]
        terminalreporter.section(f"{len(misses)} of {len(results.rows)} targets missed")
        for row in misses:
            terminalreporter.line(f"{row.measure}: {row.found}; the target is {row.target}", red=True)


@pytest.fixture(scope="session")
def size(request):
    """Picks between a full size and a tiny one."""
    return lambda full, tiny: tiny if request.config.option.tiny else full


@pytest.fixture
def results(request):
    return request.config.stash[_RESULTS]


@pytest.fixture
def stopwatch(request):
    stopwatch = Stopwatch()
    request.node.add_marker(pytest.mark.benchmark(timer=stopwatch, group=request.path.stem.removeprefix("test_")))
    stopwatch.benchmark = request.getfixturevalue("benchmark")
    return stopwatch


@pytest.fixture(scope="session")
def workload():
    with running(with_node=False) as cluster:
        return workloads.shape(cluster)


@pytest.fixture(scope="module")
def cluster():
    with running(with_node=False) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def informer():
    """The client-go peer's program, or None where Go is missing."""
    if not shutil.which("go"):
        return None
    program = tools.CACHE / "informer"
    subprocess.run(["go", "build", "-o", program, "."], cwd=Path(__file__).parent / "peers/informer", check=True)
    return program
