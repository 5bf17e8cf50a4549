//! The rows that wait for a grace, and the moments that their graces run from.

use std::time::Duration;

use super::symptoms::{Symptom, is_stalled_init, is_throttled, unschedulable};
use super::table::Trial;
use super::{Cause, Trouble};
use crate::pod::{ConditionKind, Container, State};
use crate::time::Time;

impl Trial<'_> {
    fn past_grace(&mut self, since: Time, grace: Duration, symptom: Symptom, cause: Cause) -> Option<Cause> {
        let sighted = self.seen.map(|seen| self.now - seen.age(symptom).unwrap_or_default());
        self.past(since.max(sighted.unwrap_or(since)) + grace, cause)
    }

    /// Whether the container has `trouble`, and has had it for too long.
    pub(super) fn stuck(&mut self, at: usize, trouble: Trouble, essential: bool) -> Option<Cause> {
        let (container, tuning) = (&self.pod.containers[at], self.settings.tuning);
        if !trouble.afflicts(container) {
            return None;
        }
        let cause = Cause::Stuck { at, trouble, essential };
        let (grace, last_exit) = match trouble {
            Trouble::InvalidImageName => return Some(cause),
            Trouble::ImagePull => {
                // Back-off messages can leave the registry's answer out, so a sighting counts too.
                let throttled =
                    is_throttled(container) || self.seen.is_some_and(|seen| seen.age(Symptom::Throttled(at)).is_some());
                let patience = if throttled { 3 } else { 1 };
                (tuning.image_pull_grace?.saturating_mul(patience), container.latest_exit_time())
            }
            Trouble::Start => (tuning.start_grace?, container.latest_exit_time()),
            Trouble::CrashLoop if self.main_started() => return None,
            Trouble::CrashLoop => (tuning.start_grace?, None),
        };
        let since = self.startable_since(at).max(last_exit)?;
        self.past_grace(since, grace, Symptom::Trouble(at, trouble), cause)
    }

    /// When the container could first have been started. A status keeps no time of a first start.
    fn startable_since(&self, at: usize) -> Option<Time> {
        let pod = self.pod;
        let since = |kind| pod.condition(kind).and_then(|condition| condition.since);
        let earlier = pod.containers[..at].iter().filter(|container| container.init);
        let cleared = earlier.filter_map(|container| match container.status.state {
            // A native sidecar's later restarts held nothing up.
            State::Running { since } if container.status.restarts == 0 => since,
            State::Terminated(ref exit) if !container.is_native_sidecar() => exit.at,
            _ => None,
        });
        let initialized = pod.holding(ConditionKind::Initialized).filter(|_| !pod.containers[at].init);
        let milestones = [
            pod.start_time,
            since(ConditionKind::Scheduled),
            since(ConditionKind::SandboxReady),
            initialized.and_then(|condition| condition.since),
        ];
        milestones.into_iter().flatten().chain(cleared).max().or(pod.created)
    }

    pub(super) fn init_stalled(&mut self) -> Option<Cause> {
        let at = (0..self.pod.containers.len()).find(|&at| is_stalled_init(self.pod, at))?;
        let since = self.time_of(self.pod.containers[at].exit()?);
        self.past_grace(since, self.settings.tuning.start_grace?, Symptom::InitStalled, Cause::InitStalled { at })
    }

    pub(super) fn unschedulable(&mut self) -> Option<Cause> {
        let grace = self.settings.tuning.unschedulable_grace?;
        self.past_grace(unschedulable(self.pod)?.since?, grace, Symptom::Unschedulable, Cause::Unschedulable)
    }

    pub(super) fn start_timeout(&mut self) -> Option<Cause> {
        let grace = self.settings.tuning.pending_grace?;
        self.past_grace(self.idle_since()?, grace, Symptom::Idle, Cause::StartTimeout)
    }

    /// Since when a scheduled pod has had no main started and no ordinary init container running.
    pub(super) fn idle_since(&self) -> Option<Time> {
        let pod = self.pod;
        let inits = || pod.containers.iter().filter(|container| container.init && !container.is_native_sidecar());
        if self.main_started() || inits().any(Container::is_running) {
            return None;
        }
        let scheduled = match pod.holding(ConditionKind::Scheduled) {
            Some(condition) => condition.since.or(pod.start_time),
            None if pod.node.is_empty() => None,
            None => pod.start_time.or(pod.created),
        };
        // Hours spent in an init container were work, not waiting.
        inits().filter_map(Container::latest_exit_time).chain([scheduled?]).max()
    }
}
