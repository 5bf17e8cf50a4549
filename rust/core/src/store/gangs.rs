//! Keeps a gang for each owner that has pods and for each group, and has its members judged again when it changes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::indexes::Key;
use super::{Entry, Slot};
use crate::api::pod::{Phase, Pod};
use crate::time::Time;
use crate::workload::stacks::Diagnosis;
use crate::workload::{Gang, StackNews, Standing, rank_of};

/// A gang is reviewed at most once in this long for each member, which is far longer than judging one takes. So a
/// large gang that keeps changing costs no more than a small one.
const PAUSE_FOR_EACH_MEMBER: Duration = Duration::from_micros(100);

#[derive(Default)]
pub struct Gangs {
    /// By the key of the owner's UID, or of the group's ID.
    kept: HashMap<Key, Box<KeptGang>>,
    /// Those whose members are to be judged again, by when.
    reviews: BTreeSet<(Time, Key)>,
}

#[derive(Default)]
struct KeptGang {
    gang: Gang,
    members: BTreeSet<Slot>,
    /// After its last change.
    standing: Standing,
    has_ranks: bool,
    next_review: Time,
}

impl Gangs {
    pub fn get(&self, key: Key) -> Option<&Gang> {
        self.kept.get(&key).map(|kept| &kept.gang)
    }

    pub fn has_ranks(&self, key: Key) -> bool {
        self.kept.get(&key).is_some_and(|kept| kept.has_ranks)
    }

    pub fn members(&self, key: Key) -> impl Iterator<Item = Slot> {
        self.kept.get(&key).into_iter().flat_map(|kept| &kept.members).copied()
    }

    pub fn members_of_partly_idle(&self) -> impl Iterator<Item = Slot> {
        self.kept.values().filter(|kept| kept.gang.has_idle_members()).flat_map(|kept| &kept.members).copied()
    }

    /// Takes the pod out of the counts, until [`Self::join`] or [`Self::move_pod`].
    pub fn leave(&mut self, entry: &Entry) {
        for key in entry.gangs() {
            if let Some(kept) = self.kept.get_mut(&key) {
                kept.gang.leave(&entry.member);
            }
        }
    }

    pub fn join(&mut self, entry: &Entry) {
        for key in entry.gangs() {
            self.change(key, |gang| gang.join(&entry.member));
        }
    }

    /// For a pod that is out of the counts. One can be orphaned, adopted or labelled anew.
    pub fn move_pod(&mut self, slot: Slot, gang: &mut Option<Key>, to: Option<Key>) {
        if *gang == to {
            return;
        }
        if let Some(from) = std::mem::replace(gang, to) {
            self.kept.entry(from).or_default().members.remove(&slot);
            self.change(from, |_| ());
        }
        if let Some(to) = to {
            self.kept.entry(to).or_default().members.insert(slot);
        }
    }

    /// Takes in what a gang remembers of a pod even after that has gone.
    pub fn note(&mut self, key: Key, pod: &Pod) {
        let (kept, rank) = (self.kept.entry(key).or_default(), rank_of(pod));
        kept.has_ranks |= rank.is_some();
        let exits = pod.ordinary().filter_map(|container| pod.ending(container)?.at);
        kept.gang.last_exit = exits.chain(pod.meta.deletion_asked()).max().max(kept.gang.last_exit);
        kept.gang.newest = kept.gang.newest.max(pod.meta.created);
        if pod.phase.is_terminal() {
            kept.gang.note_ending(pod.last_change(), rank.filter(|_| pod.phase == Phase::Failed));
        }
    }

    /// A statement with no stacks is news only where it outdates some.
    pub fn note_stacks(&mut self, key: Key, news: StackNews, has_stacks: bool) {
        if let Some(kept) = self.kept.get_mut(&key).filter(|it| has_stacks || it.gang.diagnosis.is_some()) {
            kept.gang.stack_news = news.max(kept.gang.stack_news);
        }
    }

    /// For a gang whose members are about to be judged again.
    pub fn set_diagnosis(&mut self, key: Key, diagnosis: Option<Arc<Diagnosis>>) {
        if let Some(KeptGang { gang, standing, .. }) = self.kept.get_mut(&key).map(Box::as_mut) {
            (gang.diagnosis, gang.stack_news) = (diagnosis, StackNews::None);
            *standing = gang.standing();
        }
    }

    fn change(&mut self, key: Key, change: impl FnOnce(&mut Gang)) {
        let kept = self.kept.entry(key).or_default();
        change(&mut kept.gang);
        let standing = kept.gang.standing();
        if kept.members.is_empty() {
            self.kept.remove(&key);
        } else if std::mem::replace(&mut kept.standing, standing) != standing {
            self.review(key);
        }
    }

    pub fn review(&mut self, key: Key) {
        self.reviews.extend(self.kept.get(&key).map(|kept| (kept.next_review, key)));
    }

    pub fn next_review(&self) -> Option<Time> {
        self.reviews.first().map(|(at, _)| *at)
    }

    /// One gang whose review is `due`.
    pub fn begin_review(&mut self, due: Time, now: Time) -> Option<Key> {
        self.next_review().filter(|at| *at <= due)?;
        let (_, key) = self.reviews.pop_first()?;
        if let Some(kept) = self.kept.get_mut(&key) {
            kept.next_review = now + PAUSE_FOR_EACH_MEMBER * kept.gang.size();
        }
        Some(key)
    }
}
