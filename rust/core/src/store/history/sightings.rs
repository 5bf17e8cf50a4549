//! Turns the rows of an audit into sightings, so that history tells of trouble just as `audit` does.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashSet;

use super::world::StoreView;
use crate::api::meta::{self, OwnerRef};
use crate::api::pod::{ConditionKind, Pod};
use crate::api::resources::Resources;
use crate::history::{Case, Holder, Sighting, Stored, Workload};
use crate::plan::EpisodeId;
use crate::policy::FindingKind;
use crate::rules::findings::Found;
use crate::store::audit::{Origin, Row, Trouble, Troubled};
use crate::store::indexes::Key;
use crate::store::lineage::Ancestor;
use crate::store::{Entry, Slot, Store};
use crate::time::Time;
use crate::workload::{Membership, Owner, telling_labels};

/// A pod that lastcall has ended is stuck anew only if it lasts this long, however short `stuck-after` is.
const TO_END: Duration = Duration::from_secs(60);

pub(super) fn holder(pod: &Pod, since: Time) -> Holder {
    let held = if pod.node.is_empty() { Resources::default() } else { pod.requests().without_zeros() };
    let (name, uid, node) = (pod.meta.name.to_string(), pod.meta.uid.to_string(), pod.node.to_string());
    // A saved pod may have no UID.
    Holder { uid: if uid.is_empty() { name.clone() } else { uid }, name, node, held: held.in_units(), since }
}

/// One that has ended holds nothing, though it may be stuck.
pub(super) fn present_holder(pod: &Pod, since: Time) -> Holder {
    let mut it = holder(pod, since);
    it.held.retain(|_, _| !pod.phase.is_terminal());
    it
}

pub(super) fn reference(pod: &Pod) -> OwnerRef {
    OwnerRef {
        api_version: "v1".into(),
        kind: "Pod".into(),
        name: (*pod.meta.name).into(),
        uid: (*pod.meta.uid).into(),
    }
}

impl Store {
    pub(super) fn workload_of(&self, pod: &Pod, entry: &Entry) -> Workload {
        let (meta, membership) = (&pod.meta, entry.is_marked.then(|| Membership::of(pod)).flatten());
        let ancestry = self.owners.ancestry(&meta.namespace, meta.owner.as_ref().map(Into::into).as_ref(), membership);
        let mut workload = self.workload_along(&meta.namespace, ancestry);
        workload.lineage.extend(workload.lineage.is_empty().then(|| reference(pod)));
        Workload { pod_labels: Some(telling_labels(&meta.labels).collect()), ..workload }
    }

    /// `own` has its labels, as it may not be kept.
    pub(super) fn workload_under(&self, owner: &Owner, own: &meta::Labels) -> Workload {
        let mut names = self.names_from(owner);
        names.truncate(names.iter().rposition(|it| it.kind != "Pod").map_or(1, |top| top + 1));
        let mut workload = self.workload_along(&owner.namespace, names);
        workload.labels = telling_labels(&owner.pod_labels).chain(telling_labels(own)).chain(workload.labels).collect();
        workload
    }

    fn workload_along(&self, namespace: &str, ancestry: Vec<Ancestor>) -> Workload {
        let mut workload = Workload { namespace: namespace.into(), ..Workload::default() };
        for it in ancestry {
            let kept = self.kept(namespace, it.engine, &it.name, &it.uid);
            workload.labels.extend(kept.into_iter().flat_map(|kept| telling_labels(&kept.labels)));
            let Ancestor { api_version, kind, name, uid, .. } = it;
            let uid = kept.filter(|_| uid.is_empty()).map_or(uid, |kept| kept.owner.uid.to_string());
            workload.lineage.push(OwnerRef { api_version, kind: kind.into(), name: name.into(), uid: uid.into() });
        }
        workload
    }

