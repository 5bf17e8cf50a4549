//! What the agent's statement that a pod is hung counts for.

use std::sync::Arc;
use std::time::Duration;

use super::context::RuleContext;
use super::first_seen::Symptom;
use super::roles::Role;
use super::words::{see_logs, statement};
use super::{Cause, Reason};
use crate::api::pod::{Condition, ConditionKind, Container, Pod, RestartPolicy};
use crate::policy::{OnHang, PodPolicy};
use crate::time::Time;
use crate::workload::stacks::{Comparison, Details, Diagnosis, Header};
use crate::workload::{Engine, Gang, IdleKind, Owner, Progress, StackNews, Tie, has_steps_left};

/// For a write that is slow, and a clock that is a little off.
const MARGIN: Duration = Duration::from_secs(5);

/// Of a verdict that rests on a hang.
#[derive(Clone, Copy, Debug)]
pub struct Hang {
    /// It holds only while every running pod of the gang is hung.
    pub with_others: bool,
    /// Another of those has been failed for the same hang.
    pub is_begun: bool,
    /// They count as one failure.
    pub as_a_gang: bool,
    /// It is this that they all have to be in, and the agent has no say.
    pub idleness: Option<IdleKind>,
}

/// How often the agent samples a pod. Two samples and a write fit within a tenth of its shortest time-out.
pub fn sampling_period(policy: &PodPolicy) -> Duration {
    let shortest = policy.idle_timeout.into_iter().chain(policy.output_timeout).min().unwrap_or(Duration::MAX);
    (shortest / 30).clamp(Duration::from_millis(250), Duration::from_secs(30))
}

/// How often it confirms its statement while a verdict is waiting.
pub fn confirming_period(policy: &PodPolicy) -> Duration {
    (2 * sampling_period(policy)).max(Duration::from_secs(3))
}

/// Enough of a container's ID to tell its instances apart.
pub fn instance<'c>(container: &'c Container) -> &'c str {
    let id = container.status.id.rsplit('/').next().unwrap_or_default();
    id.get(..12).unwrap_or(id)
}

/// The mains and init containers that run.
pub fn watched<'p>(pod: &'p Pod, roles: &'p [Role]) -> impl Iterator<Item = (usize, &'p Container<'p>)> + Clone {
    let containers = pod.containers.iter().enumerate();
    containers.filter(|(index, container)| matches!(roles[*index], Role::Init | Role::Main) && container.is_running())
}

/// Whether the statement is about just the instances that run now. One that has no details names them in its sentence.
pub fn is_about(statement: &Condition, header: Option<&Header>, pod: &Pod, roles: &[Role]) -> bool {
    let is_named =
        |id: &str| header.map_or(statement.message.contains(id), |it| it.containers.iter().any(|it| it == id));
    let mut instances = watched(pod, roles).map(|(_, it)| instance(it)).peekable();
    instances.peek().is_some() && instances.all(|id| !id.is_empty() && is_named(id))
}

/// The agent's statement, unless it is of a container that has since ended or been replaced.
#[derive(Clone, Copy)]
pub(super) struct Stated<'c> {
    condition: &'c Condition<'c>,
    by_a_dry_run: bool,
    has_stacks: bool,
}

impl<'c> Stated<'c> {
    pub fn of(pod: &'c Pod<'c>, roles: &[Role]) -> Option<Self> {
        let (condition, header) = (pod.condition_true(ConditionKind::Hung)?, Details::read::<Header>(pod));
        let (by_a_dry_run, has_stacks) =
            header.as_ref().map(|it| (it.dry_run, it.stacks.is_some())).unwrap_or_default();
        is_about(condition, header.as_ref(), pod, roles).then_some(Self { condition, by_a_dry_run, has_stacks })
    }
}

/// Work may be waiting for a container that is still on its way, as through a long pull.
pub fn is_still_starting(pod: &Pod, roles: &[Role]) -> bool {
    let init_runs = watched(pod, roles).any(|(_, container)| container.init);
    pod.containers.iter().zip(roles).any(|(container, role)| match container.waiting_reason() {
        Some("ContainerCreating" | "PodInitializing") => !init_runs,
        _ => *role == Role::Main && !init_runs && !container.is_running() && pod.ending(container).is_none(),
    })
}

