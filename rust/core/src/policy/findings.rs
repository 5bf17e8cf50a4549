//! The names of findings, which rules can ask for and add to.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

macro_rules! findings {
    ($($name:ident),+) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum FindingKind {
            $($name,)+
            /// The name of a `warn` rule.
            Rule(Arc<str>),
        }

        impl FindingKind {
            pub const BUILT_IN: &[Self] = &[$(Self::$name),+];

            pub fn name(&self) -> &str {
                match self { $(Self::$name => stringify!($name),)+ Self::Rule(name) => name }
            }
        }
    };
}

findings! {
    Unscheduled, Volume, Sandbox, Image, Start, NotStarted, CrashLoop, Outlived, SidecarDown, Hung, NodeLost,
    Terminating, Finalizer, Misconfigured, Unfinished, Leftover, DeadRank, NoPods, Failing, Overdue, Idle, GpuIdle,
    GpuSpin
}

impl FindingKind {
    pub fn built_in(name: &str) -> Option<&'static Self> {
        Self::BUILT_IN.iter().find(|kind| kind.name() == name)
    }

    /// The pod has yet to start its work.
    pub fn is_before_start(&self) -> bool {
        *self <= Self::NotStarted
    }

    /// Only Prometheus tells of it.
    pub fn is_from_signals(&self) -> bool {
        matches!(self, Self::Idle | Self::GpuIdle | Self::GpuSpin)
    }

    /// No pod ever has it.
    pub fn is_for_owners(&self) -> bool {
        matches!(self, Self::NoPods | Self::Failing | Self::Overdue)
    }
}
