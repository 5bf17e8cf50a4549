//! What the gate asks of a node's pods.

use std::time::Duration;

use super::{Entry, Store};
use crate::rules::TEARDOWN_MARGIN;
use crate::time::Time;

/// Those of one node.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Teardowns {
    /// The UIDs of the pods that a binding has to wait for.
    pub awaited: Vec<String>,
    /// There may be others that the store has yet to hear of.
    pub in_doubt: bool,
    /// One is past waiting for, and its pod still holds its room.
    pub overdue: bool,
}

impl Store {
    pub fn teardowns(&self, node: &str, now: Time) -> Teardowns {
        let mut all = Teardowns::default();
        for Entry { teardown, bytes, .. } in self.pods_on(node) {
            all.awaited.extend(teardown.is_awaited(now).then(|| bytes.uid()));
            all.in_doubt |= teardown.is_in_doubt(now);
            all.overdue |= !teardown.is_awaited(now) && teardown.holds_room(now);
        }
        all
    }

    /// How long the slowest of them may take in all, before it is overdue.
    pub fn longest_teardown(&self, node: &str, now: Time) -> Duration {
        let stopping = self.pods_on(node).filter(|it| it.teardown.is_awaited(now) || it.teardown.holds_room(now));
        let graces = stopping.filter_map(|entry| Some(self.pods.unpack(entry)?.termination_grace()));
        graces.max().unwrap_or_default().saturating_add(TEARDOWN_MARGIN)
    }

    fn pods_on(&self, node: &str) -> impl Iterator<Item = &Entry> {
        self.indexes.by_node.pods(self.pods.find_name(node)).filter_map(|slot| self.pods.get(slot))
    }
}
