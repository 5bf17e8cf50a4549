//! The part of a pod that lastcall reads, borrowed from the bytes it arrived in.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Time;

pub type Text<'a> = Cow<'a, str>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pod<'a> {
    pub namespace: Text<'a>,
    pub name: Text<'a>,
    pub uid: Text<'a>,
    pub resource_version: Text<'a>,
    pub created: Option<Time>,
    pub deletion: Option<Time>,
    pub deletion_grace_seconds: Option<i64>,
    pub labels: Vec<(Text<'a>, Text<'a>)>,
    /// Only those that lastcall understands.
    pub annotations: Vec<(Text<'a>, Text<'a>)>,
    /// The controlling owner, or else the first.
    pub owner: Option<Owner<'a>>,

    pub node: Text<'a>,
    pub restart_policy: RestartPolicy,
    pub termination_grace_seconds: Option<i64>,
    pub gated: bool,
    /// Init containers in their order, then ordinary ones, each joined with its status.
    pub containers: Vec<Container<'a>>,

    pub phase: Phase,
    pub reason: Text<'a>,
    pub message: Text<'a>,
    pub start_time: Option<Time>,
    pub conditions: Vec<Condition<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Owner<'a> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    pub uid: Text<'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RestartPolicy {
    #[default]
    Always,
    OnFailure,
    Never,
    /// A value from a later Kubernetes. Assumed to restart, so that nothing ends by mistake.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Unknown,
    Pending,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConditionKind {
    Scheduled,
    SandboxReady,
    Initialized,
    Ready,
    DisruptionTarget,
    AllContainersRestarting,
    /// lastcall has recorded a verdict.
    Finished,
    /// The verdict was recorded with no phase, for the agent to act on.
    Signalled,
    /// True once every webhook has had the verdict; False while some are owed it.
    Reported,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition<'a> {
    pub kind: ConditionKind,
    /// None is `Unknown`.
    pub status: Option<bool>,
    pub since: Option<Time>,
    pub reason: Text<'a>,
    pub message: Text<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Container<'a> {
    pub name: Text<'a>,
    pub image: Text<'a>,
    pub init: bool,
    pub restart_policy: Option<RestartPolicy>,
    pub restart_rules: Vec<RestartRule>,
    /// Carries the environment variable by which `OpenKruise` marks a sidecar.
    pub kruise_sidecar: bool,
    pub pre_stop: Option<PreStop>,
    pub exec_probe: bool,
    pub status: Status<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RestartRule {
    pub restarts_all: bool,
    /// True for `In`, false for `NotIn`. An operator from a later Kubernetes matches every exit.
    pub inclusive: Option<bool>,
    pub exit_codes: Vec<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PreStop {
    Exec,
    Sleep {
        seconds: i64,
    },
    /// A hook whose end cannot be seen from the node, such as an HTTP request.
    Opaque,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status<'a> {
    pub id: Text<'a>,
    pub state: State<'a>,
    pub last_exit: Option<Exit<'a>>,
    pub restarts: i32,
    pub started: bool,
    pub stop_signal: Text<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum State<'a> {
    #[default]
    Unreported,
    Waiting {
        reason: Text<'a>,
        message: Text<'a>,
    },
    Running {
        since: Option<Time>,
    },
    Terminated(Exit<'a>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exit<'a> {
    pub code: i32,
    pub signal: i32,
    pub reason: Text<'a>,
    pub message: Text<'a>,
    pub at: Option<Time>,
}

/// What the kubelet does after an exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterExit {
    Stays,
    Restarts,
    RestartsAll,
}

impl Phase {
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

impl Owner<'_> {
    pub fn is_job(&self) -> bool {
        self.kind == "Job" && self.api_version.starts_with("batch/")
    }
}

impl Exit<'_> {
    pub fn out_of_memory(&self) -> bool {
        self.reason == "OOMKilled"
    }

    /// The kubelet lost track of the container, and made the exit code up.
    pub fn lost(&self) -> bool {
        self.reason == "ContainerStatusUnknown"
    }
}

impl RestartRule {
    fn matches(&self, code: i32) -> bool {
        self.inclusive.is_none_or(|inclusive| self.exit_codes.contains(&code) == inclusive)
    }
}

impl<'a> Container<'a> {
    pub fn is_native_sidecar(&self) -> bool {
        self.init && self.restart_policy == Some(RestartPolicy::Always)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.status.state, State::Running { .. })
    }

    pub fn exit(&self) -> Option<&Exit<'a>> {
        match &self.status.state {
            State::Terminated(exit) => Some(exit),
            _ => None,
        }
    }

    pub fn waiting_reason(&self) -> Option<&str> {
        match &self.status.state {
            State::Waiting { reason, .. } => Some(reason),
            _ => None,
        }
    }

    /// A container ID proves nothing: one that never started can have it.
    pub fn has_started(&self) -> bool {
        self.is_running() || self.exit().is_some() || self.status.last_exit.is_some() || self.status.restarts > 0
    }

    pub fn latest_exit_time(&self) -> Option<Time> {
        self.exit().or(self.status.last_exit.as_ref())?.at
    }
}

impl<'a> Pod<'a> {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.iter().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    pub fn condition(&self, kind: ConditionKind) -> Option<&Condition<'a>> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    /// The condition, if it is True.
    pub fn holding(&self, kind: ConditionKind) -> Option<&Condition<'a>> {
        self.condition(kind).filter(|condition| condition.status == Some(true))
    }

    /// The condition, if it is False.
    pub fn lacking(&self, kind: ConditionKind) -> Option<&Condition<'a>> {
        self.condition(kind).filter(|condition| condition.status == Some(false))
    }

    pub fn ordinary(&self) -> impl Iterator<Item = &Container<'a>> {
        self.containers.iter().filter(|container| !container.init)
    }

    pub fn termination_grace(&self) -> Duration {
        // The kubelet reads a negative value as one second.
        Duration::from_secs(self.termination_grace_seconds.unwrap_or(30).try_into().unwrap_or(1))
    }

    /// Restart rules first, then the container's own policy, then the pod's.
    pub fn after_exit(&self, container: &Container, code: i32) -> AfterExit {
        if let Some(rule) = container.restart_rules.iter().find(|rule| rule.matches(code)) {
            return if rule.restarts_all { AfterExit::RestartsAll } else { AfterExit::Restarts };
        }
        match container.restart_policy.unwrap_or(self.restart_policy) {
            RestartPolicy::Never => AfterExit::Stays,
            RestartPolicy::OnFailure if code == 0 => AfterExit::Stays,
            _ => AfterExit::Restarts,
        }
    }

    /// The exit of a container that has ended: it is terminated, and will not be restarted.
    pub fn ending<'c>(&self, container: &'c Container<'a>) -> Option<&'c Exit<'a>> {
        container.exit().filter(|exit| self.after_exit(container, exit.code) == AfterExit::Stays)
    }

    /// The latest moment that the status mentions: a stand-in for an exit that has no time.
    pub fn last_change(&self) -> Option<Time> {
        let conditions = self.conditions.iter().filter(|condition| condition.kind != ConditionKind::Reported);
        let containers = self.containers.iter().map(|container| match container.status.state {
            State::Running { since } => since,
            _ => container.latest_exit_time(),
        });
        let times = conditions.map(|condition| condition.since).chain(containers);
        times.chain([self.start_time]).max().flatten().or(self.created)
    }
}
