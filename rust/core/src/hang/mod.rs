//! Finds pods that run but make no progress, from a node's `/proc`, its cgroups and its containers' logs.
//!
//! Doubt means alive: whatever cannot be read counts as progress, and time that was not observed does not count.

mod cgroups;
mod cpu;
mod evidence;
mod logs;
mod stacks;
mod target;
mod tracker;
mod usage;
mod writing;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use foldhash::HashMap;

pub use cgroups::DiskUse;
pub use logs::{Lines, Output};
pub use stacks::{Snapshot, StackReader, python_stack};
pub use target::Target;

use crate::plan::PodRef;
use crate::procfs::{Root, Scanner};
use tracker::Tracker;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Roots {
    pub proc: PathBuf,
    pub pod_logs: PathBuf,
    pub cgroups: PathBuf,
}

/// The reason of the condition `lastcall/Hung`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HangReason {
    Idle,
    Silent,
    NoProgress,
}

impl HangReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "Idle",
            Self::Silent => "Silent",
            Self::NoProgress => "NoProgress",
        }
    }
}

/// What to write to a pod's condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    Hung {
        reason: HangReason,
        evidence: String,
        snapshot: Snapshot,
    },
    /// Its stacks are to be read again, as a rank that is only silent goes on from where it was.
    Moved(Snapshot),
    /// For a verdict that is waiting.
    StillHung,
    NotHung,
}

/// What the operator has asked of the agent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub reads_stacks: bool,
    pub dry_run: bool,
}

pub struct Detector {
    pub options: Options,
    scanner: Scanner,
    roots: Roots,
    /// By the pod's UID.
    trackers: HashMap<String, Tracker>,
}

impl Detector {
    pub fn new(roots: Roots) -> io::Result<Self> {
        let scanner = Scanner::new(Root::open(&roots.proc)?, Some(roots.cgroups.clone()));
        Ok(Self { options: Options::default(), scanner, roots, trackers: HashMap::default() })
    }

    /// Samples the pods that are due. Returns what has to be written, and how long until another is due.
    pub fn sample(&mut self, targets: &[Target], now: Duration) -> (Vec<(PodRef, Statement)>, Duration) {
        let mut before = std::mem::take(&mut self.trackers);
        let mut due = Vec::new();
        for target in targets {
            let kept = before.remove(&target.pod.uid).filter(|tracker| tracker.follows(target));
            let mut tracker = kept.unwrap_or_else(|| Tracker::new(target, &self.roots, now));
            if tracker.due <= now {
                let needs_a_look = tracker.sample_cheaply(target, &mut self.scanner.root, &self.roots, now);
                due.push((target, tracker, needs_a_look));
            } else {
                self.trackers.insert(target.pod.uid.clone(), tracker);
            }
        }

        // Where every pod has shown life by now, /proc is not even listed.
        let (root, pods) = self.scanner.by_pod(due.iter().any(|(.., needs_a_look)| *needs_a_look));
        let mut statements = Vec::new();
        for (target, mut tracker, needs_a_look) in due {
            let members = pods.get(&*target.pod.uid).map_or(&[][..], Vec::as_slice);
            let processes = needs_a_look.then(|| tracker.look(target, root, members, &self.roots)).flatten();
            let statement = tracker.conclude(target, self.options, root, processes.as_deref(), now);
            let moved = tracker.stacks_due(target, self.options, processes, now).map(Statement::Moved);
            statements.extend(statement.into_iter().chain(moved).map(|statement| (target.pod.clone(), statement)));
            self.trackers.insert(target.pod.uid.clone(), tracker);
        }
        let next = self.trackers.values().map(|tracker| tracker.due.saturating_sub(now)).min();
        (statements, next.unwrap_or(LONGEST_PAUSE))
    }

    /// How many files under `/proc` have been opened.
    pub fn reads(&self) -> u64 {
        self.scanner.root.reads
    }
}
