//! Turns a judgement into what the controller or the agent has to do about it.

use std::time::Duration;

use crate::pod::{ConditionKind, Container, Phase, Pod, PreStop};
use crate::policy::FinishBy;
use crate::rules::annotations::RESTART_PREFIX;
use crate::rules::restart::{self, Restart};
use crate::rules::{Cause, Hold, Judgement, Outcome};
use crate::time::{Time, earliest};

/// How long a pod may go without starting before the operator hears of it.
const SLOW_START: Duration = Duration::from_secs(600);

/// Whom a store works for.
#[derive(Clone, Copy, Debug)]
pub enum Duty {
    Controller {
        /// With webhooks, every final verdict is reported, and a mark on the pod says when it has been.
        webhooks: bool,
        /// Verdicts found at the first sync are news only if they came after this.
        horizon: Time,
    },
    Agent,
}

impl Duty {
    pub(super) fn is_history(self, pod: &Pod, judgement: &Judgement) -> bool {
        let Self::Controller { horizon, .. } = self else { return false };
        is_settled(judgement) && pod.last_change().is_none_or(|ended| ended < horizon)
    }
}

/// The write that a pod needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Record the verdict, with its phase.
    Phase,
    /// Record the verdict alone, for the agent.
    Signal,
    /// Signals have not ended the pod, or cannot: write the phase after all.
    Fallback,
    /// The kubelet has put a phase back over ours.
    Repair,
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Phase => "phase",
            Self::Signal => "signal",
            Self::Fallback => "fallback",
            Self::Repair => "repair",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    Misconfigured,
    SlowStart,
    /// The kubelet wrote the other terminal phase, which lastcall never changes.
    PhaseOverruled,
}

impl Warning {
    pub fn name(self) -> &'static str {
        match self {
            Self::Misconfigured => "Misconfigured",
            Self::SlowStart => "SlowStart",
            Self::PhaseOverruled => "PhaseOverruled",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub step: Option<Step>,
    /// The verdict is final, and not known to have been announced.
    pub report: bool,
    pub warning: Option<Warning>,
    /// The agent has containers to stop.
    pub stop: bool,
}

impl Needs {
    pub fn any(self) -> bool {
        self != Self::default()
    }

    pub fn changes_the_pod(self) -> bool {
        self.step.is_some() || self.stop
    }
}

#[derive(Default)]
pub struct Plan {
    pub needs: Needs,
    /// When to look again if the pod does not change.
    pub wake: Option<Time>,
}

impl Plan {
    pub fn new(pod: &Pod, judgement: &Judgement, duty: Duty, history: bool, now: Time) -> Self {
        let mut plan = Self::default();
        match duty {
            Duty::Agent => plan.needs.stop = stops(pod, judgement).next().is_some(),
            Duty::Controller { webhooks, .. } => {
                plan.wake = judgement.due();
                plan.needs = Needs {
                    step: plan.step(pod, judgement, now),
                    report: is_owed_a_report(pod, judgement, webhooks, history),
                    warning: plan.warning(pod, judgement, now).filter(|_| !history),
                    stop: false,
                };
            }
        }
        plan
    }

    /// Whether `deadline` has passed. If not, the plan wakes for it.
    fn past(&mut self, deadline: Time, now: Time) -> bool {
        if now < deadline {
            self.wake = earliest(self.wake, Some(deadline));
        }
        now >= deadline
    }

    fn step(&mut self, pod: &Pod, judgement: &Judgement, now: Time) -> Option<Step> {
        if !judgement.finish() {
            return None;
        }
        match &judgement.cause {
            Cause::Recorded(record) if pod.holding(ConditionKind::Signalled).is_some() => {
                // With only native sidecars left, the kubelet is already on its way to a phase.
                let winding_down = pod.ordinary().all(|container| pod.ending(container).is_some())
                    && pod.containers.iter().any(Container::is_running);
                let under_way = winding_down || pod.containers.iter().any(is_signalled);
                (!under_way || self.past(record.at + pod.termination_grace(), now)).then_some(Step::Fallback)
            }
            Cause::Recorded(_) => Some(Step::Repair),
            cause if judgement.finish_by == FinishBy::Signal && signals_can_end(pod, cause) => Some(Step::Signal),
            _ => Some(Step::Phase),
        }
    }

