//! Keeps a leader's ledger of incidents in step with the store. It all waits until it is asked for, a batch at a time.

mod notes;
mod sightings;
mod world;

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

pub(super) use notes::Before;

use super::indexes::Key;
use super::{Entry, Slot, Store, key};
use crate::history::{Alert, Ledger, LedgerSettings, Note, Stored, Workload};
use crate::plan::Mode;
use crate::time::Time;
use crate::workload::Engine;

/// After a change, so that a burst of them costs one review. A large workload waits longer.
const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_FOR_EACH_POD: Duration = Duration::from_millis(1);
/// How long it waits for a list of owners, as those may turn out to be above the ones that it knows.
const FOR_A_NEW_KIND: Duration = Duration::from_secs(10);
/// A standby keeps notes for this long, in case the leader stops before it has written them down.
const NOTES_LAST: Duration = Duration::from_secs(600);
const MAX_NOTES: usize = 20_000;

#[derive(Default)]
pub(super) struct History {
    /// None until this replica leads.
    ledger: Option<Ledger>,
    notes: VecDeque<(Time, Note)>,
    /// The pods and the owners that the ledger has yet to hear of.
    changed_pods: HashSet<Slot>,
    changed_owners: HashSet<Key>,
    /// The cases that have lost a pod, or have just been adopted.
    unsettled: HashSet<u64>,
    /// A pod stays with its case, even once its owners have been deleted.
    filed: HashMap<Slot, u64>,
    files: HashMap<u64, File>,
    /// When the watches were last up, and whether they have been down since.
    watched: Option<(Time, bool)>,
    listing_since: Option<Time>,
    /// Trouble that there was no room to follow.
    overflowed: usize,
}

/// Those that are to be looked at for one case.
#[derive(Default)]
struct File {
    pods: HashSet<Slot>,
    owners: HashSet<Key>,
}

impl History {
    pub fn note(&mut self, note: Note, now: Time) {
        let is_stale = |(at, _): &(Time, Note)| self.ledger.is_none() && *at + NOTES_LAST < now;
        while self.notes.len() >= MAX_NOTES || self.notes.front().is_some_and(is_stale) {
            let lost = self.notes.pop_front();
            self.overflowed += usize::from(self.ledger.is_some() && lost.is_some());
        }
        self.notes.push_back((now, note));
    }

    pub fn pod_has_changed(&mut self, slot: Slot, entry: &Entry) {
        if entry.episodes().next().is_some() || !self.filed.is_empty() && self.filed.contains_key(&slot) {
            self.changed_pods.insert(slot);
        }
    }

    pub fn pod_is_gone(&mut self, slot: Slot) {
        self.changed_pods.remove(&slot);
        if let Some(case) = self.filed.remove(&slot) {
            self.files.entry(case).or_default().pods.remove(&slot);
            self.unsettled.insert(case);
        }
    }

    /// For one that is stuck, or was.
    pub fn owner_has_changed(&mut self, owner: Key, is_stuck: bool) {
        if is_stuck || self.ledger.is_some() {
            self.changed_owners.insert(owner);
        } else {
            self.changed_owners.remove(&owner);
        }
    }

    fn has_a_case_for(&self, workload: impl Fn() -> Workload) -> bool {
        let key = |it: Workload| Ledger::key(&it.namespace, &it.top());
        self.ledger.as_ref().is_some_and(|ledger| !ledger.is_empty() && ledger.case(key(workload())).is_some())
    }

    fn file(&mut self, slot: Slot, case: u64) {
        if *self.filed.entry(slot).or_insert(case) == case {
            self.files.entry(case).or_default().pods.insert(slot);
        }
    }
}

impl Store {
    /// Whether it is a controller's that keeps incidents, or tells webhooks of whole workloads.
    pub(super) fn follows_workloads(&self) -> bool {
        matches!(&self.mode, Mode::Controller(installation) if installation.follows_workloads)
    }

    /// For a replica that has become the leader.
    pub fn open_ledger(&mut self, settings: LedgerSettings) {
        self.history.ledger = Some(Ledger::new(settings));
    }

    pub fn ledger(&mut self) -> Option<&mut Ledger> {
        self.history.ledger.as_mut()
    }

    /// Goes on with one that an earlier leader has written, if it may still change.
    pub fn adopt_incident(&mut self, stored: &Stored, now: Time) {
        let Some(case) = self.history.ledger.as_mut().and_then(|ledger| ledger.adopt(stored, now)) else { return };
        let stalled = stored.spec.stalled.iter().filter(|_| stored.spec.is_open());
        self.owners.want(stalled.clone().filter_map(|it| Engine::of(&it.api_version, &it.kind)));
        self.history.files.entry(case).or_default().owners.extend(stalled.filter_map(|it| key(&it.uid)));
        self.history.unsettled.insert(case);
    }

