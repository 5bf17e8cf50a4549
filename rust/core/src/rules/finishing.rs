//! Whether a pod with a verdict is lastcall's to finish, and when.

use serde::{Deserialize, Serialize};

use super::context::RuleContext;
use super::roles::Role;
use super::{Cause, Outcome};
use crate::api::pod::{Container, Pod};
use crate::policy::{FinishBy, PodPolicy};
use crate::time::Time;
use crate::workload::{Replacement, is_judged_by_exit_code, is_managed, needs_the_phase_first};

/// Why a pod is not to be finished now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hold {
    /// Its phase is terminal.
    Ended,
    Deleting,
    /// It is being deleted on a lost node, and `lost-node-grace` has yet to run out.
    NodeLost,
    /// Nothing is left to stop, or lastcall has set its deadline, so the kubelet ends it.
    Ending,
    /// Another controller or an engine manages it.
    Foreign,
    /// Its engine would only create it again, with the same trouble.
    Recreated,
    /// Its engine would take a main that exits 0 on SIGTERM for a success.
    Misread,
    /// Its node is a virtual kubelet, which would leave a terminal pod's containers running.
    VirtualNode,
    Draining {
        until: Time,
    },
}

impl Hold {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ended => "ended",
            Self::Deleting => "deleting",
            Self::NodeLost => "lost",
            Self::Ending => "ending",
            Self::Foreign => "foreign",
            Self::Recreated => "recreated",
            Self::Misread => "misread",
            Self::VirtualNode => "virtual",
            Self::Draining { .. } => "draining",
        }
    }
}

/// What holds even a recorded verdict back.
pub fn obstacle(pod: &Pod) -> Option<Hold> {
    if pod.phase.is_terminal() { Some(Hold::Ended) } else { pod.meta.deletion.map(|_| Hold::Deleting) }
}

pub fn hold(context: &RuleContext, cause: &Cause) -> Option<Hold> {
    let pod = context.pod;
    let will_be_lost = context.upcoming.as_ref().is_some_and(|(_, next)| next.on_lost_node);
    if let Some(hold) =
        obstacle(pod).or(pod.all_ended().then_some(Hold::Ending)).filter(|_| !cause.on_lost_node && !will_be_lost)
    {
        return Some(hold);
    }
    if let Some(hold) = by_its_engine(context, cause) {
        return Some(hold);
    }
    // With nothing known of the node, a pod that could be on such a one is taken to be.
    let may_be_virtual = pod.tolerates_virtual_kubelet && !pod.node.is_empty();
    if context.facts.node.map_or(may_be_virtual, |node| node.is_virtual) {
        return Some(Hold::VirtualNode);
    }
    if will_be_lost {
        return Some(Hold::NodeLost);
    }
    context.drained_at(cause).filter(|&until| context.now < until).map(|until| Hold::Draining { until })
}

fn by_its_engine(context: &RuleContext, cause: &Cause) -> Option<Hold> {
    let (pod, resolved) = (context.pod, context.resolved);
    let next = Some(cause).filter(|it| it.outcome().is_final()).or(context.upcoming.as_ref().map(|(_, it)| it));
    // No exit has decided it. With nothing in sight, a hang may still come.
    let (is_unprompted, is_a_hang) =
        next.map_or((true, true), |it| (it.from_grace || it.unrecoverable, it.hang.is_some()));
    let asks_for_it = is_a_hang && pod.meta.annotation("lastcall/on-hang").is_some_and(|it| it.trim() == "fail");
    if !(resolved.declared || is_unprompted && resolved.policy.fail_managed || asks_for_it) && is_managed(pod) {
        return Some(Hold::Foreign);
    }
    next.filter(|it| it.outcome() == Outcome::Failed && !it.on_lost_node)?;
    if is_unprompted && !is_a_hang && context.replacement() == Replacement::WithoutLimit {
        return Some(Hold::Recreated);
    }
    let main_runs = || context.with_role(Role::Main).any(|(_, main)| main.is_running());
    (is_judged_by_exit_code(pod) && main_runs()).then_some(Hold::Misread)
}

/// A kubelet stops a pod that is past its deadline, and only then fails it.
pub fn can_end_by_deadline(pod: &Pod, policy: &PodPolicy, cause: &Cause) -> bool {
    cause.outcome() == Outcome::Failed
        && policy.finish_by != FinishBy::Phase
        && !pod.node.is_empty()
        && !cause.on_lost_node
        && !needs_the_phase_first(pod)
}

/// A terminal phase frees a pod's quota at once, however long its containers then take to stop.
pub fn frees_quota_too_early(pod: &Pod, policy: &PodPolicy) -> bool {
    policy.max_termination_grace.is_some_and(|limit| pod.termination_grace() > limit)
        && pod.containers.iter().any(Container::is_running)
}
