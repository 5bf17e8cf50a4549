//! A pod as a few hundred bytes, in parts, so that it can share most of them with other pods.

use bstr::BStr;
use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

use super::{Container, Pod, State, Status};
use crate::api::compact::Id;
use crate::time::Time;
use crate::wire::{Bytes, lossy};

#[derive(Clone, Copy, Debug, Default)]
pub struct Packed<B> {
    /// Its names, IDs and times. Its UID comes first.
    pub own: B,
    /// The names of its namespace and its node, as they are. Then what it has in common with the pods of its owner, with
    /// those of its template, and with those in its state.
    pub shared: [B; 5],
}

/// How much of its containers' IDs is kept. Only a search for their processes takes all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ids {
    #[default]
    Whole,
    Abridged,
}

/// Calls `$visit` with each time in a pod, by `&` or by `&mut`. The models leave them out when they are serialised.
macro_rules! each_time {
    ($pod:ident, $visit:expr, $($by:tt)+) => {{
        let mut visit = $visit;
        visit($($by)+ $pod.meta.created);
        visit($($by)+ $pod.meta.deletion);
        visit($($by)+ $pod.start_time);
        for condition in $($by)+ $pod.conditions {
            visit($($by)+ condition.since);
            visit($($by)+ condition.probed);
        }
        for Container { status, .. } in $($by)+ $pod.containers {
            match $($by)+ status.state {
                State::Running { since } => visit(since),
                State::Terminated(exit) => visit($($by)+ exit.at),
                State::Waiting { .. } | State::Unreported => {}
            }
            if let Some(exit) = $($by)+ status.last_exit {
                visit($($by)+ exit.at);
            }
        }
    }};
}

/// A pod's times lie close together, so each is kept as its distance from the one before, and in seconds if it can be.
/// Whether there is one, and its unit, are part of the state.
#[derive(Default)]
struct Deltas {
    last: i64,
}

impl Deltas {
    const UNITS: [i64; 2] = [1000, 1];

    fn append(&mut self, time: Option<Time>, own: &mut Vec<u8>, state: &mut Vec<u8>) {
        let Some(time) = time else { return state.push(u8::MAX) };
        let delta = time.millis() - std::mem::replace(&mut self.last, time.millis());
        let (unit, delta) = if delta % Self::UNITS[0] == 0 { (0, delta / Self::UNITS[0]) } else { (1, delta) };
        state.push(unit);
        append(own, &delta);
    }

    fn take(&mut self, own: &mut &[u8], state: &mut &[u8]) -> Option<Time> {
        self.last += Self::UNITS.get(usize::from(take::<u8>(state)?))? * take::<i64>(own)?;
        Some(Time::from_millis(self.last))
    }
}

/// Its value is the same for every pod of a template. Others can name the owner, or number the pod.
fn is_a_setting(key: &[u8]) -> bool {
    key.starts_with(b"lastcall/")
}

fn append_pairs<T>(pairs: &[(T, T)], as_bytes: fn(&T) -> &[u8], template: &mut Vec<u8>, metadata: &mut Vec<u8>) {
    append(template, &pairs.len());
    for (key, value) in pairs.iter().map(|(key, value)| (as_bytes(key), as_bytes(value))) {
        append(template, &BStr::new(key));
        append(if is_a_setting(key) { &mut *template } else { &mut *metadata }, &BStr::new(value));
    }
}

fn take_pairs<'b, T>(
    from_bytes: fn(Bytes<'static>) -> T,
    template: &mut &'b [u8],
    metadata: &mut &'b [u8],
) -> Option<Vec<(T, T)>> {
    let count = take(template)?;
    let mut pairs = Vec::with_capacity(count);
    for _ in 0..count {
        let key: &[u8] = take(template)?;
        let value: &[u8] = take(if is_a_setting(key) { &mut *template } else { &mut *metadata })?;
        pairs.push((from_bytes(key.to_vec().into()), from_bytes(value.to_vec().into())));
    }
    Some(pairs)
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

fn take<'b, T: Deserialize<'b>>(bytes: &mut &'b [u8]) -> Option<T> {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes).ok()?;
    Some(value)
}

impl Packed<Vec<u8>> {
    /// Reuses its allocations.
    pub fn fill(&mut self, pod: &Pod, ids: Ids) {
        self.shared.iter_mut().for_each(Vec::clear);
        let (meta, Self { own, shared: [namespace, node, metadata, template, state] }) = (&pod.meta, self);
        own.clear();
        append(own, &Id::of(&meta.uid));
        append(own, &(&meta.name, &meta.resource_version, meta.annotation_bytes));
        namespace.extend_from_slice(meta.namespace.as_bytes());
        node.extend_from_slice(pod.node.as_bytes());
        append(metadata, meta);
        append(template, pod);
        append(state, &(pod.phase, &pod.reason, &pod.message, &pod.conditions));
        append_pairs(&meta.labels, |it| it, template, metadata);
        append_pairs(&meta.annotations, |it| it.as_bytes(), template, metadata);
        for Container { status, .. } in &pod.containers {
            append(own, &if ids == Ids::Whole { Id::of(&status.id) } else { Id::abridged(&status.id) });
            append(state, status);
        }
        let mut deltas = Deltas::default();
        each_time!(pod, |time: &Option<Time>| deltas.append(*time, own, state), &);
    }
}

impl Packed<&[u8]> {
    pub fn unpack(mut self) -> Option<Pod<'static>> {
        let Self { own, shared: [namespace, node, metadata, template, state] } = &mut self;
        let mut pod = Pod { meta: take(metadata)?, ..take(template)? };
        let meta = &mut pod.meta;
        meta.uid = take::<Id>(own)?.text().into();
        (meta.name, meta.resource_version, meta.annotation_bytes) = take(own)?;
        [meta.namespace, pod.node] = [namespace, node].map(|name| lossy(name.to_vec().into()));
        (pod.phase, pod.reason, pod.message, pod.conditions) = take(state)?;
        meta.labels = take_pairs(|it| it, template, metadata)?;
        meta.annotations = take_pairs(lossy, template, metadata)?;
        for container in &mut pod.containers {
            container.status = Status { id: take::<Id>(own)?.text().into(), ..take(state)? };
        }
        let mut deltas = Deltas::default();
        each_time!(pod, |time: &mut Option<Time>| *time = deltas.take(own, state), &mut);
        Some(pod)
    }
}

/// The UID at the start of a pod's own bytes.
pub fn unpack_uid(own: &[u8]) -> String {
    postcard::from_bytes::<Id>(own).map(|id| id.text()).unwrap_or_default()
}

pub fn has_uid(own: &[u8], uid: &Id) -> bool {
    postcard::from_bytes::<Id>(own).is_ok_and(|it| it == *uid)
}

/// The name that follows it.
pub fn unpack_name(own: &[u8]) -> &str {
    postcard::from_bytes::<(Id, &str)>(own).map_or("", |(_, name)| name)
}
