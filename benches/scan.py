"""Runs inside a sealed host: starts processes in containers' cgroups, then times look-ups. Prints JSON."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import psutil

from lastcall._core import Scanner

POD = "0a1b2c3d-1111-2222-3333-444455556666"
PATTERN = re.compile(r"/pod([0-9a-f-]+)/([0-9a-f]{64})")


def populate(count):
    """Ten processes to a container. The namespace takes them, and their cgroups, with it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    hierarchies = [Path(it[1]) for it in mounts if it[2] in ("cgroup", "cgroup2") and "cpuset" not in it[3]]
    for number in range(count):
        pid = os.posix_spawnp("busybox", ["sleep", "3600"], {})
        for hierarchy in hierarchies:
            cgroup = hierarchy / f"kubepods/pod{POD}/{number // 10:064x}"
            cgroup.mkdir(parents=True, exist_ok=True)
            (cgroup / "cgroup.procs").write_text(str(pid))


def with_psutil():
    containers = defaultdict(list)
    for process in psutil.process_iter():
        with contextlib.suppress(OSError), open(f"/proc/{process.pid}/cgroup") as file:  # noqa: PTH123
            if found := PATTERN.search(file.read()):
                containers[found[2]].append(process.pid)
    return containers


def main(count, rounds):
    populate(count)
    time.sleep(6 if rounds > 1 else 0)  # The scanner keeps rereading host processes that are under 5 s old.
    wanted, warm = f"{0:064x}", Scanner("/proc")
    assert {container: pids for container, _, pids in warm.containers()} == with_psutil()
    contenders = {
        "psutil, first": lambda: psutil.process_iter.cache_clear() or with_psutil()[wanted],
        "psutil, again": lambda: with_psutil()[wanted],
        "first": lambda: Scanner("/proc").processes(wanted, POD),
        "after a fork": lambda: warm.processes(wanted, POD),
        "again": lambda: warm.processes(wanted, POD),
    }
    seconds = defaultdict(list)
    for _ in range(rounds):
        subprocess.run(["true"], check=True)
        for name, look_up in contenders.items():
            began = time.process_time()
            assert len(look_up()) == 10
            seconds[name].append(time.process_time() - began)
    print(json.dumps({name: statistics.median(times) / count * 1e6 for name, times in seconds.items()}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
