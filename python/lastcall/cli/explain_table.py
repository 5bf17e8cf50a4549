"""The table of `lastcall explain`: stuck pods first, each with its cause beneath."""

import shutil
import sys
import textwrap
from collections import Counter
from datetime import datetime
from math import ceil

import click

from lastcall import _core
from lastcall._core import Verdict
from lastcall.cli.table import align

_COLOURS = {"succeeded": "green", "failed": "red", "ignored": "yellow"}
_NOTHING = {
    "ended": "nothing: it has ended",
    "ending": "nothing: the kubelet is ending it",
    "deleting": "nothing: it is being deleted",
    "foreign": "nothing: its own controller or engine decides",
    "virtual": "nothing: its virtual kubelet would not stop it",
}


def render(verdicts: list[Verdict], now: datetime) -> str:
    if not verdicts:
        return "No pods found."
    ordered = sorted(verdicts, key=_urgency)
    rows = [(it.namespace or "-", it.name or "-", it.verdict, it.reason or "-", _outlook(it, now)) for it in ordered]
    header, *body = align([("NAMESPACE", "POD", "VERDICT", "REASON", "LASTCALL WOULD"), *rows])
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    lines = ["".join(header)]
    for verdict, cells in zip(ordered, body, strict=True):
        if width and verdict.verdict in _COLOURS:
            cells[2] = click.style(cells[2], fg=_COLOURS[verdict.verdict])
        lines.append("".join(cells))
        if verdict.message and _needs_explaining(verdict):
            wrapped = (
                textwrap.wrap(verdict.message, max(width - 4, 20), break_on_hyphens=False)
                if width
                else [verdict.message]
            )
            lines += [click.style(f"    {line}", dim=True) if width else f"    {line}" for line in wrapped]
    counts = ", ".join(f"{count} {name}" for name, count in sorted(Counter(it.verdict for it in verdicts).items()))
    due = sum(verdict.action == "finish" for verdict in verdicts)
    return "\n".join([*lines, "", f"{len(verdicts)} pod{'s' * (len(verdicts) != 1)}: {counts}. {due} to finish now."])


def _urgency(verdict: Verdict) -> tuple[bool, bool, bool]:
    return verdict.action != "finish", verdict.due is None, not (verdict.message and _needs_explaining(verdict))


def _needs_explaining(verdict: Verdict) -> bool:
    return verdict.reason not in ("LongRunning", "OptedOut") and (verdict.verdict, verdict.hold) != (
        "succeeded",
        "ended",
    )


def _outlook(verdict: Verdict, now: datetime) -> str:
    if verdict.action == "finish":
        return "finish it now"
    if verdict.hold in _NOTHING:
        return _NOTHING[verdict.hold] if verdict.verdict != "ignored" else "nothing"
    if verdict.due is None:
        return f"fail it as {verdict.upcoming}, once the kubelet confirms" if verdict.upcoming else "nothing"
    when = f"in {_core.format_duration(ceil((verdict.due - now).total_seconds()))}"
    if verdict.hold == "draining":
        return f"finish it {when}, after the drain"
    if verdict.upcoming == "Completed":
        return f"finish it {when}, if its sidecar stays up"
    return f"fail it {when}, as {verdict.upcoming}"
