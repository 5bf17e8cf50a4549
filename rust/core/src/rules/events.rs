//! What a pod's Events say, boiled down to a few bytes for each.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::FixedState;

use super::first_seen::{Heard, Sighting};
use super::problems::is_passing_fault;
use crate::api::event::Event;
use crate::text::excerpt;
use crate::time::Time;

const MAX_NOTES: usize = 16;
const WARNING_BYTES: usize = 600;
/// The kubelet allows a pod 25 Events of each type, and then one every five minutes. A few may predate the notes.
const NORMAL_EVENTS_BEFORE_MUTING: i32 = 20;

/// What an Event tells of the kubelet's passes over the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Word {
    Pulling,
    Pulled,
    /// A container was created or started.
    Starting,
    /// A pass met an error.
    Failed,
    /// A pass began.
    Pass,
    /// A volume is not there yet. This comes from outside the passes.
    VolumeFailed,
}

impl Word {
    /// Probes, the scheduler and others report whether or not a pass is blocked, so their reasons are not here.
    fn of(event: &Event) -> Option<Self> {
        let word = match &*event.reason {
            "FailedMount" | "FailedMapVolume" | "FailedAttachVolume" => return Some(Self::VolumeFailed),
            "Pulling" => Self::Pulling,
            "Pulled" => Self::Pulled,
            "Created" | "Started" => Self::Starting,
            "Failed"
            | "BackOff"
            | "InspectFailed"
            | "ErrImageNeverPull"
            | "FailedPostStartHook"
            | "FailedCreatePodSandBox"
            | "FailedCreatePodContainer"
            | "NetworkNotReady" => Self::Failed,
            "MissingClusterDNS"
            | "DNSConfigForming"
            | "FailedToRetrieveImagePullSecret"
            | "SandboxChanged"
            | "FailedSync"
            | "InvalidEnvironmentVariableNames" => Self::Pass,
            _ => return None,
        };
        matches!(&*event.reporter, "kubelet" | "").then_some(word)
    }
}

/// One Event, however often it has recurred.
#[derive(Clone, Debug)]
pub(super) struct Note {
    id: u64,
    container: Option<u64>,
    count: i32,
    normal: bool,
    /// It tells of a fault that is likely to pass.
    pub passing: bool,
    pub word: Word,
    pub heard: Heard,
}

impl Note {
    /// An Event that names no container may be about any.
    pub fn may_concern(&self, container: &str) -> bool {
        self.container.is_none_or(|it| it == fingerprint(container))
    }

    pub fn shares_container_with(&self, other: &Self) -> bool {
        self.container.zip(other.container).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

#[derive(Clone, Debug, Default)]
pub struct PodEvents {
    pub(super) notes: Vec<Note>,
    latest_warning: Option<(Time, Box<str>)>,
}

impl PodEvents {
    pub const NONE: &Self = &Self { notes: Vec::new(), latest_warning: None };

    pub fn is_empty(&self) -> bool {
        self.notes.is_empty() && self.latest_warning.is_none()
    }

    /// What the kubelet or the scheduler last complained of, such as a failed mount.
    pub fn latest_warning(&self) -> Option<&str> {
        self.latest_warning.as_ref().map(|(_, text)| &**text)
    }

    /// Takes in an Event that arrived at `now`, on the watcher's clock. True if it could change a verdict.
    pub fn add(&mut self, event: &Event, now: Duration) -> bool {
        let at = event.at.unwrap_or_default();
        let is_latest = self.latest_warning.as_ref().is_none_or(|(latest, _)| at >= *latest);
        if event.warning && is_latest && event.reporter != "lastcall" {
            let text = format!("{}: {}", event.reason, event.note);
            self.latest_warning = Some((at, excerpt(&text, WARNING_BYTES).into()));
        }

        let Some(word) = Word::of(event) else { return false };
        let (id, count) = (fingerprint((&event.meta.name, &event.reason)), event.count.max(1));
        let sighting = Sighting { at: Some(at), heard: now, conclusive: word == Word::Failed };
        if let Some(note) = self.notes.iter_mut().find(|note| note.id == id) {
            let is_news = (sighting.at, count) > (note.heard.latest.at, note.count);
            if is_news {
                note.heard.push(sighting);
                note.count = count;
            }
            return is_news;
        }
        self.notes.reserve_exact(1);
        self.notes.push(Note {
            id,
            container: event.regarding.container().map(fingerprint),
            count,
            normal: !event.warning,
            passing: word == Word::Failed && is_passing_fault(&event.note),
            word,
            heard: Heard::new(sighting),
        });
        if self.notes.len() > MAX_NOTES {
            self.notes.sort_by_key(|note| note.heard.latest.at);
            self.notes.remove(0);
        }
        true
    }

    /// Whether the kubelet may by now be dropping Events such as `Pulling`, so that their absence proves nothing.
    pub(super) fn may_be_muted(&self) -> bool {
        let normal = self.notes.iter().filter(|note| note.normal).map(|note| note.count).fold(0, i32::saturating_add);
        normal >= NORMAL_EVENTS_BEFORE_MUTING || self.notes.len() == MAX_NOTES
    }
}

pub(super) fn fingerprint(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}
