"""A node's containers and their processes, as `lastcall ps` shows them."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from lastcall.agent.activity import RunningContainer
from lastcall.agent.processes import Description
from lastcall.cli.render.table import align
from lastcall.cli.render.terminal import age
from lastcall.runtime.clock import timestamp

_COMMAND_WIDTH = 200
_OF_A_CONTAINER = ("POD", "CONTAINER", "CPU", "POD TRAFFIC", "LAST OUTPUT")


def table(containers: list[RunningContainer], describe: Callable[[int], Description]) -> str:
    # A sandbox has no name of its own, but shares its pod's UID.
    pods = {it.pod_uid: f"{it.names.namespace}/{it.names.pod}" for it in containers if it.names and it.pod_uid}
    rows = [[*_OF_A_CONTAINER, "PID", "USER", "STATE", "RSS", "COMMAND"]]
    for it in containers:
        pod = f"{it.names.namespace}/{it.names.pod}" if it.names else pods.get(it.pod_uid or "", it.pod_uid)
        cells = [pod or "-", it.names.container if it.names else it.id[:12], *_activity(it)]
        for pid in it.pids:
            found = describe(pid)
            command = (found.command or found.name)[:_COMMAND_WIDTH]
            rows.append([*cells, str(pid), found.user, found.state, found.resident, command])
            cells = [""] * len(_OF_A_CONTAINER)
    return "\n".join(map("".join, align(rows)))


def _activity(it: RunningContainer) -> tuple[str, str, str]:
    cores, traffic = it.activity or (None, None)
    return (
        "-" if cores is None else f"{cores * 1000:.0f}m",
        "-" if traffic is None else f"{traffic / 1000:.1f}kB/s",
        "-" if it.output_at is None else f"{age(timedelta(seconds=time.time() - it.output_at))} ago",
    )


def to_dict(it: RunningContainer) -> dict[str, Any]:
    cores, traffic = it.activity or (None, None)
    return {
        "containerID": it.id,
        "podUID": it.pod_uid,
        "pids": it.pids,
        **(it.names._asdict() if it.names else {}),
        "cpu": cores and round(cores, 3),
        "podTraffic": traffic and round(traffic),
        "lastOutput": it.output_at and timestamp(it.output_at),
    }
