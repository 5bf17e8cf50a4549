//! Questions about a pod and its engine that the pod alone can answer.

use super::{Engine, Membership, PodTraits, Terms};
use crate::api::meta::OwnerReference;
use crate::api::pod::{ConditionKind, Pod};

/// Labels of engines that manage their own pods. Several read from a sidecar after main has exited.
const MANAGERS_LABELS: [&str; 10] = [
    "workflows.argoproj.io/workflow",
    "tekton.dev/taskRun",
    "spark-role",
    "kubernetes_pod_operator",
    "airflow-worker",
    "job.runner.gitlab.com/pod",
    "buildkite.com/job-uuid",
    "created-by-prow",
    "armada_job_id",
    "runner-pod",
];

/// That of its owner, if that leaves it to the pod to say how the work came out.
pub fn engine_of(pod: &Pod) -> Option<&'static Engine> {
    let owner = pod.meta.owner.as_ref()?;
    Engine::of(&owner.api_version, &owner.kind).filter(|engine| engine.pods.is_some())
}

/// Its owner, if that is of such an engine.
pub fn owner_of<'p, 'a>(pod: &'p Pod<'a>) -> Option<&'p OwnerReference<'a>> {
    engine_of(pod).and(pod.meta.owner.as_ref())
}

fn traits_of(pod: &Pod) -> Option<&'static PodTraits> {
    engine_of(pod)?.pods.as_ref()
}

pub fn rank_of(pod: &Pod) -> Option<u32> {
    let key = traits_of(pod)?.rank_key;
    pod.meta.annotation(key).or_else(|| pod.meta.label(key))?.parse().ok()
}

/// It is being deleted, and its owner has yet to count it or to let it go.
pub fn is_uncounted(pod: &Pod) -> bool {
    pod.meta.finalizers.iter().any(|it| traits_of(pod).is_some_and(|traits| traits.finalizer == it))
}

/// The IDs of the pods that it may be waiting for: its group, and then those of its owner.
pub fn gangs_of(pod: &Pod) -> Vec<String> {
    let group = Membership::of(pod).and_then(|it| it.gang_id(&pod.meta.namespace));
    group.into_iter().chain(owner_of(pod).map(|owner| owner.uid.to_string())).collect()
}

/// A label selector that covers those. It is empty where they have no label to go by.
pub fn gang_selector(pod: &Pod) -> Option<String> {
    let group = Membership::of(pod).and_then(|it| it.gang).map(|(key, _)| key);
    let key = group.or_else(|| Some(traits_of(pod)?.owner_label))?;
    Some(pod.meta.label(key).map(|value| format!("{key}={value}")).unwrap_or_default())
}

/// Whether the pods of its owner, whose `terms` these are, can only make progress together.
pub fn is_a_rank(pod: &Pod, terms: &Terms) -> bool {
    // Ranks that have no DNS names cannot easily find each other.
    let is_a_shard = terms.ranks_take_turns || terms.ranks_fail_alone && !pod.has_subdomain;
    !is_a_shard && rank_of(pod).is_some()
}

/// Its engine takes a main's exit code of 0 for a success, whatever the pod's phase and whenever that was written.
pub fn is_judged_by_exit_code(pod: &Pod) -> bool {
    pod.meta.label("kubernetes_pod_operator").is_some()
        && pod.ordinary().any(|it| matches!(&*it.name, "istio-proxy" | "airflow-xcom-sidecar"))
}

/// Its engine takes an exit code of 0 for a success, unless it has seen the phase before that.
pub fn needs_the_phase_first(pod: &Pod) -> bool {
    pod.meta.label("spark-role") == Some("driver")
}

/// A workflow engine runs its containers, which end at different times by design, and has yet to finish with them.
pub fn has_steps_left(pod: &Pod) -> bool {
    let steps = || pod.ordinary().filter(|it| it.name.starts_with("step-")).map(|it| pod.ending(it));
    // After a failure Tekton skips the rest at once, unless that step was killed before it could say so.
    let goes_on = || steps().any(|exit| exit.is_none()) && steps().flatten().all(|exit| exit.code == 0);
    let waits = || pod.ordinary().any(|it| it.name == "wait" && pod.ending(it).is_none());
    pod.meta.label("tekton.dev/taskRun").is_some() && goes_on()
        || pod.meta.label("workflows.argoproj.io/workflow").is_some() && waits()
}

/// Its scheduler keeps a queue, and has not said that the pod's turn has come.
pub fn is_queued(pod: &Pod) -> bool {
    let answer = || pod.condition_false(ConditionKind::Scheduled);
    pod.node.is_empty()
        && match &*pod.scheduler_name {
            "volcano" => answer().is_some_and(|it| !it.message.contains(" nodes are ")),
            // It gives a pod in its queue the same answer as one that no node fits, or none.
            "yunikorn" => true,
            _ => false,
        }
}

/// Another controller or a workflow engine decides when it ends.
pub fn is_managed(pod: &Pod) -> bool {
    let is_a_managers = |key: &[u8]| MANAGERS_LABELS.iter().any(|it| it.as_bytes() == key);
    pod.meta.owner.is_some() && engine_of(pod).is_none()
        || pod.meta.labels.iter().any(|(key, _)| is_a_managers(key))
        || pod.meta.label("jenkins") == Some("slave")
}
