from datetime import datetime

from lastcall import _core
from lastcall.library.target import Target

_Gist = tuple[str | None, ...]


class Changes:
    """The pods whose verdict or finding is no longer the one that was shown."""

    def __init__(self, targets: tuple[Target, ...], shown: list[_core.Verdict]) -> None:
        """`shown` came from another store, and so stands only against the first look at this one."""
        self._targets = targets
        self._at_first = set(map(_gist, shown))
        self._shown: dict[int, _Gist] = {}

    def take(self, store: _core.Store, now: datetime) -> list[_core.Verdict]:
        changed = []
        for number, _, pod in store.take_changes(self._targets, now.timestamp()):
            before = self._shown.pop(number, None)
            if pod:
                self._shown[number] = gist = _gist(pod)
                if gist != before and gist not in self._at_first:
                    changed.append(pod)
        self._at_first.clear()
        return changed


def _gist(pod: _core.Verdict) -> _Gist:
    findings = (it.name for it in pod.findings)
    return pod.namespace, pod.name, pod.verdict, pod.reason, pod.action, pod.hold, pod.guard, *findings
