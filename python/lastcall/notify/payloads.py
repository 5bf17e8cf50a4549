"""The bodies of webhook messages."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from lastcall import _core
from lastcall.library.incident import Incident
from lastcall.library.owner import Owner
from lastcall.runtime.clock import timestamp

_SLACK_BLOCK_CHARACTERS = 2900
_OF_AN_INCIDENT = ("finding", "since", "until", "ending", "hint", "pods", "culprits", "held", "verdict")

News = _core.Report | _core.Stalled | _core.Alert


class Message(NamedTuple):
    report: News
    cluster: str | None
    source: str
    log_tail: str | None


def source_of(*names: str | None) -> str:
    """The `source` of an installation's CloudEvents."""
    return "/".join(["lastcall", *(quote(name, safe="") for name in names if name)])


def subject(report: News) -> str:
    if isinstance(report, _core.Report):
        return str(report.pod)
    return f"{report.namespace}/{report.owner.kind.lower()}/{report.owner.name}"


def cloud_event(message: Message) -> bytes:
    """CloudEvents 1.0, structured."""
    report, cluster, source, log_tail = message
    if isinstance(report, _core.Report):
        event = _of_a_pod(report, log_tail)
    else:
        event = _of_an_owner(report) if isinstance(report, _core.Stalled) else _of_a_workload(report)
    envelope = {"specversion": "1.0", "source": source, "datacontenttype": "application/json"}
    data = {"cluster": cluster, **event["data"]}
    return json.dumps({**envelope, **event, "subject": subject(report), "data": data}).encode()


def _reference(owner: Owner | None) -> dict[str, str] | None:
    return owner and dict(zip(("apiVersion", "kind", "name", "uid"), owner, strict=True))


def _of_an_owner(stalled: _core.Stalled) -> dict[str, Any]:
    found = stalled.finding
    return {
        "id": stalled.episode,
        "type": "lastcall.workload.stuck",
        "time": timestamp(stalled.seen_at),
        "data": {
            "namespace": stalled.namespace,
            **(_reference(stalled.owner) or {}),
            "owner": _reference(stalled.top),
            "finding": found.name,
            "since": timestamp(found.since.timestamp()),
            "message": found.message,
            "hint": found.hint,
        },
    }


def _of_a_workload(alert: _core.Alert) -> dict[str, Any]:
    incident = Incident.of(alert.incident, alert.at).to_dict() if alert.incident else {}
    return {
        "id": alert.id,
        "type": f"lastcall.workload.{alert.news}",
        "time": timestamp(alert.at),
        "data": {
            "namespace": alert.namespace,
            **(_reference(alert.owner) or {}),
            "owner": _reference(alert.top),
            "labels": alert.labels,
            "reason": alert.reason,
            "message": alert.message,
            **{key: incident.get(key) for key in _OF_AN_INCIDENT},
        },
    }


def _of_a_pod(report: _core.Report, log_tail: str | None) -> dict[str, Any]:
    """A pod has one final verdict, so its UID is the stable id of that."""
    verdict = report.verdict
    since = verdict.since and timestamp(verdict.since.timestamp())
    finding = {"finding": verdict.finding, "since": since, "message": verdict.cause} if report.episode else {}
    return {
        "id": report.episode or report.pod.uid,
        "type": f"lastcall.pod.{'stuck' if report.episode else verdict.verdict}",
        "time": timestamp(report.seen_at if report.episode else report.ended_at),
        "data": {
            "namespace": verdict.namespace,
            "name": verdict.name,
            "uid": report.pod.uid,
            "verdict": verdict.verdict,
            "reason": verdict.reason,
            "container": verdict.container,
            "exitCode": verdict.exit_code,
            "retryable": verdict.retryable,
            "message": verdict.message,
            "finishedByLastcall": report.finished_by_lastcall,
            "phase": verdict.phase,
            "deleted": report.deleted,
            "node": verdict.node,
            "owner": _reference(report.pod.owner),
            "cronJob": report.parent and report.parent.name,
            "labels": report.labels,
            "logTail": log_tail,
            "hint": verdict.hint if report.episode else verdict.rule_hint,
            **finding,
        },
    }


def slack(message: Message) -> bytes:
    """Blocks of plain text, which Slack does not parse, and a `text` for the services that imitate it."""
    report, cluster, _, log_tail = message
    title, *details = _words(report)
    tail = "\n".join(map(_core.inert, (log_tail or "").splitlines()))
    parts = (_core.inert(f"{f'[{cluster}] ' if cluster else ''}{title}"), *details, tail)
    sections = [_escape(part)[-_SLACK_BLOCK_CHARACTERS:] for part in parts if part and part.strip()]
    # Imitators parse `text` whatever they are told, but not inside a code block.
    fenced = "\n".join(sections).replace("`", "'")
    body = {
        "text": f"```\n{fenced}\n```",
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": part, "emoji": False}} for part in sections
        ],
    }
    return json.dumps(body).encode()


def _words(report: News) -> tuple[str | None, ...]:
    """A title, and the details."""
    if not isinstance(report, _core.Report):
        top = f" ({report.top.kind} {report.top.name})" if report.top else ""
        workload = f"{report.owner.kind} {report.namespace}/{report.owner.name}{top}"
        if isinstance(report, _core.Stalled):
            return f"{workload} is stuck: {report.finding.name}", report.finding.message, report.finding.hint
        if report.incident and report.news == "stuck":
            return f"{workload} is stuck: {report.incident.finding}", *report.incident.words
        if report.incident and report.news == "recovered":
            return (f"{workload} is no longer stuck: {report.incident.finding}",)
        return f"{workload} {report.news}: {report.reason}", report.message
    verdict = report.verdict
    owner = f" of {report.pod.owner.kind} {report.pod.owner.name}" if report.pod.owner else ""
    owner += f" ({report.parent.kind} {report.parent.name})" if report.parent else ""
    if report.episode:
        return f"Pod {report.pod}{owner} is stuck: {verdict.finding}", verdict.cause, verdict.hint
    # A verdict's message holds its rule's hint.
    return f"Pod {report.pod}{owner} {verdict.verdict}: {verdict.reason}", verdict.message


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


FORMATS: dict[str, tuple[str, Callable[[Message], bytes]]] = {
    "cloudevents": ("application/cloudevents+json", cloud_event),
    "slack": ("application/json", slack),
}
