//! Findings: why work is not moving, whether or not lastcall will act. The first that matches wins.
//!
//! As with the table's rows, a finding's test, its message and its hint stand together.

mod ending;
mod gangs;
mod idle;
pub mod owners;
mod running;
mod starting;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::context::RuleContext;
use super::roles::SIDECARS;
use super::words::NAME_BYTES;
use super::{Cause, Facts, Hold, Judgement, Outcome, Reason};
use crate::api::pod::{Container, Pod};
use crate::api::resources::Resources;
use crate::policy::{FindingKind, PodPolicy};
use crate::text::excerpt;
use crate::time::Time;
use crate::workload::stacks::Diagnosis;

/// What a finding's words are drawn from.
struct Grounds<'s> {
    pod: &'s Pod<'s>,
    facts: &'s Facts<'s>,
    policy: &'s PodPolicy,
    /// None while the pod is still being judged.
    judgement: Option<&'s Judgement>,
    /// The one that the finding is about, if any.
    container: &'s Container<'s>,
    remark: &'s str,
}

impl Grounds<'_> {
    /// The annotation that adds `names` to the pod's sidecars.
    fn naming_sidecars(&self, names: &str) -> String {
        match self.pod.meta.annotation(SIDECARS).map(|named| excerpt(named, NAME_BYTES)).filter(|it| !it.is_empty()) {
            Some(others) => format!("{SIDECARS}: {others},{names}"),
            None => format!("{SIDECARS}: {names}"),
        }
    }
}

/// A message that quotes the cause, and a hint at what would fix it or end it.
type Words = (String, String);

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: FindingKind,
    pub since: Time,
    pub container: Option<usize>,
    /// The work is getting there, so however long it takes it is not stuck.
    pub shows_progress: bool,
    /// Of a hang.
    pub diagnosis: Option<Arc<Diagnosis>>,
    /// A sentence on an XID error in its gang.
    gpu_fault: Option<Arc<str>>,
    /// What only the rules could see, for `words`.
    remark: Cow<'static, str>,
    words: fn(&Grounds) -> Words,
}

/// A finding in words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub kind: FindingKind,
    pub since: Time,
    /// When it is old enough to count as stuck, unless that is off.
    pub stuck_at: Option<Time>,
    pub message: String,
    pub hint: String,
    /// What the work keeps from others meanwhile.
    pub held: Resources,
    /// The pods that the rest of a hung gang waits for.
    pub culprits: Vec<String>,
}

impl Finding {
    fn new(kind: FindingKind, since: Time, words: fn(&Grounds) -> Words) -> Self {
        let (container, shows_progress, diagnosis, gpu_fault, remark) = Default::default();
        Self { kind, since, container, shows_progress, diagnosis, gpu_fault, remark, words }
    }

    fn about(self, container: usize) -> Self {
        Self { container: Some(container), ..self }
    }

    fn remarking(self, remark: impl Into<Cow<'static, str>>) -> Self {
        Self { remark: remark.into(), ..self }
    }

    pub(super) fn of_rule(name: Arc<str>, since: Time) -> Self {
        Self::new(FindingKind::Rule(name), since, |it| {
            let matched = it.judgement.and_then(|judgement| judgement.ruling.warning.as_ref());
            let words = matched.map(|matched| (matched.message(it.pod, it.facts, it.policy), &*matched.rule.hint));
            let (message, hint) = words.unwrap_or_default();
            (message, if hint.is_empty() { "Ask whoever keeps lastcall's policy file." } else { hint }.into())
        })
    }

    fn words(&self, pod: &Pod, facts: &Facts, policy: &PodPolicy, judgement: Option<&Judgement>) -> Words {
        let none = Container::default();
        let container = self.container.and_then(|index| pod.containers.get(index)).unwrap_or(&none);
        let (message, hint) = (self.words)(&Grounds { pod, facts, policy, judgement, container, remark: &self.remark });
        let message = self.diagnosed(message);
        (self.gpu_fault.iter().fold(message, |message, fault| format!("{message} {fault}")), hint)
    }

    /// With what the stacks say before it.
    pub(super) fn diagnosed(&self, message: String) -> String {
        match &self.diagnosis {
            Some(it) if !message.contains(it.sentence.trim_end_matches('.')) => format!("{} {message}", it.sentence),
            _ => message,
        }
    }

    pub(super) fn message(&self, pod: &Pod, facts: &Facts, policy: &PodPolicy) -> String {
        self.words(pod, facts, policy, None).0
    }

    pub(super) fn describe(&self, pod: &Pod, facts: &Facts, judgement: &Judgement) -> Found {
        let (message, hint) = self.words(pod, facts, &judgement.policy, Some(judgement));
        let (kind, since) = (self.kind.clone(), self.since);
        let culprits = self.diagnosis.as_ref().map(|it| it.culprits.clone()).unwrap_or_default();
        Found { kind, since, stuck_at: judgement.stuck_at(self), message, hint, held: held_by(pod), culprits }
    }
}

pub fn held_by(pod: &Pod) -> Resources {
    if pod.node.is_empty() || pod.phase.is_terminal() { Resources::default() } else { pod.requests().without_zeros() }
}

pub(super) fn find(context: &RuleContext, cause: &Cause, hold: Option<Hold>) -> Option<Finding> {
    first(context, cause, hold).map(|finding| Finding { gpu_fault: context.gpu_fault(), ..finding })
}

fn first(context: &RuleContext, cause: &Cause, hold: Option<Hold>) -> Option<Finding> {
    let pod = context.pod;
    if context.resolved.opted_out && cause.outcome() == Outcome::Ignored
        || cause.reason == Some(Reason::LongRunning) && !context.works_for_a_job()
    {
        return None;
    }
    if pod.meta.deletion.is_some() || pod.phase.is_terminal() {
        return ending::node_lost(context)
            .or_else(|| ending::terminating(context))
            .or_else(|| ending::finalizer(context));
    }
    // On a lost node, the rest of the status is only the last that was heard.
    ending::node_lost(context).or_else(|| ending::misconfigured(context, cause)).or_else(|| {
        // Once an exit has settled the verdict, nobody is waiting for the other containers to start.
        let is_open = cause.record.is_none() && cause.decided_at.is_none();
        if let Some(ended) = gangs::work_ended(context).filter(|_| cause.record.is_none()) {
            return gangs::leftover(context, ended);
        }
        None.or_else(|| is_open.then(|| running::hung(context)).flatten())
            .or_else(|| (is_open && !context.is_spare()).then(|| starting::find(context)).flatten())
            .or_else(|| cause.record.is_none().then(|| running::find(context)).flatten())
            .or_else(|| ending::unfinished(context, cause, hold))
            .or_else(|| gangs::dead_rank(context).filter(|_| !cause.outcome().is_final()))
            .or_else(|| is_open.then(|| idle::find(context)).flatten())
    })
}
