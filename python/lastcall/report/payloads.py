"""The bodies of webhook messages."""

import json
from collections.abc import Callable

from lastcall import _core
from lastcall.runtime.clock import timestamp

_SLACK_BLOCK_CHARACTERS = 2900


def cloud_event(report: _core.Report, log_tail: str | None) -> bytes:
    """CloudEvents 1.0, structured. A pod has one final verdict, so its UID is the stable id."""
    verdict = report.verdict
    owner = report.pod.owner and dict(zip(("apiVersion", "kind", "name", "uid"), report.pod.owner, strict=True))
    event = {
        "specversion": "1.0",
        "id": report.pod.uid,
        "source": "lastcall",
        "type": f"lastcall.pod.{verdict.verdict}",
        "subject": str(report.pod),
        "time": timestamp(report.ended_at),
        "datacontenttype": "application/json",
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
            "phase": report.phase,
            "deleted": report.deleted,
            "node": report.node or None,
            "owner": owner,
            "labels": report.labels,
            "logTail": log_tail,
        },
    }
    return json.dumps(event).encode()


def slack(report: _core.Report, log_tail: str | None) -> bytes:
    """Blocks of plain text, which Slack does not parse, and a `text` for the services that imitate it."""
    verdict = report.verdict
    owner = f" of {report.pod.owner[1]} {report.pod.owner[2]}" if report.pod.owner else ""
    title = _core.inert(f"Pod {report.pod}{owner} {verdict.verdict}: {verdict.reason}")
    tail = "\n".join(map(_core.inert, (log_tail or "").splitlines()))
    sections = [
        _escape(part)[-_SLACK_BLOCK_CHARACTERS:] for part in (title, verdict.message or "", tail) if part.strip()
    ]
    # Imitators parse `text` whatever they are told, but not inside a code block.
    fenced = "\n".join(sections).replace("`", "'")
    message = {
        "text": f"```\n{fenced}\n```",
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": part, "emoji": False}} for part in sections
        ],
    }
    return json.dumps(message).encode()


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


FORMATS: dict[str, tuple[str, Callable[[_core.Report, str | None], bytes]]] = {
    "cloudevents": ("application/cloudevents+json", cloud_event),
    "slack": ("application/json", slack),
}
