"""Holds a binding back while its node is still stopping pods that lastcall has finished.

The scheduler reuses a pod's room at its terminal phase. The kubelet counts the pod until its containers are gone, and
rejects for good any newcomer that does not fit beside it.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterator

from lastcall import _core
from lastcall.admission.fit import Binding, FitCheck
from lastcall.admission.review import MalformedReviewError, Object, Review, field
from lastcall.kube.cache import Cache
from lastcall.kube.client import ApiError, Client
from lastcall.runtime.clock import Clock
from lastcall.telemetry import log, metrics

PROBE = "lastcall/probe"
"""A dry run of a binding with this annotation is refused with `PROBE_ANSWER`, which shows that the gate was reached."""
PROBE_ANSWER = "this is lastcall's gate"

_WAIT = 4.0
_WATCH_LAG = 0.25
_POLL_PERIOD = 0.05
_TIME_TO_CHECK = 1.0
_TIME_TO_ANSWER = 0.2
_MAX_WAITING = 256
_RESULTS = ("admitted", "waited", "fitted", "refused")


class Gate:
    def __init__(self, cache: Cache, client: Client, clock: Clock, *, bypassed: set[str], is_open: bool) -> None:
        self._cache = cache
        self._clock = clock
        self._bypassed = bypassed
        self._is_open = is_open
        self._fit = FitCheck(client, clock)
        self._waiting: Counter[tuple[Binding, bool]] = Counter()
        self._may_wait = True
        self._log = log.Throttle(clock)
        metrics.GATE_WAITING.set_function(self._waiting.total)
        for result in _RESULTS:
            metrics.GATE_BINDINGS.labels("gate", result), metrics.GATE_BINDINGS.labels("backup", result)

    def stop_waiting(self) -> None:
        """For a replica on its way out, whose unanswered calls would be admitted."""
        self._may_wait = False

    async def has_first_call(self, review: Review) -> bool:
        """Whether this replica is holding the same binding for the other webhook."""
        binding = self._binding(review)
        if binding is None or self._is_clear(binding.node):
            return False
        if (binding, False) not in self._waiting:
            await asyncio.sleep(_POLL_PERIOD)  # The two calls set out together.
        return (binding, False) in self._waiting

    async def review(self, review: Review, timeout: float, *, is_backup: bool = False) -> Object:
        if review.is_dry_run and field(review.object, "metadata", "annotations", PROBE, kind=str):
            return review.refuse(PROBE_ANSWER)
        binding, webhook, began = self._binding(review), "backup" if is_backup else "gate", self._clock.steady()
        if binding is None or self._is_clear(binding.node):
            metrics.GATE_BINDINGS.labels(webhook, "admitted").inc()
            return review.admit()

        if self._waiting.total() < _MAX_WAITING:
            with self._counted_as_waiting(binding, is_backup):
                result, why = await self._hold(binding, began + timeout - _TIME_TO_ANSWER)
            metrics.GATE_WAIT.labels(webhook).observe(self._clock.steady() - began)
        elif self._awaited(binding.node):
            result, why = "refused", "too many bindings are waiting already"
        else:
            result, why = "admitted", ""

        metrics.GATE_BINDINGS.labels(webhook, result).inc()
        log.debug(f"binding {result}", pod=f"{binding.namespace}/{binding.pod}", node=binding.node, why=why or None)
        if result == "refused":
            return review.refuse(
                _core.inert(
                    f"node {binding.node} is still stopping a pod that lastcall has finished, and {why}; try again"
                )
            )
        if not review.is_dry_run:
            self._fit.expect(binding)
        return review.admit()

    async def _hold(self, binding: Binding, deadline: float) -> tuple[str, str]:
        """The result, and the reason for a refusal."""
        clock, node = self._clock, binding.node
        until = min(clock.steady() + _WAIT, deadline - _TIME_TO_CHECK)
        awaited = self._awaited(node)
        if self._cache.store.teardowns(node, clock.wall())[1]:
            await asyncio.sleep(_WATCH_LAG)
            awaited |= self._awaited(node)
        # The scheduler still counted the pods that are finished from here on, so they do not prolong the wait.
        while awaited and self._may_wait and clock.steady() < until:
            await asyncio.sleep(_POLL_PERIOD)
            awaited &= self._awaited(node)
        if not awaited and self._cache.is_live:
            return "waited", ""

        try:
            async with asyncio.timeout(deadline - clock.steady()):
                lack = await self._fit.lack(binding)
        except (ApiError, TimeoutError, ValueError) as error:
            self._log.warning("cannot tell whether a pod fits", node=node, error=str(error) or "timed out")
            # A teardown stops counting in the end, so this closes no node for good.
            return ("refused", "it is not known whether this one fits beside it") if awaited else ("admitted", "")
        return ("refused", f"this one does not fit beside it ({lack})") if lack else ("fitted", "")

    def _binding(self, review: Review) -> Binding | None:
        """None for a request that is not the gate's business."""
        if not review.is_creation or review.object.get("kind", "Binding") != "Binding":
            return None
        node, pod = field(review.object, "target", "name", kind=str), field(review.object, "metadata", "name", kind=str)
        if not node or not node.isprintable():
            raise MalformedReviewError("the binding names no node")
        return None if self._is_open or review.namespace in self._bypassed else Binding(node, review.namespace, pod)

    def _awaited(self, node: str) -> set[str]:
        return set(self._cache.store.teardowns(node, self._clock.wall())[0])

    def _is_clear(self, node: str) -> bool:
        awaited, in_doubt = self._cache.store.teardowns(node, self._clock.wall())
        return not awaited and not in_doubt and self._cache.is_live

    @contextlib.contextmanager
    def _counted_as_waiting(self, binding: Binding, is_backup: bool) -> Iterator[None]:
        call = Counter([(binding, is_backup)])
        self._waiting.update(call)
        try:
            yield
        finally:
            self._waiting -= call
