//! Proof that a problem lasted to the end of its grace.
//!
//! The kubelet publishes a pod's status as it begins each pass over it. While a pass is blocked, in a long pull or a
//! postStart hook, the error of the pass before stays on show. So a status is believed only beside a sign of a pass
//! after the grace ran out, with no later word of progress.
//!
//! A current status is still no proof against an image, as the kubelet does not ask for one during a back-off. That
//! takes a pull that began after the grace ran out, and failed.

use std::time::Duration;

use super::context::RuleContext;
use super::events::{Attempt, EventNote, PodEvents, Word};
use super::first_seen::{Heard, KubeletSign, Symptom};
use super::problems::{StartProblem, may_download, start_problem};
use crate::api::pod::{ConditionKind, Container};
use crate::time::Time;

/// How long after a sign to wait for the rest of its pass, and for a status that is on its way.
pub const SETTLING: Duration = Duration::from_secs(2);
/// How long a sign stays good, as for a pod that a guard holds back.
const FRESH_FOR: Duration = Duration::from_secs(30);
/// Longer than the time from one pass over a failing pod to the next.
const PASS_PERIOD: Duration = Duration::from_secs(20);
/// With no Events to tell of a pull, the back-off between pulls has to be longer than a pass.
const LONG_BACK_OFF: Duration = Duration::from_secs(120);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// An Event's time is cut to the second.
const CUT_OFF: Duration = Duration::from_millis(999);

impl RuleContext<'_> {
    /// From when it is proven that `symptom` outlasted `deadline`. None while there is no proof.
    pub fn proven_at(&self, deadline: Time, symptom: Symptom) -> Option<Time> {
        let events = self.facts.events.unwrap_or(PodEvents::NONE);
        let container = symptom.container(self.pod);
        let problem = match symptom {
            Symptom::Problem(_, problem) => Some(problem),
            Symptom::Rule(..) => container.and_then(start_problem),
            _ => None,
        };
        let search = ProofSearch { context: self, events, container, symptom, problem, deadline };
        let caught_up = self.facts.watch.map_or(deadline, |watch| self.wall_time(watch.caught_up));
        match symptom {
            // No kubelet is involved, and the write fails if the pod has been bound meanwhile.
            Symptom::Unscheduled | Symptom::NodeLost => Some(caught_up),
            Symptom::Rule(..) if self.pod.node.is_empty() || self.is_all_up() => Some(caught_up),
            _ if self.pod.phase.is_terminal() || self.facts.watch.is_none() && events.notes.is_empty() => {
                Some(deadline)
            }
            _ => match search.abandoned_since() {
                Some(exit) => search.progress().all(|note| note.heard.latest.at <= Some(exit)).then_some(caught_up),
                None => search.by_events().chain(search.by_status(caught_up)).min(),
            },
        }
    }

    /// No pass has anything to block on, so the status is current; nor will any pass have something to say.
    fn is_all_up(&self) -> bool {
        let is_in_order = |container: &Container| {
            container.is_running()
                || self.pod.ending(container).is_some()
                || self.init_running() && container.waiting_reason().is_none_or(|it| it == "PodInitializing")
        };
        self.pod.containers.iter().all(is_in_order)
    }
}

struct ProofSearch<'i> {
    context: &'i RuleContext<'i>,
    events: &'i PodEvents,
    /// The one with the symptom, unless it is the whole pod's.
    container: Option<&'i Container<'i>>,
    symptom: Symptom,
    problem: Option<StartProblem>,
    deadline: Time,
}

