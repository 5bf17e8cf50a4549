"""The table of `lastcall audit`: a row and a line of cause for each workload, then the totals."""

from collections.abc import Iterable
from datetime import datetime

from lastcall.cli.render import terminal
from lastcall.cli.render.figures import number, size
from lastcall.cli.render.table import align
from lastcall.cli.render.terminal import age, count, indented, shorten
from lastcall.library.audit import StuckWork
from lastcall.library.incident import GIB

_COLUMNS = 80
_GAP = 2
_NAMED_CULPRITS = 2
# What matters most in their messages is at the end, as of a chain of errors.
_CAUSE_COMES_LAST = ("Image", "Misconfigured", "Sandbox", "Start", "Volume")


def render(work: list[StuckWork], now: datetime, *, wide: bool) -> str:
    titles = ["NAMESPACE", "WORKLOAD", "FINDING", "AGE", "CPU", "MEMORY", "GPU-H", *["CPU-H", "GIB-H", "PODS"] * wide]
    rows = [titles, *(_row(it, now)[: len(titles)] for it in work)]
    columns = max(terminal.width() or 0, _COLUMNS)
    top, *body = align(rows if wide else _fit(rows, columns), _GAP)
    lines = ["".join(top)]
    for it, cells in zip(work, body, strict=True):
        cells[2] = terminal.style(cells[2], "red" if it.held else "yellow")
        lines.append("".join(cells))
        causes = filter(None, [it.message.removesuffix(f" {it.blocked_schedule}"), it.blocked_schedule, _culprits(it)])
        if wide:
            lines += [terminal.style(line, dim=True) for cause in causes for line in indented(cause)]
            lines += indented(f"Next: {it.hint}")
        else:
            brief = (shorten(cause, columns - 2, keeping_the_end=it.finding in _CAUSE_COMES_LAST) for cause in causes)
            lines += [terminal.style(f"  {line}", dim=True) for line in brief]
    return "\n".join([*lines, "", *_totals(work), *["For the next steps, add -o wide."] * (not wide)])


def _culprits(it: StuckWork) -> str | None:
    """Where there are others, who wait for them."""
    if not it.culprits or set(it.pods) <= set(it.culprits):
        return None
    more = len(it.culprits) - _NAMED_CULPRITS
    return f"Waiting for {', '.join(it.culprits[:_NAMED_CULPRITS])}{f' and {more} more' * (more > 0)}."


def _row(it: StuckWork, now: datetime) -> list[str]:
    cells = [it.namespace, it.target, it.finding, age(now - it.since)]
    cells += [number(it.held.get("cpu", 0)), size(it.held.get("memory", 0)), number(it.gpu_hours)]
    cells += [number(it.held_hours.get("cpu", 0)), number(it.held_hours.get("memory", 0) / GIB), str(len(it.pods))]
    return [cell or "-" for cell in cells]


def _fit(rows: list[list[str]], columns: int) -> list[list[str]]:
    """Takes the excess out of the names, the longest first."""
    widths = [max(len(shorten(cell, columns)) for cell in column) for column in zip(*rows, strict=True)]
    for _ in range(sum(widths) + _GAP * (len(widths) - 1) - columns):
        widths[max(range(3), key=lambda index: widths[index] / (2 if index == 1 else 1))] -= 1
    return [[shorten(*it, keeping_the_end=True) for it in zip(row, widths, strict=True)] for row in rows]


def _totals(work: list[StuckWork]) -> list[str]:
    def total(amounts: Iterable[dict[str, float]], name: str) -> float:
        return sum(it.get(name, 0) for it in amounts)

    held, hours = [it.held for it in work], [it.held_hours for it in work]
    workloads = len({(it.namespace, it.kind, it.name) for it in work})
    pods = len({(it.namespace, it.target, pod) for it in work for pod in it.pods})
    now = {"CPU": number(total(held, "cpu")), "of memory": size(total(held, "memory"))}
    now |= {name: number(total(held, name)) for name in sorted({name for it in held for name in it if "/" in name})}
    so_far = {"CPU-hours": total(hours, "cpu"), "GiB-hours": total(hours, "memory") / GIB}
    so_far["GPU-hours"] = sum(it.gpu_hours for it in work)
    holding = ", ".join(f"{amount} {name}" for name, amount in now.items() if amount)
    lost = ", ".join(f"{number(amount)} {name}" for name, amount in so_far.items() if amount)
    lines = [f"Stuck: {count(workloads, 'workload')}, with {count(pods, 'pod')}."]
    lines += [f"Holding: {holding}."] * bool(holding) + [f"Held so far: {lost}."] * bool(lost)
    return [shorten(line, 4 * _COLUMNS) for line in lines]
