//! The cache: every pod, packed, and the facts around them.
//!
//! A pod is judged when it changes, when its timer fires, and when a fact about it or the policy changes. For a daemon,
//! what comes of that is a [`WorkItem`] for each new need. An observer's store keeps the verdict, to be asked for.

mod audit;
mod census;
mod chain;
mod changes;
mod deletions;
mod entry;
mod facts;
mod feed;
mod gangs;
mod history;
mod indexes;
mod judging;
mod lineage;
mod look;
mod namespaces;
mod owners;
mod pods;
mod questions;
mod saved;
mod scopes;
mod signals;
mod slab;
mod stacks;
mod stalls;
mod surroundings;
mod teardowns;

use std::time::Duration;

pub use audit::Row;
pub use chain::{Chain, Link, Target};
pub use changes::Change;
pub use feed::{Batch, Feed, Watched};
pub use indexes::Census;
pub use scopes::WatchState;
pub use teardowns::Teardowns;

use crate::api::pod::{ConditionKind, Ids, Pod};
use crate::plan::{Episodes, Mode, PodRef, WorkItem};
use crate::policy::Policy;
use crate::rules::Setbacks;
use crate::time::{Time, earliest};
use crate::workload::{Engine, Membership};
use entry::{Entry, Memory};
use facts::{EarlyEvents, Nodes};
use gangs::Gangs;
use history::History;
use indexes::{Indexes, Stale, key};
use judging::Occasion;
use namespaces::Namespaces;
use owners::Owners;
use pods::{Pods, Whereabouts};
use saved::Input;
use scopes::Scope;
use signals::KeptSignals;
use slab::Slot;
use stalls::Stalls;

const DEADLINE_RETRY_PERIOD: Duration = Duration::from_secs(30);

/// The present, on the clock that pods' timestamps share and on one that nobody can set.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall: Time,
    pub steady: Duration,
}

pub struct Store {
    policy: Policy,
    mode: Mode,
    pods: Pods,
    indexes: Indexes,
    /// One for each list and watch of pods.
    scopes: Vec<Scope>,
    nodes: Nodes,
    namespaces: Namespaces,
    owners: Owners,
    stalls: Stalls,
    history: History,
    gangs: Gangs,
    /// None if no Prometheus is asked.
    signals: Option<KeptSignals>,
    early_events: EarlyEvents,
    stale: Stale,
    /// None until somebody has asked for changes.
    changed: Option<Stale>,
    /// Those of pods that have gone, to be closed by the next [`Self::wake`].
    orphaned_episodes: Vec<(PodRef, Episodes)>,
    input: Input,
}

impl Store {
    pub fn new(policy: Policy, mode: Mode, scopes: u16) -> Self {
        let pods = Pods::new(if matches!(mode, Mode::Agent) { Ids::Whole } else { Ids::Abridged });
        let (indexes, nodes, namespaces, owners, gangs, early_events, stale, orphaned_episodes, input) =
            Default::default();
        let scopes = vec![Scope::default(); scopes.into()];
        Self {
            policy,
            mode,
            pods,
            indexes,
            scopes,
            nodes,
            namespaces,
            owners,
            stalls: Stalls::default(),
            history: History::default(),
            gangs,
            signals: None,
            early_events,
            stale,
            changed: None,
            orphaned_episodes,
            input,
        }
    }

    /// Every pod is judged afresh, a batch at a time, by [`Self::wake`].
    pub fn set_policy(&mut self, policy: Policy) {
        self.policy = policy;
        self.stale.extend(self.pods.iter().map(|(slot, _)| slot));
        self.review_owners(None);
    }

    fn apply(&mut self, pod: &Pod, scope: u16, now: Now, work: &mut Vec<WorkItem>) {
        let (uid, Scope { listing, synced, .. }) = (&*pod.meta.uid, self.scopes[usize::from(scope)].clone());
        let found = self.pods.find(uid);
        let as_first_deleted = self.as_first_deleted(pod, found);
        let pod = as_first_deleted.as_ref().unwrap_or(pod);
        let slot =
            found.unwrap_or_else(|| self.pods.insert(uid, Entry::new(scope, synced, self.early_events.take(uid))));
        self.update(slot, |store, entry| {
            entry.listing = listing;
            let (engines, place) = (store.set_gang(slot, entry, pod), store.pods.whereabouts(entry));
            // A write is conditional on the resource version, so each new one is news to a writer.
            let changed = store.pods.pack(pod, &mut entry.bytes);
            store.indexes.move_pod(slot, place, store.pods.whereabouts(entry));
            store.judge(pod, entry, now, if changed { Occasion::Changed } else { Occasion::Woken(now.wall) }, work);
            if entry.outcome.is_some() {
                store.owners.want(engines.into_iter().flatten());
            }
            // A Job whose controller is stuck says nothing of that.
            if let Some(owner) = entry.owner.filter(|_| changed && pod.phase.is_terminal()) {
                store.review_lineage(owner, now.wall);
            }
        });
    }

