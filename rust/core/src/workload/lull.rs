//! What signals say of the members of a gang, summed up.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::time::Time;

/// In the order in which they are told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LullKind {
    Idle,
    GpuIdle,
    GpuSpin,
}

/// One that has lasted for a whole time-out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lull {
    pub kind: LullKind,
    pub since: Time,
    /// With the name of the pod that they are of.
    pub figures: Arc<str>,
}

/// Of a running member, if signals say anything of it.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub lulls: Vec<Lull>,
    pub fault: Option<Arc<str>>,
}

#[derive(Debug, Default)]
pub(super) struct Lulls {
    /// By kind, each with the number of members that have it.
    each: [BTreeMap<Lull, u32>; 3],
    members: [u32; 3],
    faults: BTreeMap<Arc<str>, u32>,
}

impl LullKind {
    pub const ALL: [Self; 3] = [Self::Idle, Self::GpuIdle, Self::GpuSpin];
}

impl Lulls {
    pub fn count(&mut self, member: &Observed, step: i32) {
        for lull in &member.lulls {
            let kind = lull.kind as usize;
            self.members[kind] = self.members[kind].saturating_add_signed(step);
            tally(&mut self.each[kind], lull, step);
        }
        if let Some(fault) = &member.fault {
            tally(&mut self.faults, fault, step);
        }
    }

    pub fn members_in(&self, kind: LullKind) -> u32 {
        self.members[kind as usize]
    }

    /// That of the member which stopped last.
    pub fn latest(&self, kind: LullKind) -> Option<&Lull> {
        self.each[kind as usize].keys().next_back()
    }

    pub fn fault(&self) -> Option<&Arc<str>> {
        self.faults.keys().next()
    }
}

fn tally<T: Clone + Ord>(counts: &mut BTreeMap<T, u32>, key: &T, step: i32) {
    match counts.get(key).unwrap_or(&0).saturating_add_signed(step) {
        0 => counts.remove(key),
        count => counts.insert(key.clone(), count),
    };
}
