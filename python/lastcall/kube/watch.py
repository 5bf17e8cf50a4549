"""Keeps a store in step with the API server's pods."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from lastcall import _core
from lastcall.errors import InputError
from lastcall.kube.client import PROTOBUF, ApiError, Client, Query
from lastcall.kube.gatherer import Gatherer
from lastcall.kube.routes import Route
from lastcall.runtime.pacing import Backoff
from lastcall.telemetry import log, metrics

PAGE_SIZE = 500

_BACKOFF = Backoff(0.8, 30)
_IDLE_TIMEOUT = 75.0  # Bookmarks come about once a minute.
_PAGE_TIMEOUT = 600.0
_HEALTHY_WATCH = 10.0
_TRIES_BEFORE_GIVING_UP = 3


@dataclass(frozen=True)
class Scope:
    namespace: str | None
    labels: str
    fields: str

    @property
    def query(self) -> Query:
        return {"labelSelector": self.labels, "fieldSelector": self.fields}


@dataclass(frozen=True)
class Selection:
    """Which pods a daemon cares about."""

    namespaces: tuple[str, ...]
    """None named means all."""
    excluded: tuple[str, ...]
    selector: str

    def scopes(self, *fields: str) -> list[Scope]:
        if self.namespaces:
            return [Scope(namespace, self.selector, ",".join(fields)) for namespace in self.namespaces]
        exclusions = [f"metadata.namespace!={namespace}" for namespace in self.excluded]
        return [Scope(None, self.selector, ",".join([*fields, *exclusions]))]


class _LostPlaceError(ApiError):
    """The resource version or continue token is of no more use."""


class PodWatch:
    """Lists, then watches; and lists again only when its place in history is lost."""

    def __init__(
        self, client: Client, scope: Scope, store: _core.Store, on_batch: Callable[["PodWatch", list[_core.Case]], None]
    ) -> None:
        self.store = store
        self.synced = False
        self.heard_at = time.monotonic()
        self._client = client
        self._scope = scope
        self._route = Route("pods", scope.namespace)
        self._on_batch = on_batch
        self._next_page: str | None = ""  # None once the list is complete.
        self._page_size: int | None = PAGE_SIZE
        self._failures = 0
        self._watched = False

    async def run(self) -> None:
        while True:
            try:
                await (self._watch() if self._next_page is None else self._list_page(self._next_page))
            except ApiError as error:
                await asyncio.sleep(self._recover(error))

    def _recover(self, error: ApiError) -> float:
        self._failures += 1
        if not self._watched:
            # At start-up these are mistakes. Later they can be a server that is still starting.
            if error.status == 400 and not self._next_page:
                raise InputError(f"{error}; check --selector") from None
            if error.status in (401, 403) and self._failures >= _TRIES_BEFORE_GIVING_UP:
                raise error
        # 504 is a resource version from the future, as after a restore of etcd.
        if isinstance(error, _LostPlaceError) or error.status in (410, 504):
            if self._next_page:
                self._page_size = None  # Paging outlasted its token once, and might every time.
            self._next_page = ""
        delay = _BACKOFF.delay(self._failures, error.retry_after)
        then = "resuming" if self._next_page != "" else "listing again"
        log.warning(
            f"pod watch interrupted; {then}", namespace=self._scope.namespace, error=error, wait=f"{delay:.1f}s"
        )
        return delay

    async def _list_page(self, token: str) -> None:
        if token:
            self.store.begin_page()
        else:
            self.store.begin_list()
        await self._pour("list", {"limit": self._page_size, "continue": token}, _PAGE_TIMEOUT)
        try:
            self._next_page = self.store.end_page() or None
        except ValueError as error:
            raise ApiError(0, f"cannot read a list of pods: {error}") from None
        if self._next_page is None:
            self.synced, self._page_size = True, PAGE_SIZE
            metrics.RELISTS.inc()
            log.info("pods are in sync", namespace=self._scope.namespace, pods=sum(self.store.by_verdict.values()))
            self._on_batch(self, [])

    async def _watch(self) -> None:
        seconds = random.randint(300, 600)
        place, began = self.store.resource_version, time.monotonic()
        query: Query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": place,
            "timeoutSeconds": seconds,
        }
        self.store.begin_watch()
        try:
            await self._pour("watch", query, seconds + _IDLE_TIMEOUT)
        finally:
            healthy = self.store.resource_version != place or self.heard_at > began + _HEALTHY_WATCH
            if healthy:
                self._failures = 0
        if not healthy and time.monotonic() < began + 1:
            raise ApiError(0, "the server closed the watch at once")

    async def _pour(self, verb: str, query: Query, timeout: float) -> None:
        query = {**self._scope.query, **query}
        stream = self._client.stream(verb, self._route, query, accept=PROTOBUF, idle=_IDLE_TIMEOUT, timeout=timeout)
        async with stream as response:
            self._watched |= verb == "watch"
            self.heard_at = time.monotonic()
            gatherer = Gatherer(response)
            while chunk := await response.content.readany():
                self.heard_at = time.monotonic()
                batch = self.store.feed(chunk)
                self._take(batch)
                if verb == "watch" and gatherer.is_worthwhile(batch.events, len(chunk), self.heard_at):
                    await gatherer.gather()

    def _take(self, batch: _core.Batch) -> None:
        metrics.WATCH_EVENTS.inc(batch.events)
        for complaint in batch.odd:
            metrics.UNREADABLE.inc()
            log.warning("leaving an unreadable pod alone", error=complaint)
        self._on_batch(self, batch.cases)
        if batch.error:
            code, message = batch.error
            # Resuming would only meet the same bytes, or the same error, again.
            hopeless = code == 0 or (code != 429 and self._failures >= _TRIES_BEFORE_GIVING_UP)
            raise (_LostPlaceError if hopeless else ApiError)(code, f"{message} (code {code})" if code else message)
