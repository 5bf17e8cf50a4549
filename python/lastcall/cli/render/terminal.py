"""Writing for people: notes, a progress line, ages, and text that fits."""

import contextlib
import json
import logging
import os
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

import click

from lastcall import _core

_QUIET_AT_FIRST = 0.5
_PART_OF_LAST_WORD = re.compile(r" \S{,12}$")
_PART_OF_FIRST_WORD = re.compile(r"^\S{,12} ")


def note(text: str) -> None:
    click.echo(f"lastcall: {_core.inert(text)}", err=True)


def log_as_notes() -> None:
    """For a command that watches: what the reflectors warn of."""
    logging.basicConfig(format="lastcall: %(message)s")


def show(text: str) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    click.echo(text)


def show_data(text: str, output: str) -> None:
    """In UTF-8, whatever the locale. For YAML, `text` is JSON."""
    if output == "yaml":
        import yaml

        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        text = yaml.dump(json.loads(text), Dumper=dumper, sort_keys=False, width=1 << 20).rstrip("\n")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    print(text, flush=True)


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """One line of a terminal's standard error, rewritten in place and wiped at the end."""
    shown_from, is_shown = time.monotonic() + _QUIET_AT_FIRST, False

    def update(text: str) -> None:
        nonlocal is_shown
        if is_shown := sys.stderr.isatty() and time.monotonic() >= shown_from:
            click.echo(f"\r\x1b[K{text}", nl=False, err=True)

    try:
        yield update
    finally:
        if is_shown:
            update("")


def width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def style(text: str, colour: str | None = None, *, dim: bool = False) -> str:
    return click.style(text, fg=colour, dim=dim or None) if width() and not os.environ.get("NO_COLOR") else text


def indented(text: str) -> list[str]:
    """Beneath a row: wrapped on a terminal, and one line for a pipe."""
    text, columns = _core.inert(text), width()
    lines = textwrap.wrap(text, max(columns - 4, 20), break_on_hyphens=False) if columns else [text]
    return [f"    {line}" for line in lines]


def shorten(text: str, length: int, *, keeping_the_end: bool = False) -> str:
    text = _core.inert(text)
    if len(text) <= length:
        return text
    end = (length - 2) * 3 // 5 if keeping_the_end else 0
    head, tail = text[: length - 2 - end], text[len(text) - end :]
    return f"{_PART_OF_LAST_WORD.sub(' ', head)}..{_PART_OF_FIRST_WORD.sub(' ', tail)}"


def age(span: timedelta) -> str:
    return _core.format_age(span.total_seconds())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
