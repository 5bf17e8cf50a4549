"""Tells when the kubelet is done with a container's preStop hook. No API says so."""

import asyncio

from lastcall import _core
from lastcall.agent.processes import Container

_KUBELET_HEAD_START = 2.0
_LONGEST_WAIT_FOR_A_HOOK = 10.0
_POLL_PERIOD = 0.02


async def wait_for_pre_stop(container: Container, stop: _core.Stop, first: _core.Process, grace: float) -> None:
    match stop.hook:
        case "exec":
            await _wait_for_command(container, stop, first, min(_LONGEST_WAIT_FOR_A_HOOK, grace / 2))
        case "sleep":
            await asyncio.sleep(stop.hook_seconds + _KUBELET_HEAD_START)
        case "opaque":
            # An HTTP hook leaves no trace on the node, until the kubelet's signal ends PID 1.
            await container.wait_for_exit(first)


async def _wait_for_command(container: Container, stop: _core.Stop, first: _core.Process, timeout: float) -> None:
    """A hook is a process that the runtime puts into the container. A quick one can come and go unseen."""

    def is_visitor(process: _core.Process) -> bool:
        return process.started_by_runtime and process.pid != first.pid

    clock = asyncio.get_running_loop().time
    until = clock() + timeout
    while clock() < until and (processes := container.processes()):
        # An exec probe looks just like a hook, so with one about, a visitor proves nothing.
        if not stop.exec_probe and any(map(is_visitor, processes)):
            break
        await asyncio.sleep(_POLL_PERIOD)
    await container.wait_until_none(is_visitor)
