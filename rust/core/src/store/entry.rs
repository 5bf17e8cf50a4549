//! What the store keeps of one pod.

use super::history::Before;
use super::indexes::Key;
use super::pods::Bytes;
use crate::api::resources::Resources;
use crate::plan::{Action, EpisodeId, Episodes, Needs, Teardown};
use crate::rules::events::PodEvents;
use crate::rules::{FirstSeen, Outcome, Setbacks, Verdict};
use crate::time::Time;
use crate::workload::{Member, Tie};

pub struct Entry {
    pub bytes: Bytes,
    pub scope: u16,
    /// The list that last showed this pod, or was under way when an event did.
    pub listing: u16,
    /// Its owner, if that is of an engine; or else the workload that its labels name.
    pub owner: Option<Key>,
    pub group: Option<Key>,
    /// Its labels tell of an engine.
    pub is_marked: bool,

    /// None while it is not opted in, and only kept in case its namespace opts it in.
    pub outcome: Option<Outcome>,
    pub member: Member,
    /// Only an observer keeps it.
    pub verdict: Option<Box<Verdict>>,
    /// With when they last changed. Most pods have none.
    pub needs: Option<Box<(Needs, Time)>>,
    pub wake: Option<Time>,
    pub teardown: Teardown,
    /// Its verdict was already old at the first sync. None until that has been judged.
    pub history: Option<bool>,
    /// In a terminal phase, with a container still running.
    pub lingering: bool,
    pub overstaying: bool,
    /// Whether an Event, or a node that turns out to be Ready and real, could change what it needs.
    pub wants_events: bool,
    pub minds_its_node: bool,

    /// Most pods have none.
    pub memory: Option<Box<Memory>>,
}

/// What cannot be read off the pod itself.
#[derive(Default)]
pub struct Memory {
    pub first_seen: FirstSeen,
    pub events: Option<Box<PodEvents>>,
    pub episodes: Episodes,
    pub setbacks: Option<Box<Setbacks>>,
    pub before: Option<Box<Before>>,
    pub emitted: Emitted,
}

/// The things that are said only once for a pod, and have been.
#[derive(Default)]
pub struct Emitted(Vec<Box<str>>);

impl Entry {
    pub fn new(scope: u16, synced: bool, events: Option<PodEvents>) -> Self {
        Self {
            bytes: Bytes::default(),
            scope,
            listing: 0,
            outcome: None,
            member: Member::default(),
            verdict: None,
            owner: None,
            group: None,
            is_marked: false,
            needs: None,
            wake: None,
            teardown: Teardown::None,
            history: synced.then_some(false),
            lingering: false,
            overstaying: false,
            wants_events: false,
            minds_its_node: false,
            memory: events.map(|events| Box::new(Memory { events: Some(events.into()), ..Memory::default() })),
        }
    }

    /// The keys of those that count it.
    pub fn gangs(&self) -> impl Iterator<Item = Key> + use<> {
        self.owner.into_iter().chain(self.group)
    }

    /// The key of the gang that it can only make progress with.
    pub fn tied_to(&self) -> Option<Key> {
        match self.member.tie {
            Tie::Nobody => None,
            Tie::Siblings => self.owner,
            Tie::Group => self.group,
        }
    }

    /// The open ones, each with what the pod holds.
    pub fn episodes(&self) -> impl Iterator<Item = (&EpisodeId, &Resources)> {
        self.memory.iter().flat_map(|memory| memory.episodes.present())
    }

    pub fn is_troubled(&self) -> bool {
        self.needs.is_some() || self.episodes().next().is_some()
    }

    pub fn needs(&self) -> &Needs {
        self.needs.as_ref().map_or(Needs::NONE, |it| &it.0)
    }

    /// When its needs arose.
    pub fn since(&self) -> Time {
        self.needs.as_ref().map(|it| it.1).unwrap_or_default()
    }

    /// For a pod that is not opted in. Only its Events are kept, as a later proof has to know of them.
    pub fn set_aside(&mut self, mut memory: Memory, namespace_is_known: bool) {
        (self.outcome, self.member, self.needs, self.wake, self.teardown, self.minds_its_node) = Default::default();
        // A verdict that it has by the time that it is opted in will be no news.
        self.history = if namespace_is_known { Some(true) } else { self.history };
        memory.first_seen = FirstSeen::default();
        self.memory = (!memory.is_empty()).then(|| Box::new(memory));
    }

    /// Sorts the most urgent first.
    pub fn urgency(&self) -> impl Ord + use<> {
        let is_half_finished = matches!(self.needs().action, Some(Action::Repair | Action::SetDeadline));
        (!is_half_finished, self.needs().action.is_none(), self.since())
    }
}

impl Memory {
    pub fn events(&self) -> &PodEvents {
        self.events.as_deref().unwrap_or(PodEvents::NONE)
    }

    pub fn is_empty(&self) -> bool {
        self.first_seen.is_empty()
            && self.events().is_empty()
            && self.episodes.is_empty()
            && self.setbacks.is_none()
            && self.before.is_none()
            && self.emitted.0.is_empty()
    }
}

impl Emitted {
    /// Makes room, once an episode has closed.
    pub fn forget_about(&mut self, episode: &str) {
        self.0.retain(|it| !it.ends_with(episode));
    }

    /// False if it has been already.
    pub fn emit(&mut self, what: &str) -> bool {
        let first = self.0.iter().all(|it| **it != *what);
        if first {
            self.0.reserve_exact(1);
            self.0.push(what.into());
        }
        first
    }
}
