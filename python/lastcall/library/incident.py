"""One time that a workload was stuck, or was failed by lastcall."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal, Self

from lastcall import _core
from lastcall.library.audit import StuckWork, plain
from lastcall.runtime.clock import timestamp

HOUR = 3600
GIB = 1 << 30
_TRUSTED_FOR = HOUR
"""A leader renews an open incident far more often. After that there may be none, and the work long gone."""

Amounts = dict[str, float]
is_a_gpu = lru_cache(256)(_core.Incident.is_a_gpu)


def is_in_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def in_gib(amounts: Amounts) -> Amounts:
    return {name: amount / GIB if is_in_bytes(name) else amount for name, amount in amounts.items()}


@dataclass(frozen=True)
class FinalVerdict:
    """Of the last pod that was ended, or of the first that a dry run would have ended."""

    pod: str
    at: datetime
    verdict: Literal["succeeded", "failed"]
    reason: str
    message: str
    container: str | None
    exit_code: int | None
    retryable: bool | None
    finished_by_lastcall: bool

    @classmethod
    def of(cls, it: _core.FinalVerdict) -> Self:
        verdict: Literal["succeeded", "failed"] = "succeeded" if it.succeeded else "failed"
        details = it.reason, it.message, it.container, it.exit_code, it.retryable, it.by_lastcall
        return cls(it.pod, _moment(it.at), verdict, *details)

    def to_dict(self) -> dict[str, Any]:
        return {
            "pod": self.pod,
            "at": _text(self.at),
            "verdict": self.verdict,
            "reason": self.reason,
            "message": self.message,
            "container": self.container,
            "exitCode": self.exit_code,
            "retryable": self.retryable,
            "finishedByLastcall": self.finished_by_lastcall,
        }


@dataclass(frozen=True)
class Incident(StuckWork):
    """A row of `lastcall history`. `held` is the most that its pods held at once, and `pods` has the first 50."""

    incident: str
    """The name of the object."""
    until: datetime | None
    over_by: datetime | None
    """Set if no leader saw it end, which it did between `until` and this."""
    counted_until: datetime
    """Its end; or the present; or the last word of it, if that is more than an hour old."""
    ending: Literal["open", "recovered", "ended", "wouldEnd", "deleted"]
    afterwards: str | None
    """How it really came out, after a dry run would have ended it."""
    verdict: FinalVerdict | None
    outcome: str | None
    """That of the whole run, if it was seen: succeeded, failed or deleted."""
    run: str
    """KIND/NAME of the topmost owner that ends, such as a CronJob's Job."""
    owners: dict[str, str]
    """The UID of each owner, by KIND/NAME."""
    pod_count: int
    labels: dict[str, str]
    nodes: dict[str, Amounts]
    """`held_hours`, by node. The empty name stands for all that there was no room to name."""
    freed: Amounts
    """What lastcall's endings gave back."""
    installation: str
    dry_run: bool

    @classmethod
    def of(cls, stored: _core.Incident, now: float) -> Self:
        since, seen_at, until, over_by = stored.times
        goes_on = until is None and 0 < now - seen_at <= _TRUSTED_FOR
        unwritten = (now - seen_at) * goes_on
        nodes: dict[str, Amounts] = {}
        hours: Amounts = {}
        for node, seconds, holding in stored.usage:
            on_it = nodes.setdefault(node, {})
            for name in sorted(seconds.keys() | holding.keys()):
                amount = (seconds.get(name, 0) + holding.get(name, 0) * unwritten) / HOUR
                on_it[name], hours[name] = on_it.get(name, 0) + amount, hours.get(name, 0) + amount
        owners, (message, hint), (pods, pod_count, culprits) = stored.owners, stored.words, stored.pods
        (kind, target, _), (ending, afterwards, outcome) = owners[0], stored.ending
        (held, freed), (installation, dry_run), verdict = stored.held, stored.installation, stored.verdict
        return cls(
            namespace=stored.namespace,
            kind=kind,
            name=target.partition("/")[2],
            finding=stored.finding,
            since=_moment(since),
            message=message,
            hint=hint,
            pods=pods,
            culprits=culprits,
            target=target,
            held=held,
            held_hours=hours,
            gpu_hours=sum(amount for name, amount in hours.items() if is_a_gpu(name)),
            blocked_schedule=None,
            incident=stored.name,
            until=None if until is None else _moment(until),
            over_by=None if over_by is None else _moment(over_by),
            counted_until=_moment(now if goes_on else seen_at if until is None else until),
            ending=ending,
            afterwards=afterwards,
            verdict=verdict and FinalVerdict.of(verdict),
            outcome=outcome,
            run=owners[1][1] if owners[1][0] else target,
            owners={name: uid for _, name, uid in reversed(owners)},
            pod_count=max(pod_count, len(pods)),
            labels=stored.labels,
            nodes=nodes,
            freed=freed,
            installation=installation,
            dry_run=dry_run,
        )

    def to_dict(self) -> dict[str, Any]:
        """The object that `lastcall history -o json` prints."""
        return super().to_dict() | {
            "until": _text(self.until),
            "ending": self.ending,
            "overBy": _text(self.over_by),
            "afterwards": self.afterwards,
            "verdict": self.verdict and self.verdict.to_dict(),
            "outcome": self.outcome,
            "run": self.run,
            "podCount": self.pod_count,
            "nodes": sorted(filter(None, self.nodes)),
            "labels": self.labels,
            "hours": in_gib(self.held_hours),
            "freed": plain(self.freed),
            "incident": self.incident,
            "installation": self.installation,
        }

    @property
    def how_it_ended(self) -> str:
        """A sentence or two."""
        verdict, then = self.verdict, {"recovered": "recovered", "deleted": "was deleted", "ended": "ended"}
        as_what = f"pod {verdict.pod} as {verdict.reason}" if verdict else "it"
        if self.ending == "wouldEnd":
            when = f" at {_text(verdict.at)}" if verdict else ""
            story = f"Outside a dry run, lastcall would have ended {as_what}{when}."
            story += f" Left alone, it {then[self.afterwards]}." if self.afterwards in then else ""
        elif verdict and verdict.finished_by_lastcall:
            story = f"lastcall ended {as_what}." + f" The rest {then.get(self.ending, 'go on')}." * (
                self.ending != "ended"
            )
        elif self.ending == "ended":
            story = f"Pod {verdict.pod} ended by itself, as {verdict.reason}." if verdict else "It failed by itself."
        else:
            story = f"It {then[self.ending]}." if self.ending in then else "It is not over."
        if self.over_by:
            story += f" No leader saw that: it was between {_text(self.until)} and {_text(self.over_by)}."
        return story

    @property
    def cause(self) -> str:
        """The finding's message, and the verdict's where that says more."""
        if not self.verdict or self.verdict.message in self.message:
            return self.message
        # Each opens in its own words, and ends by quoting the same cause.
        is_quoted = self.message.rstrip(".")[-40:] in self.verdict.message
        return self.verdict.message if is_quoted else f"{self.message.rstrip('.')}. {self.verdict.message}"


def dropped_since(stored: list[_core.Incident], start: float) -> int:
    """By whole days, in UTC."""
    days: Counter[str] = Counter()
    for it in stored:
        days.update(it.dropped)
    return sum(count for day, count in days.items() if day >= timestamp(max(0.0, start))[:10])


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _text(moment: datetime | None) -> str | None:
    return timestamp(moment.timestamp()) if moment else None
