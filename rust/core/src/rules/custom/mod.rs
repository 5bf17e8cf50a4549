//! The rules of the policy file.

mod conditions;
mod warnings;

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Duration;

pub use warnings::Warnings;

use super::context::RuleContext;
use super::findings::{self, Finding};
use super::first_seen::Symptom;
use super::withheld::quotable;
use super::words::{see_logs, see_pod, short_quote};
use super::{Cause, Outcome, Reason};
use crate::api::pod::Pod;
use crate::policy::file::{Condition, Effect, PolicyFile, Rule, Signs};
use crate::policy::{FindingKind, PodPolicy};
use crate::rules::Facts;
use conditions::{Evidence, Held, Holding};

/// A status dates a container's start, so a watcher that is new to it need not sit through the whole of `for`.
const WATCHED_RUNNING: Duration = Duration::from_secs(60);
/// The gate on every replica needs some warning that a running pod is about to be finished.
const LEAST_WATCHED: Duration = Duration::from_secs(2);

/// A rule whose conditions hold.
#[derive(Clone, Debug)]
pub struct Matched {
    pub rule: Arc<Rule>,
    held: Held,
    /// The built-in one, if the rule asks for a finding.
    finding: Option<Finding>,
}

/// What the rules make of one pod, short of failing it.
#[derive(Clone, Debug, Default)]
pub struct Ruling {
    /// The `wait` rule that keeps later rules and the built-in graces off the pod.
    pub shield: Option<Arc<Rule>>,
    /// The first `warn` rule that has held for long enough.
    pub warning: Option<Matched>,
}

/// The row of the table. Its `warn` and `wait` rules leave their mark on the context.
pub fn first_to_fail(context: &mut RuleContext) -> Option<Cause> {
    let file = context.file.filter(|file| !file.rules.is_empty())?;
    (!context.pod.phase.is_terminal()).then(|| apply(context, file, None))?
}

/// For a pod that an earlier row has settled, and that has yet to end: only a warning of `finding` can apply.
pub fn warn_of(context: &mut RuleContext, finding: &Finding) {
    if let Some(file) =
        context.file.filter(|_| finding.kind == FindingKind::Unfinished && context.ruling.shield.is_none())
    {
        apply(context, file, Some(finding.clone()));
    }
}

fn apply(context: &mut RuleContext, file: &PolicyFile, settled: Option<Finding>) -> Option<Cause> {
    let is_settled = settled.is_some();
    // Work that has succeeded can still be shielded from the grace of an essential sidecar.
    let has_succeeded = !is_settled && context.mains_succeeded().is_some();
    let mut finding = settled.map(Some);
    let mut failure = None;
    let signs = conditions::signs(context).with(Signs::FINDING, true);
    for (rule, needed) in file.rules_for(signs) {
        let asks_for_finding = needed.include(Signs::FINDING);
        if is_settled && !(asks_for_finding && rule.effect == Effect::Warn)
            || has_succeeded && rule.effect != Effect::Wait
        {
            continue;
        }
        if asks_for_finding
            && finding.get_or_insert_with(|| findings::find(context, &Cause::default(), None)).is_none()
            && context.ruling.warning.is_none()
        {
            continue;
        }
        // A scope costs less to test than a message, and more than the other conditions.
        let is_in_scope = LazyCell::new(|| rule.scope.covers(&context.place()) == Some(true));
        if (needed.include(Signs::WAITING) || needed.include(Signs::WARNED)) && !*is_in_scope {
            continue;
        }
        let holding = conditions::test(context, rule, finding.as_ref().and_then(Option::as_ref));
        let Some((holding, held)) = holding.filter(|_| *is_in_scope) else { continue };
        let symptom = Symptom::Rule(rule.id, held.container);
        if holding == Holding::BetweenAttempts && !context.has_seen(symptom) {
            continue;
        }
        // A healthy pod can match a rule on its running time for days, and needs no clock until the end is near.
        let is_distant = is_dated(rule) && !context.has_passed(held.since + rule.lasting - watched(rule));
        if is_distant && rule.effect != Effect::Wait {
            if let Effect::Fail { retryable } = rule.effect
                && held.may_fail
            {
                context.foresee(held.since + rule.lasting, || ran_too_long(rule, held, retryable));
            }
            continue;
        }
        context.symptoms.push(symptom);
        let matched = Matched { rule: rule.clone(), held, finding: finding.clone().flatten() };
        match rule.effect {
            Effect::Wait => {
                context.ruling.shield = Some(matched.rule);
                break;
            }
            Effect::Warn if context.ruling.warning.is_none() && context.has_passed(held.since + rule.lasting) => {
                context.ruling.warning = Some(matched);
            }
            Effect::Fail { retryable } if failure.is_none() && holding == Holding::Holds && held.may_fail => {
                failure = matched.outlasted(context, symptom, retryable);
            }
            Effect::Warn | Effect::Fail { .. } => {}
        }
    }
    failure
}

