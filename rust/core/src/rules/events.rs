//! What the Events of a pod or an owner say, boiled down to a few bytes for each.

use std::time::Duration;

use super::custom::Warnings;
use super::first_seen::{Heard, KubeletSign};
use super::problems::is_passing_fault;
use super::withheld;
use crate::api::event::Event;
use crate::fingerprint;
use crate::policy::Policy;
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

/// What an Event tells of the kubelet's attempts at one container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attempt {
    Began,
    Failed,
    /// It has made none in this pass.
    BackedOff,
}

impl Attempt {
    fn of(event: &Event) -> Option<Self> {
        match &*event.reason {
            "Pulling" => Some(Self::Began),
            "BackOff" => Some(Self::BackedOff),
            "Failed" if event.note.contains("ImagePullBackOff") => Some(Self::BackedOff),
            "Failed" | "InspectFailed" => Some(Self::Failed),
            _ => None,
        }
    }
}

/// One Event, however often it has recurred.
#[derive(Clone, Debug)]
pub(super) struct EventNote {
    id: u64,
    container: Option<u64>,
    count: i32,
    normal: bool,
    /// It tells of a fault that is likely to pass.
    pub passing: bool,
    pub word: Word,
    pub attempt: Option<Attempt>,
    pub heard: Heard,
}

impl EventNote {
    /// An Event that names no container may be about any.
    pub fn may_concern(&self, container: &str) -> bool {
        self.container.is_none_or(|it| it == fingerprint(container))
    }

    pub fn shares_container_with(&self, other: &Self) -> bool {
        self.container.zip(other.container).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

/// What a pod with no sandbox is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Blocker {
    Volume,
    Sandbox,
}

/// What a Warning is about. The latest of each is kept in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Topic {
    Blocked(Blocker),
    /// A volume is being made ready, which can take hours.
    Preparing,
    Pull,
    PodCreation,
    Kill,
    /// No autoscaler is adding a node for the pod after all.
    NoScaleUp,
    /// Such as every pass repeats, or the scheduler gave before it found a node.
    Routine,
    Other,
}

#[derive(Clone, Debug)]
struct Quote {
    topic: Topic,
    at: Time,
    /// The reason, a colon and the note.
    text: Box<str>,
}

impl Quote {
    fn note(&self) -> &str {
        self.text.split_once(": ").map_or(&self.text, |(_, note)| note)
    }
}

#[derive(Clone, Debug, Default)]
pub struct PodEvents {
    pub(super) notes: Vec<EventNote>,
    quotes: Vec<Quote>,
    pub warnings: Warnings,
    /// When an autoscaler first and last said that it is adding a node for the pod.
    scale_up: Option<(Time, Time)>,
}

impl PodEvents {
    pub const NONE: &Self = &Self { notes: Vec::new(), quotes: Vec::new(), warnings: Warnings::NONE, scale_up: None };

    pub fn is_empty(&self) -> bool {
        self.notes.is_empty() && self.quotes.is_empty() && self.warnings.is_empty() && self.scale_up.is_none()
    }

    /// What the kubelet or the scheduler last complained of, such as a failed mount.
    pub fn latest_warning(&self) -> Option<&str> {
        let weight = |quote: &&Quote| {
            (!matches!(quote.topic, Topic::Routine | Topic::NoScaleUp), quote.topic != Topic::Other, quote.at)
        };
        self.quotes.iter().max_by_key(weight).map(|quote| &*quote.text)
    }

    /// The latest Warning that is about nothing that has a finding of its own.
    pub fn other_warning(&self) -> Option<(Time, &str)> {
        self.on(Topic::Other).map(|quote| (quote.at, &*quote.text))
    }

    pub(super) fn kill_failure(&self) -> Option<&str> {
        self.on(Topic::Kill).map(Quote::note)
    }

    /// When an autoscaler began to add a node for the pod, unless it has given up.
    pub(super) fn scaling_up_since(&self) -> Option<Time> {
        let (first, last) = self.scale_up?;
        self.on(Topic::NoScaleUp).is_none_or(|refusal| refusal.at <= last).then_some(first)
    }

    fn on(&self, topic: Topic) -> Option<&Quote> {
        self.quotes.iter().find(|quote| quote.topic == topic)
    }

    /// Unless the pod has since got past it.
    pub(super) fn blocker(&self) -> Option<(Blocker, &str)> {
        let blockers =
            self.quotes.iter().filter_map(|it| if let Topic::Blocked(by) = it.topic { Some((by, it)) } else { None });
        let (blocker, quote) = blockers.max_by_key(|(_, quote)| quote.at)?;
        let mut progress = self.notes.iter().filter(|note| matches!(note.word, Word::Pulling | Word::Pulled));
        progress.all(|note| note.heard.latest.at < Some(quote.at)).then(|| (blocker, quote.note()))
    }

