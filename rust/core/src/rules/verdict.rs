use super::{Hold, Outcome, Reason};
use crate::time::Time;

/// A judgement in words, free of the bytes that its pod was read from.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub namespace: String,
    pub name: String,
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    pub container: Option<String>,
    pub exit_code: Option<i32>,
    pub message: Option<String>,
    pub finish: bool,
    pub due: Option<Time>,
    pub hold: Option<Hold>,
    pub upcoming: Option<Reason>,
}

impl Verdict {
    pub fn retryable(&self) -> Option<bool> {
        self.reason.as_ref()?.retryable()
    }

    pub fn action(&self) -> &'static str {
        if self.finish { "finish" } else { "none" }
    }
}
