use std::time::Duration;

use super::plan::{Needs, Step, Stop, Warning, stops};
use crate::pod::{ConditionKind, Container, Pod};
use crate::rules::{Cause, Judgement, Verdict};
use crate::time::Time;

/// A pod that needs something, with all that it takes to do it.
#[derive(Clone, Debug)]
pub struct Case {
    pub verdict: Verdict,
    pub uid: String,
    pub resource_version: String,
    pub node: String,
    /// API version, kind, name and UID.
    pub owner: Option<[String; 4]>,
    /// Filled only where a report may follow.
    pub labels: Vec<(String, String)>,

    pub step: Option<Step>,
    pub report: bool,
    pub warning: Option<Warning>,
    pub stops: Vec<Stop>,
    /// When these needs arose.
    pub since: Time,

    pub from_grace: bool,
    pub unrecoverable: bool,
    pub running: bool,
    pub termination_grace: Duration,
    pub recorded_at: Option<Time>,
    /// When the verdict became final, as near as the status tells.
    pub ended_at: Time,
    /// The message of `lastcall/Reported`, which lists the webhooks that have had the verdict.
    pub reported_to: String,
}

impl Case {
    pub(super) fn new(pod: &Pod, judgement: &Judgement, needs: Needs, since: Time) -> Self {
        let recorded_at = match &judgement.cause {
            Cause::Recorded(record) => Some(record.at),
            _ => None,
        };
        let labels = pod.labels.iter().filter(|_| needs.report || needs.step.is_some());
        Self {
            verdict: judgement.verdict(pod),
            uid: pod.uid.to_string(),
            resource_version: pod.resource_version.to_string(),
            node: pod.node.to_string(),
            owner: pod.owner.as_ref().map(|it| [&it.api_version, &it.kind, &it.name, &it.uid].map(ToString::to_string)),
            labels: labels.map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            step: needs.step,
            report: needs.report,
            warning: needs.warning,
            stops: if needs.stop { stops(pod, judgement).collect() } else { Vec::new() },
            since,
            from_grace: judgement.cause.is_from_grace(),
            unrecoverable: judgement.cause.is_unrecoverable(),
            running: pod.containers.iter().any(Container::is_running),
            termination_grace: pod.termination_grace(),
            recorded_at,
            ended_at: recorded_at.or_else(|| pod.last_change()).unwrap_or(since),
            reported_to: pod
                .condition(ConditionKind::Reported)
                .map(|mark| mark.message.to_string())
                .unwrap_or_default(),
        }
    }
}
