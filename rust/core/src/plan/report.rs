//! Whether a verdict has yet to be announced.

use super::{Installation, Plan};
use crate::api::pod::{ConditionKind, Pod};
use crate::rules::{Hold, Outcome};

/// A webhook's destination.
#[derive(Clone, Debug)]
pub struct Receiver {
    /// Its name in the condition `lastcall/Reported`.
    pub fingerprint: String,
    pub failures_only: bool,
}

/// The fingerprints of the receivers that have had the pod's verdict, whichever installation they belong to.
pub(super) fn reported_to<'p>(pod: &'p Pod) -> impl Iterator<Item = &'p str> {
    pod.condition(ConditionKind::Reported).into_iter().flat_map(|mark| mark.message.split_whitespace())
}

impl Plan<'_> {
    /// A verdict that will not change, and that waits for no first write of ours.
    pub(super) fn is_settled(&self) -> bool {
        let cause = &self.judgement.cause;
        cause.outcome().is_final()
            && match self.judgement.hold {
                _ if cause.record.is_some() => true,
                Some(Hold::Ended | Hold::Deleting) => true,
                Some(Hold::Foreign | Hold::VirtualNode) => !cause.from_grace && self.judgement.upcoming.is_none(),
                Some(Hold::Ending | Hold::Draining { .. }) | None => false,
            }
    }

    pub(super) fn is_older_than(&self, installation: &Installation) -> bool {
        self.pod.last_change().is_none_or(|ended| ended < installation.horizon)
    }

    pub(super) fn is_owed_a_report(&self, Installation { receivers, .. }: &Installation) -> bool {
        let (cause, pod) = (&self.judgement.cause, self.pod);
        let failed = cause.outcome() == Outcome::Failed;
        let is_owed =
            |it: &Receiver| (failed || !it.failures_only) && reported_to(pod).all(|had| had != it.fingerprint);
        self.is_settled()
            && match pod.condition(ConditionKind::Reported).and_then(|mark| mark.status) {
                Some(false) if !receivers.is_empty() => true,
                _ if self.history => false,
                // True only speaks for the installation that wrote it.
                Some(true) => receivers.iter().any(is_owed),
                // There is no Event for a success that needed no help.
                _ => failed || cause.record.is_some() || receivers.iter().any(is_owed),
            }
    }
}
