//! The findings for work that has yet to start, or to stay up.

use std::time::Duration;

use super::{Finding, FindingKind, Subject, Words};
use crate::api::pod::{ConditionKind, Container, State};
use crate::policy::Grace;
use crate::rules::context::RuleContext;
use crate::rules::events::{Blocker, PodEvents};
use crate::rules::problems::{StartProblem, start_problem};
use crate::rules::roles::{MAIN, Role};
use crate::rules::rows::unscheduled_since;
use crate::rules::words::{joined, logs_command, name_of, push_exit_code, quote, waiting_words};
use crate::time::Time;

/// The kubelet's longest back-off, and a short run.
const ONE_TURN: Duration = Duration::from_secs(360);
/// Its shortest. The first restart after a long run has none.
const BACKED_OFF: Duration = Duration::from_secs(10);
/// How long a container that keeps crashing has to run to count as up.
const STEADY: Duration = Duration::from_secs(60);

pub fn find(context: &RuleContext) -> Option<Finding> {
    if context.pod.node.is_empty() {
        return unscheduled(context);
    }
    let is_held_up = |it: &Container| !it.is_running() || it.status.restarts > 0;
    if !context.pod.containers.iter().any(is_held_up) {
        return None;
    }
    cannot_start(context).or_else(|| crash_loop(context)).or_else(|| not_started(context))
}

/// The containers without which the work cannot go on, and that have not ended.
fn needed<'c>(context: &RuleContext<'c>) -> impl Iterator<Item = (usize, &'c Container<'c>)> + use<'c> {
    let (pod, waits_for_natives) = (context.pod, !context.main_started() && !context.init_running());
    context.containers().filter_map(move |(index, container, role)| {
        let is_needed = role != Role::Sidecar { essential: false } || container.init && waits_for_natives;
        (is_needed && pod.ending(container).is_none()).then_some((index, container))
    })
}

/// The hint's last sentence: what would end the pod if nobody mends it.
fn or_else(grace: Grace, setting: &str) -> String {
    if grace.is_some() { String::new() } else { format!(" The setting {setting} would fail it in the end.") }
}

fn unscheduled(context: &RuleContext) -> Option<Finding> {
    let since = unscheduled_since(context.pod).filter(|_| !context.pod.gated)?;
    Some(Finding::new(FindingKind::Unscheduled, since, |it| {
        let answer = it.pod.condition(ConditionKind::Scheduled).filter(|it| it.reason != "SchedulingGated");
        let ending = or_else(it.judgement.policy.unschedulable_grace, "unschedulable-grace");
        let Some(answer) = answer else {
            return ("No scheduler has answered.".into(), format!("Check the pod's schedulerName.{ending}"));
        };
        let fix =
            if answer.message.contains("PersistentVolumeClaim") || answer.message.contains("persistentvolumeclaim") {
                "Check the claim and its storage class, with kubectl describe pvc."
            } else {
                "Lower its requests, loosen its selectors and tolerations, or add a node that fits."
            };
        // After its count of the nodes, the scheduler tells what preemption could not do either.
        let (said, is_count) = (&*answer.message, answer.message.contains(" nodes are available: "));
        let words = said.split_inclusive(". ").next().map(|first| if is_count { first } else { said });
        (quote(words.unwrap_or(&answer.reason)), format!("{fix}{ending}"))
    }))
}

fn cannot_start(context: &RuleContext) -> Option<Finding> {
    needed(context).find_map(|(index, container)| {
        Some(match start_problem(container)? {
            StartProblem::InvalidImageName | StartProblem::ImagePull => {
                let since = context.startable_since(index).max(container.latest_exit_time())?;
                Finding::new(FindingKind::Image, since, describe_image).about(index)
            }
            _ => Finding::new(FindingKind::Start, failing_since(context, index)?, describe_start).about(index),
        })
    })
}

fn describe_image(it: &Subject) -> Words {
    let (name, image, said) = (name_of(it.container), quote(&it.container.image), waiting_words(it.container));
    // A back-off's message can leave the registry's answer out.
    let failure = it.facts.events.and_then(PodEvents::pull_failure).filter(|_| !said.contains("ErrImagePull"));
    let message = format!("{name} cannot pull {image}: {}", quote(failure.unwrap_or(&said)));
    let ending = or_else(it.judgement.policy.image_pull_grace, "image-pull-grace");
    (message, format!("Check the image's name and tag, and the pull secret.{}{ending}", if_a_sidecar(it)))
}

fn describe_start(it: &Subject) -> Words {
    let said =
        it.container.exit().map_or_else(|| waiting_words(it.container), |exit| joined(&exit.reason, &exit.message));
    let fix = if said.contains("not found") || said.contains("couldn't find key") {
        "Create what is missing, and the kubelet goes on by itself."
    } else {
        "Check the container's command, hooks and security context."
    };
    let ending = or_else(it.judgement.policy.start_grace, "start-grace");
    (format!("{}: {}", name_of(it.container), quote(&said)), format!("{fix}{}{ending}", if_a_sidecar(it)))
}

