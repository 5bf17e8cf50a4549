//! The verdict that lastcall stores on a pod: a condition, and an annotation with the details.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Cause, Reason, Verdict};
use crate::pod::{ConditionKind, Pod};
use crate::text::{excerpt, inert};
use crate::time::Time;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub reason: Reason,
    pub container: Option<String>,
    pub exit_code: Option<i32>,
    pub message: String,
    pub at: Time,
}

/// Later formats may add keys, and keep the meaning of these.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Annotation {
    version: u32,
    verdict: String,
    reason: String,
    container: Option<String>,
    exit_code: Option<i32>,
    retryable: Option<bool>,
    message: String,
    at: String,
    /// The resource version that the write replaced. It makes each write a change, which wakes the kubelet.
    over: String,
}

impl Record {
    pub const ANNOTATION: &str = "lastcall/verdict";

    /// The value of [`Self::ANNOTATION`] for a verdict first recorded `at`.
    pub fn annotation(verdict: &Verdict, at: Time, resource_version: &str) -> String {
        let annotation = Annotation {
            version: FORMAT,
            verdict: verdict.outcome.name().into(),
            reason: verdict.reason.map(Reason::name).unwrap_or_default().into(),
            container: verdict.container.clone(),
            exit_code: verdict.exit_code,
            retryable: verdict.retryable(),
            message: verdict.message.clone().unwrap_or_default(),
            at: at.to_string(),
            over: resource_version.into(),
        };
        serde_json::to_string(&annotation).unwrap_or_default()
    }
}

/// The recorded verdict. The pod's author can edit the annotation but not the condition, so the
/// condition decides, and the annotation adds its details only while the two agree.
pub fn read(pod: &Pod) -> Option<Cause> {
    let condition = pod.holding(ConditionKind::Finished)?;
    let known = |reason: &&Reason| reason.name() == condition.reason && reason.outcome().is_final();
    let Some(&reason) = Reason::ALL.iter().find(known) else {
        let reason = excerpt(&condition.reason, 80);
        return Some(Cause::Misconfigured(format!("lastcall/Finished has the unknown reason \"{reason}\".")));
    };
    let details = pod.annotation(Record::ANNOTATION).and_then(|json| serde_json::from_str::<Annotation>(json).ok());
    let details = details.filter(|details| details.reason == condition.reason).unwrap_or_default();
    // A condition's time is cut to the second.
    let second = condition.since.or_else(|| pod.last_change()).unwrap_or_default();
    let at = Time::parse(&details.at).map_or(second, |at| at.clamp(second, second + Duration::from_secs(1)));
    Some(Cause::Recorded(Box::new(Record {
        reason,
        container: details.container.filter(|name| pod.containers.iter().any(|container| container.name == *name)),
        exit_code: details.exit_code,
        message: inert(&condition.message).into_owned(),
        at,
    })))
}
