"""Daemons under measurement, each against a replaying server."""

import contextlib
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil

from benches.policy import fifty_rules
from benches.replay import Replay
from benches.workload import GANGS, KINDS
from lastcall import classify
from tests.cluster.cluster import free_port
from tests.support.replica import Replica
from tests.support.waiting import eventually

MIB = 2**20


class Informer(Replica):
    """The client-go peer, which serves the same probe and metrics."""

    def __init__(self, log, command, server):
        self._log, self.port = log, free_port()
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [*command, server.url, server.authority, f"127.0.0.1:{self.port}"], stderr=file
            )


@contextlib.contextmanager
def synced(workload, pods, folder, *flags, informer=None, command="run", rules=True):
    """Yields the server, and lastcall or the informer once it has judged every pod, and judged it rightly.

    lastcall has fifty rules loaded, unless `rules` is off. The controller keeps history and asks Prometheus. The
    informer watches pods alone.
    """
    with contextlib.closing(Replay(workload, pods, folder)) as server:
        if informer:
            daemon = Informer(folder / "log", informer, server)
        else:
            flags = [f"--kubeconfig={server.kubeconfig}", *flags, *([fifty_rules(folder)] if rules else [])]
            if command == "run":
                flags += ["--history", f"--prometheus-url={server.url}", f"--prometheus-ca-file={server.authority}"]
                flags += ["--allow-ungated"]  # The replaying server has no admission.
            daemon = Replica(folder / "log", *flags, command=command)
        try:
            server.call("await_first_list")
            daemon.start_cpu = cpu(daemon)
            server.call("release")
            is_a_controller = command == "run" and not informer
            server.call("await_watches", resources=[*KINDS, *[GANGS] * (pods > 0)] if is_a_controller else ["pods"])
            daemon.ready(300)
            if is_a_controller:
                eventually(lambda: daemon.metric("prometheus_inquiries_total", result="answered"), 30, daemon.output)
            wait_until_at_rest(daemon, 0.5 if pods > 1000 else 0.05)
            daemon.sync_cpu = cpu(daemon) - daemon.start_cpu
            if command == "run":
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


def wait_until_at_rest(daemon, seconds=0.5):
    def is_at_rest():
        before = cpu(daemon)
        time.sleep(seconds)
        return cpu(daemon) - before <= seconds / 4

    eventually(is_at_rest)


def cpu(daemon):
    """Seconds, of all its threads. The argument is the kernel's clock ID for a process."""
    return time.clock_gettime(~daemon.process.pid << 3 | 2)


def resident(daemon):
    return psutil.Process(daemon.process.pid).memory_info().rss


def peak_resident(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
