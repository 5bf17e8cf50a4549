//! The pods of one watch, by UID, and the [`Case`]s that they give rise to.
//!
//! Every event carries the whole pod, so a pod that needs nothing and has no deadline leaves only a
//! few bytes here. The others are kept packed, to be judged again when a timer or a worker asks.

mod case;
mod feed;
mod plan;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

pub use case::Case;
pub use feed::{Batch, Feed};
pub use plan::{Duty, Step, Stop, Warning};

use crate::pod::{Container, Pod};
use crate::policy::Policy;
use crate::rules::{Judgement, Outcome, Sightings, judge};
use crate::time::Time;
use plan::{Needs, Plan};

/// The present, on the clock that pods' timestamps share and on one that nobody can set.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall: Time,
    pub steady: Duration,
}

type Uid = Arc<str>;

struct Entry {
    /// The list that last showed this pod, or was under way when an event did.
    listing: u32,
    outcome: Outcome,
    lingering: bool,
    /// Its verdict was already old when the store first synced, and is not news.
    history: bool,
    /// Bits that the caller sets through [`Store::first_time`].
    marks: u8,
    kept: Option<Box<Kept>>,
}

struct Kept {
    packed: Box<[u8]>,
    seen: Sightings,
    needs: Needs,
    /// When `needs` last changed.
    since: Time,
    wake: Option<Time>,
}

/// What the store holds, for metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// In the order of [`Outcome::ALL`].
    pub by_outcome: [usize; 4],
    /// Pods in a terminal phase with a container still running.
    pub lingering: usize,
}

/// Views of the entries, kept in step with them so that nothing ever walks them all.
#[derive(Default)]
struct Indexes {
    census: Census,
    timers: BTreeSet<(Time, Uid)>,
    overdue: BTreeSet<(Time, Uid)>,
}

impl Indexes {
    fn add(&mut self, uid: &Uid, entry: &Entry) {
        self.census.by_outcome[entry.outcome as usize] += 1;
        self.census.lingering += usize::from(entry.lingering);
        if let Some(kept) = &entry.kept {
            self.timers.extend(kept.wake.map(|wake| (wake, uid.clone())));
            self.overdue.extend(kept.needs.step.map(|_| (kept.since, uid.clone())));
        }
    }

    fn remove(&mut self, uid: &Uid, entry: &Entry) {
        self.census.by_outcome[entry.outcome as usize] -= 1;
        self.census.lingering -= usize::from(entry.lingering);
        if let Some(kept) = &entry.kept {
            kept.wake.map(|wake| self.timers.remove(&(wake, uid.clone())));
            kept.needs.step.map(|_| self.overdue.remove(&(kept.since, uid.clone())));
        }
    }
}

pub struct Store {
    policy: Policy,
    duty: Duty,
    entries: HashMap<Uid, Entry>,
    indexes: Indexes,
    listing: u32,
    synced: bool,
    /// Reused, so that packing a pod allocates once and exactly.
    scratch: Vec<u8>,
}

impl Store {
    pub fn new(policy: Policy, duty: Duty) -> Self {
        let (entries, indexes, scratch) = Default::default();
        Self { policy, duty, entries, indexes, listing: 0, synced: false, scratch }
    }

    /// Takes in a pod's present state. Returns its case if there is something new to do.
    pub fn apply(&mut self, pod: &Pod, now: Now) -> Option<Case> {
        self.update(pod, now, self.listing, now.wall)
    }

    fn update(&mut self, pod: &Pod, now: Now, listing: u32, arose: Time) -> Option<Case> {
        let (uid, old) = self.take(&pod.uid).unzip();
        let uid = uid.unwrap_or_else(|| Uid::from(&*pod.uid));
        let (marks, history) = old.as_ref().map_or((0, None), |old| (old.marks, Some(old.history)));
        let mut before = old.and_then(|old| old.kept);

        let mut seen = before.as_mut().map(|kept| std::mem::take(&mut kept.seen)).unwrap_or_default();
        let judgement = self.judge(pod, now, &mut seen);
        let history = judgement.cause.outcome().is_final()
            && history.unwrap_or_else(|| !self.synced && self.duty.is_history(pod, &judgement));
        let plan = Plan::new(pod, &judgement, self.duty, history, now.wall);

        let (mut case, mut kept) = (None, None);
        if plan.needs.any() || plan.wake.is_some() || !seen.is_empty() {
            let packed = self.pack(pod);
            let unchanged = before.filter(|before| before.needs == plan.needs);
            let since = unchanged.as_ref().map_or(arose, |before| before.since);
            // A write is conditional on the resource version, so each new one is news to a writer.
            let is_news = unchanged.is_none_or(|before| plan.needs.changes_the_pod() && before.packed != packed);
            if is_news && plan.needs.any() {
                case = Some(Case::new(pod, &judgement, plan.needs, since));
            }
            kept = Some(Box::new(Kept { packed, seen, needs: plan.needs, since, wake: plan.wake }));
        }

        let lingering = pod.phase.is_terminal() && pod.containers.iter().any(Container::is_running);
        let entry = Entry { listing, outcome: judgement.cause.outcome(), lingering, history, marks, kept };
        self.indexes.add(&uid, &entry);
        self.entries.insert(uid, entry);
        case
    }

