//! What a command that keeps looking asks of an observer's store. No answer takes longer for there being more pods.

use super::indexes::Stale;
use super::{Link, Slot, Store, Target, key};
use crate::rules::Verdict;
use crate::time::Time;

/// A pod that has been judged again, or has gone.
pub struct Change {
    /// It may have been another pod's before.
    pub slot: Slot,
    /// The places of the targets that it is under.
    pub targets: Vec<usize>,
    /// None if it has gone, or there are targets and it is under none.
    pub verdict: Option<Box<Verdict>>,
}

impl Store {
    /// Since the last call. The first gives every pod, and so does one with `afresh`.
    pub fn take_changes(&mut self, targets: &[Target], now: Time, afresh: bool) -> Vec<Change> {
        self.settle(now);
        if self.changed.is_none() || afresh {
            self.changed.get_or_insert_default().extend(self.pods.iter().map(|(slot, _)| slot));
        }
        let slots: Vec<_> = std::iter::from_fn(|| self.changed.as_mut().and_then(Stale::pop)).collect();
        slots.into_iter().map(|slot| self.change(slot, targets).unwrap_or_else(|| Change::gone(slot))).collect()
    }

    fn change(&self, slot: Slot, targets: &[Target]) -> Option<Change> {
        let entry = self.pods.get(slot)?;
        let (verdict, mut places) = (entry.verdict.as_ref()?, Vec::new());
        if !targets.is_empty() {
            let ancestry = self.ancestry(entry, verdict);
            places.extend((0..targets.len()).filter(|&it| targets[it].covers(&verdict.name, &ancestry)));
            places.retain(|&it| targets[it].engine.is_none() || !self.has_a_later_owner(verdict));
            places.first()?;
        }
        Some(Change { slot, targets: places, verdict: Some(verdict.clone()) })
    }

    /// Its own has gone, and another has that name.
    fn has_a_later_owner(&self, pod: &Verdict) -> bool {
        let gone =
            pod.owner.as_ref().filter(|it| it.kind != "Pod" && key(&it.uid).is_some_and(|it| !self.owners.exists(it)));
        gone.is_some_and(|gone| {
            let mut owners = self.owners.iter().map(|(_, kept)| &kept.owner);
            owners.any(|it| *it.name == *gone.name && *it.namespace == *pod.namespace && it.engine.kind == gone.kind)
        })
    }

    /// The owner with this UID, those below it and those above it, each before those that it owns.
    pub fn owners_around(&self, uid: &str, now: Time) -> Vec<Link> {
        let first = key(uid).and_then(|key| Some((key, self.owners.get(key)?)));
        let family = first.into_iter().flat_map(|(key, kept)| self.owners.family(key, &kept.owner));
        self.links(family.filter_map(|(key, _)| Some((key, self.owners.get(key)?))).collect(), true, now)
    }
}

impl Change {
    fn gone(slot: Slot) -> Self {
        Self { slot, targets: Vec::new(), verdict: None }
    }
}
