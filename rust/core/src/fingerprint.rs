use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

/// Stands in for a value that only ever has to be compared. Another build may give another.
pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
