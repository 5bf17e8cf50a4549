//! The verdict table. The first matching row wins.

use super::annotations::{Role, Settings};
use super::symptoms::{Sightings, waiting_trouble};
use super::{Cause, Reason, Trouble, disruption, record};
use crate::pod::{AfterExit, ConditionKind, Container, Exit, Phase, Pod, RestartPolicy, State};
use crate::time::Time;

/// The rows that need no look at the containers' states.
pub fn preliminary(pod: &Pod, settings: &Settings) -> Option<Cause> {
    if matches!(pod.restart_policy, RestartPolicy::Always | RestartPolicy::Unknown) {
        return Some(Cause::LongRunning);
    }
    if settings.opted_out {
        return Some(Cause::OptedOut);
    }
    record::read(pod).or_else(|| settings.complaint.clone().map(Cause::Misconfigured))
}

/// One pass down the table.
pub struct Trial<'t> {
    pub pod: &'t Pod<'t>,
    pub settings: &'t Settings,
    pub now: Time,
    pub seen: Option<&'t Sightings>,
    /// The earliest row passed over only because its time has not come.
    pub upcoming: Option<(Time, Cause)>,
}

impl<'t> Trial<'t> {
    pub fn new(pod: &'t Pod<'t>, settings: &'t Settings, now: Time, seen: Option<&'t Sightings>) -> Self {
        Self { pod, settings, now, seen, upcoming: None }
    }

    pub fn first_match(&mut self) -> Cause {
        None.or_else(|| disruption::ended_from_outside(self))
            .or_else(|| disruption::leaving(self))
            .or_else(|| self.restarting_all())
            .or_else(|| self.init_failed())
            .or_else(|| self.init_stalled())
            .or_else(|| self.main_failed())
            .or_else(|| self.essential_ended())
            .or_else(|| self.essential_stuck())
            .or_else(|| self.completed())
            .or_else(|| self.needed_stuck())
            .or_else(|| self.unschedulable())
            .or_else(|| self.start_timeout())
            .unwrap_or_else(|| match self.pod.phase {
                Phase::Succeeded => Cause::PhaseSucceeded,
                Phase::Failed => Cause::PhaseFailed,
                _ => {
                    self.first_to_fail(Role::Main).map_or(Cause::Working, |(failed, _)| Cause::OthersAtWork { failed })
                }
            })
    }

    /// The cause if `deadline` has passed. Otherwise it may be the next thing to fall due.
    pub fn past(&mut self, deadline: Time, cause: Cause) -> Option<Cause> {
        if self.now >= deadline {
            return Some(cause);
        }
        if self.upcoming.as_ref().is_none_or(|(first, _)| deadline < *first) {
            self.upcoming = Some((deadline, cause));
        }
        None
    }

    pub fn cast(&self) -> impl Iterator<Item = (usize, &'t Container<'t>, Role)> + use<'t> {
        let roles = &self.settings.roles;
        self.pod.containers.iter().enumerate().map(move |(at, container)| (at, container, roles[at]))
    }

    pub fn playing(&self, role: Role) -> impl Iterator<Item = (usize, &'t Container<'t>)> + use<'t> {
        self.cast().filter(move |(.., it)| *it == role).map(|(at, container, _)| (at, container))
    }

    pub fn main_started(&self) -> bool {
        self.playing(Role::Main).any(|(_, main)| main.has_started())
    }

    /// When the last main ended, once they all have.
    pub fn mains_ended(&self) -> Option<Time> {
        let mut last = Time::default();
        for (_, main) in self.playing(Role::Main) {
            last = last.max(self.time_of(self.pod.ending(main)?));
        }
        Some(last)
    }

    pub fn time_of(&self, exit: &Exit) -> Time {
        exit.at.or_else(|| self.pod.last_change()).unwrap_or_default()
    }

    pub fn first_to_fail(&self, role: Role) -> Option<(usize, &'t Exit<'t>)> {
        let endings = self.playing(role).filter_map(|(at, container)| Some((at, self.pod.ending(container)?)));
        endings.filter(|(_, exit)| exit.code != 0).min_by_key(|(_, exit)| (exit.at.is_none(), exit.at))
    }

    /// The † of the table: without fail-fast, one container's fault must not end another main's work.
    fn may_blame(&self, culprit: usize) -> bool {
        let at_work = |main: &Container| match main.status.state {
            State::Running { .. } => true,
            State::Terminated(_) => self.pod.ending(main).is_none(),
            _ if main.has_started() => true,
            // On its way to a first start, as during a long pull, unless the culprit blocks it.
            _ => !self.pod.containers[culprit].init && waiting_trouble(main).is_none() && !self.pod.phase.is_terminal(),
        };
        self.settings.tuning.fail_fast || !self.playing(Role::Main).any(|(at, main)| at != culprit && at_work(main))
    }

    fn restarting_all(&self) -> Option<Cause> {
        const REASON: &str = "RestartingAllContainers";
        let asks_for_it = |container: &Container| match &container.status.state {
            State::Terminated(exit) => {
                exit.reason == REASON || self.pod.after_exit(container, exit.code) == AfterExit::RestartsAll
            }
            _ => container.waiting_reason() == Some(REASON),
        };
        // After a terminal phase nothing restarts, whatever a sidecar's exit at teardown matches.
        let restarting = !self.pod.phase.is_terminal()
            && (self.pod.holding(ConditionKind::AllContainersRestarting).is_some()
                || self.pod.containers.iter().any(asks_for_it));
        restarting.then_some(Cause::RestartingAll)
    }

    fn init_failed(&self) -> Option<Cause> {
        let (at, exit) = self.first_to_fail(Role::Init)?;
        Some(exited(at, exit, Reason::InitContainerFailed))
    }

    fn main_failed(&self) -> Option<Cause> {
        let (at, exit) = self.first_to_fail(Role::Main)?;
        self.may_blame(at).then(|| exited(at, exit, Reason::ContainerFailed))
    }

    fn essential_ended(&self) -> Option<Cause> {
        self.playing(Role::Sidecar { essential: true }).find_map(|(at, sidecar)| {
            let exit = self.pod.ending(sidecar)?;
            let early = self.mains_ended().is_none_or(|last| exit.at.is_some_and(|ended| ended < last));
            early.then_some(Cause::Exited { at, reason: Reason::SidecarFailed })
        })
    }

    fn essential_stuck(&mut self) -> Option<Cause> {
        let mut sidecars = self.playing(Role::Sidecar { essential: true });
        sidecars.find_map(|(at, _)| Trouble::ALL.into_iter().find_map(|trouble| self.stuck(at, trouble, true)))
    }

    fn completed(&self) -> Option<Cause> {
        let done = |(_, main)| self.pod.ending(main).is_some_and(|exit| exit.code == 0);
        self.playing(Role::Main).all(done).then_some(Cause::Completed)
    }

    fn needed_stuck(&mut self) -> Option<Cause> {
        Trouble::ALL.into_iter().find_map(|trouble| {
            self.cast().find_map(|(at, container, role)| {
                let blamable = trouble.afflicts(container)
                    && (matches!(role, Role::Init | Role::Main) || container.init && !self.main_started())
                    && self.may_blame(at);
                if blamable { self.stuck(at, trouble, false) } else { None }
            })
        })
    }
}

fn exited(at: usize, exit: &Exit, otherwise: Reason) -> Cause {
    Cause::Exited { at, reason: if exit.out_of_memory() { Reason::OOMKilled } else { otherwise } }
}
