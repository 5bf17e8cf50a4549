//! Recognises what can keep a pod from starting.

use crate::api::pod::{Condition, ConditionKind, Container, Exit, Pod, State};
use crate::time::Time;

/// Why a container cannot start or stay up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartProblem {
    InvalidImageName,
    ImagePull,
    Start,
    CrashLoop,
}

impl StartProblem {
    /// In the table's order.
    pub const ALL: [Self; 4] = [Self::InvalidImageName, Self::ImagePull, Self::Start, Self::CrashLoop];

    pub fn afflicts(self, container: &Container) -> bool {
        match self {
            Self::CrashLoop => {
                container.is_native_sidecar() && container.status.restarts >= 3 && !container.status.started
            }
            _ => start_problem(container) == Some(self),
        }
    }
}

/// The set of reasons is open. One that is not here never fails a pod.
pub fn start_problem(container: &Container) -> Option<StartProblem> {
    let reason = match &container.status.state {
        State::Waiting { reason, .. } => reason,
        // Some kubelets never try such a sidecar again.
        State::Terminated(exit) if exit.never_ran() && container.is_native_sidecar() => {
            return Some(StartProblem::Start);
        }
        _ => return None,
    };
    let problem = match &**reason {
        "InvalidImageName" => StartProblem::InvalidImageName,
        "ErrImagePull"
        | "ImagePullBackOff"
        | "ErrImageNeverPull"
        | "ImageInspectError"
        | "RegistryUnavailable"
        | "SignatureValidationFailed" => StartProblem::ImagePull,
        "CreateContainerConfigError"
        | "CreateContainerError"
        | "RunContainerError"
        | "PreCreateHookError"
        | "PreStartHookError"
        | "PostStartHookError" => StartProblem::Start,
        _ => return None,
    };
    (!is_about_old_image(container)).then_some(problem)
}

/// The container waits with an error, but its image has since been corrected.
pub fn is_about_old_image(container: &Container) -> bool {
    let State::Waiting { message, .. } = &container.status.state else { return false };
    container.status.of_other_image || quoted_image(message).is_some_and(|it| it != container.image)
}

/// The image in the kubelet's own messages, which quote it just as the spec had it.
fn quoted_image(message: &str) -> Option<&str> {
    let openings = ["Back-off pulling image \"", "Failed to apply default image tag \"", "Container image \""];
    let (image, _) = openings.iter().find_map(|opening| message.strip_prefix(opening))?.split_once('"')?;
    (!image.contains('\\')).then_some(image)
}

/// The image of one of the pod's volumes, if the container waits because that cannot be pulled.
pub fn failing_image_volume<'p>(pod: &'p Pod, container: &Container) -> Option<&'p str> {
    let State::Waiting { message, .. } = &container.status.state else { return None };
    pod.image_volumes.iter().map(|image| &**image).find(|image| message.contains(&format!("\"{image}\"")))
}

/// Whether the kubelet's next attempt could be a long download.
pub fn may_download(container: &Container) -> bool {
    start_problem(container) == Some(StartProblem::ImagePull) && container.waiting_reason() != Some("ErrImageNeverPull")
}

pub fn has_passing_fault(container: &Container) -> bool {
    matches!(&container.status.state, State::Waiting { message, .. } if is_passing_fault(message))
}

/// Whether an error tells of throttling, the network or a slow runtime, which say nothing against the pod.
pub fn is_passing_fault(message: &str) -> bool {
    const SIGNS: [&str; 27] = [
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
        "connection reset",
        "connection refused",
        "no route to host",
        "is unreachable",
        "no such host",
        "server misbehaving",
        "name resolution",
        "broken pipe",
        "timeout",
        "timed out",
        "deadline exceeded",
        "deadlineexceeded",
        "canceled",
        "cancelled",
        "is reserved",
        "failed to reserve",
    ];
    let mut prose = String::with_capacity(message.len() + 1);
    let words = message.as_bytes().split(|byte| !byte.is_ascii_graphic());
    // References, URLs and quoted names can look like anything.
    for mut word in words.filter(|word| !matches!(word, [] | [b'"', ..]) && !word.contains(&b'/')) {
        word = &word[..word.iter().rposition(u8::is_ascii_alphanumeric).map_or(0, |last| last + 1)];
        word = &word[word.iter().position(u8::is_ascii_alphanumeric).unwrap_or(0)..];
        if word.eq_ignore_ascii_case(b"eof") || matches!(word, b"429" | [b'5', b'0'..=b'9', b'0'..=b'9']) {
            return true;
        }
        prose.extend(word.iter().chain(b" ").map(|byte| char::from(byte.to_ascii_lowercase())));
    }
    SIGNS.iter().any(|sign| prose.contains(sign))
}

/// An ordinary container or a native sidecar that has yet to start, or to start again.
pub fn is_down(pod: &Pod, container: &Container) -> bool {
    !container.is_init_step() && !container.is_running() && pod.ending(container).is_none()
}

/// Out of memory with exit 0, which the kubelet neither goes on from nor calls a failure.
pub fn is_stalled_init(pod: &Pod, index: usize) -> bool {
    let container = &pod.containers[index];
    container.init
        && pod.ending(container).is_some_and(Exit::out_of_memory)
        && pod.condition_false(ConditionKind::SandboxReady).is_some()
        && !pod.containers[index + 1..].iter().any(Container::has_started)
}

/// The pod is free to be scheduled, and its scheduler has found no node or has not answered at all.
///
/// A `SchedulerError` does not count: a binding that the gate has refused for now shows as one.
pub fn is_unscheduled(pod: &Pod) -> bool {
    let stands = |answer: &Condition| answer.status == Some(false) && answer.reason != "SchedulerError";
    !pod.gated && pod.node.is_empty() && pod.condition(ConditionKind::Scheduled).is_none_or(stands)
}

pub fn unscheduled_since(pod: &Pod) -> Option<Time> {
    pod.condition(ConditionKind::Scheduled).map_or(pod.meta.created, |condition| condition.since)
}
