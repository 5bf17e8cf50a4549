"""Announces verdicts and warnings. Nothing here makes its caller wait."""

import asyncio
import contextlib
import math
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from weakref import WeakValueDictionary

from lastcall import _core
from lastcall.kube import logs
from lastcall.kube.client import ApiError, Client, FencedError
from lastcall.notify import events, payloads
from lastcall.notify.outbox import Outbox, Pace, UndeliveredError
from lastcall.notify.payloads import Message
from lastcall.notify.settings import ReportSettings
from lastcall.notify.webhooks import Destination, destinations
from lastcall.runtime.clock import Clock
from lastcall.runtime.pacing import TokenBucket
from lastcall.telemetry import log, metrics

Mark = Callable[[_core.PodRef, bool, list[str]], Awaitable[None]]
"""Notes on the pod whether every destination has had its verdict, and which ones have."""

_API_QUEUE_SIZE = 20_000
_API_CONCURRENCY = 4
_TRIES_WHEN_FORBIDDEN = 7  # About a minute: a server that is starting, or a role being replaced, refuses for a while.
_CHECKPOINT_AFTER = 30.0
_LOG_TAIL_TIMEOUT = 10.0


class Reporter:
    def __init__(
        self, settings: ReportSettings, client: Client, mark: Mark, clock: Clock, *, qps: float, source: str
    ) -> None:
        self._settings = settings
        self._client = client
        self._clock = clock
        self._bucket = TokenBucket(qps)  # Its own, so that no number of reports delays a finish.
        self._mark = mark
        self._source = source
        self._may_write = True
        self._events, self._marks = (
            Outbox(name, clock, Pace(bucket=self._bucket), size=_API_QUEUE_SIZE, concurrency=_API_CONCURRENCY)
            for name in ("events", "marks")
        )
        self._destinations = destinations(settings.webhooks, clock)
        self._hearing_of_workloads = [(it, it.webhook.receiver()) for it in self._destinations if it.webhook.workloads]
        self._leading_since = math.inf
        self._log_readers = asyncio.Semaphore(_API_CONCURRENCY)
        # Bounded by the outboxes: a delivery that none has room for ends at once.
        self._deliveries: set[asyncio.Task[None]] = set()
        self._alerts: set[asyncio.Task[None]] = set()
        self._alert_turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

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

    async def flush(self, timeout: float) -> None:
        outboxes = [destination.outbox for destination in self._destinations]
        outboxes += [self._events, self._marks] if self._may_write else []
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                if self._deliveries:
                    await asyncio.wait(self._deliveries)
                for outbox in outboxes:
                    await outbox.emptied()
        if unsent := sum(map(len, outboxes)):
            log.warning("leaving reports unsent", count=unsent)

    def announce(self, report: _core.Report) -> None:
        """Reports a final verdict."""
        verdict, now, ours = report.verdict, self._clock.wall(), report.finished_by_lastcall
        # A standby's backlog goes back to its start, and the leader before it wrote those Events.
        if (ours or verdict.verdict == "failed") and report.seen_at > now - max(self._settings.lookback, 60):
            if not ours:
                log.info("pod failed", pod=report.pod, reason=verdict.reason, message=verdict.message)
            self._post(str(report.pod), events.about_verdict(report, now), report.pod.dry_run, can_wait=False)
        self._send(report, marks_the_pod=ours)

    def open(self, opening: _core.Opening, is_first_time: Callable[[str], bool]) -> None:
        """An opening comes again whenever somebody else is to hear of it, and each hears once."""
        episode, pod = opening.episode, opening.pod
        if is_first_time(f"opening of {episode}"):
            metrics.EPISODES.labels(opening.finding).inc()
        # Once a dry run is over, what is still stuck is told of for real.
        trial = "dry " * pod.dry_run
        step = f"{opening.insight}." * bool(opening.insight)
        if opening.note and is_first_time(f"{trial}Event of {step}{episode}"):
            self.warn(pod, opening.finding, opening.note, "pod is stuck", episode=step + episode)
        if opening.report and is_first_time(f"{trial}message of {episode}"):
            self._send(opening.report, marks_the_pod=False)

    def open_for_an_owner(self, stalled: _core.Stalled) -> None:
        found, subject = stalled.finding, payloads.subject(stalled)
        metrics.EPISODES.labels(found.name).inc()
        metrics.WARNINGS.labels(found.name).inc()
        log.warning("workload is stuck", workload=subject, reason=found.name, message=found.message)
        self._post(subject, events.about_an_owner(stalled, self._clock.wall()), stalled.dry_run, can_wait=True)
        for destination in (it for it in self._destinations if it.fingerprint in stalled.receivers):
            if stalled.dry_run:
                metrics.DELIVERIES.labels(destination.outbox.name, "dry_run").inc()
            elif self._may_write:
                destination.put(Message(stalled, self._settings.cluster_name, self._source, None))

    def close(self, closing: _core.Closing) -> None:
        metrics.EPISODE_DURATION.labels(closing.finding).observe(closing.seconds)
        for destination in self._destinations:
            destination.forget(closing)

    def _send(self, report: _core.Report, *, marks_the_pod: bool) -> None:
        verdict, wanted = report.verdict, [it for it in self._destinations if it.fingerprint in report.receivers]
        if report.pod.dry_run:
            for destination in wanted:
                metrics.DELIVERIES.labels(destination.outbox.name, "dry_run").inc()
            if wanted:
                log.info("would call webhooks", pod=report.pod, verdict=verdict.verdict, reason=verdict.reason)
        elif self._may_write and (wanted or (marks_the_pod and self._settings.tells_of_pods)):
            self._start(self._deliver(report, wanted))

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        delivery = asyncio.create_task(work)
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._deliveries.discard)
        return delivery

    def begin_to_lead(self) -> None:
        self._leading_since = self._clock.wall()

    def alert(self, alert: _core.Alert, is_surely_news: bool) -> None:
        """Tells of a whole workload."""
        if not self._may_write or (alert.at < self._leading_since - self._settings.lookback and not is_surely_news):
            return
        for destination, receiver in self._hearing_of_workloads:
            # The end of an alert is never left out.
            was_stuck = alert.incident is not None
            is_wanted = alert.news != "succeeded" or was_stuck or not destination.webhook.failures_only
            if is_wanted and receiver.covers(alert.namespace):
                self._alerts.add(delivery := self._start(self._deliver_alert(alert, destination)))
                delivery.add_done_callback(self._alerts.discard)

    async def finish_alerts(self) -> None:
        """While this replica may still note that they have been heard."""
        if self._alerts:
            await asyncio.wait(self._alerts)

    async def _deliver_alert(self, alert: _core.Alert, destination: Destination) -> None:
        subject, is_news = payloads.subject(alert), True
        note = partial(
            events.create, self._client, events.about_an_alert(alert, destination.fingerprint, self._clock.wall())
        )

        async def ask() -> None:
            nonlocal is_news
            with contextlib.suppress(ApiError):  # Twice is better than never.
                is_news = await note(as_a_trial=True)

        # In turn, so that the end of an alert never overtakes its start.
        async with self._alert_turns.setdefault((destination.fingerprint, subject), asyncio.Lock()):
            if alert.at <= self._leading_since:
                await self._marks.put(subject, ask)
            if not (is_news and await destination.put(Message(alert, self._settings.cluster_name, self._source, None))):
                return
        if self._may_write:
            await self._marks.put(subject, partial(self._call_api, note))

    def warn(self, pod: _core.PodRef, reason: str, message: str, summary: str | None, *, episode: str = "") -> None:
        """`summary` is the log's line, unless the caller has logged one."""
        metrics.WARNINGS.labels(reason).inc()
        if summary:
            log.warning(summary, pod=pod, reason=reason, message=message)
        batch = events.about_warning(pod, reason, message, self._clock.wall(), episode)
        self._post(str(pod), batch, pod.dry_run, can_wait=True)

    def _post(self, subject: str, batch: list[events.Event], dry_run: bool, *, can_wait: bool) -> None:
        for event in batch if self._may_write and not dry_run else ():
            send = partial(self._call_api, partial(events.create, self._client, event))
            self._events.put(subject, send, can_wait=can_wait)

    async def _call_api(self, request: Callable[[], Awaitable[object]]) -> None:
        try:
            await request()
        except FencedError:
            await asyncio.Event().wait()  # The process is on its way out.
        except ApiError as error:
            if error.status == 403 and "being terminated" not in str(error):
                raise UndeliveredError(str(error), final=False, tries=_TRIES_WHEN_FORBIDDEN) from None
            final = not error.transient and error.status != 409
            raise UndeliveredError(str(error), final=final, retry_after=error.retry_after) from None

    async def _deliver(self, report: _core.Report, wanted: list[Destination]) -> None:
        verdict = report.verdict
        exited = (verdict.name, verdict.container) if verdict.container and verdict.exit_code is not None else None
        tail = await self._log_tail(verdict.namespace, verdict.culprit or exited) if wanted else None
        message = Message(report, self._settings.cluster_name, self._source, tail)
        results = {destination.fingerprint: destination.put(message) for destination in wanted}
        if report.episode:
            await asyncio.wait(results.values())  # A pod that is left alone is not written to, so there is no mark.
            return
        if results:
            _, slow = await asyncio.wait(results.values(), timeout=_CHECKPOINT_AFTER)
            if slow:
                # Spares the prompt receivers a repeat after a failover, and keeps the debt past the lookback.
                await self._put_mark(report, results)
                await asyncio.wait(slow)
        await self._put_mark(report, results)

    def _put_mark(self, report: _core.Report, results: dict[str, asyncio.Future[bool]]) -> asyncio.Future[bool]:
        served = [fingerprint for fingerprint, result in results.items() if result.done() and result.result()]

        async def mark() -> None:
            try:
                await self._mark(report.pod, len(served) == len(results), served)
            except ApiError as error:
                # The pod is gone, or its name is another's.
                if error.status not in (404, 422):
                    raise

        return self._marks.put(str(report.pod), partial(self._call_api, mark))

    async def _log_tail(self, namespace: str, source: tuple[str, str] | None) -> str | None:
        """`source` is a pod and its container."""
        if not (self._settings.log_tail and source):
            return None
        try:
            async with asyncio.timeout(_LOG_TAIL_TIMEOUT), self._log_readers:
                await self._bucket.take()
                return await logs.tail(self._client, namespace, *source, self._settings.log_tail)
        except (ApiError, TimeoutError) as error:
            log.warning("reporting without the log", pod=f"{namespace}/{source[0]}", error=str(error) or "timed out")
            return None
