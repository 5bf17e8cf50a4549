//! What the reading commands ask of an observer's store.

use std::time::Duration;

use super::{Now, Store, key};
use crate::api::meta::Meta;
use crate::plan::{Mode, Observer, observed};
use crate::rules::Verdict;
use crate::time::Time;
use crate::workload::{ENGINES, Ending};

impl Store {
    pub(super) fn observer(&self) -> Option<&Observer> {
        if let Mode::Observer(observer) = &self.mode { Some(observer) } else { None }
    }

    pub(super) fn selects(&self, meta: &Meta) -> bool {
        self.selects_namespace(&meta.namespace) && self.observer().is_none_or(|it| it.selector.matches(&meta.labels))
    }

    pub(super) fn selects_namespace(&self, name: &str) -> bool {
        let named = self.observer().map_or(&[][..], |observer| &observer.namespaces);
        named.is_empty() || name.is_empty() || named.iter().any(|it| it == name)
    }

    /// Brings every verdict up to `now`.
    pub(super) fn settle(&mut self, now: Time) {
        // A pod that turns out to be spare changes its gang once more. No later verdict does.
        for _ in 0..4 {
            self.begin_reviews(Time::from_millis(i64::MAX), now);
            self.wake(Now { wall: now, steady: Duration::ZERO }, 2 * self.pods.capacity());
        }
    }

    /// In the order of the input, for a store that is not asked again.
    pub fn take_verdicts(&mut self, now: Time) -> impl Iterator<Item = Box<Verdict>> {
        self.settle(now);
        self.pods.iter_mut().filter_map(|entry| entry.verdict.take())
    }

    pub fn pod_count(&self) -> usize {
        self.indexes.census.by_outcome.iter().sum()
    }

    /// The kinds of fact that it has had none of.
    pub fn lacks(&self) -> Vec<String> {
        let makers = ENGINES.into_iter().filter(|engine| engine.pods.is_some());
        let owners =
            makers.map(|it| (format!("{}s", it.kind), self.owners.iter().all(|(_, kept)| kept.owner.engine != it)));
        let facts = [("Events".into(), self.early_events.is_empty()), ("nodes".into(), self.nodes.is_empty())];
        let namespaces = ("namespaces".into(), self.policy.reads_namespaces() && self.namespaces.is_empty());
        facts
            .into_iter()
            .chain(owners)
            .chain([namespaces])
            .filter(|(_, is_lacking)| *is_lacking)
            .map(|it| it.0)
            .collect()
    }

    /// How the work of the pod or the owner with this UID has ended, once that is certain.
    pub fn ending(&self, uid: &str, now: Time) -> Option<Ending> {
        if let Some(entry) = self.entry(uid) {
            return self.judged(entry, now, observed::ending)?;
        }
        let Some((key, kept)) = key(uid).and_then(|key| Some((key, self.owners.get(key)?))) else {
            return Some(Ending::failure("Deleted", "It was deleted before its work was done."));
        };
        let gangs: Vec<_> =
            self.gangs_under(key, &kept.owner).into_iter().filter_map(|it| self.gangs.get(it)).collect();
        kept.owner.behaviour.may_have_ended(&gangs).then_some(())?;
        kept.owner.behaviour.ending(&self.attempts(self.pods_under(key, &kept.owner).into_iter(), now))
    }
}
