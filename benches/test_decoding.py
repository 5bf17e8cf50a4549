"""From bytes to verdicts, in CPU time a pod, on one page of a list."""

import json
import resource
import subprocess
import time

import pytest

from benches.peers import models, rules
from lastcall import classify
from tests.support.replica import LASTCALL

TYPED, LEAN, DECODING = "the typed models", "msgspec", "msgspec's decoding alone"
CONTENDERS = {
    "protobuf": ("protobuf_page", classify),
    "json": ("json_page", classify),
    TYPED: ("json_page", lambda page: [rules.judge(pod) for pod in models.typed(page)]),
    LEAN: ("json_page", lambda page: [rules.judge(pod) for pod in models.lean(page)]),
    DECODING: ("json_page", models.lean),
}


@pytest.fixture(scope="module")
def costs():
    """Microseconds a pod, by contender."""
    return {}


@pytest.mark.benchmark(group="a page of pods", timer=time.process_time)
@pytest.mark.parametrize("name", CONTENDERS)
def test_bytes_to_verdicts(benchmark, workload, size, costs, results, name):
    pods, (encoding, judge) = range(size(500, 20)), CONTENDERS[name]
    page, expected = getattr(workload, encoding)(pods), classify(workload.json_page(pods))

    found = benchmark.pedantic(judge, [page], rounds=size(7 if name == TYPED else 200, 1), warmup_rounds=1)

    if name == DECODING:
        found = list(map(rules.judge, found))
    assert found == (expected if judge is classify else [(it.verdict, it.reason) for it in expected])
    costs[name] = benchmark.stats["median"] / len(pods) * 1e6
    if len(costs) == len(CONTENDERS):
        results.ratio("Protobuf to verdict, CPU a pod", costs["protobuf"], TYPED, costs[TYPED], "µs", at_least=250)
        results.ratio("Protobuf to verdict, CPU a pod", costs["protobuf"], LEAN, costs[LEAN], "µs", at_least=2.5)
        results.ratio("JSON to verdict, CPU a pod", costs["json"], DECODING, costs[DECODING], "µs", at_least=1)
        sizes = [len(page(pods)) / len(pods) / 1000 for page in (workload.json_page, workload.protobuf_page)]
        results.notices.append("\nA pod averages {:.1f} kB as JSON and {:.1f} kB as protobuf.".format(*sizes))


def test_explain_as_a_whole_process(once, workload, size, costs, results, tmp_path):
    pods, file = size(40_000, 100), tmp_path / "pods.json"
    file.write_bytes(workload.json_page(range(pods)))

    def explain():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output = subprocess.check_output([LASTCALL, "explain", "-f", file, "-o", "json"])
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert len(json.loads(output)) == pods
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    seconds = once(lambda: sorted(explain() for _ in range(3))[1])

    file.unlink()
    if TYPED in costs:
        results.ratio(
            f"`explain -f` on {pods:,} pods, CPU a pod", seconds / pods * 1e6, TYPED, costs[TYPED], "µs", at_least=25
        )
