"""Writes the conditions `lastcall/Hung` and `lastcall/HangDetails`, apart from sampling, which must not wait."""

import asyncio
from dataclasses import dataclass, field

from lastcall import _core
from lastcall.kube.cache import Cache
from lastcall.kube.client import PROTOBUF, ApiError, Client
from lastcall.kube.routes import Route
from lastcall.runtime.clock import Clock, timestamp
from lastcall.telemetry import log, metrics

_WRITERS = 4
_WRITE_TIMEOUT = 5.0


@dataclass
class _Write:
    """All that has been found of one pod since its last."""

    pod: _core.PodRef
    hung: dict[str, str] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)


class Statements:
    """A write that fails is not tried again here: the core repeats a statement until it shows on the pod."""

    def __init__(self, cache: Cache, client: Client, clock: Clock, *, writes: bool) -> None:
        self._cache = cache
        self._client = client
        self._writes = writes
        self._unwritten: dict[str, _Write] = {}
        self._has_unwritten = asyncio.Event()
        self._log = log.Throttle(clock)
        for reason in ("Idle", "Silent", "NoProgress", "NotHung"):
            metrics.HANG_STATEMENTS.labels(reason)

    def put(self, statement: _core.Statement, details: str, made_at: float) -> None:
        pod, at = statement.pod, timestamp(made_at)
        if not self._writes:
            if statement.reason and self._cache.store.first_time(pod.uid, "dry run"):
                log.info(
                    "would state that a pod is hung", pod=pod, reason=statement.reason, evidence=statement.evidence
                )
            return
        if statement.kind == "moved" and self._cache.store.is_ending(pod.uid):
            return  # Stacks that were read as it was being stopped would replace those of the hang.
        write, status = self._unwritten.setdefault(pod.uid, _Write(pod)), str(statement.kind != "not hung")
        if statement.kind != "moved":
            write.hung |= {"status": status, "lastProbeTime": at}
        if statement.kind != "still hung":
            write.details |= {"status": status, "message": details}
        if statement.kind in ("hung", "not hung"):
            change = {"reason": statement.reason or "NotHung", "lastTransitionTime": at}
            write.hung |= {**change, "message": statement.evidence}
            write.details |= change
        self._has_unwritten.set()

    async def run(self) -> None:
        while True:
            await self._has_unwritten.wait()
            uids = [*self._unwritten][:_WRITERS]
            await asyncio.gather(*(self._write(self._unwritten.pop(uid)) for uid in uids))
            if not self._unwritten:
                self._has_unwritten.clear()

    async def _write(self, write: _Write) -> None:
        pod, reason = write.pod, write.hung.get("reason")
        if reason != "NotHung" and not self._cache.is_live:
            return  # Its time-out may have been raised meanwhile.

        parts = {"lastcall/Hung": write.hung, "lastcall/HangDetails": write.details}
        conditions = [{"type": name, **fields} for name, fields in parts.items() if fields]
        patch = {"metadata": {"uid": pod.uid}, "status": {"conditions": conditions}}
        route = Route("pods/status", pod.namespace, pod.name)
        try:
            await self._client.fetch("patch", route, patch, accept=PROTOBUF, timeout=_WRITE_TIMEOUT)
        except ApiError as error:
            if error.status != 404:
                self._log.warning("cannot write the condition lastcall/Hung", pod=pod, error=error)
            return
        if reason:
            metrics.HANG_STATEMENTS.labels(reason).inc()
        if reason == "NotHung":
            log.info("pod is no longer hung", pod=pod)
        elif reason:
            log.info("pod is hung", pod=pod, reason=reason, evidence=write.hung["message"])
