//! Keeps what a container wrote, and the Secrets that a runtime quotes, out of the controller's words.
//!
//! Its log, its Events and its webhooks have other readers than the pod. The rules still see all of the text.

use std::borrow::Cow;

use super::words::quote;
use super::{Cause, Facts};
use crate::api::pod::{Container, Exit, Pod, State};

/// After these, runc and crun quote a variable that they cannot set, with its value.
const BEFORE_A_VALUE: [&str; 3] = ["environment variable", "putenv", "setenv"];
const BEFORE_THE_PROGRAM: [&str; 2] = ["exec: ", "executable file"];

/// The pod as it may be quoted.
pub fn quotable<'p, 'a>(pod: &'p Pod<'a>, facts: &Facts) -> Cow<'p, Pod<'a>> {
    let has_text = |container: &Container| {
        matches!(&container.status.state, State::Waiting { message, .. } if !message.is_empty())
            || container.exit().into_iter().chain(&container.status.last_exit).any(|exit| !exit.message.is_empty())
    };
    if !(facts.withholds_output && pod.containers.iter().any(has_text)) {
        return Cow::Borrowed(pod);
    }
    let mut pod = pod.clone();
    pod.containers.iter_mut().for_each(withhold);
    Cow::Owned(pod)
}

fn withhold(Container { status, expands_program, .. }: &mut Container) {
    let mut exits = Vec::from_iter(&mut status.last_exit);
    match &mut status.state {
        State::Waiting { reason, message } if reason.ends_with("HookError") => *message = "".into(),
        State::Waiting { message, .. } => *message = of_runtime(message, *expands_program).into(),
        State::Terminated(exit) => exits.push(exit),
        State::Running { .. } | State::Unreported => {}
    }
    for exit in exits {
        exit.message = of_exit(exit, *expands_program).into();
    }
}

/// The message of a container that has run is its own, or the end of its log.
fn of_exit(exit: &Exit, expands_program: bool) -> String {
    let is_the_nodes = exit.never_ran() || exit.reason == "ContainerStatusUnknown";
    if is_the_nodes { of_runtime(&exit.message, expands_program) } else { String::new() }
}

fn of_runtime(message: &str, hides_the_program: bool) -> String {
    let signs = BEFORE_A_VALUE.iter().chain(BEFORE_THE_PROGRAM.iter().filter(|_| hides_the_program));
    let end = signs.filter_map(|sign| Some(message.find(sign)? + sign.trim_end_matches([':', ' ']).len())).min();
    end.map_or_else(|| message.into(), |end| format!("{} (the rest may quote a Secret)", &message[..end]))
}

/// An Event's note. That of a probe or a hook ends with its output.
pub fn of_event(reason: &str, note: &str) -> String {
    if matches!(reason, "Unhealthy" | "ProbeWarning") || reason.ends_with("Hook") {
        let own = note.trim_start_matches("(combined from similar events): ");
        return own.split(':').next().unwrap_or_default().into();
    }
    of_runtime(note, true)
}

/// A recorded message, with what the controller had to leave out of it and the pod still shows.
pub fn restored(message: String, pod: &Pod, cause: &Cause) -> String {
    let Some(container) = cause.container.filter(|_| cause.record.is_some()).map(|index| &pod.containers[index]) else {
        return message;
    };
    let mut exits = container.exit().into_iter().chain(&container.status.last_exit);
    let Some(exit) = exits.find(|exit| Some(exit.code) == cause.exit_code && !exit.lost()) else { return message };
    let quoted = |text: &str| match quote(text).trim_end_matches('.') {
        "" => ". See: ".into(),
        text => format!(": {text}. See: "),
    };
    let whole = quoted(&exit.message);
    if message.contains(&whole) {
        return message;
    }
    message.replacen(&quoted(&of_exit(exit, container.expands_program)), &whole, 1)
}
