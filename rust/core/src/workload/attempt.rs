//! One pod's try at an owner's work, and how work ends.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{End, FailureAction};
use crate::api::pod::Phase;
use crate::time::Time;

#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub succeeded: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub pod: String,
    pub rank: Option<u32>,
    pub node: String,
    pub phase: Phase,
    pub created: Option<Time>,
    /// When its kubelet took it on, and when its phase became terminal.
    pub started: Option<Time>,
    pub ended: Option<Time>,
    /// When its work ended, which the phase only follows.
    pub exited: Option<Time>,
    pub exit_code: Option<i32>,
    /// Its finding's name and message, unless it is only on its way.
    pub trouble: Option<(String, String)>,
    /// None while it is open, and for a pod that its owner's end has cut short through no fault of its own.
    pub ending: Option<Ending>,
    /// What failed was the pod, and not something that was done to it.
    pub is_at_fault: bool,
    /// Its owner deleted it, or has let it go uncounted.
    pub is_dropped: bool,
    /// It is about to end, as lastcall has recorded its verdict.
    pub is_recorded: bool,
    /// The mildest and the harshest that its owner may do about it, if it has failed.
    pub actions: RangeInclusive<FailureAction>,
}

impl Ending {
    pub fn success(message: impl Into<String>) -> Self {
        Self { succeeded: true, reason: "Completed".into(), message: message.into() }
    }

    pub fn failure(reason: &str, message: impl Into<String>) -> Self {
        Self { succeeded: false, reason: reason.into(), message: message.into() }
    }

    /// In the owner's own words, and then those of the pod that began it.
    pub(super) fn of_a_failed_owner(end: &End, attempts: &[Attempt]) -> Self {
        let why =
            if end.message.is_empty() { String::new() } else { format!("{}.", end.message.trim_end_matches('.')) };
        Self::failure(&end.reason, first_to_fail(attempts, &why).map_or(why, |it| it.message))
    }
}

impl Attempt {
    pub fn has_succeeded(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.succeeded)
    }

    pub fn failure(&self) -> Option<&Ending> {
        self.ending.as_ref().filter(|ending| !ending.succeeded)
    }

    pub fn lasted(&self, now: Time) -> Duration {
        self.started.map(|started| self.ended.unwrap_or(now).since(started)).unwrap_or_default()
    }

    /// What has gone wrong with it, as a sentence or two.
    pub fn fault(&self) -> Option<String> {
        let failure = self.failure().map(|it| (&it.reason, &it.message));
        let (what, message) = failure.or(self.trouble.as_ref().map(|(finding, message)| (finding, message)))?;
        Some(format!("Pod {}: {what}. {message}", self.pod))
    }

    /// A failure of the owner, with `why` and then this pod's own.
    pub fn as_the_cause(&self, why: &str) -> Option<Ending> {
        let Ending { reason, message, .. } = self.failure()?;
        Some(Ending::failure(reason, format!("{why} Pod {}: {reason}. {message}", self.pod).trim_start()))
    }
}

/// The failure of an owner, with `why` and then the pod that began it. None if no pod has failed.
///
/// Of retries that is the last. Of pods that ran together it is the first, as the others often fail for want of it.
pub fn first_to_fail(attempts: &[Attempt], why: &str) -> Option<Ending> {
    let failures = || attempts.iter().filter(|it| it.failure().is_some());
    let last = failures().max_by_key(|it| it.is_at_fault)?;
    let is_beside = |it: &&Attempt| {
        let had_started = it.started.is_some() && it.exited > last.started && it.started < last.exited;
        had_started && (it.is_at_fault || it.exited < last.exited) && it.rank.is_none_or(|_| it.rank != last.rank)
    };
    let mut together: Vec<_> = failures().filter(|it| it.pod != last.pod).filter(is_beside).chain([last]).collect();
    // A status has whole seconds. Within one, a kill is likelier to be the cause than an error is.
    together.sort_by_key(|it| (it.exited, it.exit_code.is_none_or(|code| code < 128), it.rank, &it.pod));
    let [first, second, ..] = *together else { return last.as_the_cause(why) };
    let Ending { reason, message, .. } = first.failure()?;
    let (pod, node, count) = (&first.pod, &first.node, together.len());
    let order = if first.exited < second.exited { "was the first" } else { "was among the first" };
    let story = format!("{why} Pod {pod} on node {node} {order} of {count} to fail: {reason}. {message}");
    Some(Ending::failure(reason, story.trim_start()))
}
