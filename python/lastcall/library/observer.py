"""Watches a cluster, and looks at it again and again."""

import asyncio
import contextlib
from collections.abc import Callable
from datetime import UTC, datetime

from lastcall import _core
from lastcall.kube.cache import Cache
from lastcall.kube.client import Client
from lastcall.kube.discovery import Installed
from lastcall.kube.owners import OwnerWatches
from lastcall.kube.reflector import Forbidden, Reflector, Source
from lastcall.kube.selection import Scope
from lastcall.library.live import CORE_API, OWNERS_EVENTS
from lastcall.runtime.clock import Clock
from lastcall.runtime.supervisor import Supervisor
from lastcall.signals.inquiry import Poller
from lastcall.signals.settings import Prometheus
from lastcall.signals.source import connect

_TIME_FOR_FIRST_SIGNALS = 8.0
_SHORTEST_PAUSE = 0.1
_SHARE_OF_A_CORE = 0.1


class Observer:
    def __init__(
        self,
        client: Client,
        policy: _core.Policy,
        pods: list[Scope],
        prometheus: Prometheus | None,
        *,
        keeps_ended: bool = False,
    ) -> None:
        self._client = client
        self._prometheus = prometheus
        self._clock = Clock()
        self.store = _core.Store.for_observer(policy, len(pods), keeps_ended=keeps_ended)
        self._cache = Cache(client, self.store, pods, self._clock)
        self._cache.watch(Source("nodes", Scope(), "a lost node goes unnoticed"))
        if policy.reads_namespaces:
            self._cache.watch(Source("namespaces", Scope(), "no namespace selector matches"))
        for number, scope in enumerate(pods):
            for feed, fields in {"events": "kind=Pod", "owners' events": OWNERS_EVENTS}.items():
                events, loss = Scope(scope.namespace, fields=f"involvedObject.{fields}"), "a cause may lack its details"
                self._cache.watch(Source("events", events, loss, bookmarks=False, group=CORE_API, feed=feed), number)
        self._owner_watches = OwnerWatches(self._cache, client, pods, "pods are judged by their labels")
        self._owners: list[Reflector] = []

    def watch_owners(self, engines: Installed, name: str | None = None) -> None:
        """From the start. Other kinds are added as the work calls for them."""
        self._owners += self._owner_watches.watch(engines, name)

    @property
    def is_live(self) -> bool:
        return self._cache.is_live

    def has_owners(self, *, or_does_without: bool) -> bool:
        refusals = [it.state.refusal for it in self._owners if isinstance(it.state, Forbidden)]
        if refusals and not or_does_without:
            raise refusals[0]
        return bool(refusals) or all(reflector.synced for reflector in self._owners)

    async def run(self, look: Callable[[_core.Store, datetime], bool]) -> None:
        """Until `look` returns True. Findings change with the time too, so it does not wait for news."""
        done = asyncio.Event()

        async def keep_looking(poller: Poller | None) -> None:
            await self._cache.synced.wait()
            with contextlib.suppress(TimeoutError):
                if poller:
                    await asyncio.wait_for(poller.has_asked.wait(), _TIME_FOR_FIRST_SIGNALS)
            while True:
                wall, began = self._clock.now()
                if look(self.store, datetime.fromtimestamp(wall, UTC)):
                    done.set()
                await asyncio.sleep(max(_SHORTEST_PAUSE, (self._clock.steady() - began) / _SHARE_OF_A_CORE))

        async with contextlib.AsyncExitStack() as stack:
            poller = None
            if self._prometheus:
                signals = await stack.enter_async_context(connect(self._prometheus, self._client))
                poller = Poller(self._cache, self._prometheus, signals, self._clock)
            supervisor = await stack.enter_async_context(Supervisor())
            self._cache.start(supervisor)
            if poller:
                supervisor.start("signals", poller.run())
            supervisor.start("owners", self._owner_watches.run(searches=False))
            supervisor.start("looks", keep_looking(poller))
            await supervisor.run_until(done)
