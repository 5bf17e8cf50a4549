//! The incidents of one workload, and which of them a sighting belongs to.

use std::time::Duration;

use foldhash::HashSet;

use super::alert::{Alert, News};
use super::incident::{Ending, Incident, Outcome};
use super::ledger::LedgerSettings;
use super::live::{Counted, LiveIncident, MEMORY, Moment};
use super::sighting::{Conclusion, Finished, Note, Sighting, World, is_same};
use super::stored::Stored;
use crate::fingerprint;
use crate::plan::FADING;
use crate::time::{Time, earliest};

/// A pod that has the finding this soon after one was ended is its replacement. A Job backs off for up to 6 minutes.
const REPLACED_WITHIN: Duration = Duration::from_secs(600);
/// An open incident is written again after a tenth of its age, within these.
const RENEWALS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(900));
const WHILE_AN_ALERT_STANDS: Duration = Duration::from_secs(5);
/// Of those that have closed. A schedule can have a run every minute.
const MAX_CLOSED: usize = 32;

#[derive(Debug, Default)]
pub struct Case {
    namespace: String,
    /// Oldest first.
    pub(super) tracks: Vec<Track>,
    counted: Counted,
    pub(super) notes: Vec<Note>,
    /// The name of the incident that the webhooks have heard of, and not yet of its end.
    alerted: Option<String>,
    /// When something last changed.
    pub(super) changed: Time,
    /// Since when nobody has been watching, if that is so.
    pub(super) blind_since: Option<Time>,
}

/// An incident, and how far the world has been told of it.
#[derive(Debug, Default)]
pub(super) struct Track {
    pub live: LiveIncident,
    /// What was last handed over to be written, and when.
    offered: (u64, Time),
    pub is_queued: bool,
    pub tries: u8,
    is_announced: bool,
}

/// Why an incident is to be written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WriteReason {
    News,
    Renewal,
}

impl Track {
    fn incident(&self) -> &Incident {
        &self.live.incident
    }

    /// What is worth a write by itself.
    fn gist(&self) -> u64 {
        let it = self.incident();
        let verdict = it.verdict.as_ref().map(|it| (&it.pod, it.by_lastcall));
        let times = [it.until, it.stuck_at].map(|time| time.map(Time::millis));
        let held: Vec<_> = it.usage.iter().flat_map(|it| it.holding.values()).map(|it| it.to_bits()).collect();
        fingerprint((it.ending, times, verdict, it.outcome, it.pod_count, &it.culprits, it.dry_run, held))
    }

    fn next_renewal(&self) -> Option<Time> {
        let (it, (_, offered)) = (self.incident(), self.offered);
        it.is_open().then(|| offered + (offered.since(it.since) / 10).clamp(RENEWALS.0, RENEWALS.1))
    }

    pub fn take_change(&mut self, now: Time) -> Option<WriteReason> {
        let change = match self.gist() {
            gist if gist != self.offered.0 => WriteReason::News,
            _ => self.next_renewal().filter(|at| *at <= now).map(|_| WriteReason::Renewal)?,
        };
        self.offered = (self.gist(), now);
        Some(change)
    }

    /// A replacement that fares no better, or a finding that has only flapped.
    fn is_resumed_by(&self, sighting: &Sighting, now: Time) -> bool {
        let it = self.incident();
        let is_alike = it.finding == sighting.finding || sighting.is_a_streak;
        is_alike
            && is_same(&it.run, &sighting.workload.run())
            && it.until.is_none_or(|until| match it.real_ending() {
                Ending::Recovered => sighting.since < until && now <= it.over_by.unwrap_or(until) + FADING,
                _ => sighting.since <= it.over_by.unwrap_or(until) + REPLACED_WITHIN,
            })
    }
}

impl Case {
    pub(super) fn new(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    /// Those that a leader would open for one workload, if it began `now`.
    pub fn first_look(sightings: &[Sighting], world: &impl World, now: Time) -> Vec<Stored> {
        let mut case = Self::new(sightings.first().map_or("", |it| &it.workload.namespace));
        case.review(sightings, world, &LedgerSettings::default(), now, &mut Vec::new());
        case.tracks.iter().map(|track| case.stored(track)).collect()
    }

    pub(super) fn stored(&self, Track { live, .. }: &Track) -> Stored {
        let (namespace, name) = (self.namespace.clone(), live.name.clone());
        Stored { namespace, name, spec: live.incident.clone(), ..Stored::default() }
    }

    /// It takes the place of one for the same episode that could not be written.
    pub(super) fn adopt(&mut self, name: String, incident: Incident, settings: &LedgerSettings) {
        let is_it = |it: &Incident| it.finding == incident.finding && is_same(&it.run, &incident.run);
        self.tracks.retain(|it| it.live.name != name && !(it.incident().is_open() && is_it(it.incident())));
        let (is_open, seen_at) = (incident.is_open(), incident.seen_at);
        let was_told = incident.stuck_at.is_some() && incident.verdict.as_ref().is_none_or(|it| !it.dry_run);
        if is_open && was_told && !incident.dry_run {
            self.alerted = Some(name.clone());
        }
        let mut track = Track { live: LiveIncident::adopt(name, incident, &mut self.counted), ..Track::default() };
        (track.offered, track.is_announced) = ((track.gist(), seen_at), !is_open);
        if is_open {
            track.live.incident.dry_run = settings.dry_run;
            self.blind_since = earliest(self.blind_since, Some(seen_at));
        }
        self.tracks.insert(self.tracks.partition_point(|it| it.incident().since <= track.incident().since), track);
    }

    /// The UIDs of the pods in its open incidents.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.tracks.iter().flat_map(|it| it.live.present())
    }

