//! Has a controller tell of the owners that are stuck with no pod to show for it.

use std::time::Duration;

use foldhash::HashMap;

use super::indexes::Key;
use super::lineage::MAX_DEPTH;
use super::{Store, key};
use crate::agenda::Agenda;
use crate::plan::{Closing, EpisodeId, Episodes, Mode, Stalled, WorkItem};
use crate::policy::{FindingKind, Place};
use crate::rules::findings::Found;
use crate::time::{Time, earliest};
use crate::workload::{Gang, Owner};

/// After a change, so that a burst of them costs one review. A large owner waits longer.
const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_FOR_EACH_POD: Duration = Duration::from_millis(1);
/// A finding can go with the time alone, as when an attempt outlives those before it.
const WHILE_IT_LASTS: Duration = Duration::from_secs(30);
/// How long one has to be seen. A `CronJob` that has just been resumed is long overdue, for a moment.
const WATCHED_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Stalls {
    reviews: Agenda<Key>,
    /// Most owners have none.
    memories: HashMap<Key, StallMemory>,
}

#[derive(Default)]
struct StallMemory {
    first_seen: Option<(FindingKind, Time)>,
    episodes: Episodes,
    /// The opening of the latest.
    told: Option<Box<Stalled>>,
}

impl Stalls {
    pub fn next_review(&self) -> Option<Time> {
        self.reviews.next()
    }

    pub fn open(&self) -> impl Iterator<Item = &Stalled> {
        self.memories.values().filter_map(StallMemory::open)
    }

    pub fn episode_of(&self, owner: Key) -> Option<&EpisodeId> {
        self.memories.get(&owner)?.episodes.present().next().map(|(episode, _)| episode)
    }

    /// The UIDs of those that are stuck.
    pub fn owners(&self) -> impl Iterator<Item = String> {
        self.open().map(|stalled| stalled.owner.uid.to_string())
    }

    pub fn told_of(&self, uid: &str) -> Option<WorkItem> {
        let memory = self.memories.get(&key(uid).filter(|_| !self.memories.is_empty())?)?;
        memory.open().map(|stalled| WorkItem::Stalled(Box::new(stalled.clone())))
    }
}

impl StallMemory {
    fn open(&self) -> Option<&Stalled> {
        self.episodes.present().next().and(self.told.as_deref())
    }

    /// When the finding has been watched for long enough to be told of.
    fn due(&mut self, found: Option<&Found>, now: Time) -> Option<Time> {
        let before = self.first_seen.take();
        let found = found.filter(|found| found.since <= now)?;
        let seen = before.filter(|(kind, _)| *kind == found.kind).map_or(now, |(_, seen)| seen);
        self.first_seen = Some((found.kind.clone(), seen));
        let stuck_at = found.stuck_at?;
        let is_open = self.episodes.present().any(|(episode, _)| episode.finding == found.kind);
        Some(if is_open { now } else { stuck_at.max(seen + stuck_at.since(found.since).min(WATCHED_FOR)) })
    }
}

impl Store {
    /// Something has changed that it, or one above it, may go by.
    pub(super) fn review_lineage(&mut self, first: Key, now: Time) {
        let mut next = Some(first).filter(|_| matches!(self.mode, Mode::Controller(_)));
        for _ in 0..MAX_DEPTH {
            let Some(key) = next else { return };
            let owner = self.owners.get(key).map(|kept| &kept.owner);
            next = owner.and_then(|owner| Some(self.owners.parent(owner)?.0));
            if self.stalls.memories.contains_key(&key) || owner.is_some_and(|it| self.may_be_told_of(it)) {
                let pods = self.gangs.get(key).map_or(0, Gang::size);
                self.stalls.reviews.add(key, now + PAUSE + PAUSE_FOR_EACH_POD * pods);
            }
        }
    }

    fn may_be_told_of(&self, owner: &Owner) -> bool {
        (!owner.behaviour.is_finished() || owner.deletion.is_some()) && self.is_opted_in_by_template(owner)
    }

