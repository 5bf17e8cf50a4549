"""Says at start-up what the agent lacks."""

import contextlib
import os
import re
from pathlib import Path

from lastcall import _core
from lastcall.errors import LastcallError
from lastcall.telemetry import log

_CAP_KILL, _CAP_SYS_PTRACE = 5, 19
_INITIAL_PID_NAMESPACE = 0xEFFFFFFC
_NODE_DAEMONS = ("kubelet", "containerd", "crio", "dockerd", "k3s")


def check(scanner: _core.Scanner, root: Path) -> None:
    """Raises where signals would be impossible or unsafe, and warns where they would miss."""
    try:
        _core.check_pidfd()
    except OSError as error:
        raise LastcallError(
            f"pidfd is not available ({error}); it needs Linux 5.3, and a seccomp profile that allows it"
        ) from None
    if not scanner.shares_our_pids:
        raise LastcallError(f"{root} belongs to another PID namespace; the agent needs the host's (hostPID: true)")
    if not _sees_the_node():
        log.error("not in the host's PID namespace, so no container can be found; set hostPID: true")
    if not _has(_CAP_KILL):
        log.error("without CAP_KILL, only processes of the agent's own user can be signalled; add the KILL capability")


def check_for_hangs(pod_logs: Path, cgroups: Path) -> None:
    if not os.access(pod_logs, os.R_OK | os.X_OK):
        log.error("cannot read the pods' logs, so no pod can be found hung; check --pod-logs-root", path=str(pod_logs))
    if not any(next(cgroups.glob(f"{within}*kube*"), None) for within in ("", "memory/")):
        log.warning(
            "cannot see the pods' cgroups, so one that only uses a disk looks idle; check --cgroup-root",
            path=str(cgroups),
        )


def check_for_stacks(py_spy: str | None) -> None:
    if not _has(_CAP_SYS_PTRACE):
        log.error("without CAP_SYS_PTRACE, a stack is only its threads' states; add the SYS_PTRACE capability")
    if not py_spy:
        log.warning("without py-spy, Python shows only its threads' states; install lastcall[stacks]")


def _sees_the_node() -> bool:
    if Path("/proc/self/ns/pid").stat().st_ino == _INITIAL_PID_NAMESPACE:
        return True
    # A node can itself be a container, as with kind.
    for name in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            if name.read_text(errors="replace").startswith(_NODE_DAEMONS):
                return True
    return False


def _has(capability: int) -> bool:
    effective = re.search(r"^CapEff:\s*(\w+)", Path("/proc/self/status").read_text(), re.MULTILINE)
    return bool(effective and int(effective[1], 16) >> capability & 1)
