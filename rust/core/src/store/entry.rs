//! What the store keeps of one pod.

use std::num::NonZeroU64;
use std::sync::Arc;

use crate::api::pod::Pod;
use crate::api::resources::Resources;
use crate::plan::{Action, Needs, Teardown};
use crate::rules::events::PodEvents;
use crate::rules::findings::FindingKind;
use crate::rules::hang::Effort;
use crate::rules::{FirstSeen, Outcome};
use crate::time::Time;

pub struct Entry {
    packed: Box<[u8]>,
    pub scope: u16,
    /// The list that last showed this pod, or was under way when an event did.
    pub listing: u32,
    pub node: Option<Arc<str>>,
    pub namespace: Option<Arc<str>>,
    /// The UID of its Job, if that is an Indexed one.
    pub gang: Option<Arc<str>>,

    /// None while it is not opted in, and only kept in case its namespace opts it in.
    pub outcome: Option<Outcome>,
    pub effort: Effort,
    /// A fingerprint of its Job's UID.
    pub job: Option<NonZeroU64>,
    /// Most pods have none.
    pub needs: Option<Box<Needs>>,
    /// When `needs` last changed.
    pub since: Time,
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
    pub events: PodEvents,
    /// Its finding and what it holds, while it is stuck.
    pub stuck: Option<(FindingKind, Resources)>,
    /// The things that are said only once for a pod, and have been.
    emitted: Vec<Box<str>>,
}

impl Entry {
    pub fn new(scope: u16, synced: bool, events: Option<PodEvents>) -> Self {
        Self {
            packed: Box::default(),
            scope,
            listing: 0,
            node: None,
            namespace: None,
            gang: None,
            outcome: None,
            effort: Effort::NotRunning,
            job: None,
            needs: None,
            since: Time::default(),
            wake: None,
            teardown: Teardown::None,
            history: synced.then_some(false),
            lingering: false,
            overstaying: false,
            wants_events: false,
            minds_its_node: false,
            memory: events.map(|events| Box::new(Memory { events, ..Memory::default() })),
        }
    }

    pub fn needs(&self) -> &Needs {
        self.needs.as_deref().unwrap_or(Needs::NONE)
    }

    /// False if the pod is just as it was.
    pub fn pack(&mut self, pod: &Pod, scratch: &mut Vec<u8>) -> bool {
        scratch.clear();
        *scratch = postcard::to_extend(pod, std::mem::take(scratch)).unwrap_or_default();
        let changed = *self.packed != **scratch;
        if changed {
            self.packed = scratch.as_slice().into();
        }
        changed
    }

    pub fn unpack(&self) -> Option<Pod<'static>> {
        postcard::from_bytes(&self.packed).ok()
    }

    /// For a pod that is not opted in. Only its Events are kept, as a later proof has to know of them.
    pub fn set_aside(&mut self, mut memory: Memory, namespace_is_known: bool) {
        (self.outcome, self.effort, self.needs, self.wake, self.teardown, self.minds_its_node) = Default::default();
        // A verdict that it has by the time that it is opted in will be no news.
        self.history = if namespace_is_known { Some(true) } else { self.history };
        (memory.first_seen, memory.stuck) = Default::default();
        self.memory = (!memory.is_empty()).then(|| Box::new(memory));
    }

    /// Sorts the most urgent first.
    pub fn urgency(&self) -> impl Ord + use<> {
        (self.needs().action != Some(Action::Repair), self.needs().action.is_none(), self.since)
    }
}

impl Memory {
    pub fn is_empty(&self) -> bool {
        self.first_seen.is_empty() && self.events.is_empty() && self.stuck.is_none() && self.emitted.is_empty()
    }

    /// False if it has been already.
    pub fn emit(&mut self, what: &str) -> bool {
        let first = self.emitted.iter().all(|it| **it != *what);
        if first {
            self.emitted.reserve_exact(1);
            self.emitted.push(what.into());
        }
        first
    }
}
