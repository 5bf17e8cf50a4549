"""The groups of `lastcall stacks`."""

from collections.abc import Iterator
from typing import Any

from lastcall import _core
from lastcall.cli.render import terminal
from lastcall.cli.render.table import align
from lastcall.cli.render.terminal import count, indented

_NAMED = 8
_MOST_GROUPS = 20


def render(sentence: str, groups: list[dict[str, Any]]) -> str:
    more = len(groups) - _MOST_GROUPS
    parts = [_core.inert(sentence), *("\n".join(_lines(it)) for it in groups[:_MOST_GROUPS])]
    return "\n\n".join([*parts, *[f"For the other {count(more, 'group')}, add -o json."] * (more > 0)])


def _lines(group: dict[str, Any]) -> Iterator[str]:
    ranks, marks = group["ranks"], [name for name in ("culprit", "stopped") if group[name]]
    title = ", ".join([count(len(ranks), f"{group['role'] or ''} rank".lstrip()), *marks])
    yield terminal.style(_core.inert(f"{title}:"), "red" if group["culprit"] else None)
    names = [it["pod"] + ("" if it["localRank"] is None else f"[{it['localRank']}]") for it in ranks[:_NAMED]]
    yield from (terminal.style(it, dim=True) for it in indented(", ".join([*names, *["..."] * (len(ranks) > _NAMED)])))
    rows = [[it["function"], f"{it['file']}:{it['line']}"] for it in group["frames"]]
    rows += [[it["program"], count(it["count"], "thread"), it["state"], it["wait"]] for it in group["threads"]]
    yield from (f"    {''.join(row)}".rstrip() for row in align([it for it in rows if len(it) == len(rows[0])], 2))
