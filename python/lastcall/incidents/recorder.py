"""Has a leader's store review its workloads, and passes on what comes of that. No ending waits for any of it."""

import asyncio
import contextlib
from collections.abc import Callable

from lastcall import _core
from lastcall.incidents.index import IncidentIndex
from lastcall.incidents.settings import HistorySettings
from lastcall.incidents.writer import Writer
from lastcall.kube.cache import BATCH
from lastcall.kube.client import Client
from lastcall.kube.selection import Scope
from lastcall.runtime.clock import Clock

_POLL_PERIOD = 0.25
_FOR_THE_STORED = 30.0
_FOR_THE_OWNERS = 2.5
"""A custom kind is watched only once work calls for it, and one kind can call for the next."""


class Recorder:
    def __init__(
        self,
        settings: HistorySettings | None,
        store: _core.Store,
        client: Client,
        scopes: list[Scope],
        clock: Clock,
        *,
        installation: str,
        dry_run: bool,
        qps: float,
        tell: Callable[[_core.Alert, bool], None],
    ) -> None:
        """With no `settings` it writes nothing. `tell` also gets whether the alert is surely news."""
        self._store = store
        self._clock = clock
        self._installation = installation
        self._dry_run = dry_run
        self._retention = settings.retention if settings else None
        self._tell = tell
        self._writer = settings and Writer(
            client, scopes, IncidentIndex(settings, installation), clock, qps, dry_run=dry_run
        )

    async def run(self) -> None:
        ledger = _core.Ledger(self._store, self._installation, dry_run=self._dry_run, retention=self._retention)
        async with asyncio.TaskGroup() as tasks:
            if self._writer:
                tasks.create_task(self._writer.run(ledger))
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._writer.has_listed.wait(), _FOR_THE_STORED)
            await asyncio.sleep(_FOR_THE_OWNERS)
            while True:
                alerts, has_more = ledger.review(self._clock.wall(), BATCH)
                for alert in alerts:
                    self._tell(alert, alert.is_new and bool(self._writer and self._writer.knows(alert.namespace)))
                await asyncio.sleep(0 if has_more else _POLL_PERIOD)
