"""The incidents of a cluster or of a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from lastcall.errors import LastcallError
from lastcall.library.effective_policy import Overrides
from lastcall.library.incident import Incident, dropped_since
from lastcall.library.look import Look, Query
from lastcall.library.target import Target

if TYPE_CHECKING:
    from datetime import datetime

    from lastcall.kube.credentials import Connection


@dataclass(frozen=True)
class Past:
    incidents: list[Incident]
    """The latest first."""
    dropped: int = 0
    lack: str | None = None
    """Why there is no history. The incidents are then what is stuck now, if that was asked for."""

    @classmethod
    def of(cls, look: Look, period: float, *, or_the_present: bool = False) -> Self:
        """Takes them out of the look. The unreadable ones join its complaints."""
        now, taken, lack = look.now.timestamp(), look.store.take_incidents(), None
        if taken is None:
            lack = look.lacks_history or "no incident has been kept"
        stored, complaints = taken or (look.store.stuck_now(now) if or_the_present else [], [])
        look.complaints += complaints
        incidents = (Incident.of(it, now) for it in stored)
        within = (it for it in incidents if it.since <= look.now and it.counted_until.timestamp() >= now - period)
        ordered = sorted(within, key=lambda it: (it.since, it.counted_until), reverse=True)
        return cls(ordered, dropped_since(stored, now - period), lack)


def about(target: Target, incidents: Iterable[Incident], uid: str | None = None) -> list[Incident]:
    """With a `uid`, not those of an earlier object of the same name."""
    name = str(target)

    def is_of_it(it: Incident) -> bool:
        if name in it.owners:
            return not (uid and it.owners[name]) or it.owners[name] == uid
        return target.engine is None and (target.name in it.pods or bool(it.verdict and it.verdict.pod == target.name))

    return list(filter(is_of_it, incidents))


async def look_back(
    query: Query,
    overrides: Overrides,
    connection: "Connection",
    now: "datetime",
    period: float,
    *,
    or_the_present: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> tuple[Past, Look]:
    """Of a cluster. Without `or_the_present`, it is an error if that keeps no history."""
    from lastcall.library import live

    query.compiled_selector()
    async with live.connect(connection, query) as (client, namespaces):
        look = Look(query, overrides.alone(), now, only_findings=True)
        look.namespaces = tuple(filter(None, namespaces))
        progress("Listing incidents...")
        await live.list_incidents(look, client, namespaces)
        past = Past.of(look, period)
        if past.lack and or_the_present:
            look = Look(query, await overrides.over_the_installed(client, namespaces), now, only_findings=True)
            look.lacks_history, look.namespaces = past.lack, tuple(filter(None, namespaces))
            await live.list_into(look, client, namespaces, progress)
            past = Past.of(look, period, or_the_present=True)
        elif look.lacks_history:
            raise LastcallError(f"there is no history: {look.lacks_history}")
    return past, look
