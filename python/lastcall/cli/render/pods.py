"""The table of `lastcall explain`: stuck pods first, each with its cause and the next step beneath."""

from collections import Counter
from datetime import datetime
from math import ceil

from lastcall import _core
from lastcall._core import Verdict
from lastcall.cli.render import terminal
from lastcall.cli.render.table import align
from lastcall.cli.render.terminal import age, count, indented
from lastcall.kube.selection import Selection
from lastcall.library.effective_policy import EffectivePolicy

_COLOURS = {"succeeded": "green", "failed": "red", "ignored": "yellow"}
_NOTHING = {
    "ended": "nothing: it has ended",
    "ending": "nothing: the kubelet is ending it",
    "deleting": "nothing: it is being deleted",
    "foreign": "nothing: its engine decides, unless it names its sidecars",
    "recreated": "nothing: its engine would only create it again",
    "misread": "nothing: its engine could take the ending for a success",
    "virtual": "nothing: its virtual kubelet would not stop it",
}
_GUARDS = {
    "NodeNotReady": "its node is not Ready",
    "TerminationGraceTooLong": "its grace period is above max-termination-grace",
    "PodFailurePolicy": "the teardown's exit codes would mislead its Job",
}


def render(pods: list[Verdict], now: datetime, selection: Selection, *, wide: bool, header: bool = True) -> str:
    ordered = sorted(pods, key=_urgency)
    titles = ("NAMESPACE", "POD", "VERDICT", "REASON", *(("FINDING", "OWNER", "NODE") * wide), "LASTCALL WOULD")
    top, *body = align([titles, *(_row(pod, now, selection, wide=wide) for pod in ordered)])
    lines = ["".join(top)] * header
    cautioned = set()
    for pod, cells in zip(ordered, body, strict=True):
        cells[2] = terminal.style(cells[2], _COLOURS.get(pod.verdict))
        cells[3] = terminal.style(cells[3], "red" if _is_stuck(pod, now) else None)
        lines.append("".join(cells))
        if cause := _cause(pod):
            lines += [terminal.style(line, dim=True) for line in indented(cause)]
        # Of two findings, the cause of a verdict goes with the built-in one, and any other with the rule's.
        findings = pod.findings if pod.verdict == "active" else pod.findings[::-1]
        hint = (pod.rule_hint or findings[0].hint) if len(findings) > 1 else pod.hint
        is_told = hint and hint in (cause or "")
        if hint and not is_told and (pod.finding != "Unfinished" or pod.hold or pod.guard or _is_stuck(pod, now)):
            lines += indented(f"Next: {hint}")
        for also in findings[1:]:
            told = f"Also {also.name} for {age(now - also.since)}: {also.message}"
            lines += [*(terminal.style(line, dim=True) for line in indented(told)), *indented(f"Next: {also.hint}")]
        if pod.after_failure:
            lines += [terminal.style(line, dim=True) for line in indented(f"If it fails: {pod.after_failure}")]
        if pod.profile or pod.rule:
            lines += [terminal.style(line, dim=True) for line in indented(_policy(pod))]
        if pod.caution and pod.owner not in cautioned:
            cautioned.add(pod.owner)
            lines += [terminal.style(line, "yellow") for line in indented(f"Caution: {pod.caution}")]
    return "\n".join(lines)


def summary(pods: list[Verdict], now: datetime, effective: EffectivePolicy) -> str:
    failures_a_minute = effective.policy.failures_a_minute
    counts = ", ".join(f"{number} {name}" for name, number in sorted(Counter(it.verdict for it in pods).items()))
    stuck = sum(_is_stuck(pod, now) for pod in pods)
    due = [pod for pod in pods if pod.action == "finish" and not pod.guard]
    unlabelled = sum(not pod.opted_in for pod in due)
    text = f"{count(len(pods), 'pod')}: {counts}. {f'{stuck} stuck. ' * bool(stuck)}{len(due)} to finish now"
    dry = sum(pod.opted_in and pod.dry_run for pod in due)
    buts = [f"{unlabelled} not opted in"] * bool(unlabelled) + [f"{dry} in a dry run"] * bool(dry)
    text += f", but {' and '.join(buts)}." if buts else "."
    text += f" Judged as {effective.installation} does." if effective.installation else ""
    if max(Counter(pod.namespace for pod in due if pod.may_clear).values(), default=0) > failures_a_minute:
        text += (
            f" A guard lets only {failures_a_minute} a minute in one namespace be failed for a grace, a rule or a hang."
        )
    return text


def _row(pod: Verdict, now: datetime, selection: Selection, *, wide: bool) -> list[str]:
    finding = f"{pod.finding} for {age(now - pod.since)}" if pod.since else None
    owner = pod.owner and f"{pod.owner.kind.lower()}/{pod.owner.name}"
    middle = [pod.reason, finding, owner, pod.node] if wide else [pod.reason or finding]
    return [cell or "-" for cell in (pod.namespace, pod.name, pod.verdict, *middle, _outlook(pod, now, selection))]


def _policy(pod: Verdict) -> str:
    parts = [pod.profile and f"profile {pod.profile}", pod.rule and f"rule {pod.rule} ({pod.rule_action})"]
    return f"Policy: {', '.join(filter(None, parts))}"


def _is_stuck(pod: Verdict, now: datetime) -> bool:
    return any(it.stuck_at is not None and it.stuck_at <= now for it in pod.findings)


def _urgency(pod: Verdict) -> tuple[bool, ...]:
    return pod.action != "finish", pod.due is None, pod.finding is None, not _cause(pod)


def _cause(pod: Verdict) -> str | None:
    if pod.reason in ("LongRunning", "OptedOut") or (pod.verdict, pod.hold) == ("succeeded", "ended"):
        return pod.cause
    return pod.cause or pod.message if pod.verdict == "active" else pod.message


def _outlook(pod: Verdict, now: datetime, selection: Selection) -> str:
    if pod.hold in _NOTHING:
        is_moot = pod.verdict == "ignored" or (pod.hold == "foreign" and pod.verdict == "active" and not pod.upcoming)
        return "nothing" if is_moot else _NOTHING[pod.hold]
    if (plan := _plan(pod, now)) is None:
        return f"nothing: the rule {pod.rule} shields it" if pod.rule_action == "wait" else "nothing"
    if pod.guard:
        return f"nothing: {_GUARDS.get(pod.guard, 'a guard holds it')} ({pod.guard})"
    if not selection.covers(pod.namespace):
        return f"{plan}, if it watched this namespace"
    if not pod.opted_in:
        return f"{plan}, if it had the label{'s' * (',' in selection.selector)} {selection.selector}"
    return f"nothing in this dry run; otherwise {plan}" if pod.dry_run else plan


def _plan(pod: Verdict, now: datetime) -> str | None:
    if pod.action == "finish":
        return "finish it now"
    if pod.due is None:
        return f"fail it as {pod.upcoming}, once the kubelet confirms" if pod.upcoming else None
    when = f"in {_core.format_duration(ceil((pod.due - now).total_seconds()))}"
    if pod.hold == "draining":
        return f"finish it {when}, after the drain"
    if pod.upcoming == "Completed":
        return f"finish it {when}" + ", if its sidecar stays up" * (pod.hold != "lost")
    return f"fail it {when}, as {pod.upcoming}"
