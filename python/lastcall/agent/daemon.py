"""Watches this node's pods, and stops the containers that a recorded verdict or a restart request names."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from lastcall import _core
from lastcall.agent import preflight
from lastcall.agent.processes import open_scanner
from lastcall.agent.stopper import Stopper
from lastcall.kube.client import Client
from lastcall.kube.credentials import Connection, Credentials
from lastcall.kube.watch import PodWatch, Selection
from lastcall.runtime.crew import Crew, cancel
from lastcall.telemetry import log
from lastcall.telemetry.server import Addresses, serve

_REMEMBERED = 4096


@dataclass(frozen=True)
class AgentSettings:
    connection: Connection
    selection: Selection
    node_name: str
    proc_root: Path
    dry_run: bool
    addresses: Addresses


class Agent:
    """Takes each container instance on once, however many events mention it."""

    def __init__(self, scanner: _core.Scanner, *, dry_run: bool) -> None:
        self._scanner = scanner
        self._dry_run = dry_run
        self._taken: dict[tuple[str, str], asyncio.Task[None]] = {}

    def on_batch(self, _: PodWatch, cases: list[_core.Case]) -> None:
        for case in cases:
            for stop in case.stops:
                if (case.uid, stop.id) not in self._taken:
                    stopping = Stopper(self._scanner, case, stop).run(dry_run=self._dry_run)
                    self._taken[case.uid, stop.id] = asyncio.create_task(stopping)
        if len(self._taken) > _REMEMBERED:
            for key in [key for key, task in self._taken.items() if task.done()][: _REMEMBERED // 2]:
                del self._taken[key]

    async def close(self) -> None:
        await cancel(*self._taken.values())


async def run(settings: AgentSettings, stop: asyncio.Event) -> None:
    scanner = open_scanner(settings.proc_root)
    preflight.check(scanner, settings.proc_root)
    agent = Agent(scanner, dry_run=settings.dry_run)
    # The fence is always shut: the agent only reads.
    async with Client(await Credentials.load(settings.connection), fence=lambda: 0.0) as client:
        log.info("starting", version=_core.__version__, node=settings.node_name, containers=len(scanner.containers()))
        scopes = settings.selection.scopes(f"spec.nodeName={settings.node_name}")
        watches = [
            PodWatch(client, scope, _core.Store.for_agent(_core.Policy([], {})), agent.on_batch) for scope in scopes
        ]

        def readiness() -> str | None:
            return None if all(watch.synced for watch in watches) else "the pods are not in sync yet"

        try:
            async with serve(settings.addresses, health=lambda: None, readiness=readiness), Crew() as crew:
                for watch in watches:
                    crew.start("pod watch", watch.run())
                await crew.run_until(stop)
        finally:
            await agent.close()
