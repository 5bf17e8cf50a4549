"""How the cost of signals grows with the pods, against a real Prometheus. A tenth of them are idle."""

import contextlib
import json
import statistics

from benches.test_commands import run
from tests.support.prometheus import Prometheus
from tests.support.replica import LASTCALL
from tests.support.series import IDLE_CPU, TRAINING, UNUSED, Series, at, running


def test_an_audit_with_signals(cluster, stopwatch, size, results, tmp_path):
    few, many, output = size(1000, 20), size(10_000, 200), tmp_path / "rows.json"

    def measure(count):
        series, pods, file = Series(first=-50, every=60), [], tmp_path / "pods.json"
        for number in range(count):
            is_idle, gpus = number % 10 == 0, {"nvidia.com/gpu": "1"} if number % 20 < 2 else None
            pods.append(
                pod := running(
                    f"job-{number}-x7k2p",
                    namespace=f"team-{number % 7}",
                    started=-50,
                    requests=gpus,
                    job=f"job-{number}",
                )
            )
            series.of_pod(pod, IDLE_CPU if is_idle else 1, total=False)
            if gpus:
                series.of_gpu(pod, UNUSED if is_idle else TRAINING)
        file.write_text(json.dumps({"kind": "List", "items": pods}))
        with contextlib.closing(Prometheus(cluster.host, backfill=str(series))) as prometheus:
            flags = ["-f", file, "-ojson", f"--now={at(0)}", f"--prometheus-url={prometheus.url}"]
            costs = [run(output, LASTCALL, "audit", *flags) for _ in range(size(5, 1))]
            assert [it["finding"] for it in json.loads(output.read_text())] == ["Idle"] * (count // 10)
            return [it.cpu for it in costs], prometheus.queries() // len(costs)

    (small, few_queries), (large, queries) = measure(few), measure(many)
    small, large = statistics.median(small), stopwatch.record(large)
    growth, detail = f"from {few:,} to {many:,} pods", f" ({small:.2f} s and {large:.2f} s)"
    results.limit(
        f"Growth of the CPU for `audit` with Prometheus {growth}", large / small, "times", at_most=12, detail=detail
    )
    results.limit(
        f"Growth of its queries {growth}", queries / few_queries, "times", at_most=1, detail=f" ({queries} queries)"
    )
