//! Verdicts for saved pods, and their public JSON form.

use serde::Serialize;

use crate::policy::Policy;
use crate::rules::{Reason, Verdict, judge};
use crate::time::Time;
use crate::wire::{Error, Saved, read_saved};

/// Judges every pod in `input`: JSON as people save it, or a protobuf response.
pub fn classify(input: &[u8], policy: &Policy, now: Time) -> Result<Saved<Verdict>, Error> {
    read_saved(input, |pod| judge(pod, policy, now, None).verdict(pod))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    verdict: &'a str,
    reason: Option<&'a str>,
    container: Option<&'a str>,
    exit_code: Option<i32>,
    retryable: Option<bool>,
    message: Option<&'a str>,
    action: &'a str,
    due: Option<String>,
}

/// What `lastcall explain -o json` prints.
pub fn to_json<'a>(verdicts: impl Iterator<Item = &'a Verdict>) -> String {
    let given = |text: &'a String| Some(text.as_str()).filter(|text| !text.is_empty());
    let rows = verdicts.map(|verdict| Row {
        namespace: given(&verdict.namespace),
        name: given(&verdict.name),
        verdict: verdict.outcome.name(),
        reason: verdict.reason.map(Reason::name),
        container: verdict.container.as_deref(),
        exit_code: verdict.exit_code,
        retryable: verdict.retryable(),
        message: verdict.message.as_deref(),
        action: verdict.action(),
        due: verdict.due.map(|due| due.to_string()),
    });
    serde_json::to_string_pretty(&rows.collect::<Vec<_>>()).unwrap_or_default()
}
