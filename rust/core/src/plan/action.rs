//! Which write a pod needs.

use std::time::Duration;

use super::Plan;
use crate::api::pod::{ConditionKind, Container, Phase};
use crate::policy::FinishBy;
use crate::rules::Outcome;

/// A failing Job deletes the pods that it takes for active, so it must first see that this one is not.
const BEFORE_THE_JOB: Duration = Duration::from_secs(2);
/// By then, what kept the pod from starting may have been mended.
const TOO_LATE_FOR_THE_JOB: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Record the verdict, with its phase.
    Phase,
    /// Record the verdict alone, for the agent.
    Signal,
    /// Signals have not ended the pod, or cannot: write the phase after all.
    Fallback,
    /// The kubelet has put a phase back over ours.
    Repair,
    /// The pod has been finished, and its Job is to follow.
    FailJob,
}

impl Plan<'_> {
    pub(super) fn action(&mut self) -> Option<Action> {
        let (pod, judgement) = (self.pod, self.judgement);
        if !judgement.finish() {
            return self.owes_its_job().then_some(Action::FailJob);
        }
        let Some(record) = &judgement.cause.record else {
            let by_signal = judgement.policy.finish_by == FinishBy::Signal
                && pod.containers.iter().any(is_signalled)
                && self.exit_codes_will_agree();
            return Some(if by_signal { Action::Signal } else { Action::Phase });
        };
        if pod.condition_true(ConditionKind::Signalled).is_none() {
            return Some(Action::Repair);
        }
        // With only native sidecars left, the kubelet is already on its way to a phase.
        let winding_down = pod.all_ended() && pod.containers.iter().any(Container::is_running);
        let under_way = (winding_down || pod.containers.iter().any(is_signalled)) && self.exit_codes_will_agree();
        (!under_way || self.past(record.at + pod.termination_grace())).then_some(Action::Fallback)
    }

    fn owes_its_job(&mut self) -> bool {
        let is_asked = self.judgement.policy.fail_job && self.pod.condition_true(ConditionKind::FailJob).is_some();
        let record = self.judgement.cause.record.as_ref().filter(|_| is_asked && self.pod.phase == Phase::Failed);
        record
            .is_some_and(|record| self.past(record.at + BEFORE_THE_JOB) && !self.past(record.at + TOO_LATE_FOR_THE_JOB))
    }

    /// The kubelet goes by exit codes. Would they give the verdict, if each container that runs exits 0?
    fn exit_codes_will_agree(&self) -> bool {
        let pod = self.pod;
        let spoils_a_success = |container: &Container| match pod.ending(container) {
            Some(exit) => exit.code != 0,
            None => !container.init && !container.has_started(),
        };
        pod.containers.iter().any(spoils_a_success) == (self.judgement.cause.outcome() == Outcome::Failed)
    }
}

/// Native sidecars are the kubelet's to stop, in their order.
pub(super) fn is_signalled(container: &Container) -> bool {
    container.is_running() && !container.is_native_sidecar()
}
