"""One container's processes: finding them, waiting for them and describing them."""

import asyncio
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from lastcall import _core
from lastcall.errors import InputError


def open_scanner(root: Path, cgroups: Path | None = None) -> _core.Scanner:
    try:
        return _core.Scanner(root, cgroups)
    except OSError as error:
        raise InputError(f"cannot read --proc-root {root}: {error}") from None


@dataclass(frozen=True)
class Description:
    name: str = "?"
    user: str = "?"
    state: str = "?"
    resident: str = "?"
    command: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.user}, {self.state}, {self.resident})"


def describe(scanner: _core.Scanner, pid: int, *, command: bool) -> Description:
    """What can be told of a process. A command line can hold secrets, and reading one can block."""
    import psutil  # An idle agent does without its megabyte.

    psutil.PROCFS_PATH = str(scanner.root)
    wanted = ["name", "username", "status", "memory_info", *(["cmdline"] if command else [])]
    try:
        facts = psutil.Process(pid).as_dict(wanted)
    except (psutil.Error, OSError, ValueError, LookupError, RuntimeError):  # Gone, or under a partial copy of /proc.
        return Description()
    return Description(
        name=facts["name"] or "?",
        user=facts["username"] or "?",
        state=facts["status"] or "?",
        resident=f"{facts['memory_info'].rss / 2**20:.1f}Mi" if facts["memory_info"] else "?",
        command=" ".join(facts.get("cmdline") or ()),
    )


@dataclass(frozen=True)
class Container:
    scanner: _core.Scanner
    id: str
    pod_uid: str

    def processes(self) -> list[_core.Process]:
        """Oldest first."""
        return self.scanner.processes(self.id, self.pod_uid)

    def is_sandbox(self, process: _core.Process) -> bool:
        return self.scanner.is_sandbox(process)

    def signal(self, processes: Iterable[_core.Process], number: int, reached: set[int] | None = None) -> int:
        """Returns how many got it, and adds their PIDs to `reached`. One that refuses does not shield the others."""
        sent, refusal = 0, None
        for process in processes:
            try:
                sent += self.scanner.signal(process, number)
            except PermissionError as error:
                refusal = error
            else:
                if reached is not None:
                    reached.add(process.pid)
        if refusal:
            raise refusal
        return sent

    async def wait_until_none(self, matches: Callable[[_core.Process], bool]) -> None:
        """Returns when no such process is left, those forked meanwhile included."""
        while processes := [process for process in self.processes() if matches(process)]:
            # The oldest tends to outlive the rest, and one descriptor at a time bounds the cost.
            await self.wait_for_exit(processes[0])

    async def wait_for_exit(self, process: _core.Process) -> None:
        pidfd = self.scanner.open_pidfd(process)
        if pidfd is None:
            await asyncio.sleep(0.001)  # Only so that a caller's loop cannot spin.
            return
        loop, exited = asyncio.get_running_loop(), asyncio.Event()
        try:
            loop.add_reader(pidfd, exited.set)
            await exited.wait()
        finally:
            loop.remove_reader(pidfd)
            os.close(pidfd)