    /// The same of the owners that have a finding.
    pub fn stalled(&self) -> impl Iterator<Item = &str> {
        self.tracks
            .iter()
            .map(Track::incident)
            .filter(|it| it.is_open())
            .filter_map(|it| Some(&*it.stalled.as_ref()?.uid))
    }

    /// `sightings` is all that is wrong with the workload `now`.
    pub(super) fn review(
        &mut self,
        sightings: &[Sighting],
        world: &impl World,
        settings: &LedgerSettings,
        now: Time,
        alerts: &mut Vec<Alert>,
    ) {
        let (now, gap) = (now.floor(), self.blind_since.take());
        let at = Moment { now, changed: gap.unwrap_or(self.changed).floor().min(now), is_after_a_gap: gap.is_some() };
        let mut conclusions = Vec::new();
        for note in std::mem::take(&mut self.notes) {
            match note {
                Note::Finished(finished) => self.finish(&finished, settings, now),
                Note::Conclusion(conclusion) => conclusions.push(*conclusion),
            }
        }
        let mut sighted: Vec<(usize, HashSet<&str>)> = Vec::new();
        for sighting in sightings {
            let place = self.place_for(sighting, settings, now);
            self.tracks[place].live.see(sighting, now, &mut self.counted);
            let pods = sighting.holders.iter().map(|it| &*it.uid);
            match sighted.iter_mut().find(|(it, _)| *it == place) {
                Some((_, known)) => known.extend(pods),
                None => sighted.push((place, pods.collect())),
            }
        }
        for (place, Track { live, .. }) in self.tracks.iter_mut().enumerate() {
            let pods = sighted.iter().find(|(it, _)| *it == place).map(|(_, pods)| pods);
            let was_open = live.incident.is_open();
            live.settle(pods, world, at, &mut self.counted);
            let it = &mut live.incident;
            let concluded = conclusions.iter().find(|its| is_same(&its.run, &it.run));
            it.outcome = it.outcome.or(concluded.map(|it| Outcome::of(it.ending.succeeded)));
            it.outcome = it.outcome.or_else(|| world.outcome(&it.run));
            // With nobody watching, it may have recovered and done its work first.
            let was_deleted = was_open && it.real_ending() == Ending::Deleted && it.over_by.is_none();
            it.outcome = it.outcome.or((was_deleted && world.is_gone(&it.run)).then_some(Outcome::Deleted));
        }
        self.alert(conclusions, world, now, alerts);
    }

    fn finish(&mut self, Finished { sighting, verdict }: &Finished, settings: &LedgerSettings, now: Time) {
        let mut places: Vec<_> =
            (0..self.tracks.len()).filter(|place| self.tracks[*place].live.has(sighting, verdict.at)).collect();
        // Work that lastcall has helped to its success in time was never in trouble.
        if places.is_empty() && (verdict.dry_run || !verdict.succeeded) {
            places.push(self.place_for(sighting, settings, now));
        }
        for place in places {
            self.tracks[place].live.finish(sighting, verdict, now, &mut self.counted);
        }
    }

    fn place_for(&mut self, sighting: &Sighting, settings: &LedgerSettings, now: Time) -> usize {
        let (tracks, run) = (&mut self.tracks, sighting.workload.run());
        let is_open_streak = |it: &Incident| it.is_open() && it.stalled.is_some() && sighting.stuck_at.is_none();
        let known = (tracks.iter().rposition(|it| it.is_resumed_by(sighting, now)))
            .or_else(|| tracks.iter().rposition(|it| sighting.is_a_streak && it.incident().is_open()))
            .or_else(|| {
                tracks.iter().rposition(|it| is_open_streak(it.incident()) && is_same(&it.incident().run, &run))
            });
        if let Some(place) = known {
            let track = &mut tracks[place];
            let was_called_off = !track.incident().is_open() && track.is_announced && self.alerted.is_none();
            if was_called_off && sighting.stuck_at.is_some() {
                (track.is_announced, track.live.incident.stuck_at) = (false, Some(now));
            }
            return place;
        }
        // A crash loop dates itself from the pod's start, even if it has been over in between.
        let earlier = tracks.iter().map(Track::incident).filter(|it| it.finding == sighting.finding && it.run == run);
        let since = earlier.filter_map(|it| it.until).fold(sighting.since.floor(), Time::max).min(now);
        let (installation, dry_run) = (settings.installation.clone(), settings.dry_run);
        let digest = fingerprint((&installation, dry_run, &run.kind, &run.uid, &sighting.finding, since.millis()));
        let incident = Incident {
            workload: sighting.workload.top(),
            finding: sighting.finding.clone(),
            message: sighting.message.clone(),
            hint: sighting.hint.clone(),
            since,
            seen_at: since,
            installation,
            dry_run,
            run,
            ..Incident::default()
        };
        let mut track = Track::default();
        (track.live.name, track.live.incident) = (name_for(&incident.run.name, digest), incident);
        tracks.push(track);
        tracks.len() - 1
    }

