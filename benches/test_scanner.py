"""Finding one container's processes, beside psutil.process_iter reading each cgroup file."""

import contextlib
import json
import sys
from pathlib import Path

import pytest

from tests.cluster import tools
from tests.cluster.cluster import IS_ROOT
from tests.cluster.host import Host


@pytest.mark.skipif(not IS_ROOT, reason="making cgroups needs root")
@pytest.mark.parametrize("processes", [1000, 10_000])
def test_a_look_up(once, size, results, processes):
    script = [sys.executable, Path(__file__).with_name("scan.py"), str(size(processes, 20)), str(size(15, 1))]
    with contextlib.closing(Host(tools.node()[0], sealed=True)) as host:
        cost = json.loads(once(lambda: host.run(*script, timeout=1200)))

    among = f"among {processes:,} processes, CPU a process"
    results.ratio(f"First scan {among}", cost["first"], "psutil", cost["psutil, first"], "µs", at_least=4)
    results.ratio(f"Repeated look-up {among}", cost["again"], "psutil", cost["psutil, again"], "µs", at_least=30)
    after = f"Repeated look-up after a fork, {among}"
    results.ratio(after, cost["after a fork"], "psutil", cost["psutil, again"], "µs", at_least=30)
