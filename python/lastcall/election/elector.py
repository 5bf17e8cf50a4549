"""Drives an Election against the API server."""

import asyncio
import math
import socket
import time
import uuid
from collections.abc import Callable

from lastcall.election.lease import Lease
from lastcall.election.machine import Election, Record
from lastcall.election.timings import ElectionSettings
from lastcall.errors import LastcallError
from lastcall.kube.client import ApiError, Client
from lastcall.runtime.clock import boot_time, micro_timestamp
from lastcall.runtime.pacing import Backoff, sleep_or_wake
from lastcall.telemetry import log

_DEADLINE_CHECK_PERIOD = 0.25  # The loop's timers stand still while the machine is suspended.
_REFUSALS_BEFORE_GIVING_UP = 5
_RELEASE_TIMEOUT = 2.0


class LeaseLostError(LastcallError):
    pass


class Elector:
    """Its three coroutines `campaign`, `watch` and `keep_time` run side by side, on a client of their own."""

    def __init__(self, client: Client, settings: ElectionSettings, default_namespace: str) -> None:
        self.acting = asyncio.Event()
        self._timings = settings.timings
        self._election = Election(f"{socket.gethostname()}_{uuid.uuid4()}", settings.timings)
        self._lease = Lease(client, settings.namespace or default_namespace, settings.name, self._on_seen)
        self._news = asyncio.Event()
        self._alarm = asyncio.Event()
        self._can_work: Callable[[], bool] | None = None
        self._heard_at = -math.inf
        self._last_error: ApiError | None = None

    @property
    def lease_name(self) -> str:
        return str(self._lease)

    def become_candidate(self, *, while_: Callable[[], bool]) -> None:
        """Until this call, and whenever `while_` is false, a standby only follows the Lease: it could not work."""
        self._can_work = while_
        self._news.set()

    def allowance(self) -> float:
        return self._election.allowance(boot_time())

    def health(self) -> str | None:
        renewed_at, timings = self._election.renewed_at, self._timings
        late = renewed_at is not None and boot_time() - renewed_at > (timings.retry_period + timings.renew_deadline) / 2
        return "the Lease is not being renewed" if late else None

    async def keep_time(self) -> None:
        """Sets `acting` when the replica may act. Raises when the Lease is lost."""
        election = self._election
        while not (cause := election.check(now := boot_time())):
            if election.allowance(now) > 0:
                self.acting.set()
            wait = 60.0 if election.renewed_at is None else min(_DEADLINE_CHECK_PERIOD, election.deadline - now)
            await sleep_or_wake(self._alarm, min(wait, election.safe_at - now) if now < election.safe_at else wait)
        last_error = f"; last error: {self._last_error}" if self._last_error and now >= election.deadline else ""
        raise LeaseLostError(f"lost the Lease {self._lease}: {cause}{last_error}")

    async def watch(self) -> None:
        backoff, failures, warned = Backoff(self._timings.retry_period / 4, 30), 0, False
        while True:
            began = boot_time()
            try:
                await self._lease.watch(idle=self._timings.lease_duration * 1.5)
            except ApiError as error:
                if error.status == 403 and not warned:
                    warned = True
                    log.warning("polling the Lease, which makes handovers slower", error=error)
            failures = 0 if boot_time() > began + self._timings.renew_deadline else failures + 1
            if failures:
                await asyncio.sleep(backoff.delay(failures))

    async def campaign(self) -> None:
        log.info("following the Lease", lease=self._lease, identity=self._election.identity)
        backoff, failures, refusals = Backoff(0.05, self._timings.retry_period), 0, 0
        while True:
            try:
                if await self._step():
                    failures, refusals = 0, 0
            except ApiError as error:
                failures, refusals = failures + 1, 0 if error.transient or error.status == 409 else refusals + 1
                if refusals >= _REFUSALS_BEFORE_GIVING_UP and self._election.renewed_at is None:
                    hint = "check the role, --leader-elect-resource-name and --leader-elect-resource-namespace"
                    raise LastcallError(f"{error}; {hint}") from None
                if failures == 1 and error.status != 409:
                    log.warning("the Lease is out of reach", lease=self._lease, error=error)
                self._last_error = error
                left = self._election.deadline - boot_time()
                await asyncio.sleep(min(backoff.delay(failures, error.retry_after), max(left / 2, 0.02)))

    async def _step(self) -> bool:
        """Writes, polls or waits. True after a request that went well."""
        election, now = self._election, boot_time()
        is_eligible = election.renewed_at is not None or (self._can_work and self._can_work())
        write_at = election.write_at if is_eligible else math.inf
        # A holder's renewals keep a working watch talking, so only silence calls for a poll.
        poll_at = self._heard_at + self._timings.retry_period * 1.25
        # Half the deadline, so that a dead connection leaves time to try a new one.
        timeout = min(self._timings.renew_deadline / 2, election.deadline - now)
        if election.check(now):
            self._alarm.set()
            await sleep_or_wake(self._news, 1)
        elif now >= write_at:
            await self._write(now, timeout)
            return True
        elif now >= poll_at and election.renewed_at is None:
            await self._lease.read(timeout)
            self._heard_at = boot_time()
            return True
        else:
            await sleep_or_wake(self._news, (write_at if election.renewed_at else min(write_at, poll_at)) - now)
        return False

    async def _write(self, now: float, timeout: float) -> None:
        election = self._election
        claim, held = election.claim(now, micro_timestamp(time.time())), election.renewed_at is not None
        try:
            if not await self._lease.write(claim, timeout):
                return
        except ApiError as error:
            if error.status in (404, 409):
                await self._lease.read(timeout)
            raise
        election.accepted(claim, now, boot_time())
        self._last_error = None
        if not held and election.renewed_at is not None:
            quiet = f"{claim.quiet:.1f}s" if claim.quiet else None
            why = ", and waiting until no earlier holder can still be acting" if quiet else ""
            log.info(f"holding the Lease{why}", lease=self._lease, wait=quiet)
            self._alarm.set()

    def _on_seen(self, record: Record | None) -> None:
        election, before = self._election, self._election.record
        self._heard_at = boot_time()
        election.observe(record, self._heard_at)
        is_new_holder = record and record.holder not in ("", election.identity, before and before.holder)
        if record and is_new_holder and not election.lost:
            log.info("standing by", holder=record.holder, duration=f"{record.duration}s")
        self._news.set()
        self._alarm.set()

    async def release(self) -> None:
        """Gives the Lease up if it is still ours. Call it once the three coroutines have stopped."""
        try:
            async with asyncio.timeout(_RELEASE_TIMEOUT):
                # A write that was cut short may have landed, so a conflict calls for another look.
                for _ in range(3):
                    if await self._try_release():
                        return
        except (ApiError, TimeoutError) as error:
            log.warning("could not release the Lease, so it will expire", error=str(error) or "timed out")

    async def _try_release(self) -> bool:
        record = self._election.resign(boot_time(), micro_timestamp(time.time()))
        if record is None:
            return True
        try:
            await self._lease.write(record, _RELEASE_TIMEOUT)
        except ApiError as error:
            if error.status != 409:
                raise
            await self._lease.read(_RELEASE_TIMEOUT)
            return False
        log.info("released the Lease", lease=self._lease)
        return True