    /// Returns the engines of the pod's owner, and of the workload that its labels name.
    fn set_gang(&mut self, slot: Slot, entry: &mut Entry, pod: &Pod) -> [Option<&'static Engine>; 2] {
        let (namespace, membership) = (&pod.meta.namespace, Membership::of(pod));
        let owner = pod.meta.owner.as_ref().and_then(|it| Some((Engine::of(&it.api_version, &it.kind)?, &it.uid)));
        let named = membership.and_then(|it| it.workload);
        let group = membership.and_then(|it| key(&it.gang_id(namespace)?));
        let by_name =
            || named.and_then(|(engine, name)| key(&engine.path(namespace, name))).filter(|it| Some(*it) != group);
        self.gangs.move_pod(slot, &mut entry.owner, owner.map_or_else(by_name, |(_, uid)| key(uid)));
        self.gangs.move_pod(slot, &mut entry.group, group);
        entry.is_marked = membership.is_some();
        entry.gangs().for_each(|gang| self.gangs.note(gang, pod));
        self.note_stacks(pod, entry);
        [owner.map(|(engine, _)| engine), named.map(|(engine, _)| engine)]
    }

    fn revisit(&mut self, slot: Slot, now: Now, occasion: Occasion, work: &mut Vec<WorkItem>) {
        self.update(slot, |store, entry| {
            entry.wake = None; // Judging sets the next.
            if let Some(pod) = store.pods.unpack(entry) {
                store.judge(&pod, entry, now, occasion, work);
            }
        });
    }

    /// While `change` runs, the indexes and the gang count only the other pods.
    fn update(&mut self, slot: Slot, change: impl FnOnce(&mut Self, &mut Entry)) {
        let Some(mut entry) = self.pods.take(slot) else { return };
        let wake = entry.wake;
        self.indexes.remove(slot, &entry);
        self.gangs.leave(&entry);
        change(self, &mut entry);
        self.gangs.join(&entry);
        self.indexes.add(slot, &entry);
        self.indexes.move_timer(slot, wake, entry.wake);
        if self.follows_workloads() {
            self.history.pod_has_changed(slot, &entry);
        }
        self.changed.iter_mut().for_each(|changed| changed.extend([slot]));
        self.pods.put(slot, entry);
    }

    fn entry(&self, uid: &str) -> Option<&Entry> {
        self.pods.get(self.pods.find(uid)?)
    }

    fn remove(&mut self, slot: Slot) {
        let Some(mut entry) = self.pods.take(slot) else { return };
        self.indexes.remove(slot, &entry);
        self.indexes.move_timer(slot, entry.wake, None);
        self.indexes.move_pod(slot, self.pods.whereabouts(&entry), Whereabouts::default());
        self.gangs.leave(&entry);
        self.gangs.move_pod(slot, &mut entry.owner, None);
        self.gangs.move_pod(slot, &mut entry.group, None);
        if let Some(memory) = entry.memory.take().filter(|memory| !memory.episodes.is_empty()) {
            self.orphaned_episodes.extend(self.pods.unpack(&entry).map(|pod| ((&pod).into(), memory.episodes)));
        }
        self.history.pod_is_gone(slot);
        self.changed.iter_mut().for_each(|changed| changed.extend([slot]));
        self.signals.iter_mut().for_each(|signals| signals.forget(slot));
        self.pods.free(slot, &entry.bytes);
    }

    /// Drops the pods that a complete list did not show.
    fn end_listing(&mut self, scope: u16) {
        self.scopes[usize::from(scope)].synced = true;
        let listing = self.scopes[usize::from(scope)].listing;
        let missing = self.pods.iter().filter(|(_, entry)| entry.scope == scope && entry.listing != listing);
        let stays =
            |entry: &Entry| self.keeps_ended() && self.pods.unpack(entry).is_some_and(|it| it.phase.is_terminal());
        for slot in missing.filter(|(_, entry)| !stays(entry)).map(|(slot, _)| slot).collect::<Vec<_>>() {
            self.remove(slot);
        }
    }

