//! The rules: a pure function from a pod, the facts around it, a policy and a time to a [`Judgement`].

mod cause;
mod context;
mod custom;
mod drain;
pub mod events;
mod facts;
pub mod fail_job;
pub mod failure_policy;
pub mod findings;
mod finishing;
mod first_seen;
mod grace;
pub mod hang;
mod idleness;
mod membership;
mod problems;
mod proof;
mod queue;
mod reason;
mod record;
mod recorded;
pub mod restart;
pub mod roles;
mod rows;
mod verdict;
mod verdict_json;
mod withheld;
mod words;

pub use cause::Cause;
pub use facts::{Facts, NodeFacts, Setbacks, SignalFacts, Watch};
pub use finishing::{Hold, can_end_by_deadline, frees_quota_too_early};
pub use first_seen::{FirstSeen, Symptom};
pub use idleness::idle_kind_of;
pub use membership::is_hopeless;
pub use reason::{Outcome, Reason};
pub use record::Record;
pub use recorded::{TEARDOWN_MARGIN, is_past_its_deadline};
pub use verdict::{RuleRef, Verdict};
pub use verdict_json::to_json;

use std::sync::Arc;

use crate::api::pod::Pod;
use crate::policy::{ENABLED, FindingKind, Place, PodPolicy, Policy};
use crate::time::{Time, earliest};
use crate::workload::{self, IdleKind, Member, Progress, Tie};
use context::RuleContext;
use custom::{Matched, Ruling};
use findings::Finding;
use roles::Resolved;

#[derive(Clone, Debug)]
pub struct Judgement {
    /// The row of the table that matched.
    pub cause: Cause,
    /// The next row to match if the pod stays as it is, and when. It has no time while it waits for proof.
    pub upcoming: Option<(Option<Time>, Cause)>,
    /// False if all that is upcoming is a time that every replica agrees on, and that is not near.
    pub may_end_soon: bool,
    /// Why the pod is not to be finished now, whatever its verdict.
    pub hold: Option<Hold>,
    /// The mains have succeeded, and the sidecars are still within their time, whoever is to end them.
    pub is_draining: bool,
    pub finding: Option<Finding>,
    /// The same, unless that is a `warn` rule's.
    pub built_in_finding: Option<Finding>,
    /// When the finding changes if nothing else does.
    pub finding_changes: Option<Time>,
    pub policy: PodPolicy,
    pub profile: Option<Arc<str>>,
    pub ruling: Ruling,
    pub progress: Progress,
    /// What its gangs count of it.
    pub member: Member,
    /// What its engine does once it has failed. Empty where there is nothing to tell.
    pub sequel: &'static str,
    pub opted_in: bool,
    /// The default label is all that it lacks.
    pub label_would_opt_in: bool,
    /// The labels of its namespace are not known, and could give it other settings or a shield.
    pub policy_in_doubt: bool,
    /// Its Job is to be failed after it.
    pub fails_job: bool,
    /// For [`FirstSeen::update_judged`].
    pub symptoms: Vec<Symptom>,
    /// Since when the pod has waited, for a node or on one, with nothing of its own running.
    pub waiting_since: Option<Time>,
}

