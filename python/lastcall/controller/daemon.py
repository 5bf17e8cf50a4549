"""Wires the controller together, and takes it apart in order."""

import asyncio
import contextlib
import hashlib
import math
import os
import socket
from dataclasses import astuple

from lastcall import _core
from lastcall.admission.conversion import Converter
from lastcall.admission.gate import Gate
from lastcall.admission.server import AdmissionServer
from lastcall.controller.actuator import Actuator
from lastcall.controller.no_gate import NoGate
from lastcall.controller.owners import Owners
from lastcall.controller.reconciler import Reconciler
from lastcall.controller.settings import ControllerSettings
from lastcall.controller.watches import new_cache
from lastcall.election.elector import Elector
from lastcall.errors import LastcallError
from lastcall.incidents.recorder import Recorder
from lastcall.kube.cache import Cache
from lastcall.kube.client import Client
from lastcall.kube.credentials import Credentials
from lastcall.notify.payloads import source_of
from lastcall.notify.reporter import Reporter
from lastcall.policy_watch import PolicyWatch
from lastcall.runtime.clock import Clock
from lastcall.runtime.supervisor import Supervisor, cancel
from lastcall.signals.inquiry import Poller
from lastcall.signals.source import connect
from lastcall.telemetry import log, metrics
from lastcall.telemetry.server import serve

_WRITES_TIMEOUT = 1.0
_FLUSH_TIMEOUT = 3.0
_SHARE_OF_HISTORY = 0.25
_SHORTEST_BLINDNESS_TO_GIVE_WAY = 5.0
_HELD = (
    "there is no gate on bindings, so a pod whose work has succeeded is left alone (NoGate); failures are still ended. "
    "Install the chart, use native sidecars, or pass --allow-ungated if no node is ever full"
)
_UNGATED = (
    "--allow-ungated with no gate on bindings: on a full node the kubelet may reject other pods while a finished one "
    "stops"
)


class Authority:
    """Whether this process may write: the fence of every client but the Lease's."""

    def __init__(self, elector: Elector | None, *, dry_run: bool) -> None:
        self.revoked = dry_run
        self._elector = elector

    def allowance(self) -> float:
        if self.revoked:
            return 0.0
        return self._elector.allowance() if self._elector else math.inf


class _BlindError(LastcallError):
    """The leader cannot watch pods, and a standby may be able to."""


async def run(settings: ControllerSettings, stop: asyncio.Event) -> None:
    credentials, clock, dry_run = await Credentials.load(settings.connection), Clock(), settings.dry_run
    async with contextlib.AsyncExitStack() as stack:
        elector = None
        if settings.election:
            lease_client = await stack.enter_async_context(Client(credentials))
            elector = Elector(lease_client, settings.election, credentials.namespace)
        authority = Authority(elector, dry_run=dry_run)
        metrics.LEADER.set_function(lambda: authority.allowance() > 0)
        client = await stack.enter_async_context(Client(credentials, authority.allowance))

        # The cache feeds the reconciler, which feeds the actuator and the reporter. The webhooks only read the cache.
        # A dry run must take no record for its own, not even one of an earlier process with its host and PID.
        installation = elector.lease_name if elector else f"{'dry/' * dry_run}{socket.gethostname()}/{os.getpid()}"
        policy = PolicyWatch(
            settings.policy, settings.selection, dry_run=dry_run, lacks_signals=not settings.prometheus
        )
        cache, owner_watches = new_cache(settings, policy.in_force, installation, client, clock)
        poller = None
        if settings.prometheus:
            signals = await stack.enter_async_context(connect(settings.prometheus, client))
            poller = Poller(cache, settings.prometheus, signals, clock)
        actuator = Actuator(client, cache.store, clock, webhooks=settings.reports.tells_of_pods)
        source = source_of(settings.reports.cluster_name, *_name(settings, credentials.namespace))
        reporter = Reporter(
            settings.reports, client, actuator.mark_reported, clock, qps=settings.api_qps, source=source
        )
        owners = Owners(client, cache.store, actuator, clock)
        no_gate = None
        if not (dry_run or settings.allow_ungated):
            no_gate = NoGate(client, clock, installation, is_served=settings.serves_gate)
        reconciler = Reconciler(cache, actuator, owners, reporter, clock, no_gate=no_gate, qps=settings.api_qps)
        # Incidents are all that a dry run writes.
        history_authority = Authority(elector, dry_run=False) if dry_run else authority
        history_client = await stack.enter_async_context(Client(credentials, history_authority.allowance))
        recorder = _recorder(settings, credentials.namespace, cache, history_client, reporter, clock)
        admission = _admission(settings, installation, client, cache, clock)
        _say_what_starts(settings, client)

        def readiness() -> str | None:
            return "stopping" if stop.is_set() else cache.readiness()

        health = elector.health if elector else lambda: None
        await stack.enter_async_context(serve(settings.addresses, health=health, readiness=readiness))
        supervisor = await stack.enter_async_context(Supervisor())
        if admission:
            await stack.enter_async_context(admission.serving())
        policy.start(cache, supervisor)
        cache.start(supervisor)
        supervisor.start("owners", owner_watches.run(searches=True))
        supervisor.start("reporter", reporter.run())
        if poller:  # A standby asks too, so that it knows as much when it takes over.
            supervisor.start("signals", poller.run())
        leading = asyncio.Event()
        supervisor.start("reconciler", _lead(cache, elector, reconciler, leading))
        keeping = [supervisor.start("history", _keep(recorder, reporter, leading, poller))] if recorder else []
        loops = [elector.keep_time, elector.campaign, elector.watch] if elector else []
        electing = [supervisor.start(f"election: {loop.__name__}", loop()) for loop in loops]
        if elector and settings.election:
            supervisor.start("watch", _give_way_if_blind(cache, elector, settings.election.timings.lease_duration))

        async def step_down() -> None:
            await cancel(*keeping)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(reconciler.stop(), reporter.finish_alerts()), _WRITES_TIMEOUT)
            if elector:
                authority.revoked = True
                reporter.leave_the_cluster_alone()
                await cancel(*electing)
                await elector.release()
            await reporter.flush(_FLUSH_TIMEOUT)

        try:
            await supervisor.run_until(stop)
        except _BlindError:
            await step_down()
            raise
        log.info("stopping")
        await asyncio.gather(step_down(), *([admission.drain()] if admission else []))


