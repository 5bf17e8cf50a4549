//! One pass down the table: the pod, and the questions that several rows ask of it.

use std::cell::Cell;

use super::custom::Ruling;
use super::first_seen::Symptom;
use super::hang::Stated;
use super::membership::membership;
use super::problems::start_problem;
use super::roles::{Resolved, Role, has_named_mains};
use super::{Cause, Facts};
use crate::api::pod::{Container, Exit, Pod, State};
use crate::policy::file::PolicyFile;
use crate::policy::{Place, Policy};
use crate::time::{Time, earliest};
use crate::workload::{Membership, Progress, Tie};

pub struct RuleContext<'c> {
    pub pod: &'c Pod<'c>,
    pub facts: &'c Facts<'c>,
    pub resolved: &'c Resolved,
    pub membership: Option<Membership<'c>>,
    pub tie: Tie,
    pub file: Option<&'c PolicyFile>,
    pub now: Time,
    /// The earliest row passed over only because its time has not come, or else the first that lacks proof.
    pub upcoming: Option<(Option<Time>, Cause)>,
    /// A row has been passed over that another replica may already find to match.
    pub may_end_soon: bool,
    pub finding_changes: Cell<Option<Time>>,
    pub ruling: Ruling,
    pub(super) stated: Option<Stated<'c>>,
    pub progress: Progress,
    /// Those that only the rules can see, for a watcher to keep clocks of.
    pub symptoms: Vec<Symptom>,
}

impl<'c> RuleContext<'c> {
    pub fn new(pod: &'c Pod<'c>, facts: &'c Facts<'c>, resolved: &'c Resolved, policy: &'c Policy, now: Time) -> Self {
        let (upcoming, may_end_soon, finding_changes, ruling, progress, symptoms) = Default::default();
        let file = policy.file.as_deref();
        let mut context = Self {
            pod,
            facts,
            resolved,
            membership: membership(pod, facts),
            tie: Tie::Nobody,
            file,
            now,
            upcoming,
            may_end_soon,
            finding_changes,
            ruling,
            stated: Stated::of(pod, &resolved.roles),
            progress,
            symptoms,
        };
        context.tie = context.find_tie();
        context.progress = context.progress();
        context
    }

    pub fn place(&self) -> Place<'c> {
        Place::of(&self.pod.meta, self.facts.namespace)
    }

    /// The cause if `deadline` has passed. Otherwise it may be the next thing to fall due.
    pub fn past(&mut self, deadline: Time, cause: Cause) -> Option<Cause> {
        if self.now >= deadline {
            return Some(cause);
        }
        self.may_end_soon = true;
        self.foresee(deadline, || cause);
        None
    }

    /// For a row that will match at `deadline`.
    pub fn foresee(&mut self, deadline: Time, cause: impl FnOnce() -> Cause) {
        if self.upcoming.as_ref().and_then(|(first, _)| *first).is_none_or(|first| deadline < first) {
            self.upcoming = Some((Some(deadline), cause()));
        }
    }

    /// For a finding, which changes at `moment` if that has yet to come.
    pub fn has_passed(&self, moment: Time) -> bool {
        if self.now < moment {
            self.finding_changes.set(earliest(self.finding_changes.get(), Some(moment)));
        }
        self.now >= moment
    }

    /// Each container, with its index and its role.
    pub fn containers(&self) -> impl Iterator<Item = (usize, &'c Container<'c>, Role)> + use<'c> {
        let roles = &self.resolved.roles;
        self.pod.containers.iter().enumerate().map(move |(index, container)| (index, container, roles[index]))
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = (usize, &'c Container<'c>)> + use<'c> {
        self.containers().filter(move |(.., it)| *it == role).map(|(index, container, _)| (index, container))
    }

    /// The containers without which the work cannot go on, and that have not ended.
    pub fn needed(&self) -> impl Iterator<Item = (usize, &'c Container<'c>)> {
        self.containers().filter_map(|(index, container, role)| {
            let is_needed = role != Role::Sidecar { essential: false }
                || container.init && !self.main_started() && !self.init_running();
            (is_needed && self.pod.ending(container).is_none()).then_some((index, container))
        })
    }

    pub fn main_has_run(&self) -> bool {
        self.with_role(Role::Main).any(|(_, main)| main.has_run())
    }

    pub fn main_started(&self) -> bool {
        self.with_role(Role::Main).any(|(_, main)| main.has_started())
    }

    pub fn init_running(&self) -> bool {
        self.with_role(Role::Init).any(|(_, init)| init.is_running())
    }

    pub fn has_succeeded(&self, container: &Container<'c>) -> bool {
        self.pod.ending(container).is_some_and(|exit| exit.code == 0)
    }

    /// When the last main ended, once they all have.
    pub fn mains_ended(&self) -> Option<Time> {
        let mut last = Time::default();
        for (_, main) in self.with_role(Role::Main) {
            last = last.max(self.time_of(self.pod.ending(main)?));
        }
        Some(last)
    }

    /// When the last main ended, once they all have with exit code 0.
    pub fn mains_succeeded(&self) -> Option<Time> {
        self.with_role(Role::Main).all(|(_, main)| self.has_succeeded(main)).then(|| self.mains_ended())?
    }

    pub fn time_of(&self, exit: &Exit) -> Time {
        exit.at.or_else(|| self.pod.last_change()).unwrap_or_default()
    }

    pub fn first_to_fail(&self, role: Role) -> Option<(usize, &'c Exit<'c>)> {
        let endings = self.with_role(role).filter_map(|(index, container)| Some((index, self.pod.ending(container)?)));
        endings.filter(|(_, exit)| exit.code != 0).min_by_key(|(_, exit)| (exit.at.is_none(), exit.at))
    }

    /// A main has succeeded, and those that are left are only guessed to be mains: they may be injected sidecars.
    pub fn may_be_done(&self) -> bool {
        self.with_role(Role::Main).any(|(_, main)| self.has_succeeded(main))
            && !has_named_mains(self.pod, &self.resolved.policy)
    }

    /// The § of the table: failing the pod for a container that cannot start would throw away more than it frees.
    pub fn would_lose_work(&self) -> bool {
        // Such as a notebook, which nothing would create again.
        let is_irreplaceable = !self.resolved.declared && self.pod.meta.owner.is_none() && self.main_started();
        (self.may_be_done() || is_irreplaceable) && !self.pod.phase.is_terminal()
    }

    /// The † of the table: without fail-fast, one container's fault must not end another main's work.
    pub fn may_blame(&self, culprit: usize) -> bool {
        let pod = self.pod;
        let at_work = |main: &Container| match main.status.state {
            State::Running { .. } => true,
            State::Terminated(_) => pod.ending(main).is_none(),
            _ if main.has_started() => true,
            // On its way to a first start, as during a long pull, unless the culprit blocks it.
            _ => !pod.containers[culprit].init && start_problem(main).is_none() && !pod.phase.is_terminal(),
        };
        self.resolved.policy.fail_fast
            || !self.with_role(Role::Main).any(|(index, main)| index != culprit && at_work(main))
    }
}
