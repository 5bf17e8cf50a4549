//! Kubernetes' own `Job`.

mod ending;
mod stall;

use std::time::Duration;

use super::{Engine, Nature, PodTraits, read, short};
use crate::api::meta::condition_status;
use crate::api::pod::{ConditionKind, Pod};
use crate::time::{earliest, format_duration};
use crate::wire::{Message, Result, Source, fields, lossy};
use crate::workload::{
    Attempt, Behaviour, Deletion, End, Ending, FailureAction, FailureRule, Gang, Line, Stall, Summary, Surroundings,
    Terms, rank_of,
};

pub static ENGINE: Engine = Engine {
    group: "batch",
    versions: &["v1"],
    kind: "Job",
    resource: "jobs",
    names: &["job"],
    nature: Nature::Run,
    owns: &[],
    pods: Some(PodTraits {
        rank_key: "batch.kubernetes.io/job-completion-index",
        owner_label: "batch.kubernetes.io/controller-uid",
        finalizer: "batch.kubernetes.io/job-tracking",
        dead_rank_hint: "If the ranks need each other, they will wait for ever: mend that index, or delete the Job. \
                         If they do not, that would end healthy work, as would maxFailedIndexes: 0.",
    }),
    read: |object| read::<Job>(object, false),
};

#[derive(Debug, Default)]
struct Job {
    terms: Terms,
    selector: String,
    parallelism: Option<i32>,
    completions: Option<i32>,
    backoff_limit: Option<i32>,
    backoff_limit_per_index: Option<i32>,
    allowed_time: Option<Duration>,
    has_success_policy: bool,
    /// By another controller than the built-in one.
    is_managed: bool,
    /// Its pods are gone or done, and it has said so.
    is_finished: bool,
    active: i32,
    terminating: i32,
    succeeded: i32,
    failed: i32,
}

impl<'a> Message<'a> for Job {
    fn read(&mut self, source: &mut impl Source<'a>) -> Result {
        let (terms, mut labels, mut is_indexed) = (&mut self.terms, Vec::new(), false);
        fields!(source {
            2 "spec" => fields!(source {
                1 "parallelism" => self.parallelism = Some(source.int32()?),
                2 "completions" => self.completions = Some(source.int32()?),
                3 "activeDeadlineSeconds" => self.allowed_time = source.int()?.try_into().ok().map(Duration::from_secs),
                4 "selector" => fields!(source {
                    1 "matchLabels" => source.entries(|key, value| labels.push([lossy(key), lossy(value)].join("=")))?,
                })?,
                7 "backoffLimit" => self.backoff_limit = Some(source.int32()?),
                9 "completionMode" => is_indexed = *source.bytes()? == *b"Indexed",
                10 "suspend" => terms.suspended = source.bool()?,
                11 "podFailurePolicy" => fields!(source {
                    1 "rules" => source.repeated(|source| failure_rule(source, &mut terms.failure_rules))?,
                })?,
                12 "backoffLimitPerIndex" => self.backoff_limit_per_index = Some(source.int32()?),
                15 "managedBy" => self.is_managed = *source.bytes()? != *b"kubernetes.io/job-controller",
                16 "successPolicy" => source.skip().map(|()| self.has_success_policy = true)?,
            })?,
            3 "status" => fields!(source {
                1 "conditions" => source.repeated(|source| end(source, &mut terms.end, &mut self.is_finished))?,
                2 "startTime" => terms.started = source.time()?,
                4 "active" => self.active = source.int32()?,
                5 "succeeded" => self.succeeded = source.int32()?,
                6 "failed" => self.failed = source.int32()?,
                10 "failedIndexes" => terms.failed_ranks = short(source)?,
                11 "terminating" => self.terminating = source.int32()?,
            })?,
        })?;
        self.selector = labels.join(",");
        terms.ranks = self.completions.and_then(|completions| completions.try_into().ok());
        terms.ranks_take_turns = is_indexed && Some(self.parallelism.unwrap_or(1)) < self.completions;
        terms.ranks_fail_alone = self.backoff_limit_per_index.is_some();
        terms.deadline = terms.started.filter(|_| !terms.suspended).zip(self.allowed_time).map(|(at, time)| at + time);
        Ok(())
    }
}

fn failure_rule<'a>(source: &mut impl Source<'a>, into: &mut Vec<FailureRule>) -> Result {
    let mut rule = FailureRule::default();
    fields!(source {
        1 "action" => rule.action = match &*source.bytes()? {
            b"Ignore" => FailureAction::Ignore,
            b"FailIndex" => FailureAction::FailIndex,
            b"FailJob" => FailureAction::FailJob,
            _ => FailureAction::Count,
        },
        2 "onExitCodes" => fields!(source {
            1 "containerName" => rule.container = short(source)?,
            2 "operator" => rule.inclusive = Some(*source.bytes()? == *b"In"),
            3 "values" => source.int32s(&mut rule.exit_codes)?,
        })?,
        3 "onPodConditions" => source.repeated(|source| {
            let (mut kind, mut status) = (String::new(), Some(true));
            fields!(source { 1 "type" => kind = short(source)?, 2 "status" => status = condition_status(source)? })?;
            rule.conditions.extend((status == Some(true)).then_some(kind));
            Ok(())
        })?,
    })?;
    into.push(rule);
    Ok(())
}

