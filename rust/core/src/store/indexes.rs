//! Views of the entries, kept in step with them so that nothing ever walks them all.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Entry, Uid};
use crate::api::resources::Resources;
use crate::rules::findings::FindingKind;
use crate::rules::hang::Effort;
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

#[derive(Default)]
pub struct Indexes {
    pub census: Census,
    pub timers: BTreeSet<(Time, Uid)>,
    pub overdue: BTreeSet<(Time, Uid)>,
    /// By a Job's fingerprint: how many of its pods are at work, and which are hung.
    pub at_work: HashMap<NonZeroU64, u32>,
    pub hung: BTreeSet<(NonZeroU64, Uid)>,
    pub by_node: Groups,
    pub by_namespace: Groups,
}

/// Pods by the name of something that they share.
#[derive(Default)]
pub struct Groups(HashMap<Arc<str>, HashSet<Uid>>);

impl Indexes {
    pub fn add(&mut self, uid: &Uid, entry: &Entry) {
        let Some(outcome) = entry.outcome else { return };
        self.census.by_outcome[outcome as usize] += 1;
        self.census.overstaying += usize::from(entry.overstaying);
        self.census.lingering += usize::from(entry.lingering);
        if let Some((finding, held)) = entry.memory.as_ref().and_then(|memory| memory.stuck.as_ref()) {
            *self.census.stuck.entry(finding.clone()).or_default() += 1;
            self.census.held.add(held);
        }
        match (entry.job, entry.effort) {
            (Some(job), Effort::AtWork) => *self.at_work.entry(job).or_default() += 1,
            (Some(job), Effort::Hung) => drop(self.hung.insert((job, uid.clone()))),
            _ => {}
        }
        self.timers.extend(entry.wake.map(|wake| (wake, uid.clone())));
        self.overdue.extend(entry.needs().is_overdue().then(|| (entry.since, uid.clone())));
    }

    pub fn remove(&mut self, uid: &Uid, entry: &Entry) {
        let Some(outcome) = entry.outcome else { return };
        self.census.by_outcome[outcome as usize] -= 1;
        self.census.overstaying -= usize::from(entry.overstaying);
        self.census.lingering -= usize::from(entry.lingering);
        if let Some((finding, held)) = entry.memory.as_ref().and_then(|memory| memory.stuck.as_ref()) {
            self.census.stuck.entry(finding.clone()).and_modify(|count| *count -= 1);
            self.census.stuck.retain(|_, count| *count > 0);
            self.census.held.subtract(held);
        }
        match (entry.job, entry.effort) {
            (Some(job), Effort::AtWork) => {
                if let Some(count @ 2..) = self.at_work.remove(&job) {
                    self.at_work.insert(job, count - 1);
                }
            }
            (Some(job), Effort::Hung) => drop(self.hung.remove(&(job, uid.clone()))),
            _ => {}
        }
        if let Some(wake) = entry.wake {
            self.timers.remove(&(wake, uid.clone()));
        }
        if entry.needs().is_overdue() {
            self.overdue.remove(&(entry.since, uid.clone()));
        }
    }
}

impl Groups {
    /// Returns the name of the new group, which all its pods share. An empty one is none.
    pub fn move_pod(&mut self, uid: &Uid, from: Option<Arc<str>>, to: &str) -> Option<Arc<str>> {
        if let Some(from) = from
            && self.0.get_mut(&from).is_some_and(|pods| pods.remove(uid) && pods.is_empty())
        {
            self.0.remove(&from);
        }
        if to.is_empty() {
            return None;
        }
        let name = self.0.get_key_value(to).map_or_else(|| to.into(), |(name, _)| name.clone());
        self.0.entry(name.clone()).or_default().insert(uid.clone());
        Some(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.keys()
    }

    pub fn pods(&self, name: &str) -> impl Iterator<Item = &Uid> {
        self.0.get(name).into_iter().flatten()
    }
}
