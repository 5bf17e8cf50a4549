//! From what somebody has named down to its pods, such as a `CronJob`, its Jobs and theirs.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::indexes::Key;
use super::lineage::Ancestor;
use super::owners::KeptOwner;
use super::surroundings::MOST_ATTEMPTS;
use super::{Entry, Store};
use crate::rules::findings::Found;
use crate::rules::{Reason, Verdict};
use crate::time::Time;
use crate::workload::{Engine, Line, Membership, Nature, Owner, Summary, first_to_fail};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// None for a pod.
    pub engine: Option<&'static Engine>,
    pub name: String,
}

pub struct Chain {
    /// Each before those that it owns.
    pub owners: Vec<Link>,
    pub pods: Vec<Box<Verdict>>,
    /// The places of the targets that nothing is known of.
    pub missing: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub engine: &'static Engine,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub summary: Summary,
    pub suspended: bool,
    pub has_ended: bool,
    /// Its own, for trouble that no pod shows.
    pub finding: Option<Found>,
}

impl Target {
    /// The schedulers' kinds of one name are not told apart.
    fn names(&self, engine: Option<&Engine>, name: &str) -> bool {
        self.name == name && self.engine.map(|it| it.names[0]) == engine.map(|it| it.names[0])
    }

    pub(super) fn covers(&self, pod: &str, ancestry: &[Ancestor]) -> bool {
        self.names(None, pod) || self.is_among(ancestry)
    }

    fn is_among(&self, names: &[Ancestor]) -> bool {
        names.iter().any(|it| it.engine.is_some() && self.names(it.engine, &it.name))
    }
}

impl Store {
    /// With no targets: every pod, and the owners that have a finding of their own. `take` leaves the store without
    /// those verdicts, which saves copying them.
    pub fn chain(&mut self, targets: &[Target], now: Time, take: bool) -> Chain {
        self.settle(now);
        let mut found = vec![false; targets.len()];
        let mut mark = |covers: &dyn Fn(&Target) -> bool| {
            targets.iter().zip(&mut found).filter(|(it, _)| covers(it)).map(|(_, is_found)| *is_found = true).count()
                > 0
        };
        let mut named = Vec::new();
        for (key, kept) in self.owners.iter().filter(|(_, kept)| self.selects_namespace(&kept.owner.namespace)) {
            let is_named = match targets {
                [] => self.finding_of(key, kept, now).is_some(),
                _ => mark(&|it| it.is_among(&self.names_from(&kept.owner))),
            };
            named.extend(is_named.then_some((key, kept)));
        }
        let owners = self.links(named, !targets.is_empty(), now);

        let known: HashSet<_> = owners.iter().map(|it| (it.engine.kind, &*it.namespace, &*it.name, &*it.uid)).collect();
        let taken: HashSet<_> = known.iter().filter(|it| !it.3.is_empty()).map(|it| (it.0, it.1, it.2)).collect();
        let mut is_wanted = |entry: &Entry| {
            let pod = entry.verdict.as_deref().filter(|_| !targets.is_empty())?;
            // The pods of an earlier owner of the same name are not this one's.
            let is_older = pod.owner.as_ref().is_some_and(|it| {
                taken.contains(&(&it.kind, &pod.namespace, &it.name))
                    && !known.contains(&(&it.kind, &pod.namespace, &it.name, &it.uid))
            });
            let ancestry = if is_older { Vec::new() } else { self.ancestry(entry, pod) };
            Some(mark(&|it| it.covers(&pod.name, &ancestry)))
        };
        let wanted: Vec<_> = self.pods.iter().map(|(_, entry)| is_wanted(entry) != Some(false)).collect();
        drop((taken, known));
        let entries = self.pods.iter_mut().zip(wanted).filter(|(_, is_wanted)| *is_wanted);
        let pods =
            entries.filter_map(|(entry, _)| if take { entry.verdict.take() } else { entry.verdict.clone() }).collect();
        Chain { owners, pods, missing: (0..targets.len()).filter(|place| !found[*place]).collect() }
    }

