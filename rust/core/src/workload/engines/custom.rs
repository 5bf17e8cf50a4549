//! The one model of every custom kind. Those come only as JSON, from which each engine's file fills it in.

use std::time::Duration;

use serde_json::Value;

use super::Reading;
use crate::api::meta::{Meta, as_bytes};
use crate::api::object::Object;
use crate::text::excerpt;
use crate::time::Time;
use crate::wire::{Fault, Raw, Result, Text};
use crate::workload::{
    Admission, Attempt, Behaviour, End, Ending, Gang, Line, Stall, Summary, Surroundings, Terms, first_to_fail,
};

#[derive(Debug, Default)]
pub struct Custom {
    pub terms: Terms,
    /// Its own word for how far it is, and what it says about that.
    pub state: String,
    pub remark: String,
    pub selector: String,
    /// How many pods it needs by now, or Jobs if it makes nothing else; and how many its status counts.
    pub wanted: u32,
    pub made: u32,
    pub wants_jobs: bool,
    /// Since when its status has said that it cannot create a pod, and the words.
    pub refusal: Option<(Time, String)>,
    /// Its scheduler has a queue, and it creates no pods until its turn has come.
    pub may_be_queued: bool,
    /// Another controller runs it, as in another cluster.
    pub runs_elsewhere: bool,
    pub admission: Option<Admission>,
    /// Its pods get its own labels and annotations.
    pub passes_metadata_on: bool,
    /// It has no outcome but that of its pods.
    pub ends_with_its_pods: bool,
}

/// `fill` gives None for an object that lacks what every one of its kind has.
pub fn read<'a>(object: &Object<'a>, fill: impl FnOnce(&mut Custom, &Value) -> Option<()>) -> Result<Reading<'a>> {
    let Some(Raw::Json(bytes)) = object.whole else { return Err(Fault::Expected("JSON").into()) };
    let json: Value = serde_json::from_slice(bytes).map_err(|_| Fault::Expected("JSON of the usual depth"))?;
    let (spec, mut custom) = (&json["spec"], Custom::default());
    let manager = spec["managedBy"].as_str().or(spec["runPolicy"]["managedBy"].as_str());
    custom.runs_elsewhere = manager.is_some_and(|it| !OWN_CONTROLLERS.contains(&it));
    custom.terms.suspended = spec["suspend"] == true || spec["runPolicy"]["suspend"] == true;
    let resumed = conditions(&json).find(|it| it["type"] == "Suspended").and_then(|it| time(&it["lastTransitionTime"]));
    custom.terms.started = time(&json["status"]["startTime"]).max(resumed);
    fill(&mut custom, &json).ok_or(Fault::Expected("the fields that its kind usually has"))?;

    let mut found = Vec::new();
    find_templates(spec, &mut found);
    custom.may_be_queued |= found.iter().any(|template| template["spec"]["schedulerName"] == "volcano");
    let mut templates: Vec<_> = found.into_iter().map(|template| metadata(&template["metadata"])).collect();
    if templates.is_empty() {
        // Those of a Workflow, a SparkApplication and a TrainJob.
        let given = [&spec["podMetadata"], &spec["driver"], spec].into_iter().find(|it| it["labels"].is_object());
        templates.push(given.map(metadata).unwrap_or_default());
        custom.passes_metadata_on = true;
    }
    for template in templates.iter_mut().filter(|_| custom.passes_metadata_on) {
        template.labels.extend(object.meta.labels.iter().cloned());
        template.annotations.extend(object.meta.annotations.iter().cloned());
    }
    Ok(Reading { behaviour: Box::new(custom), templates })
}

const OWN_CONTROLLERS: [&str; 5] = [
    "jobset.sigs.k8s.io/jobset-controller",
    "trainer.kubeflow.org/trainjob-controller",
    "kubeflow.org/training-operator",
    "kubeflow.org/mpi-operator",
    "ray.io/kuberay-operator",
];

fn find_templates<'v>(within: &'v Value, found: &mut Vec<&'v Value>) {
    match within {
        _ if within["spec"]["containers"].is_array() => found.push(within),
        Value::Object(members) => members.values().for_each(|it| find_templates(it, found)),
        Value::Array(items) => items.iter().for_each(|it| find_templates(it, found)),
        _ => {}
    }
}

fn metadata(json: &Value) -> Meta<'static> {
    let pairs = |key: &str| {
        let members = json[key].as_object().into_iter().flatten();
        members.map(|(key, value)| (Text::Owned(key.clone()), Text::Owned(text(value))))
    };
    let annotations = pairs("annotations").filter(|(key, _)| key.starts_with("lastcall/"));
    Meta { labels: pairs("labels").map(as_bytes).collect(), annotations: annotations.collect(), ..Meta::default() }
}

pub fn text(json: &Value) -> String {
    excerpt(json.as_str().unwrap_or_default(), 500).into_owned()
}

pub fn time(json: &Value) -> Option<Time> {
    Time::parse(json.as_str()?)?.if_real()
}

pub fn count(json: &Value) -> Option<u32> {
    json.as_u64()?.try_into().ok()
}

pub fn seconds(json: &Value) -> Option<Duration> {
    count(json).map(|seconds| Duration::from_secs(seconds.into()))
}

pub fn items(json: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    json.as_array().into_iter().flatten()
}

pub fn total(counts: impl Iterator<Item = u32>) -> u32 {
    counts.fold(0, u32::saturating_add)
}