/// The status alone says since when it has held.
fn is_dated(rule: &Rule) -> bool {
    matches!(*rule.when, [Condition::Running { .. }])
}

/// For how long a watcher has to see it hold.
fn watched(rule: &Rule) -> Duration {
    rule.lasting.clamp(LEAST_WATCHED, if is_dated(rule) { WATCHED_RUNNING } else { Duration::MAX })
}

fn reason(rule: &Rule, retryable: bool) -> Reason {
    Reason::Other { name: rule.name.clone(), outcome: Outcome::Failed, retryable: Some(retryable) }
}

fn ran_too_long(rule: &Arc<Rule>, held: Held, retryable: bool) -> Cause {
    let mut cause = Cause::blaming(held.container.unwrap_or(0), reason(rule, retryable), conditions::has_been_running);
    (cause.from_grace, cause.unrecoverable, cause.rule) = (true, !retryable, Some(rule.clone()));
    cause
}

impl Matched {
    pub fn asks_for_finding(&self) -> bool {
        matches!(self.rule.when.last(), Some(Condition::Finding(_)))
    }

    fn outlasted(self, context: &mut RuleContext, symptom: Symptom, retryable: bool) -> Option<Cause> {
        let (pod, Self { rule, held, .. }) = (context.pod, &self);
        let (what, quote) = self.words(&quotable(pod, context.facts), context.facts, &context.resolved.policy);
        let container = held.container.map(|index| &pod.containers[index]);
        let message = match container.filter(|container| container.has_run()) {
            Some(container) => see_logs(what, &quote, pod, container),
            None => see_pod(what, &quote, pod),
        };
        let mut cause = Cause::worded(reason(rule, retryable), message);
        if let Some(container) = container.filter(|container| !container.is_running()) {
            cause = cause.with_exit(container.latest_exit());
        }
        (cause.container, cause.unrecoverable, cause.rule) = (held.container, !retryable, Some(rule.clone()));
        cause.hang = held.hang;

        let (deadline, watched) = (held.since + rule.lasting, watched(rule));
        if context.now >= deadline && !held.has_recurred_by(deadline) {
            return context.awaiting_proof(cause);
        }
        context.past_grace(deadline - watched, watched, symptom, cause)
    }

    pub fn finding(&self) -> Finding {
        Finding::of_rule(self.rule.name.clone(), self.held.since)
    }

    pub fn message(&self, pod: &Pod, facts: &Facts, policy: &PodPolicy) -> String {
        match self.words(pod, facts, policy) {
            (what, quote) if quote.is_empty() => what + ".",
            (what, quote) => format!("{what}: {quote}"),
        }
    }

    fn words(&self, pod: &Pod, facts: &Facts, policy: &PodPolicy) -> (String, String) {
        match self.finding.as_ref().filter(|_| matches!(self.held.evidence, Evidence::Finding)) {
            Some(finding) => {
                let what = format!("The pod is not moving ({})", finding.kind.name());
                let message = finding.message(pod, facts, policy);
                (what, short_quote(&message))
            }
            None => self.held.words(pod, facts),
        }
    }
}
