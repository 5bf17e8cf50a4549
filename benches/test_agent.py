"""What every node pays: the agent's memory, its look-ups in /proc, and its samples. The processes are real."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean, median

import pytest

from benches.subjects import MIB, resident, synced
from tests.cluster import tools
from tests.cluster.cluster import IS_ROOT
from tests.cluster.host import Host

pytestmark = pytest.mark.skipif(not IS_ROOT, reason="making cgroups needs root")

_HERE = Path(__file__).parent


def on_a_node(script, *arguments):
    with contextlib.closing(Host(tools.node()[0], sealed=True)) as host:
        return json.loads(host.run(sys.executable, _HERE / "node" / script, *map(str, arguments), timeout=1200))


@pytest.fixture(scope="module")
def bare_scan(tmp_path_factory):
    library = tmp_path_factory.mktemp("peer") / "bare_scan.so"
    options = ["--edition=2024", "--crate-type=cdylib", "-O", "-o", library]
    subprocess.run(["rustc", *options, _HERE / "peers/bare_scan.rs"], check=True)
    return library


@pytest.mark.parametrize("processes", [1000, 10_000])
def test_a_look_up(stopwatch, bare_scan, size, results, processes):
    seconds = on_a_node("scan.py", bare_scan, size(processes, 20), size(25, 1))
    stopwatch.record(seconds["after a fork"])

    cost = {name: median(times) / processes * 1e6 for name, times in seconds.items()}
    among = f"among {processes:,} processes, CPU a process"
    results.ratio(f"First scan {among}", cost["first"], "psutil", cost["psutil, first"], "µs", at_least=4)
    measure = "Without the cgroups, what it adds to one open and read a process"
    results.limit_added(measure, cost["first, by /proc alone"], cost["bare"], "µs", at_most=10)
    for measure, name, target in (("Repeated look-up", "again", 30), ("Look-up after a fork", "after a fork", 100)):
        results.ratio(f"{measure} {among}", cost[name], "psutil", cost["psutil, again"], "µs", at_least=target)


@pytest.mark.parametrize("quiet", [10, 110])
def test_a_sample_for_hangs(stopwatch, size, results, quiet):
    seconds = on_a_node("sample.py", size(110, 3), size(5000, 12), size(quiet, 2), size(15, 1))
    stopwatch.record(seconds["lastcall"])
    ours = mean(seconds["lastcall"])  # Some samples read every process, and most do not.

    measure = f"A sample of 110 pods and 5,000 processes, with {quiet} pods idle, CPU"
    results.ratio(measure, ours * 1e3, "psutil", median(seconds["psutil"]) * 1e3, "ms", at_least=10)
    share = ours / median(seconds["pause"]) * 100
    results.limit("Its share of a core, at the default time-out", share, "%", at_most=0.2)


@pytest.mark.parametrize("rules", [False, True])
def test_an_idle_agent(workload, size, results, tmp_path, rules):
    """Its pods are made up, and so have no processes."""
    flags = ["--node-name=node-0000", "--detect-hangs", "--dry-run", f"--pod-logs-root={tmp_path}"]
    with synced(workload, 110, tmp_path, *flags, command="agent", rules=rules) as (_, agent):
        time.sleep(size(10, 0))
        assert agent.metric("watch_events_total") == 110
        measure = "The same, with the 50 rules" if rules else "Memory of an idle agent with 110 pods"
        results.limit(measure, without := resident(agent) / MIB, "MiB", at_most=45)
    if not rules:
        flags += ["--stacks", "--state-hangs"]
        with synced(workload, 110, tmp_path, *flags, command="agent", rules=rules) as (_, agent):
            time.sleep(size(10, 0))
            results.limit_added("What `--stacks` adds to that", resident(agent) / MIB, without, "MiB", at_most=1)
