//! One incident while it may still change: who is in it, and what they have held.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::incident::{Amounts, Ending, FinalVerdict, Incident, PodName, Usage, add};
use super::sighting::{Fate, Holder, Sighting, World, is_same};
use crate::api::resources::is_a_gpu;
use crate::plan::FADING;
use crate::time::{Time, earliest};

const MAX_PODS: usize = 50;
const MAX_OWNERS: usize = 16;
/// The rest count as one.
const MAX_NODES: usize = 64;
const MAX_RESOURCES: usize = 16;
/// A pod that has left is forgotten after this.
pub(super) const MEMORY: Duration = Duration::from_secs(2 * 3600);

/// By a pod's UID, up to when it has been counted. The incidents of a workload share it, so no second counts twice.
pub(super) type Counted = HashMap<String, Time>;

/// When a review takes place, in whole seconds.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub now: Time,
    /// When what it finds has come about, as near as is known.
    pub changed: Time,
    /// Nobody was watching from `changed` on.
    pub is_after_a_gap: bool,
}

#[derive(Debug, Default)]
pub(super) struct LiveIncident {
    pub name: String,
    pub incident: Incident,
    pub dry_run: bool,
    /// An earlier leader opened it.
    pub is_adopted: bool,
    members: BTreeMap<String, Participant>,
    /// Up to when an earlier leader has counted the pods that the incident has no room to name.
    counted_unnamed: Option<Time>,
    /// The same as a member's, for an owner that has the finding.
    fading: Option<Time>,
    /// How those fared that left last.
    parting: Option<Parting>,
}

#[derive(Debug)]
struct Participant {
    holder: Holder,
    state: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Presence {
    There,
    /// Each with when its finding went.
    Fading(Time),
    Left(Time),
}

#[derive(Clone, Copy, Debug)]
struct Parting {
    ending: Ending,
    at: Time,
    /// The time of the review that found it.
    found: Time,
    is_a_guess: bool,
}

impl LiveIncident {
    pub fn adopt(name: String, incident: Incident, counted: &mut Counted) -> Self {
        let state = incident.until.map_or(Presence::There, Presence::Left);
        let member = |PodName { name, uid }: &PodName| {
            counted.entry(uid.clone()).and_modify(|it| *it = incident.seen_at.max(*it)).or_insert(incident.seen_at);
            let holder = Holder { name: name.clone(), uid: uid.clone(), since: incident.since, ..Holder::default() };
            (uid.clone(), Participant { holder, state })
        };
        let members = incident.pods.iter().take(MAX_PODS).map(member).collect();
        let counted_unnamed = (incident.pod_count as usize > incident.pods.len()).then_some(incident.seen_at);
        Self { name, incident, is_adopted: true, members, counted_unnamed, ..Self::default() }
    }

    /// The UIDs of the pods that have not left it.
    pub fn present(&self) -> impl Iterator<Item = &str> {
        self.members.iter().filter(|(_, it)| !matches!(it.state, Presence::Left(_))).map(|(uid, _)| &**uid)
    }

    /// Whether the pod is in it, or was when it was ended `at`.
    pub fn has(&self, sighting: &Sighting, at: Time) -> bool {
        let Incident { since, seen_at, run, .. } = &self.incident;
        let covers = (*since..=*seen_at).contains(&at);
        sighting.holders.iter().any(|holder| match self.members.get(&holder.uid) {
            Some(member) => covers || !matches!(member.state, Presence::Left(_)),
            None => covers && self.counted_unnamed >= Some(at) && is_same(run, &sighting.workload.run()),
        })
    }

    /// Takes in that it has gone on up to `now`.
    pub fn see(&mut self, sighting: &Sighting, now: Time, counted: &mut Counted) {
        let it = &mut self.incident;
        if it.finding == sighting.finding && !sighting.message.is_empty() {
            (it.message, it.hint) = (sighting.message.clone(), sighting.hint.clone());
        }
        it.stuck_at = it.stuck_at.or(sighting.stuck_at.map(Time::floor));
        it.stalled.clone_from(&sighting.stalled);
        (self.dry_run, self.fading) = (sighting.dry_run, None);
        self.go_on(now);
        self.join(sighting, now, counted);
    }

    /// Takes in that lastcall has ended the sighting's pod, or would have.
    pub fn finish(&mut self, sighting: &Sighting, verdict: &FinalVerdict, now: Time, counted: &mut Counted) {
        let has_left = |it: &Holder| self.members.get(&it.uid).is_some_and(|it| matches!(it.state, Presence::Left(_)));
        let is_known = verdict.at <= self.incident.seen_at && self.incident.verdict.is_some();
        if is_known && !self.incident.is_open() && (self.is_adopted || sighting.holders.iter().all(has_left)) {
            return;
        }
        self.dry_run = sighting.dry_run;
        self.go_on(verdict.at);
        self.join(sighting, verdict.at, counted);
        if verdict.dry_run {
            self.incident.verdict.get_or_insert_with(|| verdict.clone());
            self.incident.ending = Ending::WouldEnd;
            return;
        }
        for holder in &sighting.holders {
            let moment = Moment { now, changed: verdict.at, is_after_a_gap: false };
            self.part(&holder.uid, Fate::Ended(Some(verdict.clone())), moment, counted);
        }
    }

