//! Remembers when a watcher first saw each of a pod's symptoms, and when the status last showed it anew.

use std::time::Duration;

use super::problems::{StartProblem, has_passing_fault, is_down, is_stalled_init, is_unscheduled, start_problem};
use super::proof::SETTLING;
use super::roles::{ESSENTIAL, MAX_CONTAINERS};
use crate::api::pod::{Container, Exit, Pod};
use crate::fingerprint;
use crate::policy::Policy;
use crate::time::Time;

/// Something whose duration matters. A number indexes [`Pod::containers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    Problem(usize, StartProblem),
    /// The problem is of a kind that is likely to pass.
    Passing(usize),
    /// A container that should be is not running, and has not ended.
    Down(usize),
    InitStalled,
    Unscheduled,
    NotStarted,
    /// These depend on more than the pod, so the rules say when they hold.
    NodeLost,
    /// The deadline that lastcall has set.
    PastDeadline,
    /// The agent's statement, as last confirmed at this time.
    Hung(Time),
    /// The rule's ID, and the container that it blames.
    Rule(u64, Option<usize>),
}

/// One sign of the kubelet at work: an Event, or a change of status.
#[derive(Clone, Copy, Debug)]
pub(super) struct KubeletSign {
    /// By the node's clock. A change of status has no time of its own.
    pub at: Option<Time>,
    /// By the watcher's clock.
    pub heard: Duration,
    /// It shows the error itself, and not just that a pass began.
    pub conclusive: bool,
}

/// The latest of a series of signs, and an earlier one that is kept long enough to settle.
#[derive(Clone, Debug)]
pub(super) struct Heard {
    earlier: KubeletSign,
    pub latest: KubeletSign,
}

impl Heard {
    pub fn new(sign: KubeletSign) -> Self {
        Self { earlier: sign, latest: sign }
    }

    pub fn push(&mut self, sign: KubeletSign) {
        if sign.heard >= self.earlier.heard + 2 * SETTLING {
            self.earlier = self.latest;
        }
        self.latest = sign;
    }

    pub fn both(&self) -> [KubeletSign; 2] {
        [self.earlier, self.latest]
    }
}

#[derive(Clone, Debug)]
pub(super) struct Clock {
    symptom: Symptom,
    pub since: Duration,
    /// Of the container's image. A corrected one starts the clock again.
    image: u64,
    /// Of the container's state, to notice a change.
    state: u64,
    pub changes: Option<Box<Heard>>,
}

#[derive(Clone, Debug, Default)]
pub struct FirstSeen(Vec<Clock>);

impl FirstSeen {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn clock(&self, symptom: Symptom) -> Option<&Clock> {
        self.0.iter().find(|clock| clock.symptom == symptom)
    }

    /// Starts a clock for each new symptom, and drops those of symptoms that have cleared.
    pub fn update(&mut self, pod: &Pod, policy: &Policy, now: Duration) {
        let present = symptoms(pod, policy);
        self.0.retain_mut(|clock| {
            let stands = present.contains(&clock.symptom) || clock.symptom.is_judged();
            let Some(container) = clock.symptom.container(pod) else { return stands };
            let state = state_of(container);
            if std::mem::replace(&mut clock.state, state) != state {
                let conclusive = container.waiting_reason().is_none_or(|reason| reason != "ImagePullBackOff");
                let sign = KubeletSign { at: None, heard: now, conclusive };
                clock.changes.get_or_insert_with(|| Box::new(Heard::new(sign))).push(sign);
            }
            clock.image == fingerprint(&container.image) && (stands || is_between_attempts(container, clock.symptom))
        });
        self.start(&present, pod, now);
    }

    /// The same, for the symptoms that a judgement has found.
    pub fn update_judged(&mut self, present: &[Symptom], pod: &Pod, now: Duration) {
        self.0.retain(|clock| !clock.symptom.is_judged() || present.contains(&clock.symptom));
        self.start(present, pod, now);
    }

    fn start(&mut self, present: &[Symptom], pod: &Pod, now: Duration) {
        for &symptom in present {
            if self.clock(symptom).is_none() {
                let (image, state) = symptom.container(pod).map_or((0, 0), |it| (fingerprint(&it.image), state_of(it)));
                self.0.reserve_exact(1);
                self.0.push(Clock { symptom, since: now, image, state, changes: None });
            }
        }
    }

    /// Drops the clock that every pod starts, once the rules have no more use for it.
    pub fn forget_not_started(&mut self) {
        self.0.retain(|clock| clock.symptom != Symptom::NotStarted);
    }
}

impl Symptom {
    fn is_judged(self) -> bool {
        matches!(self, Self::NodeLost | Self::PastDeadline | Self::Hung(_) | Self::Rule(..))
    }

    pub(super) fn container<'p, 'a>(self, pod: &'p Pod<'a>) -> Option<&'p Container<'a>> {
        match self {
            Self::Problem(index, _) | Self::Passing(index) | Self::Down(index) | Self::Rule(_, Some(index)) => {
                pod.containers.get(index)
            }
            Self::InitStalled
            | Self::Unscheduled
            | Self::NotStarted
            | Self::NodeLost
            | Self::PastDeadline
            | Self::Hung(_)
            | Self::Rule(_, None) => None,
        }
    }
}

fn state_of(container: &Container) -> u64 {
    fingerprint((container.waiting_reason(), container.status.restarts))
}

fn symptoms(pod: &Pod, policy: &Policy) -> Vec<Symptom> {
    let mut present = Vec::new();
    let has_essentials =
        pod.meta.annotation(ESSENTIAL).is_some() || policy.file.as_ref().is_some_and(|it| it.names_essentials);
    for (index, container) in pod.containers.iter().enumerate().take(MAX_CONTAINERS) {
        for problem in StartProblem::ALL.into_iter().filter(|problem| problem.afflicts(container)) {
            present.push(Symptom::Problem(index, problem));
            present.extend(has_passing_fault(container).then_some(Symptom::Passing(index)));
        }
        present.extend((has_essentials && is_down(pod, container)).then_some(Symptom::Down(index)));
        present.extend(is_stalled_init(pod, index).then_some(Symptom::InitStalled));
    }
    present.extend(is_unscheduled(pod).then_some(Symptom::Unscheduled));
    // Whether it counts depends on the containers' roles: see `forget_not_started`.
    let not_started = !pod.node.is_empty() && !pod.ordinary().all(Container::has_started);
    present.extend(not_started.then_some(Symptom::NotStarted));
    present
}

/// A container that keeps failing goes through several states in turn, which share one clock.
fn is_between_attempts(container: &Container, symptom: Symptom) -> bool {
    match symptom {
        Symptom::Problem(_, StartProblem::ImagePull | StartProblem::Start) | Symptom::Passing(_) => {
            start_problem(container).is_some()
                || container.waiting_reason() == Some("CrashLoopBackOff")
                || container.exit().is_some_and(Exit::never_ran)
        }
        Symptom::Down(_) => container.status.restarts > 0,
        _ => false,
    }
}
