//! From a pod up to its topmost owner, and from an owner down to its pods.

use compact_str::{CompactString, format_compact};

use super::indexes::Key;
use super::owners::{KeptOwner, Owners};
use super::{Slot, Store, key};
use crate::api::meta::OwnerRef;
use crate::api::pod::Pod;
use crate::workload::{Engine, Membership, Nature, Owner};

/// A longer line of owners is taken for a circle.
pub const MAX_DEPTH: usize = 8;

/// An object that a pod is under, whether or not it is known.
#[derive(Clone, Debug)]
pub struct Ancestor {
    pub engine: Option<&'static Engine>,
    pub api_version: CompactString,
    pub kind: String,
    pub name: String,
    /// Empty for one that is only named.
    pub uid: String,
}

impl Ancestor {
    pub fn of(engine: &'static Engine, name: &str) -> Self {
        let api_version = format_compact!("{}/{}", engine.group, engine.versions[0]);
        Self { engine: Some(engine), api_version, kind: engine.kind.into(), ..Self::of_pod(name) }
    }

    pub fn of_pod(name: &str) -> Self {
        Self { engine: None, api_version: "v1".into(), kind: "Pod".into(), name: name.into(), uid: String::new() }
    }
}

impl From<&OwnerRef> for Ancestor {
    fn from(OwnerRef { api_version, kind, name, uid }: &OwnerRef) -> Self {
        let (engine, api_version) = (Engine::of(api_version, kind), api_version.clone());
        Self { engine, api_version, kind: kind.to_string(), name: name.to_string(), uid: uid.to_string() }
    }
}

impl Owners {
    /// `key` is that of the UID in the pod's reference.
    pub fn owner_of(&self, pod: &Pod, key: Key) -> Option<&Owner> {
        let owner = &self.get(key)?.owner;
        pod.meta.owner.as_ref().filter(|reference| *reference.uid == *owner.uid).map(|_| owner)
    }

    /// What the pod's labels name, unless that is a later object of the same name.
    pub fn named_by(&self, pod: &Pod) -> Option<&Owner> {
        let (engine, name) = Membership::of(pod)?.workload?;
        let owner = &self.named(engine, &pod.meta.namespace, name)?.1.owner;
        let is_later = owner.created.zip(pod.meta.created).is_some_and(|(owner, pod)| owner > pod);
        (engine.nature == Nature::Beside || !is_later).then_some(owner)
    }

    pub fn parent(&self, owner: &Owner) -> Option<(Key, &KeptOwner)> {
        let reference = owner.parent.as_ref()?;
        let by_name = || self.named(owner.parent_engine()?, &owner.namespace, &reference.name);
        let by_uid = key(&reference.uid).and_then(|key| Some((key, self.get(key)?)));
        by_uid.or_else(|| by_name().filter(|(_, it)| it.owner.uid.is_empty() || reference.uid.is_empty()))
    }

    /// It and those above it that are known, or nothing for a circle.
    pub fn lineage<'o>(&'o self, owner: &'o Owner) -> impl Iterator<Item = &'o Owner> {
        let all = move || std::iter::successors(Some(owner), |it| Some(&self.parent(it)?.1.owner));
        all().take(if all().nth(MAX_DEPTH).is_some() { 0 } else { MAX_DEPTH })
    }

    /// The topmost of its owners. A group's object may be owned by one of its pods.
    pub fn top<'o>(&'o self, owner: &'o Owner) -> Option<&'o OwnerRef> {
        owner.parent.as_ref()?;
        self.lineage(owner).filter_map(|it| it.parent.as_deref()).filter(|it| it.kind != "Pod").last()
    }

    /// The one whose end and minimum count for a pod that has this `owner`, and whose labels name `named`.
    pub fn workload<'o>(&'o self, owner: Option<&'o Owner>, named: Option<&'o Owner>) -> Option<&'o Owner> {
        let above = |it: &'o Owner| Some(&self.parent(it).filter(|_| it.serves_its_parent())?.1.owner);
        let nearest = match owner {
            Some(job) if job.engine.pods.is_some() => {
                named.or_else(|| above(job).filter(|it| it.engine.nature == Nature::Run))
            }
            _ => owner.or(named),
        }?;
        above(nearest).filter(|_| nearest.engine.nature == Nature::Standing).or(Some(nearest))
    }

    /// From the pod's own owner up. Its labels go on where its owners cannot be read.
    pub fn ancestry(&self, namespace: &str, owner: Option<&OwnerRef>, membership: Option<Membership>) -> Vec<Ancestor> {
        let mut names = Vec::<Ancestor>::new();
        if let Some(owner) = owner.filter(|_| !membership.is_some_and(|it| it.is_the_workload)) {
            names.push(owner.into());
            names.extend(self.above(key(&owner.uid).and_then(|key| self.get(key))));
        }
        if let Some((engine, name)) = membership.and_then(|it| it.workload) {
            let by_labels = Ancestor::of(engine, name);
            if engine.nature == Nature::Beside {
                names.insert(0, by_labels);
            } else if names.iter().all(|it| (it.engine, &*it.name) != (Some(engine), name)) {
                names.push(by_labels);
                names.extend(self.above(self.named(engine, namespace, name).map(|(_, kept)| kept)));
            }
        }
        names
    }

    fn above<'o>(&'o self, kept: Option<&'o KeptOwner>) -> impl Iterator<Item = Ancestor> {
        kept.into_iter().flat_map(|kept| self.lineage(&kept.owner)).filter_map(|it| Some(it.parent.as_deref()?.into()))
    }

    /// It, and then all that is below it.
    pub fn family<'o>(&'o self, key: Key, owner: &'o Owner) -> Vec<(Key, &'o Owner)> {
        let mut family = vec![(key, owner)];
        let mut next = 0;
        while let Some((_, parent)) = family.get(next).copied() {
            // Each has one parent, so a circle can only lead back to the first.
            family.extend(self.children(parent).filter(|(it, _)| *it != key).map(|(key, kept)| (key, &kept.owner)));
            next += 1;
        }
        family
    }
}

impl Store {
    /// The keys of the gangs that hold the pods of an owner's family.
    pub(super) fn gangs_under(&self, first: Key, owner: &Owner) -> Vec<Key> {
        let family = self
            .owners
            .family(first, owner)
            .into_iter()
            .filter(|(it, kin)| *it == first || kin.engine.nature != Nature::Beside);
        let keys =
            family.flat_map(|(it, kin)| [Some(it), kin.engine.pods.is_none().then(|| key(&kin.path())).flatten()]);
        keys.flatten().collect()
    }

    pub(super) fn pods_under(&self, key: Key, owner: &Owner) -> Vec<Slot> {
        let mut slots: Vec<_> =
            self.gangs_under(key, owner).into_iter().flat_map(|key| self.gangs.members(key)).collect();
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    pub(super) fn review_pods_under(&mut self, key: Key, owner: &Owner) {
        for gang in self.gangs_under(key, owner) {
            self.gangs.review(gang);
        }
    }
}
