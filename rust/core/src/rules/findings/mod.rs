//! Findings: why work is not moving, whether or not lastcall will act. The first that matches wins.
//!
//! As with the table's rows, a finding's test, its message and its hint stand together.

mod ending;
pub mod jobs;
mod running;
mod starting;

use super::context::RuleContext;
use super::{Cause, Facts, Hold, Judgement, Reason};
use crate::api::pod::{Container, Pod};
use crate::api::resources::Resources;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FindingKind {
    Unscheduled,
    Volume,
    Sandbox,
    Image,
    Start,
    NotStarted,
    CrashLoop,
    Outlived,
    SidecarDown,
    NodeLost,
    Finalizer,
    Misconfigured,
    Unfinished,
    DeadRank,
    NoPods,
}

impl FindingKind {
    /// Those that a pod can have.
    pub const OF_PODS: [Self; 14] = {
        use FindingKind::{
            CrashLoop, DeadRank, Finalizer, Image, Misconfigured, NodeLost, NotStarted, Outlived, Sandbox, SidecarDown,
            Start, Unfinished, Unscheduled, Volume,
        };
        [
            Unscheduled,
            Volume,
            Sandbox,
            Image,
            Start,
            NotStarted,
            CrashLoop,
            Outlived,
            SidecarDown,
            NodeLost,
            Finalizer,
            Misconfigured,
            Unfinished,
            DeadRank,
        ]
    };

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// The pod has yet to start its work.
    pub fn is_before_start(self) -> bool {
        self <= Self::NotStarted
    }
}

/// What a finding's words are drawn from.
struct Subject<'s> {
    pod: &'s Pod<'s>,
    facts: &'s Facts<'s>,
    judgement: &'s Judgement,
    /// The one that the finding is about, or else the first.
    container: &'s Container<'s>,
}

/// A message that quotes the cause, and a hint at what would fix it or end it.
type Words = (String, String);

#[derive(Clone, Copy, Debug)]
pub struct Finding {
    pub kind: FindingKind,
    pub since: Time,
    container: usize,
    words: fn(&Subject) -> Words,
}

/// A finding in words.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub kind: FindingKind,
    pub since: Time,
    /// When it is old enough to count as stuck, unless that is off.
    pub stuck_at: Option<Time>,
    pub message: String,
    pub hint: String,
    /// What the work keeps from others meanwhile.
    pub held: Resources,
}

impl Finding {
    fn new(kind: FindingKind, since: Time, words: fn(&Subject) -> Words) -> Self {
        Self { kind, since, container: 0, words }
    }

    fn about(self, container: usize) -> Self {
        Self { container, ..self }
    }

    pub(super) fn describe(&self, pod: &Pod, facts: &Facts, judgement: &Judgement) -> Found {
        let none = Container::default();
        let container = pod.containers.get(self.container).unwrap_or(&none);
        let (message, hint) = (self.words)(&Subject { pod, facts, judgement, container });
        Found { kind: self.kind, since: self.since, stuck_at: judgement.stuck_at(), message, hint, held: held_by(pod) }
    }
}

pub fn held_by(pod: &Pod) -> Resources {
    let mut held = if pod.node.is_empty() || pod.phase.is_terminal() { Resources::default() } else { pod.requests() };
    held.0.retain(|_, amount| *amount > 0);
    held
}

pub(super) fn find(context: &RuleContext, cause: &Cause, hold: Option<Hold>) -> Option<Finding> {
    let pod = context.pod;
    if matches!(cause.reason, Some(Reason::LongRunning | Reason::OptedOut)) {
        return None;
    }
    if pod.meta.deletion.is_some() || pod.phase.is_terminal() {
        return ending::node_lost(context).or_else(|| ending::finalizer(context));
    }
    // On a lost node, the rest of the status is only the last that was heard.
    ending::node_lost(context).or_else(|| ending::misconfigured(context, cause)).or_else(|| {
        // Once an exit has settled the verdict, nobody is waiting for the other containers to start.
        let is_open = cause.record.is_none() && cause.decided_at.is_none();
        None.or_else(|| is_open.then(|| starting::find(context)).flatten())
            .or_else(|| cause.record.is_none().then(|| running::find(context)).flatten())
            .or_else(|| ending::unfinished(context, cause, hold))
            .or_else(|| jobs::dead_rank(context).filter(|_| !cause.outcome().is_final()))
    })
}
