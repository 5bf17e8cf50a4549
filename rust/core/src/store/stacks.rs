//! Compares the stacks of a gang once all of it is hung.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::indexes::Key;
use super::{Entry, Slot, Store, Target};
use crate::api::pod::{ConditionKind, Phase, Pod};
use crate::time::Time;
use crate::workload::stacks::{Comparison, Details, Diagnosis, Group, Header};
use crate::workload::{Gang, Progress, StackNews};

/// When it stopped being a part of its gang.
fn left_at(pod: &Pod) -> Option<Time> {
    let recorded = pod.condition_true(ConditionKind::Finished).and_then(|it| it.since);
    recorded.or(pod.meta.deletion_asked()).or_else(|| pod.last_change())
}

impl Store {
    /// For a pod that is about to be judged. `entry` still has it as it was.
    pub(super) fn note_stacks(&mut self, pod: &Pod, entry: &Entry) {
        let Some(new) = Details::condition(pod) else { return };
        let old = self.pods.unpack(entry);
        let news = match old.as_ref().and_then(Details::condition) {
            Some(old) if old.since == new.since && old.message == new.message => return,
            Some(old) if old.since == new.since => StackNews::Changed,
            _ => StackNews::Arrived,
        };
        let has_stacks = Details::read::<Header>(pod).is_some_and(|it| it.stacks.is_some());
        entry.gangs().for_each(|gang| self.gangs.note_stacks(gang, news, has_stacks));
    }

    pub(super) fn diagnose(&mut self, gang: Key) {
        if self.gangs.get(gang).is_some_and(Gang::wants_a_diagnosis) {
            let diagnosis = self.compare(self.gangs.members(gang)).map(|(diagnosis, _)| Arc::new(diagnosis));
            self.gangs.set_diagnosis(gang, diagnosis);
        }
    }

    /// Those that were hung together last. A gang also holds the failed pods of earlier attempts.
    fn compare(&self, members: impl Iterator<Item = Slot>) -> Option<(Diagnosis, Vec<Group>)> {
        let members: Vec<_> = members.filter_map(|slot| self.pods.get(slot)).collect();
        let pods = || members.iter().filter_map(|entry| Some((entry.member.progress, self.pods.unpack(entry)?)));
        let stated = |pod: &Pod| pod.condition_true(ConditionKind::Hung)?.since;
        let last_stated = pods().filter_map(|(_, pod)| stated(&pod)).max()?;
        let (mut comparison, mut newest, mut failures) = (Comparison::default(), None, Vec::new());
        for (progress, pod) in pods() {
            let is_hung = progress.is_stated_hung();
            if is_hung
                || progress == Progress::NotRunning && stated(&pod).is_some() && left_at(&pod) >= Some(last_stated)
            {
                newest = newest.max(pod.meta.created);
                comparison.add(&pod);
            } else if pod.phase == Phase::Failed {
                failures.push((left_at(&pod), pod));
            }
        }
        let unreplaced = failures.iter().filter(|(at, _)| *at > newest && *at <= Some(last_stated));
        unreplaced.min_by_key(|(at, _)| *at).inspect(|(_, pod)| comparison.add_dead(pod));
        comparison.conclude()
    }

    /// For an observer: each gang, or lone pod, that has a hung pod under the target.
    pub fn stacks(&mut self, target: &Target, now: Time) -> Vec<(Diagnosis, Vec<Group>)> {
        self.settle(now);
        let is_wanted = |entry: &Entry| {
            let has_details = || self.pods.unpack(entry).is_some_and(|pod| Details::condition(&pod).is_some());
            entry
                .verdict
                .as_deref()
                .is_some_and(|it| has_details() && target.covers(&it.name, &self.ancestry(entry, it)))
        };
        let wanted = self.pods.iter().filter(|(_, entry)| is_wanted(entry));
        let gangs: BTreeSet<_> = wanted.map(|(slot, entry)| entry.tied_to().ok_or(slot)).collect();
        let compare = |gang| match gang {
            Ok(key) => self.compare(self.gangs.members(key)),
            Err(slot) => self.compare([slot].into_iter()),
        };
        gangs.into_iter().filter_map(compare).collect()
    }
}
