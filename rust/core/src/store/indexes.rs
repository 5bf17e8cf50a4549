//! Views of the entries, kept in step with them so that nothing ever walks them all.

use std::collections::{BTreeMap, BTreeSet, VecDeque, hash_map};
use std::num::NonZeroU64;

use foldhash::{HashMap, HashSet};

use super::pods::{Name, Whereabouts};
use super::{Entry, Slot};
use crate::api::resources::Resources;
use crate::fingerprint;
use crate::policy::FindingKind;
use crate::signals::Pace;
use crate::time::Time;

/// What the store holds, for metrics.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Census {
    /// In the order of [`crate::rules::Outcome::ALL`].
    pub by_outcome: [usize; 4],
    /// Pods in a terminal phase with a container still running.
    pub lingering: usize,
    /// Those of them that lastcall finished, and that should be gone by now.
    pub overstaying: usize,
    /// With no entry for a finding that no pod has.
    pub stuck: BTreeMap<FindingKind, usize>,
    /// What the stuck pods hold.
    pub held: Resources,
}

/// Stands for a name or a UID. Should two ever share one, a pod is only judged, or waited for, needlessly.
pub type Key = NonZeroU64;

/// None for an empty name.
pub fn key(name: &str) -> Option<Key> {
    (!name.is_empty()).then(|| Key::MIN | fingerprint(name))
}

#[derive(Default)]
pub struct Indexes {
    pub census: Census,
    pub timers: BTreeSet<(Time, Slot)>,
    pub overdue: BTreeSet<(Time, Slot)>,
    pub stuck: HashSet<Slot>,
    pub stated_hung: BTreeSet<Slot>,
    pub with_a_brief_pace: usize,
    pub by_node: Groups<Vec<Slot>>,
    pub by_namespace: Groups<HashSet<Slot>>,
}

/// Pods by the name of something that they share.
#[derive(Default)]
pub struct Groups<G>(HashMap<Name, G>);

pub trait Group: Default + Extend<Slot> {
    fn take_out(&mut self, slot: Slot);
    fn slots(&self) -> impl ExactSizeIterator<Item = &Slot>;
}

/// For a node, which has few pods. It takes a third of the room of a set.
impl Group for Vec<Slot> {
    fn take_out(&mut self, slot: Slot) {
        if let Some(place) = self.iter().position(|it| *it == slot) {
            self.swap_remove(place);
        }
    }

    fn slots(&self) -> impl ExactSizeIterator<Item = &Slot> {
        self.iter()
    }
}

impl Group for HashSet<Slot> {
    fn take_out(&mut self, slot: Slot) {
        self.remove(&slot);
    }

    fn slots(&self) -> impl ExactSizeIterator<Item = &Slot> {
        self.iter()
    }
}

impl Indexes {
    pub fn add(&mut self, slot: Slot, entry: &Entry) {
        let Some(outcome) = entry.outcome else { return };
        self.census.by_outcome[outcome as usize] += 1;
        self.census.overstaying += usize::from(entry.overstaying);
        self.census.lingering += usize::from(entry.lingering);
        self.with_a_brief_pace += usize::from(entry.member.pace == Some(Pace::Brief));
        self.stated_hung.extend(entry.member.progress.is_stated_hung().then_some(slot));
        for (episode, held) in entry.episodes() {
            *self.census.stuck.entry(episode.finding.clone()).or_default() += 1;
            if self.stuck.insert(slot) {
                self.census.held.add(held);
            }
        }
        self.overdue.extend(entry.needs().is_overdue().then_some((entry.since(), slot)));
    }

    pub fn remove(&mut self, slot: Slot, entry: &Entry) {
        let Some(outcome) = entry.outcome else { return };
        self.census.by_outcome[outcome as usize] -= 1;
        self.census.overstaying -= usize::from(entry.overstaying);
        self.census.lingering -= usize::from(entry.lingering);
        self.with_a_brief_pace -= usize::from(entry.member.pace == Some(Pace::Brief));
        if entry.member.progress.is_stated_hung() {
            self.stated_hung.remove(&slot);
        }
        for (episode, held) in entry.episodes() {
            self.census.stuck.entry(episode.finding.clone()).and_modify(|count| *count -= 1);
            self.census.stuck.retain(|_, count| *count > 0);
            if self.stuck.remove(&slot) {
                self.census.held.subtract(held);
            }
        }
        if entry.needs().is_overdue() {
            self.overdue.remove(&(entry.since(), slot));
        }
    }

    pub fn move_pod(&mut self, slot: Slot, from: Whereabouts, to: Whereabouts) {
        self.by_namespace.move_pod(slot, from.namespace, to.namespace);
        self.by_node.move_pod(slot, from.node, to.node);
    }

    pub fn move_timer(&mut self, slot: Slot, from: Option<Time>, to: Option<Time>) {
        if from != to {
            if let Some(from) = from {
                self.timers.remove(&(from, slot));
            }
            self.timers.extend(to.map(|to| (to, slot)));
        }
    }
}

impl<G: Group> Groups<G> {
    fn move_pod(&mut self, slot: Slot, from: Option<Name>, to: Option<Name>) {
        if from == to {
            return;
        }
        if let Some(hash_map::Entry::Occupied(mut group)) = from.map(|from| self.0.entry(from)) {
            group.get_mut().take_out(slot);
            if group.get().slots().len() == 0 {
                group.remove();
            }
        }
        if let Some(to) = to {
            self.0.entry(to).or_default().extend([slot]);
        }
    }

    pub fn pods(&self, name: Option<Name>) -> impl Iterator<Item = Slot> {
        name.and_then(|name| self.0.get(&name)).into_iter().flat_map(G::slots).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.0.keys().copied()
    }
}

/// Pods to judge again, each once however often it is asked for.
#[derive(Default)]
pub struct Stale {
    queue: VecDeque<Slot>,
    /// By slot.
    is_queued: Vec<bool>,
}

impl Stale {
    pub fn extend(&mut self, slots: impl IntoIterator<Item = Slot>) {
        for slot in slots {
            self.is_queued.resize(self.is_queued.len().max(slot as usize + 1), false);
            if !std::mem::replace(&mut self.is_queued[slot as usize], true) {
                self.queue.push_back(slot);
            }
        }
    }

    pub fn pop(&mut self) -> Option<Slot> {
        self.queue.pop_front().inspect(|&slot| self.is_queued[slot as usize] = false)
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }
}
