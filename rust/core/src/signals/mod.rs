//! What cAdvisor's and DCGM's series say of running pods, by way of any server that has Prometheus' API.
//!
//! Nothing here does I/O. An [`Inquiry`] words a few queries, however many pods there are, and turns the answers into
//! the [`Signals`] of each pod. Every claim of quiet rests on a point that is there: a missing one ends it.

mod answer;
mod cover;
mod evidence;
mod grid;
mod inquiry;
mod matchers;
mod promql;
mod subject;
mod survey;

use std::sync::Arc;
use std::time::Duration;

pub use answer::Refusal;
pub use grid::Pace;
pub use inquiry::{Inquiry, Query};
pub use matchers::Matchers;
pub use subject::{Devices, Subject, last_start_or_exit};
pub use survey::Survey;

use crate::time::Time;

/// For how long after an answer a pod may be ended by it.
pub const FRESH_FOR: Duration = Duration::from_secs(60);
/// For how long a finding outlasts an outage, so that a restart of Prometheus closes no episode.
pub const KEPT_FOR: Duration = Duration::from_secs(15 * 60);

/// Of one pod, as of the last answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signals {
    /// Of next to no CPU use, traffic or disk I/O.
    pub quiet: Option<Stretch>,
    /// None if no series of a GPU has ever named the pod.
    pub gpus: Option<Box<Gpus>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gpus {
    pub unused: Option<Stretch>,
    pub spinning: Option<Stretch>,
    /// When one was last seen to be in use, and not to spin.
    pub worked_at: Option<Time>,
    /// A sentence on an XID error.
    pub fault: Option<Arc<str>>,
    /// In watts, since the pod started.
    peak: Option<f64>,
    /// A fingerprint of the XIDs whose past has been looked into.
    known_xids: Option<u64>,
}

/// An unbroken stretch of time, up to the last answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    /// From when every step of it has been seen. Only this counts towards a time-out.
    pub proven_from: Time,
    /// When it began, which a coarser look may put earlier.
    pub since: Time,
    /// As they were when it was first seen, so that its words stay the same.
    pub figures: Arc<str>,
}

impl Signals {
    pub const NONE: &Self = &Self { quiet: None, gpus: None };
}
