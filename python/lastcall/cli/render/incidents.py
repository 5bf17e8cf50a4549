"""Incidents, as `lastcall history` and `lastcall explain` show them."""

from collections.abc import Iterator
from datetime import datetime

from lastcall import _core
from lastcall.cli.render import terminal
from lastcall.cli.render.figures import number
from lastcall.cli.render.table import align
from lastcall.cli.render.terminal import age, count, indented, shorten
from lastcall.library.incident import GIB, Incident

_LONGEST_CELL = 80
_TOLD_IN_FULL = 3
_NAMED = 5


def table(incidents: list[Incident], now: datetime, *, wide: bool) -> str:
    titles = ["NAMESPACE", "WORKLOAD", "FINDING", "BEGAN", "LASTED", "ENDING", "GPU-H", "CPU-H"]
    titles += ["GIB-H", "PODS", "INCIDENT"] * wide
    top, *body = align([titles, *(_row(it, now)[: len(titles)] for it in incidents)], 2)
    lines = ["".join(top)]
    for it, cells in zip(incidents, body, strict=True):
        lines += ["".join(cells), *(_details(it) if wide else ())]
    return "\n".join([*lines, *["", "For the causes, add -o wide."] * (not wide)])


def _row(it: Incident, now: datetime) -> list[str]:
    cells = [it.namespace, it.target, it.finding, f"{age(now - it.since)} ago", lasted(it, now), it.ending]
    cells += map(number, (it.gpu_hours, it.held_hours.get("cpu", 0), it.held_hours.get("memory", 0) / GIB))
    return [shorten(cell, _LONGEST_CELL) or "-" for cell in (*cells, str(it.pod_count), it.incident)]


def lasted(it: Incident, now: datetime) -> str:
    """With a plus where that is only the least that it can have been."""
    is_unsure = it.over_by or (it.until is None and (now - it.counted_until).total_seconds() > 1)
    return age(it.counted_until - it.since) + "+" * bool(is_unsure)


def _details(it: Incident) -> Iterator[str]:
    run = f"In {it.run}. " * (it.run != it.target)
    more = f" and {len(it.culprits) - _NAMED} more" * (len(it.culprits) > _NAMED)
    culprits = f"The others waited for {', '.join(it.culprits[:_NAMED])}{more}." * (0 < len(it.culprits) < it.pod_count)
    for text in (it.cause, culprits, run + it.how_it_ended, f"Hint: {it.hint}" * bool(it.hint)):
        yield from (terminal.style(line, dim=True) for line in indented(text) if text)


def story(name: str, incidents: list[Incident], now: datetime, *, is_gone: bool) -> list[str]:
    """`name` is KIND/NAME."""
    lines = [_core.inert(f"{name}{' is gone. It' * is_gone} has had {count(len(incidents), 'incident')}:")]
    for it in incidents[:_TOLD_IN_FULL]:
        title = f"{it.finding} in {it.namespace}, {age(now - it.since)} ago, for {lasted(it, now)}: {it.ending}"
        lines += [_core.inert(f"  {title}"), *_details(it)]
    return lines + [f"  For the others: lastcall history {name} --since 30d"] * (len(incidents) > _TOLD_IN_FULL)


def dropped(how_many: int) -> str:
    were = "was" if how_many == 1 else "were"
    return f"{count(how_many, 'incident')} {were} dropped in these days, at a limit or a quota, and {were} not counted."
