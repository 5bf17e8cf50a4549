"""Hours by day and cause."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from lastcall.library.costs import Share
from lastcall.library.incident import HOUR
from lastcall.library.report import Report

_DAY = 86400
_MOST_COLUMNS = 45
_MOST_CAUSES = 7
_OTHER = "Other"


@dataclass(frozen=True)
class Chart:
    title: str
    causes: list[str]
    """The same in each chart of a page, so that they keep their colours."""
    columns: list[tuple[datetime, list[float]]]
    """The first day of each, and its amount for each cause."""
    top: float
    days: int
    """In a column."""


def _hours_stuck(share: Share) -> float:
    return (share.incident.counted_until - share.incident.since).total_seconds() * share.fraction / HOUR


_MEASURES: dict[str, Callable[[Share], float]] = {
    "GPU-hours": lambda it: it.incident.gpu_hours * it.fraction,
    "CPU-hours": lambda it: it.incident.held_hours.get("cpu", 0) * it.fraction,
    "Hours stuck": _hours_stuck,
}


def charts(report: Report) -> list[Chart]:
    """One for each measure that has anything to show."""
    start, end = report.since.timestamp(), report.until.timestamp()
    first = start // _DAY * _DAY
    days = math.ceil((end - first + 1) / _DAY / _MOST_COLUMNS)
    width = days * _DAY
    count = int((end - first) // width) + 1
    amounts = {title: defaultdict[str, list[float]](lambda: [0.0] * count) for title in _MEASURES}
    for share in report.shares:
        since = max(share.incident.since.timestamp(), start)
        until = max(min(share.incident.counted_until.timestamp(), end), since)
        wholes = [(amounts[title], whole) for title, measure in _MEASURES.items() if (whole := measure(share))]
        for column in range(int((since - first) // width), int((until - first) // width) + 1):
            inside = min(until, first + (column + 1) * width) - max(since, first + column * width)
            for by_cause, whole in wholes:
                by_cause[share.incident.finding][column] += whole * (inside / (until - since) if until > since else 1)

    weights = defaultdict[str, float](float)
    for by_cause in amounts.values():
        total = sum(map(sum, by_cause.values()))
        for cause, series in by_cause.items():
            weights[cause] += sum(series) / total
    ranked = sorted(weights, key=lambda it: (-weights[it], it))
    groups = [[it] for it in ranked[:_MOST_CAUSES]] + [ranked[_MOST_CAUSES:]] * (len(ranked) > _MOST_CAUSES)
    causes = [group[0] if len(group) == 1 else _OTHER for group in groups]

    def chart(title: str, by_cause: dict[str, list[float]]) -> Chart:
        columns = [
            (
                datetime.fromtimestamp(first + column * width, UTC),
                [sum(by_cause[it][column] for it in group if it in by_cause) for group in groups],
            )
            for column in range(count)
        ]
        return Chart(title, causes, columns, _round_up(max(sum(stack) for _, stack in columns)), days)

    return [chart(title, by_cause) for title, by_cause in amounts.items() if by_cause]


def _round_up(amount: float) -> float:
    """To a number whose half is round too."""
    step = 10.0 ** math.floor(math.log10(amount := max(amount, 0.02)))
    return next(it * step for it in (1, 2, 3, 4, 6, 8, 10) if it * step >= amount)