def _name(settings: ControllerSettings, own_namespace: str) -> list[str]:
    """The same for every replica, and after a restart. With no Lease to tell installations apart, their pods do."""
    namespace, name = settings.name
    watched = hashlib.sha256(repr(astuple(settings.selection)).encode()).hexdigest()[:8]
    return [namespace or own_namespace, name, *([] if settings.election else [watched])]


def _recorder(
    settings: ControllerSettings, own_namespace: str, cache: Cache, client: Client, reporter: Reporter, clock: Clock
) -> Recorder | None:
    if not (settings.history or settings.reports.tells_of_workloads):
        return None
    return Recorder(
        settings.history,
        cache.store,
        client,
        settings.selection.scopes(),
        clock,
        installation="/".join(_name(settings, own_namespace)),
        dry_run=settings.dry_run,
        qps=settings.api_qps * _SHARE_OF_HISTORY,
        tell=reporter.alert,
    )


def _admission(
    settings: ControllerSettings, installation: str, client: Client, cache: Cache, clock: Clock
) -> AdmissionServer | None:
    if not settings.admission:
        return None
    gate = Gate(cache, client, clock, installation=installation, is_open=not settings.serves_gate)
    converter = Converter(settings.selection, cache, client, clock)
    return AdmissionServer(settings.admission, gate, converter)


def _say_what_starts(settings: ControllerSettings, client: Client) -> None:
    writes = "only incidents" if settings.history else "nothing and takes no Lease"
    log.info(
        "starting" + f" a dry run, which writes {writes}" * settings.dry_run,
        version=_core.__version__,
        server=_core.without_credentials(client.host),
        selector=settings.selection.selector,
        namespace_selector=settings.selection.namespace_selector or None,
    )
    if not settings.dry_run and not settings.serves_gate:
        log.warning(_UNGATED if settings.allow_ungated else _HELD)
    if settings.policy.native_sidecars and not settings.admission:
        log.warning("--native-sidecars does nothing without --admission-cert-dir")


async def _lead(cache: Cache, elector: Elector | None, reconciler: Reconciler, leading: asyncio.Event) -> None:
    await cache.synced.wait()
    if elector:
        elector.become_candidate(while_=lambda: cache.readiness() is None)
        await elector.acting.wait()
        log.info("leading")
        cache.verify()
    leading.set()
    await reconciler.run()


async def _keep(recorder: Recorder, reporter: Reporter, leading: asyncio.Event, poller: Poller | None) -> None:
    await leading.wait()
    if poller:
        await poller.has_asked.wait()  # Until then, idle work would seem to have recovered.
    reporter.begin_to_lead()
    await recorder.run()


async def _give_way_if_blind(cache: Cache, elector: Elector, lease_duration: float) -> None:
    await elector.acting.wait()
    limit = max(lease_duration, _SHORTEST_BLINDNESS_TO_GIVE_WAY)
    while (left := limit - cache.blind_for()) > 0:  # noqa: ASYNC110
        await asyncio.sleep(left + 0.01)
    raise _BlindError(f"gave up the Lease, as the watch of pods has been failing for {limit:g}s")
