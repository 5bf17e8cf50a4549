"""Keeps the store in step with one kind of object: lists, then watches, and lists again only when it must."""

import asyncio
import contextlib
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import assert_never

import aiohttp

from lastcall import _core
from lastcall._core import WatchState
from lastcall.errors import InputError
from lastcall.kube.batcher import EventBatcher
from lastcall.kube.client import JSON, PROTOBUF, ApiError, Client, Query
from lastcall.kube.routes import Route
from lastcall.kube.selection import Scope
from lastcall.runtime.clock import Clock
from lastcall.runtime.pacing import Backoff, sleep_or_wake
from lastcall.telemetry import log, metrics

PAGE_SIZE = 500

_BACKOFF = Backoff(0.25, 4)  # The cap bounds how long the return of a server can go unnoticed.
_THROTTLED_BACKOFF = Backoff(0.8, 30)
_IDLE_TIMEOUT = 75.0  # Bookmarks come about once a minute, if anything at all has changed.
_WATCH_OPENS_WITHIN = 8.0
_PAGE_TIMEOUT = 600.0
_HEALTHY_AFTER = 1.0
_TRIES_AT_START = 3
_TRIES_LATER = 15  # A server that is still starting refuses everybody for a while.
_FORBIDDEN_RETRY = 30.0


@dataclass(frozen=True)
class Source:
    """What to watch."""

    resource: str
    scope: Scope
    without_it: str
    """What is lost if it may not be watched."""
    bookmarks: bool = True
    """False for a kind that the server sends none for, so that a quiet watch cannot be told from a dead one."""
    group: str | None = None
    """Another API than the usual one. The core knows only the JSON of that."""
    feed: _core.Engine | str | None = None
    """What the core is to take it for, where `resource` does not say."""

    @property
    def is_custom(self) -> bool:
        return isinstance(self.feed, _core.Engine) and not self.feed.is_built_in


@dataclass(frozen=True)
class Listing:
    token: str = ""
    """The continue token; empty for the first page."""
    paged: bool = True


@dataclass(frozen=True)
class Watching:
    """From the resource version that the feed has reached."""


@dataclass(frozen=True)
class BackingOff:
    seconds: float
    then: Listing | Watching


@dataclass(frozen=True)
class Forbidden:
    """What depends on this kind is off, until the right is granted."""

    refusal: ApiError


State = Listing | Watching | BackingOff | Forbidden


class _LostPlaceError(ApiError):
    """The resource version or continue token is of no more use."""


