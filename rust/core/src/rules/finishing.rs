//! Whether a pod with a verdict is lastcall's to finish, and when.

use std::time::Duration;

use super::annotations::Role;
use super::table::Trial;
use super::{Cause, Reason};
use crate::pod::Pod;
use crate::policy::Policy;
use crate::time::Time;

const DRAIN: Duration = Duration::from_secs(15);
const DRAIN_OF_KNOWN_SIDECARS: Duration = Duration::from_secs(3);

/// Labels of engines that manage their own pods. Several read from a sidecar after main has exited.
const ENGINE_LABELS: [&str; 9] = [
    "workflows.argoproj.io/workflow",
    "tekton.dev/taskRun",
    "spark-role",
    "kubernetes_pod_operator",
    "airflow-worker",
    "job.runner.gitlab.com/pod",
    "buildkite.com/job-uuid",
    "created-by-prow",
    "armada_job_id",
];

/// Why a pod is not to be finished now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// Its phase is terminal.
    Ended,
    Deleting,
    /// Nothing is left to stop, so the kubelet ends it.
    Ending,
    /// Another controller or an engine manages it.
    Foreign,
    Draining {
        until: Time,
    },
}

impl Hold {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ended => "ended",
            Self::Deleting => "deleting",
            Self::Ending => "ending",
            Self::Foreign => "foreign",
            Self::Draining { .. } => "draining",
        }
    }
}

/// What holds even a recorded verdict back.
pub fn obstacle(pod: &Pod) -> Option<Hold> {
    if pod.phase.is_terminal() { Some(Hold::Ended) } else { pod.deletion.map(|_| Hold::Deleting) }
}

pub fn hold(trial: &Trial, policy: &Policy, cause: &Cause) -> Option<Hold> {
    let pod = trial.pod;
    if let Some(hold) = obstacle(pod) {
        return Some(hold);
    }
    if pod.ordinary().all(|container| pod.ending(container).is_some()) {
        return Some(Hold::Ending);
    }
    if !trial.settings.declared && is_foreign(pod) {
        return Some(Hold::Foreign);
    }
    let exit = deciding_exit(trial, cause)?;
    let drain = trial.settings.tuning.drain.unwrap_or_else(|| default_drain(trial, policy));
    // With no drain there is nothing to wait for, even if the node's clock is ahead of ours.
    (!drain.is_zero() && trial.now < exit + drain).then(|| Hold::Draining { until: exit + drain })
}

fn is_foreign(pod: &Pod) -> bool {
    pod.owner.as_ref().is_some_and(|owner| !owner.is_job())
        || pod.labels.iter().any(|(key, _)| ENGINE_LABELS.contains(&&**key))
}

/// The time of the exit that made the verdict, if one did.
fn deciding_exit(trial: &Trial, cause: &Cause) -> Option<Time> {
    let own = |at: usize| trial.pod.containers[at].exit().map(|exit| trial.time_of(exit));
    match *cause {
        Cause::Completed => trial.mains_ended(),
        // Without fail-fast the verdict waited for the other mains, whose output needs flushing too.
        Cause::Exited { at, reason: Reason::ContainerFailed | Reason::OOMKilled }
            if !trial.settings.tuning.fail_fast =>
        {
            trial.playing(Role::Main).filter_map(|(main, _)| own(main)).chain(own(at)).max()
        }
        Cause::Exited { at, .. } | Cause::Lost { at } => own(at),
        _ => None,
    }
}

fn default_drain(trial: &Trial, policy: &Policy) -> Duration {
    let mut left = trial.cast().filter(|(_, container, _)| trial.pod.ending(container).is_none());
    if left.all(|(_, container, role)| matches!(role, Role::Sidecar { .. }) && policy.knows_sidecar(&container.name)) {
        DRAIN_OF_KNOWN_SIDECARS
    } else {
        DRAIN
    }
}
