//! A pod's Warning Events in their own words, which are kept only where there is a policy file.

use crate::api::event::Event;
use crate::api::pod::{ConditionKind, Container};
use crate::fingerprint;
use crate::rules::context::RuleContext;
use crate::rules::events::Word;
use crate::rules::problems::{StartProblem, start_problem};
use crate::text::excerpt;
use crate::time::Time;

const MAX_WARNINGS: usize = 8;
const MESSAGE_BYTES: usize = 2048;

/// The part of starting a pod that a Warning is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Scheduling,
    Sandbox,
    Pull,
    Other,
}

#[derive(Clone, Debug)]
pub(super) struct WarningEvent {
    id: u64,
    container: Option<u64>,
    pub stage: Stage,
    pub reason: Box<str>,
    pub message: Box<str>,
    pub first: Time,
    pub last: Time,
}

/// The latest few, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Warnings(pub(super) Vec<WarningEvent>);

impl Warnings {
    pub const NONE: Self = Self(Vec::new());

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// True if it is news.
    pub fn add(&mut self, event: &Event) -> bool {
        if !event.warning || event.reporter == "lastcall" {
            return false;
        }
        let last = event.at.unwrap_or_default();
        let (container, message) = (event.regarding.container().map(fingerprint), excerpt(&event.note, MESSAGE_BYTES));
        let (id, mut first) = (fingerprint((&event.reason, &message, container)), event.first.unwrap_or(last));
        if let Some(place) = self.0.iter().position(|kept| kept.id == id) {
            if self.0[place].last >= last && self.0[place].first <= first {
                return false;
            }
            first = first.min(self.0[place].first);
            if self.0[place].last >= last {
                self.0[place].first = first;
                return true;
            }
            self.0.remove(place);
        }
        let (reason, message) = (excerpt(&event.reason, 128).into(), message.into());
        let warning = WarningEvent { id, container, stage: Stage::of(event), reason, message, first, last };
        self.0.reserve_exact(1);
        self.0.insert(self.0.partition_point(|kept| kept.last <= last), warning);
        self.0.drain(..self.0.len().saturating_sub(MAX_WARNINGS));
        true
    }
}

impl Stage {
    fn of(event: &Event) -> Self {
        const OF_PULLS: [&str; 3] = ["Failed to pull image", "Error: ErrImagePull", "Error: ImagePullBackOff"];
        match &*event.reason {
            "FailedScheduling" => Self::Scheduling,
            "FailedMount" | "FailedMapVolume" | "FailedAttachVolume" | "FailedCreatePodSandBox" | "NetworkNotReady" => {
                Self::Sandbox
            }
            "Failed" if OF_PULLS.iter().any(|opening| event.note.starts_with(opening)) => Self::Pull,
            _ => Self::Other,
        }
    }
}

impl WarningEvent {
    /// Whether it tells of what holds an unscheduled pod back now. The scheduler's latest word replaces its others.
    pub fn still_keeps_off_nodes(&self, all: &Warnings) -> bool {
        self.stage != Stage::Scheduling || all.0.iter().all(|it| it.stage != self.stage || it.last <= self.last)
    }

    /// Whether it tells of what holds `container` up now. That could first have started at `startable`.
    pub fn still_holds_up(&self, context: &RuleContext, container: &Container, startable: Time) -> bool {
        let (pod, notes) = (context.pod, context.facts.events.map_or(&[][..], |events| &events.notes));
        let was_followed_by =
            |words: &[Word]| notes.iter().any(|it| words.contains(&it.word) && it.heard.latest.at > Some(self.last));
        self.container.is_none_or(|it| it == fingerprint(&*container.name))
            && match self.stage {
                Stage::Scheduling => false,
                Stage::Sandbox => {
                    pod.condition_true(ConditionKind::SandboxReady).is_none()
                        && !pod.containers.iter().any(Container::is_running)
                        && !was_followed_by(&[Word::Pulling, Word::Pulled])
                }
                Stage::Pull => start_problem(container) == Some(StartProblem::ImagePull),
                Stage::Other => self.last >= startable && !was_followed_by(&[Word::Starting]),
            }
    }
}
