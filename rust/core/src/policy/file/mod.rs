//! The policy file, compiled: profiles of settings, and the operator's rules.

mod lint;
mod read;
mod schema;
mod shape;
mod yaml;

use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub use schema::json_schema;

use super::{Match, PodPolicy};
use crate::policy::FindingKind;
use crate::text::inert;

#[derive(Clone, Debug)]
pub struct PolicyFile {
    pub profiles: Vec<Profile>,
    pub rules: Vec<Arc<Rule>>,
    /// For each set of signs, the places of the rules that can hold, and the signs that each of them needs.
    by_signs: Vec<Box<[(usize, Signs)]>>,
    /// The scopes of the `wait` rules that go by the labels of a namespace.
    pub(super) shields_by_namespace: Vec<Match>,
    /// Some profile has the setting `essential`.
    pub names_essentials: bool,
}

impl PolicyFile {
    fn new(profiles: Vec<Profile>, rules: Vec<Arc<Rule>>) -> Self {
        let needed = || rules.iter().map(|rule| Signs::needed_by(rule)).enumerate();
        let possible = |shown| needed().filter(|(_, it)| Signs(shown).include(*it)).collect();
        let shields = rules.iter().filter(|it| it.effect == Effect::Wait && it.scope.namespace_selector.is_some());
        Self {
            by_signs: (0..=Signs::ALL.0).map(possible).collect(),
            shields_by_namespace: shields.map(|it| it.scope.clone()).collect(),
            names_essentials: profiles.iter().any(|it| !it.settings.essential.is_empty()),
            profiles,
            rules,
        }
    }

    /// Those that can hold for a pod with these `signs`, each with the signs that it needs.
    pub fn rules_for(&self, signs: Signs) -> impl Iterator<Item = (&Arc<Rule>, Signs)> {
        self.by_signs[usize::from(signs.0)].iter().map(|&(place, needed)| (&self.rules[place], needed))
    }
}

/// What a pod plainly shows, so that most rules need not be tested.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signs(u8);

impl Signs {
    pub const WAITING: Self = Self(1);
    pub const RESTARTED: Self = Self(2);
    pub const RUNNING: Self = Self(4);
    pub const WARNED: Self = Self(8);
    pub const FINDING: Self = Self(16);
    const ALL: Self = Self(31);

    #[must_use]
    pub fn with(self, other: Self, is_shown: bool) -> Self {
        Self(self.0 | if is_shown { other.0 } else { 0 })
    }

    pub fn include(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    fn needed_by(rule: &Rule) -> Self {
        rule.when.iter().fold(Self::default(), |signs, condition| match condition {
            Condition::Waiting { .. } => signs.with(Self::WAITING, true),
            Condition::Restarts { at_least, .. } => signs.with(Self::RESTARTED, *at_least > 0),
            Condition::Running { .. } => signs.with(Self::RUNNING, true),
            Condition::Event { .. } => signs.with(Self::WARNED, true),
            Condition::Finding(_) => signs.with(Self::FINDING, true),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: Arc<str>,
    pub line: usize,
    pub scope: Match,
    /// The flags, with its own settings over them.
    pub settings: PodPolicy,
}

#[derive(Debug)]
pub struct Rule {
    pub name: Arc<str>,
    pub line: usize,
    /// The same across a reload that leaves its name and conditions as they were, so that its clocks run on.
    pub id: u64,
    pub scope: Match,
    /// Never empty. All must hold.
    pub when: Vec<Condition>,
    pub lasting: Duration,
    pub effect: Effect,
    /// It fails no pod in which a main or an init container is at work, even under fail-fast.
    pub spares_work: bool,
    /// One inert line, or empty.
    pub hint: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    Fail { retryable: bool },
    Warn,
    Wait,
}

impl Effect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fail { .. } => "fail",
            Self::Warn => "warn",
            Self::Wait => "wait",
        }
    }
}

#[derive(Debug)]
pub enum Condition {
    Waiting {
        container: Pattern,
        reason: Pattern,
        message: Pattern,
    },
    Restarts {
        container: Pattern,
        at_least: i32,
    },
    /// `init` is None for either kind.
    Running {
        container: Pattern,
        init: Option<bool>,
    },
    Event {
        reason: Pattern,
        message: Pattern,
        not_message: Pattern,
    },
    Finding(FindingKind),
}

#[derive(Debug)]
pub enum Pattern {
    /// It was left out.
    Anything,
    /// Such as `ErrImagePull|ImagePullBackOff`, which needs no regular expression.
    OneOf(Vec<Box<str>>),
    /// Nor does one such as `train-.*`.
    Prefix(Box<str>),
    Regex(Regex),
}

impl Pattern {
    pub fn is_given(&self) -> bool {
        !matches!(self, Self::Anything)
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Anything => true,
            Self::OneOf(words) => words.iter().any(|word| **word == *text),
            Self::Prefix(prefix) => text.strip_prefix(&**prefix).is_some_and(|rest| !rest.contains('\n')),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

/// Something wrong with a file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {what}")]
pub struct Mistake {
    pub line: usize,
    pub what: String,
}

impl Mistake {
    fn at(line: usize, what: impl AsRef<str>) -> Self {
        Self { line, what: inert(what.as_ref()).into_owned() }
    }
}
