"""Waits for the work of some pods and owners, with one set of watches."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

from lastcall import _core
from lastcall.errors import LastcallError
from lastcall.kube import logs
from lastcall.kube.client import ApiError, Client
from lastcall.kube.credentials import Connection
from lastcall.kube.discovery import installed, plural
from lastcall.kube.routes import Route
from lastcall.kube.selection import Scope
from lastcall.library.awaited import Awaited, look_at_all
from lastcall.library.effective_policy import EffectivePolicy, Overrides
from lastcall.library.live import connect, list_into
from lastcall.library.look import Look, Query, blaming
from lastcall.library.observer import Observer
from lastcall.library.outcome import WaitResult
from lastcall.library.remembered import Remembered
from lastcall.library.target import Kind, Target, is_spelt, resource, singular

_TIME_FOR_A_FIRST_LOOK = 15.0
_MOST_LOGS = 10
_TIME_FOR_LOGS = 30.0


@dataclass(frozen=True)
class Terms:
    timeout: float
    fail_on_stuck: bool
    log_tail: int
    say: Callable[[str], None]
    warn: Callable[[str], None]
    kind: str | None = None
    """With a selector, only these."""


class _Found(NamedTuple):
    engine: Kind
    api: str | None
    thing: _core.Object
    needs_siblings: bool


async def wait_for(
    query: Query, overrides: Overrides, connection: Connection, terms: Terms
) -> list[tuple[Target, WaitResult]]:
    """For all of them, in their order. However short the timeout, it takes one look."""
    deadline = asyncio.get_running_loop().time() + terms.timeout
    async with connect(connection, query) as (client, namespaces):
        (namespace,) = filter(None, namespaces)
        effective = await overrides.over_the_installed(client, namespaces)
        targets = [*dict.fromkeys(query.targets)] or await _selected(client, query, effective, namespace, terms)
        remembered, found, results = Remembered(client, namespace, effective), {}, {}
        for target in targets:
            try:
                found[target] = await _find(client, namespace, target, with_signals=bool(query.prometheus))
            except ApiError as error:
                if error.status != 404:
                    raise
                results[target] = await remembered.in_place_of(target, error)
        for remark in filter(None, [effective.remark, query.lack_of_signals(effective.policy)]):
            terms.warn(remark)
        everything = [
            Awaited(target, namespace, it.thing.uid, fail_on_stuck=terms.fail_on_stuck, say=terms.say)
            for target, it in found.items()
        ]
        if everything:
            observer = _observer(client, namespace, effective.policy, query, [*found.values()])
            await _watch(observer, everything, deadline)
            for it in everything:
                if (result := it.result) is None:
                    result = it.time_out(observer.store, datetime.now(UTC), terms.timeout, is_live=observer.is_live)
                results[it.target] = await remembered.added_to(result, *it.work)
        if terms.log_tail:
            await _add_logs(client, [results[it] for it in found], terms)
    return [(target, results[target]) for target in targets]


async def _selected(
    client: Client, query: Query, effective: EffectivePolicy, namespace: str, terms: Terms
) -> list[Target]:
    look, kind = Look(query, effective, datetime.now(UTC)), terms.kind
    await list_into(look, client, [namespace])
    # To wait for only some of the work could end in a false success.
    if doubts := [*look.complaints, *(f"{it} could not be listed" for it in look.unseen if it == "Jobs")]:
        raise LastcallError(f"cannot tell what has the labels {query.selector}: {doubts[0]}")
    if unseen := [it for it in map(plural, _core.engines()) if it in look.unseen and it != "CronJobs"]:
        terms.warn(f"{', '.join(unseen)} could not be listed, so one that has no pods yet is not waited for")
    if kind and is_spelt(None, kind):
        pods = look.store.take_verdicts(look.now.timestamp())
        targets = [Target(None, pod.name) for pod in pods]
    else:
        engine = next((it for it in _core.engines() if kind and is_spelt(it, kind)), None)
        targets = [Target(*it) for it in look.store.selected_work(engine)]
    if not targets:
        raise LastcallError(f"no {kind or 'batch work'} in the namespace {namespace} has the labels {query.selector}")
    return targets


async def _find(client: Client, namespace: str, target: Target, *, with_signals: bool) -> _Found:
    engine, api = await _served(client, namespace, target)
    body = await client.fetch("get", Route(resource(engine), namespace, target.name, api))
    with blaming(client.host):
        # A quiet member of a gang is stuck only if the others are.
        needs_siblings = engine is not None or _core.Store.needs_siblings(body, with_signals=with_signals)
        return _Found(engine, api, _core.Object(body, engine), needs_siblings)


async def _served(client: Client, namespace: str, target: Target) -> tuple[Kind, str | None]:
    """Several schedulers have a PodGroup, so it is the one that has the object."""
    engine, name = target
    if engine is None:
        return None, None
    served = [*(await installed(client, [it for it in _core.engines() if singular(it) == singular(engine)])).items()]
    if not served:
        raise LastcallError(f"the cluster does not serve {plural(engine)}, in a version that lastcall knows")
    for candidate, api in served[:-1]:
        with contextlib.suppress(ApiError):
            await client.fetch("get", Route(candidate.resource, namespace, name, api))
            return candidate, api
    return served[-1]


def _observer(client: Client, namespace: str, policy: _core.Policy, query: Query, found: list[_Found]) -> Observer:
    """For one object it watches no more than that needs, and for several the whole namespace."""
    one = found[0] if len(found) == 1 else None
    pods = Scope(namespace)
    if one:
        alone = Scope(namespace, fields=f"metadata.name={one.thing.name}")
        pods = Scope(namespace, one.thing.gang_selector or "") if one.needs_siblings else alone
    observer = Observer(client, policy, [pods], query.prometheus, keeps_ended=True)
    for engine, api, thing, _ in found:
        if engine:
            observer.watch_owners({engine: api}, one and thing.name)
            observer.watch_owners({it: None for it in engine.owns if engine.nature == "standing"})
        elif thing.parent and thing.parent[0].is_built_in:
            observer.watch_owners({thing.parent[0]: None}, one and thing.parent[1])
    return observer


async def _watch(observer: Observer, everything: list[Awaited], deadline: float) -> None:
    clock, are_pods = asyncio.get_running_loop().time, all(it.target.engine is None for it in everything)

    def look(store: _core.Store, now: datetime) -> bool:
        if not observer.has_owners(or_does_without=are_pods):
            return False
        look_at_all(everything, store, now, is_live=observer.is_live)
        return all(it.result is not None for it in everything) or clock() >= deadline

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout_at(max(deadline + 1, clock() + _TIME_FOR_A_FIRST_LOOK)):
            await observer.run(look)


async def _add_logs(client: Client, results: list[WaitResult], terms: Terms) -> None:
    """A log that cannot be had changes no outcome."""
    try:
        async with asyncio.timeout(_TIME_FOR_LOGS):
            for result in results:
                for place, it in enumerate(result.failures[:_MOST_LOGS]):
                    try:
                        if it.container and (it.exit_code is not None or it.reason == "Hung"):
                            tail = await logs.tail(client, result.namespace, it.pod, it.container, terms.log_tail)
                            result.failures[place] = replace(it, log_tail=tail)
                    except ApiError as error:
                        terms.warn(f"going without the log of pod {it.pod}: {error}")
    except TimeoutError:
        terms.warn("going without some logs, which take too long to read")
