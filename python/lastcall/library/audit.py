"""`lastcall.audit`."""

import os
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lastcall.library import arguments, files
from lastcall.library.arguments import File
from lastcall.library.classify import Pods, serialise
from lastcall.library.effective_policy import Overrides
from lastcall.library.look import Input, Look, Query
from lastcall.library.policy import Policy
from lastcall.runtime.clock import timestamp
from lastcall.signals.settings import Prometheus

_HOUR = 3600


@dataclass(frozen=True)
class StuckWork:
    """One workload and one finding: a row of `lastcall audit`."""

    namespace: str
    kind: str
    """Of the topmost owner that is known, or Pod."""
    name: str
    finding: str
    since: datetime
    message: str
    hint: str
    pods: list[str]
    culprits: list[str]
    """The members of a gang that keep the others waiting."""
    target: str
    """KIND/NAME, as kubectl and `wait` take it."""
    held: dict[str, float]
    """The pods' requests on nodes, in cores, bytes and counts."""
    held_hours: dict[str, float]
    """The same, each times the hours that its pod has had the finding."""
    gpu_hours: float
    blocked_schedule: str | None
    """What a CronJob is missing for it. `message` ends with this."""

    def to_dict(self) -> dict[str, Any]:
        """The object that `lastcall audit -o json` prints."""
        return {
            "namespace": self.namespace or None,
            "kind": self.kind,
            "name": self.name,
            "finding": self.finding,
            "since": timestamp(self.since.timestamp()),
            "message": self.message,
            "hint": self.hint,
            "pods": self.pods,
            "culprits": self.culprits,
            "held": plain(self.held),
        }


def plain(amounts: dict[str, float]) -> dict[str, float]:
    return {name: int(amount) if amount.is_integer() else amount for name, amount in amounts.items()}


def audit(
    objects: Pods | None = None,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    selector: str | None = None,
    policy: Policy | None = None,
    installation: str | None = None,
    prometheus: str | Prometheus | None = None,
    now: datetime | None = None,
    kubeconfig: File | None = None,
    context: str | None = None,
    client: object = None,
) -> list[StuckWork]:
    """Returns the stuck work, dearest first: of `objects`, in any form that `classify` takes, or else of the cluster.

    What could not be read is logged as a warning. Raises LastcallError if the pods cannot be had at all.
    """
    query = query_of(namespace, all_namespaces, selector, prometheus)
    overrides = arguments.overrides_of(policy, installation)
    if objects is not None and not overrides.names_an_installation and client is None and prometheus is None:
        look = Look(query, overrides.alone(), arguments.moment(now), only_findings=True)
        add_objects(look, objects)
        return _with_warnings(look)
    return arguments.run(_audit(objects, query, overrides, now, kubeconfig, context, client))


async def audit_async(
    objects: Pods | None = None,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    selector: str | None = None,
    policy: Policy | None = None,
    installation: str | None = None,
    prometheus: str | Prometheus | None = None,
    now: datetime | None = None,
    kubeconfig: File | None = None,
    context: str | None = None,
    client: object = None,
) -> list[StuckWork]:
    """As `audit`. It can be cancelled."""
    query = query_of(namespace, all_namespaces, selector, prometheus)
    overrides = arguments.overrides_of(policy, installation)
    return await _audit(objects, query, overrides, now, kubeconfig, context, client)


def query_of(
    namespace: str | None, all_namespaces: bool, selector: str | None, prometheus: str | Prometheus | None = None
) -> Query:
    arguments.require_text(namespace=namespace, selector=selector)
    namespaces = (namespace,) if namespace and not all_namespaces else ()
    return Query(namespaces, all_namespaces, selector, prometheus=arguments.prometheus_of(prometheus))


async def _audit(
    objects: Pods | None,
    query: Query,
    overrides: Overrides,
    now: datetime | None,
    kubeconfig: File | None,
    context: str | None,
    client: object,
) -> list[StuckWork]:
    import asyncio

    from lastcall.library.live import add_signals_to_saved, take_a_look

    at, connection = arguments.moment(now), arguments.connection_of(kubeconfig, context, client)
    if objects is None:
        look = await take_a_look(query, overrides, connection, at, only_findings=True)
        arguments.warn(look.effective.remark)
        return _with_warnings(look)
    asks = overrides.names_an_installation or client is not None
    effective = await arguments.installed(overrides, kubeconfig, context, client) if asks else overrides.alone()
    look = Look(query, effective, at, only_findings=True)
    await asyncio.to_thread(add_objects, look, objects)
    await add_signals_to_saved(look, connection)
    return await asyncio.to_thread(_with_warnings, look)


def _with_warnings(look: Look) -> list[StuckWork]:
    arguments.warn(*look.complaints, *(f"{it} could not be listed" for it in look.unseen), look.lacks_signals)
    return stuck_work(look)


def add_objects(look: Look, objects: Pods) -> None:
    if isinstance(objects, os.PathLike):
        files.read_into(look, [os.fspath(objects)])
    else:
        look.add_saved([Input(serialise(objects), "the input")])


def stuck_work(look: Look) -> list[StuckWork]:
    """Dearest first."""
    return [
        StuckWork(
            namespace=row.namespace,
            kind=row.kind,
            name=row.name,
            finding=row.finding.name,
            since=row.finding.since,
            message=" ".join(filter(None, [row.finding.message, row.blockage])),
            hint=row.finding.hint,
            pods=row.pods,
            culprits=row.culprits,
            target=f"{row.spelling}/{row.name}",
            held=row.held,
            held_hours={name: seconds / _HOUR for name, seconds in row.held_seconds.items()},
            gpu_hours=row.gpu_seconds / _HOUR,
            blocked_schedule=row.blockage,
        )
        for row in look.store.audit(look.now.timestamp())
    ]
