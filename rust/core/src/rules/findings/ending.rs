//! The findings for a pod that should be over, or that nobody is looking after.

use super::{Finding, FindingKind, Grounds, Words};
use crate::api::pod::{ConditionKind, Container};
use crate::policy::ENABLED;
use crate::rules::context::RuleContext;
use crate::rules::events::PodEvents;
use crate::rules::failure_policy::misfire;
use crate::rules::finishing::{can_end_by_deadline, frees_quota_too_early};
use crate::rules::words::{name_of, names, push_exit_code, quote};
use crate::rules::{Cause, Hold, Outcome, Reason, is_past_its_deadline};

pub fn node_lost(context: &RuleContext) -> Option<Finding> {
    let pod = context.pod;
    let node = context.facts.node.filter(|node| !node.ready && !pod.phase.is_terminal())?;
    // The node controller marks the pods of a node that it has lost.
    let marked = pod.condition_false(ConditionKind::Ready).and_then(|condition| condition.since);
    let since = node.since.or(marked).or_else(|| pod.last_change()).max(pod.meta.created)?;
    Some(Finding::new(FindingKind::NodeLost, since, |it| {
        let state = if it.facts.node.is_some_and(|node| node.exists) { "is not Ready" } else { "is gone" };
        let hint = "Bring the node back. If it is off for good, delete it or taint it node.kubernetes.io/out-of-service, \
                    which ends every pod on it, and has this one replaced.";
        (format!("Node {} {state}, so the pod's status may be stale.", quote(&it.pod.node)), hint.into())
    }))
}

pub fn terminating(context: &RuleContext) -> Option<Finding> {
    let pod = context.pod;
    let is_left = |it: &Container| it.is_running() || it.waiting_reason().is_some() && !pod.phase.is_terminal();
    let since = pod.meta.deletion.filter(|&at| pod.containers.iter().any(is_left) && context.has_passed(at))?;
    Some(Finding::new(FindingKind::Terminating, since, |it| {
        let left = names(it.pod.containers.iter().filter(|container| container.exit().is_none()));
        let said = it.facts.events.and_then(PodEvents::kill_failure).map_or(".".into(), |said| format!(": {said}"));
        let hint = format!(
            "See the kubelet's log on node {}, and look for a process in state D. A forced deletion would only hide \
             the pod, and have a replacement run beside it.",
            quote(&it.pod.node)
        );
        (format!("It is past its deletion time, but the kubelet has not stopped {left}{said}"), hint)
    }))
}

pub fn finalizer(context: &RuleContext) -> Option<Finding> {
    let meta = &context.pod.meta;
    let since = meta.deletion.filter(|&deletion| !meta.finalizers.is_empty() && context.has_passed(deletion))?;
    Some(Finding::new(FindingKind::Finalizer, since, |it| {
        let hint = "See why the controller that owns it has not let go. If that is gone for good, take the finalizer off \
                    with kubectl edit.";
        (format!("It is deleted, but held by {}.", quote(&it.pod.meta.finalizers.join(", "))), hint.into())
    }))
}

pub fn misconfigured(context: &RuleContext, cause: &Cause) -> Option<Finding> {
    let since = context.pod.meta.created.filter(|_| cause.reason == Some(Reason::Misconfigured))?;
    Some(Finding::new(FindingKind::Misconfigured, since, |it| {
        let hint = "Correct the annotation, on the pod and in its template. Until then lastcall leaves the pod alone.";
        (it.judgement.and_then(|judged| judged.cause.message(it.pod)).unwrap_or_default(), hint.into())
    }))
}

pub fn unfinished(context: &RuleContext, cause: &Cause, hold: Option<Hold>) -> Option<Finding> {
    if !cause.outcome().is_final() || hold == Some(Hold::Ending) {
        return None;
    }
    let drained = context.drained_at(cause);
    if drained.is_some_and(|drained| !context.has_passed(drained)) {
        return None;
    }
    let recorded = cause.record.as_ref().map(|record| record.at);
    let since = recorded.or(drained).or(cause.decided_at).or_else(|| context.pod.last_change())?;
    Some(Finding::new(FindingKind::Unfinished, since, describe_unfinished))
}

fn describe_unfinished(it: &Grounds) -> Words {
    let Some(judgement) = it.judgement else { return ("It has a verdict, but has not ended.".into(), String::new()) };
    let (pod, cause) = (it.pod, &judgement.cause);
    let mut message =
        String::from(if cause.outcome() == Outcome::Succeeded { "The work succeeded" } else { "The work failed" });
    if let Some((container, exit)) =
        cause.container.map(|index| &pod.containers[index]).and_then(|it| Some((it, it.exit()?)))
    {
        message.extend([" (", &name_of(container), ", "]);
        push_exit_code(&mut message, exit);
        message.push(')');
    }
    let running = names(pod.containers.iter().filter(|it| it.is_running()));
    if running.is_empty() {
        let waiting = names(pod.ordinary().filter(|it| pod.ending(it).is_none()));
        message.extend([", but the pod still waits to start ", &waiting, "."]);
    } else {
        message.extend([", but the pod goes on with ", &running, "."]);
    }
    let finish = if running.is_empty() { "finish it".into() } else { format!("stop {running} and finish it") };

    let label = format!("the label {ENABLED}=true");
    let label =
        if judgement.label_would_opt_in { &label } else { "the labels and the namespace that lastcall selects" };
    let is_watched = it.facts.watch.is_some() || judgement.opted_in;
    let is_misleading =
        cause.outcome() == Outcome::Failed && misfire(pod, cause, &it.facts.terms().failure_rules).is_some();
    let hint = match judgement.hold {
        Some(Hold::Foreign) => format!(
            "Its engine or controller decides when it ends, and may still need it. With the annotation \
             lastcall/sidecars or lastcall/main{}, lastcall would {finish}.",
            if is_watched { String::new() } else { format!(", and {label}") },
        ),
        Some(Hold::Recreated) => "Its engine would only create it again, so mend the cause in its template.".into(),
        Some(Hold::Misread) => "Airflow could take its ending for a success, so lastcall leaves it alone.".into(),
        Some(Hold::VirtualNode) => "Its virtual kubelet would not stop it, so have the sidecar exit by itself.".into(),
        _ if !is_watched => format!("lastcall would {finish} if it had {label}."),
        _ if it.policy.dry_run && cause.record.is_none() => format!("lastcall would {finish}, but this is a dry run."),
        _ if is_past_its_deadline(pod) => {
            "Its kubelet has not acted on its deadline. Look for a postStart hook or a pull that never returns.".into()
        }
        _ if is_misleading => {
            "Its teardown would mislead its Job's podFailurePolicy. Its Events name the rule to add.".into()
        }
        _ if frees_quota_too_early(pod, it.policy) && !can_end_by_deadline(pod, it.policy, cause) => {
            "Shorten its terminationGracePeriodSeconds, or raise the setting max-termination-grace.".into()
        }
        _ => "No controller has finished it. See its Events, and run lastcall check.".into(),
    };
    (message, hint)
}
