//! Keeps the facts around pods, and has a pod judged again when one of its own changes.

use compact_str::CompactString;
use foldhash::HashMap;

use super::{Now, Store, WatchState};
use crate::api::event::Event;
use crate::api::node::Node;
use crate::rules::NodeFacts;
use crate::rules::events::PodEvents;

const EARLY_EVENTS_PER_GENERATION: usize = 2048;

#[derive(Default)]
pub struct Nodes {
    by_name: HashMap<CompactString, KeptNode>,
    pub state: WatchState,
    pub listing: u16,
    /// Until a first list is complete, a node that is not here may still exist.
    complete: bool,
}

struct KeptNode {
    facts: NodeFacts,
    kubelet_minor: Option<u8>,
    listing: u16,
}

impl Nodes {
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn facts(&self, name: &str) -> Option<NodeFacts> {
        let found = self.by_name.get(name).map(|node| node.facts);
        found.or_else(|| (self.complete && !name.is_empty()).then(NodeFacts::default))
    }
}

/// The Events of objects that the store does not have. Most are of pods that it never will, but one watch can run ahead
/// of another. The older of two generations is dropped when the newer is full.
#[derive(Default)]
pub struct EarlyEvents([HashMap<Box<str>, PodEvents>; 2]);

impl EarlyEvents {
    pub fn take(&mut self, uid: &str) -> Option<PodEvents> {
        self.0.iter_mut().find_map(|generation| generation.remove(uid))
    }

    pub fn get(&self, uid: &str) -> Option<&PodEvents> {
        self.0.iter().find_map(|generation| generation.get(uid))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(HashMap::is_empty)
    }

    /// For saved Events, whose number the input bounds.
    pub fn for_good(&mut self, key: Box<str>) -> &mut PodEvents {
        self.0[0].entry(key).or_default()
    }

    pub fn of(&mut self, uid: &str) -> &mut PodEvents {
        let events = self.take(uid).unwrap_or_default();
        if self.0[0].len() >= EARLY_EVENTS_PER_GENERATION {
            self.0.swap(0, 1);
            self.0[0].clear();
        }
        self.0[0].entry(uid.into()).or_insert(events)
    }
}

impl Store {
    pub(super) fn apply_event(&mut self, event: &Event, scope: u16, now: Now) {
        let (uid, heard) = (&*event.regarding.uid, self.scopes[usize::from(scope)].time(now));
        let Some((slot, entry)) = self.pods.find(uid).and_then(|slot| Some((slot, self.pods.get_mut(slot)?))) else {
            self.early_events.of(uid).add(event, heard, &self.policy);
            return;
        };
        if entry.wants_events
            && entry.memory.get_or_insert_default().events.get_or_insert_default().add(event, heard, &self.policy)
        {
            self.stale.extend([slot]);
        }
    }

    pub(super) fn apply_node(&mut self, node: &Node) {
        let kubelet_minor = node.kubelet_minor().filter(|_| !node.is_virtual());
        let kept = KeptNode { facts: node.into(), kubelet_minor, listing: self.nodes.listing };
        let before = self.nodes.by_name.insert((*node.meta.name).into(), kept);
        let facts = NodeFacts::from(node);
        if before.as_ref().is_none_or(|before| before.facts != facts) {
            // The first list would otherwise have every pod judged twice.
            let is_as_assumed = before.is_none() && !self.nodes.complete && facts.ready && !facts.is_virtual;
            self.node_changed(&node.meta.name, !is_as_assumed);
        }
    }

    pub(super) fn remove_node(&mut self, name: &str) {
        self.nodes.by_name.remove(name);
        self.node_changed(name, true);
    }

    /// A node that the store does not have is from now on taken to be gone.
    pub fn end_node_listing(&mut self) {
        let Nodes { by_name, listing, complete, .. } = &mut self.nodes;
        by_name.retain(|_, node| node.listing == *listing);
        *complete = true;
        self.missing_nodes_changed();
    }

    pub(super) fn set_nodes_watch(&mut self, state: WatchState) {
        self.nodes.state = state;
        if state == WatchState::Off && std::mem::take(&mut self.nodes.complete) {
            self.nodes.by_name.clear();
            self.missing_nodes_changed();
        }
    }

    fn node_changed(&mut self, name: &str, concerns_all: bool) {
        let minds = |slot: &_| concerns_all || self.pods.get(*slot).is_some_and(|entry| entry.minds_its_node);
        self.stale.extend(self.indexes.by_node.pods(self.pods.find_name(name)).filter(minds));
    }

    fn missing_nodes_changed(&mut self) {
        let is_missing = |name: &str| !self.nodes.by_name.contains_key(name);
        let missing = self.indexes.by_node.names().filter(|node| is_missing(self.pods.name(*node)));
        self.stale.extend(missing.flat_map(|node| self.indexes.by_node.pods(Some(node))));
    }

    /// The minor version of the oldest kubelet that is known.
    pub fn oldest_kubelet(&self) -> Option<u8> {
        self.nodes.by_name.values().filter_map(|node| node.kubelet_minor).min()
    }
}
