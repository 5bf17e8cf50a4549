//! The findings that go by the rest of a pod's workload.

use super::{Finding, FindingKind, Grounds, Words};
use crate::rules::context::RuleContext;
use crate::rules::roles::Role;
use crate::rules::words::quote;
use crate::text::shell_word;
use crate::time::Time;
use crate::workload::{Blocked, DeadRank, Failure, Gang, Part, engine_of};

pub fn dead_rank(context: &RuleContext) -> Option<Finding> {
    let (since, what) = match context.dead_rank()? {
        DeadRank::Failed { since, ranks } => (since, format!("Index {ranks} has failed for good")),
        DeadRank::Blocked(Blocked { since, rank, finding }) => {
            (since, format!("Index {rank} cannot start ({finding})"))
        }
        DeadRank::Member(Failure { since, pod, .. }) => (*since, format!("Pod {} has failed for good", quote(pod))),
    };
    context.with_role(Role::Main).find(|(_, main)| main.is_running())?;
    let finding = Finding::new(FindingKind::DeadRank, since.max(context.pod.start_time.unwrap_or_default()), |it| {
        let of_indexes =
            engine_of(it.pod).and_then(|engine| engine.pods.as_ref()).filter(|_| it.remark.starts_with("Index"));
        let hint = of_indexes.map_or(
            "Nothing will replace it. See why it failed. If the others need it they will wait for ever, and only \
             starting the work again helps.",
            |pods| pods.dead_rank_hint,
        );
        (format!("{}, while the others run on.", it.remark), hint.into())
    });
    Some(finding.remarking(what))
}

/// When the pod's workload is due to have stopped it, if that has ended or lost its driver.
pub fn work_ended(context: &RuleContext) -> Option<Time> {
    let by_its_status = context.facts.workload.and_then(|workload| {
        let terms = workload.terms();
        Some(terms.end.as_ref()?.since.or(context.pod.last_change())? + terms.keeps_pods_for)
    });
    let follows = context.membership.is_some_and(|it| it.gang.is_some() && it.part != Part::Driver);
    let driver_ended = context.facts.group.filter(|_| follows).and_then(Gang::driver_ended);
    // Nothing tells when a driver was deleted.
    let driver_gone = (follows && context.facts.is_orphaned).then(|| context.pod.last_change()).flatten();
    by_its_status.or(driver_ended).or(driver_gone)
}

pub fn leftover(context: &RuleContext, due: Time) -> Option<Finding> {
    let since = due.max(context.pod.meta.created.unwrap_or(due));
    context.has_passed(since).then(|| Finding::new(FindingKind::Leftover, since, describe_leftover))
}

fn describe_leftover(it: &Grounds) -> Words {
    let ended = it.facts.workload.and_then(|workload| Some((workload, workload.terms().end.as_ref()?)));
    let Some((workload, end)) = ended else {
        let (name, namespace) = (shell_word(&it.pod.meta.name), shell_word(&it.pod.meta.namespace));
        let hint = format!(
            "Nothing will give it more work. To free it, delete what owns it, or: kubectl delete pod {name} -n {namespace}"
        );
        return ("Its driver has ended or is gone, and the pod is still there.".into(), hint);
    };
    let (kind, how) = (workload.engine.kind, if end.succeeded { "succeeded" } else { "failed" });
    let cure = match workload.terms().cleanup_field {
        "" => "Its controller should have stopped the pod, so see whether that runs.".into(),
        field => format!("With {field}, its controller would have stopped the pod."),
    };
    let hint = format!(
        "{cure} If nothing more is wanted from any of its pods, their logs included: {}",
        workload.command("delete")
    );
    (format!("{kind} {} has {how}, and the pod is still there.", quote(&workload.name)), hint)
}