    fn go_on(&mut self, to: Time) {
        let it = &mut self.incident;
        (it.until, it.over_by, it.afterwards, it.seen_at) = (None, None, None, to.max(it.seen_at));
        it.ending = if it.verdict.as_ref().is_some_and(|it| it.dry_run) { Ending::WouldEnd } else { Ending::Open };
    }

    fn join(&mut self, Sighting { workload, holders, culprits, .. }: &Sighting, to: Time, counted: &mut Counted) {
        let it = &mut self.incident;
        if !culprits.is_empty() {
            it.culprits = culprits.iter().take(MAX_PODS).cloned().collect();
        }
        it.labels.extend(workload.labels.clone());
        match &workload.pod_labels {
            Some(labels) if it.pod_count == 0 => it.pod_labels.clone_from(labels),
            Some(labels) => it.pod_labels.retain(|key, value| labels.get(key) == Some(value)),
            None => {}
        }
        for owner in &workload.lineage {
            if [&it.workload, &it.run].into_iter().chain(&it.owners).all(|known| !is_same(known, owner)) {
                it.owners.insert(0, owner.clone());
                it.owners.truncate(MAX_OWNERS);
            }
        }
        for holder in holders {
            let it = &mut self.incident;
            let holder = Holder { since: holder.since.floor(), ..holder.clone() };
            let uid = holder.uid.clone();
            if !self.members.contains_key(&uid) && self.counted_unnamed.is_none_or(|up_to| holder.since > up_to) {
                it.pod_count += 1;
                let pod = PodName { name: holder.name.clone(), uid: uid.clone() };
                it.pods.extend((it.pods.len() < MAX_PODS).then_some(pod));
            }
            self.members.insert(uid.clone(), Participant { holder, state: Presence::There });
            self.count(&uid, to, counted);
        }
    }

    fn count(&mut self, uid: &str, to: Time, counted: &mut Counted) {
        let Some(Participant { holder, .. }) = self.members.get(uid).filter(|it| !it.holder.held.is_empty()) else {
            return;
        };
        let before = counted.get(uid).copied().or(self.counted_unnamed).unwrap_or_default();
        let seconds = to.since(before.max(holder.since).max(self.incident.since)).as_secs_f64();
        add_some(&mut usage_on(&mut self.incident.usage, &holder.node).seconds, &holder.held, seconds);
        counted.insert(uid.into(), to.max(before));
    }

    /// Finds out what has become of those that were not `sighted`, and closes it if that is all of them.
    pub fn settle(&mut self, sighted: Option<&HashSet<&str>>, world: &impl World, at: Moment, counted: &mut Counted) {
        if !self.incident.is_open() {
            return;
        }
        let seen_at = self.incident.seen_at;
        let missing: Vec<_> =
            self.present().filter(|uid| sighted.is_none_or(|it| !it.contains(uid))).map(String::from).collect();
        for uid in missing {
            let (fate, holder) = world.pod(&uid, &self.incident.finding, seen_at);
            if let Some((member, holder)) = self.members.get_mut(&uid).zip(holder) {
                member.holder = Holder { since: member.holder.since, ..holder };
            }
            self.part(&uid, fate, at, counted);
        }
        let mut goes_on = sighted.is_some();
        if let Some(fate) = self.incident.stalled.as_ref().filter(|_| !goes_on).map(|owner| world.owner(owner)) {
            // It speaks for its pods, which come and go.
            self.parting = None;
            let state = self.fare(self.fading.map_or(Presence::There, Presence::Fading), fate, at);
            self.fading = if let Presence::Fading(went) = state { Some(went) } else { None };
            goes_on = !matches!(state, Presence::Left(_));
        }
        self.weigh();
        if !goes_on && self.present().next().is_none() {
            self.close(at);
        }
        self.members.retain(|_, it| !matches!(it.state, Presence::Left(left) if at.now > left + MEMORY));
    }

    fn part(&mut self, uid: &str, fate: Fate, at: Moment, counted: &mut Counted) {
        let Some(before) = self.members.get(uid).map(|it| it.state) else { return };
        let is_freed = matches!(&fate, Fate::Ended(Some(verdict)) if verdict.by_lastcall);
        let state = self.fare(before, fate, at);
        self.count(uid, if let Presence::Fading(to) | Presence::Left(to) = state { to } else { at.now }, counted);
        if let Some(member) = self.members.get_mut(uid) {
            member.state = state;
            if is_freed {
                add_some(&mut self.incident.freed, &member.holder.held, 1.0);
            }
        }
    }

