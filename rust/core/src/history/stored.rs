//! An incident as an object in the cluster. Anybody may have edited it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::incident::{Amounts, Incident, Usage, add};
use crate::api::saved::read_saved;
use crate::text::excerpt;
use crate::wire::{self, Raw};

pub const API_VERSION: &str = "history.lastcall/v1";
pub const KIND: &str = "Incident";

const MAX_BYTES: usize = 32 << 10;
/// Of nodes, and of each other list and map.
const MAX_ENTRIES: usize = 64;
const MAX_TEXT_BYTES: usize = 4096;
/// Far above any real one, and small enough to add up.
const MAX_AMOUNT: f64 = 1e30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub namespace: String,
    pub name: String,
    pub spec: Incident,
    /// How many others of its namespace were not kept, by the day on which they began.
    pub dropped: BTreeMap<String, u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredObject {
    metadata: Metadata,
    spec: Incident,
    dropped: BTreeMap<String, u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    namespace: String,
    name: String,
}

impl Stored {
    /// The error is a complaint.
    pub fn read(json: &[u8]) -> Result<Self, String> {
        let StoredObject { metadata: Metadata { namespace, name }, spec, dropped } = serde_json::from_slice(json)
            .map_err(|error| {
                let error = error.to_string();
                error.rsplit_once(" at line ").map_or(&*error, |(cause, _)| cause).to_owned()
            })?;
        let by_node = spec.usage.iter().flat_map(|it| [&it.seconds, &it.holding]);
        let is_odd = |amounts: &Amounts| amounts.values().any(|it| !(0.0..=MAX_AMOUNT).contains(it));
        let faults = [
            (spec.finding.is_empty() || spec.workload.name.is_empty(), "it names no finding or no workload"),
            (spec.since.if_real().is_none(), "it has no time under since"),
            (spec.until.is_some_and(|until| until < spec.since), "it ends before it begins"),
            (by_node.chain([&spec.held, &spec.freed]).any(is_odd), "an amount is negative or too large"),
        ];
        match faults.into_iter().find(|(is_so, _)| *is_so) {
            Some((_, fault)) => Err(fault.into()),
            None => Ok(Self { namespace, name, spec, dropped }),
        }
    }

    /// All that can be read of a list's page.
    pub fn read_all(page: &[u8]) -> wire::Result<Vec<Self>> {
        let read = |whole| if let Raw::Json(json) = whole { Self::read(json).ok() } else { None };
        Ok(read_saved(page, |_| ())?
            .others
            .into_iter()
            .filter(|it| it.kind == KIND)
            .filter_map(|it| read(it.whole))
            .collect())
    }

    /// What to apply, in at most [`MAX_BYTES`]. `dropped` is written apart.
    pub fn body(&self) -> String {
        let (metadata, mut spec) = (json!({"namespace": self.namespace, "name": self.name}), self.spec.clone());
        for text in
            [&mut spec.message, &mut spec.hint].into_iter().chain(spec.verdict.as_mut().map(|it| &mut it.message))
        {
            if text.len() > MAX_TEXT_BYTES {
                *text = excerpt(text, MAX_TEXT_BYTES).into_owned();
            }
        }
        let mut most = MAX_ENTRIES;
        loop {
            shorten(&mut spec, most);
            let body = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}).to_string();
            if body.len() <= MAX_BYTES || most == 0 {
                return body;
            }
            most /= 2;
        }
    }
}

/// The totals stay whole.
fn shorten(spec: &mut Incident, most: usize) {
    spec.pods.truncate(most);
    spec.culprits.truncate(most);
    spec.owners.truncate(most);
    for labels in [&mut spec.labels, &mut spec.pod_labels] {
        *labels = std::mem::take(labels).into_iter().take(most).collect();
    }
    if spec.usage.len() > most {
        spec.usage.sort_by_key(|it| it.node.is_empty());
        let mut rest = Usage::default();
        for it in spec.usage.split_off(most.saturating_sub(1)) {
            add(&mut rest.seconds, &it.seconds, 1.0);
            add(&mut rest.holding, &it.holding, 1.0);
        }
        spec.usage.push(rest);
    }
}
