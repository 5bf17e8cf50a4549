"""What the controller watches, and what it exports of that."""

from collections import Counter
from itertools import islice

from lastcall import _core
from lastcall.controller.settings import ControllerSettings
from lastcall.kube.cache import Cache
from lastcall.kube.client import Client
from lastcall.kube.owners import OwnerWatches
from lastcall.kube.reflector import Source
from lastcall.kube.selection import Scope
from lastcall.runtime.clock import Clock
from lastcall.telemetry import metrics

_WITHOUT_NODES = "a pod is finished with no check that its node is Ready"
_WITHOUT_EVENTS = "a grace runs out only for a pod whose status keeps changing, and warnings cannot quote the kubelet"
_WITHOUT_OWNERS = "nothing goes by their status, minimum, podFailurePolicy or deadline, and their pods' labels must do"
_WITHOUT_THEIR_EVENTS = "a workload that has no pods cannot quote why"
_MAX_RESOURCES = 32
_MAX_WORKLOAD_SERIES = 5000


def new_cache(
    settings: ControllerSettings, policy: _core.Policy, installation: str, client: Client, clock: Clock
) -> tuple[Cache, OwnerWatches]:
    scopes = settings.selection.scopes()
    receivers = [webhook.receiver() for webhook in settings.reports.webhooks]
    horizon = clock.wall() - settings.reports.lookback
    store = _core.Store.for_controller(
        policy,
        len(scopes),
        installation,
        receivers,
        horizon,
        selector=settings.selection.compiled_selector(),
        passes_on_output=settings.reports.log_tail > 0,
        keeps_history=settings.history is not None,
    )

    cache = Cache(client, store, scopes, clock)
    # Any pod can ask for a grace in its annotations, so both kinds are needed whatever the flags say.
    cache.watch(Source("nodes", Scope(), _WITHOUT_NODES))
    for number, scope in enumerate(settings.selection.scopes("regarding.kind=Pod")):
        # An Event does not carry its pod's labels.
        cache.watch(
            Source("events", Scope(scope.namespace, "", scope.fields), _WITHOUT_EVENTS, bookmarks=False), number
        )
    for scope in settings.selection.scopes("regarding.kind!=Pod", "type=Warning"):
        of_owners = Scope(scope.namespace, "", scope.fields)
        cache.watch(Source("events", of_owners, _WITHOUT_THEIR_EVENTS, bookmarks=False, feed="owners' events"))
    owners = OwnerWatches(cache, client, scopes, _WITHOUT_OWNERS)
    owners.watch({engine: None for engine in _core.engines() if engine.is_built_in})
    _export_metrics(cache, clock)
    return cache, owners


def _export_metrics(cache: Cache, clock: Clock) -> None:
    store = cache.store

    def held() -> dict[str, float]:
        """A pod's author names its resources, so their number is bounded."""
        amounts = {"cpu": 0.0, "memory": 0.0} | store.held
        return dict(islice(amounts.items(), _MAX_RESOURCES))

    metrics.PODS.follow(lambda: store.by_verdict)
    metrics.STUCK_PODS.follow(lambda: store.stuck)
    metrics.STUCK_WORKLOADS.follow(lambda: dict(Counter(store.stuck_workloads).most_common(_MAX_WORKLOAD_SERIES)))
    metrics.STUCK_RESOURCES.follow(held)
    metrics.LINGERING.set_function(lambda: store.lingering)
    metrics.OVERSTAYING.set_function(lambda: store.overstaying)
    metrics.OLDEST_OVERDUE.set_function(lambda: max(0.0, clock.wall() - (store.oldest_overdue or float("inf"))))
    metrics.WATCH_STALENESS.set_function(cache.staleness)
