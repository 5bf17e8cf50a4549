//! What signals say of the members of a gang, summed up.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::time::Time;

/// In the order in which they are told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IdleKind {
    Idle,
    GpuIdle,
    GpuSpin,
}

/// One that has lasted for a whole time-out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Idleness {
    pub kind: IdleKind,
    pub since: Time,
    /// With the name of the pod that they are of.
    pub figures: Arc<str>,
}

/// Of a running member, if signals say anything of it.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub idle: Vec<Idleness>,
    pub fault: Option<Arc<str>>,
}

#[derive(Debug, Default)]
pub(super) struct IdleMembers {
    /// By kind, each with the number of members that have it.
    each: [BTreeMap<Idleness, u32>; 3],
    members: [u32; 3],
    faults: BTreeMap<Arc<str>, u32>,
}

impl IdleKind {
    pub const ALL: [Self; 3] = [Self::Idle, Self::GpuIdle, Self::GpuSpin];
}

impl IdleMembers {
    pub fn count(&mut self, member: &Observed, step: i32) {
        for idleness in &member.idle {
            let kind = idleness.kind as usize;
            self.members[kind] = self.members[kind].saturating_add_signed(step);
            tally(&mut self.each[kind], idleness, step);
        }
        if let Some(fault) = &member.fault {
            tally(&mut self.faults, fault, step);
        }
    }

    pub fn members_in(&self, kind: IdleKind) -> u32 {
        self.members[kind as usize]
    }

    /// That of the member which stopped last.
    pub fn latest(&self, kind: IdleKind) -> Option<&Idleness> {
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
