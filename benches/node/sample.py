"""Runs inside a sealed host, and times samples of a node's pods. Prints the seconds of each round, as JSON."""

import json
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import processes
import psutil

from lastcall import _core

_CGROUPS = Path("/sys/fs/cgroup")
_LINE = "2026-01-01T00:00:00.000000000Z stdout F step 1 of many is done\n"


def new_pod(number, count, logs):
    uid, container = f"0a1b2c3d-1111-2222-3333-{number:012}", f"{number:064x}"
    processes.start(uid, container, count)
    log = logs / f"default_pod-{number}_{uid}/main/0.log"
    log.parent.mkdir(parents=True)
    log.touch()
    running = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}
    status = {"name": "main", "state": running, "started": True, "containerID": f"containerd://{container}"}
    return log, {
        "metadata": {"name": f"pod-{number}", "namespace": "default", "uid": uid},
        "spec": {"restartPolicy": "Never", "containers": [{"name": "main"}], "nodeName": "node"},
        "status": {"phase": "Running", "containerStatuses": [status]},
    }


def new_store(pods):
    store, feed = _core.Store.for_agent(_core.Policy({}), 1), _core.Feed("pods", 0)
    feed.feed(store, json.dumps({"metadata": {}, "items": pods}).encode(), (time.time(), 0.0))
    return store


class WithPsutil:
    """Reads the same counters, and remembers each process's pod. It draws no conclusions."""

    def __init__(self, logs):
        self._logs, self._pods = logs, {}

    def sample(self):
        usage, members = defaultdict(list), {}
        for process in psutil.process_iter():
            if process not in self._pods:
                found = processes.CONTAINER.search(Path(f"/proc/{process.pid}/cgroup").read_text())
                self._pods[process] = found and found[1]
            if pod := self._pods[process]:
                with process.oneshot():
                    usage[pod].append((process.cpu_times(), process.status(), process.ppid(), process.name()))
                members[pod] = process.pid
        for pod, pid in members.items():
            files = [Path(f"/proc/{pid}/net/dev"), Path(f"/proc/{pid}/net/snmp")]
            files += [it / f"kubepods/pod{pod}/memory.stat" for it in (_CGROUPS, _CGROUPS / "memory")]
            usage[pod] += [file.read_text().split() for file in files if file.exists()]
        return usage, [log.stat().st_size for log in self._logs]


def main(count, processes_in_all, quiet, rounds):
    """All but the first `quiet` pods write a line between two samples."""
    root = Path(tempfile.mkdtemp())
    sizes = [len(range(number, processes_in_all, count)) for number in range(count)]
    logs, pods = zip(*(new_pod(number, size, root) for number, size in enumerate(sizes)), strict=True)
    time.sleep(6 if rounds > 1 else 0.5)
    store, peer = new_store(pods), WithPsutil(logs)
    detector = _core.Detector(proc="/proc", pod_logs=root, cgroups=_CGROUPS)
    seconds, now, hung = defaultdict(list), 0.0, set()
    while len(hung) < quiet:
        for log in logs[quiet:]:
            with log.open("a") as file:
                file.write(_LINE)
        began = time.process_time()
        statements, pause = detector.sample(store.hang_targets(time.time()), now)
        seconds["lastcall"].append(time.process_time() - began)
        seconds["pause"].append(pause)
        now, hung = now + pause, hung | {it.pod.name for it in statements if it.kind == "hung"}
        assert now < 86_400, "the quiet pods are found hung"
        if len(seconds["psutil"]) <= rounds:
            began = time.process_time()
            assert len(peer.sample()[0]) == count
            seconds["psutil"].append(time.process_time() - began)
    assert hung == {pod["metadata"]["name"] for pod in pods[:quiet]}
    print(json.dumps({name: times[1:] for name, times in seconds.items()}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