pub fn judge(pod: &Pod, facts: &Facts, policy: &Policy, now: Time) -> Judgement {
    let policy = policy.for_namespace(&pod.meta.namespace);
    let mut resolved = Resolved::new(pod, facts.namespace, policy);
    if let Some(owner) = facts.owner.filter(|_| resolved.complaint.is_none() && !pod.phase.is_terminal()) {
        resolved.complaint = roles::misplaced(pod, owner);
    }
    let mut context = RuleContext::new(pod, facts, &resolved, policy, now);
    let (cause, hold, waiting_since) = if let Some(mut cause) = rows::preliminary(&context) {
        let hold =
            if cause.record.is_some() { recorded::hold(&mut context, &mut cause) } else { finishing::obstacle(pod) };
        (cause, hold, None)
    } else {
        let cause = rows::first_match(&mut context);
        let hold = finishing::hold(&context, &cause);
        (cause, hold, rows::waiting_since(&context))
    };
    let is_draining = cause.outcome() == Outcome::Succeeded
        && match hold {
            Some(Hold::Ended) | None => false,
            Some(Hold::Draining { .. }) => true,
            Some(_) => context.drained_at(&cause).is_some_and(|until| !context.has_passed(until)),
        };
    let built_in_finding = findings::find(&context, &cause, hold);
    if let Some(finding) = &built_in_finding {
        custom::warn_of(&mut context, finding);
    }
    // On a lost node, whatever else a rule has seen is only the last that was heard.
    let is_lost = built_in_finding.as_ref().is_some_and(|finding| finding.kind == FindingKind::NodeLost);
    let warning = context.ruling.warning.as_ref().filter(|warning| !is_lost || warning.asks_for_finding());
    let finding = warning.map(Matched::finding).or_else(|| built_in_finding.clone());
    let fails_job = resolved.policy.fail_job
        && cause.unrecoverable
        && workload::engine_of(pod).is_some()
        && !context.main_has_run();
    let (opted_in, policy_in_doubt) = (policy.opts_in(&context.place()), policy.is_in_doubt(&context.place()));
    let labelled = [(ENABLED.as_bytes().into(), b"true".into())];
    let label_would_opt_in = !opted_in && policy.opts_in(&Place { labels: &labelled, ..context.place() });
    let member = context.as_a_member(&cause, built_in_finding.as_ref());
    let sequel = context.membership.map_or("", |it| it.sequel.1);
    let RuleContext { upcoming, may_end_soon, finding_changes, ruling, progress, symptoms, .. } = context;
    Judgement {
        cause,
        upcoming,
        may_end_soon,
        hold,
        is_draining,
        finding,
        built_in_finding,
        finding_changes: finding_changes.get(),
        policy: resolved.policy,
        profile: resolved.profile,
        ruling,
        progress,
        member,
        sequel,
        opted_in,
        label_would_opt_in,
        policy_in_doubt,
        fails_job,
        symptoms,
        waiting_since,
    }
}

impl Judgement {
    /// The `action`: whether the pod is to be finished now.
    pub fn finish(&self) -> bool {
        self.hold.is_none() && self.cause.outcome().is_final()
    }

    /// The cause that the pod is to be ended with, now or when it falls due.
    pub fn final_cause(&self) -> &Cause {
        self.upcoming.as_ref().filter(|_| !self.cause.outcome().is_final()).map_or(&self.cause, |(_, cause)| cause)
    }

    /// When the answer changes if the pod does not.
    pub fn due(&self) -> Option<Time> {
        let drained = match self.hold {
            Some(Hold::Draining { until }) => Some(until),
            _ => None,
        };
        earliest(drained, self.upcoming.as_ref().and_then(|(at, _)| *at))
    }

