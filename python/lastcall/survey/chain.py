"""From what somebody named down to its pods: CronJob, Job, pod."""

from dataclasses import dataclass
from typing import Self

from lastcall import _core
from lastcall.survey.models import CronJob, Job, Target


@dataclass(frozen=True)
class Chain:
    cron_jobs: list[CronJob]
    jobs: list[Job]
    pods: list[_core.Verdict]
    missing: list[Target]

    @classmethod
    def of(cls, survey: _core.Survey, targets: tuple[Target, ...], namespaces: tuple[str, ...] = ()) -> Self:
        """With no targets: every pod, and the Jobs that have a finding for want of one."""
        pods = survey.take_verdicts()
        jobs = [job for job in Job.all_in(survey) if not namespaces or job.namespace in (*namespaces, "")]
        if not targets:
            return cls([], [job for job in jobs if job.finding], pods, [])

        jobs = [job for job in jobs if ("job", job.name) in targets or ("cronjob", job.cron_job) in targets]
        cron_jobs = [
            it
            for it in CronJob.all_in(survey)
            if any(map(it.owns, jobs))
            or (("cronjob", it.name) in targets and it.namespace in (namespaces or [it.namespace]))
        ]
        known, wanted = {(job.namespace, job.name) for job in jobs}, {job.uid for job in jobs}

        def is_wanted(pod: _core.Verdict) -> bool:
            _, kind, name, uid = pod.owner or ("", "", "", "")
            # A saved pod names its Job even if that was not saved.
            by_name = kind == "Job" and ("job", name) in targets and (pod.namespace, name) not in known
            return ("pod", pod.name) in targets or uid in wanted or by_name

        pods = list(filter(is_wanted, pods))
        found = {("pod", pod.name) for pod in pods} | {("job", pod.owner.name) for pod in pods if pod.owner}
        found |= {("job", job.name) for job in jobs} | {("cronjob", job.cron_job or "") for job in jobs}
        found |= {("cronjob", it.name) for it in cron_jobs}
        return cls(cron_jobs, jobs, pods, [target for target in targets if target not in found])
