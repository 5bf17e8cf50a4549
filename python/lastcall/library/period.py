"""How far back to look."""

import re
from datetime import timedelta

from lastcall import _core
from lastcall.errors import InputError, require

DEFAULT = "7d"
_DAY = 86400
_MOST_DAYS = 3660


def period_of(period: timedelta | str) -> float:
    """Seconds. Text is a duration as in Go, and may begin with days."""
    require("since", period, timedelta | str, 'a timedelta, or a period such as "7d"')
    if isinstance(period, timedelta):
        seconds = period.total_seconds()
    else:
        days = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)d(.*)", period.strip(), re.DOTALL)
        rest = _core.parse_duration(_core.inert(days[2] or "0" if days else period))
        if rest is None:
            raise InputError(f"{period[:80]!r} is not a period such as 7d, 36h or 1d12h")
        seconds = rest + (float(days[1]) * _DAY if days else 0)
    if not 0 < seconds <= _MOST_DAYS * _DAY:
        raise InputError(f"a period must be more than 0, and at most {_MOST_DAYS}d")
    return seconds


def in_words(seconds: float) -> str:
    return f"{seconds // _DAY:.0f}d" if seconds % _DAY == 0 else _core.format_duration(seconds)