/// The sum of those `fields` of each status.
pub fn counted<'v>(statuses: impl Iterator<Item = &'v Value>, fields: &[&str]) -> u32 {
    total(statuses.flat_map(|status| fields.iter().filter_map(|field| count(&status[field]))))
}

pub fn conditions(json: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    items(&json["status"]["conditions"])
}

/// The one of that type, if it is True.
pub fn holding<'v>(json: &'v Value, kind: &str) -> Option<&'v Value> {
    conditions(json).find(|it| it["type"] == kind && it["status"] == "True")
}

impl Custom {
    /// Its pods have its name under this label.
    pub fn select(&mut self, key: &str, json: &Value) {
        self.selector = format!("{key}={}", text(&json["metadata"]["name"]));
    }

    /// `reason` may be empty, and `state` then stands for it.
    pub fn end(&mut self, succeeded: bool, reason: &Value, message: &Value, since: &Value) {
        let reason = Some(text(reason)).filter(|it| !it.is_empty()).unwrap_or_else(|| self.state.clone());
        self.terms.end =
            Some(Box::new(End { succeeded, reason, message: text(message), since: time(since), deletes_pods: false }));
    }

    /// For a kind that has a condition for each outcome. Its state is the latest that holds.
    pub fn end_by_conditions(&mut self, json: &Value, success: &str) {
        self.state =
            conditions(json).rfind(|it| it["status"] == "True").map(|it| text(&it["type"])).unwrap_or_default();
        if let Some(last) = holding(json, "Failed").or_else(|| holding(json, success)) {
            self.state = text(&last["type"]);
            self.end(last["type"] == success, &last["reason"], &last["message"], &last["lastTransitionTime"]);
        }
    }

    fn lacks_pods(&self, around: &Surroundings) -> Option<Stall> {
        let (runs, pods) = (around.runs().count().try_into().unwrap_or(u32::MAX), [around.pods, around.group]);
        let seen = if self.wants_jobs { runs } else { pods.iter().map(|it| it.size()).max().unwrap_or(0) };
        let newest = pods.iter().map(|it| it.newest).chain(around.runs().map(|it| it.owner.created)).max().flatten();
        let since = newest.max(self.terms.started).max(around.owner.created)?;
        let refusal = around.refusal_after(newest);
        let is_explained = refusal.is_some() || !self.may_be_queued;
        let lack = if seen == 0 {
            // If its status counts some, they are only out of sight.
            (runs == 0 && newest.is_none() && self.made == 0 && is_explained).then(|| "It has made no pod.".into())
        } else {
            let (present, what) = (seen.max(self.made), if self.wants_jobs { "Jobs" } else { "pods" });
            (present < self.wanted)
                .then(|| format!("It has only {present} of the {} {what} that it needs.", self.wanted))
        };
        let lack = lack.filter(|_| self.wanted > 0 && (around.sees_pods || self.wants_jobs))?;
        Some(Stall::no_pods(around, since, refusal, &lack))
    }
}

impl Behaviour for Custom {
    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn selector(&self) -> &str {
        &self.selector
    }

    fn stall(&self, around: &Surroundings) -> Option<Stall> {
        let Terms { end, is_service, suspended, .. } = &self.terms;
        if end.is_some() || *is_service || self.runs_elsewhere || around.admission() == Some(Admission::Queued) {
            None
        } else if *suspended {
            Stall::admitted_in_vain(around)
        } else if let Some((since, said)) = &self.refusal {
            Some(Stall::no_pods(around, *since, Some(said), ""))
        } else {
            self.lacks_pods(around)
        }
    }

    fn admission(&self) -> Option<Admission> {
        self.admission
    }

    fn may_have_ended(&self, gangs: &[&Gang]) -> bool {
        let is_settled = |it: &&Gang| it.unended() == it.succeeding() + it.failing();
        if self.ends_with_its_pods { gangs.iter().all(is_settled) } else { self.terms.end.is_some() }
    }

    fn ending(&self, attempts: &[Attempt]) -> Option<Ending> {
        if self.ends_with_its_pods {
            let least = self.terms.minimums.first().map_or(1, |(_, least)| *least as usize).max(1);
            let is_over = attempts.len() >= least && attempts.iter().all(|it| it.ending.is_some());
            return is_over.then(|| first_to_fail(attempts, "").unwrap_or_else(|| Ending::success("")));
        }
        let end = self.terms.end.as_ref()?;
        Some(if end.succeeded { Ending::success("") } else { Ending::of_a_failed_owner(end, attempts) })
    }

    fn describe(&self, around: &Surroundings) -> Summary {
        let state = match &self.terms.end {
            Some(end) if end.succeeded => "succeeded".into(),
            Some(end) => format!("failed as {}", end.reason),
            None if self.runs_elsewhere => "run by another controller, perhaps in another cluster".into(),
            None if self.admission == Some(Admission::Queued) => "queued".into(),
            None if self.terms.suspended => "suspended".into(),
            None if self.state.is_empty() => "no state reported".into(),
            None => self.state.clone(),
        };
        let minimums = self.terms.minimums.iter().map(|(pool, least)| match &**pool {
            "" => format!("needs at least {least} of its pods"),
            pool => format!("needs at least {least} of {pool}"),
        });
        let failure = self.terms.end.as_ref().filter(|end| !end.succeeded).map(|end| &end.message);
        let lines = minimums.chain([failure.unwrap_or(&self.remark).clone()]).filter(|line| !line.is_empty());
        Summary { state: around.with_its_age(state), lines: lines.map(Line::Plain).collect() }
    }
}
