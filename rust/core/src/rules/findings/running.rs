//! The findings for a pod that runs on, though it is hung or one of its containers has ended.

use super::starting::restarts;
use super::{Finding, FindingKind, Grounds, Words};
use crate::api::pod::Exit;
use crate::policy::OnHang;
use crate::rules::Hold;
use crate::rules::context::RuleContext;
use crate::rules::hang::watched;
use crate::rules::roles::{Role, has_named_mains, is_known_sidecar, mains};
use crate::rules::words::{logs_command, name_of, names, push_exit_code, quote, statement};
use crate::workload::{Progress, has_steps_left};

pub fn find(context: &RuleContext) -> Option<Finding> {
    context.with_role(Role::Main).find(|(_, main)| main.is_running())?;
    outlived(context).or_else(|| sidecar_down(context)).or_else(|| sidecar_crashing(context))
}

/// It yields to `Outlived`, as what idles there is likely a sidecar.
pub fn hung(context: &RuleContext) -> Option<Finding> {
    let since = context.hung_since().filter(|_| !context.may_be_done() || has_steps_left(context.pod))?;
    let (index, _) = watched(context.pod, &context.resolved.roles).next()?;
    let finding = Finding::new(FindingKind::Hung, since, |it| {
        let next = match it.judgement.filter(|judgement| judgement.cause.outcome().is_final()).map(|it| it.hold) {
            Some(Some(Hold::Foreign)) => {
                " Its engine manages it. With its own lastcall/on-hang: fail, or with fail-managed, lastcall would end it."
            }
            Some(Some(Hold::Misread)) => " lastcall leaves it alone, as Airflow could take its ending for a success.",
            Some(_) => "",
            None => it.remark,
        };
        let logs = logs_command(it.pod, it.container);
        (statement(it.pod), format!("See {logs}. If it is meant to be so quiet, raise its time-out.{next}"))
    });
    Some(Finding { diagnosis: context.diagnosis(), ..finding.about(index).remarking(why_not_ended(context)) })
}

fn why_not_ended(context: &RuleContext) -> &'static str {
    if context.progress_of_others() == Progress::AtWork {
        " Other pods of its workload are at work, so it may only be waiting for them. If they are independent, \
         lastcall/gang: \"false\" lets it be ended alone."
    } else if !context.fails_for_a_hang() {
        " Failing it would not end its workload, so lastcall never does."
    } else if context.resolved.policy.on_hang == OnHang::Warn {
        " With lastcall/on-hang: fail, lastcall would end it, and any other work that is as quiet."
    } else if context.minimum_is_unknown() {
        " The object that states its gang's minimum cannot be read, so lastcall does not end it."
    } else if context.progress_beside_the_agent() != Progress::Hung {
        " Prometheus does not show that its GPUs have been unused, so lastcall does not end it."
    } else if context.progress != Progress::Hung {
        " The agent has not confirmed this lately, so lastcall does not end it."
    } else if context.gangs().any(|gang| gang.size() > 0) {
        " lastcall ends it once the other pods of its workload have been as quiet for a whole time-out."
    } else {
        " With lastcall/sidecars or lastcall/main, lastcall would end it."
    }
}

fn outlived(context: &RuleContext) -> Option<Finding> {
    let pod = context.pod;
    let ended =
        context.with_role(Role::Main).filter_map(|(index, main)| Some((context.time_of(pod.ending(main)?), index)));
    let (since, index) =
        ended.max().filter(|_| !has_named_mains(pod, &context.resolved.policy) && !has_steps_left(pod))?;
    Some(Finding::new(FindingKind::Outlived, since, describe_outlived).about(index))
}

/// The status cannot tell which container was the work: a helper can exit 0 as well.
fn describe_outlived(it: &Grounds) -> Words {
    let (pod, mains) = (it.pod, || mains(it.pod, it.policy));
    let ended = names(mains().filter(|main| pod.ending(main).is_some()));
    let left = names(mains().filter(|main| pod.ending(main).is_none()));
    let how = if it.container.exit().is_some_and(Exit::out_of_memory) { "was OOMKilled" } else { "ended" };
    let mut message = format!("{} {how} with ", name_of(it.container));
    it.container.exit().inspect(|exit| push_exit_code(&mut message, exit));
    message.extend([", and ", &names(mains().filter(|main| main.is_running())), " runs on."]);
    let hint = format!(
        "If the work was in {ended}, {} would stop {left} and end the pod. If it is in {left}, {} would stop nothing.",
        it.naming_sidecars(&left),
        it.naming_sidecars(&ended),
    );
    (message, hint)
}

fn sidecar_down(context: &RuleContext) -> Option<Finding> {
    let (index, exit) = context.containers().find_map(|(index, container, role)| {
        let exit = context.pod.ending(container).filter(|_| matches!(role, Role::Sidecar { .. }))?;
        is_known_sidecar(&context.resolved.policy, container).then_some((index, exit))
    })?;
    let finding = Finding::new(FindingKind::SidecarDown, context.time_of(exit), |it| {
        let mut message = format!("The sidecar {} ended with ", name_of(it.container));
        it.container.exit().inspect(|exit| push_exit_code(&mut message, exit));
        let (logs, name) = (logs_command(it.pod, it.container), quote(&it.container.name));
        (
            message + ", and the work runs on.",
            format!(
                "See {logs}. If the work needs it, lastcall/essential: {name} would stop the work and fail the pod."
            ),
        )
    });
    Some(finding.about(index))
}

fn sidecar_crashing(context: &RuleContext) -> Option<Finding> {
    let (index, sidecar, _) = context.containers().find(|(_, container, role)| {
        matches!(role, Role::Sidecar { .. })
            && container.status.restarts > 0
            && context.is_crash_looping(container)
            && (container.is_native_sidecar() || is_known_sidecar(&context.resolved.policy, container))
    })?;
    let finding =
        Finding::new(FindingKind::SidecarDown, context.failing_since(index, sidecar.status.restarts)?, |it| {
            let logs = logs_command(it.pod, it.container);
            (
                format!("The sidecar {}, and the work runs on.", restarts(it.container)),
                format!("See {logs} --previous. If the work needs it, it may be retrying in vain."),
            )
        });
    Some(finding.about(index))
}
