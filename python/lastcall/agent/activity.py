"""What each container is doing just now, for `lastcall ps`."""

import contextlib
import time
from pathlib import Path
from typing import NamedTuple

from lastcall import _core
from lastcall.agent.names import Names

_Listing = list[tuple[str, str | None, list[int]]]


class Activity(NamedTuple):
    cores: float
    traffic: float | None
    """Bytes a second, of its whole pod."""


class RunningContainer(NamedTuple):
    id: str
    pod_uid: str | None
    pids: list[int]
    names: Names | None
    """A sandbox has none."""
    activity: Activity | None
    output_at: float | None
    """When its log was last written to."""


def survey(scanner: _core.Scanner, names: dict[str, Names], logs: Path, seconds: float) -> list[RunningContainer]:
    containers = scanner.containers()
    activities = _measure(scanner, containers, seconds)
    outputs = {it: _last_output(logs, names[it], uid) for it, uid, _ in containers if it in names}
    return [
        RunningContainer(it, uid, pids, names.get(it), activities.get(it), outputs.get(it))
        for it, uid, pids in containers
    ]


def _measure(scanner: _core.Scanner, containers: _Listing, seconds: float) -> dict[str, Activity]:
    """By container ID, over the next `seconds`."""

    def read(listing: _Listing) -> tuple[dict[str, tuple[float, int | None]], float]:
        return {container: scanner.usage(pids) for container, _, pids in listing}, time.monotonic()

    before, began = read(containers)
    time.sleep(seconds)
    after, ended = read(scanner.containers())
    activities = {}
    for container in before.keys() & after.keys():
        (cpu_before, traffic_before), (cpu, traffic) = before[container], after[container]
        moved = None if traffic is None or traffic_before is None else (traffic - traffic_before) / (ended - began)
        activities[container] = Activity(max(0.0, cpu - cpu_before) / (ended - began), moved)
    return activities


def _last_output(root: Path, names: Names, pod_uid: str | None) -> float | None:
    with contextlib.suppress(OSError):
        logs = (it.stat() for it in (root / f"{names.namespace}_{names.pod}_{pod_uid}" / names.container).iterdir())
        return max((it.st_mtime for it in logs if it.st_size), default=None)
    return None
