//! The pods themselves, each in a numbered slot, with what they have in common kept once.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Entry;
use super::slab::{Interner, Slab, Slot, spread};
use crate::api::pod::{Id, Ids, Packed, Pod, has_uid, unpack_name, unpack_uid};

#[derive(Default)]
pub struct Pods {
    slots: Slab<Entry>,
    /// Each with the hash of its packed UID, so that the table can grow without visiting the pods.
    by_uid: HashTable<(u32, Slot)>,
    /// By slot, a hash of each pod's name. A table by name would take five times the room.
    name_hashes: Vec<u16>,
    hasher: RandomState,
    shared: Interner,
    scratch: Packed<Vec<u8>>,
    ids: Ids,
}

/// A packed pod, with its shared parts by their numbers.
#[derive(Default)]
pub struct Bytes {
    /// That of its entry.
    pub slot: Slot,
    own: Box<[u8]>,
    shared: [Slot; 5],
}

/// The name of a namespace or a node, by its number. That holds for as long as any pod has the name.
pub type Name = Slot;

/// Neither is there for a pod that was never packed.
#[derive(Clone, Copy, Default)]
pub struct Whereabouts {
    pub namespace: Option<Name>,
    pub node: Option<Name>,
}

impl Pods {
    pub fn new(ids: Ids) -> Self {
        Self { ids, ..Self::default() }
    }

    pub fn find(&self, uid: &str) -> Option<Slot> {
        let (hash, id) = (self.hash(uid), Id::of(uid));
        let is_it = |slot| self.get(slot).is_some_and(|entry| has_uid(&entry.bytes.own, &id));
        self.by_uid.find(spread(hash), |it| it.0 == hash && is_it(it.1)).map(|it| it.1)
    }

