"""A bounded queue of things to send, with its own workers and retries."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lastcall.runtime.pacing import Backoff
from lastcall.telemetry import log, metrics

_BACKOFF = Backoff(0.5, 60)
_MAX_ATTEMPTS = 20  # About a quarter of an hour.
_BREATHER = 0.1
_COMPLAINT_PERIOD = 10.0


class UndeliveredError(Exception):
    def __init__(self, cause: str, *, final: bool, retry_after: float = 0.0) -> None:
        super().__init__(cause)
        self.final = final
        self.retry_after = retry_after


@dataclass(slots=True)
class _Item:
    about: str
    send: Callable[[], Awaitable[None]]
    settled: asyncio.Future[bool]
    attempts: int = 0


class Outbox:
    """An item that waits for a retry counts towards the bound, but holds no worker."""

    def __init__(self, name: str, *, size: int, concurrency: int) -> None:
        self.name = name
        self._size = size
        self._concurrency = concurrency
        self._ready: asyncio.Queue[_Item] = asyncio.Queue()
        self._unsettled = 0
        self._empty = asyncio.Event()
        self._empty.set()
        self._paused_until = 0.0
        self._complaints: dict[str, tuple[float, int]] = {}
        metrics.QUEUE_DEPTH.labels(name).set_function(lambda: self._unsettled)

    def put(self, about: str, send: Callable[[], Awaitable[None]]) -> asyncio.Future[bool]:
        """Never waits. The result is True once the receiver has had its say, and False if it never will."""
        item = _Item(about, send, asyncio.get_running_loop().create_future())
        if self._unsettled >= self._size:
            self._count("overflowed", item, f"{self._size} are already queued")
            item.settled.set_result(False)
        else:
            self._unsettled += 1
            self._empty.clear()
            self._ready.put_nowait(item)
        return item.settled

    def __len__(self) -> int:
        return self._unsettled

    async def emptied(self) -> None:
        await self._empty.wait()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(self._concurrency):
                workers.create_task(self._work())

    async def _work(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            item = await self._ready.get()
            if (pause := self._paused_until - clock()) > 0:
                await asyncio.sleep(pause)
            try:
                await item.send()
                self._settle(item, "delivered")
            except UndeliveredError as error:
                self._after_failure(item, error)
            except Exception as error:  # One odd pod never stops the others.
                log.bug("cannot report", error, queue=self.name, pod=item.about)
                self._settle(item, "abandoned")

    def _after_failure(self, item: _Item, error: UndeliveredError) -> None:
        loop = asyncio.get_running_loop()
        item.attempts += 1
        if error.final or item.attempts >= _MAX_ATTEMPTS:
            self._settle(item, "rejected" if error.final else "abandoned", str(error))
            return
        self._count("retried", item, str(error))
        # A receiver in trouble is spared the rest of the queue too.
        self._paused_until = max(self._paused_until, loop.time() + max(error.retry_after, _BREATHER))
        loop.call_later(_BACKOFF.delay(item.attempts, error.retry_after), self._ready.put_nowait, item)

    def _settle(self, item: _Item, result: str, cause: str | None = None) -> None:
        self._count(result, item, cause)
        self._unsettled -= 1
        if not self._unsettled:
            self._empty.set()
        if not item.settled.done():
            item.settled.set_result(result != "abandoned")

    def _count(self, result: str, item: _Item, cause: str | None) -> None:
        """Counts everything, but logs a burst of one trouble only now and then."""
        metrics.DELIVERIES.labels(self.name, result).inc()
        if cause is None:
            return
        now = asyncio.get_running_loop().time()
        quiet_until, unlogged = self._complaints.get(result, (0.0, 0))
        if now < quiet_until:
            self._complaints[result] = (quiet_until, unlogged + 1)
        else:
            self._complaints[result] = (now + _COMPLAINT_PERIOD, 0)
            log.warning(f"report {result}", queue=self.name, pod=item.about, error=cause, others=unlogged or None)
