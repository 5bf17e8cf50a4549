"""Brings a store's signals up to date: once, or for as long as a cache is watched."""

import asyncio
from typing import NamedTuple

from lastcall import _core
from lastcall.errors import InputError
from lastcall.kube.cache import Cache
from lastcall.runtime.clock import Clock
from lastcall.signals.settings import Prometheus
from lastcall.signals.source import NoAnswerError, Source
from lastcall.telemetry import log, metrics

_PAUSE_FOR_EACH_SECOND_TAKEN = 3
_LONGEST_PAUSE = 120.0


class Outcome(NamedTuple):
    is_answered: bool
    remark: str | None
    """One line on what is lacking."""


async def inquire(store: _core.Store, prometheus: Prometheus, source: Source, now: float) -> Outcome:
    inquiry, lack = _core.Inquiry(store, prometheus.matcher, now), None
    while query := inquiry.next_query():
        try:
            inquiry.take_answer(store, await source(query))
        except (NoAnswerError, InputError, ValueError) as error:
            if not query.is_optional:
                store.note_failed_inquiry()
                return Outcome(False, _core.inert(f"judging without {prometheus}: {prometheus.redacted(str(error))}"))
            lack = f"some work may have been idle for longer, as the past cannot be had: {error}"
            break
    lack = inquiry.end(store) or lack
    return Outcome(True, lack and _core.inert(f"{prometheus}: {prometheus.redacted(lack)}"))


class Poller:
    def __init__(self, cache: Cache, prometheus: Prometheus, source: Source, clock: Clock) -> None:
        """Before the cache has any pod."""
        self.has_asked = asyncio.Event()
        self._cache = cache
        self._prometheus = prometheus
        self._source = source
        self._clock = clock
        cache.store.expect_signals()

    async def run(self) -> None:
        await self._cache.synced.wait()
        store, told = self._cache.store, (True, False)
        while True:
            wall, began = self._clock.now()
            is_answered, remark = await inquire(store, self._prometheus, self._source, wall)
            self._cache.note_a_change()
            self.has_asked.set()
            metrics.SIGNAL_INQUIRIES.labels("answered" if is_answered else "failed").inc()
            before, told = told, (is_answered, bool(remark))
            if remark and told != before:
                log.warning(remark)
            elif is_answered and not before[0]:
                log.info(f"{self._prometheus} answers again")
            # A server that is slow is given the time to get on with other things.
            rest = min(_PAUSE_FOR_EACH_SECOND_TAKEN * (self._clock.steady() - began), _LONGEST_PAUSE)
            await asyncio.sleep(max(store.signals_period, rest))
