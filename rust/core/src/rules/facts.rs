//! What is known around a pod. Whatever is missing is done without.

use std::time::Duration;

use super::FirstSeen;
use super::events::PodEvents;
use crate::api::meta::{Labels, OwnerRef};
use crate::api::node::Node;
use crate::signals::Signals;
use crate::time::Time;
use crate::workload::{Gang, Owner, Terms};

#[derive(Clone, Copy, Default)]
pub struct Facts<'f> {
    /// None if nothing is known of the pod's node.
    pub node: Option<NodeFacts>,
    /// The labels of the pod's namespace, if they are known.
    pub namespace: Option<&'f Labels<'f>>,
    /// None if Events cannot be read.
    pub events: Option<&'f PodEvents>,
    /// None if the pod has none, is managed, or nothing is known of it that could matter.
    pub owner: Option<&'f Owner>,
    /// What its work is a part of, if that is more than its owner.
    pub workload: Option<&'f Owner>,
    /// What tells its scheduler of its group.
    pub pod_group: Option<&'f Owner>,
    /// Another pod owns it, and is known not to be there.
    pub is_orphaned: bool,
    /// The topmost of its owner's owners.
    pub top: Option<&'f OwnerRef>,
    /// The other pods of that owner, and those of its group.
    pub siblings: Option<&'f Gang>,
    pub group: Option<&'f Gang>,
    /// The words are for others than the pod's own readers, and so must hold nothing that a container wrote.
    pub withholds_output: bool,
    pub setbacks: Setbacks,
    /// None if no Prometheus is asked.
    pub signals: Option<SignalFacts<'f>>,
    /// None for a single look at a pod, as `explain` takes.
    pub watch: Option<Watch<'f>>,
}

impl<'f> Facts<'f> {
    pub fn terms(&self) -> &'f Terms {
        self.owner.map_or(Terms::NONE, Owner::terms)
    }
}

#[derive(Clone, Copy)]
pub struct SignalFacts<'f> {
    pub of_pod: &'f Signals,
    /// The time that the last whole answer was for.
    pub as_of: Time,
    /// There has been none since, though it was asked for.
    pub is_failing: bool,
}

/// What the leader has run into, in trying to end the pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Setbacks {
    /// The API server has refused the pod's deadline, which is not to be tried again before this.
    pub deadline_refused_until: Option<Time>,
    /// Its phase has had to wait for a gate.
    pub no_gate: bool,
}

/// The default is a node that does not exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeFacts {
    pub exists: bool,
    pub ready: bool,
    pub unreachable: bool,
    /// When `ready` last changed.
    pub since: Option<Time>,
    pub is_virtual: bool,
}

impl From<&Node<'_>> for NodeFacts {
    fn from(node: &Node) -> Self {
        Self {
            exists: true,
            ready: node.ready,
            unreachable: node.unreachable,
            since: node.since,
            is_virtual: node.is_virtual(),
        }
    }
}

/// What comes of having watched the pod.
///
/// Its times are on the watcher's own clock, which nobody can set, and which stands still while the watcher is blind.
#[derive(Clone, Copy)]
pub struct Watch<'f> {
    pub first_seen: &'f FirstSeen,
    pub now: Duration,
    /// None while the watcher is blind.
    pub live_since: Option<Duration>,
    /// By when kubelets have had the time to report again, after the last outage.
    pub caught_up: Duration,
}
