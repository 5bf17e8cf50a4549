//! Views of the entries, kept in step with them so that nothing ever walks them all.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Entry, Uid};
use crate::api::resources::Resources;
use crate::rules::findings::FindingKind;
use crate::time::Time;

/// What the store holds, for metrics.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Census {
    /// In the order of [`crate::rules::Outcome::ALL`].
    pub by_outcome: [usize; 4],
    /// Pods in a terminal phase with a container still running.
    pub lingering: usize,
    /// In the order of [`FindingKind::OF_PODS`].
    pub stuck: [usize; FindingKind::OF_PODS.len()],
    /// What the stuck pods hold.
    pub held: Resources,
}

#[derive(Default)]
pub struct Indexes {
    pub census: Census,
    pub timers: BTreeSet<(Time, Uid)>,
    pub overdue: BTreeSet<(Time, Uid)>,
    by_node: HashMap<Arc<str>, HashSet<Uid>>,
}

impl Indexes {
    pub fn add(&mut self, uid: &Uid, entry: &Entry) {
        self.census.by_outcome[entry.outcome as usize] += 1;
        self.census.lingering += usize::from(entry.lingering);
        if let Some((finding, held)) = entry.memory.as_ref().and_then(|memory| memory.stuck.as_ref()) {
            self.census.stuck[*finding as usize] += 1;
            self.census.held.add(held);
        }
        self.timers.extend(entry.wake.map(|wake| (wake, uid.clone())));
        self.overdue.extend(entry.needs.is_overdue().then(|| (entry.since, uid.clone())));
    }

    pub fn remove(&mut self, uid: &Uid, entry: &Entry) {
        self.census.by_outcome[entry.outcome as usize] -= 1;
        self.census.lingering -= usize::from(entry.lingering);
        if let Some((finding, held)) = entry.memory.as_ref().and_then(|memory| memory.stuck.as_ref()) {
            self.census.stuck[*finding as usize] -= 1;
            self.census.held.subtract(held);
        }
        if let Some(wake) = entry.wake {
            self.timers.remove(&(wake, uid.clone()));
        }
        if entry.needs.is_overdue() {
            self.overdue.remove(&(entry.since, uid.clone()));
        }
    }

    /// Returns the name of the new node, which all its pods share. An empty one is none.
    pub fn move_to_node(&mut self, uid: &Uid, from: Option<Arc<str>>, to: &str) -> Option<Arc<str>> {
        if let Some(from) = from
            && self.by_node.get_mut(&from).is_some_and(|pods| pods.remove(uid) && pods.is_empty())
        {
            self.by_node.remove(&from);
        }
        if to.is_empty() {
            return None;
        }
        let name = self.by_node.get_key_value(to).map_or_else(|| to.into(), |(name, _)| name.clone());
        self.by_node.entry(name.clone()).or_default().insert(uid.clone());
        Some(name)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Arc<str>> {
        self.by_node.keys()
    }

    pub fn on_node(&self, node: &str) -> impl Iterator<Item = &Uid> {
        self.by_node.get(node).into_iter().flatten()
    }
}
