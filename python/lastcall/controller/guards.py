"""What the controller checks before it acts on a verdict."""

import asyncio
from collections import deque
from dataclasses import dataclass

from lastcall import _core
from lastcall.controller.pods import Once
from lastcall.controller.settings import Limits
from lastcall.kube.client import ApiError, Client
from lastcall.kube.routes import Route
from lastcall.runtime.pacing import TokenBucket
from lastcall.telemetry import log

_WINDOW = 60.0
_READY_IS_FRESH_FOR = 1.0
_NOT_READY_IS_FRESH_FOR = 5.0


@dataclass(frozen=True)
class Objection:
    kind: Once
    reason: str
    message: str
    again_after: float | None
    """None if only a change to the pod can lift it."""


class FailureBudget:
    """At most `limit` failures a namespace in any minute."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._spent: dict[str, deque[float]] = {}

    def wait(self, namespace: str, now: float) -> float:
        """Seconds until the namespace may have another."""
        spent = self._spent.get(namespace, ())
        if len(spent) < self.limit:
            return 0.0
        return max(0.0, spent[-self.limit] + _WINDOW - now) if self.limit else _WINDOW

    def spend(self, namespace: str, now: float) -> None:
        self._spent = {name: spent for name, spent in self._spent.items() if spent and spent[-1] > now - _WINDOW}
        spent = self._spent.setdefault(namespace, deque())
        spent.append(now)
        while spent[0] <= now - _WINDOW:
            spent.popleft()

    def refund(self, namespace: str) -> None:
        if spent := self._spent.get(namespace):
            spent.pop()


class Guards:
    def __init__(self, client: Client, bucket: TokenBucket, limits: Limits) -> None:
        self.budget = FailureBudget(limits.max_failures_per_minute)
        self._client = client
        self._bucket = bucket
        self._max_grace = limits.max_termination_grace
        self._nodes: dict[str, tuple[bool, float]] = {}
        self._may_read_nodes = True

    def check(self, case: _core.Case) -> Objection | None:
        """The guards that need no request."""
        if case.step in ("phase", "fallback") and case.running and case.termination_grace > self._max_grace:
            grace, limit = map(_core.format_duration, (case.termination_grace, self._max_grace))
            message = (
                f"a terminal phase would free the pod's quota while its containers may run for {grace} more, "
                f"which is above --max-termination-grace ({limit})"
            )
            return Objection(Once.TERMINATION_GRACE, "TerminationGraceTooLong", message, None)
        if case.from_grace and (wait := self.budget.wait(case.verdict.namespace, asyncio.get_running_loop().time())):
            message = f"the namespace has reached --max-failures-per-minute ({self.budget.limit})"
            return Objection(Once.FAILURE_RATE, "FailureRateLimited", message, wait)
        return None

    async def check_node(self, case: _core.Case) -> Objection | None:
        if not (case.from_grace and case.node) or await self._is_ready(case.node):
            return None
        message = f"node {case.node} is not Ready, so the pod's status may be stale"
        return Objection(Once.NODE_NOT_READY, "NodeNotReady", message, _NOT_READY_IS_FRESH_FOR)

    async def _is_ready(self, node: str) -> bool:
        clock = asyncio.get_running_loop().time
        ready, fresh_until = self._nodes.get(node, (False, 0.0))
        if clock() >= fresh_until:
            await self._bucket.take()
            ready, now = await self._read(node), clock()
            self._nodes = {name: known for name, known in self._nodes.items() if known[1] > now}
            self._nodes[node] = (ready, now + (_READY_IS_FRESH_FOR if ready else _NOT_READY_IS_FRESH_FOR))
        return ready

    async def _read(self, name: str) -> bool:
        try:
            node = await self._client.call("get", Route("nodes", name=name))
        except ApiError as error:
            if error.status == 404:
                return False
            if error.status != 403:
                raise
            # Asked again each time, so that one refusal from a starting server does not end the guard.
            if self._may_read_nodes:
                self._may_read_nodes = False
                log.warning("may not get nodes, so verdicts from a grace skip the check that the node is Ready")
            return True
        conditions = node.get("status", {}).get("conditions") or []
        return any((condition.get("type"), condition.get("status")) == ("Ready", "True") for condition in conditions)
