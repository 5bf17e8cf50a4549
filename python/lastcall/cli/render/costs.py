"""The groups of `lastcall report`, as a table and as CSV."""

import csv
import io
import re
from collections import Counter

from lastcall import _core
from lastcall.cli.render import incidents
from lastcall.cli.render.figures import number
from lastcall.cli.render.table import align
from lastcall.cli.render.terminal import count, shorten
from lastcall.library.costs import Group
from lastcall.library.incident import Amounts, is_a_gpu, is_in_bytes
from lastcall.library.report import Report

ENDINGS = {
    "open": "still open",
    "recovered": "recovered",
    "ended": "ended",
    "wouldEnd": "would have been ended",
    "deleted": "deleted",
}
_MOST_RESOURCES = 32
_OTHERS_IN_A_TABLE = 3
_LONGEST_NAME = 100
# A spreadsheet of another locale takes the semicolon to end a cell.
_FORMULA = re.compile(r"(^|[;,])(?=[\s\"]*[-=+@\uff0b\uff0d\uff1d\uff20])")


def resources(report: Report) -> list[str]:
    """A pod's author names them, so their number is bounded. The priced and the commonest stay."""
    uses = Counter(name for row in report.rows for name, amount in row.hours.items() if amount)
    return sorted(sorted(uses, key=lambda it: (it not in report.prices, -uses[it], it))[:_MOST_RESOURCES])


def money(cost: float) -> str:
    return "<0.01" if 0 < cost < 0.005 else f"{cost:,.2f}"


def cost_of(row: Group) -> str:
    return "unpriced" if row.unpriced and not row.cost else money(row.cost or 0)


def in_words(amounts: Amounts) -> str:
    def words(name: str, amount: float) -> str:
        return f"{number(amount)} {'CPU' if name == 'cpu' else f'GiB of {name}' if is_in_bytes(name) else name}"

    return ", ".join(words(*it) for it in sorted(amounts.items())[:_MOST_RESOURCES] if it[1])


def table(report: Report) -> str:
    if not report.rows:
        nothing = "Nothing is stuck." if report.is_of_the_present else "No incidents."
        return "\n".join([nothing, *map(_core.inert, remarks(report))])
    others = [it for it in resources(report) if it not in ("cpu", "memory") and not is_a_gpu(it)][:_OTHERS_IN_A_TABLE]

    def cells(row: Group) -> list[str]:
        hours = [row.gpu_hours, *(row.hours.get(name, 0) for name in ("cpu", "memory", *others))]
        figures = [f"{row.incidents:,}", *(number(it) or "-" for it in hours), *[cost_of(row)] * bool(report.prices)]
        return [shorten(row.group, _LONGEST_NAME), *figures]

    titles = [report.by.removeprefix("label:").upper(), "INCIDENTS", "GPU-H", "CPU-H", "GIB-H"]
    titles += [*(f"{shorten(name, _LONGEST_NAME).upper()}-H" for name in others), *["COST"] * bool(report.prices)]
    rows = align([titles, *map(cells, report.rows), ["Total", *cells(report.total)[1:]]])
    total = report.total
    endings = ", ".join(f"{total.endings[name]:,} {words}" for name, words in ENDINGS.items() if total.endings[name])
    lines = [f"{count(total.incidents, 'incident')}: {endings}."]
    lines += [f"Freed by lastcall's endings: {freed}."] if (freed := in_words(total.freed)) else []
    return "\n".join([*map("".join, rows), "", *map(_core.inert, [*lines, *remarks(report)])])


def remarks(report: Report) -> list[str]:
    unpriced = ", ".join(report.total.unpriced[:_MOST_RESOURCES])
    lines = [f"Left out of the cost, as unpriced: {unpriced}."] * bool(unpriced)
    return [*lines, *[incidents.dropped(report.dropped)] * bool(report.dropped), report.covers]


def as_csv(report: Report) -> str:
    names, out = resources(report), io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")

    def write(*cells: str | float) -> None:
        writer.writerow(_FORMULA.sub(r"\1'", _core.inert(it)) if isinstance(it, str) else round(it, 6) for it in cells)

    priced = ["cost", "unpriced"] * bool(report.prices)
    write("group", "incidents", *(f"hours:{it}" for it in names), *priced, *(f"freed:{it}" for it in names), *ENDINGS)
    for row in report.rows:
        cost: list[str | float] = [] if row.cost is None else [row.cost, " ".join(row.unpriced)]
        hours, freed = ([amounts.get(it, 0) for it in names] for amounts in (row.hours, row.freed))
        write(row.group, row.incidents, *hours, *cost, *freed, *(row.endings[it] for it in ENDINGS))
    return out.getvalue().removesuffix("\n")
