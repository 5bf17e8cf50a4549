"""Has the core sample this node's pods, and sees what it finds on its way to their conditions."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from lastcall import _core
from lastcall.agent.stacks import StackQueue
from lastcall.agent.statements import Statements
from lastcall.kube.cache import Cache
from lastcall.runtime.clock import Clock
from lastcall.runtime.pacing import sleep_or_wake
from lastcall.telemetry import metrics

_SHORTEST_PAUSE = 0.05


@dataclass(frozen=True)
class HangSettings:
    pod_logs_root: Path
    cgroup_root: Path
    reads_stacks: bool
    writes: bool


async def sample(
    detector: _core.Detector, cache: Cache, statements: Statements, stacks: StackQueue | None, clock: Clock
) -> None:
    await cache.synced.wait()
    changed = cache.changes()
    while True:
        wall, steady = clock.now()
        targets = cache.store.hang_targets(wall)
        found, pause = await asyncio.to_thread(detector.sample, targets, steady)
        metrics.HANG_SAMPLED.set(len(targets))
        metrics.HANG_SAMPLING.inc(clock.steady() - steady)
        for statement in found:
            if not (stacks and stacks.takes(statement, wall)):
                statements.put(statement, statement.details, wall)
        await asyncio.sleep(_SHORTEST_PAUSE)
        await sleep_or_wake(changed, steady + pause - clock.steady())
