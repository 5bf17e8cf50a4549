//! The stuck work in an observer's store: one row for each workload and finding, dearest first.
//!
//! Trouble that explains other trouble stands for it. An owner that keeps failing speaks for all that is below it, and
//! a gang that lacks its minimum has the finding of its culprits.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;

use super::indexes::Key;
use super::lineage::Ancestor;
use super::owners::KeptOwner;
use super::{Entry, Slot, Store};
use crate::api::pod::Phase;
use crate::api::resources::Resources;
use crate::policy::FindingKind;
use crate::rules::findings::{Found, held_by};
use crate::time::Time;
use crate::workload::{ENGINES, Nature, Part, rank_of};

/// What a core costs about as much as.
const BYTES_PER_CORE: u128 = 8 << 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub namespace: String,
    /// Of the topmost owner that is known, or of the pod.
    pub kind: String,
    pub name: String,
    /// That kind as kubectl takes it.
    pub spelling: String,
    /// That of the pod which has had it longest, with what all the pods hold.
    pub found: Found,
    pub pods: Vec<String>,
    /// The members of a gang that keep the others waiting, leaders first.
    pub culprits: Vec<String>,
    /// What each pod holds, times the seconds that it has done so in vain.
    pub held_for: Resources,
    /// A sentence on what else the work holds up, such as a schedule.
    pub blockage: Option<String>,
    pub(super) origin: Origin,
    /// The same as `pods`, each with the time from which it counts.
    pub(super) members: Vec<(Slot, Time)>,
}

/// Whose finding a row has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    Pod(Slot),
    Owner(Key),
}

impl Row {
    fn new(Trouble { namespace, workload, found, subject }: &Trouble) -> Self {
        let Ancestor { engine, kind, name, .. } = workload.clone();
        let spelling = engine.map_or_else(|| kind.to_lowercase(), |engine| engine.names[0].into());
        let ((pods, held_for, blockage, members), culprits) = (Default::default(), found.culprits.clone());
        let (namespace, found) = (String::from(*namespace), Found { held: Resources::default(), ..found.clone() });
        let origin = match *subject {
            Troubled::Pod(slot, ..) => Origin::Pod(slot),
            Troubled::Owner(key, _) => Origin::Owner(key),
        };
        Self { namespace, kind, name, spelling, found, pods, culprits, held_for, blockage, origin, members }
    }

    fn count(&mut self, slot: Slot, pod: &str, held: &Resources, since: Time, now: Time) {
        self.pods.push(pod.into());
        self.members.push((slot, since));
        self.found.held.add(held);
        self.held_for.add(&held.times(now.since(since).as_secs()));
    }

    fn merge(&mut self, mut other: Self) {
        other.found.held.add(&self.found.held);
        self.found.held = other.found.held.clone();
        self.held_for.add(&other.held_for);
        self.pods.append(&mut other.pods);
        // Each pod of a hung gang names the same ones.
        self.culprits.extend(
            other
                .culprits
                .drain(..)
                .filter(|_| self.found.culprits != other.found.culprits || other.found.culprits.is_empty()),
        );
        if other.found.since < self.found.since {
            self.found = other.found;
        }
    }

    /// Any GPU time outweighs any amount of the rest.
    fn cost(&self) -> (u128, u128) {
        (self.held_for.gpus(), self.held_for.get("cpu").saturating_add(self.held_for.get("memory") / BYTES_PER_CORE))
    }
}

/// A stuck pod or owner.
pub(super) struct Trouble<'s> {
    pub namespace: &'s str,
    pub workload: Ancestor,
    pub found: Found,
    pub subject: Troubled<'s>,
}

#[derive(Clone, Copy)]
pub(super) enum Troubled<'s> {
    Pod(Slot, &'s Entry, &'s str),
    Owner(Key, &'s KeptOwner),
}

/// No other finding explains it: it is about the pod's deletion or its annotations, or the operator has asked for it.
fn stands_apart(kind: &FindingKind) -> bool {
    matches!(
        kind,
        FindingKind::Misconfigured | FindingKind::Terminating | FindingKind::Finalizer | FindingKind::Rule(_)
    )
}

