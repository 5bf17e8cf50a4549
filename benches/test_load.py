"""A leader with a large cluster, under the loads that could stall it or make it grow."""

import contextlib
import http.client
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benches.policy import fifty_rules
from benches.subjects import (
    MIB,
    assert_verdicts,
    cpu,
    peak_resident,
    resident,
    synced,
    wait_for_events,
    wait_until_at_rest,
)
from benches.timing import centiles_in_ms
from tests.support.waiting import eventually

RATE = 2000
EVENTS_RATE = 5000


@pytest.fixture
def pods(size):
    return size(150_000, 200)


@pytest.fixture
def leader(workload, pods, tmp_path):
    with synced(workload, pods, tmp_path) as (server, daemon):
        daemon.wait_for("leading")
        yield server, daemon
        assert daemon.metric("leader") == 1
        assert not daemon.logged("leaving an unreadable")


@contextlib.contextmanager
def probed(daemon):
    """Yields the round trips of a probe, which can only be longer than the stalls that they meet."""
    probe, round_trips, done = http.client.HTTPConnection("127.0.0.1", daemon.port), [], threading.Event()

    def keep_probing():
        while not round_trips or not done.wait(0.002):
            began = time.perf_counter()
            probe.request("GET", "/healthz")
            assert probe.getresponse().read() == b"ok\n"
            round_trips.append(time.perf_counter() - began)

    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(keep_probing)
        try:
            yield round_trips
        finally:
            done.set()
        probing.result()


def test_a_full_relist(stopwatch, leader, workload, pods, results):
    server, daemon = leader
    with probed(daemon) as round_trips:
        stopwatch.time(lambda: server.call("expire"), clock=lambda: cpu(daemon))

    assert daemon.metric("lists_total") == 2
    assert_verdicts(daemon, workload, pods)
    results.limit(f"Peak memory through a relist of {pods:,} pods", peak_resident(daemon) / MIB, "MiB", at_most=300)
    results.limit("Longest stall of the event loop in that relist", max(round_trips) * 1e3, "ms", at_most=50)


def test_a_policy_reload(stopwatch, leader, pods, results, tmp_path):
    _, daemon = leader

    def reload():
        fifty_rules(tmp_path, lasting="10001h")
        daemon.wait_for("reloaded the policy file")
        wait_until_at_rest(daemon)

    with probed(daemon) as round_trips:
        stopwatch.time(reload, clock=lambda: cpu(daemon))

    measure = f"Longest stall of the event loop in a policy reload at {pods:,} pods"
    results.limit(measure, max(round_trips) * 1e3, "ms", at_most=50)


def test_from_event_to_write(stopwatch, leader, size, results):
    latencies = leader[0].call("churn", seconds=size(30, 0.2), rate=RATE, due_every=100)
    stopwatch.record(latencies)

    slow, detail = centiles_in_ms(latencies)
    results.limit(
        f"Event to finishing write amid {RATE:,} a second, 99th percentile", slow, "ms", at_most=20, detail=detail
    )


def test_a_storm_of_events(stopwatch, leader, size, results):
    (server, daemon), seconds = leader, size(600, 1)
    latencies, readings = [], []
    for _ in range(10):
        latencies += server.call("churn", seconds=seconds / 10, rate=RATE, due_every=100, events_rate=EVENTS_RATE)
        readings.append(resident(daemon) / MIB)
    stopwatch.record(latencies)

    slow, detail = centiles_in_ms(latencies)
    storm = f"{EVENTS_RATE:,} Events a second for {seconds / 60:g} minutes"
    results.limit(f"The same, with {storm} as well", slow, "ms", at_most=20, detail=detail)
    _flat(results, "Memory gained in that storm", readings)


def test_pods_that_come_and_go(stopwatch, workload, size, results, tmp_path):
    events, pods = size(1_000_000, 600), size(15_000, 20)
    with synced(workload, pods, tmp_path, "--kube-api-qps=0") as (server, daemon):
        daemon.wait_for("leading")
        readings, seen = [], [pods]

        def a_tenth():
            seen.append(server.call("turnover", events=events // 10 + 2))
            wait_for_events(daemon, sum(seen))
            # Pods fail faster here than their Events can be posted.
            eventually(lambda: not daemon.metric("queue_depth", queue="events"), 60, daemon.output)
            readings.append(resident(daemon) / MIB)

        stopwatch.time(a_tenth, clock=lambda: cpu(daemon), rounds=10)
        assert_verdicts(daemon, workload, pods)
    _flat(results, f"Memory gained over {events:,} events of pods that come and go", readings)


def _flat(results, measure, readings):
    detail = f" ({readings[0]:.0f} after the first tenth, {readings[-1]:.0f} at the end)"
    results.limit(measure, readings[-1] - readings[0], "MiB", at_most=5, detail=detail)
