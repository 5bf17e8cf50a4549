//! Whether a Job's work is over, and how it ended.
//!
//! A Job speaks for itself, with two exceptions. A sidecar that lives on keeps it from hearing of an outcome; and it
//! takes a pod that was cut off for a success, if the main container exited 0 on SIGTERM.

use std::collections::BTreeSet;

use super::Job;
use crate::api::pod::Phase;
use crate::workload::{Attempt, Ending, FailureAction, Gang};

pub(super) const DEFAULT_BACKOFF_LIMIT: i32 = 6;

pub(super) struct Tally<'t> {
    pub job: &'t Job,
    pub pods: &'t [Attempt],
}

/// What [`Tally::ending`] takes at the least.
pub(super) fn may_have_ended(job: &Job, gangs: &[&Gang]) -> bool {
    let all = |count: fn(&Gang) -> u32| gangs.iter().map(|it| i64::from(count(it))).sum::<i64>();
    let (succeeding, failing) = (all(Gang::succeeding), all(Gang::failing));
    let may_fail_for_good = job.terms.failure_rules.iter().any(|rule| rule.action == FailureAction::FailJob)
        || failing + all(Gang::failed) > job.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT).into();
    job.terms.end.is_some()
        || failing > 0 && may_fail_for_good
        || succeeding > 0 && succeeding + all(Gang::succeeded) >= job.completions.unwrap_or(1).into()
}

impl Tally<'_> {
    pub fn ending(&self) -> Option<Ending> {
        match &self.job.terms.end {
            Some(end) if end.succeeded => Some(self.false_success().unwrap_or_else(|| Ending::success(""))),
            Some(end) => Some(Ending::of_a_failed_owner(end, self.pods)),
            None if self.job.terms.suspended => None,
            None => self.beyond_retrying().or_else(|| self.done_but_for_sidecars()),
        }
    }

    fn false_success(&self) -> Option<Ending> {
        let mut counted = self.pods.iter().filter(|pod| pod.phase == Phase::Succeeded && !pod.is_dropped);
        let why = "The Job is Complete, but only as it took a pod that failed for a success.";
        counted.find_map(|pod| pod.as_the_cause(why)).filter(|_| !self.has_its_completions())
    }

    /// The Job is certain to fail once the failed pods that live on have ended.
    fn beyond_retrying(&self) -> Option<Ending> {
        // Another pod may meet the policy before the Job hears of the failure.
        if self.job.has_success_policy && self.pods.iter().any(|pod| pod.failure().is_none()) {
            return None;
        }
        let is_out_of_retries = self.exceeds_its_limit(|pod| *pod.actions.start());
        let mut lingering = self.failures().filter(|pod| !pod.phase.is_terminal() && !pod.is_recorded);
        let last = lingering.rfind(|pod| match pod.actions.start() {
            FailureAction::FailJob => true,
            FailureAction::Count => is_out_of_retries,
            FailureAction::Ignore | FailureAction::FailIndex => false,
        });
        last?.as_the_cause("The Job will not retry.")
    }

    /// With no pod that lives on, the Job is about to speak.
    fn done_but_for_sidecars(&self) -> Option<Ending> {
        let unended = || self.pods.iter().filter(|pod| !pod.phase.is_terminal());
        let may_fail = self.exceeds_its_limit(|pod| *pod.actions.end())
            || self.failures().any(|pod| *pod.actions.end() == FailureAction::FailJob);
        // A work queue is done only when every worker is.
        let is_anyone_at_work = self.job.completions.is_none()
            && (unended().count() < self.job.active.try_into().unwrap_or(0) || !unended().all(Attempt::has_succeeded));
        (unended().any(Attempt::has_succeeded) && self.has_its_completions() && !may_fail && !is_anyone_at_work)
            .then(|| Ending::success("The work is done, though a pod still runs."))
    }

    /// Those that the Job has counted, or will once they have ended.
    fn failures(&self) -> impl DoubleEndedIterator<Item = &Attempt> {
        self.pods.iter().filter(|pod| pod.failure().is_some() && pod.phase != Phase::Succeeded && !pod.is_dropped)
    }

    /// If it takes `action` on each failure.
    fn exceeds_its_limit(&self, action: fn(&Attempt) -> FailureAction) -> bool {
        let counted = self.failures().filter(|pod| action(pod) >= FailureAction::Count).count();
        let limit = self.job.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT);
        self.job.backoff_limit_per_index.is_none() && counted > limit.try_into().unwrap_or(0)
    }

    /// The Job's own count is not added: its watch and the pods' can each be ahead, and a pod would count twice.
    fn has_its_completions(&self) -> bool {
        // The Job runs the work of a Failed pod again, whatever its mains did.
        let done = self.pods.iter().filter(|it| it.has_succeeded() && it.phase != Phase::Failed && !it.is_dropped);
        let due = done.filter(|it| it.rank.is_none_or(|rank| self.job.terms.has_rank(rank)));
        let distinct: BTreeSet<_> = due.map(|it| it.rank.ok_or(&it.pod)).collect();
        distinct.len() >= self.job.completions.unwrap_or(1).max(1).try_into().unwrap_or(usize::MAX)
    }
}
