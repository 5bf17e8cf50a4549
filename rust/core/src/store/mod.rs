//! The cache: every watched pod, packed, and the facts around them.
//!
//! A pod is judged when it changes, when its timer fires, and when a fact about it or the policy changes. What comes
//! of that is a [`WorkItem`] for each new need.

mod entry;
mod facts;
mod feed;
mod indexes;
mod jobs;
mod namespaces;
mod questions;
mod sight;

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

pub use feed::{Batch, Feed, Watched};
pub use indexes::Census;
pub use sight::Sight;

use crate::api::meta::Labels;
use crate::api::pod::{ConditionKind, Container, Pod};
use crate::plan::{Mode, Plan, Teardown, WorkItem};
use crate::policy::{Place, Policy};
use crate::rules::events::{PodEvents, fingerprint};
use crate::rules::findings::held_by;
use crate::rules::hang::Effort;
use crate::rules::{Facts, FirstSeen, judge};
use crate::survey::{Filter, Survey};
use crate::time::{Time, earliest};
use entry::{Entry, Memory};
use facts::{EarlyEvents, Nodes};
use indexes::Indexes;
use jobs::Jobs;
use namespaces::Namespaces;
use sight::Scope;

/// The present, on the clock that pods' timestamps share and on one that nobody can set.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall: Time,
    pub steady: Duration,
}

type Uid = Arc<str>;

pub struct Store {
    policy: Policy,
    mode: Mode,
    /// Boxed, as up to half of a table's slots are empty.
    entries: HashMap<Uid, Box<Entry>>,
    indexes: Indexes,
    /// One for each list and watch of pods.
    scopes: Vec<Scope>,
    nodes: Nodes,
    namespaces: Namespaces,
    jobs: Jobs,
    early_events: EarlyEvents,
    /// Pods to judge again, each once however often it is asked for.
    stale: (VecDeque<Uid>, HashSet<Uid>),
    /// Reused, so that packing a pod allocates once and exactly.
    scratch: Vec<u8>,
}

/// Why a pod is being judged.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Changed,
    /// A timer set for this time, or a change around the pod.
    Woken(Time),
    /// Somebody wants to know all that it needs, news or not.
    Asked,
}

impl Store {
    pub fn new(policy: Policy, mode: Mode, scopes: u16) -> Self {
        let (entries, indexes, nodes, namespaces, jobs, early_events, stale, scratch) = Default::default();
        let scopes = vec![Scope::default(); scopes.into()];
        Self { policy, mode, entries, indexes, scopes, nodes, namespaces, jobs, early_events, stale, scratch }
    }

    /// Every pod is judged afresh, a batch at a time, by [`Self::wake`].
    pub fn set_policy(&mut self, policy: Policy) {
        self.policy = policy;
        self.judge_again(self.entries.keys().cloned().collect());
    }

    fn judge_again(&mut self, uids: Vec<Uid>) {
        let (queue, queued) = &mut self.stale;
        queue.extend(uids.into_iter().filter(|uid| queued.insert(uid.clone())));
    }

    fn apply(&mut self, pod: &Pod, scope: u16, now: Now, work: &mut Vec<WorkItem>) {
        let (uid, mut entry) = self.take(&pod.meta.uid).unwrap_or_else(|| {
            let events = self.early_events.take(&pod.meta.uid);
            (Uid::from(&*pod.meta.uid), Box::new(Entry::new(scope, self.scopes[usize::from(scope)].synced, events)))
        });
        entry.listing = self.scopes[usize::from(scope)].listing;
        if entry.node.as_deref().unwrap_or_default() != pod.node {
            entry.node = self.indexes.by_node.move_pod(&uid, entry.node.take(), &pod.node);
        }
        entry.namespace =
            entry.namespace.or_else(|| self.indexes.by_namespace.move_pod(&uid, None, &pod.meta.namespace));
        entry.job = pod.job().map(|job| NonZeroU64::MIN | fingerprint(&job.uid));
        entry.gang = entry.gang.or_else(|| self.join_gang(&uid, pod));
        // A write is conditional on the resource version, so each new one is news to a writer.
        let occasion = if entry.pack(pod, &mut self.scratch) { Occasion::Changed } else { Occasion::Woken(now.wall) };
        self.judge(pod, &mut entry, now, occasion, work);
        self.put(uid, entry);
    }

    fn revisit(&mut self, uid: &str, now: Now, occasion: Occasion, work: &mut Vec<WorkItem>) {
        if let Some((uid, mut entry)) = self.take(uid) {
            if let Some(pod) = entry.unpack() {
                self.judge(&pod, &mut entry, now, occasion, work);
            }
            self.put(uid, entry);
        }
    }

