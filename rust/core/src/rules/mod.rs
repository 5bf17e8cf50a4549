//! The rules: a pure function from a pod, the facts around it, a policy and a time to a [`Judgement`].

mod cause;
mod context;
pub mod events;
mod facts;
pub mod findings;
mod finishing;
mod first_seen;
mod grace;
mod problems;
mod proof;
mod reason;
mod record;
pub mod restart;
pub mod roles;
mod rows;
mod verdict;
mod words;

pub use cause::Cause;
pub use facts::{Facts, NodeFacts, Watch};
pub use finishing::{Hold, frees_quota_too_early, is_foreign};
pub use first_seen::FirstSeen;
pub use reason::{Outcome, Reason};
pub use record::Record;
pub use verdict::Verdict;

use crate::api::pod::Pod;
use crate::policy::{PodPolicy, Policy};
use crate::time::{Time, earliest};
use context::RuleContext;
use findings::Finding;
use roles::Resolved;

#[derive(Clone, Debug)]
pub struct Judgement {
    /// The row of the table that matched.
    pub cause: Cause,
    /// The next row to match if the pod stays as it is, and when. It has no time while it waits for proof.
    pub upcoming: Option<(Option<Time>, Cause)>,
    /// Why the pod is not to be finished now, whatever its verdict.
    pub hold: Option<Hold>,
    pub finding: Option<Finding>,
    /// When the finding changes if nothing else does.
    pub finding_changes: Option<Time>,
    pub policy: PodPolicy,
    /// Since when the pod has waited, for a node or on one, with nothing of its own running.
    pub waiting_since: Option<Time>,
}

pub fn judge(pod: &Pod, facts: &Facts, policy: &Policy, now: Time) -> Judgement {
    let resolved = Resolved::new(pod, policy);
    let mut context = RuleContext::new(pod, facts, &resolved, now);
    let (cause, hold, waiting_since) = if let Some(cause) = rows::preliminary(pod, &resolved) {
        (cause, finishing::obstacle(pod), None)
    } else {
        let cause = rows::first_match(&mut context);
        let hold = finishing::hold(&context, &cause);
        (cause, hold, rows::waiting_since(&context))
    };
    let finding = findings::find(&context, &cause, hold);
    let (upcoming, finding_changes) = (context.upcoming, context.finding_changes.get());
    Judgement { cause, upcoming, hold, finding, finding_changes, policy: resolved.policy, waiting_since }
}

impl Judgement {
    /// The `action`: whether the pod is to be finished now.
    pub fn finish(&self) -> bool {
        self.hold.is_none() && self.cause.outcome().is_final()
    }

    /// When the answer changes if the pod does not.
    pub fn due(&self) -> Option<Time> {
        let drained = match self.hold {
            Some(Hold::Draining { until }) => Some(until),
            _ => None,
        };
        earliest(drained, self.upcoming.as_ref().and_then(|(at, _)| *at))
    }

    /// When the finding is old enough for the work to count as stuck.
    pub fn stuck_at(&self) -> Option<Time> {
        Some(self.finding?.since + self.policy.stuck_after?)
    }

    /// Puts the judgement of `pod` into words.
    pub fn verdict(&self, pod: &Pod, facts: &Facts) -> Verdict {
        let upcoming = self.upcoming.as_ref().map(|(_, cause)| cause);
        let finding = self.finding.map(|finding| Box::new(finding.describe(pod, facts, self)));
        let message = self.cause.message(pod).or_else(|| upcoming?.message(pod));
        Verdict {
            namespace: pod.meta.namespace.to_string(),
            name: pod.meta.name.to_string(),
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
            owner: pod.meta.owner.as_ref().map(Into::into),
            node: pod.node.to_string(),
            phase: pod.phase,
            index: pod.completion_index(),
            opted_in: roles::is_opted_in(pod),
            may_clear: self.cause.from_grace && !pod.phase.is_terminal(),
            guard: None,
            caution: None,
        }
    }
}
