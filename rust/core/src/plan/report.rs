//! Whether a verdict has yet to be announced.

use std::time::Duration;

use glob::Pattern;

use super::{Installation, Plan};
use crate::api::pod::{ConditionKind, Pod};
use crate::rules::{Hold, Outcome, Reason};
use crate::workload::is_uncounted;

/// After a pod has ended, in case its engine is down.
const LONGEST_WAIT_FOR_THE_OWNER: Duration = Duration::from_secs(60);

/// A webhook's destination.
#[derive(Clone, Debug, Default)]
pub struct Receiver {
    /// Its name in the condition `lastcall/Reported`.
    pub fingerprint: String,
    pub failures_only: bool,
    /// It also hears of stuck work.
    pub stuck: bool,
    /// It hears of whole workloads, and of no pod.
    pub workloads: bool,
    /// None named means all.
    pub namespaces: Vec<Pattern>,
}

impl Receiver {
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|glob| glob.matches(namespace))
    }
}

/// The fingerprints of the receivers that have had the pod's verdict, whichever installation they belong to.
pub(super) fn reported_to<'p>(pod: &'p Pod) -> impl Iterator<Item = &'p str> {
    pod.condition(ConditionKind::Reported).into_iter().flat_map(|mark| mark.message.split_whitespace())
}

impl Plan<'_> {
    /// A verdict that will not change, of a pod that is not still being ended.
    pub fn is_settled(&self) -> bool {
        let cause = &self.judgement.cause;
        cause.outcome().is_final()
            && match self.judgement.hold {
                Some(Hold::Ended | Hold::Deleting) => true,
                // So that its report has the same phase whichever way it ends.
                _ if cause.record.is_some() => self.pod.meta.deletion.is_some(),
                Some(Hold::Foreign | Hold::Recreated | Hold::Misread | Hold::VirtualNode) => {
                    !cause.from_grace && self.judgement.upcoming.is_none()
                }
                Some(Hold::Ending | Hold::NodeLost | Hold::Draining { .. }) | None => false,
            }
    }

    pub(super) fn is_older_than(&self, installation: &Installation) -> bool {
        self.pod.last_change().is_none_or(|ended| ended < installation.horizon)
    }

    /// The receivers that want to hear of the pod's verdict and have not, or that want to hear that it is stuck.
    pub(super) fn owed<'i>(
        &self,
        installation: &'i Installation,
        is_stuck: bool,
    ) -> impl Iterator<Item = &'i Receiver> {
        let (pod, failed) = (self.pod, self.judgement.cause.outcome() == Outcome::Failed);
        let lacks_verdict =
            move |it: &Receiver| (failed || !it.failures_only) && reported_to(pod).all(|had| had != it.fingerprint);
        installation
            .receivers
            .iter()
            .filter(|it| !it.workloads)
            .filter(move |it| it.covers(&pod.meta.namespace) && if is_stuck { it.stuck } else { lacks_verdict(it) })
    }

    /// An owner that ends deletes its pods first, and says why only then. It lets them go last.
    fn awaits_its_owner(&mut self) -> bool {
        let pod = self.pod;
        self.judgement.cause.reason == Some(Reason::Disrupted)
            && is_uncounted(pod)
            && pod.condition_true(ConditionKind::DisruptionTarget).is_none()
            && pod.last_change().is_some_and(|ended| !self.past(ended + LONGEST_WAIT_FOR_THE_OWNER))
    }

    pub(super) fn is_owed_a_report(&mut self, installation: &Installation) -> bool {
        if !self.is_settled() || self.awaits_its_owner() {
            return false;
        }
        let (cause, is_owed) = (&self.judgement.cause, || self.owed(installation, false).next().is_some());
        match self.pod.condition(ConditionKind::Reported).and_then(|mark| mark.status) {
            Some(false) if installation.receivers.iter().any(|it| !it.workloads) => true,
            _ if self.history => false,
            // True only speaks for the installation that wrote it.
            Some(true) => is_owed(),
            // There is no Event for a success that needed no help.
            _ => cause.outcome() == Outcome::Failed || cause.record.is_some() || is_owed(),
        }
    }
}
