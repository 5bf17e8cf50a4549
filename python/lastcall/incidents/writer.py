"""Writes incidents one at a time, within a budget of its own. What cannot be written is counted, and said once."""

import asyncio
import math

from lastcall import _core
from lastcall.incidents.index import IncidentIndex, Place
from lastcall.kube.client import JSON, ApiError, Client, FencedError
from lastcall.kube.pages import pages
from lastcall.kube.routes import HISTORY_API, Route
from lastcall.kube.selection import Scope
from lastcall.runtime.clock import Clock
from lastcall.runtime.pacing import Backoff, TokenBucket
from lastcall.telemetry import log, metrics

_POLL_PERIOD = 0.25
_CHORES_PERIOD = 5.0
_MOST_CHORES = 25
"""At a time, so that no number of old incidents holds up a new one."""
_LONGEST_CATCH_UP = 900.0
"""Time to write all that the ledger can hold, at the default budget."""
_LIST_PERIOD = 3600.0
_LIST_BACKOFF = Backoff(1, 30)
_BACKOFF = Backoff(0.2, 10)

_CAUSES = {
    "definition": "the definition incidents.history.lastcall is not installed",
    "right": "it lacks a right",
    "quota": "a quota refuses them",
    "limit": "--history-limit or --history-namespace-limit is reached",
    "refused": "the API server refuses them",
    "failing": "the API server fails to store them",
    "overflow": "there is more trouble at once than can be followed",
}


def _cause(error: ApiError) -> str:
    if error.transient:
        return "failing"
    if error.status == 403:
        return "quota" if "quota" in str(error) else "right" if " cannot " in str(error) else "refused"
    return "definition" if error.status == 404 else "refused"


