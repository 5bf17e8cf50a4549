//! Recognises what can keep a pod from starting, and remembers when it was first seen.

use std::time::Duration;

use super::Trouble;
use crate::pod::{Condition, ConditionKind, Container, Exit, Pod, State};

/// The set of reasons is open. One that is not here never fails a pod.
pub fn waiting_trouble(container: &Container) -> Option<Trouble> {
    match container.waiting_reason()? {
        "InvalidImageName" => Some(Trouble::InvalidImageName),
        "ErrImagePull"
        | "ImagePullBackOff"
        | "ErrImageNeverPull"
        | "ImageInspectError"
        | "RegistryUnavailable"
        | "SignatureValidationFailed" => Some(Trouble::ImagePull),
        "CreateContainerConfigError"
        | "CreateContainerError"
        | "RunContainerError"
        | "PreCreateHookError"
        | "PreStartHookError"
        | "PostStartHookError" => Some(Trouble::Start),
        _ => None,
    }
}

impl Trouble {
    pub(super) fn afflicts(self, container: &Container) -> bool {
        match self {
            Self::CrashLoop => {
                container.is_native_sidecar() && container.status.restarts >= 3 && !container.status.started
            }
            _ => waiting_trouble(container) == Some(self),
        }
    }
}

/// Whether the pull error shows throttling or an HTTP 5xx, which say nothing against the image.
pub fn is_throttled(container: &Container) -> bool {
    const SIGNS: [&str; 11] = [
        "toomanyrequests",
        "too many requests",
        "rate limit",
        "rate exceeded",
        "qps exceeded",
        "quota exceeded",
        "throttl",
        "internal server error",
        "bad gateway",
        "service unavailable",
        "gateway time",
    ];
    let State::Waiting { message, .. } = &container.status.state else { return false };
    let message = message.to_ascii_lowercase();
    let image = container.image.to_ascii_lowercase();
    // References and URLs hold ports, tags and names that can look like anything.
    let words = message.split_whitespace().filter(|word| !word.contains('/') && word.trim_matches(['"', ':']) != image);
    let words: Vec<_> = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).collect();
    let is_status = |word: &&str| word.len() == 3 && matches!(word.parse(), Ok(429 | 500..=599));
    let prose = words.join(" ");
    words.iter().any(is_status) || SIGNS.iter().any(|sign| prose.contains(sign))
}

pub fn is_stalled_init(pod: &Pod, at: usize) -> bool {
    let container = &pod.containers[at];
    container.init
        && pod.ending(container).is_some_and(Exit::out_of_memory)
        && pod.lacking(ConditionKind::SandboxReady).is_some()
        && !pod.containers[at + 1..].iter().any(Container::has_started)
}

pub fn unschedulable<'p>(pod: &'p Pod) -> Option<&'p Condition<'p>> {
    let waiting = !pod.gated && pod.node.is_empty();
    pod.lacking(ConditionKind::Scheduled).filter(|condition| waiting && condition.reason == "Unschedulable")
}

/// Something whose duration matters. A number indexes [`Pod::containers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    Trouble(usize, Trouble),
    Throttled(usize),
    InitStalled,
    Unschedulable,
    Idle,
}

/// When a watcher first saw each of a pod's present symptoms, on a clock that is never set.
#[derive(Clone, Debug, Default)]
pub struct Sightings {
    first: Vec<(Symptom, Duration)>,
    now: Duration,
}

impl Sightings {
    pub fn is_empty(&self) -> bool {
        self.first.is_empty()
    }

    pub(super) fn age(&self, symptom: Symptom) -> Option<Duration> {
        let (_, first) = self.first.iter().find(|(it, _)| *it == symptom)?;
        Some(self.now.saturating_sub(*first))
    }

    /// Starts a clock for each new symptom, and drops those of symptoms that have cleared.
    pub fn update(&mut self, pod: &Pod, now: Duration) {
        let present = symptoms(pod);
        self.now = now;
        self.first.retain(|&(symptom, _)| present.contains(&symptom) || is_between_attempts(pod, symptom));
        for symptom in present {
            if self.age(symptom).is_none() {
                self.first.push((symptom, now));
            }
        }
    }

    /// Drops the clock that every pod starts, once the rules have no more use for it.
    pub fn forget_idle(&mut self) {
        self.first.retain(|(symptom, _)| *symptom != Symptom::Idle);
    }
}

fn symptoms(pod: &Pod) -> Vec<Symptom> {
    let mut present = Vec::new();
    for (at, container) in pod.containers.iter().enumerate() {
        for trouble in Trouble::ALL.into_iter().filter(|trouble| trouble.afflicts(container)) {
            present.push(Symptom::Trouble(at, trouble));
            if trouble == Trouble::ImagePull && is_throttled(container) {
                present.push(Symptom::Throttled(at));
            }
        }
        present.extend(is_stalled_init(pod, at).then_some(Symptom::InitStalled));
    }
    present.extend(unschedulable(pod).map(|_| Symptom::Unschedulable));
    // Whether it counts depends on the containers' roles: see `forget_idle`.
    present.extend((!pod.ordinary().all(Container::has_started)).then_some(Symptom::Idle));
    present
}

/// A container that keeps failing to start shows several reasons in turn, which share one clock.
fn is_between_attempts(pod: &Pod, symptom: Symptom) -> bool {
    let (Symptom::Trouble(at, Trouble::ImagePull | Trouble::Start) | Symptom::Throttled(at)) = symptom else {
        return false;
    };
    pod.containers.get(at).is_some_and(|container| {
        waiting_trouble(container).is_some()
            || container.waiting_reason() == Some("CrashLoopBackOff")
            || container.exit().is_some_and(|exit| exit.reason == "StartError")
    })
}