    fn warning(&mut self, pod: &Pod, judgement: &Judgement, now: Time) -> Option<Warning> {
        match judgement.cause {
            Cause::Misconfigured(_) if judgement.hold.is_none() => Some(Warning::Misconfigured),
            Cause::Recorded(_) if pod.phase.is_terminal() => {
                let agrees = (pod.phase == Phase::Succeeded) == (judgement.cause.outcome() == Outcome::Succeeded);
                (!agrees).then_some(Warning::PhaseOverruled)
            }
            Cause::Working => {
                let unscheduled = pod.lacking(ConditionKind::Scheduled).filter(|_| !pod.gated);
                let since = judgement.idle_since.or_else(|| unscheduled?.since)?;
                self.past(since + SLOW_START, now).then_some(Warning::SlowStart)
            }
            _ => None,
        }
    }
}

/// Native sidecars are the kubelet's to stop, in their order.
fn is_signalled(container: &Container) -> bool {
    container.is_running() && !container.is_native_sidecar()
}

/// The kubelet goes by exit codes, so a failure that left no bad one could turn into a success.
fn signals_can_end(pod: &Pod, cause: &Cause) -> bool {
    let cannot_succeed = |container: &Container| match pod.ending(container) {
        Some(exit) => exit.code != 0,
        None => !container.init && !container.has_started(),
    };
    pod.containers.iter().any(is_signalled)
        && (cause.outcome() == Outcome::Succeeded || pod.containers.iter().any(cannot_succeed))
}

/// A verdict that will not change, and that waits for no first write of ours.
fn is_settled(judgement: &Judgement) -> bool {
    judgement.cause.outcome().is_final()
        && match judgement.hold {
            _ if matches!(judgement.cause, Cause::Recorded(_)) => true,
            Some(Hold::Ended | Hold::Deleting) => true,
            Some(Hold::Foreign) => !judgement.cause.is_from_grace() && judgement.upcoming.is_none(),
            Some(Hold::Ending | Hold::Draining { .. }) | None => false,
        }
}

fn is_owed_a_report(pod: &Pod, judgement: &Judgement, webhooks: bool, history: bool) -> bool {
    // Without webhooks there are only Events, and none for a success that needed no help.
    let notable = judgement.cause.outcome() == Outcome::Failed || matches!(judgement.cause, Cause::Recorded(_));
    is_settled(judgement)
        && match pod.condition(ConditionKind::Reported).and_then(|mark| mark.status) {
            Some(true) => false,
            Some(false) if webhooks => true,
            _ => !history && (webhooks || notable),
        }
}

/// A container instance for the agent to stop.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    pub container: String,
    /// Without the runtime's prefix.
    pub id: String,
    /// As the status names it; empty for the default.
    pub signal: String,
    /// The kubelet is stopping it too: it runs the preStop hook, then signals PID 1.
    pub with_kubelet: bool,
    pub pre_stop: Option<PreStop>,
    pub exec_probe: bool,
    pub restart: Option<Restart>,
}

pub fn stops<'p>(pod: &'p Pod, judgement: &'p Judgement) -> impl Iterator<Item = Stop> + 'p {
    let recorded = matches!(judgement.cause, Cause::Recorded(_));
    let with_kubelet = recorded && (judgement.hold.is_some() || pod.holding(ConditionKind::Signalled).is_none());
    pod.containers.iter().filter_map(move |container| {
        let (_, id) = container.status.id.split_once("://")?;
        let restart = if recorded {
            is_signalled(container).then_some(None)?
        } else {
            let names_it = |key: &str| key.strip_prefix(RESTART_PREFIX) == Some(&container.name);
            pod.annotations.iter().find(|(key, value)| names_it(key) && *value == container.status.id)?;
            Some(restart::plan(pod, container).ok()?)
        };
        Some(Stop {
            container: container.name.to_string(),
            id: id.into(),
            signal: container.status.stop_signal.to_string(),
            with_kubelet,
            pre_stop: container.pre_stop,
            exec_probe: container.exec_probe,
            restart,
        })
    })
}
