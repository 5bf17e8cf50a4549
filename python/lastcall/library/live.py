"""Lists a cluster once. Only the pods are needed: whatever else cannot be listed is done without."""

import contextlib
from collections.abc import AsyncIterator, Callable
from datetime import datetime

from lastcall import _core
from lastcall.errors import InputError
from lastcall.kube.client import JSON, PROTOBUF, ApiError, Client
from lastcall.kube.credentials import Connection, Credentials
from lastcall.kube.discovery import installed, plural
from lastcall.kube.pages import pages, require_namespace
from lastcall.kube.routes import Route
from lastcall.library.effective_policy import EffectivePolicy, Overrides
from lastcall.library.installation import Namespaces
from lastcall.library.look import Look, Query
from lastcall.signals import source
from lastcall.signals.inquiry import inquire

CORE_API = "api/v1"
"""The one of the two Event APIs that the usual roles for people cover."""
OWNERS_EVENTS = "kind!=Pod,type=Warning"
_NO_DEFINITION = "the definition incidents.history.lastcall is not installed"

Progress = Callable[[str], None]


@contextlib.asynccontextmanager
async def connect(connection: Connection, query: Query) -> AsyncIterator[tuple[Client, Namespaces]]:
    credentials = await Credentials.load(connection)
    named = [] if query.all_namespaces else list(dict.fromkeys(query.namespaces or [credentials.namespace]))
    async with Client(credentials, retries=True) as client:
        for namespace in named:
            await require_namespace(client, namespace)
        yield client, [*named] or [None]


async def take_a_look(
    query: Query,
    overrides: Overrides,
    connection: Connection,
    now: datetime,
    *,
    only_findings: bool = False,
    progress: Progress = lambda _: None,
) -> Look:
    query.compiled_selector()
    async with connect(connection, query) as (client, namespaces):
        effective = await overrides.over_the_installed(client, namespaces)
        look = Look(query, effective, now, only_findings=only_findings)
        await list_into(look, client, namespaces, progress)
        if query.targets:
            with contextlib.suppress(ApiError, InputError):
                await list_incidents(look, client, namespaces)
        await add_signals(look, client, progress)
    return look


async def add_signals(look: Look, client: Client | None, progress: Progress = lambda _: None) -> None:
    if prometheus := look.query.prometheus:
        progress("Asking Prometheus...")
        async with source.connect(prometheus, client) as signals:
            _, look.lacks_signals = await inquire(look.store, prometheus, signals, look.now.timestamp())


async def add_signals_to_saved(look: Look, connection: Connection) -> None:
    """Only a Service takes a cluster."""
    if not (look.query.prometheus and look.query.prometheus.service):
        return await add_signals(look, None)
    async with connect(connection, Query(all_namespaces=True)) as (client, _):
        return await add_signals(look, client)


async def list_incidents(look: Look, client: Client, namespaces: Namespaces) -> None:
    """A cluster that keeps none, or will not show them, is no error."""
    try:
        for namespace in namespaces:
            async for page in pages(client, Route("incidents", namespace), {}, JSON):
                look.learn(page, client.host)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        look.lacks_history = str(error) if error.status == 403 else _NO_DEFINITION
        look.store.take_incidents()  # Those of some namespaces would pass for all.


async def effective_of(overrides: Overrides, connection: Connection) -> EffectivePolicy:
    """For saved objects, which may be of any namespace."""
    async with connect(connection, Query(all_namespaces=True)) as (client, namespaces):
        return await overrides.over_the_installed(client, namespaces)


async def list_into(look: Look, client: Client, namespaces: Namespaces, progress: Progress = lambda _: None) -> None:
    lister = _Lister(client, look, progress)
    await lister.facts(namespaces)
    for namespace in namespaces:
        await lister.pods(namespace, is_the_only=len(namespaces) == 1)


class _Lister:
    def __init__(self, client: Client, look: Look, progress: Progress) -> None:
        self._client = client
        self._look = look
        self._progress = progress
        self._is_reachable = True
        targets = look.query.targets
        self._named_pods = [it.name for it in targets] if all(it.engine is None for it in targets) else []

    async def facts(self, namespaces: Namespaces) -> None:
        seen = {"nodes": await self._learn(Route("nodes")), "Events": True}
        # A schedule means nothing for a pod that is named.
        needed = [it for it in _core.engines() if not (self._named_pods and it.nature == "standing" and it.owns)]
        engines = await installed(self._client, [it for it in needed if self._is_reachable or it.is_built_in])
        if seen["nodes"]:
            self._look.store.note_every_node_is_known()
        for namespace in namespaces:
            if self._look.needs_namespaces:
                seen["namespaces"] = await self._labels(namespace) and seen.get("namespaces", True)
            seen["Events"] &= await self._events(namespace)
            for engine, api in engines.items():
                was_seen = await self._learn(
                    Route(engine.resource, namespace, group=api), "", JSON if api else PROTOBUF
                )
                seen[plural(engine)] = was_seen and seen.get(plural(engine), True)
        self._look.unseen = [kind for kind, was_seen in seen.items() if not was_seen]

    async def _labels(self, namespace: str | None) -> bool:
        """A team may often get its own namespace, and list none."""
        if namespace is None:
            return await self._learn(Route("namespaces"))
        try:
            self._look.learn(await self._client.fetch("get", Route("namespaces", name=namespace)), self._client.host)
        except (ApiError, InputError):
            return False
        return True

    async def _events(self, namespace: str | None) -> bool:
        wanted = [f"kind=Pod,{{about}}.name={name}" for name in self._named_pods]
        for group, about in ((CORE_API, "involvedObject"), (None, "regarding")):
            for fields in wanted or ["kind=Pod", OWNERS_EVENTS]:
                route = Route("events", namespace, group=group)
                if not await self._learn(route, f"{about}.{fields.format(about=about)}", JSON):
                    break
            else:
                return True
        return False

    async def _learn(self, route: Route, fields: str = "", accept: str = PROTOBUF) -> bool:
        if not self._is_reachable:
            return False
        self._progress(f"Listing {route.resource}...")
        try:
            async for page in pages(self._client, route, {"fieldSelector": fields}, accept):
                self._look.learn(page, self._client.host)
        except (ApiError, InputError) as error:
            # With no answer at all, the pods are tried next and will say the same.
            self._is_reachable = not isinstance(error, ApiError) or error.status != 0
            return False
        return True

    async def _pod(self, namespace: str, name: str) -> bytes | None:
        try:
            return await self._client.fetch("get", Route("pods", namespace, name), accept=PROTOBUF)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def pods(self, namespace: str | None, *, is_the_only: bool) -> None:
        host = self._client.host
        if namespace and is_the_only and self._named_pods:
            pods = [pod for name in dict.fromkeys(self._named_pods) if (pod := await self._pod(namespace, name))]
            with_signals = self._look.query.prometheus is not None
            if not any(_core.Store.needs_siblings(pod, with_signals=with_signals) for pod in pods):
                for pod in pods:
                    self._look.add(pod, host)
                return
        selector = self._look.query.selector
        try:
            async for page in pages(self._client, Route("pods", namespace), {"labelSelector": selector}):
                self._look.add(page, host)
                self._progress(f"Listing pods: {self._look.store.pod_count:,}...")
        except ApiError as error:
            raise InputError(f"{error}; check -l") if error.status == 400 and selector else error from None
