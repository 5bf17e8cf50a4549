"""The one place that changes a pod or a Job. Every write goes to its `status`."""

import asyncio
from dataclasses import dataclass
from typing import Any, assert_never

from lastcall import _core
from lastcall._core import Action
from lastcall.kube.client import PROTOBUF, ApiError, Client
from lastcall.kube.routes import Route
from lastcall.runtime.clock import Clock, timestamp
from lastcall.telemetry import log, metrics

_PHASES = {"succeeded": "Succeeded", "failed": "Failed"}
_WAITS_FOR_THE_WATCH = (0.05, 0.1, 0.2)


@dataclass(frozen=True)
class _Effect:
    """What an action writes."""

    records: bool
    sets_phase: bool
    signalled: tuple[bool, str] | None
    """The status and reason of `lastcall/Signalled`."""
    logged_as: str


def _effect(action: Action) -> _Effect:
    match action:
        case Action.PHASE:
            return _Effect(True, True, None, "finished pod")
        case Action.SIGNAL:
            return _Effect(True, False, (True, "Requested"), "finished pod")
        case Action.FALLBACK:
            return _Effect(False, True, (False, "FinishedByPhase"), "wrote the phase, as signals did not end the pod")
        case Action.REPAIR:
            return _Effect(False, True, None, "wrote the phase again, as the kubelet had put it back")
        case Action.FAIL_JOB:
            raise ValueError("that write is to the Job")
        case _:
            assert_never(action)


class Actuator:
    def __init__(self, client: Client, store: _core.Store, clock: Clock, *, dry_run: bool, webhooks: bool) -> None:
        self.dry_run = dry_run
        self._client = client
        self._store = store
        self._clock = clock
        self._webhooks = webhooks

    async def finish(self, finish: _core.Finish) -> None:
        """Fails with 409 if the pod is no longer exactly the one that was judged."""
        effect = _effect(finish.action)
        if not self.dry_run:
            # The kubelet overlooks a change of status alone. The annotation differs on every write, and wakes it.
            metadata = {"resourceVersion": finish.resource_version, "annotations": dict([finish.record])}
            await self._patch(finish.pod, metadata, self._status(finish, effect))
        self._account(finish, effect)

    async def fail_job(self, finish: _core.Finish, job: Route, version: str) -> None:
        """The Job controller then fails the Job with this reason. Fails with 409 if the Job has changed."""
        verdict = finish.verdict
        if not self.dry_run:
            condition = self._condition("", True, verdict.reason or "", f"Pod {verdict.name}: {verdict.message}")
            condition |= {"type": "FailureTarget", "lastProbeTime": condition["lastTransitionTime"]}
            patch = {"metadata": {"resourceVersion": version}, "status": {"conditions": [condition]}}
            await self._client.fetch("patch", job._replace(resource="jobs/status"), patch, accept=PROTOBUF)
        what = "would fail the pod's Job" if self.dry_run else "failed the pod's Job"
        log.info(what, pod=finish.pod, job=job.name, reason=verdict.reason)
        await self._close_job_request(finish, "Failed", "")

    async def spare_job(self, finish: _core.Finish, why: str) -> None:
        log.info("sparing the pod's Job", pod=finish.pod, why=why)
        await self._close_job_request(finish, "Spared", f"The Job was left alone, as {why}.")

    async def _close_job_request(self, finish: _core.Finish, result: str, message: str) -> None:
        metrics.JOBS.labels(result.lower(), str(self.dry_run).lower()).inc()
        if not self.dry_run:
            condition = self._condition("FailJob", False, f"Job{result}", message)
            await self._patch(finish.pod, {}, {"conditions": [condition]})

    async def mark_reported(self, pod: _core.PodRef, complete: bool, served: list[str]) -> None:
        """Adds receivers to those that have had the verdict, which may include another installation's.

        Only a condition: after a phase write, a new annotation could make the kubelet forget the verdict.
        """
        for wait in (*_WAITS_FOR_THE_WATCH, None):
            if self.dry_run or (mark := self._store.report_mark(pod.uid)) is None:
                return
            version, listed = mark
            receivers = " ".join(dict.fromkeys([*listed.split(), *served]))
            condition = self._condition("Reported", complete, "Delivered" if complete else "Pending", receivers)
            try:
                await self._patch(pod, {"resourceVersion": version}, {"conditions": [condition]})
                return
            except ApiError as error:
                if error.status != 409 or wait is None:
                    raise
            await asyncio.sleep(wait)

    async def _patch(self, pod: _core.PodRef, metadata: dict[str, Any], status: dict[str, Any]) -> None:
        patch = {"metadata": {"uid": pod.uid, **metadata}, "status": status}
        await self._client.fetch("patch", Route("pods/status", pod.namespace, pod.name), patch, accept=PROTOBUF)

    def _status(self, finish: _core.Finish, effect: _Effect) -> dict[str, Any]:
        verdict, conditions = finish.verdict, []
        reason = verdict.reason or ""
        if effect.records:
            conditions.append(self._condition("Finished", True, reason, verdict.message or ""))
            if verdict.retryable:
                conditions.append(self._condition("Retryable", True, reason))
            if finish.unrecoverable:
                conditions.append(self._condition("Unrecoverable", True, reason))
            if finish.fails_job:
                conditions.append(self._condition("FailJob", True, "Requested"))
            if self._webhooks:
                conditions.append(self._condition("Reported", False, "Pending"))
        if effect.signalled:
            conditions.append(self._condition("Signalled", *effect.signalled))
        status: dict[str, Any] = {"conditions": conditions} if conditions else {}
        if effect.sets_phase:
            status["phase"] = _PHASES[verdict.verdict]
        return status

    def _condition(self, name: str, holds: bool, reason: str, message: str = "") -> dict[str, str]:
        return {
            "type": f"lastcall/{name}",
            "status": str(holds),
            "reason": reason,
            "message": message,
            "lastTransitionTime": timestamp(self._clock.wall()),
        }

    def _account(self, finish: _core.Finish, effect: _Effect) -> None:
        verdict, by = finish.verdict, "phase" if effect.sets_phase else "signal"
        if effect.records:
            metrics.FINISHES.labels(verdict.reason, by, str(self.dry_run).lower()).inc()
        if not self.dry_run:
            if effect.records:
                metrics.FINISH_DELAY.observe(max(0.0, self._clock.wall() - finish.due_since))
            else:
                (metrics.FALLBACKS if effect.signalled else metrics.REPAIRS).inc()
        details = {"by": by, "message": verdict.message} if effect.records else {}
        what = "would finish pod" if self.dry_run else effect.logged_as
        log.info(what, pod=finish.pod, verdict=verdict.verdict, reason=verdict.reason, **details)