class Reflector:
    def __init__(
        self,
        client: Client,
        source: Source,
        feed: _core.Feed,
        store: _core.Store,
        clock: Clock,
        on_change: Callable[[list[_core.WorkItem]], None],
    ) -> None:
        """`on_change` is called after each chunk, with the work that came of it, and after each change of state."""
        self.source = source
        self.state: State = Listing()
        self.watch_state = WatchState.DOWN
        self.synced = False
        """A whole list has been read."""
        self.has_watched = False
        self.heard_at = clock.steady()
        self._client = client
        self._route = Route(source.resource, source.scope.namespace, group=source.group)
        self._accept = JSON if source.group else PROTOBUF
        self._feed = feed
        self._store = store
        self._clock = clock
        self._on_change = on_change
        self._failures = 0
        """In a row, and all with the status `_failed_with`."""
        self._failed_with: int | None = None
        self._failing_since: float | None = None
        self._opened_at: float | None = None
        self._interrupt: asyncio.Timeout | None = None
        self._hurry = asyncio.Event()
        self._log = log.Throttle(clock)
        feed.set_watch_state(store, self.watch_state, clock.now())

    def failing_for(self) -> float:
        """Seconds since the first of a run of failures; 0 once a watch has held."""
        now = self._clock.steady()
        holds = self._opened_at is not None and now >= self._opened_at + _HEALTHY_AFTER
        return 0.0 if holds or self._failing_since is None else now - self._failing_since

    def verify(self, quiet_for: float) -> None:
        """Opens the watch afresh if it has been quiet for so long, as it may have died unnoticed."""
        self._hurry.set()
        if self._interrupt and not self._interrupt.expired() and self._clock.steady() > self.heard_at + quiet_for:
            self._see(WatchState.DOWN)
            self._interrupt.reschedule(0)

    async def run(self) -> None:
        while True:
            try:
                self.state = await self._leave(self.state)
            except ApiError as error:
                self.state = self._after_failure(error)
            self._on_change([])

    async def _leave(self, state: State) -> State:
        match state:
            case Listing():
                return await self._list(state)
            case Watching():
                return await self._watch()
            case BackingOff():
                self._hurry.clear()
                await sleep_or_wake(self._hurry, state.seconds)
                return state.then
            case Forbidden():
                await asyncio.sleep(_FORBIDDEN_RETRY)
                return await self._ask_again()
            case _:
                assert_never(state)

    async def _list(self, page: Listing) -> State:
        if page.token:
            self._feed.begin_page()
        else:
            self._feed.begin_list(self._store)
        query = self._query(limit=PAGE_SIZE if page.paged else None, **{"continue": page.token})
        async with self._client.stream(
            "list", self._route, query, accept=self._accept, idle=_IDLE_TIMEOUT, timeout=_PAGE_TIMEOUT
        ) as response:
            await self._pour(response, None)
        try:
            token = self._feed.end_page(self._store)
        except ValueError as error:
            raise ApiError(0, f"cannot read a list of {self.source.resource}: {error}") from None
        if token:
            return Listing(token, page.paged)
        self.synced = True
        if self.source.resource == "pods":
            metrics.RELISTS.inc()
            log.info("pods are in sync", namespace=self._route.namespace, pods=sum(self._store.by_verdict.values()))
        return Watching()

    async def _watch(self) -> State:
        seconds = random.randint(300, 600) if self.source.bookmarks else random.randint(45, 60)
        place = self._feed.resource_version
        query = self._query(watch="true", allowWatchBookmarks="true", resourceVersion=place, timeoutSeconds=seconds)
        stream = self._client.stream(
            "watch",
            self._route,
            query,
            accept=self._accept,
            opens_within=_WATCH_OPENS_WITHIN,
            idle=None,  # The watchdog sees to that, without a timer for each read.
            timeout=seconds + _IDLE_TIMEOUT,
        )
        self._feed.begin_watch()
        watchdog = asyncio.create_task(self._reopen_when_quiet())
        try:
            async with asyncio.timeout(None) as self._interrupt, stream as response:
                self.has_watched, self._opened_at = True, self._clock.steady()
                self._see(WatchState.LIVE)
                with contextlib.closing(EventBatcher(response)) as batcher:
                    await self._pour(response, batcher)
        except TimeoutError:
            return Watching()  # See `verify`.
        finally:
            watchdog.cancel()
            held = self._opened_at is not None and self._clock.steady() >= self._opened_at + _HEALTHY_AFTER
            self._opened_at = self._interrupt = None
            if healthy := held or self._feed.resource_version != place:
                self._failures, self._failed_with, self._failing_since = 0, None, None
        if not healthy:
            raise ApiError(0, "the server closed the watch at once")
        return Watching()

    async def _reopen_when_quiet(self) -> None:
        """A quiet watch looks just like a dead one. It is a failure only if the next does not open."""
        await asyncio.sleep(_IDLE_TIMEOUT)
        while (left := self.heard_at + _IDLE_TIMEOUT - self._clock.steady()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left + 0.01)
        self.verify(0)

    async def _ask_again(self) -> State:
        """With a watch that matches nothing: a list that is allowed, and then of no use, could be large."""
        query: Query = {"watch": "true", "fieldSelector": "metadata.name=-", "timeoutSeconds": 1}
        try:
            async with self._client.stream(
                "watch", self._route, query, idle=_IDLE_TIMEOUT, timeout=_WATCH_OPENS_WITHIN
            ):
                return Listing()
        except ApiError:
            return self.state

    def _query(self, **parameters: str | int | None) -> Query:
        return {"labelSelector": self.source.scope.labels, "fieldSelector": self.source.scope.fields, **parameters}

    async def _pour(self, response: aiohttp.ClientResponse, batcher: EventBatcher | None) -> None:
        self.heard_at = self._clock.steady()
        while chunk := await response.content.readany():
            _, self.heard_at = now = self._clock.now()
            batch = self._feed.feed(self._store, chunk, now)
            self._take(batch)
            if batcher and batcher.is_worthwhile(batch.events, len(chunk), self.heard_at):
                batcher.gather()

    def _take(self, batch: _core.Batch) -> None:
        if is_of_pods := self.source.resource == "pods":
            metrics.WATCH_EVENTS.inc(batch.events)
        for complaint in batch.unreadable:
            metrics.UNREADABLE.inc(is_of_pods)
            self._log.warning(f"leaving an unreadable {self.source.resource.removesuffix('s')} alone", error=complaint)
        self._on_change(batch.work)
        if batch.error:
            code, message = batch.error
            # Resuming would only meet the same bytes, or the same error, again.
            hopeless = code == 0 or (code != 429 and self._failures >= _TRIES_AT_START)
            raise (_LostPlaceError if hopeless else ApiError)(code, f"{message} (code {code})" if code else message)

    def _after_failure(self, error: ApiError) -> State:
        failed = self.state
        assert isinstance(failed, Listing | Watching)
        # Another answer is another server, or the same one come back: the old wait says nothing of it.
        self._failures = self._failures + 1 if error.status == self._failed_with else 1
        self._failed_with = error.status
        if self.watch_state != WatchState.OFF:
            self._see(WatchState.DOWN)
        if self._is_refused_for_good(failed, error):
            return self._do_without(error)

        then = _resumption(failed, error)
        if error.status == 410 and self._failures == 1:
            return then
        if self._failing_since is None:
            self._failing_since = self._clock.steady()
        delay = (_THROTTLED_BACKOFF if error.status == 429 else _BACKOFF).delay(self._failures, error.retry_after)
        # Ever more rarely; and a right that was never there gets its one line from `_do_without`.
        if self._failures.bit_count() == 1 and (self.has_watched or error.status != 403):
            what = "listing again" if isinstance(then, Listing) and not then.token else "resuming"
            log.warning(
                f"{self.source.resource.removesuffix('s')} watch interrupted; {what}",
                namespace=self._route.namespace,
                error=error,
                wait=f"{delay:.1f}s",
            )
        return BackingOff(delay, then)

    def _is_refused_for_good(self, failed: Listing | Watching, error: ApiError) -> bool:
        if self.source.is_custom and error.status == 404:
            return self._failures >= _TRIES_AT_START
        if self.has_watched:
            return error.status == 403 and self._failures >= _TRIES_LATER
        if error.status == 400 and self.source.scope.labels and failed == Listing():
            raise InputError(f"{error}; check --selector") from None
        if error.status == 401 and self._failures >= _TRIES_AT_START and not self.source.is_custom:
            raise error
        return error.status in (403, 404) and self._failures >= _TRIES_AT_START

    def _do_without(self, refusal: ApiError) -> State:
        if self.watch_state != WatchState.OFF:
            log.warning(
                f"{'cannot' if refusal.status == 404 else 'may not'} watch {self.source.resource}, "
                f"so {self.source.without_it}",
                namespace=self._route.namespace,
                error=refusal,
            )
            self._see(WatchState.OFF)
        return Forbidden(refusal)

    def _see(self, watch_state: WatchState) -> None:
        if watch_state != self.watch_state:
            self.watch_state = watch_state
            self._feed.set_watch_state(self._store, watch_state, self._clock.now())
            self._on_change([])


def _resumption(failed: Listing | Watching, error: ApiError) -> Listing | Watching:
    if isinstance(failed, Watching):
        # 504 is a resource version from the future, as after a restore of etcd.
        return Listing() if isinstance(error, _LostPlaceError) or error.status in (410, 504) else failed
    if error.status == 410:
        return Listing(paged=not failed.token)  # Paging outlasted its token once, and might every time.
    return Listing() if isinstance(error, _LostPlaceError) else failed
