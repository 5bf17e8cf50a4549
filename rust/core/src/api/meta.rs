//! `metav1.ObjectMeta`, which every kind has.

use std::time::Duration;

use bstr::ByteSlice;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use smallstr::SmallString;

use crate::time::Time;
use crate::wire::{Bytes, Identity, Result, Source, Text, fields, lossy};

/// It serialises as what the pods of one owner have in common. The rest is packed apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meta<'a> {
    #[serde(skip)]
    pub namespace: Text<'a>,
    #[serde(skip)]
    pub name: Text<'a>,
    #[serde(skip)]
    pub uid: Text<'a>,
    #[serde(skip)]
    pub resource_version: Text<'a>,
    #[serde(skip)]
    pub created: Option<Time>,
    #[serde(skip)]
    pub deletion: Option<Time>,
    pub deletion_grace_seconds: Option<i64>,
    #[serde(skip)]
    pub labels: Vec<(Bytes<'a>, Bytes<'a>)>,
    /// Only those that could be meant for lastcall.
    #[serde(skip)]
    pub annotations: Vec<(Text<'a>, Text<'a>)>,
    /// Of all the annotations, counted as the API server does for its limit.
    #[serde(skip)]
    pub annotation_bytes: usize,
    /// Kept only once the object is being deleted.
    pub finalizers: Vec<Text<'a>>,
    /// The controlling owner, or else the first.
    pub owner: Option<OwnerReference<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnerReference<'a> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    #[serde(with = "super::compact")]
    pub uid: Text<'a>,
}

/// An [`OwnerReference`] that outlives its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerRef {
    pub api_version: CompactString,
    pub kind: CompactString,
    pub name: CompactString,
    pub uid: Uid,
}

/// It has room in itself for any that the API server makes.
pub type Uid = SmallString<[u8; 36]>;

impl Default for OwnerRef {
    fn default() -> Self {
        (&OwnerReference::default()).into()
    }
}

impl From<&OwnerReference<'_>> for OwnerRef {
    fn from(OwnerReference { api_version, kind, name, uid }: &OwnerReference) -> Self {
        let [api_version, kind, name] = [api_version, kind, name].map(CompactString::new);
        Self { api_version, kind, name, uid: Uid::from_str(uid) }
    }
}

/// Those of other projects that an engine goes by.
const ENGINES_ANNOTATIONS: [&[u8]; 7] = [
    b"batch.kubernetes.io/job-completion-index",
    b"kueue.x-k8s.io/pod-group-name",
    b"kueue.x-k8s.io/pod-group-serving",
    b"kueue.x-k8s.io/pod-group-total-count",
    b"pod-group-name",
    b"scheduling.k8s.io/group-name",
    b"yunikorn.apache.org/placeholder",
];

/// Most are only ever compared, which takes no text.
pub type Labels<'a> = [(Bytes<'a>, Bytes<'a>)];

pub fn label<'l>(labels: &'l Labels, key: &str) -> Option<&'l [u8]> {
    labels.iter().find(|(name, _)| **name == *key.as_bytes()).map(|(_, value)| &**value)
}

pub fn as_text<'l>(labels: &'l Labels) -> impl Iterator<Item = (Text<'l>, Text<'l>)> {
    labels.iter().map(|(key, value)| (key.to_str_lossy(), value.to_str_lossy()))
}

pub fn as_bytes<'l>((key, value): (impl Into<String>, impl Into<String>)) -> (Bytes<'l>, Bytes<'l>) {
    (key.into().into_bytes().into(), value.into().into_bytes().into())
}

impl<'a> Meta<'a> {
    /// The API server lets no value through that is not ASCII.
    pub fn label(&self, key: &str) -> Option<&str> {
        str::from_utf8(label(&self.labels, key)?).ok()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.iter().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    pub fn deletion_grace(&self) -> Duration {
        Duration::from_secs(self.deletion_grace_seconds.and_then(|seconds| seconds.try_into().ok()).unwrap_or(0))
    }

    /// The deletion time itself is when the grace period ends.
    pub fn deletion_asked(&self) -> Option<Time> {
        Some(self.deletion? - self.deletion_grace())
    }

    pub fn identity(&self) -> Identity<'_> {
        let Self { namespace, name, uid, resource_version, .. } = self;
        Identity { namespace, name, uid, resource_version }
    }

    pub(crate) fn read(&mut self, source: &mut impl Source<'a>) -> Result {
        fields!(source {
            1 "name" => self.name = source.text()?,
            3 "namespace" => self.namespace = source.text()?,
            5 "uid" => self.uid = source.text()?,
            6 "resourceVersion" => self.resource_version = lossy(source.scalar()?),
            8 "creationTimestamp" => self.created = source.time()?,
            9 "deletionTimestamp" => self.deletion = source.time()?,
            10 "deletionGracePeriodSeconds" => self.deletion_grace_seconds = Some(source.int()?),
            11 "labels" => source.entries(|key, value| self.labels.push((key, value)))?,
            12 "annotations" => source.entries(|key, value| {
                self.annotation_bytes += key.len() + value.len();
                if may_be_ours(&key) {
                    self.annotations.push((lossy(key), lossy(value)));
                }
            })?,
            13 "ownerReferences" => source.repeated(|source| owner(source, &mut self.owner))?,
            14 "finalizers" => source.repeated(|source| source.text().map(|it| self.finalizers.push(it)))?,
        })?;
        if self.deletion.is_none() {
            self.finalizers.clear();
        }
        Ok(())
    }
}

/// Our own keys, misspelt ones, older tools' lists of sidecars, and what engines need.
fn may_be_ours(key: &[u8]) -> bool {
    key.starts_with(b"last")
        || key.starts_with(b"restart.lastcall/")
        || key.ends_with(b".com/sidecars")
        || ENGINES_ANNOTATIONS.contains(&key)
}

fn owner<'a>(source: &mut impl Source<'a>, chosen: &mut Option<OwnerReference<'a>>) -> Result {
    let (mut owner, mut controller) = (OwnerReference::default(), false);
    fields!(source {
        1 "kind" => owner.kind = source.text()?,
        3 "name" => owner.name = source.text()?,
        4 "uid" => owner.uid = source.text()?,
        5 "apiVersion" => owner.api_version = source.text()?,
        6 "controller" => controller = source.bool()?,
    })?;
    if controller || chosen.is_none() {
        *chosen = Some(owner);
    }
    Ok(())
}

/// The `status` of a condition. None is `Unknown`.
pub(crate) fn condition_status<'a>(source: &mut impl Source<'a>) -> Result<Option<bool>> {
    Ok(match &*source.scalar()? {
        b"True" | b"true" => Some(true),
        b"False" | b"false" => Some(false),
        _ => None,
    })
}
