//! Verdicts for saved pods, and their public JSON form.

use std::time::Duration;

use foldhash::HashMap;
use serde::Serialize;

use crate::api::pod::Pod;
use crate::api::saved::{Saved, read_saved};
use crate::policy::Policy;
use crate::rules::events::PodEvents;
use crate::rules::{Facts, NodeFacts, Reason, Verdict, judge};
use crate::time::Time;
use crate::wire::Result;

/// The nodes and Events of one look at a cluster.
#[derive(Clone, Default)]
pub struct Snapshot {
    nodes: HashMap<String, NodeFacts>,
    /// By the pod's UID, or by `NAMESPACE/NAME` for an Event that gives none.
    events: HashMap<String, PodEvents>,
}

impl Snapshot {
    /// Takes in the nodes and Events among saved objects.
    pub fn read(&mut self, input: &[u8]) -> Result {
        read_saved(input, |_| ()).map(|saved| self.add(&saved))
    }

    fn add<T>(&mut self, saved: &Saved<T>) {
        self.nodes.extend(saved.nodes.iter().map(|node| (node.meta.name.to_string(), node.into())));
        for event in saved.events.iter().filter(|event| event.regarding.kind == "Pod") {
            let pod = &event.regarding;
            let key = if pod.uid.is_empty() { format!("{}/{}", pod.namespace, pod.name) } else { pod.uid.to_string() };
            self.events.entry(key).or_default().add(event, Duration::ZERO);
        }
    }

    fn around(&self, pod: &Pod) -> Facts<'_> {
        let by_name = || self.events.get(&format!("{}/{}", pod.meta.namespace, pod.meta.name));
        let events = (!self.events.is_empty()).then(|| self.events.get(&*pod.meta.uid).or_else(by_name)).flatten();
        Facts { node: self.nodes.get(&*pod.node).copied(), events, watch: None }
    }
}

/// Judges every pod in `input`, which is JSON as people save it or a protobuf response, by the facts in it and in `known`.
pub fn classify<'a>(input: &'a [u8], known: &Snapshot, policy: &Policy, now: Time) -> Result<Saved<'a, Verdict>> {
    let read = |known: &Snapshot| read_saved(input, |pod| judge(pod, &known.around(pod), policy, now).verdict(pod));
    let saved = read(known)?;
    if saved.events.is_empty() && saved.nodes.is_empty() {
        return Ok(saved);
    }
    // Facts tend to come after their pods. Reading twice spares the usual input from holding all its pods.
    let mut known = known.clone();
    known.add(&saved);
    read(&known)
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
        reason: verdict.reason.as_ref().map(Reason::name),
        container: verdict.container.as_deref(),
        exit_code: verdict.exit_code,
        retryable: verdict.retryable(),
        message: verdict.message.as_deref(),
        action: verdict.action(),
        due: verdict.due.map(|due| due.to_string()),
    });
    serde_json::to_string_pretty(&rows.collect::<Vec<_>>()).unwrap_or_default()
}