    /// Those with any of these names, whatever their namespaces. It reads few of the others.
    pub fn named<'p>(&'p self, names: &'p HashSet<&str>) -> impl Iterator<Item = Slot> {
        let mut is_wanted = vec![false; 1 << u16::BITS];
        for name in names {
            is_wanted[usize::from(self.short_hash(name))] = true;
        }
        let likely = (0..).zip(&self.name_hashes).filter(move |(_, hash)| is_wanted[usize::from(**hash)]);
        likely.map(|(slot, _)| slot).filter(|slot| self.get(*slot).is_some_and(|it| names.contains(it.bytes.name())))
    }

    pub fn get(&self, slot: Slot) -> Option<&Entry> {
        self.slots.get(slot)
    }

    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut Entry> {
        self.slots.values.get_mut(slot as usize)?.as_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Slot, &Entry)> {
        (0..).zip(&self.slots.values).filter_map(|(slot, entry)| Some((slot, entry.as_ref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.slots.values.iter_mut().flatten()
    }

    /// No fewer than there are.
    pub fn capacity(&self) -> usize {
        self.slots.values.len()
    }

    /// It can be found once it has been packed.
    pub fn insert(&mut self, uid: &str, entry: Entry) -> Slot {
        let (hash, slot) = (self.hash(uid), self.seat(entry));
        self.by_uid.insert_unique(spread(hash), (hash, slot), |it| spread(it.0));
        slot
    }

    /// For a pod that nothing will look up, as a saved one may have no UID, or another's. It comes after all the others.
    pub fn push(&mut self, entry: Entry) -> Slot {
        self.slots.free.clear();
        self.seat(entry)
    }

    fn seat(&mut self, entry: Entry) -> Slot {
        let slot = self.slots.insert(entry);
        self.get_mut(slot).into_iter().for_each(|entry| entry.bytes.slot = slot);
        slot
    }

    /// Its slot waits for [`Self::put`] or [`Self::free`].
    pub fn take(&mut self, slot: Slot) -> Option<Entry> {
        self.slots.values.get_mut(slot as usize)?.take()
    }

    pub fn put(&mut self, slot: Slot, entry: Entry) {
        self.slots.values[slot as usize] = Some(entry);
    }

    pub fn free(&mut self, slot: Slot, bytes: &Bytes) {
        self.slots.free.push(slot);
        if bytes.own.is_empty() {
            return;
        }
        if let Ok(found) = self.by_uid.find_entry(spread(self.hash(&bytes.uid())), |it| it.1 == slot) {
            found.remove();
        }
        bytes.shared.into_iter().for_each(|part| self.shared.release(part));
    }

    /// False if the pod is just as it was.
    pub fn pack(&mut self, pod: &Pod, into: &mut Bytes) -> bool {
        if into.own.is_empty() {
            let (place, hash) = (into.slot as usize, self.short_hash(&pod.meta.name));
            self.name_hashes.resize(self.name_hashes.len().max(place + 1), 0);
            self.name_hashes[place] = hash;
        }
        self.scratch.fill(pod, self.ids);
        let (Packed { own, shared }, is_new) = (&self.scratch, into.own.is_empty());
        let mut changed = *into.own != **own;
        if changed {
            into.own = own.as_slice().into();
        }
        for (part, bytes) in into.shared.iter_mut().zip(shared) {
            if is_new || self.shared.get(*part) != *bytes {
                let before = std::mem::replace(part, self.shared.hold(bytes));
                if !is_new {
                    self.shared.release(before);
                }
                changed = true;
            }
        }
        changed
    }

    /// None if no pod has it.
    pub fn find_name(&self, name: &str) -> Option<Name> {
        self.shared.find(name.as_bytes())
    }

    pub fn name(&self, name: Name) -> &str {
        str::from_utf8(self.shared.get(name)).unwrap_or_default()
    }

    /// Empty if it was never packed.
    pub fn namespace_of(&self, entry: &Entry) -> &str {
        entry.bytes.namespace().map_or("", |it| self.name(it))
    }

    pub fn whereabouts(&self, Entry { bytes, .. }: &Entry) -> Whereabouts {
        let node = bytes.namespace().map(|_| bytes.shared[1]).filter(|node| !self.shared.get(*node).is_empty());
        Whereabouts { namespace: bytes.namespace(), node }
    }

    /// None if it was never packed.
    pub fn unpack(&self, Entry { bytes, .. }: &Entry) -> Option<Pod<'static>> {
        bytes.own.first()?;
        Packed { own: &*bytes.own, shared: bytes.shared.map(|part| self.shared.get(part)) }.unpack()
    }

    #[allow(clippy::cast_possible_truncation)]
    fn hash(&self, uid: &str) -> u32 {
        self.hasher.hash_one(uid) as u32
    }

    #[allow(clippy::cast_possible_truncation)]
    fn short_hash(&self, name: &str) -> u16 {
        self.hasher.hash_one(name) as u16
    }
}

impl Bytes {
    /// None if it was never packed.
    pub fn namespace(&self) -> Option<Name> {
        (!self.own.is_empty()).then_some(self.shared[0])
    }

    pub fn uid(&self) -> String {
        unpack_uid(&self.own)
    }

    pub fn name(&self) -> &str {
        unpack_name(&self.own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(pods: &mut Pods, uid: &str, namespace: &str) {
        let mut pod = Pod::default();
        (pod.meta.uid, pod.meta.namespace) = (uid.into(), namespace.into());
        let slot = pods.find(uid).unwrap_or_else(|| pods.insert(uid, Entry::new(0, false, None)));
        let mut entry = pods.take(slot).unwrap();
        assert!(pods.pack(&pod, &mut entry.bytes) && !pods.pack(&pod, &mut entry.bytes));
        assert_eq!(pods.unpack(&entry), Some(pod));
        pods.put(slot, entry);
    }

    fn remove(pods: &mut Pods, uid: &str) {
        let slot = pods.find(uid).unwrap();
        let entry = pods.take(slot).unwrap();
        pods.free(slot, &entry.bytes);
    }

    #[test]
    fn pods_are_found_by_name_among_more_than_there_are_hashes() {
        let (mut pods, mut pod) = (Pods::default(), Pod::default());
        let mut add = |pods: &mut Pods, uid: &str, name: &str| {
            (pod.meta.uid, pod.meta.name) = (uid.to_owned().into(), name.to_owned().into());
            let slot = pods.insert(uid, Entry::new(0, false, None));
            let mut entry = pods.take(slot).unwrap();
            pods.pack(&pod, &mut entry.bytes);
            pods.put(slot, entry);
        };
        for number in 0..70_000 {
            add(&mut pods, &number.to_string(), &format!("pod-{}", number % 69_000));
        }
        remove(&mut pods, "7");
        remove(&mut pods, "8");
        add(&mut pods, "new", "new");

        let names: Vec<_> = (0..100).map(|number| format!("pod-{number}")).chain(["new".into()]).collect();
        let found: Vec<_> = pods.named(&names.iter().map(String::as_str).collect()).collect();
        assert_eq!(found, (0..7).chain(8..100).chain(69_000..69_100).collect::<Vec<_>>());
    }

    #[test]
    fn a_shared_part_stays_for_as_long_as_a_pod_has_it() {
        let mut pods = Pods::default();
        add(&mut pods, "a", "one");
        add(&mut pods, "ab", "one");
        assert_eq!(pods.shared.len(), 5);

        add(&mut pods, "a", "two");
        remove(&mut pods, "a");
        add(&mut pods, "c", "three");
        let namespace = |uid| Some(pods.unpack(pods.get(pods.find(uid)?)?)?.meta.namespace);
        assert_eq!(["a", "ab", "c"].map(namespace), [None, Some("one".into()), Some("three".into())]);

        remove(&mut pods, "ab");
        remove(&mut pods, "c");
        assert_eq!((pods.by_uid.len(), pods.shared.len(), pods.slots.values.len()), (0, 0, 2));
    }
}
