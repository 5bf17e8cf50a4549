"""What `lastcall explain` says of CronJobs and Jobs, above the table of their pods."""

from collections.abc import Iterator
from datetime import datetime

from lastcall import _core
from lastcall.cli import terminal
from lastcall.cli.terminal import age, indented
from lastcall.survey.chain import Chain
from lastcall.survey.models import CronJob, Job
from lastcall.survey.schedule import blockage, missed_runs


def render(chain: Chain, now: datetime) -> str:
    lines: list[str] = []
    for cron_job in chain.cron_jobs:
        lines += _cron_job(cron_job, chain.jobs, now)
        lines += [line for job in chain.jobs if cron_job.owns(job) for line in _job(job, now)]
    for job in chain.jobs:
        if not any(cron_job.owns(job) for cron_job in chain.cron_jobs):
            lines += _job(job, now)
    return "\n".join(lines)


def _title(kind: str, thing: CronJob | Job, state: str) -> str:
    return _core.inert(f"{kind} {'/'.join(filter(None, [thing.namespace, thing.name]))}: {state}")


def _cron_job(it: CronJob, jobs: list[Job], now: datetime) -> Iterator[str]:
    facts = [
        f'"{it.schedule}"' + (f" in {it.time_zone}" if it.time_zone else ""),
        f"concurrencyPolicy {it.concurrency_policy or 'Allow'}",
        f"last run {age(now - it.last_scheduled)} ago" if it.last_scheduled else "never run",
    ]
    yield _title("CronJob", it, ", ".join(facts + ["suspended"] * it.suspended))
    if missed := missed_runs(it, now):
        yield from (terminal.style(line, "red") for line in indented(blockage(it, jobs, now) or f"{missed}."))


def _job(it: Job, now: datetime) -> Iterator[str]:
    if it.end:
        state = "complete" if it.end.succeeded else f"failed as {it.end.reason}"
    else:
        state = "suspended" if it.suspended else "not ended"
    yield _title("Job", it, state + (f", {age(now - it.created)} old" if it.created else ""))

    per_index = it.backoff_limit_per_index
    limit = f"backoffLimit {it.backoff_limit}" if per_index is None else f"backoffLimitPerIndex {per_index}"
    deadline = it.active_deadline_seconds
    counts = [
        f"{it.active} active",
        f"{it.succeeded}{'' if it.completions is None else f' of {it.completions}'} succeeded",
        f"{it.failed} failed" + ("" if it.backoff_limit is None and per_index is None else f" ({limit})"),
        *([f"failed indexes {it.failed_indexes}"] if it.failed_indexes else []),
        "no deadline" if deadline is None else f"a deadline of {_core.format_duration(deadline)}",
    ]
    yield from indented(", ".join(counts))
    if it.end and not it.end.succeeded and it.end.message:
        yield from indented(it.end.message)
    if it.finding:
        cause = f"{it.finding.name} for {age(now - it.finding.since)}: {it.finding.message}"
        yield from (terminal.style(line, "red") for line in indented(cause))
        yield from indented(f"Next: {it.finding.hint}")
