"""Runs inside a sealed host, and times look-ups of one container. Prints the seconds of each round, as JSON."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import time
from collections import defaultdict

import processes
import psutil

from lastcall._core import Scanner

POD = "0a1b2c3d-1111-2222-3333-444455556666"
CGROUPS = "/sys/fs/cgroup"


def with_psutil():
    containers = defaultdict(list)
    for process in psutil.process_iter():
        with contextlib.suppress(OSError), open(f"/proc/{process.pid}/cgroup") as file:  # noqa: PTH123
            if found := processes.CONTAINER.search(file.read()):
                containers[found[2]].append(process.pid)
    return containers


def main(library, count, rounds):
    for number in range(count // 10):
        processes.start(POD, f"{number:064x}", 10)
    time.sleep(6 if rounds > 1 else 0.5)  # The scanner keeps rereading host processes that are under 5 s old.
    os.chdir("/proc")
    wanted, warm, bare = f"{0:064x}", Scanner("/proc", CGROUPS), ctypes.CDLL(library).bare_scan
    assert {container: pids for container, _, pids in warm.containers()} == with_psutil()
    contenders = {
        "psutil, first": lambda: psutil.process_iter.cache_clear() or len(with_psutil()[wanted]) == 10,
        "psutil, again": lambda: len(with_psutil()[wanted]) == 10,
        "bare": lambda: bare() >= count,
        "first, by /proc alone": lambda: len(Scanner("/proc").processes(wanted, POD)) == 10,
        "first": lambda: len(Scanner("/proc", CGROUPS).processes(wanted, POD)) == 10,
        "after a fork": lambda: len(warm.processes(wanted, POD)) == 10,
        "again": lambda: len(warm.processes(wanted, POD)) == 10,
    }
    seconds = defaultdict(list)
    for _ in range(rounds):
        subprocess.run(["true"], check=True)
        for name, is_right in contenders.items():
            began = time.process_time()
            assert is_right(), name
            seconds[name].append(time.process_time() - began)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
