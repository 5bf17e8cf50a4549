//! What has become of the pods and the owners of an incident.

use super::notes::final_verdict;
use super::sightings::{holder, present_holder};
use crate::api::meta::OwnerRef;
use crate::api::pod::{Container, Phase, Pod, State};
use crate::history::{Fate, Holder, Outcome, World};
use crate::plan::observed;
use crate::policy::FindingKind;
use crate::rules::{self, Facts, Judgement, Reason};
use crate::store::{Slot, Store, key};
use crate::time::Time;
use crate::workload::Engine;

/// If none of so many is at work, the others are not asked.
const MOST_PODS: usize = 200;

pub(super) struct StoreView<'s> {
    pub store: &'s Store,
    pub now: Time,
}

fn fate(pod: &Pod, facts: &Facts, judgement: &Judgement, finding: &str, seen_at: Time) -> Fate {
    let (cause, is_it) = (&judgement.cause, |it: &rules::findings::Finding| it.kind.name() == finding);
    // A rule needs no finding to fail a pod, and its incident is then named for it.
    let is_due = judgement.final_cause().reason.as_ref().map(Reason::name) == Some(finding) && judgement.hold.is_none();
    let outlasts_the_pod =
        matches!(FindingKind::built_in(finding), Some(FindingKind::Terminating | FindingKind::Finalizer));
    if let Some(record) = cause.record.as_ref().filter(|_| !outlasts_the_pod) {
        Fate::Ended(Some(final_verdict(&judgement.verdict(pod, facts), record.at)))
    } else if judgement.findings().any(is_it) || is_due {
        Fate::Same
    } else if pod.phase == Phase::Succeeded && pod.meta.deletion_grace().is_zero() {
        Fate::Recovered { at: first_start(pod, seen_at), may_return: false }
    } else if pod.phase == Phase::Failed && pod.meta.deletion_grace().is_zero() {
        Fate::Ended(pod.last_change().map(|at| final_verdict(&judgement.verdict(pod, facts), at.max(seen_at))))
    } else if pod.meta.deletion.is_some() {
        Fate::Deleted(pod.meta.deletion_asked().filter(|_| !outlasts_the_pod))
    } else {
        let has_restarted = pod.containers.iter().any(|it| it.status.restarts > 0);
        let goes_round =
            |it: &FindingKind| matches!(it, FindingKind::CrashLoop | FindingKind::SidecarDown | FindingKind::Start);
        let may_return = has_restarted && FindingKind::built_in(finding).is_none_or(goes_round);
        Fate::Recovered { at: first_start(pod, seen_at).filter(|_| is_before_start(finding)), may_return }
    }
}

fn is_before_start(finding: &str) -> bool {
    FindingKind::built_in(finding).is_some_and(FindingKind::is_before_start)
}

/// Of a container that runs, from `after` on.
fn first_start(pod: &Pod, after: Time) -> Option<Time> {
    let start = |it: &Container| if let State::Running { since } = it.status.state { since } else { None };
    pod.containers.iter().filter_map(start).filter(|at| *at >= after).min()
}

impl StoreView<'_> {
    fn pods_of(&self, run: &OwnerRef) -> Vec<Slot> {
        let Some(key) = key(&run.uid) else { return Vec::new() };
        match self.store.owners.get(key) {
            Some(kept) => self.store.pods_under(key, &kept.owner),
            None => self.store.gangs.members(key).chain(self.store.pods.find(&run.uid)).collect(),
        }
    }
}

impl World for StoreView<'_> {
    fn pod(&self, uid: &str, finding: &str, seen_at: Time) -> (Fate, Option<Holder>) {
        let read = |pod: &Pod, facts: &Facts, judgement: &Judgement| match fate(pod, facts, judgement, finding, seen_at)
        {
            Fate::Same => (Fate::Same, Some(present_holder(pod, seen_at))),
            _ if finding == FindingKind::Finalizer.name() => (Fate::Deleted(None), None),
            fate => (fate, Some(holder(pod, seen_at))),
        };
        let entry = self.store.entry(uid).filter(|entry| entry.outcome.is_some());
        entry.and_then(|entry| self.store.judged(entry, self.now, read)).unwrap_or((Fate::Deleted(None), None))
    }

    fn owner(&self, owner: &OwnerRef) -> Fate {
        let kept = key(&owner.uid).and_then(|key| Some((key, self.store.owners.get(key)?)));
        let stall = kept.and_then(|(key, kept)| self.store.stall_of(key, kept, self.now));
        let (deleted, ended) = kept.map_or((None, None), |(_, kept)| {
            (kept.owner.deletion.as_ref().map(|it| it.0), kept.owner.terms().end.as_ref().and_then(|it| it.since))
        });
        match self.outcome(owner) {
            _ if stall.is_some_and(|(found, _)| found.since <= self.now) => Fate::Same,
            _ if deleted.is_some() || self.is_gone(owner) => Fate::Deleted(deleted),
            Some(Outcome::Failed) => Fate::Ended(None),
            _ => Fate::Recovered { at: ended, may_return: false },
        }
    }

    fn outcome(&self, run: &OwnerRef) -> Option<Outcome> {
        let succeeded = match self.store.entry(&run.uid) {
            Some(entry) => self.store.judged(entry, self.now, observed::ending)??.succeeded,
            None => self.store.owners.has_succeeded(key(&run.uid)?)?,
        };
        Some(Outcome::of(succeeded))
    }

    fn is_gone(&self, run: &OwnerRef) -> bool {
        let Some(key) = key(&run.uid) else { return false };
        match Engine::of(&run.api_version, &run.kind) {
            Some(engine) if self.store.owners.is_watched(engine) => !self.store.owners.exists(key),
            _ => self.pods_of(run).is_empty(),
        }
    }

    fn is_at_work(&self, run: &OwnerRef) -> bool {
        let is_well = |pod: &Pod, _: &Facts, judgement: &Judgement| {
            pod.phase == Phase::Running && judgement.finding.is_none() && !judgement.cause.outcome().is_final()
        };
        let entries = self.pods_of(run).into_iter().filter_map(|slot| self.store.pods.get(slot));
        let mut running = entries.filter(|entry| entry.member.phase == Phase::Running).take(MOST_PODS);
        running.any(|entry| self.store.judged(entry, self.now, is_well) == Some(true))
    }
}
