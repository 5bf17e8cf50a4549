//! The conditions under a rule's `when`. Each one's test stands beside its words.

use std::cell::LazyCell;
use std::fmt::Write;

use super::warnings::Stage;
use crate::api::pod::{Container, Pod, State};
use crate::policy::FindingKind;
use crate::policy::file::{Condition, Pattern, Rule, Signs};
use crate::rules::context::RuleContext;
use crate::rules::findings::Finding;
use crate::rules::hang::Hang;
use crate::rules::problems::{StartProblem, is_about_old_image, is_unscheduled, start_problem, unscheduled_since};
use crate::rules::roles::Role;
use crate::rules::words::{joined, push_exit_code, see_logs, short_quote, subject, waiting_words};
use crate::rules::{Facts, idle_kind_of, withheld};
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holding {
    Holds,
    /// A container that keeps failing goes through several states in turn, and this is one that the rule does not name.
    BetweenAttempts,
}

#[derive(Clone, Copy, Debug)]
pub enum Evidence {
    Waiting,
    Restarts,
    Running,
    /// Its place among the pod's Warnings.
    Event(usize),
    Finding,
}

#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub since: Time,
    pub container: Option<usize>,
    pub evidence: Evidence,
    /// False where failing the pod would take other work with it.
    pub may_fail: bool,
    pub hang: Option<Hang>,
    /// When an Event last happened that nothing in the status bears out.
    last_told: Option<Time>,
}

type Test = Option<(Holding, Held)>;

/// All but [`Signs::FINDING`], which is costly to work out.
pub fn signs(context: &RuleContext) -> Signs {
    let is_warned = context.facts.events.is_some_and(|events| !events.warnings.is_empty());
    context.pod.containers.iter().fold(Signs::default().with(Signs::WARNED, is_warned), |signs, container| {
        let has_restarted = container.status.restarts > 0;
        signs
            .with(Signs::WAITING, has_restarted || container.waiting_reason().is_some())
            .with(Signs::RESTARTED, has_restarted)
            .with(Signs::RUNNING, container.is_running())
    })
}

pub fn test(context: &RuleContext, rule: &Rule, finding: Option<&Finding>) -> Test {
    let mut all: Test = None;
    for condition in &rule.when {
        let (holding, held) = match condition {
            Condition::Waiting { container, reason, message } => waiting(context, container, reason, message),
            Condition::Restarts { container, at_least } => restarts(context, container, *at_least),
            Condition::Running { container, init } => running(context, container, *init),
            Condition::Event { reason, message, not_message } => event(context, reason, message, not_message),
            Condition::Finding(kind) => has_finding(context, kind, finding),
        }?;
        all = Some(all.map_or((holding, held), |(so_far, first)| (so_far.max(holding), first.and(held))));
    }
    let is_spared = || rule.spares_work && context.containers().any(|(_, it, role)| is_at_work(context, it, role));
    all.map(|(holding, held)| (holding, Held { may_fail: held.may_fail && !is_spared(), ..held }))
}

/// One that is only up between two crashes does no work.
fn is_at_work(context: &RuleContext, container: &Container, role: Role) -> bool {
    matches!(role, Role::Init | Role::Main) && container.is_running() && !context.is_crash_looping(container)
}

impl Held {
    fn new(since: Time, evidence: Evidence) -> Self {
        Self { since, container: None, evidence, may_fail: true, hang: None, last_told: None }
    }

    fn blaming(context: &RuleContext, index: usize, since: Time, evidence: Evidence) -> Self {
        let may_fail = if start_problem(&context.pod.containers[index]).is_some() {
            context.may_blame(index) && !context.would_lose_work()
        } else {
            let is_at_work = |(other, main): (usize, &Container)| other != index && main.is_running();
            (context.resolved.policy.fail_fast || !context.with_role(Role::Main).any(is_at_work))
                && !context.may_be_done()
        };
        Self { container: Some(index), may_fail, ..Self::new(since, evidence) }
    }

    fn and(self, other: Self) -> Self {
        Self {
            since: self.since.max(other.since),
            may_fail: self.may_fail && other.may_fail,
            hang: self.hang.or(other.hang),
            last_told: self.last_told.or(other.last_told),
            ..self
        }
    }

    /// An Event proves its own trouble only by coming again. Its time is cut to the second.
    pub fn has_recurred_by(&self, deadline: Time) -> bool {
        self.last_told.is_none_or(|last| last.millis() / 1000 >= deadline.millis() / 1000)
    }