fn end<'a>(source: &mut impl Source<'a>, known: &mut Option<Box<End>>, is_finished: &mut bool) -> Result {
    let (mut meaning, mut status, mut end) = (None, None, End::default());
    fields!(source {
        1 "type" => meaning = match &*source.bytes()? {
            b"SuccessCriteriaMet" => Some((true, false)),
            b"Complete" => Some((true, true)),
            b"FailureTarget" => Some((false, false)),
            b"Failed" => Some((false, true)),
            _ => None,
        },
        2 "status" => status = condition_status(source)?,
        4 "lastTransitionTime" => end.since = source.time()?,
        5 "reason" => end.reason = short(source)?,
        6 "message" => end.message = short(source)?,
    })?;
    if let Some((succeeded, is_last)) = meaning.filter(|_| status == Some(true)) {
        *is_finished |= is_last;
        let since = earliest(end.since, known.as_ref().and_then(|known| known.since));
        *known =
            Some(Box::new(End { succeeded, since, deletes_pods: !succeeded || end.reason == "SuccessPolicy", ..end }));
    }
    Ok(())
}

impl Behaviour for Job {
    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn selector(&self) -> &str {
        &self.selector
    }

    fn forget_selector(&mut self) {
        self.selector = String::new();
    }

    fn deletion_of(&self, pod: &Pod) -> Option<Deletion> {
        let is_evicted = pod.condition_true(ConditionKind::DisruptionTarget).is_some();
        let asked = pod.meta.deletion_asked().filter(|_| !is_evicted)?;
        let Some(end) = self.terms.end.as_ref().filter(|end| end.deletes_pods && end.since <= Some(asked)) else {
            return rank_of(pod).filter(|rank| !self.terms.has_rank(*rank)).map(|_| Deletion::ScaledDown);
        };
        let has_restarted = pod.containers.iter().any(|container| container.status.restarts > 0);
        match &*end.reason {
            "DeadlineExceeded" => Some(Deletion::Deadline),
            // With one pod at a time and no restarts, it is the deletion that has used up the last retry.
            "BackoffLimitExceeded" => (self.parallelism > Some(1) || has_restarted).then_some(Deletion::Retries),
            _ => Some(Deletion::Ended),
        }
    }

    fn stall(&self, around: &Surroundings) -> Option<Stall> {
        if self.is_managed || self.is_finished {
            None
        } else if self.terms.suspended {
            Stall::admitted_in_vain(around)
        } else {
            self.is_unfinished(around).or_else(|| self.lacks_pods(around)).or_else(|| self.keeps_failing(around))
        }
    }

    fn has_failures(&self) -> bool {
        // It does not count those that a rule ignores.
        (self.failed > 0 || !self.terms.failure_rules.is_empty()) && !self.is_finished
    }

    fn is_finished(&self) -> bool {
        self.is_finished
    }

    fn may_have_ended(&self, gangs: &[&Gang]) -> bool {
        ending::may_have_ended(self, gangs)
    }

    fn ending(&self, attempts: &[Attempt]) -> Option<Ending> {
        ending::Tally { job: self, pods: attempts }.ending()
    }

    fn veto(&self) -> Option<&'static str> {
        let reasons = [
            (self.terms.end.is_some(), "it has ended already"),
            (self.is_managed, "another controller manages it"),
            (self.terms.suspended, "it is suspended"),
        ];
        reasons.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }

    fn describe(&self, around: &Surroundings) -> Summary {
        let state = match &self.terms.end {
            Some(end) if end.succeeded => "complete".into(),
            Some(end) => format!("failed as {}", end.reason),
            None => String::from(if self.terms.suspended { "suspended" } else { "not ended" }),
        };
        let limit = (self.backoff_limit_per_index.map(|limit| format!(" (backoffLimitPerIndex {limit})")))
            .or(self.backoff_limit.map(|limit| format!(" (backoffLimit {limit})")));
        let due = self.completions.map(|completions| format!(" of {completions}"));
        let counts = [
            Some(format!("{} active", self.active)),
            Some(format!("{}{} succeeded", self.succeeded, due.unwrap_or_default())),
            Some(format!("{} failed{}", self.failed, limit.unwrap_or_default())),
            Some(&self.terms.failed_ranks).filter(|it| !it.is_empty()).map(|it| format!("failed indexes {it}")),
            Some(self.allowed_time.map_or("no deadline".into(), |it| format!("a deadline of {}", format_duration(it)))),
        ];
        let counts = counts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let failure = self.terms.end.as_ref().filter(|end| !end.succeeded && !end.message.is_empty());
        let lines = [counts].into_iter().chain(failure.map(|end| end.message.clone()));
        Summary { state: around.with_its_age(state), lines: lines.map(Line::Plain).collect() }
    }
}
