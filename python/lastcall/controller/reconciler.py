"""Takes the cases that the stores hand over, and sees each through its guards to the actuator."""

import asyncio
from itertools import islice

from lastcall import _core
from lastcall.controller.actuator import Actuator
from lastcall.controller.guards import Guards, Objection
from lastcall.controller.pods import BATCH, Key, Once, Pods
from lastcall.kube.client import ApiError, FencedError
from lastcall.report.reporter import Reporter
from lastcall.runtime.pacing import Backoff, TokenBucket
from lastcall.runtime.workqueue import WorkQueue
from lastcall.telemetry import log, metrics

_WORKERS = 16
_BACKOFF = Backoff(0.2, 60)
_WARNINGS = {"Misconfigured": Once.MISCONFIGURED, "SlowStart": Once.SLOW_START, "PhaseOverruled": Once.PHASE_OVERRULED}


class Reconciler:
    """Repairs have their own queue and workers, so that they never wait behind a limit."""

    def __init__(self, pods: Pods, guards: Guards, actuator: Actuator, reporter: Reporter, bucket: TokenBucket) -> None:
        self._pods = pods
        self._guards = guards
        self._actuator = actuator
        self._reporter = reporter
        self._bucket = bucket
        self._repairs: WorkQueue[Key] = WorkQueue()
        self._finishes: WorkQueue[Key] = WorkQueue()
        self._failures: dict[Key, int] = {}
        self._stopped = False
        self._writes = 0
        self._quiet = asyncio.Event()
        metrics.QUEUE_DEPTH.labels("repairs").set_function(self._repairs.__len__)
        metrics.QUEUE_DEPTH.labels("finishes").set_function(self._finishes.__len__)

    async def run(self) -> None:
        self._pods.on_cases = self._dispatch
        async with asyncio.TaskGroup() as workers:
            for queue in (self._repairs, self._finishes):
                for _ in range(_WORKERS):
                    workers.create_task(self._work(queue))
            backlog = self._pods.backlog()
            while cases := list(islice(backlog, BATCH)):
                self._dispatch(cases)
                await asyncio.sleep(0)

    async def stop(self) -> None:
        """Starts nothing more, and waits for the writes that are under way."""
        self._stopped = True
        if self._writes:
            await self._quiet.wait()

    def _dispatch(self, cases: list[_core.Case]) -> None:
        for case in cases:
            key = Key.of(case)
            if case.step:
                (self._repairs if case.step == "repair" else self._finishes).add(key)
            if case.report and self._pods.first_time(key, Once.REPORT):
                self._reporter.announce(case)
            if case.warning and self._pods.first_time(key, _WARNINGS[case.warning]):
                self._reporter.warn_of(case)

    async def _work(self, queue: WorkQueue[Key]) -> None:
        while True:
            key = await queue.take()
            try:
                again_after = await self._reconcile(key, repairing=queue is self._repairs)
                self._failures.pop(key, None)
            except Exception as error:  # One odd pod never stops the others.
                again_after = self._after_failure(key, error)
            queue.done(key, again_after)

    async def _reconcile(self, key: Key, *, repairing: bool) -> float | None:
        """Acts on the pod's present state. Returns how long to wait before another look, if one is needed."""
        case = self._pods.case(key)
        if case is None or case.step is None or (case.step == "repair") != repairing:
            return None
        if not repairing:
            objection = self._guards.check(case)
            if not objection:
                await self._bucket.take()
                objection = await self._guards.check_node(case)
            # Those may have waited, while the pod changed and other workers spent the budget.
            judged, case = case, self._pods.case(key)
            if case is None or (case.step, case.from_grace, case.node) != (judged.step, judged.from_grace, judged.node):
                return 0.0
            if objection := objection or self._guards.check(case):
                return self._hold_back(case, objection)
        if not self._stopped and (not self._actuator.dry_run or self._pods.first_time(key, Once.DRY_RUN)):
            await self._write(case)
        return None

    async def _write(self, case: _core.Case) -> None:
        if case.from_grace:
            self._guards.budget.spend(case.verdict.namespace, asyncio.get_running_loop().time())
        self._writes += 1
        try:
            await self._actuator.finish(case)
        except ApiError as error:
            # A write with no clear refusal may have landed, and so stays counted.
            if case.from_grace and 400 <= error.status < 500:
                self._guards.budget.refund(case.verdict.namespace)
            if error.status != 404:
                raise
        finally:
            self._writes -= 1
            if self._stopped and not self._writes:
                self._quiet.set()

    def _hold_back(self, case: _core.Case, objection: Objection) -> float | None:
        key, verdict = Key.of(case), case.verdict
        if self._pods.first_time(key, objection.kind):
            message = f"Not finishing the pod as {verdict.reason}: {objection.message}. {verdict.message}"
            self._reporter.warn(case, objection.reason, message)
        return objection.again_after

    def _after_failure(self, key: Key, error: Exception) -> float:
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        case = self._pods.case(key)
        pod = f"{key.namespace}/{case.verdict.name if case else key.uid}"
        if not isinstance(error, ApiError):
            log.bug("cannot finish pod", error, pod=pod)
            return _BACKOFF.cap
        # After a 409 the watch brings the newer pod, which is judged again at once. The timer is a net.
        if error.status != 409 and not isinstance(error, FencedError):
            log.warning("cannot finish pod yet", pod=pod, error=error)
        return _BACKOFF.delay(failures, error.retry_after)
