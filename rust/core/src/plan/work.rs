//! What is handed to Python: one small type for each consumer.

use super::action::reads_unschedulable;
use super::{Action, Closed, EpisodeId, Installation, Mode, Plan, Stop, Trouble, Warning};
use crate::api::meta::OwnerRef;
use crate::api::meta::as_text;
use crate::api::pod::{ConditionKind, Pod};
use crate::policy::FindingKind;
use crate::rules::findings::Found;
use crate::rules::{Record, Verdict};
use crate::time::Time;
use crate::workload::{Engine, Gang, Nature, Tie, engine_of, gang_selector, gangs_of};

/// The API server's limit on all the annotations of an object.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

#[derive(Clone, Debug)]
pub enum WorkItem {
    Finish(Finish),
    Report(Report),
    Notice(Notice),
    Opening(Box<Opening>),
    Stalled(Box<Stalled>),
    Closing(Closing),
    Stop(Stop),
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodRef {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub owner: Option<OwnerRef>,
    /// That of its owner.
    pub engine: Option<&'static Engine>,
    /// The topmost of that one's owners, which is to hear of its trouble too.
    pub top: Option<OwnerRef>,
    /// The controller is to write and send nothing about it.
    pub dry_run: bool,
}

/// A write, for the actuator.
#[derive(Clone, Debug)]
pub struct Finish {
    pub pod: PodRef,
    pub action: Action,
    pub verdict: Verdict,
    /// The way that was tried first and is now given up: the name of its condition.
    pub instead_of: Option<&'static str>,
    /// A first phase on a live node, which may be written only behind the gate.
    pub needs_gate: bool,
    /// The pod still reads as waiting for a node.
    pub unschedulable: bool,
    /// The write is conditional on it.
    pub resource_version: String,
    pub due_since: Time,
    pub from_grace: bool,
    /// The limit that such a write counts against, in the pod's namespace.
    pub failures_a_minute: u64,
    pub unrecoverable: bool,
    /// Its Job is to be failed after it.
    pub fails_job: bool,
    pub recorded_at: Time,
    /// The IDs of its gangs and a label selector that covers them, if all their pods must be seen to be hung first.
    pub hung_with: Option<(Vec<String>, String)>,
    /// The finding that they must all have instead, if it is one from signals.
    pub idleness: Option<FindingKind>,
    /// Its own UID, or the ID of a gang that is one failure in all.
    pub counts_as: String,
    pub gang_size: u32,
    /// The key and value of the annotation that records the verdict.
    pub record: (&'static str, String),
}

/// A final verdict, or stuck work, for Events and webhooks.
#[derive(Clone, Debug)]
pub struct Report {
    pub pod: PodRef,
    pub verdict: Verdict,
    /// None for a verdict.
    pub episode: Option<String>,
    /// Its owner's owner.
    pub parent: Option<OwnerRef>,
    /// The pod was deleted because its owner is suspended.
    pub suspended: bool,
    pub labels: Vec<(String, String)>,
    pub deleted: bool,
    pub finished_by_lastcall: bool,
    /// When the verdict became final, as near as the status tells.
    pub ended_at: Time,
    /// When this store learnt of it.
    pub seen_at: Time,
    /// The fingerprints of the receivers to send it to.
    pub receivers: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Notice {
    pub pod: PodRef,
    pub warning: Warning,
    pub message: String,
    /// When what it warns of came about.
    pub at: Time,
}

/// It is handed over again whenever somebody else is to hear of it, and to a new leader.
#[derive(Clone, Debug)]
pub struct Opening {
    pub pod: PodRef,
    pub episode: EpisodeId,
    /// For an Event.
    pub note: Option<String>,
    pub insight: u8,
    /// For the webhooks.
    pub report: Option<Report>,
}

/// The opening of an episode that has no pod. It is handed over again to a new leader.
#[derive(Clone, Debug)]
pub struct Stalled {
    pub namespace: String,
    pub owner: OwnerRef,
    pub top: Option<OwnerRef>,
    pub episode: EpisodeId,
    pub found: Found,
    pub seen_at: Time,
    pub dry_run: bool,
    /// The fingerprints of the receivers to send it to.
    pub receivers: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Closing {
    /// Of the pod or the owner, and that one's own owner.
    pub uid: String,
    pub owner: Option<OwnerRef>,
    pub episode: EpisodeId,
    pub until: Time,
}

impl From<&Pod<'_>> for PodRef {
    fn from(pod @ Pod { meta, .. }: &Pod) -> Self {
        Self {
            namespace: meta.namespace.to_string(),
            name: meta.name.to_string(),
            uid: meta.uid.to_string(),
            owner: meta.owner.as_ref().map(Into::into),
            engine: engine_of(pod),
            top: None,
            dry_run: false,
        }
    }
}

impl WorkItem {
    pub fn closing(pod: PodRef, (episode, until): Closed) -> Self {
        Self::Closing(Closing { uid: pod.uid, owner: pod.owner, episode, until })
    }
}

impl Plan<'_> {
    /// Everything that the pod needs. `since` is when those needs arose.
    pub fn work(&self, mode: &Mode, since: Time, into: &mut Vec<WorkItem>) {
        let Mode::Controller(installation) = mode else { return into.extend(self.stops().map(WorkItem::Stop)) };
        let needs = &self.needs;
        into.extend(needs.action.map(|action| WorkItem::Finish(self.finish(action, installation, since))));
        into.extend(needs.report.then(|| WorkItem::Report(self.report(None, installation, since))));
        into.extend(needs.troubles.iter().map(|it| WorkItem::Opening(Box::new(self.opening(it, installation, since)))));
        if let Some(warning) = needs.warning.clone() {
            let at = self.written_by_another(installation).filter(|_| warning == Warning::InstallationsOverlap);
            let message = self.describe(&warning);
            into.push(WorkItem::Notice(Notice { pod: self.pod_ref(), warning, message, at: at.unwrap_or(since) }));
        }
    }

