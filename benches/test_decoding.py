"""From bytes to verdicts, in CPU time a pod. The contenders take turns, as a machine's speed drifts."""

import statistics
from collections import defaultdict

import pytest

from benches.peers import models, rules
from benches.policy import fifty_rules
from benches.timing import cpu_seconds
from lastcall import Policy, classify

TYPED, LEAN, DECODING, NO_RULES = "the typed models", "msgspec", "msgspec's decoding alone", "no rules"
_CALLS_A_TURN = 15


@pytest.fixture
def race(stopwatch, workload, size, tmp_path):
    """Times `classify`, with fifty rules, on a page. Returns its microseconds a pod, and those of the peers."""
    pods = range(size(500, 20))
    as_json, policy = workload.json_page(pods), Policy.from_file(fifty_rules(tmp_path).partition("=")[2])

    def race(page, *peers):
        contenders = {
            TYPED: lambda: [rules.judge(pod) for pod in models.typed(as_json)],
            LEAN: lambda: [rules.judge(pod) for pod in models.lean(as_json)],
            DECODING: lambda: models.lean(as_json),
            NO_RULES: lambda: classify(page),
        }
        found = [(it.verdict, it.reason) for it in classify(page, policy=policy)]
        assert found == contenders[TYPED]() == contenders[LEAN]()
        seconds, calls = defaultdict(list), iter(range(10**6))

        def peers_take_a_turn():
            for peer in peers if next(calls) % _CALLS_A_TURN == 0 else ():
                seconds[peer] += [cpu_seconds(contenders[peer]) for _ in range(1 if peer == TYPED else _CALLS_A_TURN)]

        rounds = size(25, 1) * _CALLS_A_TURN
        ours = stopwatch.time(lambda: classify(page, policy=policy), rounds=rounds, before_each=peers_take_a_turn)
        return [it / len(pods) * 1e6 for it in (ours, *map(statistics.median, seconds.values()))]

    return race, pods


def test_protobuf_to_verdicts(race, workload, results):
    race, pods = race
    ours, typed, lean, no_rules = race(workload.protobuf_page(pods), TYPED, LEAN, NO_RULES)

    results.ratio("Protobuf to verdict, CPU a pod", ours, TYPED, typed, "µs", at_least=250)
    results.ratio("Protobuf to verdict, CPU a pod", ours, LEAN, lean, "µs", at_least=2.5)
    results.limit_added("What the 50 rules add to that", ours, no_rules, "µs", at_most=30)


def test_json_to_verdicts(race, workload, results):
    race, pods = race
    ours, decoding = race(workload.json_page(pods), DECODING)

    results.ratio("JSON to verdict, CPU a pod", ours, DECODING, decoding, "µs", at_least=1)
    sizes = [len(page(pods)) / len(pods) / 1000 for page in (workload.json_page, workload.protobuf_page)]
    results.notices.append("\nA pod averages {:.1f} kB as JSON and {:.1f} kB as protobuf.".format(*sizes))