    /// A `warn` rule's first, and then the built-in one.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let has_both = matches!(self.finding, Some(Finding { kind: FindingKind::Rule(_), .. }));
        self.finding.iter().chain(self.built_in_finding.iter().filter(move |_| has_both))
    }

    /// When one of its findings is old enough for the work to count as stuck.
    pub fn stuck_at(&self, finding: &Finding) -> Option<Time> {
        let finding = Some(finding).filter(|finding| !finding.shows_progress)?;
        // A hang and idleness have outlasted a time-out of their own.
        Some(match &finding.kind {
            FindingKind::Hung => finding.since,
            kind if kind.is_from_signals() => finding.since + self.policy.stuck_after.and(self.policy.idle_timeout)?,
            _ => finding.since + self.policy.stuck_after?,
        })
    }

    /// Whether it could be working, for all that is known: by the agent's statement, or else in spite of `idleness`.
    pub fn may_be_at_work(&self, idleness: Option<IdleKind>) -> bool {
        let Some(kind) = idleness else { return self.progress.may_be_at_work() };
        let could_be_in_it =
            self.progress != Progress::NotRunning && (kind == IdleKind::Idle || self.member.counts_for_gpus);
        could_be_in_it && !self.member.particulars().observed.iter().flat_map(|it| &it.idle).any(|it| it.kind == kind)
    }

    /// Short of a culprit, a hang is the pod's own.
    fn culprit(&self, pod: &Pod, facts: &Facts) -> Option<Box<(String, String)>> {
        let hang = self.built_in_finding.as_ref().filter(|it| it.kind == FindingKind::Hung);
        let was_hung = self.cause.reason == Some(Reason::Hung);
        let was_with_its_gang = self.cause.record.as_ref().is_some_and(|it| it.with_gang);
        let gang = if self.member.tie == Tie::Group { facts.group } else { facts.siblings };
        let recorded = || gang.filter(|_| was_with_its_gang)?.diagnosis.as_ref();
        let diagnosis = hang.and_then(|it| it.diagnosis.as_ref()).or_else(recorded);
        let named = diagnosis.and_then(|it| Some((it.culprits.first()?.clone(), it.container.clone())));
        let own = hang.map_or(self.cause.container.filter(|_| was_hung), |it| it.container);
        named.or_else(|| Some((pod.meta.name.to_string(), pod.containers[own?].name.to_string()))).map(Box::new)
    }

    /// Puts the judgement of `pod` into words.
    pub fn verdict(&self, pod: &Pod, facts: &Facts) -> Verdict {
        let (pod, upcoming) = (&*withheld::quotable(pod, facts), self.upcoming.as_ref().map(|(_, cause)| cause));
        let mut findings = self.findings().map(|finding| Box::new(finding.describe(pod, facts, self)));
        let (finding, second_finding) = (findings.next(), findings.next());
        let message = self.cause.message(pod).or_else(|| upcoming?.message(pod));
        let message =
            message.map(|it| if facts.withholds_output { it } else { withheld::restored(it, pod, &self.cause) });
        let hang = self.built_in_finding.as_ref().filter(|_| self.cause.hang.is_some());
        let message = message.map(|it| if let Some(hang) = hang { hang.diagnosed(it) } else { it });
        let Ruling { shield, warning } = &self.ruling;
        let rules = [
            self.cause.rule.as_ref(),
            warning.as_ref().map(|warning| &warning.rule),
            upcoming.and_then(|cause| cause.rule.as_ref()),
            shield.as_ref(),
        ];
        let recorded_hint = self.cause.record.as_ref().map(|record| &record.hint);
        Verdict {
            namespace: (*pod.meta.namespace).into(),
            name: (*pod.meta.name).into(),
            reason: self.cause.reason.clone(),
            outcome: self.cause.outcome(),
            container: self.cause.container.map(|index| pod.containers[index].name.to_string()),
            exit_code: self.cause.exit_code,
            message: message.or_else(|| Some(finding.as_ref()?.message.clone())),
            finish: self.finish(),
            due: self.due(),
            hold: self.hold,
            upcoming: upcoming.and_then(|cause| cause.reason.clone()),
            finding,
            second_finding,
            culprit: self.culprit(pod, facts),
            profile: self.profile.clone(),
            rule: rules.into_iter().flatten().next().map(|rule| RuleRef::from(&**rule)),
            rule_hint: self
                .cause
                .rule
                .as_ref()
                .map(|rule| &rule.hint)
                .or(recorded_hint)
                .filter(|it| !it.is_empty())
                .cloned(),
            owner: pod.meta.owner.as_ref().map(Into::into),
            node: (*pod.node).into(),
            phase: pod.phase,
            opted_in: self.opted_in,
            dry_run: self.policy.dry_run,
            may_clear: self.cause.from_grace && !pod.phase.is_terminal(),
            is_recorded: self.cause.record.is_some(),
            guard: None,
            caution: None,
            sequel: None,
        }
    }
}
