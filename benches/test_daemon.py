"""The whole daemon at cluster scale, beside client-go. Pods are replayed from another process."""

import http.client
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from benches.subjects import assert_verdicts, cpu, peak_resident, resident, synced, wait_for_events

RATE = 2000
KIB, MIB = 2**10, 2**20


@dataclass
class Reading:
    start_cpu: float
    sync_cpu: float
    resident: int
    idle_cpu: float = 0.0
    event_cpu: float = 0.0


def test_against_client_go(once, workload, informer, size, results, tmp_path):
    large, events, idle = size(150_000, 200), size(20 * RATE, 200), size(10, 0.1)

    def read(pods, informer=None):
        with synced(workload, pods, tmp_path, informer=informer) as (server, daemon):
            time.sleep(idle / 5)
            reading, before = Reading(daemon.start_cpu, daemon.sync_cpu, resident(daemon)), cpu(daemon)
            if pods:
                time.sleep(idle)
                reading.idle_cpu = (cpu(daemon) - before) / idle
            if pods == large:
                before = cpu(daemon)
                server.call("churn", events=events, rate=RATE)
                wait_for_events(daemon, pods + events)
                reading.event_cpu = (cpu(daemon) - before) / events
                assert_verdicts(daemon, workload, pods)
            return reading

    def read_all():
        return [read(pods) for pods in (0, large // 10, large)], informer and [
            read(pods, informer) for pods in (0, large)
        ]

    (empty, small, full), peer = once(read_all)

    kib = (full.resident - empty.resident) / large / KIB
    results.limit("Memory a pod", kib, "KiB", at_most=1)
    if peer:
        results.ratio(
            "Memory a pod", kib, "client-go", (peer[1].resident - peer[0].resident) / large / KIB, "KiB", at_least=10
        )
        results.ratio(
            f"Start and first sync of {large:,} pods, CPU",
            full.start_cpu + full.sync_cpu,
            "client-go",
            peer[1].start_cpu + peer[1].sync_cpu,
            "s",
            at_least=3,
        )
        results.ratio(
            f"CPU a watch event at {RATE:,} a second",
            full.event_cpu * 1e6,
            "client-go",
            peer[1].event_cpu * 1e6,
            "µs",
            at_least=3,
        )
    else:
        results.notices.append("\nGo is not installed, so the client-go peer was left out.")
    growth = f"from {large // 10:,} to {large:,} pods"
    results.limit(
        f"Growth of a sync's CPU {growth}",
        full.sync_cpu / small.sync_cpu,
        "times",
        at_most=12,
        detail=f" ({small.sync_cpu:.2f} s and {full.sync_cpu:.2f} s)",
    )
    results.limit(
        f"Growth of the pods' memory {growth}",
        (full.resident - empty.resident) / max(small.resident - empty.resident, 1),
        "times",
        at_most=12,
    )
    detail = f" ({small.idle_cpu:.2%} and {full.idle_cpu:.2%} of a core)"
    results.limit(
        f"Growth of an idle leader's CPU {growth}",
        full.idle_cpu / max(small.idle_cpu, 1e-9),
        "times",
        at_most=1.2,
        detail=detail,
    )


def test_a_full_relist(once, workload, size, results, tmp_path):
    """A probe's round trip can only be longer than the stall that it meets."""
    pods = size(150_000, 200)
    with synced(workload, pods, tmp_path) as (server, daemon), ThreadPoolExecutor(1) as pool:
        daemon.wait_for("leading")
        probe, round_trips = http.client.HTTPConnection("127.0.0.1", daemon.port), []

        def relist():
            relisting = pool.submit(server.call, "expire")
            while not relisting.done():
                began = time.perf_counter()
                probe.request("GET", "/healthz")
                assert probe.getresponse().read() == b"ok\n"
                round_trips.append(time.perf_counter() - began)
                time.sleep(0.002)

        once(relist)

        assert (daemon.metric("lists_total"), daemon.metric("leader")) == (2, 1)
        assert_verdicts(daemon, workload, pods)
        results.limit(
            f"Peak resident memory through a relist of {pods:,} pods", peak_resident(daemon) / MIB, "MiB", at_most=300
        )
        results.limit(
            "Longest stall of the event loop in that relist",
            max(round_trips) * 1e3,
            "ms",
            at_most=50,
            detail=", and the Lease was kept",
        )


def test_from_event_to_write(once, workload, size, results, tmp_path):
    with synced(workload, size(150_000, 200), tmp_path) as (server, daemon):
        daemon.wait_for("leading")
        latencies = once(lambda: server.call("churn", events=size(30 * RATE, 400), rate=RATE, due_every=100))

    centiles = statistics.quantiles([seconds * 1e3 for seconds in latencies], n=100, method="inclusive")
    detail = f" (median {centiles[49]:.1f}, of {len(latencies)})"
    results.limit(
        f"Event to finishing write amid {RATE:,} a second, 99th percentile",
        centiles[98],
        "ms",
        at_most=20,
        detail=detail,
    )


def test_pods_that_come_and_go(once, workload, size, results, tmp_path):
    events, pods = size(1_000_000, 600), size(15_000, 20)
    with synced(workload, pods, tmp_path, "--kube-api-qps=0") as (server, daemon):
        daemon.wait_for("leading")

        def run():
            readings, seen = [], pods
            for _ in range(10):
                seen += server.call("turnover", events=events // 10 + 2)
                wait_for_events(daemon, seen)
                readings.append(resident(daemon) / MIB)
            return readings

        readings = once(run)

        assert_verdicts(daemon, workload, pods)
    detail = f" ({readings[0]:.0f} after the first tenth, {readings[-1]:.0f} at the end)"
    results.limit(
        f"Memory gained over {events:,} events of pods that come and go",
        readings[-1] - readings[0],
        "MiB",
        at_most=5,
        detail=detail,
    )
