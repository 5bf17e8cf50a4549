"""Reads, watches and conditionally writes one Lease."""

import json
import math
from collections.abc import Callable
from typing import Any

from lastcall.election.machine import Record
from lastcall.kube.client import ApiError, Client
from lastcall.kube.routes import Route

_QUIET = "lastcall/quiet-ms"
_WATCH_SECONDS = 300


class Lease:
    """Remembers the object as last seen, so that a write is conditional on it and keeps others' fields."""

    def __init__(self, client: Client, namespace: str, name: str, on_seen: Callable[[Record | None], None]) -> None:
        self.route = Route("leases", namespace, name)
        self._client = client
        self._on_seen = on_seen
        self._object: dict[str, Any] | None = None
        self._version = -1

    def __str__(self) -> str:
        return f"{self.route.namespace}/{self.route.name}"

    async def read(self, timeout: float) -> None:
        before = self._version
        try:
            found = await self._client.call("get", self.route, timeout=timeout)
        except ApiError as error:
            if error.status != 404:
                raise
            found = None
        # Unless the watch has overtaken it, a read is the truth, even with a lower version.
        if self._version == before or (found and _version(found) > self._version):
            self._see(found, _version(found) if found else before)

    async def watch(self, idle: float) -> None:
        query = {
            "watch": "true",
            "fieldSelector": f"metadata.name={self.route.name}",
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        route = self.route._replace(name=None)
        async with self._client.stream("watch", route, query, idle=idle, timeout=_WATCH_SECONDS + idle) as response:
            while line := await response.content.readline():
                try:
                    event = json.loads(line)
                    kind, found = event["type"], event["object"]
                except (ValueError, KeyError, TypeError):
                    raise ApiError(0, "cannot read an event of the Lease's watch") from None
                if kind == "ERROR":
                    return
                # A watch can lag behind our own write, and must not pass its past off as news.
                if kind != "BOOKMARK" and _version(found) > self._version:
                    self._see(None if kind == "DELETED" else found, _version(found))

    async def write(self, record: Record, timeout: float) -> bool:
        """False if the write was accepted, but the watch has already shown something later."""
        current = self._object or {"metadata": {"name": self.route.name}}
        annotations = {key: value for key, value in _annotations(current).items() if key != _QUIET}
        if record.quiet > 0:
            annotations[_QUIET] = str(math.ceil(record.quiet * 1000))
        body = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            # The UID stops an update from recreating a deleted Lease.
            "metadata": {**current["metadata"], "annotations": annotations, "managedFields": None},
            "spec": {
                **current.get("spec", {}),
                "holderIdentity": record.holder,
                "leaseDurationSeconds": record.duration,
                "leaseTransitions": record.transitions,
                "acquireTime": record.acquired,
                "renewTime": record.renewed,
            },
        }
        verb, route = ("update", self.route) if self._object else ("create", self.route._replace(name=None))
        before = self._version
        written = await self._client.call(verb, route, body, timeout=timeout)
        if self._version != before and self._version > _version(written):
            return False
        self._object, self._version = written, _version(written)
        return True

    def _see(self, found: dict[str, Any] | None, version: int) -> None:
        self._object, self._version = found, version
        self._on_seen(None if found is None else to_record(found))


def _version(lease: dict[str, Any]) -> int:
    """Where versions are not numbers the watch is never believed, and polling does its work."""
    version = lease.get("metadata", {}).get("resourceVersion", "")
    return int(version) if version.isdecimal() else -1


def _annotations(lease: dict[str, Any]) -> dict[str, str]:
    return lease.get("metadata", {}).get("annotations") or {}


def to_record(lease: dict[str, Any]) -> Record:
    spec, quiet = lease.get("spec") or {}, _annotations(lease).get(_QUIET, "")[:12]
    return Record(
        holder=spec.get("holderIdentity") or "",
        duration=spec.get("leaseDurationSeconds") or 0,
        transitions=spec.get("leaseTransitions") or 0,
        acquired=spec.get("acquireTime"),
        renewed=spec.get("renewTime"),
        quiet=int(quiet) / 1000 if quiet.isdecimal() else 0.0,
    )
