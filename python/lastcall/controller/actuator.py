"""The one place that changes a pod. Every write goes to `pods/status`."""

import time
from typing import Any

from lastcall import _core
from lastcall.kube.client import PROTOBUF, Client
from lastcall.kube.routes import Route
from lastcall.runtime.clock import timestamp
from lastcall.telemetry import log, metrics

_PHASES = {"succeeded": "Succeeded", "failed": "Failed"}


class Actuator:
    def __init__(self, client: Client, *, dry_run: bool, webhooks: bool) -> None:
        self.dry_run = dry_run
        self._client = client
        self._webhooks = webhooks

    async def finish(self, case: _core.Case) -> None:
        """Takes the case's step. Fails with 409 if the pod is no longer exactly the one that was judged."""
        if not self.dry_run:
            await self._patch(case, finishing_patch(case, time.time(), owes_webhooks=self._webhooks))
        self._account(case)

    async def mark_reported(self, case: _core.Case, complete: bool, receivers: str) -> None:
        """Only a condition: after a phase write, a new annotation could make the kubelet forget the verdict."""
        reason = "Delivered" if complete else "Pending"
        condition = _condition("Reported", complete, reason, receivers, time.time())
        if not self.dry_run:
            await self._patch(case, {"metadata": {"uid": case.uid}, "status": {"conditions": [condition]}})

    async def _patch(self, case: _core.Case, patch: dict[str, Any]) -> None:
        route = Route("pods/status", case.verdict.namespace, case.verdict.name)
        await self._client.fetch("patch", route, patch, accept=PROTOBUF)

    def _account(self, case: _core.Case) -> None:
        verdict = case.verdict
        if self.dry_run:
            what = "would finish pod"
        elif case.step == "repair":
            what = "wrote the phase again, as the kubelet had put it back"
            metrics.REPAIRS.inc()
        elif case.step == "fallback":
            what = "wrote the phase, as signals did not end the pod"
            metrics.FALLBACKS.inc()
        else:
            what = "finished pod"
            metrics.FINISH_DELAY.observe(max(0.0, time.time() - case.since))
        first = case.recorded_at is None
        if first:
            metrics.FINISHES.labels(verdict.reason, case.step, str(self.dry_run).lower()).inc()
        log.info(
            what,
            pod=f"{verdict.namespace}/{verdict.name}",
            verdict=verdict.verdict,
            reason=verdict.reason,
            by=case.step if first else None,
            message=verdict.message if first else None,
        )


def finishing_patch(case: _core.Case, now: float, *, owes_webhooks: bool) -> dict[str, Any]:
    verdict, conditions = case.verdict, []
    reason, message = verdict.reason or "", verdict.message or ""
    if case.recorded_at is None:
        conditions.append(_condition("Finished", True, reason, message, now))
        if verdict.retryable:
            conditions.append(_condition("Retryable", True, reason, "", now))
        if case.unrecoverable:
            conditions.append(_condition("Unrecoverable", True, reason, "", now))
        if owes_webhooks:
            conditions.append(_condition("Reported", False, "Pending", "", now))
    if case.step == "signal":
        conditions.append(_condition("Signalled", True, "Requested", "", now))
    elif case.step == "fallback":
        conditions.append(_condition("Signalled", False, "FinishedByPhase", "", now))

    status: dict[str, Any] = {"conditions": conditions} if conditions else {}
    if case.step != "signal":
        status["phase"] = _PHASES[verdict.verdict]
    # The kubelet overlooks a change of status alone. The annotation differs on every write, and wakes it.
    key, record = case.record(case.recorded_at or now)
    metadata = {"uid": case.uid, "resourceVersion": case.resource_version, "annotations": {key: record}}
    return {"metadata": metadata, "status": status}


def _condition(name: str, holds: bool, reason: str, message: str, now: float) -> dict[str, str]:
    return {
        "type": f"lastcall/{name}",
        "status": str(holds),
        "reason": reason,
        "message": message,
        "lastTransitionTime": timestamp(now),
    }
