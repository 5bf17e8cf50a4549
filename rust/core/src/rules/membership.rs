//! What a pod's place in its workload means for it.

use super::context::RuleContext;
use super::findings::Finding;
use super::roles::Role;
use super::{Cause, Facts, Outcome};
use crate::api::pod::{ConditionKind, Phase, Pod};
use crate::policy::FindingKind;
use crate::signals::Pace;
use crate::workload::{
    Blocked, DeadRank, Failure, Gang, Member, Membership, Minimum, Nature, Owner, Part, Particulars, Progress, Purpose,
    Replacement, Seat, Tie, engine_of, is_a_rank, rank_of,
};

/// Of a gang's failed members, how many are looked at for one that it cannot do without.
const MOST_FAILURES: usize = 16;

/// What the pod's labels say, unless the object that they name says otherwise.
pub fn membership<'p>(pod: &'p Pod<'p>, facts: &Facts) -> Option<Membership<'p>> {
    // Volcano and KAI make a group of one for any pod that comes without.
    let is_of_one = |group: &Owner| matches!(*group.terms().minimums, [(_, 0 | 1)]);
    Membership::of(pod).filter(|_| !facts.pod_group.is_some_and(is_of_one))
}

impl<'c> RuleContext<'c> {
    /// It is there to serve or to hold room, whatever its `restartPolicy`.
    pub fn serves(&self) -> bool {
        self.membership.is_some_and(|it| match it.purpose {
            Purpose::Batch => false,
            Purpose::Service => true,
            Purpose::Either => self.facts.workload.is_some_and(|workload| workload.terms().is_service),
        })
    }

    /// It is part of a cluster that one job has brought up, whatever its `restartPolicy`.
    pub fn works_for_a_job(&self) -> bool {
        let has_a_job = self.facts.workload.is_some() || self.facts.group.is_some_and(Gang::has_a_driver);
        self.membership.is_some_and(|it| it.purpose == Purpose::Either) && has_a_job && !self.serves()
    }

