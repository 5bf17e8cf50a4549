//! The pods of one owner or one group, summed up. A change to one member costs no look at the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::idleness::{IdleKind, IdleMembers, Idleness};
use super::stacks::Diagnosis;
use super::{Blocked, Member, Part, Progress, Seat, Terms, Tie};
use crate::api::pod::Phase;
use crate::fingerprint;
use crate::time::Time;

/// A member that has failed for good. The earliest sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub since: Time,
    pub pod: Box<str>,
    pub pool: Box<str>,
    pub part: Part,
}

/// A rank that the others may be waiting for in vain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeadRank<'g> {
    Failed { since: Time, ranks: &'g str },
    Blocked(Blocked),
    Member(&'g Failure),
}

#[derive(Debug, Default)]
pub struct Gang {
    size: u32,
    succeeded: u32,
    failed: u32,
    succeeding: u32,
    failing: u32,
    tied: u32,
    at_work: u32,
    unconfirmed: u32,
    hung: u32,
    with_gpus: u32,
    /// When a member's container last ended, or a member was deleted.
    pub last_exit: Option<Time>,
    /// When lastcall last failed a member for a hang of them all.
    pub failed_as_hung: Option<Time>,
    /// Of the members, present or not: when the last was created, and when the last one that has ended changed.
    pub newest: Option<Time>,
    pub last_change: Option<Time>,
    /// What its members' stacks said when they were last all hung, and what has changed since.
    pub diagnosis: Option<Arc<Diagnosis>>,
    pub stack_news: StackNews,
    /// Most gangs have none of these.
    idle: Option<Box<IdleMembers>>,
    troubles: Option<Box<Troubles>>,
    seats: Option<Box<Seats>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum StackNews {
    #[default]
    None,
    /// A stack has been read again. Ranks that spin may never stop changing theirs, so nothing waits for this.
    Changed,
    /// A member has just been stated hung.
    Arrived,
}

/// Only ever compared. When it changes, the members are judged again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    hang: Option<(Progress, Option<Time>, bool)>,
    is_blocked: bool,
    seats: [u32; 5],
    idle: u64,
}

#[derive(Debug, Default)]
struct Seats {
    /// By fingerprint. The pool with no name has everyone.
    pools: BTreeMap<u64, Pool>,
    drivers: u32,
    ended_drivers: u32,
    driver_ended: Option<Time>,
    failures: BTreeSet<Failure>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    pub up: u32,
    /// Those that have not failed, whether or not they have started.
    pub alive: u32,
}

#[derive(Debug, Default)]
struct Troubles {
    /// With the number of pods, as an old and a new one can have the same rank.
    blocked: BTreeMap<Blocked, u32>,
    last_failure: BTreeMap<u32, Time>,
}

impl Gang {
    pub const EMPTY: &Self = &Self {
        size: 0,
        succeeded: 0,
        failed: 0,
        succeeding: 0,
        failing: 0,
        tied: 0,
        at_work: 0,
        unconfirmed: 0,
        hung: 0,
        with_gpus: 0,
        last_exit: None,
        failed_as_hung: None,
        newest: None,
        last_change: None,
        diagnosis: None,
        stack_news: StackNews::None,
        idle: None,
        troubles: None,
        seats: None,
    };

    pub fn join(&mut self, member: &Member) {
        self.count(member, 1);
        self.failed_as_hung = self.failed_as_hung.max(member.particulars().failed_with_gang);
        if let Some(blocked) = &member.particulars().blocked {
            *self.troubles.get_or_insert_default().blocked.entry(**blocked).or_default() += 1;
        }
    }

    /// `member` must be just as it joined.
    pub fn leave(&mut self, member: &Member) {
        self.count(member, -1);
        if let Some((blocked, troubles)) = member.particulars().blocked.as_deref().zip(self.troubles.as_mut())
            && let Some(pods @ 2..) = troubles.blocked.remove(blocked)
        {
            troubles.blocked.insert(*blocked, pods - 1);
        }
    }

    fn count(&mut self, member: &Member, step: i32) {
        let counts = [
            (&mut self.size, true),
            (&mut self.succeeded, member.phase == Phase::Succeeded),
            (&mut self.failed, member.phase == Phase::Failed),
            (&mut self.succeeding, member.lingers == Some(true)),
            (&mut self.failing, member.lingers == Some(false)),
            (&mut self.tied, member.tie != Tie::Nobody),
            (&mut self.at_work, member.progress == Progress::AtWork),
            (&mut self.unconfirmed, member.progress == Progress::Unconfirmed),
            (&mut self.hung, member.progress == Progress::Hung),
            (&mut self.with_gpus, member.counts_for_gpus),
        ];
        for (count, _) in counts.into_iter().filter(|(_, applies)| *applies) {
            *count = count.saturating_add_signed(step);
        }
        if let Some(observed) = &member.particulars().observed {
            self.idle.get_or_insert_default().count(observed, step);
        }
        if let Some(seat) = &member.particulars().seat {
            self.seats.get_or_insert_default().count(seat, member.phase == Phase::Failed, step);
        }
    }

    /// `failed_rank` is the member's, if it has one and has failed.
    pub fn note_ending(&mut self, ended: Option<Time>, failed_rank: Option<u32>) {
        self.last_change = self.last_change.max(ended);
        if let Some((rank, ended)) = failed_rank.zip(ended) {
            let last = self.troubles.get_or_insert_default().last_failure.entry(rank).or_default();
            *last = ended.max(*last);
        }
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn succeeded(&self) -> u32 {
        self.succeeded
    }

    pub fn failed(&self) -> u32 {
        self.failed
    }

    /// Those that have not ended, though their work has succeeded.
    pub fn succeeding(&self) -> u32 {
        self.succeeding
    }

    /// Those that have not ended, though their work has failed.
    pub fn failing(&self) -> u32 {
        self.failing
    }

    pub fn unended(&self) -> u32 {
        self.size.saturating_sub(self.succeeded + self.failed)
    }

    /// Its members can only make progress together.
    pub fn is_tied(&self) -> bool {
        self.tied > 0
    }

    pub fn pool(&self, name: &str) -> Pool {
        self.seats.as_ref().and_then(|seats| seats.pools.get(&fingerprint(name))).copied().unwrap_or_default()
    }

    pub fn has_a_driver(&self) -> bool {
        self.seats.as_ref().is_some_and(|seats| seats.drivers > 0)
    }

    /// When its driver ended, unless another has taken over.
    pub fn driver_ended(&self) -> Option<Time> {
        self.seats.as_ref().filter(|seats| seats.drivers == seats.ended_drivers)?.driver_ended
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.seats.iter().flat_map(|seats| &seats.failures)
    }

    /// That of the liveliest member.
    pub fn progress(&self) -> Progress {
        match (self.at_work, self.unconfirmed, self.hung) {
            (1.., ..) => Progress::AtWork,
            (_, 1.., _) => Progress::Unconfirmed,
            (.., 1..) => Progress::Hung,
            _ => Progress::NotRunning,
        }
    }

    /// Whether every running member that could have such idleness has it.
    pub fn is_all_in(&self, kind: IdleKind) -> bool {
        let could = if kind == IdleKind::Idle { self.at_work + self.unconfirmed + self.hung } else { self.with_gpus };
        self.idle.as_ref().map_or(0, |it| it.members_in(kind)) >= could
    }

    pub fn has_idle_members(&self) -> bool {
        IdleKind::ALL.into_iter().any(|kind| self.latest_idleness(kind).is_some())
    }

    pub fn latest_idleness(&self, kind: IdleKind) -> Option<&Idleness> {
        self.idle.as_ref()?.latest(kind)
    }

    pub fn gpu_fault(&self) -> Option<&Arc<str>> {
        self.idle.as_ref()?.fault()
    }

    pub fn wants_a_diagnosis(&self) -> bool {
        self.stack_news != StackNews::None && self.progress() != Progress::AtWork
    }

    /// All that the judgements of its members go by, but for `last_exit`, which can only put them off.
    pub fn standing(&self) -> Standing {
        // A long queue of ranks changes its longest-waiting one all the time, which is no news to those that run.
        let is_blocked = self.dead_rank(Terms::NONE).is_some();
        let seats = self.seats.as_ref().map_or([0; 5], |seats| {
            let (Pool { up, alive }, failures) = (self.pool(""), seats.failures.len().try_into().unwrap_or(u32::MAX));
            // With everyone up, no minimum matters.
            let counts = if up == self.size { [0, 0] } else { [up, alive] };
            [counts[0], counts[1], seats.drivers, seats.ended_drivers, failures]
        });
        let has_a_hang = self.unconfirmed + self.hung > 0 || self.wants_a_diagnosis();
        let hang = has_a_hang.then(|| (self.progress(), self.failed_as_hung, self.wants_a_diagnosis()));
        let idle = self.idle.as_ref().map_or(0, |idle| {
            let shared = IdleKind::ALL.map(|kind| idle.latest(kind).filter(|_| self.is_all_in(kind)));
            fingerprint((shared, idle.fault(), self.failed_as_hung))
        });
        Standing { hang, is_blocked, seats, idle }
    }

    pub fn dead_rank<'g>(&self, terms: &'g Terms) -> Option<DeadRank<'g>> {
        let (troubles, ranks) = (self.troubles.as_deref(), &*terms.failed_ranks);
        if ranks.is_empty() {
            return Some(DeadRank::Blocked(*troubles?.blocked.first_key_value()?.0));
        }
        let first = ranks.split([',', '-']).next().and_then(|rank| rank.parse().ok());
        let failed = first.and_then(|rank| troubles?.last_failure.get(&rank)).copied();
        Some(DeadRank::Failed { since: failed.or(terms.started)?, ranks })
    }
}

impl Seats {
    fn count(&mut self, seat: &Seat, has_failed: bool, step: i32) {
        let add = |count: &mut u32, applies: bool| *count = count.saturating_add_signed(step * i32::from(applies));
        for name in [""].into_iter().chain(Some(&*seat.pool).filter(|name| !name.is_empty())) {
            let pool = self.pools.entry(fingerprint(name)).or_default();
            add(&mut pool.up, seat.is_up);
            add(&mut pool.alive, !has_failed);
            if *pool == Pool::default() {
                self.pools.remove(&fingerprint(name));
            }
        }
        if seat.part == Part::Driver {
            add(&mut self.drivers, true);
            add(&mut self.ended_drivers, seat.end.is_some());
            self.driver_ended = self.driver_ended.max(seat.end);
        } else if let Some(since) = seat.end.filter(|_| has_failed) {
            let failure = Failure { since, pod: seat.name.clone(), pool: seat.pool.clone(), part: seat.part };
            if step > 0 {
                self.failures.insert(failure);
            } else {
                self.failures.remove(&failure);
            }
        }
    }
}
