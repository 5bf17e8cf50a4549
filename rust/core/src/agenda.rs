//! When each of some things is next to be looked at.

use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::HashMap;

use crate::time::Time;

pub struct Agenda<K> {
    in_order: BTreeSet<(Time, K)>,
    by_key: HashMap<K, Time>,
}

impl<K> Default for Agenda<K> {
    fn default() -> Self {
        Self { in_order: BTreeSet::new(), by_key: HashMap::default() }
    }
}

impl<K: Copy + Ord + Hash> Agenda<K> {
    /// One that is on it already keeps the earlier of its two times.
    pub fn add(&mut self, key: K, at: Time) {
        let next = self.by_key.entry(key).or_insert(at);
        self.in_order.remove(&(*next, key));
        *next = at.min(*next);
        self.in_order.insert((*next, key));
    }

    pub fn remove(&mut self, key: K) {
        if let Some(at) = self.by_key.remove(&key) {
            self.in_order.remove(&(at, key));
        }
    }

    pub fn next(&self) -> Option<Time> {
        self.in_order.first().map(|(at, _)| *at)
    }

    pub fn due(&self, now: Time) -> Option<K> {
        self.in_order.first().filter(|(at, _)| *at <= now).map(|(_, key)| *key)
    }
}
