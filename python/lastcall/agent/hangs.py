"""Has the core sample this node's pods, and writes what it finds into their condition `lastcall/Hung`."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from lastcall import _core
from lastcall.kube.cache import Cache
from lastcall.kube.client import PROTOBUF, ApiError, Client
from lastcall.kube.routes import Route
from lastcall.runtime.clock import Clock, timestamp
from lastcall.runtime.pacing import sleep_or_wake
from lastcall.telemetry import log, metrics

_WRITERS = 4
_WRITE_TIMEOUT = 5.0
_SHORTEST_PAUSE = 0.05


@dataclass(frozen=True)
class HangSettings:
    pod_logs_root: Path
    cgroup_root: Path


class HangWatch:
    """A write that fails is not tried again here: the core repeats a statement until it shows on the pod."""

    def __init__(self, detector: _core.Detector, cache: Cache, client: Client, clock: Clock, *, dry_run: bool) -> None:
        self._detector = detector
        self._cache = cache
        self._client = client
        self._clock = clock
        self._dry_run = dry_run
        self._unwritten: dict[str, tuple[_core.Statement, float]] = {}
        """By UID, the latest for each pod, and when it was made."""
        self._has_unwritten = asyncio.Event()
        self._log = log.Throttle(clock)
        for reason in ("Idle", "Silent", "NoProgress", "NotHung"):
            metrics.HANG_STATEMENTS.labels(reason)

    async def sample(self) -> None:
        await self._cache.synced.wait()
        changed = self._cache.changes()
        while True:
            wall, steady = self._clock.now()
            targets = self._cache.store.hang_targets(wall)
            statements, pause = await asyncio.to_thread(self._detector.sample, targets, steady)
            metrics.HANG_SAMPLED.set(len(targets))
            metrics.HANG_SAMPLING.inc(self._clock.steady() - steady)
            for statement in statements:
                self._unwritten[statement.pod.uid] = statement, wall
                self._has_unwritten.set()
            await asyncio.sleep(_SHORTEST_PAUSE)
            await sleep_or_wake(changed, steady + pause - self._clock.steady())

    async def write(self) -> None:
        """Apart from sampling, which a slow API server must not hold up."""
        while True:
            await self._has_unwritten.wait()
            uids = [*self._unwritten][:_WRITERS]
            await asyncio.gather(*(self._write(*self._unwritten.pop(uid)) for uid in uids))
            if not self._unwritten:
                self._has_unwritten.clear()

    async def _write(self, statement: _core.Statement, made_at: float) -> None:
        pod, is_confirmation = statement.pod, statement.is_hung and not statement.reason
        if self._dry_run:
            if statement.reason and self._cache.store.first_time(pod.uid, "dry run"):
                log.info(
                    "would state that a pod is hung", pod=pod, reason=statement.reason, evidence=statement.evidence
                )
            return
        if statement.is_hung and not self._cache.is_live:
            return  # Its time-out may have been raised meanwhile.

        condition = {"type": "lastcall/Hung", "status": str(statement.is_hung), "lastProbeTime": timestamp(made_at)}
        if not is_confirmation:
            condition |= {"reason": statement.reason or "NotHung", "message": statement.evidence}
            condition["lastTransitionTime"] = timestamp(made_at)
        patch = {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
        route = Route("pods/status", pod.namespace, pod.name)
        try:
            await self._client.fetch("patch", route, patch, accept=PROTOBUF, timeout=_WRITE_TIMEOUT)
        except ApiError as error:
            if error.status != 404:
                self._log.warning("cannot write the condition lastcall/Hung", pod=pod, error=error)
            return
        if not is_confirmation:
            metrics.HANG_STATEMENTS.labels(condition["reason"]).inc()
            what = "pod is hung" if statement.is_hung else "pod is no longer hung"
            log.info(what, pod=pod, reason=statement.reason, evidence=statement.evidence or None)
