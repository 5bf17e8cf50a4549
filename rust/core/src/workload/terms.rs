//! What an owner means for the verdicts of its pods, whatever its kind.

use std::time::Duration;

use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    pub started: Option<Time>,
    /// When it fails, and deletes its pods.
    pub deadline: Option<Time>,
    pub suspended: bool,
    /// Set once the outcome is certain, though pods may still be stopping.
    pub end: Option<Box<End>>,
    /// How many it has. They are numbered from 0.
    pub ranks: Option<u32>,
    /// Fewer run at once than there are.
    pub ranks_take_turns: bool,
    /// Each has retries of its own, and the others go on without one that has used them up.
    pub ranks_fail_alone: bool,
    /// Those that have failed for good, such as `1,3-5`.
    pub failed_ranks: String,
    /// The first that matches says what it does about a failed pod.
    pub failure_rules: Vec<FailureRule>,
    /// How many members of a pool it can work with. It needs all of a pool that is not here.
    pub minimums: Vec<(String, u32)>,
    /// The pools whose failed pods it creates again without limit, whatever their `restartPolicy`.
    pub recreated: Vec<String>,
    /// It runs until somebody deletes it.
    pub is_service: bool,
    /// For how long after its end it means to leave its pods running.
    pub keeps_pods_for: Duration,
    /// The field that would have had it stop them. Empty if it should have anyway.
    pub cleanup_field: &'static str,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct End {
    pub succeeded: bool,
    pub reason: String,
    pub message: String,
    pub since: Option<Time>,
    /// From then on. An owner that has simply done all its work has none left.
    pub deletes_pods: bool,
}

/// A rule of a `podFailurePolicy`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FailureRule {
    pub action: FailureAction,
    /// Empty is any container.
    pub container: String,
    /// True for `In`, false for `NotIn`, and none for a rule on conditions.
    pub inclusive: Option<bool>,
    pub exit_codes: Vec<i32>,
    /// The types of those that match when they are True.
    pub conditions: Vec<String>,
}

/// From the mildest on, and by their names in the API. The default is for a pod that no rule matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FailureAction {
    Ignore,
    #[default]
    Count,
    FailIndex,
    FailJob,
}

impl Terms {
    pub const NONE: &Self = &Self {
        started: None,
        deadline: None,
        suspended: false,
        end: None,
        ranks: None,
        ranks_take_turns: false,
        ranks_fail_alone: false,
        failed_ranks: String::new(),
        failure_rules: Vec::new(),
        minimums: Vec::new(),
        recreated: Vec::new(),
        is_service: false,
        keeps_pods_for: Duration::ZERO,
        cleanup_field: "",
    };

    /// False for most owners, whose pods are judged just as if they had none.
    pub fn bear_on_pods(&self) -> bool {
        let may_end_them = self.suspended || self.deadline.is_some() || !self.failure_rules.is_empty();
        let parts_them = self.ranks_take_turns || self.ranks_fail_alone || !self.failed_ranks.is_empty();
        self.end.as_ref().map_or(may_end_them || parts_them, |end| end.deletes_pods)
    }

    pub fn has_given_up_on(&self, rank: u32) -> bool {
        self.failed_ranks.split(',').any(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            first.parse().is_ok_and(|first: u32| first <= rank) && last.parse().is_ok_and(|last: u32| rank <= last)
        })
    }

    /// False for one that was dropped when the owner was scaled down.
    pub fn has_rank(&self, rank: u32) -> bool {
        self.ranks.is_none_or(|ranks| rank < ranks)
    }
}

impl FailureRule {
    pub fn matches(&self, container: &str, code: i32) -> bool {
        (self.container.is_empty() || self.container == container)
            && Some(self.exit_codes.contains(&code)) == self.inclusive
    }
}