    /// When [`Self::wake`] next has something to do.
    pub fn next_wake(&self) -> Option<Time> {
        if !self.stale.is_empty() || !self.orphaned_episodes.is_empty() {
            return Some(Time::default());
        }
        let of_pods = self.indexes.timers.first().map(|(wake, _)| *wake);
        earliest(of_pods, earliest(self.gangs.next_review(), self.stalls.next_review()))
    }

    /// Judges again up to `limit` pods whose time has come, or around which something has changed.
    pub fn wake(&mut self, now: Now, limit: usize) -> Vec<WorkItem> {
        let mut work = Vec::new();
        for (pod, mut episodes) in self.orphaned_episodes.drain(..) {
            work.extend(episodes.close_all(now.wall).into_iter().map(|it| WorkItem::closing(pod.clone(), it)));
        }
        self.begin_reviews(now.wall, now.wall);
        for _ in 0..limit {
            let due = self.indexes.timers.first().copied().filter(|(wake, _)| *wake <= now.wall);
            let Some((at, slot)) = due.or_else(|| Some((now.wall, self.stale.pop()?))) else { break };
            self.revisit(slot, now, Occasion::Woken(at), &mut work);
        }
        self.find_stalls(now.wall, limit, &mut work);
        work
    }

    fn begin_reviews(&mut self, due: Time, now: Time) {
        while let Some(gang) = self.gangs.begin_review(due, now) {
            self.diagnose(gang);
            self.stale.extend(self.gangs.members(gang));
        }
    }

    /// All that the pod needs now. If that is nothing after all, its timer is set again.
    pub fn work(&mut self, uid: &str, now: Now) -> Vec<WorkItem> {
        let mut work = Vec::new();
        if let Some(slot) = self.pods.find(uid) {
            self.revisit(slot, now, Occasion::Asked, &mut work);
        }
        work.extend(self.stalls.told_of(uid));
        work
    }

    /// Every pod that needs something, for a new leader: half-finished ones, then the longest overdue. Then
    /// the owners that are stuck.
    pub fn backlog(&self) -> Vec<String> {
        let mut needy: Vec<_> = self.pods.iter().filter(|(_, entry)| entry.needs.is_some()).collect();
        needy.sort_unstable_by_key(|(_, entry)| entry.urgency());
        needy.into_iter().map(|(_, entry)| entry.bytes.uid()).chain(self.stalls.owners()).collect()
    }

    /// True the first time that it is asked about `what` for this pod. The memory goes with the pod,
    /// so for one that is gone the answer is always true.
    pub fn first_time(&mut self, uid: &str, what: &str) -> bool {
        let entry = self.pods.find(uid).and_then(|slot| self.pods.get_mut(slot));
        entry.is_none_or(|entry| entry.memory.get_or_insert_with(Box::<Memory>::default).emitted.emit(what))
    }

    /// The pod's resource version, and the message of its `lastcall/Reported`.
    pub fn report_mark(&self, uid: &str) -> Option<(String, String)> {
        let pod = self.pods.unpack(self.entry(uid)?)?;
        let message = pod.condition(ConditionKind::Reported).map(|mark| mark.message.to_string());
        Some((pod.meta.resource_version.into_owned(), message.unwrap_or_default()))
    }

    /// The pod is ended another way if it may be, and its deadline is tried again if not.
    pub fn note_refused_deadline(&mut self, uid: &str, now: Time) {
        self.note_setback(uid, |it| it.deadline_refused_until = Some(now + DEADLINE_RETRY_PERIOD));
    }

    /// The pod then counts as one that lastcall is not about to end.
    pub fn note_no_gate(&mut self, uid: &str) {
        self.note_setback(uid, |it| it.no_gate = true);
    }

    fn note_setback(&mut self, uid: &str, note: impl FnOnce(&mut Setbacks)) {
        if let Some(entry) = self.pods.find(uid).and_then(|slot| self.pods.get_mut(slot)) {
            note(entry.memory.get_or_insert_default().setbacks.get_or_insert_default());
        }
    }

    pub fn census(&self) -> &Census {
        &self.indexes.census
    }

    /// Since when the longest-waiting pod has been due for a write.
    pub fn oldest_overdue(&self) -> Option<Time> {
        self.indexes.overdue.first().map(|(since, _)| *since)
    }
}
