//! What a pod means for new bindings to its node.
//!
//! The scheduler forgets a pod at its terminal phase, but the kubelet counts it until its containers and sandbox are
//! gone. A replica's watch can also lag the scheduler's, so the gate has to know which pods may have been finished
//! without its having seen it.

use std::time::Duration;

use super::{Action, Plan};
use crate::api::pod::{ConditionKind, Container, Phase, Pod};
use crate::policy::OnHang;
use crate::rules::{Hold, Outcome};
use crate::time::Time;

/// How long past its grace period a teardown still counts: time for preStop's extension and the network plug-in.
const MARGIN: Duration = Duration::from_secs(30);
/// A pod is taken to be finished from this long before it falls due, as the leader's clock may be ahead.
const EARLY: Duration = Duration::from_secs(1);
/// And until this long after, which covers a failover.
const LATE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Teardown {
    /// It is over, or a watcher would have seconds of warning of one.
    #[default]
    None,
    /// The next change to the pod can lead to one at once.
    Possible,
    Due(Time),
    UnderWay {
        until: Time,
    },
}

impl Teardown {
    /// Whether a binding has to wait for the pod.
    pub fn is_awaited(self, now: Time) -> bool {
        match self {
            Self::None | Self::Possible => false,
            Self::Due(at) => (at - EARLY..at + LATE).contains(&now),
            Self::UnderWay { until } => now < until,
        }
    }

    /// Whether one may have begun unseen.
    pub fn is_in_doubt(self, now: Time) -> bool {
        match self {
            Self::None | Self::UnderWay { .. } => false,
            Self::Possible => true,
            Self::Due(at) => now >= at - EARLY,
        }
    }
}

/// Until when a pod that lastcall has finished by phase holds its room on the node.
pub fn is_stopping(pod: &Pod) -> Option<Time> {
    let finished = pod.condition_true(ConditionKind::Finished).filter(|_| !pod.node.is_empty())?;
    let signalled = pod.condition(ConditionKind::Signalled);
    if signalled.is_some_and(|condition| condition.status == Some(true)) {
        return None; // The kubelet sets the phase, once the room is free.
    }
    let written = signalled.and_then(|fallback| fallback.since).max(finished.since).or_else(|| pod.last_change())?;
    let sandbox = pod.condition(ConditionKind::SandboxReady);
    let in_use = pod.containers.iter().any(Container::is_running) || sandbox.is_some_and(|it| it.status == Some(true));
    // A pod that never had a sandbox looks the same before its teardown as after, but for these.
    let let_go = pod.condition(ConditionKind::PhaseSeen).is_some()
        || pod.ordinary().all(|container| container.exit().is_some())
        || sandbox.is_some_and(|it| it.since >= Some(written));
    (in_use || !let_go).then(|| written + pod.termination_grace() + MARGIN)
}

impl Plan<'_> {
    /// `since` is when the pod's present needs arose.
    pub fn teardown(&self, since: Time) -> Teardown {
        let (pod, judgement) = (self.pod, self.judgement);
        if let Some(until) = is_stopping(pod) {
            return Teardown::UnderWay { until };
        }
        match (self.needs.action, judgement.hold) {
            (Some(Action::Phase | Action::Fallback), _) => Teardown::Due(since),
            (_, Some(Hold::Draining { until })) => Teardown::Due(until),
            (_, Some(_)) => Teardown::None,
            _ if judgement.cause.outcome() == Outcome::Ignored => Teardown::None,
            _ if judgement.cause.outcome().is_final() || judgement.may_end_soon => Teardown::Possible,
            _ if judgement.policy.on_hang == OnHang::Fail => Teardown::Possible,
            // An invalid image name is acted on at once, and so is an exit with no drain.
            _ if pod.phase != Phase::Running => Teardown::Possible,
            _ if judgement.policy.drain.is_some_and(|drain| drain <= EARLY) && pod.ordinary().count() > 1 => {
                Teardown::Possible
            }
            _ => Teardown::None,
        }
    }
}