    fn judge(&self, pod: &Pod, now: Now, seen: &mut Sightings) -> Judgement {
        if pod.phase.is_terminal() {
            // There is no work left for a first sighting to protect.
            *seen = Sightings::default();
            return judge(pod, &self.policy, now.wall, None);
        }
        seen.update(pod, now.steady);
        let judgement = judge(pod, &self.policy, now.wall, Some(seen));
        if judgement.idle_since.is_none() {
            seen.forget_idle();
        }
        judgement
    }

    fn pack(&mut self, pod: &Pod) -> Box<[u8]> {
        self.scratch.clear();
        self.scratch = postcard::to_extend(pod, std::mem::take(&mut self.scratch)).unwrap_or_default();
        self.scratch.as_slice().into()
    }

    fn unpack(&self, uid: &str) -> Option<(&Entry, &Kept, Pod<'static>)> {
        let entry = self.entries.get(uid)?;
        let kept = entry.kept.as_deref()?;
        Some((entry, kept, postcard::from_bytes(&kept.packed).ok()?))
    }

    fn take(&mut self, uid: &str) -> Option<(Uid, Entry)> {
        let (uid, entry) = self.entries.remove_entry(uid)?;
        self.indexes.remove(&uid, &entry);
        Some((uid, entry))
    }

    pub fn remove(&mut self, uid: &str) {
        self.take(uid);
    }

    /// Starts a list. Until [`Self::end_listing`], pods that it has not reached yet stay as they are.
    pub fn begin_listing(&mut self) {
        self.listing = self.listing.wrapping_add(1);
    }

    /// Drops the pods that a complete list did not show.
    pub fn end_listing(&mut self) {
        for (uid, entry) in self.entries.extract_if(|_, entry| entry.listing != self.listing) {
            self.indexes.remove(&uid, &entry);
        }
        self.synced = true;
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.indexes.timers.first().map(|(wake, _)| *wake)
    }

    /// Judges again up to `limit` pods whose time has come.
    pub fn wake(&mut self, now: Now, limit: usize) -> Vec<Case> {
        let mut cases = Vec::new();
        for _ in 0..limit {
            if self.next_wake().is_none_or(|wake| wake > now.wall) {
                break;
            }
            if let Some((wake, uid)) = self.indexes.timers.pop_first()
                && let Some((entry, _, pod)) = self.unpack(&uid)
            {
                cases.extend(self.update(&pod, now, entry.listing, wake));
            }
        }
        cases
    }

    /// What the pod needs now, if anything.
    pub fn case(&self, uid: &str, now: Now) -> Option<Case> {
        let (entry, kept, pod) = self.unpack(uid)?;
        let judgement = self.judge(&pod, now, &mut kept.seen.clone());
        let needs = Plan::new(&pod, &judgement, self.duty, entry.history, now.wall).needs;
        needs.any().then(|| Case::new(&pod, &judgement, needs, kept.since))
    }

    /// Every pod that needs something, for a new leader: half-finished ones, then the longest overdue.
    pub fn backlog(&self) -> Vec<Uid> {
        let kept = self.entries.iter().filter_map(|(uid, entry)| Some((uid, entry.kept.as_deref()?)));
        let mut needy: Vec<_> =
            kept.filter(|(_, kept)| kept.needs.any()).map(|(uid, kept)| (kept.needs.step, kept.since, uid)).collect();
        needy.sort_unstable_by_key(|&(step, since, _)| (step != Some(Step::Repair), step.is_none(), since));
        needy.into_iter().map(|(.., uid)| uid.clone()).collect()
    }

    /// True the first time that it is asked about `mark` for this pod. The memory goes with the pod,
    /// so for one that is gone the answer is always true.
    pub fn first_time(&mut self, uid: &str, mark: u8) -> bool {
        self.entries.get_mut(uid).is_none_or(|entry| {
            let first = entry.marks & mark == 0;
            entry.marks |= mark;
            first
        })
    }

    pub fn census(&self) -> Census {
        self.indexes.census
    }

    /// Since when the longest-waiting pod has been due for a write.
    pub fn oldest_overdue(&self) -> Option<Time> {
        self.indexes.overdue.first().map(|(since, _)| *since)
    }
}
