//! What a pod's labels say of the workload that it is part of. They are there even where its owners cannot be read.

use super::Engine;
use super::engines::{MARKS, pod_group};
use crate::api::pod::Pod;

/// A label or annotation by which an engine marks its pods, and how to read a pod that has it.
pub(super) struct Mark {
    pub key: &'static str,
    pub read: for<'p> fn(&'p Pod<'p>, &'p str) -> Membership<'p>,
}

/// A bit for the length of each mark's key, which rules most labels out.
const MARK_LENGTHS: u64 = {
    let (mut lengths, mut place) = (0, 0);
    while place < MARKS.len() {
        lengths |= 1 << (MARKS[place].key.len() % 64);
        place += 1;
    }
    lengths
};

#[derive(Clone, Copy, Debug)]
pub struct Membership<'p> {
    /// The object that they name.
    pub workload: Option<(&'static Engine, &'p str)>,
    /// The pod is all the work that there is, whatever owns it.
    pub is_the_workload: bool,
    /// The key and the value that the members of its gang share. None for a pod that works alone.
    pub gang: Option<(&'static str, &'p str)>,
    /// The pods of another attempt are another gang.
    pub attempt: &'p str,
    pub purpose: Purpose,
    pub part: Part,
    /// The members that can stand in for it, such as `executor`. Empty is all of them.
    pub pool: &'p str,
    /// Of that pool. What the workload itself states comes first.
    pub minimum: Minimum,
    /// It is among those that are failed to end a hang.
    pub fails_for_a_hang: bool,
    pub sequel: Sequel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Batch,
    /// It serves, or holds room for other pods.
    Service,
    /// It is part of a cluster, which is batch work only if one job has brought it up.
    Either,
}

/// The later waits for the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The work is over when it is.
    Driver,
    Leader,
    Worker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Minimum {
    Unknown,
    Everyone,
    AtLeast(u32),
}

/// What its engine does once it has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sequel(pub Replacement, pub &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    Never,
    UpToALimit,
    WithoutLimit,
}

impl<'p> Membership<'p> {
    pub(super) const ALONE: Self = Self {
        workload: None,
        is_the_workload: false,
        gang: None,
        attempt: "",
        purpose: Purpose::Batch,
        part: Part::Worker,
        pool: "",
        minimum: Minimum::Unknown,
        fails_for_a_hang: true,
        sequel: Sequel(Replacement::UpToALimit, ""),
    };

    pub fn of(pod: &'p Pod<'p>) -> Option<Self> {
        let labels = pod.meta.labels.iter().map(|(key, value)| (&**key, &**value));
        let pairs = labels.chain(pod.meta.annotations.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes())));
        let marks = pairs.filter(|(key, _)| MARK_LENGTHS >> (key.len() % 64) & 1 == 1).filter_map(|(key, value)| {
            let place = MARKS.iter().position(|mark| mark.key.as_bytes() == key).filter(|_| !value.is_empty())?;
            Some((place, str::from_utf8(value).ok()?))
        });
        let marked = || marks.min().map(|(place, value)| (MARKS[place].read)(pod, value));
        pod_group::placeholder(pod).or_else(marked).or_else(|| pod_group::built_in(pod))
    }

    /// It is the workload's own path, where the gang goes by the workload's name.
    pub fn gang_id(&self, namespace: &str) -> Option<String> {
        let (key, value) = self.gang?;
        let named = self.workload.filter(|(_, name)| *name == value);
        let path = named.map_or_else(|| [key, namespace, value].join("/"), |(engine, _)| engine.path(namespace, value));
        Some(if matches!(self.attempt, "" | "0") { path } else { format!("{path}/{}", self.attempt) })
    }
}
