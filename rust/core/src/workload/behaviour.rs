//! The questions that every engine answers. Each has a default, for an engine with nothing to say.

use std::fmt::Debug;

use super::{Attempt, Ending, Gang, Nature, Owner, Stall, Terms};
use crate::api::pod::Pod;
use crate::time::{Time, format_age};

pub trait Behaviour: Debug + Send + Sync {
    /// What it means for the verdicts of its pods.
    fn terms(&self) -> &Terms {
        Terms::NONE
    }

    /// A label selector that covers its pods.
    fn selector(&self) -> &str {
        Default::default()
    }

    /// For one that a store keeps, which has its pods already.
    fn forget_selector(&mut self) {}

    /// Why it has deleted `pod` itself, if it has.
    fn deletion_of(&self, _pod: &Pod) -> Option<Deletion> {
        None
    }

    fn stall(&self, _around: &Surroundings) -> Option<Stall> {
        None
    }

    /// Whether `stall` may ask for attempts that have not failed.
    fn has_failures(&self) -> bool {
        false
    }

    /// Nothing more can go wrong with it, but for its deletion.
    fn is_finished(&self) -> bool {
        false
    }

    /// What it says of the work that it stands beside.
    fn admission(&self) -> Option<Admission> {
        None
    }

    /// False only if `ending` is sure to be none, which spares judging every pod. Each pod is in some of `gangs`.
    fn may_have_ended(&self, _gangs: &[&Gang]) -> bool {
        self.terms().end.is_some()
    }

    /// How its work has ended, once that is certain. The attempts are its pods', oldest first.
    fn ending(&self, _attempts: &[Attempt]) -> Option<Ending> {
        None
    }

    /// Why lastcall may not fail it for one pod's sake.
    fn veto(&self) -> Option<&'static str> {
        Some("its engine has no way for that")
    }

    /// A sentence on what else its stuck work holds up.
    fn blockage(&self, _around: &Surroundings) -> Option<String> {
        None
    }

    /// What `explain` says of it.
    fn describe(&self, around: &Surroundings) -> Summary;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// The owner ran past its deadline.
    Deadline,
    /// The owner ran out of retries, which restarts in place use up too.
    Retries,
    /// The owner has ended for another reason.
    Ended,
    ScaledDown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Queued,
    Granted(Time),
}

/// An owner, with all that is known below it.
pub struct Surroundings<'s> {
    pub now: Time,
    pub owner: &'s Owner,
    /// Those that it owns, and those whose labels name it.
    pub pods: &'s Gang,
    pub group: &'s Gang,
    /// No selector hides any of them.
    pub sees_pods: bool,
    /// Its latest Warning that it could not create something, and when that was.
    pub refusal: Option<(Time, &'s str)>,
    /// Its latest of any other kind.
    pub warning: Option<(Time, &'s str)>,
    /// Oldest first.
    pub children: Vec<Self>,
    /// Those of `pods`, oldest first. It judges each of them, and is empty for very many.
    pub attempts: Box<dyn Fn() -> Vec<Attempt> + 's>,
}

impl<'s> Surroundings<'s> {
    pub fn stall(&self) -> Option<Stall> {
        match &self.owner.deletion {
            Some(deletion) => Stall::held(self, deletion.0, &deletion.1),
            None => self.owner.behaviour.stall(self),
        }
    }

    /// The children that do its work.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.children.iter().filter(|child| child.owner.engine.nature != Nature::Beside)
    }

    pub fn admission(&self) -> Option<Admission> {
        self.children.iter().rev().find_map(|child| child.owner.behaviour.admission())
    }

    pub(super) fn with_its_age(&self, state: String) -> String {
        let age = self.owner.created.map(|created| format!(", {} old", format_age(self.now.since(created))));
        state + &age.unwrap_or_default()
    }

    pub fn refusal_after(&self, after: Option<Time>) -> Option<&'s str> {
        self.refusal.filter(|(at, _)| Some(*at) > after).map(|(_, said)| said)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// A few words beside its name.
    pub state: String,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Plain(String),
    Alarm(String),
}
