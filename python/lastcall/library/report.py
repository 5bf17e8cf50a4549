"""`lastcall.report`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from lastcall.library import arguments, costs, period
from lastcall.library.arguments import File
from lastcall.library.audit import add_objects, query_of
from lastcall.library.classify import Pods
from lastcall.library.costs import Group, Share
from lastcall.library.incident import Amounts, Incident
from lastcall.library.look import Look
from lastcall.library.past import Past, look_back
from lastcall.library.policy import Policy


@dataclass(frozen=True)
class Report:
    """What stuck work held in a period. It claims no savings."""

    rows: list[Group]
    """Dearest first."""
    total: Group
    by: str
    prices: Amounts
    since: datetime
    until: datetime
    covers: str
    """Which work, in a sentence or two."""
    is_of_the_present: bool
    """There is no history, so it has only what is stuck now."""
    dropped: int
    """Incidents that were not kept, and so are missing."""
    shares: list[Share]

    @property
    def incidents(self) -> list[Incident]:
        return [it.incident for it in self.shares]

    @classmethod
    def of(cls, past: Past, look: Look, seconds: float, by: str, prices: Amounts, *, where: str) -> Self:
        since = look.now - timedelta(seconds=seconds)
        shares, total = list(costs.shares(past.incidents, since, look.now)), Group("total")
        for share in shares:
            total.add(share, share.hours)
        total.price(prices)
        where += f", with the labels {look.query.selector}" if look.query.selector else ""
        if past.lack:
            covers = f"Covers only what is stuck now in {where}, opted in or not, as there is no history: {past.lack}."
        else:
            covers = f"Covers the opted-in work in {where} that was stuck, or that lastcall failed or would have ended."
        covers += f" Hours are requests times the time stuck, within the last {period.in_words(seconds)}."
        rows = costs.grouped(shares, by, prices)
        return cls(rows, total, by, prices, since, look.now, covers, bool(past.lack), past.dropped, shares)


def place_of(look: Look, *, is_saved: bool) -> str:
    """Where a look has looked."""
    named = look.namespaces or look.query.namespaces
    place = f"the namespace{'s' * (len(named) > 1)} {', '.join(named)}" if named else "all namespaces"
    return f"{place} of the input" if is_saved else place


def report(
    objects: Pods | None = None,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    selector: str | None = None,
    since: timedelta | str = period.DEFAULT,
    by: str = "namespace",
    prices: Mapping[str, float] | None = None,
    policy: Policy | None = None,
    installation: str | None = None,
    now: datetime | None = None,
    kubeconfig: File | None = None,
    context: str | None = None,
    client: object = None,
) -> Report:
    """Adds up the incidents of the saved `objects`, or else of the cluster; or, if there is none, what is stuck now.

    `prices` are for an hour of a core, a GiB or one of anything else. What could not be read is logged as a warning.
    """
    return arguments.run(
        report_async(
            objects,
            namespace=namespace,
            all_namespaces=all_namespaces,
            selector=selector,
            since=since,
            by=by,
            prices=prices,
            policy=policy,
            installation=installation,
            now=now,
            kubeconfig=kubeconfig,
            context=context,
            client=client,
        )
    )


async def report_async(
    objects: Pods | None = None,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    selector: str | None = None,
    since: timedelta | str = period.DEFAULT,
    by: str = "namespace",
    prices: Mapping[str, float] | None = None,
    policy: Policy | None = None,
    installation: str | None = None,
    now: datetime | None = None,
    kubeconfig: File | None = None,
    context: str | None = None,
    client: object = None,
) -> Report:
    """As `report`. It can be cancelled."""
    import asyncio

    query, overrides = query_of(namespace, all_namespaces, selector), arguments.overrides_of(policy, installation)
    seconds, at = period.period_of(since), arguments.moment(now)
    by, checked = costs.check_grouping(by), costs.check_prices({} if prices is None else prices)
    if objects is None:
        connection = arguments.connection_of(kubeconfig, context, client)
        past, look = await look_back(query, overrides, connection, at, seconds, or_the_present=True)
    else:
        asks = overrides.names_an_installation
        effective = await arguments.installed(overrides, kubeconfig, context, client) if asks else overrides.alone()
        look = Look(query, effective, at, only_findings=True)
        await asyncio.to_thread(add_objects, look, objects)
        past = Past.of(look, seconds, or_the_present=True)
    arguments.warn(look.effective.remark, *look.complaints, *(f"{it} could not be listed" for it in look.unseen))
    return Report.of(past, look, seconds, by, checked, where=place_of(look, is_saved=objects is not None))