    /// What is the matter, and what the kubelet or the scheduler says of it.
    pub fn words(&self, pod: &Pod, facts: &Facts) -> (String, String) {
        let container = self.container.map(|index| &pod.containers[index]);
        let mut what = container.map_or_else(|| "The pod".into(), subject);
        let said = match (self.evidence, container) {
            (Evidence::Event(place), _) => {
                what.push_str(" is held up");
                let warning = facts.events.and_then(|events| events.warnings.0.get(place));
                let said = warning.map(|it| {
                    let withheld = facts.withholds_output.then(|| withheld::of_event(&it.reason, &it.message));
                    joined(&it.reason, withheld.as_deref().unwrap_or(&it.message))
                });
                said.unwrap_or_default()
            }
            (Evidence::Running, _) => {
                let _ = write!(what, " has been running since {}", self.since);
                String::new()
            }
            (_, Some(it)) if it.status.restarts > 0 => {
                let _ = write!(what, " has restarted {} times", it.status.restarts);
                let exit = it.latest_exit();
                exit.inspect(|exit| {
                    what.push_str(", last with ");
                    push_exit_code(&mut what, exit);
                });
                exit.map(|exit| joined(&exit.reason, &exit.message)).unwrap_or_default()
            }
            (_, Some(it)) => {
                what.push_str(" is waiting");
                cause_of_back_off(it, facts).map_or_else(|| waiting_words(it), Into::into)
            }
            (_, None) => String::new(),
        };
        (what, short_quote(&said))
    }
}

/// Before Kubernetes 1.32, the message of a back-off leaves the registry's answer out.
fn cause_of_back_off<'f>(container: &Container, facts: &Facts<'f>) -> Option<&'f str> {
    facts.events?.pull_failure().filter(|said| hides_its_cause(container) && said.contains(&*container.image))
}

fn hides_its_cause(container: &Container) -> bool {
    matches!(&container.status.state,
        State::Waiting { reason, message } if reason == "ImagePullBackOff" && !message.contains("ErrImagePull"))
}

/// Of several containers, one for which the pod may be failed comes first, and then the one that has been so longest.
fn likeliest(tests: impl Iterator<Item = (Holding, Held)>) -> Test {
    tests.min_by_key(|(holding, held)| (*holding, !held.may_fail, held.since))
}

fn waiting(context: &RuleContext, name: &Pattern, reason: &Pattern, message: &Pattern) -> Test {
    const PULLING: [&str; 2] = ["ErrImagePull", "ImagePullBackOff"];
    const CRASHING: [&str; 2] = ["CrashLoopBackOff", "RunContainerError"];
    let names_one_of = |reasons: [&str; 2]| reasons.into_iter().any(|it| reason.matches(it));
    let holding = |container: &Container| match &container.status.state {
        // Behind an init container that is at work, it only waits its turn.
        State::Waiting { .. } if !reason.is_given() && context.init_running() => None,
        State::Waiting { reason: its_reason, message: said } => {
            let cause = cause_of_back_off(container, context.facts);
            let says_so = LazyCell::new(|| message.matches(said) || cause.is_some_and(|cause| message.matches(cause)));
            if reason.matches(its_reason) && *says_so {
                return Some(Holding::Holds);
            }
            let is_retrying = PULLING.contains(&&**its_reason)
                && names_one_of(PULLING)
                && (*says_so || cause.is_none() && hides_its_cause(container))
                || CRASHING.contains(&&**its_reason) && names_one_of(CRASHING);
            is_retrying.then_some(Holding::BetweenAttempts)
        }
        _ => (container.status.restarts > 0 && names_one_of(CRASHING) && context.is_crash_looping(container))
            .then_some(Holding::BetweenAttempts),
    };
    likeliest(context.needed().filter_map(|(index, container)| {
        let holding = holding(container).filter(|_| name.matches(&container.name) && !is_about_old_image(container))?;
        let is_pulling = start_problem(container) == Some(StartProblem::ImagePull);
        let since = context.failing_since(index, if is_pulling { 0 } else { container.status.restarts })?;
        Some((holding, Held::blaming(context, index, since, Evidence::Waiting)))
    }))
}