    fn pod_ref(&self) -> PodRef {
        PodRef { top: self.facts.top.cloned(), dry_run: self.needs.dry_run, ..self.pod.into() }
    }

    fn finish(&self, action: Action, installation: &Installation, since: Time) -> Finish {
        let (pod, cause, verdict) = (self.pod, &self.judgement.cause, self.judgement.verdict(self.pod, self.facts));
        let hint = verdict.rule_hint.clone().unwrap_or_default();
        let record = cause.record.as_deref().cloned();
        let gangs = cause.hang.filter(|hang| hang.with_others).map(|_| gangs_of(pod)).unwrap_or_default();
        let (hang, is_grouped) = (cause.hang.filter(|_| !gangs.is_empty()), self.judgement.member.tie == Tie::Group);
        let gang = hang.filter(|hang| hang.as_a_gang).and(if is_grouped { gangs.first() } else { gangs.last() });
        let record = record.unwrap_or_else(|| Record {
            at: self.now,
            by: installation.name.clone(),
            hint,
            with_gang: hang.is_some(),
        });
        let replaced = pod.meta.annotation(Record::ANNOTATION).map_or(0, |old| Record::ANNOTATION.len() + old.len());
        let room =
            (MAX_ANNOTATION_BYTES + replaced).saturating_sub(pod.meta.annotation_bytes + Record::ANNOTATION.len());
        let ways = [(ConditionKind::Signalled, "Signalled"), (ConditionKind::Deadline, "Deadline")];
        let tried = ways.into_iter().find_map(|(kind, name)| pod.condition_true(kind).map(|_| name));
        Finish {
            pod: self.pod_ref(),
            action,
            instead_of: tried.filter(|_| matches!(action, Action::Phase | Action::Deadline)),
            needs_gate: action == Action::Phase && !pod.node.is_empty() && !cause.on_lost_node,
            unschedulable: reads_unschedulable(pod),
            resource_version: pod.meta.resource_version.to_string(),
            due_since: since,
            from_grace: cause.from_grace,
            failures_a_minute: self.judgement.policy.max_failures_per_minute,
            unrecoverable: cause.unrecoverable,
            fails_job: self.judgement.fails_job,
            recorded_at: record.at,
            counts_as: gang.cloned().unwrap_or_else(|| pod.meta.uid.to_string()),
            hung_with: hang.filter(|hang| !hang.is_begun).and_then(|_| Some((gangs, gang_selector(pod)?))),
            idleness: cause.hang.and_then(|hang| hang.idleness).map(Into::into),
            gang_size: 1 + self.facts.group.into_iter().chain(self.facts.siblings).map(Gang::size).max().unwrap_or(0),
            record: (Record::ANNOTATION, record.annotation(&verdict, &pod.meta.resource_version, room)),
            verdict,
        }
    }

    fn report(&self, episode: Option<&EpisodeId>, installation: &Installation, since: Time) -> Report {
        let (pod, record) = (self.pod, self.judgement.cause.record.as_ref());
        let verdict = self.judgement.verdict(pod, self.facts);
        Report {
            pod: self.pod_ref(),
            verdict: if let Some(episode) = episode { verdict.about(&episode.finding) } else { verdict },
            episode: episode.map(|episode| episode.of(&pod.meta.uid)),
            parent: self.facts.owner.and_then(|owner| {
                let is_a_schedule = owner.parent_engine()?.nature == Nature::Standing;
                owner.parent.as_deref().filter(|_| is_a_schedule).cloned()
            }),
            suspended: pod.meta.deletion.is_some() && self.facts.terms().suspended,
            labels: as_text(&pod.meta.labels).map(|(key, value)| (key.into(), value.into())).collect(),
            deleted: pod.meta.deletion.is_some(),
            finished_by_lastcall: record.is_some(),
            ended_at: record.map(|record| record.at).or_else(|| pod.last_change()).unwrap_or(since),
            seen_at: since,
            receivers: self.owed(installation, episode.is_some()).map(|it| it.fingerprint.clone()).collect(),
        }
    }

    fn opening(&self, trouble: &Trouble, installation: &Installation, since: Time) -> Opening {
        let verdict = trouble.has_event.then(|| self.judgement.verdict(self.pod, self.facts));
        Opening {
            pod: self.pod_ref(),
            episode: trouble.episode.clone(),
            note: verdict.and_then(|verdict| self.describe_trouble(&verdict.about(&trouble.episode.finding))),
            insight: trouble.insight,
            report: trouble.has_message.then(|| self.report(Some(&trouble.episode), installation, since)),
        }
    }
}
