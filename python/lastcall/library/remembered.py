"""What a wait makes of incidents. A tenant can edit one, so none is ever taken for a success."""

import contextlib
import math
from dataclasses import replace
from datetime import UTC, datetime

from lastcall.errors import LastcallError
from lastcall.kube.client import Client
from lastcall.library.effective_policy import EffectivePolicy
from lastcall.library.incident import Incident
from lastcall.library.live import list_incidents
from lastcall.library.look import Look, Query
from lastcall.library.outcome import Failure, WaitResult
from lastcall.library.past import Past, about
from lastcall.library.target import Target


class Remembered:
    """Lists a namespace's incidents once, if they are asked for."""

    def __init__(self, client: Client, namespace: str, effective: EffectivePolicy) -> None:
        self._client = client
        self._namespace = namespace
        self._effective = effective
        self._incidents: list[Incident] | None = None

    async def in_place_of(self, target: Target, absence: LastcallError) -> WaitResult:
        """For work that is gone. Raises unless its last incident saw it fail."""
        it = await self._latest(target, None)
        if it is None:
            raise absence
        is_the_pod = (
            target.engine is None and it.verdict and (it.verdict.pod, it.verdict.verdict) == (target.name, "failed")
        )
        has_failed = it.run == str(target) and it.outcome in ("failed", "deleted")
        if not (has_failed or (is_the_pod and it.ending != "wouldEnd")):
            raise LastcallError(f"{absence}. {_story(it)}")
        reason = it.verdict.reason if _failures(it) and it.verdict and it.outcome != "deleted" else None
        reason = reason or ("Deleted" if it.outcome == "deleted" else it.finding)
        kind = target.engine.kind if target.engine else "Pod"
        return WaitResult(
            "failed", reason, f"It is gone. {_story(it)}", self._namespace, kind, target.name, _failures(it)
        )

    async def added_to(self, result: WaitResult, target: Target, uid: str) -> WaitResult:
        """For a failure whose pods are gone, or were only cut short."""
        is_explained = any(it.reason not in ("Disrupted", "DeadlineExceeded") for it in result.failures)
        if result.outcome != "failed" or is_explained or not (it := await self._latest(target, uid)):
            return result
        if (it.afterwards or it.ending) == "recovered":
            return result
        return replace(
            result, message=f"{result.message} {_story(it)}".lstrip(), failures=result.failures or _failures(it)
        )

    async def _latest(self, target: Target, uid: str | None) -> Incident | None:
        if self._incidents is None:
            look = Look(Query(), self._effective, datetime.now(UTC))
            with contextlib.suppress(LastcallError):
                await list_incidents(look, self._client, [self._namespace])
            self._incidents = Past.of(look, math.inf).incidents
        return next(iter(about(target, self._incidents, uid)), None)


def _story(it: Incident) -> str:
    return f"Its incident of {it.since:%Y-%m-%d %H:%M} UTC was {it.finding}: {it.cause.rstrip('.')}. {it.how_it_ended}"


def _failures(incident: Incident) -> list[Failure]:
    it = incident.verdict
    if it is None or it.verdict != "failed" or incident.ending == "wouldEnd":
        return []
    return [Failure(it.pod, it.container, it.exit_code, it.retryable, it.reason)]