    fn seat(&self) -> Option<Membership<'c>> {
        self.membership.filter(|it| it.gang.is_some() && !self.serves())
    }

    pub(super) fn find_tie(&self) -> Tie {
        match self.resolved.policy.gang {
            Some(false) => Tie::Nobody,
            _ if self.seat().is_some() => Tie::Group,
            Some(true) => Tie::Siblings,
            None if is_a_rank(self.pod, self.facts.terms()) => Tie::Siblings,
            None => Tie::Nobody,
        }
    }

    /// The gangs that count it. Even where it is tied to nobody, it may be a quiet rank of one.
    pub fn gangs(&self) -> impl Iterator<Item = &'c Gang> + use<'c> {
        self.seat().and(self.facts.group).into_iter().chain(self.facts.siblings)
    }

    /// The object whose word on the minimum counts.
    fn authority(&self) -> Option<&'c Owner> {
        let (engine, _) = self.membership?.workload?;
        if engine.nature == Nature::Beside { self.facts.pod_group } else { self.facts.workload }
    }

    pub fn minimum_is_unknown(&self) -> bool {
        self.resolved.policy.gang.is_none()
            && self.seat().is_some_and(|it| it.minimum == Minimum::Unknown && self.authority().is_none())
    }

    /// Whether its gang has enough of a worker's pool, where `count` says how many there are of one.
    fn has_enough_of(&self, pool: &str, count: impl Fn(&str) -> u32) -> bool {
        let stated = self.authority().map_or(&[][..], |it| &it.terms().minimums);
        let mut stated = stated.iter().filter(|(name, _)| name.is_empty() || name == pool).peekable();
        match self.seat().map(|it| it.minimum) {
            _ if self.resolved.policy.gang == Some(true) => false,
            _ if stated.peek().is_some() => stated.all(|(name, least)| count(name) >= *least),
            Some(Minimum::AtLeast(least)) => count(pool) >= least,
            _ => false,
        }
    }

    fn is_up(&self) -> bool {
        let is_there = self.pod.meta.deletion.is_none() && self.facts.node.is_none_or(|node| node.ready);
        let works = |main| self.has_succeeded(main) || main.is_running() && !self.is_crash_looping(main);
        match self.pod.phase {
            Phase::Succeeded => true,
            Phase::Failed => false,
            _ => is_there && self.with_role(Role::Main).all(|(_, main)| works(main)),
        }
    }

    /// It is not at work, and its gang has its minimum without it.
    pub fn is_spare(&self) -> bool {
        let Some(seat) = self.seat().filter(|it| it.part == Part::Worker && self.tie == Tie::Group) else {
            return false;
        };
        let group = self.facts.group.unwrap_or(Gang::EMPTY);
        !self.pod.phase.is_terminal() && !self.is_up() && self.has_enough_of(seat.pool, |pool| group.pool(pool).up)
    }

    pub fn replacement(&self) -> Replacement {
        let is_recreated =
            |pool| self.facts.workload.is_some_and(|it| it.terms().recreated.iter().any(|it| it == pool));
        match self.membership {
            Some(it) if is_recreated(it.pool) => Replacement::WithoutLimit,
            Some(it) if engine_of(self.pod).is_none() => it.sequel.0,
            _ => Replacement::UpToALimit,
        }
    }

    /// A member that it may be waiting for in vain.
    pub fn dead_rank(&self) -> Option<DeadRank<'c>> {
        let of_its_owner = || self.facts.siblings.filter(|_| rank_of(self.pod).is_some());
        let of_its_group = || {
            let (seat, group) = self.seat().zip(self.facts.group)?;
            let alive = |pool: &str| group.pool(pool).alive + u32::from(pool.is_empty() || pool == seat.pool);
            let is_missed = |it: &&Failure| {
                let may_be_replaced = self.minimum_is_unknown() && group.newest > Some(it.since);
                !may_be_replaced && (it.part != Part::Worker || !self.has_enough_of(&it.pool, alive))
            };
            group.failures().take(MOST_FAILURES).find(is_missed).map(DeadRank::Member)
        };
        (self.tie != Tie::Nobody)
            .then(|| of_its_owner().and_then(|it| it.dead_rank(self.facts.terms())).or_else(of_its_group))?
    }

    /// What its gangs are to count of it.
    pub fn as_a_member(&self, cause: &Cause, finding: Option<&Finding>) -> Member {
        let (pod, tie) = (self.pod, self.tie);
        let hopeless = finding.filter(|finding| is_hopeless(pod, finding));
        let blocked = hopeless.and_then(|Finding { kind, since, .. }| {
            let (rank, finding) = (rank_of(pod)?, FindingKind::built_in(kind.name())?.name());
            Some(Box::new(Blocked { since: *since, rank, finding }))
        });
        let seat = self.seat().map(|it| {
            let is_final = pod.phase == Phase::Succeeded || self.replacement() == Replacement::Never;
            let has_ended = pod.phase.is_terminal() && is_final && pod.meta.deletion.is_none();
            let end = pod.last_change().filter(|_| has_ended);
            let name = if has_ended { (*pod.meta.name).into() } else { Box::default() };
            Seat { part: it.part, pool: it.pool.into(), is_up: self.is_up(), is_spare: self.is_spare(), end, name }
        });
        // The others are right to wait in silence for one that is on its way.
        let is_coming = tie != Tie::Nobody
            && !(pod.phase.is_terminal() || pod.meta.deletion.is_some() || self.main_started())
            && hopeless.is_none()
            && !cause.outcome().is_final()
            && !seat.as_ref().is_some_and(|seat| seat.is_spare);
        let is_judged = cause.outcome() != Outcome::Ignored || self.works_for_a_job() && !self.resolved.opted_out;
        let runs = self.progress != Progress::NotRunning;
        let failed_with_gang = cause.record.as_ref().filter(|record| record.with_gang).map(|record| record.at);
        Member {
            progress: if is_coming && self.progress == Progress::NotRunning { Progress::AtWork } else { self.progress },
            phase: pod.phase,
            lingers: (cause.outcome().is_final() && !pod.phase.is_terminal())
                .then(|| cause.outcome() == Outcome::Succeeded),
            tie,
            has_not_started: finding.is_some_and(|finding| finding.kind.is_before_start()),
            pace: self.resolved.policy.idle_timeout.filter(|_| runs && is_judged).map(Pace::for_timeout),
            counts_for_gpus: self.facts.signals.is_some() && (is_coming || runs && self.may_have_gpus()),
            particulars: Particulars { seat, blocked, failed_with_gang, observed: self.observed() }.if_any(),
        }
    }
}

/// The pod is not going to start, or to stay up, by itself.
pub fn is_hopeless(pod: &Pod, finding: &Finding) -> bool {
    match &finding.kind {
        FindingKind::Unscheduled => {
            pod.condition(ConditionKind::Scheduled).is_some_and(|it| it.reason == "Unschedulable")
        }
        FindingKind::NotStarted => false,
        kind => kind.is_before_start() || *kind == FindingKind::CrashLoop,
    }
}
