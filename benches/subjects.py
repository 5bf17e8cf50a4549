"""Daemons under measurement, each against a replaying server."""

import contextlib
import json
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil

from benches.replay import Replay
from lastcall import classify
from tests.cluster.cluster import free_port
from tests.support.replica import Replica
from tests.support.waiting import eventually


class Informer(Replica):
    """The client-go peer, which serves the same probe and metrics."""

    def __init__(self, log, program, server):
        self._log, self.port = log, free_port()
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [program, server.url, server.authority, f"127.0.0.1:{self.port}"], stderr=file
            )


def _lastcall(log, server, flags):
    cluster = {"name": "c", "cluster": {"server": server.url, "certificate-authority": str(server.authority)}}
    context = {"name": "c", "context": {"cluster": "c", "user": "u"}}
    user = {"name": "u", "user": {"token": "unchecked"}}
    config = {"current-context": "c", "clusters": [cluster], "contexts": [context], "users": [user]}
    log.with_name("config").write_text(json.dumps(config))
    return Replica(log, f"--kubeconfig={log.with_name('config')}", *flags)


@contextlib.contextmanager
def synced(workload, pods, folder, *flags, informer=None):
    """Yields the server, and lastcall or the informer once it has judged every pod, and judged it rightly."""
    with contextlib.closing(Replay(workload, pods, folder)) as server:
        daemon = Informer(folder / "log", informer, server) if informer else _lastcall(folder / "log", server, flags)
        try:
            server.call("await_first_list")
            daemon.start_cpu = cpu(daemon)
            server.call("release")
            server.call("await_watch")
            daemon.ready(300)
            daemon.sync_cpu = cpu(daemon) - daemon.start_cpu
            assert_verdicts(daemon, workload, pods)
            yield server, daemon
        finally:
            daemon.stop(signal.SIGKILL)


def assert_verdicts(daemon, workload, pods):
    cycle = [verdict.verdict for verdict in classify(workload.protobuf_page(range(len(workload.cycle))))]
    expected = Counter(cycle[number % len(cycle)] for number in range(pods))
    assert {verdict: daemon.metric("pods", verdict=verdict) for verdict in expected} == expected


def wait_for_events(daemon, count):
    eventually(lambda: daemon.metric("watch_events_total") >= count, 120, daemon.output)


def cpu(daemon):
    """Seconds, of all its threads. The argument is the kernel's clock ID for a process."""
    return time.clock_gettime(~daemon.process.pid << 3 | 2)


def resident(daemon):
    return psutil.Process(daemon.process.pid).memory_info().rss


def peak_resident(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
