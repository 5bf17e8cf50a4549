from dataclasses import dataclass, field

from lastcall import _core
from lastcall.errors import InputError
from lastcall.library.settings import TABLE, Settings, keyword, spell


@dataclass(frozen=True, kw_only=True)
class Policy(Settings):
    """The settings of `lastcall run`, with one keyword for each. A pod's annotations override them.

    A duration is a timedelta, or text as in Go ("1h30m"). A grace of None or "off" is disabled.
    A drain of None is 15s, or 3s when only sidecars known by name are left.
    """

    _compiled: _core.Policy = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        spelled = {}
        for setting in TABLE:
            value = getattr(self, keyword(setting))
            if setting.form == "globs":
                value = (value,) if isinstance(value, str) else tuple(value)
                object.__setattr__(self, keyword(setting), value)
            if (text := spell(setting, value)) is not None:
                spelled[setting.name] = text
        try:
            object.__setattr__(self, "_compiled", _core.Policy(spelled))
        except ValueError as error:
            raise InputError(str(error)) from None


def compiled(policy: Policy) -> _core.Policy:
    return policy._compiled