    /// By the profile of its pod template.
    pub(super) fn is_in_a_dry_run(&self, owner: &Owner) -> bool {
        let pod = owner.blank_pod();
        let place = Place::of(&pod.meta, self.namespaces.labels(&owner.namespace));
        self.policy.settings(&place).dry_run
    }

    /// For a change of the policy, or of one namespace's labels.
    pub(super) fn review_owners(&mut self, namespace: Option<&str>) {
        let all = self.owners.iter().filter(|(_, kept)| namespace.is_none_or(|it| *kept.owner.namespace == *it));
        for key in all.map(|(key, _)| key).collect::<Vec<_>>() {
            self.review_lineage(key, Time::default());
        }
    }

    pub(super) fn find_stalls(&mut self, now: Time, limit: usize, work: &mut Vec<WorkItem>) {
        for _ in 0..limit {
            let Some(key) = self.stalls.reviews.due(now) else { return };
            self.stalls.reviews.remove(key);
            let next =
                if self.is_behind() { Some(now + WHILE_IT_LASTS / 10) } else { self.review_owner(key, now, work) };
            next.inspect(|at| self.stalls.reviews.add(key, *at));
        }
    }

    /// Returns when to look again if nothing changes.
    fn review_owner(&mut self, key: Key, now: Time, work: &mut Vec<WorkItem>) -> Option<Time> {
        let mut memory = self.stalls.memories.remove(&key).unwrap_or_default();
        let kept = self.owners.get(key).filter(|kept| self.may_be_told_of(&kept.owner));
        let (stall, is_open) = (kept.and_then(|kept| self.stall_of(key, kept, now)), memory.open().is_some());
        let again =
            stall.as_ref().map(|(found, _)| if found.since <= now { now + WHILE_IT_LASTS } else { found.since });
        let found = stall.filter(|(_, is_in_doubt)| is_open || !is_in_doubt).map(|(found, _)| found);
        let due = memory.due(found.as_ref(), now);
        let stuck = found.filter(|_| due.is_some_and(|due| due <= now));

        let id = stuck
            .as_ref()
            .map(|found| (EpisodeId { finding: found.kind.clone(), since: found.since }, found.held.clone()));
        let closed = if kept.is_some() {
            memory.episodes.update(id.into_iter().collect(), now)
        } else {
            memory.episodes.close_all(now)
        };
        let uid = memory.told.as_ref().map(|told| told.owner.uid.to_string()).unwrap_or_default();
        let closings =
            closed.into_iter().map(|(episode, until)| Closing { uid: uid.clone(), owner: None, episode, until });
        work.extend(closings.map(WorkItem::Closing));

        let present = memory.episodes.present().next().map(|(episode, _)| episode.clone());
        let dry_run = present.is_some() && kept.is_some_and(|kept| self.is_in_a_dry_run(&kept.owner));
        let is_news =
            |it: &EpisodeId| memory.told.as_ref().is_none_or(|told| told.episode != *it || told.dry_run && !dry_run);
        let opened = present.filter(is_news);
        if let (Some(episode), Some(found), Some(kept), Mode::Controller(installation)) =
            (opened, stuck, kept, &self.mode)
        {
            let owner = &kept.owner;
            let receivers =
                installation.receivers.iter().filter(|it| it.stuck && !it.workloads && it.covers(&owner.namespace));
            let stalled = Box::new(Stalled {
                namespace: owner.namespace.to_string(),
                owner: owner.reference(),
                top: self.owners.top(owner).cloned(),
                episode,
                found,
                seen_at: now,
                dry_run,
                receivers: receivers.map(|it| it.fingerprint.clone()).collect(),
            });
            work.push(WorkItem::Stalled(memory.told.insert(stalled).clone()));
        }
        if self.follows_workloads() && (is_open || memory.open().is_some()) {
            self.history.owner_has_changed(key, memory.open().is_some());
        }
        let next = earliest(earliest(again, due.filter(|due| now < *due)), memory.episodes.next_closing());
        if memory.first_seen.is_some() || !memory.episodes.is_empty() {
            self.stalls.memories.insert(key, memory);
        }
        next
    }
}