    /// What is wrong with those pods and owners, which are of one workload.
    pub(super) fn sight(&self, pods: &HashSet<Slot>, owners: &HashSet<Key>, now: Time) -> Vec<Sighting> {
        let mut stuck: Vec<_> = (pods.iter().filter_map(|slot| Some((*slot, self.pods.get(*slot)?))))
            .filter(|(_, entry)| entry.episodes().next().is_some())
            .filter_map(|(slot, entry)| Some((slot, entry, self.pods.unpack(entry)?)))
            .collect();
        stuck.sort_by(|a, b| a.2.meta.name.cmp(&b.2.meta.name));
        // Words are costly, and only those of a sighting's first pod are wanted.
        let unworded = |EpisodeId { finding, since }: &EpisodeId| {
            let (message, hint, held, stuck_at, culprits) = Default::default();
            Found { kind: finding.clone(), since: *since, stuck_at, message, hint, held, culprits }
        };
        let of_pods = stuck.iter().flat_map(|(slot, entry, pod)| {
            let is_ending = move |it: &EpisodeId| {
                let is_recorded = pod.condition_true(ConditionKind::Finished).is_some();
                is_recorded && it.finding == FindingKind::Unfinished && now < it.since + TO_END
            };
            entry.episodes().filter(move |(it, _)| !is_ending(it)).map(move |(episode, _)| Trouble {
                namespace: &pod.meta.namespace,
                workload: Ancestor::of_pod(&pod.meta.name),
                found: unworded(episode),
                subject: Troubled::Pod(*slot, entry, &pod.meta.name),
            })
        });
        let of_owners = owners.iter().filter_map(|key| {
            let (kept, episode) = (self.owners.get(*key)?, self.stalls.episode_of(*key)?);
            let found = Found { since: episode.since, ..self.stall_of(*key, kept, now)?.0 };
            let (namespace, workload) = (&kept.owner.namespace, Ancestor::of(kept.owner.engine, &kept.owner.name));
            Some(Trouble { namespace, workload, found, subject: Troubled::Owner(*key, kept) })
        });
        self.sightings(self.rows(of_pods.chain(of_owners).collect(), now), now)
    }

    /// One for each run and finding.
    fn sightings(&self, mut rows: Vec<Row>, now: Time) -> Vec<Sighting> {
        rows.sort_by_key(|row| row.found.since);
        let mut all = BTreeMap::<_, Sighting>::new();
        for row in rows {
            let Some(mut sighting) = self.sighting(&row) else { continue };
            let OwnerRef { kind, name, uid, .. } = sighting.workload.run();
            let id = (row.namespace, kind, name, uid, row.found.kind);
            if let Some(first) = all.get_mut(&id) {
                first.merge(sighting);
                continue;
            }
            if let Origin::Pod(slot) = row.origin
                && let Some(entry) = self.pods.get(slot).filter(|_| sighting.message.is_empty())
                && let Some(verdict) = self.judged(entry, now, |pod, facts, judgement| judgement.verdict(pod, facts))
                && let Some(found) = verdict.findings().find(|it| it.kind == id.4)
            {
                (sighting.message, sighting.hint) = (found.message.clone(), found.hint.clone());
                (sighting.stuck_at, sighting.dry_run) = (found.stuck_at, verdict.dry_run);
                sighting.culprits.extend(found.culprits.iter().cloned());
            }
            sighting.stuck_at = sighting.stuck_at.or(Some(now));
            all.insert(id, sighting);
        }
        all.into_values().collect()
    }

    fn sighting(&self, Row { origin, found, members, culprits, .. }: &Row) -> Option<Sighting> {
        let (mut workload, stalled, dry_run) = match *origin {
            Origin::Pod(slot) => {
                let entry = self.pods.get(slot)?;
                (self.workload_of(&self.pods.unpack(entry)?, entry), None, entry.needs().dry_run)
            }
            Origin::Owner(key) => {
                let (kept, owner) = self.owners.get(key).map(|kept| (kept, &kept.owner))?;
                (self.workload_under(owner, &kept.labels), Some(owner.reference()), self.is_in_a_dry_run(owner))
            }
        };
        let mut holders = Vec::new();
        for (slot, since) in members {
            let Some(pod) = self.pods.get(*slot).and_then(|entry| self.pods.unpack(entry)) else { continue };
            if *origin != Origin::Pod(*slot) {
                workload.merge(Workload {
                    pod_labels: Some(telling_labels(&pod.meta.labels).collect()),
                    ..Workload::default()
                });
            }
            holders.push(present_holder(&pod, *since));
        }
        Some(Sighting {
            workload,
            stalled,
            is_a_streak: matches!(found.kind, FindingKind::Failing | FindingKind::Overdue),
            finding: found.kind.name().into(),
            since: found.since,
            stuck_at: found.stuck_at,
            message: found.message.clone(),
            hint: found.hint.clone(),
            holders,
            culprits: culprits.clone(),
            dry_run,
        })
    }

    /// For an observer: the stuck work, as the open incidents that a controller would keep of it.
    pub fn stuck_now(&mut self, now: Time) -> Vec<Stored> {
        self.settle(now);
        let mut cases = BTreeMap::<_, Vec<_>>::new();
        for sighting in self.sightings(self.rows(self.troubles(now), now), now) {
            let OwnerRef { kind, name, .. } = sighting.workload.top();
            cases.entry((sighting.workload.namespace.clone(), kind, name)).or_default().push(sighting);
        }
        let world = StoreView { store: self, now };
        cases.into_values().flat_map(|sightings| Case::first_look(&sightings, &world, now)).collect()
    }
}
