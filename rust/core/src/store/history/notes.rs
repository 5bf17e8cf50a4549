//! Takes note of endings as they happen, as a pod or a Job may be deleted a moment later.

use std::time::Duration;

use super::sightings::{holder, reference};
use crate::api::meta::Labels;
use crate::api::pod::Pod;
use crate::history::{Conclusion, FinalVerdict, Finished, Note, Sighting};
use crate::plan::{Installation, Mode, Plan, observed};
use crate::policy::FindingKind;
use crate::rules::findings::Found;
use crate::rules::{Facts, Judgement, Outcome, Reason, Verdict};
use crate::store::entry::Emitted;
use crate::store::indexes::Key;
use crate::store::surroundings::MOST_ATTEMPTS;
use crate::store::{Entry, Store, key};
use crate::time::Time;
use crate::workload::{Engine, Membership, Nature, Owner, Part};

/// An ending that is older when it is first seen is no longer written down.
const NEWS_FOR: Duration = Duration::from_secs(3600);

/// The finding of a pod that is about to be ended, which it loses then.
pub struct Before {
    kind: FindingKind,
    since: Time,
    message: Box<str>,
    hint: Box<str>,
    culprits: Box<[String]>,
}

impl From<Found> for Before {
    fn from(Found { kind, since, message, hint, culprits, .. }: Found) -> Self {
        Self { kind, since, message: (*message).into(), hint: (*hint).into(), culprits: culprits.into() }
    }
}

pub(super) fn final_verdict(verdict: &Verdict, at: Time) -> FinalVerdict {
    FinalVerdict {
        pod: verdict.name.to_string(),
        at: at.floor(),
        succeeded: verdict.outcome == Outcome::Succeeded,
        reason: verdict.reason.as_ref().map_or("", Reason::name).into(),
        message: verdict.message.clone().unwrap_or_default(),
        container: verdict.container.clone(),
        exit_code: verdict.exit_code,
        retryable: verdict.retryable(),
        by_lastcall: verdict.is_recorded,
        dry_run: false,
    }
}

/// For a pod that was never seen with its finding.
fn finding_behind(reason: &Reason) -> &str {
    let kind = match reason {
        Reason::ImagePullFailed | Reason::InvalidImageName => &FindingKind::Image,
        Reason::CreateContainerFailed => &FindingKind::Start,
        Reason::StartupCrashLoop => &FindingKind::CrashLoop,
        Reason::Unschedulable => &FindingKind::Unscheduled,
        Reason::StartTimeout => &FindingKind::NotStarted,
        Reason::Hung | Reason::Other { .. } => return reason.name(),
        _ => &FindingKind::Unfinished,
    };
    kind.name()
}

impl Store {
    fn installation(&self) -> Option<&Installation> {
        if let Mode::Controller(installation) = &self.mode { Some(installation) } else { None }
    }

    pub(in crate::store) fn notes_on(
        &self,
        plan: &Plan,
        entry: &Entry,
        was_stuck: bool,
        before: &mut Option<Box<Before>>,
        emitted: &mut Emitted,
    ) -> Vec<Note> {
        let (pod, facts, judgement, now) = plan.grounds();
        let (record, is_due) = (judgement.cause.record.as_ref(), plan.needs.action.is_some());
        if record.is_none() {
            let may_fail = judgement.final_cause().outcome() == Outcome::Failed;
            match judgement.built_in_finding.as_ref().filter(|_| may_fail || plan.needs.dry_run && is_due) {
                Some(it) if is_due || before.as_ref().is_none_or(|before| before.kind != it.kind) => {
                    *before = judgement.verdict(pod, facts).about(&it.kind).finding.map(|it| Box::new((*it).into()));
                }
                Some(_) => {}
                None => *before = None,
            }
        }
        let mut notes = Vec::new();
        let ended_at = match record {
            Some(record) => Some(record.at).filter(|at| now < *at + NEWS_FOR && !judgement.policy.dry_run),
            None => Some(now).filter(|_| is_due && plan.needs.dry_run),
        };
        let is_trouble = was_stuck || record.is_none() || judgement.cause.outcome() == Outcome::Failed;
        let what = if record.is_some() { "ending" } else { "dry ending" };
        if let Some(at) = ended_at.filter(|_| is_trouble && emitted.emit(what)) {
            notes.push(Note::Finished(Box::new(self.finished(
                pod,
                facts,
                judgement,
                entry,
                before.take().as_deref(),
                at,
            ))));
        }
        if plan.is_settled() && !plan.history && self.is_a_workload(pod) && emitted.emit("conclusion") {
            let at = record.map(|record| record.at).or_else(|| pod.last_change()).unwrap_or(now);
            let (workload, run, dry_run) = (self.workload_of(pod, entry), reference(pod), judgement.policy.dry_run);
            let conclusion =
                observed::ending(pod, facts, judgement).map(|ending| Conclusion { workload, run, at, ending, dry_run });
            notes.extend(conclusion.map(|it| Note::Conclusion(Box::new(it))));
        }
        notes
    }

