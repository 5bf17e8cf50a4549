//! What the reading commands are told of a pod.

use super::caution::caution;
use super::guard::foreseen_guard;
use crate::api::pod::{Phase, Pod};
use crate::policy::{FindingKind, Policy};
use crate::rules::failure_policy::possible_actions;
use crate::rules::findings::Finding;
use crate::rules::{Facts, Judgement, Outcome, Reason, Verdict, is_hopeless};
use crate::text::excerpt;
use crate::time::Time;
use crate::workload::{Attempt, Ending, is_uncounted, rank_of};

/// With what a controller would run into.
pub fn verdict(pod: &Pod, facts: &Facts, judgement: &Judgement, policy: &Policy, now: Time) -> Box<Verdict> {
    let mut verdict = Box::new(judgement.verdict(pod, facts));
    quote_finding(&mut verdict);
    verdict.guard = foreseen_guard(pod, facts, judgement, now).map(|guard| guard.name());
    verdict.caution = caution(pod, facts, judgement, policy);
    let may_fail = verdict.finding.is_some() || judgement.final_cause().outcome() == Outcome::Failed;
    verdict.sequel =
        Some(judgement.sequel).filter(|it| may_fail && !it.is_empty() && !pod.phase.is_terminal()).map(Into::into);
    verdict
}

/// Adds the finding's message to the verdict's, where that does not tell of the same thing.
fn quote_finding(verdict: &mut Verdict) {
    if let Some((message, found)) = verdict.message.as_mut().zip(verdict.finding.as_ref()) {
        let is_told = match found.kind {
            FindingKind::Unfinished => true,
            FindingKind::Image | FindingKind::Start => verdict.reason.is_some() || verdict.upcoming.is_some(),
            FindingKind::Hung | FindingKind::Idle | FindingKind::GpuIdle | FindingKind::Rule(_) => {
                verdict.reason.is_some()
            }
            _ => false,
        };
        if !is_told && !message.contains(found.message.trim_end_matches('.')) {
            *message = format!("{}. {message}", found.message.trim_end_matches('.'));
        }
    }
}

/// How the pod's own work has ended, once that is certain.
pub fn ending(pod: &Pod, facts: &Facts, judgement: &Judgement) -> Option<Ending> {
    let (cause, message) = (&judgement.cause, || judgement.verdict(pod, facts).message.unwrap_or_default());
    let reason = cause.reason.as_ref()?;
    match (reason.outcome(), pod.phase) {
        (Outcome::Succeeded, _) => (!judgement.is_draining).then(|| Ending::success(message())),
        // A problem that has outlasted its grace can still clear, until something ends the pod.
        (Outcome::Failed, phase) if cause.from_grace && !phase.is_terminal() => None,
        _ if reason.outcome() == Outcome::Failed || *reason == Reason::JobEnded => {
            Some(Ending::failure(reason.name(), message()))
        }
        (_, Phase::Succeeded) if !pod.meta.deletion_grace().is_zero() => {
            Some(Ending::failure(Reason::Disrupted.name(), "The pod was deleted before it had ended."))
        }
        (_, Phase::Succeeded) => Some(Ending::success("")),
        (_, Phase::Failed) => Some(Ending::failure(Reason::PodFailed.name(), "The pod's phase is Failed.")),
        _ => None,
    }
}

pub fn attempt(pod: &Pod, facts: &Facts, judgement: &Judgement, now: Time) -> Attempt {
    let cause = &judgement.cause;
    let is_trouble = |it: &&Finding| {
        !it.kind.is_before_start() || is_hopeless(pod, it) || judgement.stuck_at(it).is_some_and(|at| at <= now)
    };
    let trouble = judgement.built_in_finding.as_ref().filter(is_trouble);
    let exit = cause.container.filter(|_| cause.exit_code.is_some()).and_then(|index| pod.containers[index].exit());
    Attempt {
        pod: pod.meta.name.to_string(),
        rank: rank_of(pod),
        node: excerpt(&pod.node, 253).into_owned(),
        exited: exit.and_then(|it| it.at).or(cause.record.as_ref().map(|it| it.at)).or_else(|| pod.last_change()),
        exit_code: cause.exit_code,
        phase: pod.phase,
        created: pod.meta.created,
        started: pod.start_time,
        ended: pod.last_change().filter(|_| pod.phase.is_terminal()),
        trouble: trouble
            .and_then(|it| judgement.verdict(pod, facts).about(&it.kind).finding)
            .map(|it| (it.kind.name().into(), it.message)),
        ending: ending(pod, facts, judgement).filter(|_| cause.reason != Some(Reason::JobEnded)),
        is_at_fault: !matches!(cause.reason, Some(Reason::Disrupted | Reason::DeadlineExceeded)),
        is_dropped: !pod.meta.deletion_grace().is_zero() && !is_uncounted(pod)
            || facts.owner.is_some_and(|owner| owner.behaviour.deletion_of(pod).is_some()),
        is_recorded: cause.record.is_some(),
        actions: possible_actions(pod, cause, &facts.terms().failure_rules),
    }
}
