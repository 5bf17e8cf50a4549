from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from lastcall import _core
from lastcall.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The policy flags of `lastcall run`. A pod's annotations override them.

    A duration is a timedelta, or text as in Go ("1h30m"). A grace of None or "off" is disabled.
    A drain of None is 15s, or 3s when only sidecars known by name are left.
    """

    sidecars: Sequence[str] = ()
    fail_fast: bool = False
    drain: timedelta | str | None = None
    image_pull_grace: timedelta | str | None = "5m"
    start_grace: timedelta | str | None = "5m"
    unschedulable_grace: timedelta | str | None = None
    pending_grace: timedelta | str | None = None
    finish_by: str = "phase"

    _compiled: _core.Policy = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        tuning = {
            "fail-fast": str(bool(self.fail_fast)),
            "image-pull-grace": _spell(self.image_pull_grace),
            "start-grace": _spell(self.start_grace),
            "unschedulable-grace": _spell(self.unschedulable_grace),
            "pending-grace": _spell(self.pending_grace),
            "finish-by": self.finish_by,
        }
        if self.drain is not None:
            tuning["drain"] = _spell(self.drain)
        globs = (self.sidecars,) if isinstance(self.sidecars, str) else tuple(self.sidecars)
        try:
            object.__setattr__(self, "_compiled", _core.Policy(list(globs), tuning))
        except ValueError as error:
            raise InputError(str(error)) from None
        object.__setattr__(self, "sidecars", globs)


def compiled(policy: Policy) -> _core.Policy:
    return policy._compiled


def _spell(duration: timedelta | str | None) -> str:
    if isinstance(duration, timedelta):
        return f"{duration.total_seconds():f}s"
    return "off" if duration is None else str(duration)
