"""Asks the API server whether a pod fits on its node beside the pods that are still stopping there."""

import asyncio
import weakref
from dataclasses import dataclass
from typing import NamedTuple

from lastcall import _core
from lastcall.errors import InputError
from lastcall.kube.client import PROTOBUF, Client
from lastcall.kube.routes import Route
from lastcall.runtime.clock import Clock

_CONCURRENCY = 8
_ON_ITS_WAY_FOR = 5.0
"""How long an admitted binding may take to show among the node's pods."""


class Binding(NamedTuple):
    node: str
    namespace: str
    pod: str


@dataclass
class _Admitted:
    at: float
    pod: bytes | None = None


class FitCheck:
    """The store has only the pods that opted in, so this reads a node's pods afresh, from the server's own cache."""

    def __init__(self, client: Client, clock: Clock) -> None:
        self._client = client
        self._clock = clock
        self._requests = asyncio.Semaphore(_CONCURRENCY)
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._admitted: dict[Binding, _Admitted] = {}
        """Oldest first."""

    def expect(self, binding: Binding) -> None:
        """Counts the pod against its node from now on."""
        now = self._clock.steady()
        while self._admitted and self._admitted[oldest := next(iter(self._admitted))].at < now - _ON_ITS_WAY_FOR:
            del self._admitted[oldest]
        self._admitted.setdefault(binding, _Admitted(now))

    async def lack(self, binding: Binding) -> str | None:
        """What there is too little of, if anything. One binding of a node is checked at a time."""
        async with self._turns.setdefault(binding.node, asyncio.Lock()):
            node, pods = await asyncio.gather(
                self._read("get", Route("nodes", name=binding.node)),
                self._read("list", Route("pods"), f"spec.nodeName={binding.node}"),
            )
            room = _core.Room(node, pods, self._clock.wall())
            if not room.has_teardown:
                return None
            pod = await self._pod(binding)
            since = self._clock.steady() - _ON_ITS_WAY_FOR
            for other, admitted in list(self._admitted.items()):
                if other.node == binding.node and other != binding and admitted.at >= since:
                    admitted.pod = admitted.pod or await self._pod(other)
                    room.expect(admitted.pod)
            return room.admit(pod)

    async def _pod(self, binding: Binding) -> bytes:
        """As a list, which the controller has the right to."""
        return await self._read("list", Route("pods", binding.namespace), f"metadata.name={binding.pod}")

    async def _read(self, verb: str, route: Route, fields: str | None = None) -> bytes:
        if fields and any(special in fields.partition("=")[2] for special in ",=\\"):
            raise InputError(f"{fields!r} does not hold a valid name")
        async with self._requests:
            query = {"fieldSelector": fields, "resourceVersion": "0"}
            return await self._client.fetch(verb, route, query=query, accept=PROTOBUF)
