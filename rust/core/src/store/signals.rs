//! Keeps what Prometheus last said of each pod, and has the pods judged again when it says more.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::{Slot, Store};
use crate::rules::SignalFacts;
use crate::signals::{Inquiry, Matchers, Pace, Refusal, Signals, Subject, Survey};
use crate::time::Time;

const USUAL_PERIOD: Duration = Duration::from_secs(30);
const BRIEF_PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct KeptSignals {
    /// Only pods that are quiet or have GPUs are here.
    by_slot: HashMap<Slot, Signals>,
    as_of: Time,
    is_failing: bool,
    /// Since the inquiry under way took its subjects. A slot is soon used again.
    freed: HashSet<Slot>,
}

impl KeptSignals {
    pub fn facts(&self, slot: Option<Slot>) -> SignalFacts<'_> {
        let of_pod = slot.and_then(|slot| self.by_slot.get(&slot)).unwrap_or(Signals::NONE);
        SignalFacts { of_pod, as_of: self.as_of, is_failing: self.is_failing }
    }

    pub fn forget(&mut self, slot: Slot) {
        self.by_slot.remove(&slot);
        self.freed.insert(slot);
    }
}

impl Store {
    /// Before it has any pod. Until the first answer, nothing is known of any.
    pub fn expect_signals(&mut self) {
        self.signals.get_or_insert_default();
    }

    /// How often to ask.
    pub fn signals_period(&self) -> Duration {
        if self.indexes.with_a_brief_pace > 0 { BRIEF_PERIOD } else { USUAL_PERIOD }
    }

    /// One at a time.
    pub fn begin_inquiry(&mut self, matchers: Matchers, now: Time) -> Inquiry {
        if let Some(kept) = &mut self.signals {
            kept.freed = HashSet::default();
        }
        let (mut namespaces, mut pods, mut counts) = (HashSet::default(), Vec::new(), [0; 2]);
        for (entry, pace) in self.pods.iter().filter_map(|(_, entry)| Some((entry, entry.member.pace?))) {
            namespaces.extend(entry.bytes.namespace());
            let count = &mut counts[usize::from(pace == Pace::Brief)];
            *count += 1;
            if *count <= Inquiry::ENOUGH_NAMES {
                pods.push((entry.bytes.name(), pace));
            }
        }
        let namespaces = namespaces.into_iter().map(|it| self.pods.name(it).to_owned());
        Inquiry::new(&namespaces.collect::<Vec<_>>(), &pods, matchers, now)
    }

    pub fn take_answer(&self, inquiry: &mut Inquiry, body: &[u8]) -> Result<(), Refusal> {
        let now = inquiry.now;
        inquiry
            .take_answer(body, |survey| (self.subjects(survey, now), self.signals.as_ref().map_or(now, |it| it.as_of)))
    }

    fn subjects(&self, survey: &Survey, now: Time) -> Vec<(Slot, Subject)> {
        let known = self.signals.iter().flat_map(|it| it.by_slot.keys().copied());
        let slots: BTreeSet<_> = self.pods.named(&survey.names()).chain(known).collect();
        (slots.into_iter())
            .filter_map(|slot| {
                let entry = self.pods.get(slot).filter(|it| it.member.pace.is_some())?;
                let subject = self.judged(entry, now, |pod, facts, judgement| {
                    Some(Subject::new(pod, judgement.policy.idle_timeout?, facts.signals?.of_pod))
                });
                Some((slot, subject??))
            })
            .collect()
    }

    pub fn end_inquiry(&mut self, inquiry: &Inquiry) {
        let Some(kept) = &mut self.signals else { return };
        let found =
            inquiry.conclusions().filter(|(slot, it)| it != Signals::NONE && !kept.freed.contains(slot)).collect();
        self.stale.extend(std::mem::replace(&mut kept.by_slot, found).into_keys());
        (kept.as_of, kept.is_failing) = (inquiry.now, false);
        self.signals_have_changed();
    }

    /// What is known stays for a while, but ends nothing.
    pub fn note_failed_inquiry(&mut self) {
        if self.signals.as_mut().is_some_and(|kept| !std::mem::replace(&mut kept.is_failing, true)) {
            self.signals_have_changed();
        }
    }

    fn signals_have_changed(&mut self) {
        self.stale.extend(self.signals.iter().flat_map(|it| it.by_slot.keys().copied()));
        // One that has no signals of its own can still share its gang's, or be held back for the lack of them.
        self.stale.extend(self.gangs.members_of_partly_idle());
        self.stale.extend(self.indexes.stated_hung.iter().copied());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::pod::{Container, Phase, Pod, RestartPolicy, State};
    use crate::plan::{Mode, Observer};
    use crate::policy::Policy;
    use crate::store::Now;

    #[test]
    fn the_names_that_are_left_unread_are_asked_about_all_the_same() {
        let mut store = Store::new(Policy::default(), Mode::Observer(Observer::default()), 1);
        let (mut main, now) = (Container::default(), Now { wall: Time::default(), steady: Duration::ZERO });
        main.status.state = State::Running { since: None };
        let (restart_policy, phase) = (RestartPolicy::Never, Phase::Running);
        let mut pod = Pod { restart_policy, phase, containers: vec![main], ..Pod::default() };
        for number in 0..=Inquiry::ENOUGH_NAMES {
            let team = if number < Inquiry::ENOUGH_NAMES { "early" } else { "late" };
            (pod.meta.uid, pod.meta.name) = (number.to_string().into(), format!("{team}-{number}").into());
            pod.meta.namespace = format!("of-{team}").into();
            store.apply(&pod, 0, now, &mut Vec::new());
        }
        let query = store.begin_inquiry(Matchers::default(), now.wall).next_query().unwrap();
        let (_, promql) = &query.parameters[0];
        assert!(promql.contains("of-early|of-late") && !promql.contains("early-"), "{promql}");
    }
}
