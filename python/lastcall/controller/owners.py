"""What a write depends on in a pod's owner, read afresh: the store has only opted-in pods, and may be behind."""

import asyncio
from dataclasses import dataclass

from lastcall import _core
from lastcall.controller.actuator import Actuator
from lastcall.kube.client import ApiError, Client
from lastcall.kube.pages import pages
from lastcall.kube.routes import Route
from lastcall.runtime.clock import Clock

_GOOD_FOR_EACH_MEMBER = 0.2
"""About the time that ending one takes. The store's own watch still guards a gang between two reads."""


@dataclass(frozen=True)
class _Read:
    has_work: asyncio.Future[bool]
    good_until: float


class Owners:
    def __init__(self, client: Client, store: _core.Store, actuator: Actuator, clock: Clock) -> None:
        self._client = client
        self._store = store
        self._actuator = actuator
        self._clock = clock
        self._reads: dict[str, _Read] = {}
        """By the gang's ID."""

    async def has_work(self, finish: _core.Finish) -> bool:
        """Whether another pod in the gang of a hung one is at work. Its members share one read."""
        assert finish.hung_with
        now, (gangs, selector) = self._clock.steady(), finish.hung_with
        # The members of one label's group can have different owners, whose other pods have that label too.
        gang = " ".join([finish.idleness or "", *(gangs[:1] if selector else gangs)])
        self._reads = {key: it for key, it in self._reads.items() if now < it.good_until or not it.has_work.done()}
        if gang not in self._reads:
            reading = asyncio.ensure_future(self._read_gang(finish.pod.namespace, gangs, selector, finish.idleness))
            self._reads[gang] = _Read(reading, now + _GOOD_FOR_EACH_MEMBER * finish.gang_size)
        try:
            return await self._reads[gang].has_work
        except ApiError:
            self._reads.pop(gang, None)
            raise

    async def _read_gang(self, namespace: str, gangs: list[str], selector: str, idleness: str | None) -> bool:
        query = {"labelSelector": selector, "fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
        async for page in pages(self._client, Route("pods", namespace), query):
            if self._store.has_work_of(page, gangs, idleness, self._clock.wall()):
                return True
        return False

    async def fail_or_spare(self, finish: _core.Finish) -> bool:
        """For the owner of a pod that could not start. False if it is too early to tell."""
        pod = finish.pod
        assert pod.owner
        assert pod.engine
        route = Route(pod.engine.resource, pod.namespace, pod.owner.name)
        try:
            owner = _core.Object(await self._client.fetch("get", route), pod.engine)
        except ApiError as error:
            if error.status != 404:
                raise
            await self._actuator.spare_job(finish, "it has been deleted")
            return True

        if why := owner.veto(pod.owner.uid):
            await self._actuator.spare_job(finish, why)
        elif (veto := await self._veto_of_pods(finish, owner.selector)) is None:
            await self._actuator.fail_job(finish, route, owner.resource_version)
        elif veto.is_final:
            await self._actuator.spare_job(finish, veto.why)
        else:
            return False
        return True

    async def _veto_of_pods(self, finish: _core.Finish, selector: str) -> _core.Veto | None:
        found = None
        async for page in pages(self._client, Route("pods", finish.pod.namespace), {"labelSelector": selector}):
            found = self._store.veto_among(page, finish.pod.uid, finish.recorded_at, self._clock.wall()) or found
            if found and found.is_final:
                break
        return found