fn restarts(context: &RuleContext, name: &Pattern, at_least: i32) -> Test {
    let restarted = context.needed().filter(|(_, it)| it.status.restarts >= at_least && name.matches(&it.name));
    likeliest(restarted.filter_map(|(index, container)| {
        let since = context.failing_since(index, container.status.restarts - at_least)?;
        Some((Holding::Holds, Held::blaming(context, index, since, Evidence::Restarts)))
    }))
}

fn running(context: &RuleContext, name: &Pattern, init: Option<bool>) -> Test {
    likeliest(context.containers().filter_map(|(index, container, role)| {
        let is_of_kind = matches!(role, Role::Init | Role::Main) && init.is_none_or(|init| init == container.init);
        let since = running_since(context.pod, container).filter(|_| is_of_kind && name.matches(&container.name))?;
        let may_fail = name.is_given() || !context.may_be_done();
        Some((Holding::Holds, Held { container: Some(index), may_fail, ..Held::new(since, Evidence::Running) }))
    }))
}

fn running_since(pod: &Pod, container: &Container) -> Option<Time> {
    let State::Running { since: Some(since) } = container.status.state else { return None };
    Some(since).max(pod.meta.created) // A node's clock can be behind.
}

/// The words of a rule that asks for nothing else.
pub fn has_been_running(pod: &Pod, container: &Container) -> String {
    let mut what = subject(container);
    let _ = write!(what, " has been running since {}", running_since(pod, container).unwrap_or_default());
    see_logs(what, "", pod, container)
}

fn event(context: &RuleContext, reason: &Pattern, message: &Pattern, not_message: &Pattern) -> Test {
    let (pod, warnings) = (context.pod, &context.facts.events?.warnings);
    let matching = warnings.0.iter().enumerate().filter(|(_, it)| {
        reason.matches(&it.reason)
            && message.matches(&it.message)
            && !(not_message.is_given() && not_message.matches(&it.message))
    });
    let present = matching.filter_map(|(place, warning)| {
        let held = if pod.node.is_empty() {
            let since = unscheduled_since(pod).filter(|_| is_unscheduled(pod))?;
            warning.still_keeps_off_nodes(warnings).then(|| Held::new(since, Evidence::Event(place)))?
        } else {
            let mut held_up = context.needed().filter(|(_, it)| !it.is_running() && !context.init_running());
            held_up.find_map(|(index, container)| {
                let since = context.startable_since(index)?;
                let held = || Held::blaming(context, index, since, Evidence::Event(place));
                warning.still_holds_up(context, container, since).then(held)
            })?
        };
        let last_told = matches!(warning.stage, Stage::Sandbox | Stage::Other).then_some(warning.last);
        Some(Held { since: held.since.max(warning.first), last_told, ..held })
    });
    // One trouble can be told in other words each time, as with the ID of each new sandbox.
    let latest = present.reduce(|earlier, later| {
        if earlier.may_fail && !later.may_fail {
            earlier
        } else {
            Held { since: earlier.since.min(later.since), ..later }
        }
    });
    latest.map(|held| (Holding::Holds, held))
}

fn has_finding(context: &RuleContext, kind: &FindingKind, built_in: Option<&Finding>) -> Test {
    if let Some(warning) = context.ruling.warning.as_ref().filter(|it| it.finding().kind == *kind) {
        return Some((Holding::Holds, warning.held));
    }
    // Work that is wholly idle leaves its GPUs idle too.
    if let Some((idleness, finding)) = idle_kind_of(kind).zip(built_in.filter(|it| it.kind.is_from_signals())) {
        let (since, hang) = (context.shared_idleness(idleness)?.since, context.idle_terms(idleness));
        let held = Held::new(since + context.resolved.policy.idle_timeout?, Evidence::Finding);
        return Some((Holding::Holds, Held { container: finding.container, may_fail: hang.is_some(), hang, ..held }));
    }
    let finding = built_in.filter(|finding| finding.kind == *kind)?;
    let held = match finding.container {
        Some(index) if kind.is_before_start() || *kind == FindingKind::CrashLoop => {
            Held::blaming(context, index, finding.since, Evidence::Finding)
        }
        container if *kind == FindingKind::Hung => {
            let (may_fail, hang) = (context.may_end_as_hung(), Some(context.hang_terms()));
            Held { container, may_fail, hang, ..Held::new(finding.since, Evidence::Finding) }
        }
        _ => Held::new(finding.since, Evidence::Finding),
    };
    Some((Holding::Holds, held))
}
