//! Puts together what an engine goes by when it speaks of one of its owners.

use super::indexes::Key;
use super::lineage::MAX_DEPTH;
use super::owners::KeptOwner;
use super::{Entry, Slot, Store, key};
use crate::api::pod::Pod;
use crate::plan::observed;
use crate::rules::events::PodEvents;
use crate::rules::findings::{Found, owners};
use crate::rules::{Facts, Judgement, judge};
use crate::time::Time;
use crate::workload::{Attempt, Engine, Gang, Surroundings};

/// Judging more for one owner's finding would hold up the rest.
pub(super) const MOST_ATTEMPTS: u32 = 2000;

impl Store {
    pub(super) fn surroundings<'s>(&'s self, key: Key, kept: &'s KeptOwner, now: Time) -> Surroundings<'s> {
        self.down_to(MAX_DEPTH, key, kept, now)
    }

    fn down_to<'s>(&'s self, depth: usize, own: Key, kept: &'s KeptOwner, now: Time) -> Surroundings<'s> {
        let (owner, gang) =
            (&kept.owner, |key: Option<Key>| key.and_then(|it| self.gangs.get(it)).unwrap_or(Gang::EMPTY));
        let children = self.owners.children(owner).filter(|_| depth > 0);
        let mut children: Vec<_> = children.map(|(key, child)| self.down_to(depth - 1, key, child, now)).collect();
        children.sort_by_key(|child| (child.owner.created, &child.owner.name));
        let saved = self.events_of(&owner.uid, owner.engine.kind, &owner.namespace, &owner.name);
        let events = || kept.events.as_deref().into_iter().chain(saved);
        // Labels name a `TrainJob`'s pods only by its `JobSet`, which has the same name.
        let namesakes = [owner.engine].into_iter().chain(owner.engine.owns.iter().filter_map(|it| Engine::of("", it)));
        let mut paths =
            namesakes.filter(|it| it.pods.is_none()).filter_map(|it| key(&it.path(&owner.namespace, &owner.name)));
        let pods = gang(Some(own));
        Surroundings {
            now,
            owner,
            pods,
            group: gang(paths.find(|path| self.gangs.get(*path).is_some())),
            sees_pods: self.is_opted_in_by_template(owner),
            refusal: events().filter_map(PodEvents::refusal).max(),
            warning: events().filter_map(PodEvents::other_warning).max(),
            children,
            attempts: Box::new(move || {
                self.attempts(self.gangs.members(own).filter(|_| pods.size() <= MOST_ATTEMPTS), now)
            }),
        }
    }

    /// Oldest first.
    pub(super) fn attempts(&self, slots: impl Iterator<Item = Slot>, now: Time) -> Vec<Attempt> {
        let attempt = |pod: &Pod, facts: &Facts, judgement: &Judgement| observed::attempt(pod, facts, judgement, now);
        let mut attempts: Vec<_> = slots.filter_map(|slot| self.judged(self.pods.get(slot)?, now, attempt)).collect();
        attempts.sort_by(|a, b| (a.created, &a.pod).cmp(&(b.created, &b.pod)));
        attempts
    }

    /// What `read` makes of the pod, as on a single look.
    pub(super) fn judged<T>(
        &self,
        entry: &Entry,
        now: Time,
        read: impl Fn(&Pod, &Facts, &Judgement) -> T,
    ) -> Option<T> {
        let pod = self.pods.unpack(entry)?;
        let facts = self.facts(&pod, entry, entry.memory.as_ref().map_or(PodEvents::NONE, |memory| memory.events()));
        Some(read(&pod, &facts, &judge(&pod, &facts, &self.policy, now)))
    }

    /// The owner's own finding, and whether that is in doubt. It may be one that has yet to begin.
    pub(super) fn stall_of(&self, key: Key, kept: &KeptOwner, now: Time) -> Option<(Found, bool)> {
        let stall = self.surroundings(key, kept, now).stall()?;
        let stuck_after =
            owners::stuck_after(&kept.owner, self.namespaces.labels(&kept.owner.namespace), &self.policy)?;
        let is_in_doubt = stall.is_in_doubt;
        Some((owners::found(stall, stuck_after), is_in_doubt))
    }

    /// The same, as an observer shows it.
    pub(super) fn finding_of(&self, key: Key, kept: &KeptOwner, now: Time) -> Option<Found> {
        let (found, is_in_doubt) = kept.is_selected.then(|| self.stall_of(key, kept, now))??;
        (!is_in_doubt && found.since <= now).then_some(found)
    }
}
