"""Kubernetes Events about a pod or an owner, and those above it."""

import hashlib
import socket
from typing import Any, NamedTuple

from lastcall import _core
from lastcall.kube.client import ApiError, Client
from lastcall.kube.routes import Route
from lastcall.library.owner import Owner
from lastcall.runtime.clock import micro_timestamp

_CONTROLLER = "lastcall"
_NOTE_BYTES = 1024
_INSTANCE = socket.gethostname()[:128]

Event = dict[str, Any]


class _Occasion(NamedTuple):
    namespace: str
    id: str
    now: float
    kind: str
    action: str
    reason: str

    def events(self, subject: Owner, above: list[Owner], note: str) -> list[Event]:
        related, relayed = {"related": self._reference(subject)}, f"{subject.kind} {subject.name}: {note}"
        return [self._event(subject, note), *(self._event(owner, relayed) | related for owner in above)]

    def _reference(self, thing: Owner) -> dict[str, str]:
        return dict(zip(("apiVersion", "kind", "name", "uid"), thing, strict=True), namespace=self.namespace)

    def _event(self, regarding: Owner, note: str) -> Event:
        # The same name from every replica, so that the API server turns a repeat away.
        digest = hashlib.sha256(f"{self.id} {regarding.kind} {self.reason}".encode()).hexdigest()[:16]
        return {
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": f"{regarding.name[:200].rstrip('.-')}.{digest}", "namespace": self.namespace},
            "eventTime": micro_timestamp(self.now),
            "reportingController": _CONTROLLER,
            "reportingInstance": _INSTANCE,
            "type": self.kind,
            "action": self.action,
            "reason": self.reason,
            "regarding": self._reference(regarding),
            "note": _fit(_core.inert(note)),
        }


def about_verdict(report: _core.Report, now: float) -> list[Event]:
    verdict = report.verdict
    kind = "Warning" if verdict.verdict == "failed" else "Normal"
    action = "Finish" if report.finished_by_lastcall else "Observe"
    about = _Occasion(report.pod.namespace, report.pod.uid, now, kind, action, verdict.reason or "")
    return _of_a_pod(about, report.pod, verdict.message or "")


def about_warning(pod: _core.PodRef, reason: str, message: str, now: float, episode: str) -> list[Event]:
    return _of_a_pod(_Occasion(pod.namespace, episode or pod.uid, now, "Warning", "Warn", reason), pod, message)


def about_an_owner(stalled: _core.Stalled, now: float) -> list[Event]:
    found = stalled.finding
    about = _Occasion(stalled.namespace, stalled.episode, now, "Warning", "Warn", found.name)
    age = _core.format_age(now - found.since.timestamp())
    note = f"The work has been stuck for {age} ({found.name}). {found.message.rstrip('.')}. {found.hint}"
    return about.events(stalled.owner, [*filter(None, [stalled.top])], note)


def about_an_alert(alert: _core.Alert, receiver: str, now: float) -> Event:
    """Whoever leads next finds by this that the receiver has heard."""
    about = _Occasion(alert.namespace, f"{alert.id} {receiver}", now, "Normal", "Notify", "Notified")
    return about.events(alert.owner, [], f"Webhook {receiver} has had lastcall.workload.{alert.news}.")[0]


def _of_a_pod(about: _Occasion, pod: _core.PodRef, note: str) -> list[Event]:
    # A schedule has no use for word of every success.
    above = pod.workloads if about.kind == "Warning" else pod.workloads[:1]
    return about.events(Owner("v1", "Pod", pod.name, pod.uid), above, note)


def _fit(note: str) -> str:
    """Drops the middle: a message ends with the command that shows more."""
    data, half = note.encode(), _NOTE_BYTES // 2 - 3
    if len(data) <= _NOTE_BYTES:
        return note
    return f"{data[:half].decode(errors='ignore')} ... {data[-half:].decode(errors='ignore')}"


async def create(client: Client, event: Event, *, as_a_trial: bool = False) -> bool:
    """False if it is there already."""
    try:
        query = {"dryRun": "All"} if as_a_trial else None
        await client.fetch("create", Route("events", event["metadata"]["namespace"]), event, query=query)
    except ApiError as error:
        if error.status != 409:
            raise
        return False
    return True
