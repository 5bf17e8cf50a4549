"""Wires the controller together, and takes it apart in order."""

import asyncio
import contextlib
import math
import time

from lastcall import _core
from lastcall.controller.actuator import Actuator
from lastcall.controller.guards import Guards
from lastcall.controller.pods import Pods
from lastcall.controller.reconciler import Reconciler
from lastcall.controller.settings import ControllerSettings
from lastcall.election.elector import Elector
from lastcall.kube.client import Client
from lastcall.kube.credentials import Credentials
from lastcall.library.policy import compiled
from lastcall.report.reporter import Reporter
from lastcall.runtime.crew import Crew, cancel
from lastcall.runtime.pacing import TokenBucket
from lastcall.telemetry import log, metrics
from lastcall.telemetry.server import serve

_WRITES_PATIENCE = 1.0
_FLUSH_PATIENCE = 3.0


class Authority:
    """Whether this process may write: the fence of every client but the Lease's."""

    def __init__(self, elector: Elector | None, *, dry_run: bool) -> None:
        self.revoked = dry_run
        self._elector = elector

    def allowance(self) -> float:
        if self.revoked:
            return 0.0
        return self._elector.allowance() if self._elector else math.inf


async def run(settings: ControllerSettings, stop: asyncio.Event) -> None:
    credentials = await Credentials.load(settings.connection)
    async with contextlib.AsyncExitStack() as stack:
        elector = None
        if settings.election:
            lease_client = await stack.enter_async_context(Client(credentials))
            elector = Elector(lease_client, settings.election, credentials.namespace)
        authority = Authority(elector, dry_run=settings.dry_run)
        metrics.LEADER.set_function(lambda: authority.allowance() > 0)
        client = await stack.enter_async_context(Client(credentials, authority.allowance))
        pods, reconciler, reporter = _assemble(settings, client)
        log.info(
            "starting" + (" a dry run, which writes nothing and takes no Lease" if settings.dry_run else ""),
            version=_core.__version__,
            server=client.host,
            selector=settings.selection.selector,
        )

        def readiness() -> str | None:
            return None if pods.synced.is_set() else "the pods are not in sync yet"

        await stack.enter_async_context(
            serve(settings.addresses, health=elector.health if elector else lambda: None, readiness=readiness)
        )
        crew = await stack.enter_async_context(Crew())
        for watch in pods.watches.values():
            crew.start("pod watch", watch.run())
        crew.start("timers", pods.run_timers())
        crew.start("reporter", reporter.run())
        crew.start("reconciler", _act(pods, elector, reconciler))
        duties = [elector.keep_time, elector.campaign, elector.watch] if elector else []
        electing = [crew.start(f"election: {duty.__name__}", duty()) for duty in duties]

        await crew.run_until(stop)

        log.info("stopping")
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(reconciler.stop(), _WRITES_PATIENCE)
        if elector:
            authority.revoked = True
            reporter.leave_the_cluster_alone()
            await cancel(*electing)
            await elector.release()
        await reporter.flush(_FLUSH_PATIENCE)


def _assemble(settings: ControllerSettings, client: Client) -> tuple[Pods, Reconciler, Reporter]:
    webhooks = bool(settings.reports.webhooks)
    horizon = time.time() - settings.reports.lookback
    policy = compiled(settings.policy)
    pods = Pods(client, settings.selection.scopes(), lambda: _core.Store.for_controller(policy, webhooks, horizon))
    actuator = Actuator(client, dry_run=settings.dry_run, webhooks=webhooks)
    # Reports have a bucket of their own, so that no number of them delays a finish.
    finishing, reporting = TokenBucket(settings.api_qps), TokenBucket(settings.api_qps)
    reporter = Reporter(settings.reports, client, reporting, actuator.mark_reported, dry_run=settings.dry_run)
    guards = Guards(client, finishing, settings.limits)
    return pods, Reconciler(pods, guards, actuator, reporter, finishing), reporter


async def _act(pods: Pods, elector: Elector | None, reconciler: Reconciler) -> None:
    await pods.synced.wait()
    if elector:
        elector.stand()
        await elector.acting.wait()
        log.info("leading")
    await reconciler.run()
