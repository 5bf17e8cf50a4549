//! What people are warned of, and the guards that go by one pod alone.

use std::time::Duration;

use super::report::reported_to;
use super::{Action, Installation, Plan};
use crate::api::meta::Owner;
use crate::api::pod::{ConditionKind, Container, Phase};
use crate::rules::events::PodEvents;
use crate::rules::{Hold, Outcome, Reason};
use crate::time::{Time, format_duration};

/// How long a pod may go without starting before the operator hears of it.
const SLOW_START: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    TerminationGraceTooLong,
    NodeNotReady,
    VirtualNode,
    Misconfigured,
    SlowStart,
    /// The kubelet wrote the other terminal phase, which lastcall never changes.
    PhaseOverruled,
    /// The work succeeded, but the pod failed or was deleted before lastcall could finish it.
    WorkMayRepeat,
    /// Another installation has written to the pod.
    InstallationsOverlap,
}

impl Warning {
    /// It keeps a pod that is due from being finished.
    pub fn is_guard(self) -> bool {
        matches!(self, Self::TerminationGraceTooLong | Self::NodeNotReady | Self::VirtualNode)
    }

    /// The reason of its Event.
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// What the log says has happened.
    pub fn summary(self) -> &'static str {
        match self {
            Self::PhaseOverruled => "the kubelet overruled the verdict",
            Self::WorkMayRepeat => "finished work may run again",
            Self::InstallationsOverlap => "another installation is acting on the same pods",
            _ => "leaving pod alone",
        }
    }
}

impl Plan<'_> {
    /// No guard holds up a repair: that verdict has been acted on already.
    pub(super) fn guard(&self, action: Option<Action>) -> Option<Warning> {
        let (pod, judgement) = (self.pod, self.judgement);
        if judgement.hold == Some(Hold::VirtualNode) && judgement.cause.outcome().is_final() {
            return Some(Warning::VirtualNode);
        }
        // A node that is not Ready sends no proof either.
        let unproven = judgement.hold.is_none() && matches!(judgement.upcoming, Some((None, _)));
        let grace_is_over = if action.is_some() { judgement.cause.from_grace } else { unproven };
        if grace_is_over && self.facts.node.is_some_and(|node| !node.ready) {
            return Some(Warning::NodeNotReady);
        }
        let frees_quota_early = match action? {
            Action::Phase | Action::Fallback => pod.containers.iter().any(Container::is_running),
            Action::Signal | Action::Repair => false,
        };
        let too_long = judgement.policy.max_termination_grace.is_some_and(|limit| pod.termination_grace() > limit);
        (frees_quota_early && too_long).then_some(Warning::TerminationGraceTooLong)
    }

    pub(super) fn warning(&mut self, installation: &Installation) -> Option<Warning> {
        let (pod, judgement) = (self.pod, self.judgement);
        let (cause, succeeded) = (&judgement.cause, judgement.cause.outcome() == Outcome::Succeeded);
        // A Job counts a pod as failed once it is being deleted, however it then ends.
        let was_deleted =
            pod.meta.deletion_grace_seconds > Some(0) && pod.meta.owner.as_ref().is_some_and(Owner::is_job);
        if cause.reason == Some(Reason::Misconfigured) {
            judgement.hold.is_none().then_some(Warning::Misconfigured)
        } else if cause.is_unremarkable() {
            self.past(judgement.waiting_since? + SLOW_START).then_some(Warning::SlowStart)
        } else if cause.record.is_some() && pod.phase.is_terminal() && (pod.phase == Phase::Succeeded) != succeeded {
            Some(Warning::PhaseOverruled)
        } else if cause.record.is_none() && succeeded && (pod.phase == Phase::Failed || was_deleted) {
            Some(Warning::WorkMayRepeat)
        } else {
            self.written_by_another(installation).map(|_| Warning::InstallationsOverlap)
        }
    }

    /// When another installation last wrote to the pod.
    pub(super) fn written_by_another(&self, Installation { name, receivers, .. }: &Installation) -> Option<Time> {
        let record = self.judgement.cause.record.as_ref().filter(|record| !record.by.is_empty() && record.by != *name);
        let is_theirs = |had: &str| receivers.iter().all(|ours| ours.fingerprint != had);
        let mark = self.pod.condition(ConditionKind::Reported).filter(|_| reported_to(self.pod).any(is_theirs));
        record.map(|record| record.at).max(mark.and_then(|mark| mark.since))
    }

    pub(super) fn describe(&self, warning: Warning) -> String {
        let (pod, verdict) = (self.pod, self.judgement.verdict(self.pod));
        let message = verdict.message.as_deref().unwrap_or_default();
        let held = |why: &str| {
            let reason = verdict.reason.as_ref().or(verdict.upcoming.as_ref()).map_or("", Reason::name);
            format!("Not finishing the pod as {reason}: {why}. {message}")
        };
        match warning {
            Warning::TerminationGraceTooLong => held(&format!(
                "a terminal phase would free the pod's quota while its containers may run for {} more, \
                 which is above --max-termination-grace ({})",
                format_duration(pod.termination_grace()),
                format_duration(self.judgement.policy.max_termination_grace.unwrap_or_default()),
            )),
            Warning::NodeNotReady => held(&format!("node {} is not Ready, so the pod's status may be stale", pod.node)),
            Warning::VirtualNode => {
                held(&format!("node {} is a virtual kubelet, which would leave the containers running", pod.node))
            }
            Warning::Misconfigured => message.into(),
            Warning::SlowStart => {
                let latest = self.facts.events.and_then(PodEvents::latest_warning).or(verdict.message.as_deref());
                let detail = latest.map(|latest| format!(" Latest warning: {latest}")).unwrap_or_default();
                format!("The pod has not started for 10 minutes.{detail}")
            }
            Warning::PhaseOverruled => {
                format!("The work {}, but the kubelet set the other phase from the exit codes.", verdict.outcome.name())
            }
            Warning::WorkMayRepeat => format!(
                "The work succeeded, but {} before lastcall could finish it, so its owner may run the work again. \
                 Conversion to native sidecars (the setting native-sidecars) lets the kubelet end the pod with the work.",
                match &*pod.reason {
                    _ if pod.meta.deletion.is_some() => "the pod was deleted",
                    "" => "the kubelet failed the pod for a sidecar's exit code",
                    _ => "the kubelet failed the pod",
                },
            ),
            Warning::InstallationsOverlap => {
                "Another installation of lastcall has written to this pod. Each sends its \
                own webhooks, but whichever has the shorter drain or grace decides. Give them separate namespaces or \
                selectors."
                    .into()
            }
        }
    }
}
