//! The findings from Prometheus' signals.

use super::{Finding, FindingKind, Grounds, Words};
use crate::rules::context::RuleContext;
use crate::rules::hang::watched;
use crate::rules::words::logs_command;
use crate::time::format_duration;
use crate::workload::IdleKind;

pub fn find(context: &RuleContext) -> Option<Finding> {
    context.facts.signals?;
    IdleKind::ALL.into_iter().find_map(|kind| of_kind(context, kind))
}

fn of_kind(context: &RuleContext, kind: IdleKind) -> Option<Finding> {
    let idleness = context.shared_idleness(kind)?;
    let (index, _) = watched(context.pod, &context.resolved.roles).next()?;
    let words = match kind {
        IdleKind::Idle => idle,
        IdleKind::GpuIdle => gpu_idle,
        IdleKind::GpuSpin => gpu_spin,
    };
    Some(
        Finding::new(FindingKind::from(kind), idleness.since, words)
            .about(index)
            .remarking(idleness.figures.to_string()),
    )
}

fn message(what: &str, it: &Grounds) -> String {
    format!("{what} for {} or more. {}", format_duration(it.policy.idle_timeout.unwrap_or_default()), it.remark)
}

fn idle(it: &Grounds) -> Words {
    let hint = format!(
        "See {}. If it is meant to wait so long, raise lastcall/idle-timeout. A rule with finding: Idle would end it, \
         and any healthy work that is as quiet, whatever that logs.",
        logs_command(it.pod, it.container)
    );
    (message("The work has used next to no CPU, network or GPU", it), hint)
}

fn gpu_idle(it: &Grounds) -> Words {
    let hint = format!(
        "It may be at work on its CPUs: see {}. A step that needs no GPU can run in a pod that holds none.",
        logs_command(it.pod, it.container)
    );
    (message("The work has left its GPUs unused", it), hint)
}

fn gpu_spin(it: &Grounds) -> Words {
    let hint = format!(
        "A collective that waits for a rank looks like this. See whether it still makes steps: {}. lastcall never ends \
         work for this.",
        logs_command(it.pod, it.container)
    );
    (message("The work has kept its GPUs at full use, with no memory traffic and at low power,", it), hint)
}