class Writer:
    def __init__(
        self, client: Client, scopes: list[Scope], index: IncidentIndex, clock: Clock, qps: float, *, dry_run: bool
    ) -> None:
        self.has_listed = asyncio.Event()
        """It knows what is stored, or that it will not."""
        self._client = client
        self._scopes = scopes
        self._index = index
        self._clock = clock
        self._bucket = TokenBucket(qps)
        self._dry_run = dry_run
        self._adopted: set[str | None] = set()
        self._unlisted: dict[str | None, str] = {}
        """Why not, by a scope's namespace."""
        self._next_lists = dict.fromkeys(scopes, -math.inf)
        self._catches_up_until = -math.inf
        """Until then, an incident that is counted as dropped may only be waiting for its turn."""
        self._failed_lists = 0
        self._failures = 0
        self._said: set[str] = set()
        for cause in _CAUSES:  # A series that begins at 1 shows no increase.
            metrics.INCIDENTS_DROPPED.labels(cause)

    def knows(self, namespace: str) -> bool:
        """Whether the ledger has had the incidents that were stored there."""
        return not self._adopted.isdisjoint((namespace, None))

    async def run(self, ledger: _core.Ledger) -> None:
        next_chores = -math.inf
        while True:
            try:
                await self._list_those_due(ledger)
                if self._clock.steady() >= next_chores:
                    has_more = await self._do_chores(ledger)
                    next_chores = self._clock.steady() + (_POLL_PERIOD if has_more else _CHORES_PERIOD)
                if not (write := ledger.next_write()):
                    self._catches_up_until = -math.inf
                await asyncio.sleep(await self._write(ledger, write) if write else _POLL_PERIOD)
            except FencedError:
                await asyncio.Event().wait()  # The process is on its way out.
            except Exception as error:  # History never stops the endings.
                log.bug("cannot keep incidents", error)
                await asyncio.sleep(_BACKOFF.cap)

    async def _list_those_due(self, ledger: _core.Ledger) -> None:
        for scope in [it for it, due in self._next_lists.items() if due <= self._clock.steady()]:
            try:
                await self._list(ledger, scope)
            except (ApiError, ValueError) as error:
                cause = self._unlisted[scope.namespace] = _cause(error) if isinstance(error, ApiError) else "failing"
                self._complain(cause, error)
                self._failed_lists += 1
                self._next_lists[scope] = self._clock.steady() + _LIST_BACKOFF.delay(self._failed_lists)
            else:
                self._adopted.add(scope.namespace)
                self._next_lists[scope] = self._clock.steady() + _LIST_PERIOD
                if cause := self._unlisted.pop(scope.namespace, ""):
                    log.info("keeping incidents", namespace=scope.namespace)
                    self._said.discard(cause)
                    ledger.write_all_again()
                    self._catches_up_until = self._clock.steady() + _LONGEST_CATCH_UP
        if "failing" not in self._unlisted.values():
            self.has_listed.set()

    async def _list(self, ledger: _core.Ledger, scope: Scope) -> None:
        self._index.forget(scope.namespace)
        async for page in pages(
            self._client, Route("incidents", scope.namespace), {"fieldSelector": scope.fields}, JSON
        ):
            for incident in _core.Incident.read_all(page):
                self._index.add(incident)
                if scope.namespace not in self._adopted:
                    ledger.adopt(incident, self._clock.wall())

    async def _write(self, ledger: _core.Ledger, write: _core.IncidentWrite) -> float:
        """Returns how long to pause."""
        incident, now = write.incident, self._clock.wall()
        place = Place(incident.namespace, incident.name)
        if cause := self._unlisted.get(place.namespace) or self._unlisted.get(None):
            self._drop(incident, cause)
            return 0
        try:
            if not self._index.has_expired(incident, now):
                if await self._make_room(place, now):
                    await self._apply(place, write.body.encode(), "lastcall-dry-run" if self._dry_run else "lastcall")
                    self._index.add(incident)
                    metrics.INCIDENT_WRITES.labels("written").inc()
                else:
                    self._drop(incident, "limit")
        except FencedError:
            raise
        except ApiError as error:
            return self._after_failure(ledger, write, error)
        self._failures = 0
        ledger.settle(write, is_worth_a_retry=False)
        return 0

    def _after_failure(self, ledger: _core.Ledger, write: _core.IncidentWrite, error: ApiError) -> float:
        # Its namespace is going, or the installation that follows this dry run has taken it over.
        if error.status == 409 or "being terminated" in str(error) or 'namespaces "' in str(error):
            return 0
        self._complain(cause := _cause(error), error)
        if cause == "definition":
            self._next_lists = dict.fromkeys(self._scopes, -math.inf)
        if not ledger.settle(write, is_worth_a_retry=error.transient):
            self._drop(write.incident, cause)
        self._failures = self._failures + 1 if error.transient else 0
        return _BACKOFF.delay(self._failures, error.retry_after) if error.transient else 0

    async def _make_room(self, place: Place, now: float) -> bool:
        while not self._index.has_room(place):
            if not (oldest := self._index.to_make_room(place.namespace, now)):
                return False
            await self._delete(oldest)
            self._index.evict(oldest)
            self._count_dropped("limit")
        return True

    async def _do_chores(self, ledger: _core.Ledger) -> bool:
        """Deletes what has expired, and writes down how many were dropped. True if there is more of that."""
        if overflow := ledger.take_overflow():
            self._count_dropped("overflow", overflow)
        expired = self._index.expired(self._clock.wall())
        for place in expired[:_MOST_CHORES]:
            try:
                await self._delete(place)
                metrics.INCIDENT_WRITES.labels("expired").inc()
            except FencedError:
                raise
            except ApiError as error:
                self._complain(_cause(error), error)
            self._index.remove(place)  # The next list brings back one that is still there.
        if self._clock.steady() >= self._catches_up_until:
            await self._write_tallies()
        return len(expired) > _MOST_CHORES

    async def _write_tallies(self) -> None:
        for place, tally in self._index.unwritten_tallies(self._clock.wall())[:_MOST_CHORES]:
            try:
                body = {"apiVersion": HISTORY_API, "kind": "Incident", "metadata": place._asdict(), "dropped": tally}
                await self._apply(place, body, "lastcall-tally")
            except ApiError as error:
                if error.status == 422:  # Somebody has deleted it, and it cannot be made of a tally alone.
                    self._index.remove(place)
                if error.status == 422 or error.transient:
                    continue
            self._index.note_tally(place.namespace)

    async def _apply(self, place: Place, body: object, manager: str) -> None:
        await self._bucket.take()
        query = {"fieldManager": manager, "force": str(manager != "lastcall-dry-run").lower()}
        await self._client.fetch("apply", Route("incidents", *place), body, query=query)

    async def _delete(self, place: Place) -> None:
        await self._bucket.take()
        try:
            await self._client.fetch("delete", Route("incidents", *place))
        except ApiError as error:
            if error.status != 404:
                raise

    def _drop(self, incident: _core.Incident, cause: str) -> None:
        if self._index.drop(incident):
            self._count_dropped(cause)

    def _count_dropped(self, cause: str, count: int = 1) -> None:
        metrics.INCIDENTS_DROPPED.labels(cause).inc(count)
        self._say_once(cause)

    def _complain(self, cause: str, error: Exception) -> None:
        metrics.INCIDENT_WRITES.labels("failed").inc()
        self._say_once(cause, error)

    def _say_once(self, cause: str, error: Exception | None = None) -> None:
        if cause not in self._said:
            self._said.add(cause)
            log.warning(f"history is missing incidents, as {_CAUSES[cause]}", error=error)