    fn finished(
        &self,
        pod: &Pod,
        facts: &Facts,
        judgement: &Judgement,
        entry: &Entry,
        before: Option<&Before>,
        at: Time,
    ) -> Finished {
        let verdict = judgement.verdict(pod, facts);
        let finding = before.map(|it| it.kind.name()).or(verdict.reason.as_ref().map(finding_behind));
        let has_never_run = || pod.containers.iter().all(|it| !it.has_started());
        let dated = before.map(|it| it.since).or(pod.start_time.or(pod.meta.created).filter(|_| has_never_run()));
        let since = dated.unwrap_or(at).min(at);
        // That one's words are for a pod that nobody is ending.
        let words = before.filter(|it| it.kind != FindingKind::Unfinished);
        // A hang's verdict has the last word of the stacks.
        let message = words.filter(|it| it.kind != FindingKind::Hung).map(|it| it.message.to_string());
        let named = verdict.culprit.iter().map(|it| it.0.clone()).filter(|it| *it != pod.meta.name);
        let culprits =
            words.map(|it| it.culprits.to_vec()).filter(|it| !it.is_empty()).unwrap_or_else(|| named.collect());
        let sighting = Sighting {
            culprits,
            workload: self.workload_of(pod, entry),
            finding: finding.unwrap_or_default().into(),
            since,
            message: message.or(verdict.message.clone()).unwrap_or_default(),
            hint: verdict.rule_hint.clone().or(words.map(|it| it.hint.to_string())).unwrap_or_default(),
            holders: vec![holder(pod, since)],
            dry_run: !verdict.is_recorded,
            ..Sighting::default()
        };
        Finished { sighting, verdict: FinalVerdict { dry_run: !verdict.is_recorded, ..final_verdict(&verdict, at) } }
    }

    /// Whether a webhook is to hear of its outcome as that of a workload, unless its owner turns out to speak for it.
    fn is_a_workload(&self, pod: &Pod) -> bool {
        let is_heard = self.installation().is_some_and(|it| it.tells_of_workloads_in(&pod.meta.namespace));
        let owner = pod.meta.owner.as_ref().filter(|_| is_heard);
        let has_a_job = owner.and_then(|it| Engine::of(&it.api_version, &it.kind)).is_some_and(|it| it.pods.is_some());
        let has_a_driver = || {
            owner.is_some_and(|it| it.kind == "Pod") && Membership::of(pod).is_some_and(|it| it.part == Part::Worker)
        };
        is_heard && !has_a_job && !has_a_driver()
    }

    /// For an owner that has just been seen to have ended.
    pub(in crate::store) fn conclusion_of(&self, own: Key, owner: &Owner, labels: &Labels, now: Time) -> Option<Note> {
        let (installation, end) = (self.installation()?, owner.terms().end.as_ref()?);
        let at = end.since.unwrap_or(now);
        let is_wanted = || {
            let has_a_case = || self.history.has_a_case_for(|| self.workload_under(owner, labels));
            !end.succeeded || installation.tells_of_workloads_in(&owner.namespace) || has_a_case()
        };
        if owner.engine.nature != Nature::Run || at < installation.horizon || !is_wanted() {
            return None;
        }
        let pods = self.pods_under(own, owner);
        let first = pods.iter().filter_map(|slot| self.pods.get(*slot)).find(|entry| entry.outcome.is_some());
        if first.is_none() && !self.is_opted_in_by_template(owner) {
            return None;
        }
        let dry_run = first.and_then(|entry| self.judged(entry, now, |_, _, judgement| judgement.policy.dry_run));
        let is_few = pods.len() <= MOST_ATTEMPTS as usize;
        let attempts = self.attempts(pods.into_iter().filter(|_| is_few), now);
        Some(Note::Conclusion(Box::new(Conclusion {
            workload: self.workload_under(owner, labels),
            run: owner.reference(),
            at,
            ending: owner.behaviour.ending(&attempts)?,
            dry_run: dry_run.unwrap_or_else(|| self.is_in_a_dry_run(owner)),
        })))
    }

    /// With the owners that have been heard of since. None if one of those speaks for it.
    pub(super) fn brought_up_to_date(&self, mut note: Note) -> Option<Note> {
        let (workload, uid) = match &mut note {
            Note::Finished(it) => (&mut it.sighting.workload, it.sighting.holders.first()?.uid.clone()),
            Note::Conclusion(it) => (&mut it.workload, it.run.uid.to_string()),
        };
        let of_a_pod = self.entry(&uid).and_then(|entry| Some(self.workload_of(&self.pods.unpack(entry)?, entry)));
        let kept = || self.owners.get(key(&uid)?).map(|kept| self.workload_under(&kept.owner, &kept.labels));
        if let Some(latest) = of_a_pod.or_else(kept).filter(|it| it.lineage.len() >= workload.lineage.len()) {
            workload.lineage = latest.lineage;
            workload.labels.extend(latest.labels);
        }
        let run = workload.run();
        let speaks = |it: &Engine| it.nature != Nature::Beside && self.owners.is_watched(it);
        let is_spoken_for = run.uid != uid && Engine::of(&run.api_version, &run.kind).is_some_and(speaks);
        (matches!(note, Note::Finished(_)) || !is_spoken_for).then_some(note)
    }
}
