"""The whole daemon at cluster scale, beside client-go. The cluster is replayed from another process."""

import statistics
import time
from dataclasses import astuple, dataclass

import pytest

from benches.subjects import MIB, assert_verdicts, cpu, resident, synced, wait_for_events

RATE = 2000
PEERS = {"trimmed": "the trimmed informer", "usual": "the usual informer"}


@dataclass
class Reading:
    start_cpu: float
    sync_cpu: float
    resident: int
    event_cpu: float = 0.0
    resident_when_busy: int = 0


@pytest.fixture(scope="module")
def large(size):
    return size(150_000, 200)


@pytest.fixture(scope="module")
def readings(workload, informer, large, size, tmp_path_factory):
    """By subject and number of pods. The subjects take turns, as a machine's speed drifts, and each has its medians."""
    seconds = size(20, 0.1)

    def read(subject, pods):
        command = [informer, subject] if subject in PEERS else None
        with synced(workload, pods, tmp_path_factory.mktemp(subject), informer=command) as (server, daemon):
            daemon.probe("/settle")
            time.sleep(seconds / 10)
            reading, before = Reading(daemon.start_cpu, daemon.sync_cpu, resident(daemon)), cpu(daemon)
            if pods == large:
                server.call("churn", seconds=seconds, rate=RATE)
                wait_for_events(daemon, pods + seconds * RATE)
                reading.event_cpu = (cpu(daemon) - before) / (seconds * RATE)
                reading.resident_when_busy = resident(daemon)
                assert_verdicts(daemon, workload, pods)
            return astuple(reading)

    peers = PEERS if informer else ()
    compared = [("lastcall", large // 10), ("lastcall", large), *((peer, large) for peer in peers)]
    runs = {it: [read(*it)] for it in [("lastcall", 0), *([("usual", 0)] if informer else []), *compared]}
    for it in compared * (size(5, 1) - 1):
        runs[it].append(read(*it))
    return {it: Reading(*map(statistics.median, zip(*each, strict=True))) for it, each in runs.items()}


@pytest.fixture
def compare(readings, large, results):
    def compare(measure, figure, unit, **targets):
        for peer in (peer for peer in targets if (peer, large) in readings):
            ours, theirs = (figure(readings[subject, large]) for subject in ("lastcall", peer))
            results.ratio(measure, ours, PEERS[peer], theirs, unit, at_least=targets[peer])

    return compare


def test_a_first_sync(stopwatch, readings, large, compare, results):
    small, full = (readings["lastcall", pods].sync_cpu for pods in (large // 10, large))
    stopwatch.record([full])

    measure = f"Start and first sync of {large:,} pods, CPU"
    compare(measure, lambda it: it.start_cpu + it.sync_cpu, "s", trimmed=3, usual=3)
    measure = f"Growth of a sync's CPU from {large // 10:,} to {large:,} pods"
    results.limit(measure, full / small, "times", at_most=12, detail=f" ({small:.2f} s and {full:.2f} s)")


def test_a_watch_event(stopwatch, readings, large, compare):
    stopwatch.record([readings["lastcall", large].event_cpu])

    compare(f"CPU a watch event at {RATE:,} a second", lambda it: it.event_cpu * 1e6, "µs", trimmed=4, usual=3)


def test_memory(readings, large, compare, results):
    def gained(subject, pods):
        return max(readings[subject, pods].resident - readings[subject, 0].resident, 1)

    measure = f"Memory in all, with {large:,} pods that change"
    compare(measure, lambda it: it.resident_when_busy / MIB, "MiB", trimmed=5, usual=3)
    compare("The same at rest, once Go has been made to collect", lambda it: it.resident / MIB, "MiB", trimmed=3)
    kib = gained("lastcall", large) / large / 1024
    results.limit("Memory a pod", kib, "KiB", at_most=1)
    if ("usual", 0) in readings:
        results.ratio("Memory a pod", kib, PEERS["usual"], gained("usual", large) / large / 1024, "KiB", at_least=10)
    else:
        results.notices.append("\nGo is not installed, so the informers were left out.")
    measure = f"Growth of the pods' memory from {large // 10:,} to {large:,} pods"
    results.limit(measure, gained("lastcall", large) / gained("lastcall", large // 10), "times", at_most=12)


def test_an_idle_second(stopwatch, workload, large, size, results, tmp_path_factory):
    """The two leaders idle side by side, so that the machine's speed is the same for both."""
    seconds = size(120, 0.1)  # Prometheus is asked every 30 s.
    with (
        synced(workload, large // 10, tmp_path_factory.mktemp("small")) as (_, one),
        synced(workload, large, tmp_path_factory.mktemp("full")) as (_, other),
    ):
        time.sleep(seconds / 10)
        before = {daemon: cpu(daemon) for daemon in (one, other)}
        time.sleep(seconds)
        small, full = ((cpu(daemon) - at_first) / seconds for daemon, at_first in before.items())
    stopwatch.record([full])

    measure = f"Growth of an idle leader's CPU from {large // 10:,} to {large:,} pods"
    detail = f" ({small:.2%} and {full:.2%} of a core)"
    results.limit(measure, full / max(small, 1e-9), "times", at_most=1.2, detail=detail)
