//! A `Pod`.

mod fields;
mod footprint;
mod packed;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use super::compact::Id;
pub(super) use fields::Draft;
pub use footprint::HostPort;
pub use packed::{Ids, Packed, has_uid, unpack_name, unpack_uid};

use super::meta::Meta;
use super::resources::ResourceList;
use crate::time::Time;
use crate::wire::Text;

/// It serialises as its spec alone. [`Packed`] holds all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pod<'a> {
    #[serde(skip)]
    pub meta: Meta<'a>,

    #[serde(skip)]
    pub node: Text<'a>,
    pub restart_policy: RestartPolicy,
    pub termination_grace_seconds: Option<i64>,
    pub active_deadline_seconds: Option<i64>,
    pub gated: bool,
    pub priority: i32,
    pub scheduler_name: Text<'a>,
    /// The name of its `PodGroup`, of the kind that Kubernetes itself has.
    pub scheduling_group: Text<'a>,
    pub host_network: bool,
    pub host_pid: bool,
    pub has_subdomain: bool,
    /// The images that it mounts as volumes.
    pub image_volumes: Vec<Text<'a>>,
    pub runtime_class: Text<'a>,
    pub tolerates_virtual_kubelet: bool,
    pub overhead: ResourceList<'a>,
    pub pod_level_requests: ResourceList<'a>,
    /// It claims devices through dynamic resource allocation.
    pub claims: bool,
    /// Init containers in their order, then ordinary ones, each joined with its status.
    pub containers: Vec<Container<'a>>,

    #[serde(skip)]
    pub phase: Phase,
    #[serde(skip)]
    pub reason: Text<'a>,
    #[serde(skip)]
    pub message: Text<'a>,
    #[serde(skip)]
    pub start_time: Option<Time>,
    #[serde(skip)]
    pub conditions: Vec<Condition<'a>>,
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
    /// `Ready`, once it gives a terminal phase as its reason.
    PhaseSeen,
    DisruptionTarget,
    AllContainersRestarting,
    ResizePending,
    /// lastcall has recorded a verdict.
    Finished,
    Retryable,
    /// The verdict was recorded with no phase, for the agent to act on.
    Signalled,
    /// The verdict was recorded with no phase, for the kubelet to fail the pod by its deadline.
    Deadline,
    /// Its message lists the webhooks that have had the verdict. False while some are owed it.
    Reported,
    /// True until its Job has been failed too, or spared.
    FailJob,
    /// The agent's statement, with the evidence for its message.
    Hung,
    /// The same as data, with the stacks.
    HangDetails,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition<'a> {
    pub kind: ConditionKind,
    /// None is `Unknown`.
    pub status: Option<bool>,
    #[serde(skip)]
    pub since: Option<Time>,
    /// When it was last confirmed.
    #[serde(skip)]
    pub probed: Option<Time>,
    pub reason: Text<'a>,
    pub message: Text<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Container<'a> {
    pub name: Text<'a>,
    pub image: Text<'a>,
    /// The name of the program that it runs is made from a variable, which may hold a Secret.
    pub expands_program: bool,
    pub init: bool,
    pub restart_policy: Option<RestartPolicy>,
    pub restart_rules: Vec<RestartRule>,
    /// Carries the environment variable by which `OpenKruise` marks a sidecar.
    pub kruise_sidecar: bool,
    pub pre_stop: Option<PreStop>,
    pub exec_probe: bool,
    /// Those for liveness and readiness, which go on for as long as it runs.
    pub probes: Vec<Probe<'a>>,
    pub post_start: bool,
    pub startup_probe: bool,
    pub requests: ResourceList<'a>,
    pub host_ports: Vec<HostPort>,
    pub resize_policy: bool,
    #[serde(skip)]
    pub status: Status<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Probe<'a> {
    pub exec: bool,
    /// Empty unless it is an HTTP request.
    pub path: Text<'a>,
    pub period_seconds: i32,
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
    #[serde(skip)]
    pub id: Text<'a>,
    /// The container waits for its first start, and this status is of another image than the spec's.
    pub of_other_image: bool,
    pub state: State<'a>,
    pub last_exit: Option<Exit<'a>>,
    pub restarts: i32,
    pub started: bool,
    pub stop_signal: Text<'a>,
    /// What the kubelet has set aside or put in force, where a resize has made that differ from the requests.
    pub granted: ResourceList<'a>,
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
        #[serde(skip)]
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
    #[serde(skip)]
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
    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown => "Unknown",
            Self::Pending => "Pending",
            Self::Running => "Running",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
        }
    }

    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

