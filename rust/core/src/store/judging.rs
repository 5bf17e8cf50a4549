//! Judges one pod by the facts that the store has, and keeps what comes of that.

use super::{Entry, Memory, Now, Store, WatchState};
use crate::api::meta::Labels;
use crate::api::pod::{ConditionKind, Container, Pod};
use crate::history::Note;
use crate::plan::{Mode, Plan, Teardown, WorkItem, observed};
use crate::policy::Place;
use crate::rules::events::PodEvents;
use crate::rules::{Facts, FirstSeen, judge};
use crate::time::{Time, earliest};
use crate::workload::{Nature, Owner, engine_of};

/// Why a pod is being judged.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Changed,
    /// A timer set for this time, or a change around the pod.
    Woken(Time),
    /// Somebody wants to know all that it needs, news or not.
    Asked,
}

impl Store {
    pub(super) fn judge(
        &mut self,
        pod: &Pod,
        entry: &mut Entry,
        now: Now,
        occasion: Occasion,
        work: &mut Vec<WorkItem>,
    ) {
        let mut memory = entry.memory.take().map(|memory| *memory).unwrap_or_default();
        let ended = pod.phase.is_terminal();
        entry.lingering = ended && pod.containers.iter().any(Container::is_running);
        entry.wants_events = pod.meta.deletion.is_some()
            || !ended && pod.containers.iter().any(|it| !it.is_running() && pod.ending(it).is_none());
        if !entry.wants_events {
            memory.events = None;
        }
        let namespace = self.namespaces.labels(&pod.meta.namespace);
        if self.observer().is_some() {
            self.observe(pod, entry, &memory, now.wall);
        } else if self.is_opted_in(pod, namespace, entry) {
            for note in self.plan(pod, entry, &mut memory, now, occasion, work) {
                self.history.note(note, now.wall);
            }
        } else {
            work.extend(memory.episodes.close_all(now.wall).into_iter().map(|it| WorkItem::closing(pod.into(), it)));
            return entry.set_aside(memory, namespace.is_some());
        }
        entry.memory = (!memory.is_empty()).then(|| Box::new(memory));
    }

    /// A pod that is half finished when its namespace opts out is seen through to the end.
    fn is_opted_in(&self, pod: &Pod, namespace: Option<&Labels>, entry: &Entry) -> bool {
        self.policy.opt_in.as_ref().is_none_or(|opt_in| opt_in.covers(&Place::of(&pod.meta, namespace)))
            || entry.outcome.is_some() && pod.condition_true(ConditionKind::Finished).is_some()
    }

    /// As a single look has them.
    pub(super) fn facts<'s>(&'s self, pod: &Pod, entry: &Entry, events: &'s PodEvents) -> Facts<'s> {
        let owner = entry.owner.and_then(|key| self.owners.owner_of(pod, key));
        let named = entry.is_marked.then(|| self.owners.named_by(pod)).flatten();
        let is_beside = |it: &&Owner| it.engine.nature == Nature::Beside;
        Facts {
            node: self.nodes.facts(&pod.node),
            namespace: self.namespaces.labels(&pod.meta.namespace),
            events: Some(events),
            owner: owner.filter(|owner| owner.engine.pods.is_some()),
            workload: self.owners.workload(owner, named.filter(|it| !is_beside(it))),
            pod_group: named.filter(is_beside),
            is_orphaned: entry.is_marked && self.is_orphaned(pod),
            top: owner.and_then(|owner| self.owners.top(owner)),
            siblings: entry.owner.filter(|_| engine_of(pod).is_some()).and_then(|key| self.gangs.get(key)),
            group: entry.group.and_then(|key| self.gangs.get(key)),
            withholds_output: matches!(&self.mode, Mode::Controller(installation) if !installation.passes_on_output),
            signals: self.signals.as_ref().map(|it| it.facts(Some(entry.bytes.slot))),
            ..Facts::default()
        }
    }

