//! What a pod means for new bindings to its node.
//!
//! The scheduler forgets a pod at its terminal phase, but the kubelet counts it until its containers and sandbox are
//! gone. A replica's watch can also lag the scheduler's, so the gate has to know which pods may have been finished
//! without its having seen it.

use std::time::Duration;

use super::{Action, Plan};
use crate::api::pod::{ConditionKind, Container, Phase, Pod};
use crate::policy::OnHang;
use crate::rules::{Hold, Outcome, TEARDOWN_MARGIN, is_past_its_deadline};
use crate::time::Time;

/// A pod is taken to be finished from this long before it falls due, as the leader's clock may be ahead.
const EARLY: Duration = Duration::from_secs(1);
/// And until this long after, which covers a failover.
const LATE: Duration = Duration::from_secs(30);
/// For how many minutes an overdue teardown still counts. Its kubelet is blocked, and will say when it is done.
const WHILE_BLOCKED: u16 = 24 * 60;
/// Its kubelet may be slow to hear of the phase. Or it set the other one, was refused, and will never report again.
const WHILE_UNHEARD: u16 = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Teardown {
    /// It is over, or a watcher would have seconds of warning of one.
    #[default]
    None,
    /// The next change to the pod can lead to one at once.
    Possible,
    Due(Time),
    UnderWay {
        /// It is overdue from then on.
        until: Time,
        /// For how many minutes more the pod is taken to hold its room.
        beyond: u16,
    },
}

impl Teardown {
    /// That of a pod whose phase lastcall has written, for as long as its kubelet has not let go of it.
    pub fn of(pod: &Pod) -> Option<Self> {
        let finished = pod.condition_true(ConditionKind::Finished).filter(|_| !pod.node.is_empty())?;
        let mut written = finished.since;
        for tried in [ConditionKind::Signalled, ConditionKind::Deadline].into_iter().filter_map(|it| pod.condition(it))
        {
            if tried.status == Some(true) {
                return None; // The kubelet sets the phase, once the room is free.
            }
            written = written.max(tried.since);
        }
        let written = written.or_else(|| pod.last_change())?;
        let sandbox = pod.condition(ConditionKind::SandboxReady);
        let (runs, is_heard) = (pod.containers.iter().any(Container::is_running), pod.kubelet_is_ending_it());
        // A pod that never had a sandbox looks the same before its teardown as after, but for these.
        let let_go = is_heard
            || pod.ordinary().all(|container| container.exit().is_some())
            || sandbox.is_some_and(|it| it.status != Some(true) && it.since >= Some(written));
        let beyond = if !runs && let_go {
            sandbox.filter(|it| it.status == Some(true)).map(|_| 0)?
        } else if is_heard || pod.containers.iter().any(|it| it.waiting_reason().is_some()) {
            WHILE_BLOCKED // Only a container that is starting blocks a kubelet, in a pull or a postStart hook.
        } else {
            WHILE_UNHEARD
        };
        Some(Self::UnderWay { until: written + pod.termination_grace() + TEARDOWN_MARGIN, beyond })
    }

    /// Whether a binding has to wait for the pod.
    pub fn is_awaited(self, now: Time) -> bool {
        match self {
            Self::None | Self::Possible => false,
            Self::Due(at) => (at - EARLY..at + LATE).contains(&now),
            Self::UnderWay { until, .. } => now < until,
        }
    }

    /// Whether a new pod has to fit beside it.
    pub fn holds_room(self, now: Time) -> bool {
        matches!(self, Self::UnderWay { until, beyond } if now < until + Duration::from_secs(60 * u64::from(beyond)))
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

impl Plan<'_> {
    /// `since` is when the pod's present needs arose.
    pub fn teardown(&self, since: Time) -> Teardown {
        let (pod, judgement) = (self.pod, self.judgement);
        if let Some(under_way) = Teardown::of(pod) {
            return under_way;
        }
        match (self.needs.action, judgement.hold) {
            // Another replica may have had the edit that ends the dry run.
            (Some(Action::Phase), _) | (_, Some(Hold::Draining { .. })) if judgement.policy.dry_run => {
                Teardown::Possible
            }
            (Some(Action::Phase), _) => Teardown::Due(since),
            (_, Some(Hold::Draining { until })) => Teardown::Due(until),
            // Each replica gives the kubelet up by its own clock.
            (_, Some(Hold::Ending)) if is_past_its_deadline(pod) => Teardown::Possible,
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
