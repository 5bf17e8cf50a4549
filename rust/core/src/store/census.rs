//! Counts the stuck workloads of a controller's store.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::indexes::Key;
use super::{Entry, Store, key};

impl Store {
    /// By namespace and finding. It costs a step for each stuck pod.
    pub fn stuck_workloads(&self) -> BTreeMap<(String, String), usize> {
        let mut stuck = HashSet::default();
        for (slot, entry) in self.indexes.stuck.iter().filter_map(|&slot| Some((slot, self.pods.get(slot)?))) {
            let (namespace, workload) = (self.pods.namespace_of(entry), self.topmost(entry).ok_or(slot));
            stuck.extend(entry.episodes().map(|(episode, _)| (namespace, &episode.finding, workload)));
        }
        for it in self.stalls.open() {
            let workload = key(&it.top.as_ref().unwrap_or(&it.owner).uid);
            stuck.extend(workload.map(|workload| (&*it.namespace, &it.episode.finding, Ok(workload))));
        }
        let mut counts = BTreeMap::new();
        for (namespace, finding, _) in stuck {
            *counts.entry((namespace, finding.name())).or_default() += 1;
        }
        counts.into_iter().map(|((namespace, finding), count)| ((namespace.into(), finding.into()), count)).collect()
    }

    /// None for a pod that is a workload by itself.
    fn topmost(&self, entry: &Entry) -> Option<Key> {
        let top = entry.owner.and_then(|owner| self.owners.top(&self.owners.get(owner)?.owner));
        top.and_then(|top| key(&top.uid)).or(entry.group).or(entry.owner)
    }
}
