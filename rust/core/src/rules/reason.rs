//! The public names of verdicts and their causes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
        /// The set is open: a pod can carry a verdict that another release recorded.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Reason {
            $($name,)+
            Other { name: Arc<str>, outcome: Outcome, retryable: Option<bool> },
        }

        impl Reason {
            pub fn built_in(name: &str) -> Option<Self> {
                match name { $(stringify!($name) => Some(Self::$name),)+ _ => None }
            }

            pub fn name(&self) -> &str {
                match self { $(Self::$name => stringify!($name),)+ Self::Other { name, .. } => name }
            }

            pub fn outcome(&self) -> Outcome {
                match self { $(Self::$name => Outcome::$outcome,)+ Self::Other { outcome, .. } => *outcome }
            }

            /// Said of failures only.
            pub fn retryable(&self) -> Option<bool> {
                match self { $(Self::$name => $retryable,)+ Self::Other { retryable, .. } => *retryable }
            }
        }
    };
}

reasons! {
    LongRunning: Ignored, None;
    OptedOut: Ignored, None;
    Misconfigured: Ignored, None;
    JobEnded: Ignored, None;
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
    Hung: Failed, Some(true);
    PodFailed: Failed, Some(true);
}
