//! The findings for work that has yet to start, or to stay up.

use std::time::Duration;

use super::{Finding, FindingKind, Grounds, Words};
use crate::api::pod::{ConditionKind, Container, Pod, RestartPolicy, State};
use crate::policy::Grace;
use crate::rules::context::RuleContext;
use crate::rules::events::{Blocker, PodEvents};
use crate::rules::problems::{StartProblem, failing_image_volume, start_problem, unscheduled_since};
use crate::rules::queue::awaits_its_turn;
use crate::rules::roles::{has_named_mains, mains};
use crate::rules::words::{joined, logs_command, name_of, push_exit_code, quote, waiting_words};
use crate::workload::engine_of;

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

/// Until then a wait with no sign of trouble is an ordinary start, if `stuck-after` is off.
const ORDINARY_START: Duration = Duration::from_secs(600);

/// The hint's last sentence: what would end the pod if nobody mends it.
fn or_else(it: &Grounds, grace: Grace, setting: &str) -> String {
    let harm = "would fail it in the end, like any pod that waits as long, even one that would have run";
    if grace.is_some() || it.pod.restart_policy == RestartPolicy::Always {
        String::new()
    } else {
        format!(" The setting {setting} {harm}.")
    }
}

fn unscheduled(context: &RuleContext) -> Option<Finding> {
    let since = unscheduled_since(context.pod).filter(|_| !context.pod.gated && !awaits_its_turn(context))?;
    Some(Finding::new(FindingKind::Unscheduled, since, |it| {
        let answer = it.pod.condition(ConditionKind::Scheduled).filter(|it| it.reason != "SchedulingGated");
        let ending = or_else(it, it.policy.unschedulable_grace, "unschedulable-grace");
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
    context.needed().find_map(|(index, container)| {
        let of_a_volume = || failing_image_volume(context.pod, container).map(|_| StartProblem::ImagePull);
        Some(match start_problem(container).or_else(of_a_volume)? {
            StartProblem::InvalidImageName | StartProblem::ImagePull => {
                let since = context.failing_since(index, 0)?;
                Finding::new(FindingKind::Image, since, describe_image).about(index)
            }
            _ => Finding::new(
                FindingKind::Start,
                context.failing_since(index, container.status.restarts)?,
                describe_start,
            )
            .about(index),
        })
    })
}

fn describe_image(it: &Grounds) -> Words {
    let image = failing_image_volume(it.pod, it.container).unwrap_or(&it.container.image);
    let (name, image, said) = (name_of(it.container), quote(image), waiting_words(it.container));
    // A back-off's message can leave the registry's answer out.
    let failure = it.facts.events.and_then(PodEvents::pull_failure).filter(|_| !said.contains("ErrImagePull"));
    let message = format!("{name} cannot pull {image}: {}", quote(failure.unwrap_or(&said)));
    let ending = or_else(it, it.policy.image_pull_grace, "image-pull-grace");
    (message, format!("Check the image's name and tag, and the pull secret.{}{ending}", if_a_sidecar(it)))
}

fn describe_start(it: &Grounds) -> Words {
    let said =
        it.container.exit().map_or_else(|| waiting_words(it.container), |exit| joined(&exit.reason, &exit.message));
    let fix = if said.contains("not found") || said.contains("couldn't find key") {
        "Create what is missing, and the kubelet goes on by itself."
    } else {
        "Check the container's command, hooks and security context."
    };
    let ending = or_else(it, it.policy.start_grace, "start-grace");
    (format!("{}: {}", name_of(it.container), quote(&said)), format!("{fix}{}{ending}", if_a_sidecar(it)))
}

fn if_a_sidecar(it: &Grounds) -> String {
    let is_guess = !has_named_mains(it.pod, it.policy)
        && !it.container.init
        && mains(it.pod, it.policy).any(|main| main.name != it.container.name && main.has_started());
    if !is_guess {
        return String::new();
    }
    let annotation = it.naming_sidecars(&quote(&it.container.name));
    format!(" If the work does not need it, {annotation} would end the pod without its ever having run.")
}

fn crash_loop(context: &RuleContext) -> Option<Finding> {
    let (index, container) = context.needed().find(|(_, container)| context.is_crash_looping(container))?;
    let finding =
        Finding::new(FindingKind::CrashLoop, context.failing_since(index, container.status.restarts)?, |it| {
            let mut hint = format!("See {} --previous.", logs_command(it.pod, it.container));
            if engine_of(it.pod).is_some() {
                hint.push_str(" A lower backoffLimit fails its Job sooner, with any pod that is at work.");
            }
            (restarts(it.container) + ".", hint)
        });
    Some(finding.about(index))
}

pub(super) fn restarts(container: &Container) -> String {
    let restarts = container.status.restarts;
    let times = if restarts == 1 { "once".into() } else { format!("{restarts} times") };
    let mut text = format!("{} has restarted {times}", name_of(container));
    if let Some(exit) = container.latest_exit() {
        text.push_str(if exit.out_of_memory() { ", last OOMKilled with " } else { ", last with " });
        push_exit_code(&mut text, exit);
    }
    text
}

/// The kubelet starts containers in order, and goes on only once a hook has returned or a native sidecar is up.
fn holder(pod: &Pod, waiting: &Container) -> Option<String> {
    let earlier = pod.containers.iter().take_while(|it| it.name != waiting.name);
    let words = earlier.filter(|it| !it.status.started && pod.ending(it).is_none()).find_map(|it| {
        let is_probed = it.is_native_sidecar() && it.is_running() && it.startup_probe;
        let why = if is_probed { "has not passed its startupProbe" } else { "may still be in its postStart hook" };
        (is_probed || it.post_start).then(|| format!("{} {why}, and holds the others back.", name_of(it)))
    });
    words.filter(|_| pod.condition_false(ConditionKind::SandboxReady).is_none())
}

fn not_started(context: &RuleContext) -> Option<Finding> {
    let (pod, mut waiting) = (context.pod, context.needed());
    let (index, _) = waiting.find(|(_, it)| matches!(it.status.state, State::Waiting { .. } | State::Unreported))?;
    if context.init_running() {
        return None;
    }
    let since = context.failing_since(index, 0)?;
    let has_sandbox =
        pod.condition_true(ConditionKind::SandboxReady).is_some() || pod.containers.iter().any(Container::is_running);
    let is_young = context.now < since + context.resolved.policy.stuck_after.unwrap_or(ORDINARY_START);
    let finding = match context.facts.events.and_then(PodEvents::blocker).filter(|_| !has_sandbox) {
        _ if context.is_preparing_a_volume() => {
            Finding { shows_progress: true, ..Finding::new(FindingKind::NotStarted, since, describe_preparation) }
        }
        Some((Blocker::Volume, _)) => Finding::new(FindingKind::Volume, since, |it| {
            blocked(it, "Create or free what the volume needs, and the kubelet goes on by itself.")
        }),
        Some((Blocker::Sandbox, _)) => Finding::new(FindingKind::Sandbox, since, |it| {
            blocked(it, &format!("Check the network plug-in and the runtime on node {}.", quote(&it.pod.node)))
        }),
        None if context.facts.events.is_some_and(PodEvents::is_pulling) => {
            Finding::new(FindingKind::NotStarted, since, |it| {
                let hint = "The pull has not failed. A large image or a slow registry can take this long.";
                (format!("{} waits for a pull.", name_of(it.container)), hint.into())
            })
        }
        None if is_young && pod.reason.is_empty() => Finding::new(FindingKind::NotStarted, since, |it| {
            (describe_wait(it).0, "Nothing is known to be wrong yet.".into())
        }),
        None => Finding::new(FindingKind::NotStarted, since, describe_wait),
    };
    Some(finding.about(index))
}

fn describe_preparation(it: &Grounds) -> Words {
    let said = it.facts.events.and_then(PodEvents::preparation).map(|(_, said)| said.into());
    let hint = "It is making progress, so let it be. fsGroupChangePolicy: OnRootMismatch spares the next pod this.";
    (said.unwrap_or_default(), hint.into())
}

fn blocked(it: &Grounds, fix: &str) -> Words {
    let said = it.facts.events.and_then(PodEvents::blocker).map(|(_, said)| said.into()).unwrap_or_default();
    (said, format!("{fix}{}", or_else(it, it.policy.pending_grace, "pending-grace")))
}

fn describe_wait(it: &Grounds) -> Words {
    let (pod, container) = (it.pod, it.container);
    let message = match (&container.status.last_exit, joined(&pod.reason, &pod.message)) {
        (_, of_pod) if !of_pod.is_empty() => quote(&of_pod),
        (Some(exit), _) => {
            format!("{} waits, after {}", name_of(container), quote(&joined(&exit.reason, &exit.message)))
        }
        _ if container.waiting_reason().is_none() => format!("Node {} has reported nothing of it.", quote(&pod.node)),
        _ => format!("{} waits: {}", name_of(container), quote(&waiting_words(container))),
    };
    let message = match holder(pod, container) {
        Some(holder) => format!("{}. {holder}", message.trim_end_matches('.')),
        None => message,
    };
    // One from before the last container ended is about that one.
    let last_exit = pod.containers.iter().filter_map(Container::latest_exit_time).max();
    let message = match it.facts.events.and_then(PodEvents::other_warning).filter(|(at, _)| Some(*at) > last_exit) {
        Some((_, warning)) => format!("{}. {warning}", message.trim_end_matches('.')),
        None => message,
    };
    let ending =
        if container.has_started() { String::new() } else { or_else(it, it.policy.pending_grace, "pending-grace") };
    (message, format!("See its Events, and the kubelet's log on node {}.{ending}", quote(&pod.node)))
}