    /// Takes about `limit` steps, of a pod each. Also says whether there is more to do at once.
    pub fn review_history(&mut self, now: Time, limit: usize) -> (Vec<Alert>, bool) {
        let (mut alerts, mut history) = (Vec::new(), std::mem::take(&mut self.history));
        let mut steps = 0;
        if let Some(mut ledger) = history.ledger.take() {
            history.listing_since = self.owners.is_listing().then(|| history.listing_since.unwrap_or(now));
            if self.is_behind() {
                history.watched = history.watched.map(|(at, _)| (at, true));
            } else if history.listing_since.is_none_or(|since| now > since + FOR_A_NEW_KIND) {
                if let Some((since, true)) = history.watched.replace((now, false)) {
                    ledger.note_gap(since, now + PAUSE);
                }
                steps = self.file_changes(&mut history, &mut ledger, now, limit, &mut alerts);
                while let Some(case) = ledger.due(now).filter(|_| steps < limit) {
                    steps += self.review_case(case, &mut history, &mut ledger, now, &mut alerts);
                }
            }
            history.ledger = Some(ledger);
        }
        self.history = history;
        (alerts, steps >= limit)
    }

    /// How much trouble there was no room to follow, since this was last asked.
    pub fn take_overflow(&mut self) -> usize {
        std::mem::take(&mut self.history.overflowed)
    }

    /// Returns the steps that it took.
    fn file_changes(
        &self,
        history: &mut History,
        ledger: &mut Ledger,
        now: Time,
        limit: usize,
        alerts: &mut Vec<Alert>,
    ) -> usize {
        let mut touched: HashSet<_> = history.unsettled.drain().collect();
        let notes: Vec<_> = history.notes.drain(..limit.min(history.notes.len())).collect();
        let pods: Vec<_> = history.changed_pods.extract_if(|_| true).take(limit).collect();
        let owners: Vec<_> = history.changed_owners.extract_if(|_| true).take(limit).collect();
        let steps = notes.len() + pods.len() + owners.len();
        for note in notes.into_iter().filter_map(|(_, note)| self.brought_up_to_date(note)) {
            let is_trouble = matches!(note, Note::Finished(_));
            let case = ledger.note(note, alerts);
            history.overflowed += usize::from(is_trouble && case.is_none());
            touched.extend(case);
        }
        for slot in pods {
            let open = |entry| ledger.open(&self.workload_of(&self.pods.unpack(entry)?, entry));
            match history.filed.get(&slot).copied().or_else(|| self.pods.get(slot).and_then(open)) {
                Some(case) => {
                    history.file(slot, case);
                    touched.insert(case);
                }
                None => history.overflowed += 1,
            }
        }
        for owner in owners {
            let kept = self.owners.get(owner).filter(|_| self.stalls.episode_of(owner).is_some());
            let opened = kept.and_then(|kept| ledger.open(&self.workload_under(&kept.owner, &kept.labels)));
            opened.inspect(|case| _ = history.files.entry(*case).or_default().owners.insert(owner));
            let known = || history.files.iter().find(|(_, file)| file.owners.contains(&owner)).map(|(case, _)| *case);
            touched.extend(opened.or_else(known));
        }
        for case in touched {
            let pods = history.files.get(&case).map_or(0, |file| file.pods.len());
            ledger.touch(case, now, PAUSE + PAUSE_FOR_EACH_POD * pods.try_into().unwrap_or(u32::MAX));
        }
        steps
    }

    fn review_case(
        &self,
        case: u64,
        history: &mut History,
        ledger: &mut Ledger,
        now: Time,
        alerts: &mut Vec<Alert>,
    ) -> usize {
        let File { pods, mut owners } = history.files.remove(&case).unwrap_or_default();
        let sightings = self.sight(&pods, &owners, now);
        alerts.extend(ledger.review(case, &sightings, &world::StoreView { store: self, now }, now));

        for slot in &pods {
            history.filed.remove(slot);
        }
        let Some(kept) = ledger.case(case) else { return 1 + pods.len() };
        kept.members().filter_map(|uid| self.pods.find(uid)).for_each(|slot| history.file(slot, case));
        owners.retain(|it| self.stalls.episode_of(*it).is_some() || kept.stalled().any(|uid| key(uid) == Some(*it)));
        if !owners.is_empty() {
            history.files.entry(case).or_default().owners = owners;
        }
        1 + pods.len()
    }
}
