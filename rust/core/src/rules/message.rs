//! Says why, in one line that holds no control characters.

use std::fmt::Write;

use super::symptoms::unschedulable;
use super::{Cause, Judgement, Reason, Trouble};
use crate::pod::{ConditionKind, Container, Exit, Pod, State};
use crate::text::{excerpt, shell_word};

/// With these, a message about a pod with ordinary names fits the 1 kB note of an Event.
const NAME_BYTES: usize = 200;
const QUOTE_BYTES: usize = 500;

pub fn describe(pod: &Pod, judgement: &Judgement) -> Option<String> {
    Some(match (&judgement.cause, &judgement.upcoming) {
        (Cause::Working, Some((_, upcoming))) => sentence(pod, upcoming),
        (Cause::Working, None) => return None,
        (cause, _) => sentence(pod, cause),
    })
}

fn sentence(pod: &Pod, cause: &Cause) -> String {
    let of_pod = |what: &str, quote: &str| with_hint(what.into(), quote, pod, None);
    match *cause {
        Cause::LongRunning => "The pod always restarts its containers, so it is not meant to end.".into(),
        Cause::OptedOut => "The pod opts out with lastcall/ignore.".into(),
        Cause::Recorded(ref record) => record.message.clone(),
        Cause::Misconfigured(ref complaint) => complaint.clone(),
        Cause::DeadlineExceeded => of_pod("The pod ran past its activeDeadlineSeconds", &pod.message),
        Cause::Disrupted => disrupted(pod),
        Cause::Leaving => "The pod is being deleted or disrupted.".into(),
        Cause::NeverLeft => of_pod("The pod was deleted, but its node has not ended it", ""),
        Cause::RestartingAll => "All containers are being restarted.".into(),
        Cause::Exited { at, reason: Reason::SidecarFailed } => {
            exited(pod, &pod.containers[at], " before the main containers were done")
        }
        Cause::Exited { at, .. } | Cause::Lost { at } | Cause::InitStalled { at } => {
            exited(pod, &pod.containers[at], "")
        }
        Cause::OthersAtWork { failed } => exited(pod, &pod.containers[failed], ", but another main is still at work"),
        Cause::Completed => completed(pod),
        Cause::Stuck { at, trouble, .. } => stuck(pod, &pod.containers[at], trouble),
        Cause::Unschedulable => of_pod("The pod cannot be scheduled", unschedulable(pod).map_or("", |it| &it.message)),
        Cause::StartTimeout => not_started(pod),
        Cause::PhaseSucceeded => "The pod succeeded.".into(),
        Cause::PhaseFailed => of_pod("The pod failed", &joined(&pod.reason, &pod.message)),
        Cause::Working => String::new(),
    }
}

fn joined(reason: &str, message: &str) -> String {
    if reason.is_empty() || message.is_empty() { [reason, message].concat() } else { [reason, message].join(": ") }
}

/// Adds the kubelet's own words, and the command that shows more.
fn with_hint(mut text: String, quote: &str, pod: &Pod, logs_of: Option<&Container>) -> String {
    let quote = excerpt(quote, QUOTE_BYTES);
    if !quote.is_empty() {
        text.push_str(": ");
        text.push_str(quote.trim_end_matches('.'));
    }
    text.push_str(if logs_of.is_some() { ". See: kubectl logs " } else { ". See: kubectl describe pod " });
    text.push_str(&shell_word(&pod.name));
    let options = [(" -n ", &*pod.namespace), (" -c ", logs_of.map_or("", |container| &container.name))];
    for (flag, value) in options.into_iter().filter(|(_, value)| !value.is_empty()) {
        text.push_str(flag);
        text.push_str(&shell_word(value));
    }
    text
}

fn subject(container: &Container) -> String {
    let kind = match container.init {
        true if container.is_native_sidecar() => "Native sidecar",
        true => "Init container",
        false => "Container",
    };
    let mut text = String::with_capacity(256);
    text.extend([kind, " \"", &excerpt(&container.name, NAME_BYTES), "\" (image "]);
    text.extend([&excerpt(&container.image, NAME_BYTES), ")"]);
    text
}