    fn fare(&mut self, before: Presence, fate: Fate, at: Moment) -> Presence {
        let (ending, proven) = match &fate {
            Fate::Same => {
                self.incident.seen_at = at.now.max(self.incident.seen_at);
                return Presence::There;
            }
            // A watcher has seen when the finding went, which a container's start only follows.
            Fate::Recovered { at: started, .. } => (Ending::Recovered, started.filter(|_| at.is_after_a_gap)),
            Fate::Ended(verdict) => (Ending::Ended, verdict.as_ref().map(|it| it.at)),
            Fate::Deleted(deleted) => (Ending::Deleted, *deleted),
        };
        let went = match before {
            Presence::Fading(went) if ending == Ending::Recovered => went,
            _ => proven.unwrap_or(at.changed).floor().min(at.now).max(self.incident.since),
        };
        if matches!(fate, Fate::Recovered { may_return: true, .. }) && at.now < went + FADING {
            return Presence::Fading(went);
        }
        if let Fate::Ended(Some(verdict)) = fate {
            let stays = |old: &FinalVerdict| {
                !verdict.by_lastcall && (old.by_lastcall || old.dry_run) || !old.dry_run && old.at > verdict.at
            };
            if !self.incident.verdict.as_ref().is_some_and(stays) {
                self.incident.verdict = Some(verdict);
            }
        }
        let new = Parting { ending, at: went, found: at.now, is_a_guess: at.is_after_a_gap && proven.is_none() };
        self.parting = Some(match self.parting.filter(|old| old.found == at.now) {
            Some(old) if (old.ending, old.at) > (new.ending, new.at) => Parting { at: old.at.max(new.at), ..old },
            Some(old) => Parting { at: old.at.max(new.at), ..new },
            None => new,
        });
        Presence::Left(went)
    }

    /// Brings what is held up to date.
    fn weigh(&mut self) {
        let Self { members, incident: it, .. } = self;
        let latest = members.values().map(|it| it.holder.since).max().unwrap_or_default();
        let mut together = Amounts::new();
        it.usage.iter_mut().for_each(|it| it.holding.clear());
        for Participant { holder, state } in members.values().filter(|it| !it.holder.held.is_empty()) {
            if !matches!(state, Presence::Left(left) if *left <= latest && holder.since < latest) {
                add_some(&mut together, &holder.held, 1.0);
            }
            if *state == Presence::There {
                add_some(&mut usage_on(&mut it.usage, &holder.node).holding, &holder.held, 1.0);
            }
        }
        for (name, amount) in together {
            let most = it.held.entry(name).or_default();
            *most = amount.max(*most);
        }
        it.freed.iter_mut().for_each(|(name, amount)| *amount = amount.min(it.held.get(name).copied().unwrap_or(0.0)));
    }

    fn close(&mut self, at: Moment) {
        let unseen = Parting { ending: Ending::Deleted, at: at.changed, found: at.now, is_a_guess: at.is_after_a_gap };
        let (parting, it) = (self.parting.take().unwrap_or(unseen), &mut self.incident);
        it.seen_at = parting.at.max(it.seen_at).max(it.since);
        (it.until, it.over_by) = (Some(it.seen_at), parting.is_a_guess.then_some(at.now));
        if it.verdict.as_ref().is_some_and(|verdict| verdict.dry_run) {
            (it.ending, it.afterwards) = (Ending::WouldEnd, Some(parting.ending));
        } else {
            it.ending = parting.ending;
        }
    }

    /// When it may close if nothing changes.
    pub fn next_closing(&self) -> Option<Time> {
        let fading =
            self.members.values().filter_map(|it| if let Presence::Fading(at) = it.state { Some(at) } else { None });
        earliest(fading.min(), self.fading).map(|went| went + FADING)
    }
}

fn usage_on<'u>(usage: &'u mut Vec<Usage>, node: &str) -> &'u mut Usage {
    let is_known = |node: &str| usage.iter().position(|it| it.node == node);
    let node = if usage.len() + 1 < MAX_NODES || is_known(node).is_some() { node } else { "" };
    let place = is_known(node).unwrap_or(usage.len());
    usage.extend((place == usage.len()).then(|| Usage { node: node.into(), ..Usage::default() }));
    &mut usage[place]
}

/// A pod's author names its resources, so their number is bounded.
fn add_some(total: &mut Amounts, amounts: &Amounts, times: f64) {
    add(total, amounts, times);
    while total.len() > MAX_RESOURCES {
        let odd = total.keys().rfind(|it| !matches!(&***it, "cpu" | "memory") && !is_a_gpu(it));
        let Some(name) = odd.or_else(|| total.keys().next_back()).cloned() else { return };
        total.remove(&name);
    }
}