    fn judge(&mut self, pod: &Pod, entry: &mut Entry, now: Now, occasion: Occasion, work: &mut Vec<WorkItem>) {
        let scope = &self.scopes[usize::from(entry.scope)];
        let mut memory = entry.memory.take().map(|memory| *memory).unwrap_or_default();
        let ended = pod.phase.is_terminal();
        entry.wants_events = !ended && pod.containers.iter().any(|it| !it.is_running() && pod.ending(it).is_none());
        if !entry.wants_events {
            memory.events = PodEvents::default();
        }
        let namespace = self.namespaces.labels(&pod.meta.namespace);
        if !self.is_opted_in(pod, namespace, entry) {
            return entry.set_aside(memory, namespace.is_some());
        }
        if ended {
            memory.first_seen = FirstSeen::default(); // There is no work left for it to protect.
        } else {
            memory.first_seen.update(pod, scope.time(now));
        }

        let facts = Facts {
            node: self.nodes.facts(&pod.node),
            namespace,
            events: (scope.events != Sight::Off).then_some(&memory.events),
            dead_rank: self.jobs.dead_rank(entry.gang.as_deref()),
            job_is_at_work: entry.job.is_some_and(|job| self.indexes.at_work.contains_key(&job)),
            watch: (!ended).then(|| scope.watch(&memory.first_seen, now)),
        };
        let judgement = judge(pod, &facts, &self.policy, now.wall);
        let plan = Plan::new(pod, &facts, &judgement, &self.mode, entry.history, now.wall);
        let is_new = plan.needs != *entry.needs();
        if is_new {
            entry.since = if let Occasion::Woken(at) = occasion { at } else { now.wall };
        }
        let changes_the_pod = plan.needs.action.is_some() || plan.needs.stop;
        if plan.needs.any()
            && (is_new || occasion == Occasion::Asked || occasion == Occasion::Changed && changes_the_pod)
        {
            plan.work(&self.mode, self.jobs.of(pod), entry.since, work);
        }

        entry.teardown = plan.teardown(entry.since);
        (entry.needs, entry.wake, entry.history) =
            (plan.needs.any().then(|| Box::new(plan.needs)), plan.wake, Some(plan.history));
        let stuck = plan.stuck.map(|finding| (finding, held_by(pod)));
        entry.outcome = Some(judgement.cause.outcome());
        entry.lingering = ended && pod.containers.iter().any(Container::is_running);
        entry.overstaying = match entry.teardown {
            Teardown::UnderWay { until } if entry.lingering => {
                entry.wake = earliest(entry.wake, Some(until).filter(|&until| now.wall < until));
                now.wall >= until
            }
            _ => false,
        };
        entry.minds_its_node = !ended && (judgement.cause.outcome().is_final() || judgement.upcoming.is_some());
        if judgement.waiting_since.is_none() {
            memory.first_seen.forget_not_started();
        }
        memory.first_seen.update_judged(&judgement.symptoms, pod, scope.time(now));
        memory.stuck = stuck;
        entry.memory = (!memory.is_empty()).then(|| Box::new(memory));
        if std::mem::replace(&mut entry.effort, judgement.effort) == Effort::AtWork && entry.effort != Effort::AtWork {
            self.stopped_work(entry.job);
        }
        if let Some(job) = &entry.gang {
            self.note_rank(job, pod, &judgement);
        }
    }

    /// A pod that is half finished when its namespace opts out is seen through to the end.
    fn is_opted_in(&self, pod: &Pod, namespace: Option<&Labels>, entry: &Entry) -> bool {
        self.policy.opt_in.as_ref().is_none_or(|opt_in| opt_in.covers(&Place::of(&pod.meta, namespace)))
            || matches!(self.mode, Mode::Observer { .. })
            || entry.outcome.is_some() && pod.condition_true(ConditionKind::Finished).is_some()
    }

    fn take(&mut self, uid: &str) -> Option<(Uid, Box<Entry>)> {
        let (uid, entry) = self.entries.remove_entry(uid)?;
        self.indexes.remove(&uid, &entry);
        Some((uid, entry))
    }

    fn put(&mut self, uid: Uid, entry: Box<Entry>) {
        self.indexes.add(&uid, &entry);
        self.entries.insert(uid, entry);
    }

    fn remove(&mut self, uid: &str) {
        if let Some((uid, entry)) = self.take(uid) {
            self.indexes.by_node.move_pod(&uid, entry.node, "");
            self.indexes.by_namespace.move_pod(&uid, entry.namespace, "");
            self.stopped_work(entry.job);
            entry.gang.inspect(|job| self.leave_gang(job, &uid));
        }
    }

