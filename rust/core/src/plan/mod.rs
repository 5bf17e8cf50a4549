//! Turns a judgement into what the controller or the agent has to do about it.

mod action;
mod caution;
mod episode;
mod guard;
pub mod observed;
mod report;
mod stop;
mod teardown;
mod warning;
mod work;

pub use action::Action;
pub use episode::{Closed, EpisodeId, Episodes, FADING};
pub use report::Receiver;
pub use stop::Stop;
pub use teardown::Teardown;
pub use warning::Warning;
pub use work::{Closing, Finish, Notice, Opening, PodRef, Report, Stalled, WorkItem};

use crate::api::pod::Pod;
use crate::policy::Selector;
use crate::rules::findings::{Finding, held_by};
use crate::rules::{Facts, Hold, Judgement};
use crate::time::{Time, earliest};

/// Whom a store works for.
#[derive(Clone, Debug)]
pub enum Mode {
    Controller(Installation),
    Agent,
    /// One of the reading commands. It is handed no work, and judges as if each look were its first.
    Observer(Observer),
}

/// The default is of every pod and owner.
#[derive(Clone, Debug, Default)]
pub struct Observer {
    pub namespaces: Vec<String>,
    pub selector: Selector,
    /// Keep no verdict for a pod that has no finding, so that a large cluster takes little memory.
    pub only_findings: bool,
    /// A pod or an owner that had ended stays after it is deleted, so that its outcome is not missed.
    pub keeps_ended: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Installation {
    /// The same for all its replicas, and written into each record.
    pub name: String,
    /// That of its watch of pods.
    pub selector: Selector,
    pub receivers: Vec<Receiver>,
    /// Verdicts found at the first sync are news only if they came after this.
    pub horizon: Time,
    /// The operator lets it quote what containers have written.
    pub passes_on_output: bool,
    /// It keeps incidents, or has a webhook that hears of whole workloads.
    pub follows_workloads: bool,
}

impl Installation {
    pub fn tells_of_workloads_in(&self, namespace: &str) -> bool {
        self.receivers.iter().any(|it| it.workloads && it.covers(namespace))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub action: Option<Action>,
    /// The verdict is final, and not known to have been announced.
    pub report: bool,
    pub warning: Option<Warning>,
    pub troubles: Vec<Trouble>,
    /// The agent has containers to stop.
    pub stop: bool,
    /// All of that is only to be logged and counted.
    pub dry_run: bool,
}

/// An episode that a pod is in, and who is to hear of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub episode: EpisodeId,
    /// Not while a guard's or a mistake's own Event says more.
    pub has_event: bool,
    /// Not while lastcall is about to end the pod.
    pub has_message: bool,
    /// How much the stacks have added: nothing, where the ranks are, or a culprit. Each step is worth another Event.
    pub insight: u8,
}

impl Needs {
    pub const NONE: &Self =
        &Self { action: None, report: false, warning: None, troubles: Vec::new(), stop: false, dry_run: false };

    pub fn any(&self) -> bool {
        *self != Self::default()
    }

    /// Due to be finished, whether or not a guard lets it be.
    pub fn is_overdue(&self) -> bool {
        !self.dry_run && (self.action.is_some() || self.warning.as_ref().is_some_and(Warning::is_guard))
    }
}

pub struct Plan<'p> {
    pod: &'p Pod<'p>,
    facts: &'p Facts<'p>,
    judgement: &'p Judgement,
    now: Time,
    pub needs: Needs,
    /// When to look again if nothing changes.
    pub wake: Option<Time>,
    /// The verdict was already old when the store first synced.
    pub history: bool,
    /// The episodes that have just closed.
    pub closed: Vec<Closed>,
}

impl<'p> Plan<'p> {
    /// One that asks for nothing.
    pub fn new(pod: &'p Pod, facts: &'p Facts, judgement: &'p Judgement, now: Time) -> Self {
        Self { pod, facts, judgement, now, needs: Needs::default(), wake: None, history: false, closed: Vec::new() }
    }

    /// What it goes by.
    pub fn grounds(&self) -> (&'p Pod<'p>, &'p Facts<'p>, &'p Judgement, Time) {
        (self.pod, self.facts, self.judgement, self.now)
    }

    pub fn for_agent(&mut self) {
        self.needs.stop = self.stops().count() > 0;
    }

    /// `was_history` is None for a pod that is seen for the first time in the first list.
    pub fn for_controller(&mut self, installation: &Installation, was_history: Option<bool>, episodes: &mut Episodes) {
        let judgement = self.judgement;
        self.history = self.is_settled() && was_history.unwrap_or_else(|| self.is_older_than(installation));
        self.wake = earliest(judgement.due(), judgement.finding_changes);
        let stuck: Vec<_> =
            judgement.findings().filter(|it| judgement.stuck_at(it).is_some_and(|at| self.past(at))).collect();
        let episode = |it: &Finding| (EpisodeId { finding: it.kind.clone(), since: it.since }, held_by(self.pod));
        let stuck = stuck.into_iter().map(episode).collect();
        self.closed = episodes.update(stuck, self.now);
        self.wake = earliest(self.wake, episodes.next_closing());

        let action = self.action();
        let guard = self.guard(action);
        let is_coming = matches!(judgement.hold, None | Some(Hold::NodeLost)) && judgement.due().is_some();
        let has_begun = judgement.cause.record.is_some() && matches!(judgement.hold, None | Some(Hold::Ending));
        let will_end = guard.is_none() && !self.facts.setbacks.no_gate && (action.is_some() || is_coming || has_begun);
        let troubles = episodes.present().map(|(episode, _)| Trouble {
            episode: episode.clone(),
            has_event: guard.is_none()
                && !self.is_misconfigured()
                && (!will_end || self.is_slow_to_start(&episode.finding)),
            has_message: !will_end && self.owed(installation, true).next().is_some(),
            insight: (judgement
                .findings()
                .filter(|it| it.kind == episode.finding)
                .find_map(|it| it.diagnosis.as_ref()))
            .map_or(0, |it| 1 + u8::from(!it.culprits.is_empty())),
        });
        // The store keeps them, so they get no spare capacity.
        let troubles = troubles.collect::<Box<_>>().into_vec();
        self.needs = Needs {
            action: action.filter(|_| guard.is_none()),
            report: self.is_owed_a_report(installation),
            warning: guard.or_else(|| self.warning(installation)),
            troubles,
            ..Needs::default()
        };
        if judgement.policy.dry_run {
            // A pod that is half finished when its profile turns dry is seen through.
            let is_begun = judgement.cause.record.as_ref().is_some_and(|record| record.by == installation.name);
            self.needs.dry_run = self.needs.any() && !is_begun;
        }
    }

    /// Whether `deadline` has passed. If not, the plan wakes for it.
    fn past(&mut self, deadline: Time) -> bool {
        if self.now < deadline {
            self.wake = earliest(self.wake, Some(deadline));
        }
        self.now >= deadline
    }
}
