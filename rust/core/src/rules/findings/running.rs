//! The findings for a pod that runs on, though it is hung or one of its containers has ended.

use super::{Finding, FindingKind};
use crate::policy::OnHang;
use crate::rules::context::RuleContext;
use crate::rules::hang::{Effort, watched};
use crate::rules::roles::{MAIN, Role, known_sidecar};
use crate::rules::words::{logs_command, name_of, push_exit_code, quote, statement};

pub fn find(context: &RuleContext) -> Option<Finding> {
    context.with_role(Role::Main).find(|(_, main)| main.is_running())?;
    outlived(context).or_else(|| sidecar_down(context))
}

/// It yields to `Outlived`, as what idles there is likely a sidecar.
pub fn hung(context: &RuleContext) -> Option<Finding> {
    let since = context.hang().filter(|_| !context.may_be_done())?.since?;
    let (index, _) = watched(context.pod, &context.resolved.roles).next()?;
    let finding = Finding::new(FindingKind::Hung, since, |it| {
        let next = match it.judgement.map(|judgement| (judgement.effort, judgement.cause.outcome().is_final())) {
            Some((_, true)) => "",
            _ if it.facts.job_is_at_work => " Other pods of its Job are at work, so it may only be waiting for them.",
            _ if it.policy.on_hang == OnHang::Warn => " With lastcall/on-hang: fail, lastcall would end it.",
            Some((Effort::Hung, _)) => " With lastcall/main, lastcall would end it.",
            _ => " The agent has not confirmed this lately, so lastcall does not end it.",
        };
        let logs = logs_command(it.pod, it.container);
        (statement(it.pod), format!("See {logs}. If it is meant to be so quiet, raise its time-out.{next}"))
    });
    Some(finding.about(index))
}

fn outlived(context: &RuleContext) -> Option<Finding> {
    let pod = context.pod;
    let ended =
        context.with_role(Role::Main).filter_map(|(index, main)| Some((context.time_of(pod.ending(main)?), index)));
    let (since, index) = ended.max().filter(|_| pod.meta.annotation(MAIN).is_none())?;
    let finding = Finding::new(FindingKind::Outlived, since, |it| {
        let names = |ended: bool| {
            let mains = it.pod.ordinary().filter(|container| known_sidecar(it.policy, container).is_none());
            let picked =
                mains.filter(|container| if ended { container.exit().is_some() } else { container.is_running() });
            quote(&picked.map(|container| &*container.name).collect::<Vec<_>>().join(","))
        };
        let mut message = format!("{} ended with ", name_of(it.container));
        it.container.exit().inspect(|exit| push_exit_code(&mut message, exit));
        let hint = format!("If what runs on is a sidecar, annotate the pod with {MAIN}: {}.", names(true));
        (format!("{message}, and {} runs on.", names(false)), hint)
    });
    Some(finding.about(index))
}

fn sidecar_down(context: &RuleContext) -> Option<Finding> {
    let (index, exit) = context.containers().find_map(|(index, container, role)| {
        let exit = context.pod.ending(container).filter(|_| matches!(role, Role::Sidecar { .. }))?;
        known_sidecar(&context.resolved.policy, container).map(|_| (index, exit))
    })?;
    let finding = Finding::new(FindingKind::SidecarDown, context.time_of(exit), |it| {
        let mut message = format!("The sidecar {} ended with ", name_of(it.container));
        it.container.exit().inspect(|exit| push_exit_code(&mut message, exit));
        let (logs, name) = (logs_command(it.pod, it.container), quote(&it.container.name));
        (
            message + ", and the work runs on.",
            format!("See {logs}. If the work needs it, lastcall/essential: {name} would fail the pod."),
        )
    });
    Some(finding.about(index))
}