    /// The work that the observer's selector covers, by the labels of an owner or of a pod. Each will end, and none is
    /// a part of another. With an `engine`, only that kind counts.
    pub fn selected_work(&self, engine: Option<&Engine>) -> Vec<Target> {
        let counts = |it: &Engine| it.nature == Nature::Run && engine.is_none_or(|kind| kind.names[0] == it.names[0]);
        let runs = |names: Vec<Ancestor>| -> Vec<_> {
            let runs = names.into_iter().filter(|it| it.engine.is_some_and(counts));
            runs.map(|it| Target { engine: it.engine, name: it.name }).collect()
        };
        let owners = self.owners.iter().filter(|(_, kept)| kept.is_selected && counts(kept.owner.engine));
        let pods = self.pods.iter().filter_map(|(_, entry)| {
            let pod = entry.verdict.as_deref().filter(|it| it.reason != Some(Reason::LongRunning))?;
            let above = Some(runs(self.ancestry(entry, pod))).filter(|it| !it.is_empty());
            above.or_else(|| engine.is_none().then(|| vec![Target { engine: None, name: pod.name.to_string() }]))
        });
        let lines: Vec<_> = owners.map(|(_, kept)| runs(self.names_from(&kept.owner))).chain(pods).collect();
        let id = |it: &Target| (it.engine.map(|engine| engine.names[0]), it.name.clone());
        let firsts: HashSet<_> = lines.iter().filter_map(|line| line.first().map(id)).collect();
        let tops = lines.into_iter().filter_map(|line| line.into_iter().rfind(|it| firsts.contains(&id(it))));
        tops.map(|it| (id(&it), it)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    pub(super) fn ancestry(&self, entry: &Entry, verdict: &Verdict) -> Vec<Ancestor> {
        let pod = entry.is_marked.then(|| self.pods.unpack(entry)).flatten();
        self.owners.ancestry(&verdict.namespace, verdict.owner.as_ref(), pod.as_ref().and_then(Membership::of))
    }

    /// Its own, and those of its owners.
    pub(super) fn names_from(&self, owner: &Owner) -> Vec<Ancestor> {
        let above = self.owners.lineage(owner).filter_map(|it| Some(it.parent.as_deref()?.into()));
        [Ancestor { uid: owner.uid.to_string(), ..Ancestor::of(owner.engine, &owner.name) }]
            .into_iter()
            .chain(above)
            .collect()
    }

    fn summary(&self, key: Key, kept: &KeptOwner, now: Time) -> Summary {
        let mut summary = kept.owner.behaviour.describe(&self.surroundings(key, kept, now));
        let has_failed = kept.owner.terms().end.as_ref().is_some_and(|end| !end.succeeded);
        let pods = if has_failed { self.pods_under(key, &kept.owner) } else { Vec::new() };
        // With one pod, its own row says as much.
        if (2..=MOST_ATTEMPTS as usize).contains(&pods.len()) {
            let attempts = self.attempts(pods.into_iter(), now);
            summary.lines.extend(first_to_fail(&attempts, "").map(|it| Line::Alarm(it.message)));
        }
        summary
    }

    pub(super) fn links<'s>(
        &'s self,
        mut owners: Vec<(Key, &'s KeptOwner)>,
        with_parents: bool,
        now: Time,
    ) -> Vec<Link> {
        let mut keys: HashSet<_> = owners.iter().map(|(key, _)| *key).collect();
        let mut next = 0;
        while let Some((_, kept)) = owners.get(next).copied().filter(|_| with_parents) {
            owners.extend(self.owners.parent(&kept.owner).filter(|(key, _)| keys.insert(*key)));
            next += 1;
        }
        owners.sort_by_cached_key(|(_, KeptOwner { owner, .. })| {
            let from_the_top = self.names_from(owner).into_iter().rev().map(|it| (it.kind, it.name));
            (owner.namespace.clone(), from_the_top.collect::<Vec<_>>())
        });
        let link = |(key, kept @ KeptOwner { owner, .. }): (Key, &KeptOwner)| Link {
            engine: owner.engine,
            namespace: owner.namespace.to_string(),
            name: owner.name.to_string(),
            uid: owner.uid.to_string(),
            summary: self.summary(key, kept, now),
            suspended: owner.terms().suspended,
            has_ended: owner.terms().end.is_some(),
            finding: self.finding_of(key, kept, now),
        };
        owners.into_iter().map(link).collect()
    }
}
