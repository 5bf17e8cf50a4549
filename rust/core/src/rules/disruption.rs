//! The rows for a pod that something else is ending, or has ended.

use std::time::Duration;

use super::Cause;
use super::annotations::Role;
use super::table::Trial;
use crate::pod::{ConditionKind, Phase, Pod};
use crate::time::Time;

/// How long past its deletion time a pod may linger before its node is taken for lost.
const DELETION_GRACE: Duration = Duration::from_secs(300);

/// Pod reasons for eviction, preemption and a node's refusal, besides `OutOf<resource>`.
const DISRUPTIONS: [&str; 18] = [
    "Evicted",
    "Preempting",
    "Preempted",
    "Terminated",
    "Shutdown",
    "NodeShutdown",
    "NodeLost",
    "NodeAffinity",
    "NodeName",
    "NodePorts",
    "TaintToleration",
    "UnexpectedAdmissionError",
    "TopologyAffinityError",
    "SMTAlignmentError",
    "SysctlForbidden",
    "AppArmor",
    "PodOSNotSupported",
    "VolumeAttachmentLimitExceeded",
];

pub fn ended_from_outside(trial: &Trial) -> Option<Cause> {
    let pod = trial.pod;
    if pod.phase == Phase::Failed {
        if pod.reason == "DeadlineExceeded" {
            return Some(Cause::DeadlineExceeded);
        }
        if was_disrupted(pod) || was_deleted_mid_work(trial) {
            return Some(Cause::Disrupted);
        }
    }
    trial.cast().find_map(|(at, container, role)| {
        (matches!(role, Role::Init | Role::Main) && pod.ending(container)?.lost()).then_some(Cause::Lost { at })
    })
}

pub fn leaving(trial: &mut Trial) -> Option<Cause> {
    let pod = trial.pod;
    if pod.phase.is_terminal() {
        return None;
    }
    match pod.deletion {
        Some(deletion) => trial.past(deletion + DELETION_GRACE, Cause::NeverLeft).or(Some(Cause::Leaving)),
        None => pod.holding(ConditionKind::DisruptionTarget).map(|_| Cause::Leaving),
    }
}

fn was_disrupted(pod: &Pod) -> bool {
    DISRUPTIONS.contains(&&*pod.reason)
        || pod.reason.starts_with("OutOf")
        // The kubelet opens every refusal so, whatever the reason.
        || pod.message.starts_with("Pod was rejected")
        || pod.holding(ConditionKind::DisruptionTarget).is_some()
}

/// False for a pod whose work had already failed or finished when it was deleted.
fn was_deleted_mid_work(trial: &Trial) -> bool {
    let Some(deletion) = trial.pod.deletion else { return false };
    let grace = trial.pod.deletion_grace_seconds.and_then(|seconds| seconds.try_into().ok()).unwrap_or(0);
    let asked: Time = deletion - Duration::from_secs(grace);
    let Some((_, exit)) = trial.first_to_fail(Role::Init).or_else(|| trial.first_to_fail(Role::Main)) else {
        return trial.mains_ended().is_none_or(|last| last >= asked);
    };
    // The kubelet's closing delete, with no grace, moves the timestamp to just after its own signal.
    let signalled = grace == 0 && matches!(exit.code, 137 | 143) && !exit.out_of_memory();
    let slack = Duration::from_secs(if signalled { 30 } else { 0 });
    exit.at.is_none_or(|ended| ended + slack >= asked)
}
