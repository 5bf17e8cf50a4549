//! The rows for a container that cannot start, or cannot stay up.

use std::fmt::Write;
use std::time::Duration;

use crate::api::pod::{Container, Exit, Pod, State};
use crate::rules::context::RuleContext;
use crate::rules::first_seen::Symptom;
use crate::rules::problems::{StartProblem, is_down, is_stalled_init, start_problem};
use crate::rules::roles::Role;
use crate::rules::words::{exited, push_exit_code, see_logs, see_pod, subject, waiting_words};
use crate::rules::{Cause, Reason};

/// How long a sidecar that has crashed before must run to count as up.
const STEADY: Duration = Duration::from_secs(10);

pub fn init_stalled(context: &mut RuleContext) -> Option<Cause> {
    let pod = context.pod;
    let index = (0..pod.containers.len()).find(|&index| is_stalled_init(pod, index))?;
    let (exit, grace) = (pod.containers[index].exit()?, context.resolved.policy.start_grace?);
    let cause = Cause::blaming(index, Reason::OOMKilled, exited).with_exit(Some(exit)).for_good();
    context.past_grace(context.time_of(exit), grace, Symptom::InitStalled, cause)
}

pub fn essential_cannot_start(context: &mut RuleContext) -> Option<Cause> {
    context.with_role(Role::Sidecar { essential: true }).find_map(|(index, sidecar)| {
        let mut problems = StartProblem::ALL.into_iter().filter(|problem| problem.afflicts(sidecar));
        problems.find_map(|problem| outlasted(context, index, problem, Reason::SidecarFailed))
    })
}

/// Mains that exit 0 have not succeeded while an essential sidecar has yet to start, or keeps crashing.
pub fn essential_down(context: &mut RuleContext) -> Option<Cause> {
    let (pod, ended) = (context.pod, context.mains_succeeded().filter(|_| !context.pod.phase.is_terminal())?);
    // After the last ordinary container, it is the kubelet that stops a native one.
    let mut sidecars =
        context.with_role(Role::Sidecar { essential: true }).filter(|(_, it)| !(it.init && pod.all_ended()));
    let took_nothing =
        |exit: &Exit| exit.at >= Some(if exit.code == 0 { ended } else { context.essential_until(ended) });
    let (index, sidecar) = sidecars.find(|(_, sidecar)| match sidecar.status.state {
        State::Running { since } => sidecar.status.restarts > 0 && since.is_some_and(|it| context.now < it + STEADY),
        State::Terminated(ref exit) if sidecar.status.restarts == 0 && took_nothing(exit) => false,
        _ => is_down(pod, sidecar),
    })?;

    let may_fail = start_problem(sidecar).is_none() && context.ruling.shield.is_none();
    if let State::Running { since: Some(since) } = sidecar.status.state {
        context.past(since + STEADY, Cause::new(Reason::Completed, |_| String::new()));
    } else if let Some(grace) = context.resolved.policy.start_grace.filter(|_| may_fail) {
        let cause = Cause::blaming(index, Reason::SidecarFailed, not_up);
        let cause = cause.with_exit(sidecar.latest_exit());
        if let Some(cause) = context.past_grace(ended, grace, Symptom::Down(index), cause) {
            return Some(cause);
        }
    }
    Some(Cause::mentioning(index, |pod, sidecar| {
        format!("The main containers are done, but an essential sidecar is not up. {}", not_up(pod, sidecar))
    }))
}

pub fn needed_cannot_start(context: &mut RuleContext) -> Option<Cause> {
    StartProblem::ALL.into_iter().find_map(|problem| {
        let reason = match problem {
            StartProblem::InvalidImageName => Reason::InvalidImageName,
            StartProblem::ImagePull => Reason::ImagePullFailed,
            StartProblem::Start => Reason::CreateContainerFailed,
            StartProblem::CrashLoop => Reason::StartupCrashLoop,
        };
        context.containers().find_map(|(index, container, role)| {
            let needed = || match role {
                Role::Init | Role::Main => true,
                Role::Sidecar { .. } => container.init && !context.main_started() && !context.init_running(),
            };
            let blamable =
                problem.afflicts(container) && needed() && context.may_blame(index) && !context.would_lose_work();
            blamable.then(|| outlasted(context, index, problem, reason.clone()))?
        })
    })
}

/// The cause, if the container has had `problem` for too long.
fn outlasted(context: &mut RuleContext, index: usize, problem: StartProblem, reason: Reason) -> Option<Cause> {
    let (container, policy) = (&context.pod.containers[index], &context.resolved.policy);
    let (grace, last_exit, cause) = match problem {
        StartProblem::InvalidImageName => {
            let mut cause = Cause::blaming(index, reason, |pod, it| waits(pod, it, " has an invalid image name"));
            cause.unrecoverable = cause.reason == Some(Reason::InvalidImageName);
            return Some(cause);
        }
        StartProblem::ImagePull => (
            context.lengthened(policy.image_pull_grace?, index),
            container.latest_exit_time(),
            Cause::blaming(index, reason, |pod, it| waits(pod, it, " cannot get its image")),
        ),
        StartProblem::Start => (
            context.lengthened(policy.start_grace?, index),
            container.latest_exit_time(),
            Cause::blaming(index, reason, |pod, it| match it.exit() {
                Some(_) => exited(pod, it),
                None => waits(pod, it, " cannot be started"),
            })
            .with_exit(container.exit()),
        ),
        StartProblem::CrashLoop if context.main_started() || context.init_running() => return None,
        StartProblem::CrashLoop => {
            (policy.start_grace?, None, Cause::blaming(index, reason, not_up).with_exit(container.latest_exit()))
        }
    };
    let since = context.startable_since(index).max(last_exit)?;
    context.past_grace(since, grace, Symptom::Problem(index, problem), cause)
}

fn waits(pod: &Pod, container: &Container, what: &str) -> String {
    see_pod(subject(container) + what, &waiting_words(container), pod)
}

fn not_up(pod: &Pod, container: &Container) -> String {
    let Some(exit) = container.latest_exit() else {
        return waits(pod, container, " has not come up");
    };
    let mut text = subject(container);
    let _ = write!(text, " has not come up after {} restarts, the last with ", container.status.restarts);
    push_exit_code(&mut text, exit);
    let quote = if exit.message.is_empty() { waiting_words(container) } else { exit.message.to_string() };
    see_logs(text, &quote, pod, container)
}
