//! A leader's cases: when each is to be reviewed, and which incidents are to be written.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::alert::Alert;
use super::case::{Case, Track, WriteReason};
use super::live::MEMORY;
use super::sighting::{Note, Sighting, Workload, World};
use super::stored::Stored;
use crate::agenda::Agenda;
use crate::api::meta::OwnerRef;
use crate::fingerprint;
use crate::time::Time;

/// Of workloads that are in trouble, or lately were.
const MAX_CASES: usize = 20_000;
const MAX_TRIES: u8 = 20;

/// The installation that keeps the incidents.
#[derive(Clone, Debug, Default)]
pub struct LedgerSettings {
    /// The same for its replicas, and in a dry run and after it.
    pub installation: String,
    pub dry_run: bool,
    /// None if they are not written, and only serve the webhooks.
    pub retention: Option<Duration>,
}

#[derive(Default)]
pub struct Ledger {
    pub settings: LedgerSettings,
    cases: HashMap<u64, Case>,
    reviews: Agenda<u64>,
    /// Each incident by its case and its name.
    news: VecDeque<(u64, String)>,
    renewals: VecDeque<(u64, String)>,
}

impl Ledger {
    pub fn new(settings: LedgerSettings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// By name, so that work which is created again finds the incidents of the last time.
    pub fn key(namespace: &str, top: &OwnerRef) -> u64 {
        fingerprint((namespace, &top.kind, &top.name))
    }

    pub fn case(&self, key: u64) -> Option<&Case> {
        self.cases.get(&key)
    }

    /// The key of the workload's case. None if there is no room for another.
    pub fn open(&mut self, workload: &Workload) -> Option<u64> {
        self.open_for(&workload.namespace, &workload.top())
    }

    fn open_for(&mut self, namespace: &str, top: &OwnerRef) -> Option<u64> {
        let key = Self::key(namespace, top);
        (self.cases.len() < MAX_CASES || self.cases.contains_key(&key))
            .then(|| self.cases.entry(key).or_insert_with(|| Case::new(namespace)))
            .map(|_| key)
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    /// Goes on with one that an earlier leader has written. A dry run leaves alone what the real thing has open.
    pub fn adopt(&mut self, stored: &Stored, now: Time) -> Option<u64> {
        let it = &stored.spec;
        let may_change = it.is_open() || now < it.seen_at + MEMORY;
        if it.installation != self.settings.installation || !may_change || self.settings.dry_run && !it.dry_run {
            return None;
        }
        let key = self.open_for(&stored.namespace, &it.workload)?;
        self.cases.get_mut(&key)?.adopt(stored.name.clone(), it.clone(), &self.settings);
        Some(key)
    }

    /// Returns the key of the case that is to take it in. A conclusion that has none is told at once.
    pub fn note(&mut self, note: Note, alerts: &mut Vec<Alert>) -> Option<u64> {
        let workload = note.workload();
        let key = match note {
            Note::Conclusion(it) if !self.cases.contains_key(&Self::key(&workload.namespace, &workload.top())) => {
                alerts.extend((!it.dry_run).then(|| Alert::of(*it, None)));
                return None;
            }
            _ => self.open(workload)?,
        };
        self.cases.get_mut(&key)?.notes.push(note);
        Some(key)
    }

    /// Something has changed `now`, and is to be looked at after `pause`.
    pub fn touch(&mut self, key: u64, now: Time, pause: Duration) {
        if let Some(case) = self.cases.get_mut(&key) {
            case.changed = now;
            self.reviews.add(key, now + pause);
        }
    }

    /// Nobody has been watching `since` then.
    pub fn note_gap(&mut self, since: Time, now: Time) {
        for key in self.cases.keys().copied().collect::<Vec<_>>() {
            self.cases.entry(key).and_modify(|case| _ = case.blind_since.get_or_insert(since));
            self.reviews.add(key, now);
        }
    }

    pub fn due(&self, now: Time) -> Option<u64> {
        self.reviews.due(now)
    }

    pub fn review(&mut self, key: u64, sightings: &[Sighting], world: &impl World, now: Time) -> Vec<Alert> {
        let mut alerts = Vec::new();
        self.reviews.remove(key);
        let Some(case) = self.cases.get_mut(&key) else { return alerts };
        case.review(sightings, world, &self.settings, now, &mut alerts);
        case.changed = Time::from_millis(i64::MAX); // Until the next change, only time can pass.
        for track in &mut case.tracks {
            let change = track.take_change(now).filter(|_| self.settings.retention.is_some());
            if let Some(change) = change.filter(|_| !track.is_queued) {
                let queue = if change == WriteReason::News { &mut self.news } else { &mut self.renewals };
                queue.push_back((key, track.live.name.clone()));
                track.is_queued = true;
            }
        }
        match case.tidy(now) {
            Some(next) => self.reviews.add(key, next),
            None => drop(self.cases.remove(&key)),
        }
        alerts
    }

    /// The next incident to write as it is now, with its case. Those that have only grown older come last.
    pub fn next_write(&mut self) -> Option<(u64, Stored)> {
        loop {
            let (key, name) = self.news.pop_front().or_else(|| self.renewals.pop_front())?;
            let Some(case) = self.cases.get_mut(&key) else { continue };
            let Some(place) = case.tracks.iter().position(|it| it.live.name == name) else { continue };
            case.tracks[place].is_queued = false;
            let mut stored = case.stored(&case.tracks[place]);
            stored.spec.expires = self.settings.retention.map(|retention| (stored.spec.seen_at + retention).floor());
            return Some((key, stored));
        }
    }

    /// Says how a write went. One that may yet succeed goes to the back, unless it has had all its tries.
    pub fn settle_write(&mut self, key: u64, name: &str, is_worth_a_retry: bool) -> bool {
        let is_it = |it: &&mut Track| it.live.name == name;
        let Some(track) = self.cases.get_mut(&key).and_then(|case| case.tracks.iter_mut().find(is_it)) else {
            return false;
        };
        track.tries = if is_worth_a_retry { (track.tries + 1) % MAX_TRIES } else { 0 };
        if track.tries > 0 && !std::mem::replace(&mut track.is_queued, true) {
            self.news.push_back((key, name.into()));
        }
        track.tries > 0
    }

    /// For when there is somewhere to write them at last.
    pub fn write_all_again(&mut self) {
        for (key, case) in &mut self.cases {
            for track in case.tracks.iter_mut().filter(|it| !it.is_queued && !it.live.is_adopted) {
                track.is_queued = true;
                self.news.push_back((*key, track.live.name.clone()));
            }
        }
    }
}
