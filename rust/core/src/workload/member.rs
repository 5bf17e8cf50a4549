//! What a gang counts of each of its pods.

use super::Part;
use super::idleness::Observed;
use crate::api::pod::Phase;
use crate::signals::Pace;
use crate::time::Time;

/// What a pod means for the hung members of its gang. The later is the livelier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    #[default]
    NotRunning,
    Hung,
    /// The agent has stated that it is hung, but not lately.
    Unconfirmed,
    AtWork,
}

#[derive(Clone, Debug, Default)]
pub struct Member {
    pub progress: Progress,
    pub phase: Phase,
    /// Whether its work has succeeded, if that is settled and the pod has not ended.
    pub lingers: Option<bool>,
    pub tie: Tie,
    /// By its built-in finding, whatever a rule calls that.
    pub has_not_started: bool,
    /// None unless Prometheus is to be asked about it.
    pub pace: Option<Pace>,
    /// It runs and may have GPUs, or it is on its way and may be waited for. Only with signals.
    pub counts_for_gpus: bool,
    /// None in place of an empty one.
    pub particulars: Option<Box<Particulars>>,
}

/// What most members have none of.
#[derive(Clone, Debug)]
pub struct Particulars {
    pub seat: Option<Seat>,
    pub blocked: Option<Box<Blocked>>,
    /// When lastcall failed it, if that was for a hang of the whole gang.
    pub failed_with_gang: Option<Time>,
    pub observed: Option<Box<Observed>>,
}

/// The pods that one can only make progress with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tie {
    #[default]
    Nobody,
    Siblings,
    Group,
}

/// A pod's place in a group.
#[derive(Clone, Debug)]
pub struct Seat {
    pub part: Part,
    pub pool: Box<str>,
    /// It does its share of the work, or has done it.
    pub is_up: bool,
    /// The others are enough without it.
    pub is_spare: bool,
    /// Set once it has ended, and nothing will replace it.
    pub end: Option<Time>,
    pub name: Box<str>,
}

/// A rank that is not going to start by itself. The one that has waited longest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blocked {
    pub since: Time,
    pub rank: u32,
    pub finding: &'static str,
}

impl Progress {
    pub fn is_stated_hung(self) -> bool {
        matches!(self, Self::Hung | Self::Unconfirmed)
    }

    pub fn may_be_at_work(self) -> bool {
        matches!(self, Self::AtWork | Self::Unconfirmed)
    }
}

impl Member {
    pub fn particulars(&self) -> &Particulars {
        const NONE: &Particulars = &Particulars { seat: None, blocked: None, failed_with_gang: None, observed: None };
        self.particulars.as_deref().unwrap_or(NONE)
    }
}

impl Particulars {
    pub fn if_any(self) -> Option<Box<Self>> {
        let Self { seat, blocked, failed_with_gang, observed } = &self;
        (seat.is_some() || blocked.is_some() || failed_with_gang.is_some() || observed.is_some()).then(|| self.into())
    }
}
