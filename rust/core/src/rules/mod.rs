//! The rules: a pure function from a pod, a policy and a time to a [`Judgement`].

pub mod annotations;
mod disruption;
mod finishing;
mod grace;
mod message;
mod record;
pub mod restart;
mod symptoms;
mod table;
mod verdict;

pub use finishing::Hold;
pub use record::Record;
pub use symptoms::Sightings;
pub use verdict::{Cause, Outcome, Reason, Trouble, Verdict};

use crate::pod::Pod;
use crate::policy::{FinishBy, Policy};
use crate::time::{Time, earliest};
use annotations::Settings;

#[derive(Clone, Debug)]
pub struct Judgement {
    /// The row of the table that matched.
    pub cause: Cause,
    /// The next row to match if the pod stays as it is, and when.
    pub upcoming: Option<(Time, Cause)>,
    /// Why the pod is not to be finished now, whatever its verdict.
    pub hold: Option<Hold>,
    pub finish_by: FinishBy,
    /// Since when the pod has been scheduled with nothing of its own running.
    pub idle_since: Option<Time>,
}

/// Judges a pod. With `seen`, a grace must also have passed since its trouble was first sighted.
pub fn judge(pod: &Pod, policy: &Policy, now: Time, seen: Option<&Sightings>) -> Judgement {
    let settings = Settings::read(pod, policy);
    let settled = |cause| Judgement {
        cause,
        upcoming: None,
        hold: finishing::obstacle(pod),
        finish_by: settings.tuning.finish_by,
        idle_since: None,
    };
    if let Some(cause) = table::preliminary(pod, &settings) {
        return settled(cause);
    }
    let mut trial = table::Trial::new(pod, &settings, now, seen);
    let cause = trial.first_match();
    Judgement {
        hold: finishing::hold(&trial, policy, &cause),
        idle_since: trial.idle_since(),
        upcoming: trial.upcoming,
        ..settled(cause)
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
        earliest(drained, self.upcoming.as_ref().map(|(at, _)| *at))
    }

    /// Puts the judgement of `pod` into words.
    pub fn verdict(&self, pod: &Pod) -> Verdict {
        let (container, exit_code) = self.cause.blame(pod);
        Verdict {
            namespace: pod.namespace.to_string(),
            name: pod.name.to_string(),
            reason: self.cause.reason(),
            outcome: self.cause.outcome(),
            container: container.map(str::to_owned),
            exit_code,
            message: message::describe(pod, self),
            finish: self.finish(),
            due: self.due(),
            hold: self.hold,
            upcoming: self.upcoming.as_ref().and_then(|(_, cause)| cause.reason()),
        }
    }
}