impl Trouble<'_> {
    fn into_row(self, now: Time) -> Row {
        let mut row = Row::new(&self);
        if let Troubled::Pod(slot, _, name) = self.subject {
            row.count(slot, name, &self.found.held, self.found.since, now);
        }
        row
    }

    /// How likely it is to be what its gang waits for, the likeliest first. None if it keeps nobody waiting.
    fn blame(&self, has_dead_members: bool) -> Option<impl Ord + use<>> {
        let (seat, is_blocked) = match self.subject {
            Troubled::Pod(_, entry, _) => (entry.member.particulars().seat.as_ref(), entry.member.has_not_started),
            Troubled::Owner(..) => (None, false),
        };
        // A member often crashes only because another is missing.
        let order = match &self.found.kind {
            _ if seat.is_some_and(|seat| seat.is_spare) => return None,
            FindingKind::NodeLost => 0,
            FindingKind::CrashLoop => 4,
            _ if is_blocked => 1,
            FindingKind::DeadRank if has_dead_members => 2,
            FindingKind::NoPods => 3,
            FindingKind::DeadRank => 5,
            _ => return None,
        };
        Some((order, seat.map_or(Part::Worker, |seat| seat.part), self.found.since))
    }
}

impl Store {
    /// One for each streak and each gang, and for each of the other troubles.
    pub(super) fn rows(&self, mut troubles: Vec<Trouble>, now: Time) -> Vec<Row> {
        let mut all = self.rows_of_streaks(&mut troubles, now);
        all.extend(self.rows_of_gangs(&mut troubles, now));
        let (of_rules, others): (Vec<_>, _) =
            troubles.into_iter().partition(|it| matches!(it.found.kind, FindingKind::Rule(_)));
        all.extend(others.into_iter().map(|it| it.into_row(now)));
        // What a pod holds is counted once, so that the rows add up.
        let pods = all
            .iter()
            .filter(|_| !of_rules.is_empty())
            .flat_map(|row| row.pods.iter().map(|pod| (row.namespace.clone(), pod.clone())));
        let counted: HashSet<_> = pods.collect();
        all.extend(of_rules.into_iter().map(|mut it| {
            if matches!(it.subject, Troubled::Pod(.., name) if counted.contains(&(it.namespace.into(), name.into()))) {
                it.found.held = Resources::default();
            }
            it.into_row(now)
        }));
        all
    }

