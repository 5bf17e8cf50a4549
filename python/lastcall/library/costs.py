"""Adds up what incidents held, by group."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from lastcall.errors import InputError, require
from lastcall.library.incident import Amounts, Incident, in_gib, is_a_gpu, is_in_bytes

NONE, OTHER_NODES = "<none>", "<others>"
_GIB_FOR_A_CORE = 8
_HIGHEST_PRICE = 1e12
_QUALIFIED_NAME = re.compile(r"([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)


def check_grouping(by: str) -> str:
    require("by", by, str, 'text such as "namespace"')
    if by.startswith("label:") and not _QUALIFIED_NAME.fullmatch(by.removeprefix("label:")):
        raise InputError(f"{by[:400]!r} does not name a label: use label:KEY, such as label:team")
    if not by.startswith("label:") and by not in ("namespace", "finding", "node", "workload"):
        raise InputError(f"cannot group by {by[:80]!r}: use namespace, finding, node, workload or label:KEY")
    return by


def check_prices(prices: Mapping[str, float]) -> Amounts:
    require("prices", prices, Mapping, 'a mapping such as {"cpu": 0.04}')
    for name, price in prices.items():
        require("each resource in prices", name, str, "text")
        require("each price", price, int | float, "a number")
        is_known = name == "cpu" or is_in_bytes(name) or "/" in name
        if not (is_known and _QUALIFIED_NAME.fullmatch(name)):
            raise InputError(f"{name[:400]!r} is not a resource: use cpu, memory, or one such as nvidia.com/gpu")
        if not 0 <= price <= _HIGHEST_PRICE:
            raise InputError(f"the price of {name} must be a number from 0 to {_HIGHEST_PRICE:.0e}")
    return {name: float(price) for name, price in prices.items()}


class Share(NamedTuple):
    """The part of an incident that a report counts."""

    incident: Incident
    fraction: float
    """Of its hours, which are taken to be spread evenly over its time."""
    is_an_echo: bool
    """Another installation has the same trouble."""

    @property
    def hours(self) -> Amounts:
        return self.of(self.incident.held_hours)

    def of(self, held_hours: Amounts) -> Amounts:
        return {name: amount * self.fraction for name, amount in in_gib(held_hours).items()}


@dataclass
class Group:
    """A row of `lastcall report`. Bytes are in GiB."""

    group: str
    incidents: int = 0
    hours: Amounts = field(default_factory=dict)
    """Each resource, times the hours that it was held while stuck."""
    cost: float | None = None
    """Of the resources that have a price. None if none was given."""
    unpriced: list[str] = field(default_factory=list)
    freed: Amounts = field(default_factory=dict)
    """What lastcall's endings gave back."""
    endings: Counter[str] = field(default_factory=Counter)

    @property
    def gpu_hours(self) -> float:
        return sum(amount for name, amount in self.hours.items() if is_a_gpu(name))

    def add(self, share: Share, hours: Amounts, weight: float = 1.0) -> None:
        it = share.incident
        self.incidents += not share.is_an_echo
        if not share.is_an_echo or it.ending == "wouldEnd":
            self.endings[it.ending] += 1
        for name, amount in hours.items():
            self.hours[name] = self.hours.get(name, 0) + amount
        for name, amount in in_gib(it.freed).items() if it.freed and not share.is_an_echo else ():
            self.freed[name] = self.freed.get(name, 0) + amount * weight

    def price(self, prices: Amounts) -> None:
        self.hours = dict(sorted(self.hours.items()))
        if prices:
            self.cost = cost_of(self.hours, prices)
            self.unpriced = [name for name, amount in self.hours.items() if amount and name not in prices]

    def to_dict(self) -> dict[str, Any]:
        """The object that `lastcall report -o json` prints."""
        priced = {} if self.cost is None else {"cost": self.cost, "unpriced": self.unpriced}
        row = {"group": self.group, "incidents": self.incidents, "hours": self.hours}
        return row | priced | {"freed": self.freed, "endings": dict(self.endings)}


def cost_of(hours: Amounts, prices: Amounts) -> float:
    return math.fsum(amount * prices.get(name, 0) for name, amount in hours.items())


def dearness(hours: Amounts, prices: Amounts) -> tuple[float, float, float]:
    """Short of a price, any GPU time outweighs any amount of the rest."""
    gpus = sum(amount for name, amount in hours.items() if is_a_gpu(name))
    return cost_of(hours, prices), gpus, hours.get("cpu", 0) + hours.get("memory", 0) / _GIB_FOR_A_CORE


def shares(incidents: Iterable[Incident], start: datetime, end: datetime) -> Iterator[Share]:
    """Where two installations have the same trouble, as a dry run beside the real one does, its time counts once."""
    alike: defaultdict[tuple[str, ...], list[Incident]] = defaultdict(list)
    for it in incidents:
        alike[it.namespace, it.run, it.owners.get(it.run, ""), it.finding].append(it)
    for same in alike.values():
        counted: dict[tuple[str, bool], datetime] = {}
        for it in sorted(same, key=lambda it: (it.since, it.dry_run)):
            writer = it.installation, it.dry_run
            covered = max((until for other, until in counted.items() if other != writer), default=None)
            is_an_echo = covered is not None and covered >= it.since
            counted[writer] = max(it.counted_until, counted.get(writer, it.counted_until))
            within = min(it.counted_until, end) - max(it.since, start, covered or start)
            length = it.counted_until - it.since
            yield Share(it, max(0.0, within / length) if length else float(not is_an_echo), is_an_echo)


def grouped(all_shares: Iterable[Share], by: str, prices: Amounts) -> list[Group]:
    """Dearest first. An incident counts on each of its nodes, with what it held there."""
    groups: dict[str, Group] = {}
    for share in all_shares:
        it = share.incident
        if by == "node" and it.nodes:
            parts = [(node or OTHER_NODES, share.of(hours)) for node, hours in it.nodes.items()]
        else:
            parts = [(_name(it, by), share.hours)]
        for name, hours in parts:
            (groups.get(name) or groups.setdefault(name, Group(name))).add(share, hours, 1 / len(parts))
    for group in groups.values():
        group.price(prices)
    by_name = sorted(groups.values(), key=lambda it: it.group)
    return sorted(by_name, key=lambda it: (dearness(it.hours, prices), it.incidents), reverse=True)


def _name(it: Incident, by: str) -> str:
    if by.startswith("label:"):
        return it.labels.get(by.removeprefix("label:")) or NONE
    names = {"namespace": it.namespace, "finding": it.finding, "workload": f"{it.namespace}/{it.target}".lstrip("/")}
    return names.get(by) or NONE