fn push_exit_code(text: &mut String, exit: &Exit) {
    const SIGNALS: [&str; 15] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM",
    ];
    // Few runtimes fill in the signal; the convention of 128 + N is all there is.
    let signal = if exit.signal > 0 { exit.signal } else { exit.code.saturating_sub(128) };
    let name = usize::try_from(signal.saturating_sub(1)).ok().and_then(|index| SIGNALS.get(index));
    let _ = match name {
        Some(name) if !exit.lost() => write!(text, "exit code {} (SIG{name})", exit.code),
        None if exit.signal > 0 => write!(text, "exit code {} (signal {signal})", exit.code),
        _ => write!(text, "exit code {}", exit.code),
    };
}

fn exited(pod: &Pod, container: &Container, circumstance: &str) -> String {
    let mut text = subject(container);
    let Some(exit) = container.exit() else { return text };
    text.push_str(match &*exit.reason {
        _ if exit.out_of_memory() => " ran out of memory (OOMKilled) and ended with ",
        _ if exit.lost() => " was lost by the kubelet, which gives it ",
        "StartError" => " could not be started and ended with ",
        _ => " ended with ",
    });
    push_exit_code(&mut text, exit);
    text.push_str(circumstance);
    let has_logs = !exit.lost() && exit.reason != "StartError";
    with_hint(text, &exit.message, pod, has_logs.then_some(container))
}

fn completed(pod: &Pod) -> String {
    let mut text = String::from("Every main container ended with exit code 0.");
    let survived = |container: &&Container| container.exit().is_some_and(|exit| exit.code == 0 && exit.out_of_memory());
    if let Some(container) = pod.ordinary().find(survived) {
        let name = excerpt(&container.name, NAME_BYTES);
        let _ = write!(text, " A process in \"{name}\" was OOMKilled, so check its output.");
    }
    let left: Vec<_> = pod.ordinary().filter(|it| pod.ending(it).is_none()).map(|it| &*it.name).collect();
    if !left.is_empty() && !pod.phase.is_terminal() {
        text.extend([" Outlived by: ", &excerpt(&left.join(", "), NAME_BYTES), "."]);
    }
    text
}

fn stuck(pod: &Pod, container: &Container, trouble: Trouble) -> String {
    let mut text = subject(container);
    text.push_str(match trouble {
        Trouble::InvalidImageName => " has an invalid image name",
        Trouble::ImagePull => " cannot get its image",
        Trouble::Start => " cannot be started",
        Trouble::CrashLoop => " has not come up",
    });
    if trouble != Trouble::CrashLoop {
        return with_hint(text, &waiting_words(container), pod, None);
    }
    let _ = write!(text, " after {} restarts", container.status.restarts);
    let last = container.exit().or(container.status.last_exit.as_ref());
    if let Some(exit) = last {
        text.push_str(", the last with ");
        push_exit_code(&mut text, exit);
    }
    let quote = last.map(|exit| exit.message.to_string()).filter(|message| !message.is_empty());
    with_hint(text, &quote.unwrap_or_else(|| waiting_words(container)), pod, Some(container))
}

fn waiting_words(container: &Container) -> String {
    match &container.status.state {
        State::Waiting { reason, message } => joined(reason, message),
        _ => String::new(),
    }
}

fn not_started(pod: &Pod) -> String {
    let mut text = String::from("No main container has started");
    let blocker = pod.containers.iter().find(|container| container.waiting_reason().is_some());
    if let Some(container) = blocker {
        text.extend([". ", &subject(container), " is waiting"]);
    }
    with_hint(text, &blocker.map(waiting_words).unwrap_or_default(), pod, None)
}

fn disrupted(pod: &Pod) -> String {
    let (what, quote) = match pod.holding(ConditionKind::DisruptionTarget) {
        Some(condition) if pod.reason.is_empty() => {
            ("The pod was disrupted", joined(&condition.reason, &condition.message))
        }
        None if pod.reason.is_empty() && pod.deletion.is_some() => {
            ("The pod was deleted before its work was done", String::new())
        }
        _ => ("The pod was disrupted", joined(&pod.reason, &pod.message)),
    };
    with_hint(what.into(), &quote, pod, None)
}