    pub fn audit(&mut self, now: Time) -> Vec<Row> {
        self.settle(now);
        let mut rows = BTreeMap::<_, Row>::new();
        for row in self.rows(self.troubles(now), now) {
            let key = (row.namespace.clone(), row.spelling.clone(), row.name.clone(), row.found.kind.clone());
            match rows.get_mut(&key) {
                Some(first) => first.merge(row),
                None => drop(rows.insert(key, row)),
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        // A pod that is only waiting to be removed holds nothing up.
        for row in rows.iter_mut().filter(|row| row.found.kind != FindingKind::Finalizer) {
            let engine = ENGINES.into_iter().find(|engine| engine.names[0] == row.spelling);
            let top = engine.and_then(|engine| self.owners.named(engine, &row.namespace, &row.name));
            row.blockage =
                top.and_then(|(key, kept)| kept.owner.behaviour.blockage(&self.surroundings(key, kept, now)));
        }
        rows.sort_by_key(|row| (Reverse(row.cost()), row.found.since));
        rows
    }

    pub(super) fn troubles(&self, now: Time) -> Vec<Trouble<'_>> {
        let is_stuck = |found: &Found| found.stuck_at.is_some_and(|stuck| stuck <= now);
        let verdicts = self.pods.iter().filter_map(|(slot, entry)| Some((slot, entry, entry.verdict.as_deref()?)));
        let of_pods = verdicts.flat_map(|(slot, entry, verdict)| {
            verdict.findings().filter(move |found| is_stuck(found)).map(move |found| Trouble {
                namespace: &verdict.namespace,
                workload: self.ancestry(entry, verdict).pop().unwrap_or_else(|| Ancestor::of_pod(&verdict.name)),
                found: found.clone(),
                subject: Troubled::Pod(slot, entry, &verdict.name),
            })
        });
        let of_owners = self.owners.iter().filter_map(|(key, kept)| {
            let found = self.finding_of(key, kept, now).filter(is_stuck)?;
            let workload = self.names_from(&kept.owner).into_iter().rfind(|it| it.kind != "Pod")?;
            Some(Trouble { namespace: &kept.owner.namespace, workload, found, subject: Troubled::Owner(key, kept) })
        });
        of_pods.chain(of_owners).collect()
    }

    /// Takes the owners that keep failing or are overdue out of `troubles`, with all that is below them.
    fn rows_of_streaks(&self, troubles: &mut Vec<Trouble>, now: Time) -> Vec<Row> {
        let mut tops: Vec<_> = (troubles.iter())
            .filter_map(
                |it| if let Troubled::Owner(key, kept) = it.subject { Some((key, &kept.owner, it)) } else { None },
            )
            .filter(|(.., it)| matches!(it.found.kind, FindingKind::Failing | FindingKind::Overdue))
            .collect();
        tops.sort_by_key(|(_, owner, it)| (self.owners.lineage(owner).count(), it.found.since));
        let (mut rows, mut owners, mut pods) = (Vec::new(), HashSet::default(), HashSet::default());
        for (key, owner, it) in tops {
            if !owners.contains(&key) {
                let slots = self.pods_under(key, owner);
                rows.push(self.row_of(it, slots.iter().copied(), now));
                owners.extend(self.owners.family(key, owner).into_iter().map(|(key, _)| key));
                pods.extend(slots);
            }
        }
        troubles.retain(|it| {
            stands_apart(&it.found.kind)
                || match it.subject {
                    Troubled::Pod(slot, ..) => !pods.contains(&slot),
                    Troubled::Owner(key, _) => !owners.contains(&key),
                }
        });
        rows
    }

    /// Takes the gangs that lack their minimum out of `troubles`.
    fn rows_of_gangs(&self, troubles: &mut Vec<Trouble>, now: Time) -> Vec<Row> {
        let (mut gangs, mut rows) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for it in std::mem::take(troubles) {
            match self.gang_of(&it).filter(|_| !stands_apart(&it.found.kind)) {
                Some(gang) => gangs.entry(gang).or_default().push(it),
                None => troubles.push(it),
            }
        }
        for (gang, mut members) in gangs {
            let dead = self.dead_members(gang);
            let blame = |it: &Trouble| it.blame(!dead.is_empty());
            members.sort_by_key(|it| (blame(it).is_none(), blame(it)));
            let Some(first) = members.first().filter(|it| blame(it).is_some()) else {
                troubles.append(&mut members);
                continue;
            };
            let alike = members.iter().filter(|it| it.found.kind == first.found.kind && blame(it).is_some());
            let culprits = match first.found.kind {
                FindingKind::DeadRank => dead.clone(),
                _ => alike
                    .filter_map(|it| if let Troubled::Pod(.., name) = it.subject { Some(name.into()) } else { None })
                    .collect(),
            };
            rows.push(Row { culprits, ..self.row_of(first, self.gangs.members(gang), now) });
        }
        rows
    }

    fn gang_of(&self, trouble: &Trouble) -> Option<Key> {
        let (key, kept) = match trouble.subject {
            Troubled::Pod(_, entry, _) => return entry.tied_to(),
            Troubled::Owner(key, kept) => (key, kept),
        };
        // A Job that has no pod may be keeping those of its siblings waiting.
        let parent = self
            .owners
            .parent(&kept.owner)
            .filter(|(_, it)| kept.owner.serves_its_parent() && it.owner.engine.nature == Nature::Run);
        let (key, kept) = parent.unwrap_or((key, kept));
        let pods = self.pods_under(key, &kept.owner).into_iter().filter_map(|slot| self.pods.get(slot));
        pods.filter(|entry| !entry.member.phase.is_terminal()).find_map(Entry::tied_to)
    }

    /// With the trouble's finding, and all that those pods hold. Any that is being deleted has a row of its own.
    fn row_of(&self, trouble: &Trouble, slots: impl Iterator<Item = Slot>, now: Time) -> Row {
        let mut row = Row::new(trouble);
        let pods = slots.filter_map(|slot| Some((slot, self.pods.unpack(self.pods.get(slot)?)?)));
        for (slot, pod) in
            pods.filter(|(_, pod)| !pod.phase.is_terminal() && pod.meta.deletion.is_none_or(|at| now < at))
        {
            row.count(
                slot,
                &pod.meta.name,
                &held_by(&pod),
                trouble.found.since.max(pod.start_time.unwrap_or_default()),
                now,
            );
        }
        row
    }

    /// The last pod of each rank that has failed for good, or those that nothing will replace.
    fn dead_members(&self, gang: Key) -> Vec<String> {
        let failed = self
            .gangs
            .members(gang)
            .filter_map(|slot| self.pods.get(slot))
            .filter(|it| it.member.phase == Phase::Failed);
        let mut dead: Vec<_> = (failed.filter_map(|entry| Some((entry, self.pods.unpack(entry)?))))
            .filter_map(|(entry, pod)| {
                let terms = entry.owner.and_then(|key| self.owners.get(key)).map(|kept| kept.owner.terms());
                let rank = rank_of(&pod).filter(|rank| terms.is_some_and(|terms| terms.has_given_up_on(*rank)));
                let is_dead =
                    rank.is_some() || entry.member.particulars().seat.as_ref().is_some_and(|seat| seat.end.is_some());
                is_dead.then(|| (entry.owner.zip(rank), Reverse(pod.meta.created), pod.meta.name.into_owned()))
            })
            .collect();
        dead.sort();
        dead.dedup_by(|a, b| a.0.is_some() && a.0 == b.0);
        dead.into_iter().map(|(.., name)| name).collect()
    }
}