impl ProofSearch<'_> {
    /// The time of an exit after which the kubelet does nothing more, so that no sign will ever come.
    fn abandoned_since(&self) -> Option<Time> {
        match self.symptom {
            Symptom::InitStalled => self.context.pod.containers.iter().filter_map(Container::latest_exit_time).max(),
            _ if self.problem == Some(StartProblem::Start) => {
                self.container?.exit().map(|exit| self.context.time_of(exit))
            }
            _ => None,
        }
    }

    fn is_own(&self, note: &EventNote) -> bool {
        self.container.is_none_or(|container| note.may_concern(&container.name))
    }

    /// The notes that tell of the pod getting somewhere.
    fn progress(&self) -> impl Iterator<Item = &EventNote> {
        self.events.notes.iter().filter(|note| match note.word {
            Word::Pulling | Word::Starting => true,
            Word::Pulled => self.problem == Some(StartProblem::ImagePull) && self.is_own(note),
            Word::Failed | Word::Pass | Word::VolumeFailed => false,
        })
    }

    fn by_events(&self) -> impl Iterator<Item = Time> {
        let signs = self.events.notes.iter().flat_map(|note| note.heard.both().map(|sign| (note, sign)));
        signs.filter_map(|(note, sign)| {
            let at = sign.at.filter(|&at| at + CUT_OFF >= self.deadline)?;
            let tells = match note.word {
                _ if self.is_about_a_pull() => self.is_own(note) && self.tells_of_a_new_pull(note, at),
                Word::Failed if self.is_own(note) => true,
                Word::Failed | Word::Pulled | Word::Pass => self.a_pass_is_enough(at),
                Word::VolumeFailed => self.context.pod.condition_true(ConditionKind::SandboxReady).is_none(),
                Word::Pulling | Word::Starting => false,
            };
            let is_latest_word = self.progress().all(|progress| self.overrides(note, at, progress));
            (tells && is_latest_word).then(|| self.settled(sign))?
        })
    }

    /// The status turning to another error also shows a new pass.
    fn by_status(&self, caught_up: Time) -> impl Iterator<Item = Time> {
        let clock = self.context.facts.watch.and_then(|watch| watch.first_seen.clock(self.symptom));
        let changes = clock.into_iter().flat_map(|clock| clock.changes.iter().map(move |heard| (clock.since, heard)));
        changes.flat_map(|(since, heard)| heard.both().map(|it| (since, it))).filter_map(move |(since, sign)| {
            let at = self.context.wall_time(sign.heard);
            let tells = match self.context.facts.events {
                Some(_) if self.is_about_a_pull() => sign.conclusive && self.turned_for_a_new_pull(at),
                Some(_) => sign.conclusive || self.a_pass_is_enough(at),
                None => {
                    sign.conclusive
                        && sign.heard >= since + LONG_BACK_OFF
                        && (!self.is_about_a_pull() || self.turned_for_a_new_pull(at))
                }
            };
            // The status of the very pass that is pulling can arrive after its Event.
            let is_latest_word = self.progress().all(|progress| {
                self.has_failed_since(progress) || {
                    sign.conclusive && sign.heard >= progress.heard.latest.heard + PASS_PERIOD / 2
                }
            });
            (tells && is_latest_word && at >= caught_up).then(|| self.settled(sign))?
        })
    }

    /// The other errors about an image are met anew in each pass.
    fn is_about_a_pull(&self) -> bool {
        let asks_a_registry = |it: &Container| may_download(it) && it.waiting_reason() != Some("ImageInspectError");
        self.problem == Some(StartProblem::ImagePull) && self.container.is_some_and(asks_a_registry)
    }

    fn attempts(&self, kind: Attempt) -> impl Iterator<Item = KubeletSign> {
        let notes = self.events.notes.iter().filter(move |note| note.attempt == Some(kind) && self.is_own(note));
        notes.flat_map(|note| note.heard.both())
    }

    /// When it happened, if that was after the grace by the node's clock and by the watcher's.
    fn after_the_grace(&self, sign: KubeletSign) -> Option<Time> {
        let was_heard_early = self.context.facts.watch.is_some() && self.context.wall_time(sign.heard) < self.deadline;
        sign.at.filter(|&at| at >= self.deadline && !was_heard_early)
    }

    /// The first Event of this kind since the grace ran out, of those that are kept.
    fn first(&self, kind: Attempt) -> Option<Time> {
        self.attempts(kind).filter_map(|sign| self.after_the_grace(sign)).min()
    }

    /// Whether `note`, which happened `at`, shows the failure of a pull that began after the grace.
    fn tells_of_a_new_pull(&self, note: &EventNote, at: Time) -> bool {
        let precedes = |earlier: Option<Time>| earlier.is_some_and(|earlier| earlier < at);
        match note.attempt {
            Some(Attempt::Failed) => {
                self.first(Attempt::Began).is_some_and(|began| began <= at)
                    || precedes(self.first(Attempt::BackedOff))
                    || precedes(self.after_the_grace(note.heard.both()[0]))
                    // A pull that had been under way since before would have been announced.
                    || self.attempts(Attempt::Began).next().is_none() && !self.events.may_be_muted()
            }
            // A single look has no turns of the status to go by, and the Events of a failure are soon dropped.
            Some(Attempt::BackedOff) => {
                let failed = self.attempts(Attempt::Failed).filter_map(|sign| sign.at).fold(self.deadline, Time::max);
                precedes(self.first(Attempt::Began))
                    || self.context.facts.watch.is_none() && at > failed + LONGEST_BACK_OFF
            }
            Some(Attempt::Began) | None => false,
        }
    }

    /// The same, for a status that turned to the error `at`. That is one pass after the pull has failed.
    fn turned_for_a_new_pull(&self, at: Time) -> bool {
        let clock = self.context.facts.watch.and_then(|watch| watch.first_seen.clock(self.symptom));
        let turns = clock.into_iter().filter_map(|clock| clock.changes.as_deref()).flat_map(Heard::both);
        let mut earlier = turns.map(|turn| self.context.wall_time(turn.heard));
        self.first(Attempt::Began).is_some_and(|began| began <= at)
            || self.first(Attempt::BackedOff).is_some_and(|idle| idle + PASS_PERIOD / 2 <= at)
            || earlier.any(|turned| self.deadline + SETTLING <= turned && turned < at)
    }

    /// Whether it is enough that a pass began `at`, though nothing says how it went.
    fn a_pass_is_enough(&self, at: Time) -> bool {
        // Unless Events are being dropped, a pass that gets anywhere says so.
        !self.events.may_be_muted()
            || at >= self.deadline + PASS_PERIOD && !self.context.pod.containers.iter().any(may_download)
    }

    /// Whether `sign`, which happened `at`, is a later word than `progress`.
    fn overrides(&self, sign: &EventNote, at: Time, progress: &EventNote) -> bool {
        let progressed = progress.heard.latest.at.unwrap_or_default();
        let is_its_result = sign.word == Word::Failed || (sign.word, progress.word) == (Word::Pulled, Word::Pulling);
        if is_its_result && sign.shares_container_with(progress) {
            at >= progressed
        } else if self.is_own(progress) && !self.has_failed_since(progress) {
            // Another container's Event can be from the same pass.
            at >= progressed + PASS_PERIOD
        } else {
            at > progressed
        }
    }

    fn has_failed_since(&self, progress: &EventNote) -> bool {
        self.events.notes.iter().any(|note| {
            note.word == Word::Failed
                && note.shares_container_with(progress)
                && note.heard.latest.at >= progress.heard.latest.at
        })
    }

    /// When a sign can be relied on. None if the watcher had it too early, or too long ago.
    fn settled(&self, sign: KubeletSign) -> Option<Time> {
        let Some(watch) = self.context.facts.watch else {
            return sign.at.filter(|&at| at <= self.context.now).map(|_| self.deadline);
        };
        let heard = self.context.wall_time(sign.heard);
        let is_fresh = Some(sign.heard) >= watch.live_since && watch.now <= sign.heard + FRESH_FOR;
        (is_fresh && heard >= self.deadline).then(|| heard + SETTLING)
    }
}
