//! Reads an answer of `/api/v1/query` or `/api/v1/query_range`.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::promql::Signal;
use crate::text::excerpt;
use crate::time::Time;

const QUOTED_BYTES: usize = 200;

/// Why an answer cannot be used. Whatever is left out of a partial one may be the sign of life.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the answer is not that of Prometheus' API")]
    Unreadable,
    #[error("{0}")]
    Error(String),
    #[error("the answer is partial")]
    Partial,
    #[error("the answer comes with a warning: {0}")]
    Warning(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    status: String,
    #[serde(default)]
    error: String,
    warnings: Option<Vec<String>>,
    /// Of a `VictoriaMetrics` cluster.
    #[serde(default)]
    is_partial: bool,
    #[serde(borrow)]
    data: Option<Data<'a>>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    result: Option<Vec<Series<'a>>>,
}

#[derive(Deserialize)]
pub struct Series<'a> {
    #[serde(borrow, rename = "metric")]
    pub labels: Labels<'a>,
    pub value: Option<Point>,
    #[serde(default)]
    pub values: Vec<Point>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Labels<'a> {
    pub signal: Option<Signal>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    pod: Cow<'a, str>,
    #[serde(borrow)]
    exported_namespace: Cow<'a, str>,
    #[serde(borrow)]
    exported_pod: Cow<'a, str>,
    #[serde(borrow, rename = "Hostname")]
    host: Cow<'a, str>,
    #[serde(borrow, rename = "UUID")]
    uuid: Cow<'a, str>,
    #[serde(borrow)]
    gpu: Cow<'a, str>,
    #[serde(borrow, rename = "GPU_I_ID")]
    partition: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Point {
    #[serde(deserialize_with = "seconds")]
    pub at: Time,
    #[serde(deserialize_with = "number")]
    pub value: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GpuId {
    pub index: String,
    pub uuid: String,
    host: String,
}

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Time, D::Error> {
    let span = Duration::try_from_secs_f64(f64::deserialize(from)?).map_err(serde::de::Error::custom)?;
    Ok(Time::default() + span)
}

fn number<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    <&str>::deserialize(from)?.parse().map_err(serde::de::Error::custom)
}

impl Labels<'_> {
    /// The work's own, as [`path`] spells it.
    pub fn pod(&self) -> String {
        let namespace = if self.exported_namespace.is_empty() { &self.namespace } else { &self.exported_namespace };
        path(namespace, if self.exported_pod.is_empty() { &self.pod } else { &self.exported_pod })
    }

    /// The same, unless it is of a GPU that is free, where `pod` can be the exporter's own.
    pub fn holder(&self) -> Option<String> {
        let is_free = self.exported_pod.is_empty() && (self.pod.is_empty() || self.pod.contains("dcgm"));
        (!is_free).then(|| self.pod())
    }

    pub fn gpu(&self) -> GpuId {
        GpuId { index: self.gpu.to_string(), uuid: self.uuid.to_string(), host: self.host.to_string() }
    }

    /// It is of one MIG instance, which shares its power and more with the others.
    pub fn is_of_a_partition(&self) -> bool {
        !self.partition.is_empty()
    }
}

pub fn path(namespace: &str, name: &str) -> String {
    [namespace, name].join("/")
}

pub fn name_in(path: &str) -> &str {
    path.split_once('/').map_or(path, |(_, name)| name)
}

pub fn read(body: &[u8]) -> Result<Vec<Series<'_>>, Refusal> {
    let answer: Envelope = serde_json::from_slice(body).map_err(|_| Refusal::Unreadable)?;
    // Before 2.54, Prometheus put its remarks on a query's style among the warnings.
    let warning = answer.warnings.iter().flatten().find(|it| !it.starts_with("PromQL info"));
    match (&*answer.status, warning) {
        ("error", _) => Err(Refusal::Error(excerpt(&answer.error, QUOTED_BYTES).into())),
        (_, Some(warning)) => Err(Refusal::Warning(excerpt(warning, QUOTED_BYTES).into())),
        _ if answer.is_partial => Err(Refusal::Partial),
        ("success", _) => answer.data.map(|data| data.result.unwrap_or_default()).ok_or(Refusal::Unreadable),
        _ => Err(Refusal::Unreadable),
    }
}

impl Refusal {
    /// What the body of an HTTP error says, if it is in the API's own form.
    pub fn in_body(body: &[u8]) -> Option<Self> {
        read(body).err().filter(|it| matches!(it, Self::Error(_)))
    }
}
