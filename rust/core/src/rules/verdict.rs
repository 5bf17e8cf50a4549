use std::borrow::Cow;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::findings::Found;
use super::{Hold, Outcome, Reason};
use crate::api::meta::OwnerRef;
use crate::api::pod::Phase;
use crate::policy::FindingKind;
use crate::policy::file::{Effect, Rule};
use crate::time::Time;

/// A judgement in words, free of the bytes that its pod was read from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub namespace: CompactString,
    pub name: CompactString,
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    pub container: Option<String>,
    pub exit_code: Option<i32>,
    pub message: Option<String>,
    pub finish: bool,
    pub due: Option<Time>,
    pub hold: Option<Hold>,
    pub upcoming: Option<Reason>,
    pub finding: Option<Box<Found>>,
    /// The built-in one, where the first is a `warn` rule's.
    pub second_finding: Option<Box<Found>>,
    /// Of a hang: the pod and the container whose log may say why.
    pub culprit: Option<Box<(String, String)>>,
    /// Of the policy file: the profile in force, and the rule that fails the pod, will, shields it or warns of it.
    pub profile: Option<Arc<str>>,
    pub rule: Option<RuleRef>,
    /// That of the rule which gave the verdict.
    pub rule_hint: Option<String>,

    pub owner: Option<OwnerRef>,
    pub node: CompactString,
    pub phase: Phase,
    /// By its labels, or by its namespace.
    pub opted_in: bool,
    pub dry_run: bool,
    /// A failure by a grace, in a pod that has not been ended.
    pub may_clear: bool,
    /// lastcall has recorded it on the pod.
    pub is_recorded: bool,
    /// These three are for people, and only an observer fills them in.
    pub guard: Option<String>,
    pub caution: Option<String>,
    /// What its engine does next, if it is in trouble and fails.
    pub sequel: Option<Cow<'static, str>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleRef {
    pub name: Arc<str>,
    pub effect: Effect,
    pub hint: String,
}

impl From<&Rule> for RuleRef {
    fn from(rule: &Rule) -> Self {
        Self { name: rule.name.clone(), effect: rule.effect, hint: rule.hint.clone() }
    }
}

impl Verdict {
    pub fn findings(&self) -> impl Iterator<Item = &Found> {
        self.finding.as_deref().into_iter().chain(self.second_finding.as_deref())
    }

    /// As if `kind` were its only finding.
    #[must_use]
    pub fn about(mut self, kind: &FindingKind) -> Self {
        if let Some(second) = self.second_finding.take().filter(|it| it.kind == *kind) {
            self.finding = Some(second);
            self.rule.take_if(|rule| rule.effect == Effect::Warn);
        }
        self
    }

    pub fn retryable(&self) -> Option<bool> {
        self.reason.as_ref()?.retryable()
    }

    pub fn hint(&self) -> Option<&str> {
        let of_rule =
            self.rule_hint.as_ref().or(self.rule.as_ref().map(|rule| &rule.hint)).filter(|hint| !hint.is_empty());
        of_rule.or(self.finding.as_ref().map(|found| &found.hint)).map(String::as_str)
    }

    pub fn action(&self) -> &'static str {
        if self.finish { "finish" } else { "none" }
    }
}
