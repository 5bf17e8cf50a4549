//! What the store tells history.

use super::incident::{Amounts, FinalVerdict, Labels, Outcome};
use crate::api::meta::OwnerRef;
use crate::time::Time;
use crate::workload::{Ending, Engine, Nature};

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub namespace: String,
    /// The nearest first. A pod that has none is its own.
    pub lineage: Vec<OwnerRef>,
    pub labels: Labels,
    /// None where there is no pod.
    pub pod_labels: Option<Labels>,
}

/// A pod, with what it holds in vain.
#[derive(Clone, Debug, Default)]
pub struct Holder {
    pub name: String,
    pub uid: String,
    pub node: String,
    pub held: Amounts,
    pub since: Time,
}

/// One run with one finding.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    pub workload: Workload,
    /// The owner that has the finding, if no pod does.
    pub stalled: Option<OwnerRef>,
    /// It stands for any other trouble below that owner.
    pub is_a_streak: bool,
    pub finding: String,
    pub since: Time,
    pub stuck_at: Option<Time>,
    pub message: String,
    pub hint: String,
    pub holders: Vec<Holder>,
    pub culprits: Vec<String>,
    /// Nothing is to be sent about it.
    pub dry_run: bool,
}

/// Something that has happened, whose objects may be gone before anybody looks again.
#[derive(Clone, Debug)]
pub enum Note {
    Finished(Box<Finished>),
    Conclusion(Box<Conclusion>),
}

/// A pod that lastcall has ended, or would have.
#[derive(Clone, Debug)]
pub struct Finished {
    /// With the finding that the pod had before, and the pod as its one holder.
    pub sighting: Sighting,
    pub verdict: FinalVerdict,
}

/// The final outcome of a run.
#[derive(Clone, Debug)]
pub struct Conclusion {
    pub workload: Workload,
    pub run: OwnerRef,
    pub at: Time,
    pub ending: Ending,
    pub dry_run: bool,
}

/// What has become of a pod or an owner that is no longer sighted. A time is one that its status proves.
#[derive(Clone, Debug)]
pub enum Fate {
    /// It has the finding still, though not for long enough to be sighted.
    Same,
    Recovered {
        at: Option<Time>,
        /// The finding may only have flapped.
        may_return: bool,
    },
    Ended(Option<FinalVerdict>),
    Deleted(Option<Time>),
}

/// The present, as far as history asks about it.
pub trait World {
    /// For a pod that had `finding` at `seen_at`. It comes with a holder unless it is gone.
    fn pod(&self, uid: &str, finding: &str, seen_at: Time) -> (Fate, Option<Holder>);

    fn owner(&self, owner: &OwnerRef) -> Fate;

    fn outcome(&self, run: &OwnerRef) -> Option<Outcome>;

    fn is_gone(&self, run: &OwnerRef) -> bool;

    /// One of its pods runs, with nothing wrong.
    fn is_at_work(&self, run: &OwnerRef) -> bool;
}

impl Workload {
    pub fn top(&self) -> OwnerRef {
        self.lineage.last().cloned().unwrap_or_default()
    }

    pub fn run(&self) -> OwnerRef {
        let ends = |it: &&OwnerRef| Engine::of(&it.api_version, &it.kind).is_some_and(|it| it.nature == Nature::Run);
        self.lineage.iter().rfind(ends).cloned().unwrap_or_else(|| self.top())
    }

    /// Takes in another part of the same run.
    pub fn merge(&mut self, other: Self) {
        match (&mut self.pod_labels, other.pod_labels) {
            (Some(ours), Some(theirs)) => ours.retain(|key, value| theirs.get(key) == Some(value)),
            (ours @ None, theirs) => *ours = theirs,
            (Some(_), None) => {}
        }
    }
}

impl Sighting {
    pub fn merge(&mut self, mut other: Self) {
        if other.since < self.since {
            std::mem::swap(self, &mut other);
        }
        self.workload.merge(other.workload);
        self.holders.append(&mut other.holders);
        if self.culprits != other.culprits {
            self.culprits.append(&mut other.culprits);
        }
    }
}

impl Note {
    pub fn workload(&self) -> &Workload {
        match self {
            Self::Finished(it) => &it.sighting.workload,
            Self::Conclusion(it) => &it.workload,
        }
    }
}

/// One that only labels name has no UID.
pub(super) fn is_same(a: &OwnerRef, b: &OwnerRef) -> bool {
    (&a.kind, &a.name) == (&b.kind, &b.name) && (a.uid == b.uid || a.uid.is_empty() || b.uid.is_empty())
}
