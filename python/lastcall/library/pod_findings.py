import bisect
from datetime import datetime, timedelta

from lastcall import _core

_Kind = tuple[str, timedelta | None]
"""A finding's name, and how long it takes to count as stuck."""


class PodFindings:
    """The findings of some pods, kept so that the oldest of each kind is at hand however many there are."""

    def __init__(self) -> None:
        self._by_pod: dict[int, dict[_Kind, _core.Finding]] = {}
        self._in_order: dict[_Kind, list[tuple[datetime, int]]] = {}

    def set(self, pod: int, findings: list[_core.Finding]) -> None:
        for kind, finding in self._by_pod.pop(pod, {}).items():
            in_order = self._in_order[kind]
            del in_order[bisect.bisect_left(in_order, (finding.since, pod))]
            if not in_order:
                del self._in_order[kind]
        if findings:
            self._by_pod[pod] = {(it.name, it.stuck_at - it.since if it.stuck_at else None): it for it in findings}
            for kind, finding in self._by_pod[pod].items():
                bisect.insort(self._in_order.setdefault(kind, []), (finding.since, pod))

    def oldest(self) -> list[_core.Finding]:
        return [self._by_pod[in_order[0][1]][kind] for kind, in_order in self._in_order.items()]
