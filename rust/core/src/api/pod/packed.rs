//! A pod as a few hundred bytes, in three parts, so that pods of one workload can share two of them.

use std::borrow::Cow;

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

use super::{Condition, Container, Phase, Pod, Status};
use crate::api::compact::{self, Id};
use crate::time::Time;
use crate::wire::Text;

#[derive(Clone, Copy, Debug, Default)]
pub struct Packed<B> {
    /// Its identity and status. It starts with [`pack_uid`]'s bytes.
    pub own: B,
    /// What the pods of one Job have in common.
    pub metadata: B,
    /// What the pods of one template have in common.
    pub spec: B,
}

/// How much of its containers' IDs is kept. Only a search for their processes takes all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ids {
    #[default]
    Whole,
    Abridged,
}

/// The fields that the models leave out when they are serialised. The ID and the status of each container follow it.
#[derive(Serialize, Deserialize)]
struct Own<'o, 'a> {
    #[serde(with = "compact")]
    uid: Text<'o>,
    name: Text<'o>,
    resource_version: Text<'o>,
    created: Option<Time>,
    deletion: Option<Time>,
    node: Text<'o>,
    phase: Phase,
    reason: Text<'o>,
    message: Text<'o>,
    start_time: Option<Time>,
    conditions: Cow<'o, [Condition<'a>]>,
}

fn append(bytes: &mut Vec<u8>, value: &impl Serialize) {
    /// postcard's own either starts afresh, or copies a byte at a time.
    struct Appending<'b>(&'b mut Vec<u8>);

    impl Flavor for Appending<'_> {
        type Output = ();

        #[inline]
        fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
            match bytes {
                [] => {}
                [only] => self.0.push(*only),
                _ => self.0.extend_from_slice(bytes),
            }
            Ok(())
        }

        #[inline]
        fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
            self.0.push(byte);
            Ok(())
        }

        fn finalize(self) -> postcard::Result<()> {
            Ok(())
        }
    }

    if postcard::serialize_with_flavor(value, Appending(bytes)).is_err() {
        bytes.clear();
    }
}

/// No UID's bytes are the start of another's.
pub fn pack_uid(uid: &str, into: &mut Vec<u8>) {
    into.clear();
    append(into, &Id::of(uid));
}

impl Packed<Vec<u8>> {
    pub fn of(pod: &Pod) -> Self {
        let mut packed = Self::default();
        packed.fill(pod, Ids::Whole);
        packed
    }

    /// Reuses its allocations.
    pub fn fill(&mut self, pod: &Pod, ids: Ids) {
        let meta = &pod.meta;
        let own = Own {
            uid: (&*meta.uid).into(),
            name: (&*meta.name).into(),
            resource_version: (&*meta.resource_version).into(),
            created: meta.created,
            deletion: meta.deletion,
            node: (&*pod.node).into(),
            phase: pod.phase,
            reason: (&*pod.reason).into(),
            message: (&*pod.message).into(),
            start_time: pod.start_time,
            conditions: (&pod.conditions).into(),
        };
        for part in [&mut self.own, &mut self.metadata, &mut self.spec] {
            part.clear();
        }
        append(&mut self.own, &own);
        for Container { status, .. } in &pod.containers {
            let id = if ids == Ids::Whole { Id::of(&status.id) } else { Id::abridged(&status.id) };
            append(&mut self.own, &(id, status));
        }
        append(&mut self.metadata, meta);
        append(&mut self.spec, pod);
    }
}

impl<B: AsRef<[u8]>> Packed<B> {
    pub fn unpack(&self) -> Option<Pod<'static>> {
        let mut pod: Pod = postcard::from_bytes(self.spec.as_ref()).ok()?;
        pod.meta = postcard::from_bytes(self.metadata.as_ref()).ok()?;
        let (own, mut rest): (Own, _) = postcard::take_from_bytes(self.own.as_ref()).ok()?;
        for container in &mut pod.containers {
            let ((id, status), after) = postcard::take_from_bytes::<(Id, Status)>(rest).ok()?;
            (container.status, rest) = (Status { id: id.text().into(), ..status }, after);
        }
        let meta = &mut pod.meta;
        (meta.uid, meta.name, meta.resource_version) = (own.uid, own.name, own.resource_version);
        (meta.created, meta.deletion, pod.node, pod.phase) = (own.created, own.deletion, own.node, own.phase);
        (pod.reason, pod.message, pod.start_time) = (own.reason, own.message, own.start_time);
        pod.conditions = own.conditions.into_owned();
        Some(pod)
    }
}

/// The UID at the start of a pod's own bytes.
pub fn unpack_uid(own: &[u8]) -> String {
    postcard::from_bytes::<Id>(own).map(|id| id.text()).unwrap_or_default()
}

/// The name that follows it.
pub fn unpack_name(own: &[u8]) -> &str {
    postcard::from_bytes::<(Id, &str)>(own).map_or("", |(_, name)| name)
}