impl<'c> RuleContext<'c> {
    pub(super) fn hang(&self) -> Option<&'c Condition<'c>> {
        self.stated.map(|it| it.condition)
    }

    /// The pods that it can only make progress with.
    fn own_gang(&self) -> Option<&'c Gang> {
        match self.tie {
            Tie::Nobody => None,
            Tie::Siblings => self.facts.siblings,
            Tie::Group => self.facts.group,
        }
    }

    /// What the stacks of its gang say, or else its own.
    pub(super) fn diagnosis(&self) -> Option<Arc<Diagnosis>> {
        if let Some(gang) = self.own_gang() {
            return gang.diagnosis.clone();
        }
        let mut alone = self.stated.filter(|it| it.has_stacks).map(|_| Comparison::default())?;
        alone.add(self.pod);
        alone.conclude().map(|(diagnosis, _)| Arc::new(diagnosis))
    }

    /// Its gang's stacks are about to be compared, and no word of the hang is to go without that.
    fn awaits_a_diagnosis(&self) -> bool {
        self.own_gang().is_some_and(|it| it.stack_news == StackNews::Arrived)
            && !self.is_left_of_an_ending(self.stated_at())
    }

    /// Also keeps a watcher's clock of when it heard the statement.
    pub(super) fn progress(&mut self) -> Progress {
        let (pod, roles) = (self.pod, &self.resolved.roles);
        if pod.is_over() || watched(pod, roles).next().is_none() {
            return Progress::NotRunning;
        }
        let Some(confirmed) = self.hang().and_then(|it| it.probed.or(it.since)) else { return Progress::AtWork };
        let (symptom, fresh_for) =
            (Symptom::Hung(confirmed), confirming_period(&self.resolved.policy) * 3 / 2 + MARGIN);
        self.symptoms.push(symptom);
        // The node's clock can be ahead, so a watcher goes by its own too.
        let heard = self.first_seen(symptom).map_or(confirmed, |heard| heard.min(confirmed));
        let is_fresh = confirmed <= self.now + fresh_for && !self.has_passed(heard + fresh_for);
        let is_in_earnest = self.resolved.policy.dry_run || self.stated.is_none_or(|it| !it.by_a_dry_run);
        match (is_still_starting(pod, roles), is_fresh && is_in_earnest) {
            (true, _) => Progress::AtWork,
            (false, false) => Progress::Unconfirmed,
            (false, true) => Progress::Hung,
        }
        .max(self.progress_beside_the_agent())
    }

    /// The agent cannot see a GPU.
    pub(super) fn progress_beside_the_agent(&self) -> Progress {
        let timeout = self.hang().filter(|it| it.reason == "Idle").and(self.resolved.policy.idle_timeout);
        timeout.map_or(Progress::Hung, |timeout| self.progress_by_its_gpus(timeout))
    }

    /// Its workload's hang is ended by failing it, among others perhaps.
    pub(super) fn fails_for_a_hang(&self) -> bool {
        self.membership.is_none_or(|it| it.fails_for_a_hang) && !self.is_a_submitter()
    }

    pub(super) fn is_a_submitter(&self) -> bool {
        self.facts.owner.and_then(Owner::parent_engine).is_some_and(Engine::has_only_submitters)
    }

    /// The other pods that its hang depends on.
    fn others(&self) -> impl Iterator<Item = &'c Gang> + use<'c> {
        self.others_of(self.stated_at())
    }

    fn stated_at(&self) -> Option<Time> {
        self.hang()?.since
    }

    /// The same, for one that has counted as hung or idle `from` then on.
    pub(super) fn others_of(&self, from: Option<Time>) -> impl Iterator<Item = &'c Gang> + use<'c> {
        let is_alone = self.resolved.policy.gang == Some(false) || self.is_left_of_an_ending(from);
        self.gangs().filter(move |_| !is_alone)
    }

    /// That of the liveliest of those.
    pub(super) fn progress_of_others(&self) -> Progress {
        self.others().map(Gang::progress).max().unwrap_or_default()
    }

    /// It was hung already when lastcall began to fail its gang. What runs beside it by now are replacements.
    fn is_left_of_an_ending(&self, from: Option<Time>) -> bool {
        let since = from.zip(self.pod.meta.created);
        let failed = self.gangs().next().and_then(|gang| gang.failed_as_hung).filter(|_| self.fails_for_a_hang());
        since.zip(failed).is_some_and(|((since, created), failed)| since.max(created) <= failed)
    }

    /// When a whole time-out has passed since a member last exited. Until then the rest may be finishing in silence.
    fn quiet_at(&self) -> Option<Time> {
        let policy = &self.resolved.policy;
        let timeout = if self.hang()?.reason == "Idle" { policy.idle_timeout } else { policy.output_timeout };
        let last_exit = self.others().filter_map(|gang| gang.last_exit).max()?;
        Some(last_exit + timeout.or(policy.idle_timeout).or(policy.output_timeout)?)
    }

    /// Since when it counts as hung. A member of a gang does so only with all the others.
    pub(super) fn hung_since(&self) -> Option<Time> {
        let stated = self
            .stated_at()
            .filter(|_| !self.is_a_submitter() && self.progress_beside_the_agent() != Progress::AtWork)?;
        if self.tie == Tie::Nobody {
            return Some(stated);
        }
        let quiet = self.quiet_at();
        let is_working = self.progress_of_others() == Progress::AtWork || self.awaits_a_diagnosis();
        (!is_working && quiet.is_none_or(|quiet| self.has_passed(quiet))).then(|| stated.max(quiet.unwrap_or(stated)))
    }

    /// What has to be checked before it is ended as hung.
    pub(super) fn hang_terms(&self) -> Hang {
        self.terms_of(self.stated_at())
    }

    pub(super) fn terms_of(&self, from: Option<Time>) -> Hang {
        let (with_others, is_begun) = (self.resolved.policy.gang != Some(false), self.is_left_of_an_ending(from));
        Hang { with_others, is_begun, as_a_gang: self.tie != Tie::Nobody, idleness: None }
    }

    /// The container that idles after a main has succeeded may be a sidecar.
    pub(super) fn may_be_failed_for_its_quiet(&self) -> bool {
        self.fails_for_a_hang() && !self.minimum_is_unknown() && (!self.may_be_done() || has_steps_left(self.pod))
    }

    /// Healthy ranks are often silent.
    pub(super) fn may_end_as_hung(&self) -> bool {
        self.progress == Progress::Hung
            && self.may_be_failed_for_its_quiet()
            && !self.awaits_a_diagnosis()
            && !self.progress_of_others().may_be_at_work()
            && self.quiet_at().is_none_or(|quiet| self.has_passed(quiet))
    }
}

/// The row of the table.
pub(super) fn hung(context: &mut RuleContext) -> Option<Cause> {
    let pod = context.pod;
    if context.resolved.policy.on_hang != OnHang::Fail || !context.may_end_as_hung() || may_be_a_notebook(context) {
        return None;
    }
    let (index, _) = watched(pod, &context.resolved.roles).next()?;
    let mut cause = Cause::blaming(index, Reason::Hung, |pod, container| {
        see_logs(statement(pod).trim_end_matches('.').into(), "", pod, container)
    });
    (cause.from_grace, cause.hang) = (true, Some(context.hang_terms()));
    // After an outage, the agent needs time to take back what it could not.
    let caught_up = context.facts.watch.map_or(context.now, |watch| context.wall_time(watch.caught_up));
    context.past(caught_up, cause)
}

/// It idles by design, and nothing would create it again.
fn may_be_a_notebook(context: &RuleContext) -> bool {
    let pod = context.pod;
    pod.restart_policy == RestartPolicy::OnFailure
        && pod.meta.owner.is_none()
        && !context.resolved.declared
        && pod.meta.annotation("lastcall/on-hang").is_none()
}
