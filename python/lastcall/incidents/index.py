"""Which incidents the cluster has: whether there is room for another, which is to go, and how many were not kept."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from lastcall import _core
from lastcall.incidents.settings import HistorySettings
from lastcall.runtime.clock import timestamp

_SAFE_FOR = 3600.0
"""From its last sign of life, so that a storm cannot replace them all more than once an hour."""
_REMEMBERED = 20_000
_MOST_DAYS = 400


class Place(NamedTuple):
    namespace: str
    name: str


@dataclass(slots=True)
class _Kept:
    workload: str
    since: float
    seen_at: float
    is_open: bool


class IncidentIndex:
    def __init__(self, settings: HistorySettings, installation: str) -> None:
        self._settings = settings
        self._installation = installation
        self._own: defaultdict[str, dict[str, _Kept]] = defaultdict(dict)
        self._others: dict[Place, float] = {}
        """When each expires. Its installation may be gone."""
        self._tallies: dict[str, Counter[str]] = {}
        self._carriers: dict[str, str] = {}
        """A namespace's tally is written on one of its incidents, where its team can read it, and a quota allows it."""
        self._unwritten: set[str] = set()
        self._dropped: dict[Place, str] = {}
        """The day of each, so that it counts once, and not at all if it is written later."""

    def forget(self, namespace: str | None) -> None:
        """Before a list of that one, or of all."""
        for name in [namespace] if namespace else list(self._own):
            self._own.pop(name, None)
        self._others = {place: at for place, at in self._others.items() if namespace not in (None, place.namespace)}

    def add(self, incident: _core.Incident) -> None:
        place, (since, seen_at, until, _) = Place(incident.namespace, incident.name), incident.times
        if incident.installation[0] != self._installation:
            if (expires := incident.expires) is not None:
                self._others[place] = expires + _SAFE_FOR * (until is None)
            return
        self._own[place.namespace][place.name] = _Kept(incident.owners[0][1], since, seen_at, until is None)
        if (dropped := incident.dropped) and place.namespace not in self._carriers:
            self._carriers[place.namespace] = place.name
            self._tallies.setdefault(place.namespace, Counter()).update(dropped)
        if day := self._dropped.pop(place, None):
            self._count(place.namespace, day, -1)

    def remove(self, place: Place) -> None:
        self._own[place.namespace].pop(place.name, None)
        self._others.pop(place, None)
        if self._carriers.get(place.namespace) == place.name:
            del self._carriers[place.namespace]
            self._unwritten.add(place.namespace)

    def has_expired(self, incident: _core.Incident, now: float) -> bool:
        until = incident.times[2]
        return until is not None and until + self._settings.retention <= now

    def expired(self, now: float) -> list[Place]:
        retention = self._settings.retention
        own = (
            Place(namespace, name)
            for namespace, all_kept in self._own.items()
            for name, kept in all_kept.items()
            if kept.seen_at + retention + _SAFE_FOR * kept.is_open <= now
        )
        return [*own, *(place for place, expires in self._others.items() if expires <= now)]

    def has_room(self, place: Place) -> bool:
        kept = self._own[place.namespace]
        is_full = len(kept) >= self._settings.namespace_limit
        return place.name in kept or not (is_full or sum(map(len, self._own.values())) >= self._settings.limit)

    def to_make_room(self, namespace: str, now: float) -> Place | None:
        """Whoever has the most gives way: a namespace, and within that a workload, with its oldest."""
        if len(self._own[namespace]) < self._settings.namespace_limit:
            namespace = max(self._own, key=lambda it: len(self._own[it]))
        kept = self._own[namespace]
        counts = Counter(it.workload for it in kept.values())
        old = [name for name, it in kept.items() if not it.is_open and it.seen_at + _SAFE_FOR <= now]
        name = min(old, key=lambda it: (-counts[kept[it].workload], kept[it].since), default=None)
        return Place(namespace, name) if name else None

    def evict(self, place: Place) -> None:
        self._count(place.namespace, _day(self._own[place.namespace][place.name].since), 1)
        self.remove(place)

    def drop(self, incident: _core.Incident) -> bool:
        """For one that could not be written. False if it has been counted, or an earlier state of it is kept."""
        place = Place(incident.namespace, incident.name)
        if place in self._dropped or place.name in self._own[place.namespace]:
            return False
        if len(self._dropped) >= _REMEMBERED:
            del self._dropped[next(iter(self._dropped))]
        self._dropped[place] = _day(incident.times[0])
        self._count(place.namespace, self._dropped[place], 1)
        return True

    def unwritten_tallies(self, now: float) -> list[tuple[Place, dict[str, int]]]:
        """Each with the incident that is to carry it. One whose namespace has none goes on waiting."""
        tallies, first_day = [], _day(max(0.0, now - self._settings.retention))
        for namespace in self._unwritten:
            if kept := self._own[namespace]:
                if self._carriers.get(namespace) not in kept:
                    self._carriers[namespace] = max(kept, key=lambda it: kept[it].since)
                days = sorted((day, count) for day, count in (+self._tallies[namespace]).items() if day >= first_day)
                self._tallies[namespace] = Counter(tally := dict(days[-_MOST_DAYS:]))
                tallies.append((Place(namespace, self._carriers[namespace]), tally))
        return tallies

    def note_tally(self, namespace: str) -> None:
        """It has been written."""
        self._unwritten.discard(namespace)

    def _count(self, namespace: str, day: str, count: int) -> None:
        self._tallies.setdefault(namespace, Counter())[day] += count
        self._unwritten.add(namespace)


def _day(seconds: float) -> str:
    return timestamp(seconds)[:10]
