"""From bytes to verdicts, in CPU time a pod."""

import json
import resource
import statistics
import subprocess
import time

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


def _cpu_seconds(function, *arguments):
    began = time.process_time()
    function(*arguments)
    return time.process_time() - began


def _explain(file, pods):
    """The CPU seconds of a whole process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output([LASTCALL, "explain", "-f", file, "-o", "json"])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert len(json.loads(output)) == pods
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def test_bytes_to_verdicts(once, workload, size, results, tmp_path):
    """The contenders take turns, so that a machine whose speed drifts treats them alike."""
    page, saved, file = range(size(500, 20)), size(40_000, 100), tmp_path / "pods.json"
    pages = {encoding: getattr(workload, encoding)(page) for encoding in ("json_page", "protobuf_page")}
    file.write_bytes(workload.json_page(range(saved)))
    expected = classify(pages["json_page"])
    assert classify(pages["protobuf_page"]) == expected
    for peer in (TYPED, LEAN):
        assert CONTENDERS[peer][1](pages["json_page"]) == [(it.verdict, it.reason) for it in expected]

    def one_round():
        seconds = {"explain": _explain(file, saved) / saved}
        for name, (encoding, judge) in CONTENDERS.items():
            runs = [_cpu_seconds(judge, pages[encoding]) for _ in range(1 if name == TYPED else 15)]
            seconds[name] = statistics.median(runs) / len(page)
        return seconds

    rounds = once(lambda: [one_round() for _ in range(size(15, 1))])

    file.unlink()
    cost = {name: statistics.median(it[name] for it in rounds) * 1e6 for name in rounds[0]}
    for measure, ours, peer, target in (
        ("Protobuf to verdict", "protobuf", TYPED, 250),
        ("Protobuf to verdict", "protobuf", LEAN, 2.5),
        ("JSON to verdict", "json", DECODING, 1),
        (f"`explain -f` on {saved:,} pods", "explain", TYPED, 25),
    ):
        results.ratio(f"{measure}, CPU a pod", cost[ours], peer, cost[peer], "µs", at_least=target)
    sizes = [len(it) / len(page) / 1000 for it in pages.values()]
    results.notices.append("\nA pod averages {:.1f} kB as JSON and {:.1f} kB as protobuf.".format(*sizes))
