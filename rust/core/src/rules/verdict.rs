//! The vocabulary of the rules.

use super::{Hold, Record};
use crate::pod::Pod;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Active,
    Succeeded,
    Failed,
    Ignored,
}

impl Outcome {
    pub const ALL: [Self; 4] = [Self::Active, Self::Succeeded, Self::Failed, Self::Ignored];

    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Ignored => "ignored",
        }
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

macro_rules! reasons {
    ($($name:ident: $outcome:ident, $retryable:expr;)+) => {
        /// The public name of a verdict's cause.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason { $($name),+ }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$name),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name)),+ }
            }

            pub fn outcome(self) -> Outcome {
                match self { $(Self::$name => Outcome::$outcome),+ }
            }

            /// Said of failures only.
            pub fn retryable(self) -> Option<bool> {
                match self { $(Self::$name => $retryable),+ }
            }
        }
    };
}

reasons! {
    LongRunning: Ignored, None;
    OptedOut: Ignored, None;
    Misconfigured: Ignored, None;
    Completed: Succeeded, None;
    DeadlineExceeded: Failed, Some(false);
    InitContainerFailed: Failed, Some(false);
    ContainerFailed: Failed, Some(false);
    OOMKilled: Failed, Some(false);
    InvalidImageName: Failed, Some(false);
    Disrupted: Failed, Some(true);
    SidecarFailed: Failed, Some(true);
    ImagePullFailed: Failed, Some(true);
    CreateContainerFailed: Failed, Some(true);
    StartupCrashLoop: Failed, Some(true);
    Unschedulable: Failed, Some(true);
    StartTimeout: Failed, Some(true);
    PodFailed: Failed, Some(true);
}

/// Why a container cannot start or stay up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    InvalidImageName,
    ImagePull,
    Start,
    CrashLoop,
}

impl Trouble {
    /// In the table's order.
    pub const ALL: [Self; 4] = [Self::InvalidImageName, Self::ImagePull, Self::Start, Self::CrashLoop];
}

/// A row of the table. `at` indexes [`Pod::containers`].
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    LongRunning,
    OptedOut,
    Recorded(Box<Record>),
    Misconfigured(String),
    DeadlineExceeded,
    Disrupted,
    Lost {
        at: usize,
    },
    Leaving,
    NeverLeft,
    RestartingAll,
    Exited {
        at: usize,
        reason: Reason,
    },
    /// Out of memory with exit 0, which the kubelet neither goes on from nor calls a failure.
    InitStalled {
        at: usize,
    },
    Completed,
    Stuck {
        at: usize,
        trouble: Trouble,
        essential: bool,
    },
    Unschedulable,
    StartTimeout,
    PhaseSucceeded,
    PhaseFailed,
    /// A main has failed, but without fail-fast the others work on.
    OthersAtWork {
        failed: usize,
    },
    Working,
}

impl Cause {
    pub fn reason(&self) -> Option<Reason> {
        Some(match self {
            Self::LongRunning => Reason::LongRunning,
            Self::OptedOut => Reason::OptedOut,
            Self::Recorded(record) => record.reason,
            Self::Misconfigured(_) => Reason::Misconfigured,
            Self::DeadlineExceeded => Reason::DeadlineExceeded,
            Self::Disrupted | Self::Lost { .. } | Self::NeverLeft => Reason::Disrupted,
            Self::Exited { reason, .. } => *reason,
            Self::InitStalled { .. } => Reason::OOMKilled,
            Self::Completed | Self::PhaseSucceeded => Reason::Completed,
            Self::Stuck { essential: true, .. } => Reason::SidecarFailed,
            Self::Stuck { trouble: Trouble::InvalidImageName, .. } => Reason::InvalidImageName,
            Self::Stuck { trouble: Trouble::ImagePull, .. } => Reason::ImagePullFailed,
            Self::Stuck { trouble: Trouble::Start, .. } => Reason::CreateContainerFailed,
            Self::Stuck { trouble: Trouble::CrashLoop, .. } => Reason::StartupCrashLoop,
            Self::Unschedulable => Reason::Unschedulable,
            Self::StartTimeout => Reason::StartTimeout,
            Self::PhaseFailed => Reason::PodFailed,
            Self::Leaving | Self::RestartingAll | Self::OthersAtWork { .. } | Self::Working => return None,
        })
    }

    pub fn outcome(&self) -> Outcome {
        self.reason().map_or(Outcome::Active, Reason::outcome)
    }

    /// Rests on time having passed, and so on the status being fresh. It may yet clear.
    pub fn is_from_grace(&self) -> bool {
        match self {
            Self::Stuck { trouble, .. } => *trouble != Trouble::InvalidImageName,
            Self::InitStalled { .. } | Self::Unschedulable | Self::StartTimeout => true,
            _ => false,
        }
    }

    /// A failure to start that no retry can mend, and that has no exit code to match on.
    pub fn is_unrecoverable(&self) -> bool {
        matches!(self, Self::InitStalled { .. }) || self.reason() == Some(Reason::InvalidImageName)
    }

    /// The container at fault, and its exit code.
    pub(super) fn blame<'p>(&'p self, pod: &'p Pod) -> (Option<&'p str>, Option<i32>) {
        match *self {
            Self::Recorded(ref record) => (record.container.as_deref(), record.exit_code),
            Self::Lost { at } | Self::Exited { at, .. } | Self::InitStalled { at } | Self::Stuck { at, .. } => {
                let container = &pod.containers[at];
                let exit = match self {
                    Self::Stuck { trouble: Trouble::CrashLoop, .. } => {
                        container.exit().or(container.status.last_exit.as_ref())
                    }
                    _ => container.exit(),
                };
                (Some(&container.name), exit.map(|exit| exit.code))
            }
            _ => (None, None),
        }
    }
}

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
        self.reason?.retryable()
    }

    pub fn action(&self) -> &'static str {
        if self.finish { "finish" } else { "none" }
    }
}
