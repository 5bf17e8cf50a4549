//! Values known by small numbers, which take a quarter of the room of a pointer to a string.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A value's place. It goes to another once that one is removed.
pub type Slot = u32;

/// The table goes by both ends of a hash.
pub fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

pub struct Slab<T> {
    pub values: Vec<Option<T>>,
    pub free: Vec<Slot>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { values: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    pub fn get(&self, slot: Slot) -> Option<&T> {
        self.values.get(slot as usize)?.as_ref()
    }

    #[allow(clippy::cast_possible_truncation)] // Memory runs out first.
    pub fn insert(&mut self, value: T) -> Slot {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.values.push(None);
            (self.values.len() - 1) as Slot
        });
        self.values[slot as usize] = Some(value);
        slot
    }
}

/// Keeps equal bytes once, for as long as anything holds them.
#[derive(Default)]
pub struct Interner {
    parts: Slab<Interned>,
    by_content: HashTable<(u32, Slot)>,
    hasher: RandomState,
}

struct Interned {
    bytes: Box<[u8]>,
    hash: u32,
    holders: u32,
}

impl Interner {
    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.by_content.len()
    }

    pub fn get(&self, slot: Slot) -> &[u8] {
        self.parts.get(slot).map_or(&[], |part| &part.bytes)
    }

    pub fn find(&self, bytes: &[u8]) -> Option<Slot> {
        self.find_by(self.hash(bytes), bytes)
    }

    fn find_by(&self, hash: u32, bytes: &[u8]) -> Option<Slot> {
        self.by_content.find(spread(hash), |it| it.0 == hash && self.get(it.1) == bytes).map(|it| it.1)
    }

    #[allow(clippy::cast_possible_truncation)]
    fn hash(&self, bytes: &[u8]) -> u32 {
        self.hasher.hash_one(bytes) as u32
    }

    pub fn hold(&mut self, bytes: &[u8]) -> Slot {
        let hash = self.hash(bytes);
        if let Some(slot) = self.find_by(hash, bytes)
            && let Some(part) = &mut self.parts.values[slot as usize]
        {
            part.holders += 1;
            return slot;
        }
        let slot = self.parts.insert(Interned { bytes: bytes.into(), hash, holders: 1 });
        self.by_content.insert_unique(spread(hash), (hash, slot), |it| spread(it.0));
        slot
    }

    pub fn release(&mut self, slot: Slot) {
        let last = self.parts.values[slot as usize].take_if(|part| {
            part.holders -= 1;
            part.holders == 0
        });
        if let Some(Ok(found)) = last.map(|part| self.by_content.find_entry(spread(part.hash), |it| it.1 == slot)) {
            found.remove();
            self.parts.free.push(slot);
        }
    }
}
