"""What one gang costs the controller, from its ranks' start to their end as hung."""

import asyncio
import json
import logging
import statistics
from datetime import datetime

import looptime

from benches.timing import cpu_seconds
from lastcall import _core
from lastcall.library.target import ALL_KINDS, Target
from tests.support import recorded
from tests.support.gang import Gang
from tests.support.objects import condition

_HUNG = (recorded.RELEASED / "hung.json").read_text()
NOW = datetime.fromisoformat(condition(json.loads(_HUNG), "lastcall/Hung")["lastTransitionTime"]).timestamp()


def test_a_gang_that_hangs(stopwatch, size, results, caplog):
    caplog.set_level(logging.ERROR, "lastcall")
    few, many, with_few = size(5_000, 10), size(50_000, 100), []

    def run(ranks):
        async def hang():
            before, after = await Gang(ranks).hang()
            assert (before, len(after), len(set(after))) == ([], ranks, ranks)

        with asyncio.Runner(loop_factory=lambda: looptime.patch_event_loop(asyncio.new_event_loop())) as runner:
            runner.run(hang())

    def the_small_one_takes_a_turn():
        with_few.extend(cpu_seconds(run, few) for _ in range(size(3, 1)))

    large = stopwatch.time(lambda: run(many), rounds=size(3, 1), before_each=the_small_one_takes_a_turn)

    small = statistics.median(with_few)
    measure, detail = (
        f"Growth of a hung gang's CPU from {few:,} to {many:,} ranks",
        f" ({small:.2f} s and {large:.1f} s)",
    )
    results.limit(measure, large / small, "times", at_most=12, detail=detail)


def test_grouping_stacks(stopwatch, size, results):
    """The time is that of `lastcall stacks` from the saved pods on, so it includes reading and judging them."""
    ranks, found = size(10_000, 10), []
    page = json.dumps(
        {"kind": "List", "items": [with_a_stack(rank, is_odd=rank == 7) for rank in range(ranks)]}
    ).encode()

    def group():
        store = _core.Store.for_observer(_core.Policy({}))
        store.add(page, NOW)
        found[:] = store.stacks(Target.parse("job/train", ALL_KINDS), NOW)

    seconds = stopwatch.time(group, rounds=size(5, 1))
    assert found[0][0].startswith(f"{ranks - 1} of {ranks} ranks wait in all_reduce (train.py:3). Rank 7 (")
    results.limit(f"Reading, judging and grouping the stacks of {ranks:,} hung ranks, CPU", seconds, "s", at_most=1)


def with_a_stack(rank, *, is_odd):
    """It has as many frames as are ever kept."""
    pod = json.loads(_HUNG)
    frames = [
        {"function": "all_reduce", "file": "site-packages/torch/distributed/distributed_c10d.py", "line": 2900}
    ] * 12
    frames += [{"function": "step", "file": "/app/train.py", "line": 3 + 2 * is_odd}] * 12
    instances = [it["containerID"].partition("://")[2][:12] for it in pod["status"]["containerStatuses"]]
    details = {"version": 1, "containers": instances, "stacks": [{"ranks": [0], "frames": frames}]}
    pod["status"]["conditions"].append(
        condition(pod, "lastcall/Hung") | {"type": "lastcall/HangDetails", "message": json.dumps(details)}
    )
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "train"}
    pod["metadata"] |= {"name": f"train-{rank}", "uid": str(rank), "ownerReferences": [owner]}
    pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"] = str(rank)
    return pod