    fn observe(&self, pod: &Pod, entry: &mut Entry, memory: &Memory, now: Time) {
        let facts = self.facts(pod, entry, memory.events());
        let judgement = judge(pod, &facts, &self.policy, now);
        let is_wanted = judgement.finding.is_some() || self.observer().is_some_and(|it| !it.only_findings);
        entry.verdict = is_wanted.then(|| observed::verdict(pod, &facts, &judgement, &self.policy, now));
        // The words of a finding change once it counts as stuck.
        let stuck_at = judgement.findings().filter_map(|it| judgement.stuck_at(it)).filter(|&at| now < at).min();
        entry.wake = earliest(earliest(judgement.due(), judgement.finding_changes), stuck_at);
        (entry.outcome, entry.member) = (Some(judgement.cause.outcome()), judgement.member);
        entry.minds_its_node = true;
    }

    fn plan(
        &self,
        pod: &Pod,
        entry: &mut Entry,
        memory: &mut Memory,
        now: Now,
        occasion: Occasion,
        work: &mut Vec<WorkItem>,
    ) -> Vec<Note> {
        let (scope, ended) = (&self.scopes[usize::from(entry.scope)], pod.phase.is_terminal());
        if ended {
            memory.first_seen = FirstSeen::default(); // There is no work left for it to protect.
        } else {
            memory.first_seen.update(pod, &self.policy, scope.time(now));
        }
        let events = memory.events.as_deref().unwrap_or(PodEvents::NONE);
        let facts = Facts {
            events: (scope.events != WatchState::Off).then_some(events),
            setbacks: memory.setbacks.as_deref().copied().unwrap_or_default(),
            watch: (!ended).then(|| scope.watch(&memory.first_seen, now)),
            ..self.facts(pod, entry, events)
        };
        let judgement = judge(pod, &facts, &self.policy, now.wall);
        let mut plan = Plan::new(pod, &facts, &judgement, now.wall);
        // What came to an end in a dry run is no news once that is over.
        let was_only_logged = entry.needs().dry_run && entry.needs().report && !judgement.policy.dry_run;
        let history = if was_only_logged { Some(true) } else { entry.history };
        match &self.mode {
            Mode::Controller(installation) => plan.for_controller(installation, history, &mut memory.episodes),
            Mode::Agent | Mode::Observer(_) => plan.for_agent(),
        }

        work.extend(plan.closed.iter().map(|closed| WorkItem::closing(pod.into(), closed.clone())));
        let is_new = plan.needs != *entry.needs();
        let since = match occasion {
            _ if !is_new => entry.since(),
            Occasion::Woken(at) => at,
            _ => now.wall,
        };
        let changes_the_pod = plan.needs.action.is_some() || plan.needs.stop;
        if plan.needs.any()
            && (is_new || occasion == Occasion::Asked || occasion == Occasion::Changed && changes_the_pod)
        {
            plan.work(&self.mode, since, work);
        }

        let mut notes = Vec::new();
        if self.follows_workloads() {
            let was_stuck = !memory.episodes.is_empty();
            notes = self.notes_on(&plan, entry, was_stuck, &mut memory.before, &mut memory.emitted);
        }
        entry.teardown = plan.teardown(since);
        let Plan { needs, wake, history, closed, .. } = plan;
        (entry.needs, entry.wake, entry.history) = (needs.any().then(|| Box::new((needs, since))), wake, Some(history));
        (entry.outcome, entry.member) = (Some(judgement.cause.outcome()), judgement.member);
        entry.overstaying = match entry.teardown {
            Teardown::UnderWay { until, .. } if entry.lingering => {
                entry.wake = earliest(entry.wake, Some(until).filter(|&until| now.wall < until));
                now.wall >= until
            }
            _ => false,
        };
        entry.minds_its_node = !ended && (judgement.cause.outcome().is_final() || judgement.may_end_soon);
        if judgement.waiting_since.is_none() {
            memory.first_seen.forget_not_started();
        }
        memory.first_seen.update_judged(&judgement.symptoms, pod, scope.time(now));
        for (episode, _) in closed {
            memory.emitted.forget_about(&episode.of(&pod.meta.uid));
        }
        notes
    }
}
