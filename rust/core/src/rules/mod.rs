//! The rules: a pure function from a pod, the facts around it, a policy and a time to a [`Judgement`].

mod cause;
mod context;
pub mod events;
mod facts;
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
pub use finishing::{Hold, is_foreign};
pub use first_seen::FirstSeen;
pub use reason::{Outcome, Reason};
pub use record::Record;
pub use verdict::Verdict;

use crate::api::pod::Pod;
use crate::policy::{PodPolicy, Policy};
use crate::time::{Time, earliest};
use context::RuleContext;
use roles::Resolved;

#[derive(Clone, Debug)]
pub struct Judgement {
    /// The row of the table that matched.
    pub cause: Cause,
    /// The next row to match if the pod stays as it is, and when. It has no time while it waits for proof.
    pub upcoming: Option<(Option<Time>, Cause)>,
    /// Why the pod is not to be finished now, whatever its verdict.
    pub hold: Option<Hold>,
    pub policy: PodPolicy,
    /// Since when the pod has waited, for a node or on one, with nothing of its own running.
    pub waiting_since: Option<Time>,
}

pub fn judge(pod: &Pod, facts: &Facts, policy: &Policy, now: Time) -> Judgement {
    let resolved = Resolved::new(pod, policy);
    if let Some(cause) = rows::preliminary(pod, &resolved) {
        let (hold, policy) = (finishing::obstacle(pod), resolved.policy);
        return Judgement { cause, upcoming: None, hold, policy, waiting_since: None };
    }
    let mut context = RuleContext::new(pod, facts, &resolved, now);
    let cause = rows::first_match(&mut context);
    Judgement {
        hold: finishing::hold(&context, &cause),
        waiting_since: rows::waiting_since(&context),
        upcoming: context.upcoming,
        policy: resolved.policy,
        cause,
    }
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

    /// Puts the judgement of `pod` into words.
    pub fn verdict(&self, pod: &Pod) -> Verdict {
        let upcoming = self.upcoming.as_ref().map(|(_, cause)| cause);
        Verdict {
            namespace: pod.meta.namespace.to_string(),
            name: pod.meta.name.to_string(),
            reason: self.cause.reason.clone(),
            outcome: self.cause.outcome(),
            container: self.cause.container.map(|index| pod.containers[index].name.to_string()),
            exit_code: self.cause.exit_code,
            message: self.cause.message(pod).or_else(|| upcoming?.message(pod)),
            finish: self.finish(),
            due: self.due(),
            hold: self.hold,
            upcoming: upcoming.and_then(|cause| cause.reason.clone()),
        }
    }
}
