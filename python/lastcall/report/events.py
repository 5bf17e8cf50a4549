"""Kubernetes Events about a pod and its Job."""

import hashlib
import socket
import time
from typing import Any

from lastcall import _core
from lastcall.kube.client import ApiError, Client
from lastcall.kube.routes import Route
from lastcall.runtime.clock import micro_timestamp

_CONTROLLER = "lastcall"
_NOTE_BYTES = 1024
_INSTANCE = socket.gethostname()[:128]

Event = dict[str, Any]


def about_verdict(case: _core.Case) -> list[Event]:
    verdict = case.verdict
    kind = "Warning" if verdict.verdict == "failed" else "Normal"
    action = "Observe" if case.recorded_at is None else "Finish"
    return _pair(case, kind, action, verdict.reason or "", verdict.message or "")


def about_warning(case: _core.Case, reason: str, message: str) -> list[Event]:
    return _pair(case, "Warning", "Warn", reason, message)


def _pair(case: _core.Case, kind: str, action: str, reason: str, message: str) -> list[Event]:
    namespace, name = case.verdict.namespace, case.verdict.name

    def event(regarding: dict[str, str], note: str) -> Event:
        # The same name from every replica, so that the API server turns a repeat away.
        digest = hashlib.sha256(f"{case.uid} {regarding['kind']} {reason}".encode()).hexdigest()[:16]
        return {
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": f"{regarding['name'][:200].rstrip('.-')}.{digest}", "namespace": namespace},
            "eventTime": micro_timestamp(time.time()),
            "reportingController": _CONTROLLER,
            "reportingInstance": _INSTANCE,
            "type": kind,
            "action": action,
            "reason": reason,
            "regarding": regarding,
            "note": _fit(_core.inert(note)),
        }

    pod = {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": case.uid}
    events = [event(pod, message)]
    if case.owner and case.owner[:2] == ("batch/v1", "Job"):
        job = {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "namespace": namespace,
            "name": case.owner[2],
            "uid": case.owner[3],
        }
        events.append({**event(job, f"Pod {name}: {message}"), "related": pod})
    return events


def _fit(note: str) -> str:
    """Drops the middle: a message ends with the command that shows more."""
    data, half = note.encode(), _NOTE_BYTES // 2 - 3
    if len(data) <= _NOTE_BYTES:
        return note
    return f"{data[:half].decode(errors='ignore')} ... {data[-half:].decode(errors='ignore')}"


async def create(client: Client, event: Event) -> None:
    try:
        await client.fetch("create", Route("events", event["metadata"]["namespace"]), event)
    except ApiError as error:
        if error.status != 409:
            raise


async def latest_warning(client: Client, case: _core.Case) -> str | None:
    """What the kubelet or the scheduler last complained of, such as a failed mount."""
    query = {"fieldSelector": f"regarding.uid={case.uid},type=Warning", "limit": "100"}
    try:
        found = await client.call("list", Route("events", case.verdict.namespace), query=query)
    except ApiError:
        return None

    def last_seen(event: Event) -> str:
        series = event.get("series") or {}
        return series.get("lastObservedTime") or event.get("deprecatedLastTimestamp") or event.get("eventTime") or ""

    others = [event for event in found.get("items") or [] if event.get("reportingController") != _CONTROLLER]
    latest = max(others, key=last_seen, default=None)
    return f"{latest.get('reason')}: {latest.get('note')}" if latest else None
