"""Announces verdicts and warnings. Nothing here makes its caller wait."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from functools import partial

from lastcall import _core
from lastcall.kube.client import ApiError, Client, FencedError
from lastcall.kube.routes import Route
from lastcall.report import events
from lastcall.report.outbox import Outbox, UndeliveredError
from lastcall.report.settings import ReportSettings
from lastcall.report.webhooks import Destination
from lastcall.runtime.pacing import TokenBucket
from lastcall.telemetry import log, metrics

Mark = Callable[[_core.Case, bool, str], Awaitable[None]]
"""Notes on the pod whether every destination has had its verdict, and which ones have."""

_API_QUEUE_SIZE = 20_000
_API_CONCURRENCY = 4
_CHECKPOINT_AFTER = 30.0
_LOG_TAIL_PATIENCE = 10.0
_LOG_TAIL_BYTES = 16 << 10


class Reporter:
    def __init__(
        self, settings: ReportSettings, client: Client, bucket: TokenBucket, mark: Mark, *, dry_run: bool
    ) -> None:
        self._settings = settings
        self._client = client
        self._bucket = bucket
        self._mark = mark
        self._dry_run = dry_run
        self._may_write = not dry_run
        self._events = Outbox("events", size=_API_QUEUE_SIZE, concurrency=_API_CONCURRENCY)
        self._marks = Outbox("marks", size=_API_QUEUE_SIZE, concurrency=_API_CONCURRENCY)
        self._destinations = [Destination(number, webhook) for number, webhook in enumerate(settings.webhooks)]
        self._log_readers = asyncio.Semaphore(_API_CONCURRENCY)
        # Bounded by the outboxes: a delivery that none has room for ends at once.
        self._deliveries: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as senders:
                senders.create_task(self._events.run())
                senders.create_task(self._marks.run())
                for destination in self._destinations:
                    senders.create_task(destination.run())
        finally:
            for delivery in self._deliveries:
                delivery.cancel()

    def leave_the_cluster_alone(self) -> None:
        """For a replica that gives up the Lease. The next leader finds in the pods what is still owed."""
        self._may_write = False

    async def flush(self, patience: float) -> None:
        outboxes = [destination.outbox for destination in self._destinations]
        outboxes += [self._events, self._marks] if self._may_write else []
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                if self._deliveries:
                    await asyncio.wait(self._deliveries)
                for outbox in outboxes:
                    await outbox.emptied()
        if unsent := sum(map(len, outboxes)):
            log.warning("leaving reports unsent", count=unsent)

    def announce(self, case: _core.Case) -> None:
        """Reports a final verdict."""
        verdict, ours = case.verdict, case.recorded_at is not None
        # A standby's backlog goes back to its start, and the leader before it wrote those Events.
        if (ours or verdict.verdict == "failed") and case.since > time.time() - max(self._settings.lookback, 60):
            if not ours:
                log.info("pod failed", pod=_name(case), reason=verdict.reason, message=verdict.message)
            self._post(case, events.about_verdict(case))
        destinations = [destination for destination in self._destinations if destination.wants(case)]
        if self._dry_run and destinations:
            for destination in destinations:
                metrics.DELIVERIES.labels(destination.outbox.name, "dry_run").inc()
            log.info("would call webhooks", pod=_name(case), verdict=verdict.verdict, reason=verdict.reason)
        elif self._may_write and (destinations or (ours and self._destinations)):
            delivery = asyncio.create_task(self._deliver(case, destinations))
            self._deliveries.add(delivery)
            delivery.add_done_callback(self._deliveries.discard)

    def warn(self, case: _core.Case, reason: str, message: str) -> None:
        metrics.WARNINGS.labels(reason).inc()
        log.warning("leaving pod alone", pod=_name(case), reason=reason, message=message)
        self._post(case, events.about_warning(case, reason, message))

    def warn_of(self, case: _core.Case) -> None:
        """Words the warning that the core has raised."""
        verdict = case.verdict
        match case.warning:
            case "Misconfigured":
                self.warn(case, case.warning, verdict.message or "")
            case "PhaseOverruled":
                self.warn(
                    case,
                    case.warning,
                    f"The work {verdict.verdict}, but the kubelet set the other phase from the exit codes.",
                )
            case "SlowStart":
                self._events.put(_name(case), partial(self._warn_of_slow_start, case))

    async def _warn_of_slow_start(self, case: _core.Case) -> None:
        await self._bucket.take()
        latest = await events.latest_warning(self._client, case) or case.verdict.message
        detail = f" Latest warning: {latest}" if latest else ""
        self.warn(case, "SlowStart", f"The pod has not started for 10 minutes.{detail}")

    def _post(self, case: _core.Case, batch: list[events.Event]) -> None:
        for event in batch if self._may_write else ():
            self._events.put(_name(case), partial(self._call_api, partial(events.create, self._client, event)))

    async def _call_api(self, request: Callable[[], Awaitable[None]]) -> None:
        await self._bucket.take()
        try:
            await request()
        except FencedError:
            await asyncio.Event().wait()  # The process is on its way out.
        except ApiError as error:
            raise UndeliveredError(str(error), final=not error.transient, retry_after=error.retry_after) from None

    async def _deliver(self, case: _core.Case, destinations: list[Destination]) -> None:
        tail = await self._log_tail(case) if destinations else None
        results = {destination.fingerprint: destination.put(case, tail) for destination in destinations}
        if results:
            _, slow = await asyncio.wait(results.values(), timeout=_CHECKPOINT_AFTER)
            if slow:
                # Spares the prompt receivers a repeat after a failover, and keeps the debt past the lookback.
                await self._put_mark(case, results)
                await asyncio.wait(slow)
        await self._put_mark(case, results)

    def _put_mark(self, case: _core.Case, results: dict[str, asyncio.Future[bool]]) -> asyncio.Future[bool]:
        served = [fingerprint for fingerprint, result in results.items() if result.done() and result.result()]
        receivers = " ".join(case.reported_to.split() + served)

        async def mark() -> None:
            try:
                await self._mark(case, len(served) == len(results), receivers)
            except ApiError as error:
                # The pod is gone, or its name is another's.
                if error.status not in (404, 409, 422):
                    raise

        return self._marks.put(_name(case), partial(self._call_api, mark))

    async def _log_tail(self, case: _core.Case) -> str | None:
        verdict = case.verdict
        if not (self._settings.log_tail and verdict.container and verdict.exit_code is not None):
            return None
        route = Route("pods/log", verdict.namespace, verdict.name)
        query = {"container": verdict.container, "tailLines": str(self._settings.log_tail), "limitBytes": str(1 << 20)}
        try:
            async with asyncio.timeout(_LOG_TAIL_PATIENCE), self._log_readers:
                await self._bucket.take()
                tail = await self._client.fetch("get", route, query=query, accept="*/*")
        except (ApiError, TimeoutError) as error:
            log.warning("reporting without the log", pod=_name(case), error=str(error) or "timed out")
            return None
        return tail[-_LOG_TAIL_BYTES:].decode(errors="replace")


def _name(case: _core.Case) -> str:
    return f"{case.verdict.namespace}/{case.verdict.name}"