fn if_a_sidecar(it: &Subject) -> String {
    let is_guess = it.pod.meta.annotation(MAIN).is_none() && it.pod.ordinary().any(Container::has_started);
    if is_guess { format!(" With {MAIN}, lastcall could tell whether the work needs it.") } else { String::new() }
}

/// A status keeps no time of a first failure, but each restart takes one turn at most.
fn failing_since(context: &RuleContext, index: usize) -> Option<Time> {
    let container = &context.pod.containers[index];
    let turns = ONE_TURN.saturating_mul(container.status.restarts.try_into().unwrap_or(0));
    context.startable_since(index).max(container.latest_exit_time().map(|last| last - turns))
}

fn crash_loop(context: &RuleContext) -> Option<Finding> {
    let (index, _) = needed(context).find(|(_, container)| {
        let before = container.status.last_exit.as_ref().and_then(|exit| exit.at);
        match container.status.state {
            State::Terminated(ref exit) => exit.at.zip(before).is_some_and(|(at, before)| at < before + 2 * ONE_TURN),
            State::Running { since: Some(since) } if before.is_some_and(|before| since >= before + BACKED_OFF) => {
                !context.has_passed(since + STEADY)
            }
            _ => container.waiting_reason() == Some("CrashLoopBackOff"),
        }
    })?;
    let finding = Finding::new(FindingKind::CrashLoop, failing_since(context, index)?, |it| {
        let restarts = it.container.status.restarts;
        let times = if restarts == 1 { "once".into() } else { format!("{restarts} times") };
        let mut message = format!("{} has restarted {times}", name_of(it.container));
        if let Some(exit) = it.container.exit().or(it.container.status.last_exit.as_ref()) {
            message.push_str(if exit.out_of_memory() { ", last OOMKilled with " } else { ", last with " });
            push_exit_code(&mut message, exit);
        }
        let logs = logs_command(it.pod, it.container);
        (
            message + ".",
            format!("See {logs} --previous. A lower backoffLimit, or restartPolicy: Never, ends it sooner."),
        )
    });
    Some(finding.about(index))
}

fn not_started(context: &RuleContext) -> Option<Finding> {
    let (pod, mut waiting) = (context.pod, needed(context));
    let (index, container) =
        waiting.find(|(_, it)| matches!(it.status.state, State::Waiting { .. } | State::Unreported))?;
    if context.init_running() {
        return None;
    }
    let since = context.startable_since(index).max(container.latest_exit_time())?;
    let has_sandbox =
        pod.condition_true(ConditionKind::SandboxReady).is_some() || pod.containers.iter().any(Container::is_running);
    let finding = match context.facts.events.and_then(PodEvents::blocker).filter(|_| !has_sandbox) {
        Some((Blocker::Volume, _)) => Finding::new(FindingKind::Volume, since, |it| {
            blocked(it, "Create or free what the volume needs, and the kubelet goes on by itself.")
        }),
        Some((Blocker::Sandbox, _)) => Finding::new(FindingKind::Sandbox, since, |it| {
            blocked(it, &format!("Check the network plug-in and the runtime on node {}.", quote(&it.pod.node)))
        }),
        None => Finding::new(FindingKind::NotStarted, since, describe_wait),
    };
    Some(finding.about(index))
}

fn blocked(it: &Subject, fix: &str) -> Words {
    let said = it.facts.events.and_then(PodEvents::blocker).map(|(_, said)| said.into()).unwrap_or_default();
    (said, format!("{fix}{}", or_else(it.judgement.policy.pending_grace, "pending-grace")))
}

fn describe_wait(it: &Subject) -> Words {
    let (pod, container) = (it.pod, it.container);
    let message = match (&container.status.last_exit, joined(&pod.reason, &pod.message)) {
        (_, of_pod) if !of_pod.is_empty() => quote(&of_pod),
        (Some(exit), _) => {
            format!("{} waits, after {}", name_of(container), quote(&joined(&exit.reason, &exit.message)))
        }
        _ if container.waiting_reason().is_none() => format!("Node {} has reported nothing of it.", quote(&pod.node)),
        _ if it.facts.events.is_some_and(PodEvents::is_pulling) => format!("{} waits for a pull.", name_of(container)),
        _ => format!("{} waits: {}", name_of(container), quote(&waiting_words(container))),
    };
    let ending = if container.has_started() {
        String::new()
    } else {
        or_else(it.judgement.policy.pending_grace, "pending-grace")
    };
    (message, format!("See its Events, and the kubelet's log on node {}.{ending}", quote(&pod.node)))
}