impl Exit<'_> {
    pub fn out_of_memory(&self) -> bool {
        self.reason == "OOMKilled"
    }

    /// The kubelet lost track of the container, or the runtime did across a restart, and made the exit code up.
    pub fn lost(&self) -> bool {
        self.code != 0 && matches!(&*self.reason, "ContainerStatusUnknown" | "Unknown")
    }

    /// The runtime could not start the process.
    pub fn never_ran(&self) -> bool {
        matches!(&*self.reason, "StartError" | "ContainerCannotRun")
    }
}

impl Probe<'_> {
    pub fn period(&self) -> Duration {
        Duration::from_secs(self.period_seconds.try_into().ok().filter(|seconds| *seconds > 0).unwrap_or(10))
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

    /// An init container that runs to its end before the next one starts.
    pub fn is_init_step(&self) -> bool {
        self.init && !self.is_native_sidecar()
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

    /// Its process really ran, unlike one that the runtime could not start or whose exit the kubelet made up.
    pub fn has_run(&self) -> bool {
        let is_real = |exit: &Exit| !exit.never_ran() && exit.reason != "ContainerStatusUnknown";
        self.is_running() || self.exit().into_iter().chain(&self.status.last_exit).any(is_real)
    }

    /// That of its present instance, or else of the one before.
    pub fn latest_exit(&self) -> Option<&Exit<'a>> {
        self.exit().or(self.status.last_exit.as_ref())
    }

    pub fn latest_exit_time(&self) -> Option<Time> {
        self.latest_exit()?.at
    }
}

impl<'a> Pod<'a> {
    pub fn condition(&self, kind: ConditionKind) -> Option<&Condition<'a>> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn condition_true(&self, kind: ConditionKind) -> Option<&Condition<'a>> {
        self.condition(kind).filter(|condition| condition.status == Some(true))
    }

    pub fn condition_false(&self, kind: ConditionKind) -> Option<&Condition<'a>> {
        self.condition(kind).filter(|condition| condition.status == Some(false))
    }

    pub fn ordinary(&self) -> impl Iterator<Item = &Container<'a>> {
        self.containers.iter().filter(|container| !container.init)
    }

    pub fn termination_grace(&self) -> Duration {
        // The kubelet reads a negative value as one second.
        Duration::from_secs(self.termination_grace_seconds.unwrap_or(30).try_into().unwrap_or(1))
    }

    /// When `activeDeadlineSeconds` runs out.
    pub fn deadline(&self) -> Option<Time> {
        Some(self.start_time? + Duration::from_secs(self.active_deadline_seconds?.try_into().ok()?))
    }

    /// It has ended, is being deleted or has its verdict, so its processes may be stopping or gone.
    pub fn is_over(&self) -> bool {
        self.phase.is_terminal()
            || self.meta.deletion.is_some()
            || self.condition_true(ConditionKind::Finished).is_some()
    }

    /// The kubelet has heard of a terminal phase or a deadline, and will not go by the exit codes that follow.
    pub fn kubelet_is_ending_it(&self) -> bool {
        self.condition(ConditionKind::PhaseSeen).is_some()
    }

    /// No ordinary container is running or due to, so the kubelet ends the pod.
    pub fn all_ended(&self) -> bool {
        self.ordinary().all(|container| self.ending(container).is_some())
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
        let conditions = self
            .conditions
            .iter()
            .filter(|it| !matches!(it.kind, ConditionKind::Reported | ConditionKind::FailJob | ConditionKind::Hung));
        let containers = self.containers.iter().map(|container| match container.status.state {
            State::Running { since } => since,
            _ => container.latest_exit_time(),
        });
        let times = conditions.map(|condition| condition.since).chain(containers);
        times.chain([self.start_time]).max().flatten().or(self.meta.created)
    }
}
