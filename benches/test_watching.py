"""What one pod's change costs a command that keeps looking, as the one Job that it follows grows."""

import json
import statistics
from datetime import timedelta

import pytest

from benches.timing import cpu_seconds
from lastcall import _core
from lastcall.library.awaited import Awaited, look_at_all
from lastcall.library.changes import Changes
from lastcall.library.target import ALL_KINDS, Target
from tests.support import recorded

JOB, NOW = Target.parse("job/train", ALL_KINDS), recorded.LATER
CLOCKS = (NOW.timestamp(), 0.0)


class Cluster:
    """Half of its pods cannot pull their image, and one has succeeded behind its sidecar."""

    def __init__(self, size):
        self.store, self._feed = _core.Store.for_observer(_core.Policy({}), keeps_ended=True), _core.Feed("pods", 0)
        metadata = {"name": "train", "namespace": "default", "uid": "train"}
        job = {"metadata": metadata, "spec": {"completions": size, "parallelism": size}, "status": {"active": size}}
        (jobs := _core.Feed(JOB.engine, 0)).begin_watch()
        jobs.feed(self.store, json.dumps({"type": "ADDED", "object": job}).encode(), CLOCKS)
        self._feed.begin_watch()
        self._events = {it: _event(it) for it in (recorded.HEALTHY, recorded.BAD_IMAGE, recorded.STUCK)}
        for number in range(1, size):
            self.put(number, recorded.BAD_IMAGE if number % 2 else recorded.HEALTHY)
        self.put(0, recorded.STUCK)

    def put(self, number, recording):
        self._feed.feed(self.store, self._events[recording].replace(b"@", b"%d" % number), CLOCKS)


def _event(recording):
    pod, owner = recorded.load(recording), {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "train"}
    annotations = pod["metadata"].get("annotations", {}) | {"lastcall/image-pull-grace": "off"}
    pod["metadata"] |= {"name": "train-@", "uid": "@", "ownerReferences": [owner], "annotations": annotations}
    return json.dumps({"type": "MODIFIED", "object": pod}).replace("@sha256", "").encode()


def explaining(store):
    changes = Changes((JOB,), [])
    changes.take(store, NOW)
    return lambda: len(changes.take(store, NOW)) == 1


def waiting(store):
    said = []
    awaited = Awaited(JOB, "default", "train", fail_on_stuck=False, say=said.append)

    def look():
        look_at_all([awaited], store, NOW + timedelta(seconds=1), is_live=True)
        return awaited.result is None and any("(Image)" in it for it in said)

    look()
    return look


@pytest.mark.parametrize(("command", "follow"), [("explain --watch", explaining), ("wait", waiting)])
def test_one_change(stopwatch, size, results, command, follow):
    few, many = size(500, 10), size(50_000, 100)

    def changer(pods):
        cluster, turns = Cluster(pods), iter(range(10**6))
        look = follow(cluster.store)

        def change():
            cluster.put(2, (recorded.BAD_IMAGE, recorded.HEALTHY)[next(turns) % 2])
            assert look()

        return change

    among_few, among_many, seconds = changer(few), changer(many), []
    large = stopwatch.time(among_many, rounds=size(500, 2), before_each=lambda: seconds.append(cpu_seconds(among_few)))

    small = statistics.median(seconds)
    measure = f"Growth of what one change costs `{command}`, from {few:,} to {many:,} pods"
    results.limit(measure, large / small, "times", at_most=1.2, detail=f" ({small * 1e6:.0f} and {large * 1e6:.0f} µs)")
