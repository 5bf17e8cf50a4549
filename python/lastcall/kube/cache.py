"""A store, the reflectors that fill it, and the timers of its pods."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterator

from lastcall import _core
from lastcall._core import WatchState
from lastcall.errors import LastcallError
from lastcall.kube.client import Client
from lastcall.kube.reflector import Forbidden, Reflector, Source
from lastcall.kube.selection import Scope
from lastcall.runtime.clock import Clock
from lastcall.runtime.pacing import sleep_or_wake
from lastcall.runtime.supervisor import Supervisor

BATCH = 200
"""How many pods to judge between two turns of the event loop."""

_LONGEST_SLEEP = 1.0  # Deadlines are on the wall clock, which can be set.
_FACTS_TIMEOUT = 5.0
_NOT_READY_AFTER = 3.0
_SUSPECT_AFTER = 2.0

Handler = Callable[[list[_core.WorkItem]], None]


class Cache:
    def __init__(self, client: Client, store: _core.Store, scopes: list[Scope], clock: Clock) -> None:
        """Watches the pods of each scope. `store` must have been made for that many."""
        self.store = store
        self.synced = asyncio.Event()
        """The pods have been listed, and the facts too unless that takes long."""
        self._client = client
        self._clock = clock
        self._handlers: list[Handler] = []
        self._listeners: list[asyncio.Event] = []
        self._changed = self.changes()
        self._sooner = asyncio.Event()
        self._waking_at = math.inf
        self._facts: list[Reflector] = []
        self._unstarted: asyncio.Queue[Reflector] = asyncio.Queue()
        self._pods_listed = asyncio.Event()
        self._pods = [
            self._reflector(Source("pods", scope, "those pods are left alone"), number)
            for number, scope in enumerate(scopes)
        ]

    def watch(self, source: Source, scope: int = 0) -> Reflector:
        """Adds a kind of fact, at any time. `scope` numbers the pods that it is about, if not all."""
        self._facts.append(reflector := self._reflector(source, scope))
        self._unstarted.put_nowait(reflector)
        return reflector

    def set_policy(self, policy: _core.Policy) -> None:
        self.store.set_policy(policy)
        self.note_a_change()

    def note_a_change(self) -> None:
        """One that no watch has brought."""
        self._on_change([])

    def subscribe(self, handler: Handler) -> None:
        """From now on. The work that arose earlier is in `backlog`."""
        self._handlers.append(handler)

    def changes(self) -> asyncio.Event:
        """An event that is set whenever the store may have changed. The caller clears it."""
        self._listeners.append(asyncio.Event())
        return self._listeners[-1]

    def backlog(self) -> Iterator[_core.WorkItem]:
        for uid in self.store.backlog():
            yield from self.store.work(uid, self._clock.now())

    def work(self, uid: str) -> list[_core.WorkItem]:
        """All that the pod needs now."""
        work = self.store.work(uid, self._clock.now())
        self._on_change([])
        return work

    @property
    def is_live(self) -> bool:
        return all(reflector.watch_state == WatchState.LIVE for reflector in self._allowed(self._pods))

    def blind_for(self) -> float:
        """For how long a watch of pods has been failing."""
        return max(reflector.failing_for() for reflector in self._allowed(self._pods))

    def staleness(self) -> float:
        watched = self._allowed(self._pods) + [
            it for it in self._facts if it.watch_state != WatchState.OFF and not it.source.is_custom
        ]
        return self._clock.steady() - min(reflector.heard_at for reflector in watched)

    def readiness(self) -> str | None:
        if not self.synced.is_set():
            return "the pods are not in sync yet"
        return "the watch of pods is failing" if self.blind_for() > _NOT_READY_AFTER else None

    def verify(self) -> None:
        """Makes sure of the watches, for a replica that is about to act on them."""
        for reflector in self._pods + self._facts:
            reflector.verify(_SUSPECT_AFTER)

    def start(self, supervisor: Supervisor) -> None:
        for reflector in self._pods:
            supervisor.start("pods", reflector.run())
        supervisor.start("facts", self._run_facts())
        supervisor.start("first sync", self._follow_first_sync())
        supervisor.start("timers", self.run_timers())

    async def run_timers(self) -> None:
        while True:
            self._dispatch(self.store.wake(self._clock.now(), BATCH))
            self._waking_at = math.inf if (wake := self.store.next_wake) is None else wake
            await sleep_or_wake(self._sooner, min(self._waking_at - self._clock.wall(), _LONGEST_SLEEP))

    async def _follow_first_sync(self) -> None:
        await self._until(lambda: all(it.has_watched or it.watch_state == WatchState.OFF for it in self._pods))
        # One namespace that is gone must not stop the others. If all are, it is a mistake in the installation.
        if all(reflector.watch_state == WatchState.OFF for reflector in self._pods):
            await self._until(lambda: isinstance(self._pods[0].state, Forbidden))
            assert isinstance(self._pods[0].state, Forbidden)
            raise self._pods[0].state.refusal
        self._pods_listed.set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FACTS_TIMEOUT):
                await self._until(lambda: all(it.watch_state != WatchState.DOWN for it in self._facts))
        self.synced.set()
        _core.release_free_memory()  # That of the lists' buffers.
        await asyncio.Event().wait()

    async def _run_facts(self) -> None:
        async def run(reflector: Reflector) -> None:
            # Only the facts about pods that the store has are kept. But a namespace or a node bears on all its
            # pods, which would have to be judged twice.
            if reflector.source.resource not in ("namespaces", "nodes"):
                await self._pods_listed.wait()
            await reflector.run()

        try:
            async with asyncio.TaskGroup() as running:
                while True:
                    running.create_task(run(await self._unstarted.get()))
        except* LastcallError as errors:
            raise errors.exceptions[0] from None

    async def _until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            self._changed.clear()
            await self._changed.wait()

    def _reflector(self, source: Source, scope: int) -> Reflector:
        feed = _core.Feed(source.feed or source.resource, scope)
        return Reflector(self._client, source, feed, self.store, self._clock, self._on_change)

    def _on_change(self, work: list[_core.WorkItem]) -> None:
        self._dispatch(work)
        for listener in self._listeners:
            listener.set()
        if (wake := self.store.next_wake) is not None and wake < self._waking_at:
            self._sooner.set()

    def _dispatch(self, work: list[_core.WorkItem]) -> None:
        for handler in self._handlers if work else ():
            handler(work)

    @staticmethod
    def _allowed(reflectors: list[Reflector]) -> list[Reflector]:
        """Those that are not off; or all of them, if all are."""
        return [reflector for reflector in reflectors if reflector.watch_state != WatchState.OFF] or reflectors
