//! The `spec` of an `Incident`. Later releases may add fields, and keep the meaning of these.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::api::meta::OwnerRef;
use crate::time::Time;

/// By resource, in cores, bytes and counts.
pub type Amounts = BTreeMap<String, f64>;
pub type Labels = BTreeMap<String, String>;

/// Its times are in whole seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Incident {
    /// The topmost owner that is known, or the pod.
    pub workload: OwnerRef,
    /// The topmost that ends, such as a `CronJob`'s Job.
    pub run: OwnerRef,
    /// Any others that its pods were under.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<OwnerRef>,
    /// The one that has the finding, if no pod does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stalled: Option<OwnerRef>,
    pub labels: Labels,
    /// Those that all its pods have.
    pub pod_labels: Labels,

    pub finding: String,
    pub message: String,
    pub hint: String,
    /// The first of `pod_count`.
    pub pods: Vec<PodName>,
    pub pod_count: u32,
    pub culprits: Vec<String>,

    #[serde(with = "stamp")]
    pub since: Time,
    /// None for work that was ended before it counted as stuck.
    #[serde(with = "stamp", skip_serializing_if = "Option::is_none")]
    pub stuck_at: Option<Time>,
    /// The last time at which it is known to have gone on. `usage` is counted up to then.
    #[serde(with = "stamp")]
    pub seen_at: Time,
    #[serde(with = "stamp", skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// Set if nobody saw it end, which it did between `until` and this.
    #[serde(with = "stamp", skip_serializing_if = "Option::is_none")]
    pub over_by: Option<Time>,

    pub ending: Ending,
    /// How it really came out, after a dry run would have ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub afterwards: Option<Ending>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<FinalVerdict>,
    /// That of `run`, once it is final.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,

    /// The most that its pods held at once.
    #[serde(deserialize_with = "amounts")]
    pub held: Amounts,
    /// What lastcall's endings gave back, up to that much.
    #[serde(deserialize_with = "amounts", skip_serializing_if = "Amounts::is_empty")]
    pub freed: Amounts,
    pub usage: Vec<Usage>,

    pub installation: String,
    /// The whole installation was one.
    pub dry_run: bool,
    /// When another installation may delete it.
    #[serde(with = "stamp", skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    #[default]
    Open,
    WouldEnd,
    // Where its pods fare differently, the later of these counts.
    Recovered,
    Deleted,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Succeeded,
    Failed,
    /// While it was stuck.
    Deleted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodName {
    pub name: String,
    pub uid: String,
}

/// Of the last pod that was ended, or of the first that would have been.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FinalVerdict {
    pub pod: String,
    #[serde(with = "stamp")]
    pub at: Time,
    pub succeeded: bool,
    pub reason: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retryable: Option<bool>,
    /// Otherwise the pod failed by itself, or it is a dry run.
    pub by_lastcall: bool,
    pub dry_run: bool,
}

/// What was held on one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Empty for all that there is no room to name.
    pub node: String,
    /// Each amount times the seconds for which it was held.
    #[serde(deserialize_with = "amounts")]
    pub seconds: Amounts,
    /// At `seen_at`, while the incident goes on.
    #[serde(deserialize_with = "amounts", skip_serializing_if = "Amounts::is_empty")]
    pub holding: Amounts,
}

impl Ending {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::WouldEnd => "wouldEnd",
            Self::Recovered => "recovered",
            Self::Deleted => "deleted",
            Self::Ended => "ended",
        }
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Deleted => "deleted",
        }
    }

    pub fn of(succeeded: bool) -> Self {
        if succeeded { Self::Succeeded } else { Self::Failed }
    }
}

impl Incident {
    pub fn is_open(&self) -> bool {
        self.until.is_none()
    }

    /// Whatever a dry run would have done.
    pub fn real_ending(&self) -> Ending {
        self.afterwards.unwrap_or(self.ending)
    }

    /// The workload's own win over its pods'.
    pub fn all_labels(&self) -> Labels {
        self.pod_labels.iter().chain(&self.labels).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

pub(super) fn add(total: &mut Amounts, amounts: &Amounts, times: f64) {
    for (name, amount) in amounts {
        *total.entry(name.clone()).or_default() += amount * times;
    }
}

/// Saved YAML has its fractions as text.
fn amounts<'de, D: Deserializer<'de>>(input: D) -> Result<Amounts, D::Error> {
    let number =
        |it: Value| it.as_f64().or_else(|| it.as_str()?.parse().ok()).ok_or(Error::custom("expected a number"));
    BTreeMap::<String, Value>::deserialize(input)?.into_iter().map(|(name, it)| Ok((name, number(it)?))).collect()
}

/// A `metav1.Time`, whether or not it is optional.
mod stamp {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::time::Time;

    pub fn serialize<S: Serializer>(time: &(impl Into<Option<Time>> + Copy), out: S) -> Result<S::Ok, S::Error> {
        (*time).into().map(|time| time.to_string()).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: From<Time>>(input: D) -> Result<T, D::Error> {
        Time::parse(&String::deserialize(input)?).map(T::from).ok_or_else(|| Error::custom("expected an RFC 3339 time"))
    }
}