    /// Drops the pods that a complete list did not show.
    fn end_listing(&mut self, scope: u16) {
        let Scope { listing, synced, .. } = &mut self.scopes[usize::from(scope)];
        *synced = true;
        let missing = self.entries.iter().filter(|(_, entry)| entry.scope == scope && entry.listing != *listing);
        for uid in missing.map(|(uid, _)| uid.clone()).collect::<Vec<_>>() {
            self.remove(&uid);
        }
    }

    /// One look at all that the store holds, as `explain` would take it.
    pub fn survey(&self, now: Time) -> Survey {
        let mut survey = Survey::new(self.policy.clone(), Filter::default(), now);
        let jobs = self.jobs.by_uid.iter().map(|(uid, (job, ..))| (uid.to_string(), job.clone()));
        let of_jobs =
            self.jobs.by_uid.keys().filter_map(|uid| Some((uid.to_string(), self.early_events.get(uid)?.clone())));
        let of_pods = self
            .entries
            .iter()
            .filter_map(|(uid, entry)| Some((uid.to_string(), entry.memory.as_ref()?.events.clone())));
        survey.known.nodes.extend(self.nodes.all());
        survey.known.namespaces.extend(self.namespaces.all());
        survey.known.jobs.extend(jobs);
        survey.known.events.extend(of_pods.chain(of_jobs));
        let mut pods: Vec<_> = self.entries.values().filter_map(|entry| entry.unpack()).collect();
        pods.sort_by(|a, b| (a.meta.created, &a.meta.name).cmp(&(b.meta.created, &b.meta.name)));
        for pod in &pods {
            survey.add_pod(pod);
        }
        survey
    }

    /// When [`Self::wake`] next has something to do.
    pub fn next_wake(&self) -> Option<Time> {
        if self.stale.0.is_empty() { self.indexes.timers.first().map(|(wake, _)| *wake) } else { Some(Time::default()) }
    }

    /// Judges again up to `limit` pods whose time has come, or around which something has changed.
    pub fn wake(&mut self, now: Now, limit: usize) -> Vec<WorkItem> {
        let mut work = Vec::new();
        for _ in 0..limit {
            let (at, uid) = match self.indexes.timers.first() {
                Some((wake, _)) if *wake <= now.wall => self.indexes.timers.pop_first().unwrap_or_default(),
                _ => match self.stale.0.pop_front() {
                    Some(uid) => (now.wall, uid),
                    None => break,
                },
            };
            self.stale.1.remove(&uid);
            self.revisit(&uid, now, Occasion::Woken(at), &mut work);
        }
        work
    }

    /// All that the pod needs now. If that is nothing after all, its timer is set again.
    pub fn work(&mut self, uid: &str, now: Now) -> Vec<WorkItem> {
        let mut work = Vec::new();
        self.revisit(uid, now, Occasion::Asked, &mut work);
        work
    }

    /// Every pod that needs something, for a new leader: half-finished ones, then the longest overdue.
    pub fn backlog(&self) -> Vec<Uid> {
        let mut needy: Vec<_> = self.entries.iter().filter(|(_, entry)| entry.needs.is_some()).collect();
        needy.sort_unstable_by_key(|(_, entry)| entry.urgency());
        needy.into_iter().map(|(uid, _)| uid.clone()).collect()
    }

    /// True the first time that it is asked about `what` for this pod. The memory goes with the pod,
    /// so for one that is gone the answer is always true.
    pub fn first_time(&mut self, uid: &str, what: &str) -> bool {
        self.entries.get_mut(uid).is_none_or(|entry| entry.memory.get_or_insert_with(Box::<Memory>::default).emit(what))
    }

    /// The pod's resource version, and the message of its `lastcall/Reported`.
    pub fn report_mark(&self, uid: &str) -> Option<(String, String)> {
        let pod = self.entries.get(uid)?.unpack()?;
        let message = pod.condition(ConditionKind::Reported).map(|mark| mark.message.to_string());
        Some((pod.meta.resource_version.into_owned(), message.unwrap_or_default()))
    }

    /// The pods that a binding to `node` has to wait for, and whether there may be others that the store has yet to hear of.
    pub fn teardowns(&self, node: &str, now: Time) -> (Vec<Uid>, bool) {
        let (mut awaited, mut in_doubt) = (Vec::new(), false);
        for (uid, entry) in self.indexes.by_node.pods(node).filter_map(|uid| self.entries.get_key_value(uid)) {
            awaited.extend(entry.teardown.is_awaited(now).then(|| uid.clone()));
            in_doubt |= entry.teardown.is_in_doubt(now);
        }
        (awaited, in_doubt)
    }

    pub fn census(&self) -> &Census {
        &self.indexes.census
    }

    /// Since when the longest-waiting pod has been due for a write.
    pub fn oldest_overdue(&self) -> Option<Time> {
        self.indexes.overdue.first().map(|(since, _)| *since)
    }
}
