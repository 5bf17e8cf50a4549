"""`lastcall.history`."""

from datetime import datetime, timedelta

from lastcall.errors import InputError, require
from lastcall.library import arguments, period
from lastcall.library.arguments import File
from lastcall.library.audit import add_objects, query_of
from lastcall.library.classify import Pods
from lastcall.library.incident import Incident
from lastcall.library.look import Look
from lastcall.library.past import Past, about, look_back
from lastcall.library.target import ALL_KINDS, parse_all


def history(
    target: str | None = None,
    *,
    objects: Pods | None = None,
    namespace: str | None = None,
    all_namespaces: bool = False,
    selector: str | None = None,
    since: timedelta | str = period.DEFAULT,
    now: datetime | None = None,
    kubeconfig: File | None = None,
    context: str | None = None,
    client: object = None,
) -> list[Incident]:
    """Returns the incidents, the latest first: of the saved `objects`, or else of the cluster. `target` is KIND/NAME.

    What could not be read is logged as a warning. Raises LastcallError if the cluster keeps no history.
    """
    return arguments.run(
        history_async(
            target,
            objects=objects,
            namespace=namespace,
            all_namespaces=all_namespaces,
            selector=selector,
            since=since,
            now=now,
            kubeconfig=kubeconfig,
            context=context,
            client=client,
        )
    )


async def history_async(
    target: str | None = None,
    *,
    objects: Pods | None = None,
    namespace: str | None = None,
    all_namespaces: bool = False,
    selector: str | None = None,
    since: timedelta | str = period.DEFAULT,
    now: datetime | None = None,
    kubeconfig: File | None = None,
    context: str | None = None,
    client: object = None,
) -> list[Incident]:
    """As `history`. It can be cancelled."""
    import asyncio

    require("target", target, str | None, 'text such as "job/report"; saved incidents go in objects=')
    if len(targets := parse_all((target or "").split(), ALL_KINDS)) > 1:
        raise InputError('target must name one object, such as "job/report"')
    query, overrides = query_of(namespace, all_namespaces, selector), arguments.overrides_of(None, None)
    seconds, at = period.period_of(since), arguments.moment(now)
    if objects is None:
        past, look = await look_back(
            query, overrides, arguments.connection_of(kubeconfig, context, client), at, seconds
        )
    else:
        look = Look(query, overrides.alone(), at, only_findings=True)
        await asyncio.to_thread(add_objects, look, objects)
        past = Past.of(look, seconds)
    arguments.warn(*look.complaints)
    return about(targets[0], past.incidents) if targets else past.incidents
