"""Watches this node's pods: stops the containers that a verdict or a restart request names, and looks for hangs."""

import asyncio
import math
from dataclasses import dataclass
from pathlib import Path

from lastcall import _core
from lastcall.agent import preflight
from lastcall.agent.hangs import HangSettings, sample
from lastcall.agent.processes import Container, open_scanner
from lastcall.agent.stacks import StackQueue, py_spy
from lastcall.agent.statements import Statements
from lastcall.agent.stopper import Stopper
from lastcall.kube.cache import Cache
from lastcall.kube.client import Client
from lastcall.kube.credentials import Connection, Credentials
from lastcall.kube.selection import Selection
from lastcall.library.policy import Policy
from lastcall.policy_watch import PolicyWatch
from lastcall.runtime.clock import Clock
from lastcall.runtime.supervisor import Supervisor, cancel
from lastcall.telemetry import log, metrics
from lastcall.telemetry.server import Addresses, serve

_REMEMBERED = 4096


@dataclass(frozen=True)
class AgentSettings:
    connection: Connection
    selection: Selection
    policy: Policy
    node_name: str
    proc_root: Path
    hangs: HangSettings | None
    dry_run: bool
    addresses: Addresses


class Agent:
    """Takes each container instance on once, however many events mention it."""

    def __init__(self, scanner: _core.Scanner, *, dry_run: bool) -> None:
        self._scanner = scanner
        self._dry_run = dry_run
        self._taken: dict[tuple[str, str], asyncio.Task[None]] = {}

    def take(self, work: list[_core.WorkItem]) -> None:
        for stop in work:
            if isinstance(stop, _core.Stop) and (stop.pod.uid, stop.id) not in self._taken:
                stopper = Stopper(Container(self._scanner, stop.id, stop.pod.uid), stop)
                self._taken[stop.pod.uid, stop.id] = asyncio.create_task(stopper.run(dry_run=self._dry_run))
        if len(self._taken) > _REMEMBERED:
            for key in [key for key, task in self._taken.items() if task.done()][: _REMEMBERED // 2]:
                del self._taken[key]

    async def close(self) -> None:
        await cancel(*self._taken.values())


async def run(settings: AgentSettings, stop: asyncio.Event) -> None:
    scanner = open_scanner(settings.proc_root, settings.hangs.cgroup_root if settings.hangs else None)
    preflight.check(scanner, settings.proc_root)
    agent = Agent(scanner, dry_run=settings.dry_run)
    # Its one write is the statement of a hang.
    allowance, clock = math.inf if settings.hangs and settings.hangs.writes else 0.0, Clock()
    async with Client(await Credentials.load(settings.connection), fence=lambda: allowance) as client:
        log.info("starting", version=_core.__version__, node=settings.node_name, containers=len(scanner.containers()))
        scopes = settings.selection.scopes(f"spec.nodeName={settings.node_name}")
        policy = PolicyWatch(settings.policy, settings.selection)
        cache = Cache(client, _core.Store.for_agent(policy.in_force, len(scopes)), scopes, clock)
        cache.subscribe(agent.take)
        metrics.WATCH_STALENESS.set_function(cache.staleness)
        try:
            async with (
                serve(settings.addresses, health=lambda: None, readiness=cache.readiness),
                Supervisor() as supervisor,
            ):
                policy.start(cache, supervisor)
                cache.start(supervisor)
                if settings.hangs:
                    _look_for_hangs(settings, settings.hangs, cache, client, clock, supervisor)
                await supervisor.run_until(stop)
        finally:
            await agent.close()


def _look_for_hangs(
    settings: AgentSettings, hangs: HangSettings, cache: Cache, client: Client, clock: Clock, supervisor: Supervisor
) -> None:
    preflight.check_for_hangs(hangs.pod_logs_root, hangs.cgroup_root)
    statements, stacks = Statements(cache, client, clock, writes=hangs.writes), None
    if hangs.reads_stacks and hangs.writes:
        preflight.check_for_stacks(tracer := py_spy())
        stacks = StackQueue(_core.StackReader(proc=settings.proc_root, py_spy=tracer), statements, clock)
        supervisor.start("stacks", stacks.run())
    detector = _core.Detector(
        proc=settings.proc_root,
        pod_logs=hangs.pod_logs_root,
        cgroups=hangs.cgroup_root,
        reads_stacks=stacks is not None,
        dry_run=settings.dry_run,
    )
    supervisor.start("sampling", sample(detector, cache, statements, stacks, clock))
    supervisor.start("statements", statements.run())
