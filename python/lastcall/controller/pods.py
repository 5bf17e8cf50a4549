"""The watched pods: a store for each scope, and the timers for their graces and drains."""

import asyncio
import enum
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from lastcall import _core
from lastcall.kube.client import Client
from lastcall.kube.watch import PodWatch, Scope
from lastcall.runtime.pacing import nap
from lastcall.telemetry import metrics

BATCH = 200
"""How many pods to judge between two turns of the event loop."""

_LONGEST_NAP = 5.0  # Deadlines are on the wall clock, which can be set.


class Key(NamedTuple):
    namespace: str
    uid: str

    @classmethod
    def of(cls, case: _core.Case) -> "Key":
        return cls(case.verdict.namespace, case.uid)


class Once(enum.IntFlag):
    """Things to do only once for a pod. The store has room for eight."""

    REPORT = enum.auto()
    DRY_RUN = enum.auto()
    MISCONFIGURED = enum.auto()
    SLOW_START = enum.auto()
    PHASE_OVERRULED = enum.auto()
    TERMINATION_GRACE = enum.auto()
    NODE_NOT_READY = enum.auto()
    FAILURE_RATE = enum.auto()


class Pods:
    def __init__(self, client: Client, scopes: list[Scope], new_store: Callable[[], _core.Store]) -> None:
        self.synced = asyncio.Event()
        self.on_cases: Callable[[list[_core.Case]], None] = lambda _: None
        """Does nothing on a standby, whose stores and clocks are only kept warm."""
        self.watches = {scope.namespace: PodWatch(client, scope, new_store(), self._on_batch) for scope in scopes}
        self._stores = [watch.store for watch in self.watches.values()]
        self._sooner = asyncio.Event()
        self._waking_at = math.inf
        self._export_metrics()

    def case(self, key: Key) -> _core.Case | None:
        """What the pod needs now, if anything."""
        return self._store(key).case(key.uid)

    def first_time(self, key: Key, thing: Once) -> bool:
        return self._store(key).first_time(key.uid, thing)

    def backlog(self) -> Iterator[_core.Case]:
        for store in self._stores:
            yield from filter(None, map(store.case, store.backlog()))

    async def run_timers(self) -> None:
        while True:
            for store in self._stores:
                self.on_cases(store.wake(BATCH))
            self._waking_at = min(store.next_wake or math.inf for store in self._stores)
            await nap(self._sooner, min(self._waking_at - time.time(), _LONGEST_NAP))

    def _store(self, key: Key) -> _core.Store:
        return (self.watches.get(None) or self.watches[key.namespace]).store

    def _on_batch(self, watch: PodWatch, cases: list[_core.Case]) -> None:
        if cases:
            self.on_cases(cases)
        if (watch.store.next_wake or math.inf) < self._waking_at:
            self._sooner.set()
        if not self.synced.is_set() and all(watch.synced for watch in self.watches.values()):
            self.synced.set()

    def _export_metrics(self) -> None:
        stores, watches = self._stores, self.watches.values()

        def count(verdict: str) -> int:
            return sum(store.by_verdict[verdict] for store in stores)

        def oldest_overdue() -> float:
            now = time.time()
            return max(0.0, now - min(store.oldest_overdue or now for store in stores))

        for verdict in stores[0].by_verdict:
            metrics.PODS.labels(verdict).set_function(partial(count, verdict))
        metrics.LINGERING.set_function(lambda: sum(store.lingering for store in stores))
        metrics.OLDEST_OVERDUE.set_function(oldest_overdue)
        metrics.WATCH_STALENESS.set_function(lambda: time.monotonic() - min(watch.heard_at for watch in watches))