    /// When the kubelet last said that it is changing a volume's ownership, and its words.
    pub(super) fn preparation(&self) -> Option<(Time, &str)> {
        let quote = self.on(Topic::Preparing)?;
        Some((quote.at, quote.note().trim_start_matches("(combined from similar events): ")))
    }

    pub(super) fn pull_failure(&self) -> Option<&str> {
        self.on(Topic::Pull).map(Quote::note)
    }

    /// An owner's latest complaint that it could not create something.
    pub fn refusal(&self) -> Option<(Time, &str)> {
        self.on(Topic::PodCreation).map(|quote| (quote.at, quote.note()))
    }

    pub(super) fn is_pulling(&self) -> bool {
        let latest = |word| self.notes.iter().filter(|note| note.word == word).map(|note| note.heard.latest.at).max();
        latest(Word::Pulling) > latest(Word::Pulled).max(latest(Word::Failed))
    }

    /// True if it is the first on its topic, or tells of more progress.
    fn quote(&mut self, event: &Event, at: Time) -> bool {
        let topic = match &*event.reason {
            "FailedMount" | "FailedMapVolume" | "FailedAttachVolume" => Topic::Blocked(Blocker::Volume),
            "FailedCreatePodSandBox" | "NetworkNotReady" => Topic::Blocked(Blocker::Sandbox),
            "Failed" if event.note.starts_with("Failed to pull image") => Topic::Pull,
            "VolumePermissionChangeInProgress" => Topic::Preparing,
            "FailedCreate" => Topic::PodCreation,
            // Each engine has its own word for that.
            reason if event.regarding.kind != "Pod" && reason.contains("Creat") => Topic::PodCreation,
            "FailedKillPod" => Topic::Kill,
            "FailedScaleUp" => Topic::NoScaleUp,
            "FailedScheduling" | "MissingClusterDNS" | "DNSConfigForming" => Topic::Routine,
            _ => Topic::Other,
        };
        let note = || {
            if topic == Topic::Other {
                withheld::of_event(&event.reason, &event.note).into()
            } else {
                event.note.clone()
            }
        };
        let text = || excerpt(&format!("{}: {}", event.reason, note()), WARNING_BYTES).into();
        let Some(kept) = self.quotes.iter_mut().find(|quote| quote.topic == topic) else {
            self.quotes.reserve_exact(1);
            self.quotes.push(Quote { topic, at, text: text() });
            return true;
        };
        // The kubelet's own time-out for the volumes says less than the failure behind it.
        let is_vague = |note: &str| note.starts_with("Unable to attach or mount volumes");
        if (!is_vague(&event.note), at) >= (!is_vague(kept.note()), kept.at) {
            kept.text = text();
        }
        kept.at = kept.at.max(at);
        matches!(topic, Topic::Preparing | Topic::NoScaleUp)
    }

    /// Takes in an Event that arrived at `now`, on the watcher's clock. True if it could change a verdict or a finding.
    pub fn add(&mut self, event: &Event, now: Duration, policy: &Policy) -> bool {
        let is_news_to_rules = policy.file.is_some() && self.warnings.add(event);
        self.note(event, now) || is_news_to_rules
    }

    fn note(&mut self, event: &Event, now: Duration) -> bool {
        let at = event.at.unwrap_or_default();
        // Those of the Cluster Autoscaler and of Karpenter.
        if matches!(&*event.reason, "TriggeredScaleUp" | "Nominated") {
            let (first, last) = self.scale_up.unwrap_or((at, at));
            self.scale_up = Some((first.min(event.first.unwrap_or(at)), last.max(at)));
            return true;
        }
        let is_new_topic = event.warning && event.reporter != "lastcall" && self.quote(event, at);
        let Some(word) = Word::of(event) else { return is_new_topic };
        let (id, count) = (fingerprint((&event.meta.name, &event.reason)), event.count.max(1));
        let sign = KubeletSign { at: Some(at), heard: now, conclusive: word == Word::Failed };
        if let Some(note) = self.notes.iter_mut().find(|note| note.id == id) {
            let is_news = (sign.at, count) > (note.heard.latest.at, note.count);
            if is_news {
                note.heard.push(sign);
                note.count = count;
            }
            return is_news;
        }
        self.notes.reserve_exact(1);
        self.notes.push(EventNote {
            id,
            container: event.regarding.container().map(fingerprint),
            count,
            normal: !event.warning,
            passing: word == Word::Failed && is_passing_fault(&event.note),
            word,
            attempt: Attempt::of(event),
            heard: Heard::new(sign),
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