    fn alert(&mut self, conclusions: Vec<Conclusion>, world: &impl World, now: Time, alerts: &mut Vec<Alert>) {
        let is_stuck = |it: &Track| it.incident().is_open() && it.incident().stuck_at.is_some() && !it.live.dry_run;
        let told = self.tracks.iter().find(|it| Some(&it.live.name) == self.alerted.as_ref());
        if let Some(it) = told.map(Track::incident).filter(|_| !self.tracks.iter().any(is_stuck)) {
            let is_concluded = conclusions.iter().any(|its| is_same(&its.run, &it.run));
            let about = |news| Alert { is_new: true, ..Alert::about(news, &self.namespace, it, it.seen_at) };
            let had_ended = matches!(it.outcome, Some(Outcome::Succeeded | Outcome::Failed)) && !is_concluded;
            let alert = if it.real_ending() == Ending::Recovered || had_ended {
                Some(about(News::Recovered))
            } else if is_concluded {
                None
            } else if world.is_gone(&it.run) {
                let when = if it.over_by.is_some() { "no leader was watching. It had been" } else { "it was" };
                let message = format!("It was deleted while {when} stuck. {}", it.message);
                Some(Alert { reason: Some("Deleted".into()), message, ..about(News::Failed) })
            } else {
                world.is_at_work(&it.run).then(|| Alert { at: now, ..about(News::Recovered) })
            };
            self.alerted.take_if(|_| alert.is_some());
            alerts.extend(alert);
        }
        for conclusion in conclusions {
            let its = |it: &&Track| is_same(&it.incident().run, &conclusion.run);
            let tracks = self.tracks.iter().filter(its);
            self.alerted.take_if(|name| tracks.clone().any(|it| it.live.name == *name));
            let latest = self.tracks.iter().rfind(its).map(Track::incident);
            alerts.extend((!conclusion.dry_run).then(|| Alert::of(conclusion, latest)));
        }
        for track in self.tracks.iter_mut().filter(|it| is_stuck(it) && !it.is_announced) {
            let LiveIncident { name, incident, is_adopted, .. } = &track.live;
            track.is_announced = true;
            if self.alerted.get_or_insert_with(|| name.clone()) == name {
                let alert = Alert::about(News::Stuck, &self.namespace, incident, incident.stuck_at.unwrap_or(now));
                alerts.push(Alert { is_new: !is_adopted, ..alert });
            }
        }
    }

    /// Forgets what can no longer matter. Returns when to look again if nothing changes, or none if it is empty.
    pub(super) fn tidy(&mut self, now: Time) -> Option<Time> {
        let mut excess = self.tracks.iter().filter(|it| !it.incident().is_open()).count().saturating_sub(MAX_CLOSED);
        self.tracks.retain(|it| {
            let is_idle = !it.is_queued && !it.incident().is_open();
            let goes = is_idle && (excess > 0 || now >= it.incident().seen_at + MEMORY);
            excess -= usize::from(goes && excess > 0);
            !goes
        });
        self.alerted.take_if(|name| self.tracks.iter().all(|it| it.live.name != *name));
        self.counted.retain(|_, up_to| now < *up_to + MEMORY);
        let next = |it: &Track| {
            let forgotten = (it.incident().seen_at + MEMORY).max(now + RENEWALS.0);
            let awaits_word = !it.incident().is_open() && self.alerted.as_ref() == Some(&it.live.name);
            let times = [it.next_renewal(), it.live.next_closing(), awaits_word.then(|| now + WHILE_AN_ALERT_STANDS)];
            times.into_iter().flatten().fold(forgotten, Time::min)
        };
        self.tracks.iter().map(next).min()
    }
}

/// Any name that an owner can have becomes one that an object can have.
fn name_for(run: &str, digest: u64) -> String {
    let is_allowed = |c: &char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let plain: String = run.chars().take(50).map(|c| Some(c).filter(is_allowed).unwrap_or('-')).collect();
    format!("{}-{:010x}", plain.trim_matches('-'), digest >> 24).trim_start_matches('-').into()
}
