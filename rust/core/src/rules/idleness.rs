//! What signals count for: idleness of the pod's own, one that its whole gang is in, and a GPU that shows life.

use std::sync::Arc;
use std::time::Duration;

use super::context::RuleContext;
use super::hang::{Hang, is_still_starting};
use super::words::NAME_BYTES;
use crate::policy::FindingKind;
use crate::signals::{Devices, FRESH_FOR, KEPT_FOR, Signals, Stretch, last_start_or_exit};
use crate::text::excerpt;
use crate::time::Time;
use crate::workload::{IdleKind, Idleness, Observed, Progress, Tie};

impl From<IdleKind> for FindingKind {
    fn from(kind: IdleKind) -> Self {
        match kind {
            IdleKind::Idle => Self::Idle,
            IdleKind::GpuIdle => Self::GpuIdle,
            IdleKind::GpuSpin => Self::GpuSpin,
        }
    }
}

pub fn idle_kind_of(finding: &FindingKind) -> Option<IdleKind> {
    IdleKind::ALL.into_iter().find(|kind| FindingKind::from(*kind) == *finding)
}

impl<'c> RuleContext<'c> {
    fn signals(&self) -> &'c Signals {
        self.facts.signals.map_or(Signals::NONE, |it| it.of_pod)
    }

    pub(super) fn may_have_gpus(&self) -> bool {
        self.signals().gpus.is_some() || Devices::of(self.pod).may_have_gpus()
    }

    pub(super) fn signals_are_fresh(&self) -> bool {
        self.facts.signals.is_some_and(|it| !it.is_failing && !self.has_passed(it.as_of + FRESH_FOR))
    }

    /// `stretch`, if it has been seen for a whole time-out with the containers that run now.
    fn lasting(&self, stretch: Option<&'c Stretch>) -> Option<&'c Stretch> {
        let (stretch, as_of, timeout) = (stretch?, self.facts.signals?.as_of, self.resolved.policy.idle_timeout?);
        let has_lasted = stretch.proven_from >= last_start_or_exit(self.pod) && as_of >= stretch.proven_from + timeout;
        (has_lasted && !self.has_passed(as_of + KEPT_FOR)).then_some(stretch)
    }

    fn own_idleness(&self, kind: IdleKind) -> Option<Idleness> {
        let Signals { quiet, gpus } = self.signals();
        let unused = || self.lasting(gpus.as_ref()?.unused.as_ref());
        let stretches = match kind {
            IdleKind::Idle => {
                let quiet = self.lasting(quiet.as_ref()).filter(|_| !Devices::of(self.pod).are_unseen())?;
                [Some(quiet), if self.may_have_gpus() { Some(unused()?) } else { None }]
            }
            IdleKind::GpuIdle => [Some(unused()?), None],
            IdleKind::GpuSpin => [Some(self.lasting(gpus.as_ref()?.spinning.as_ref())?), None],
        };
        let figures: Vec<_> = stretches.iter().flatten().map(|it| &*it.figures).collect();
        let figures = format!("Seen of pod {}: {}.", excerpt(&self.pod.meta.name, NAME_BYTES), figures.join(", "));
        let since = stretches.iter().flatten().map(|it| it.since).max()?;
        self.is_under_way().then(|| Idleness { kind, since, figures: figures.into() })
    }

    fn is_under_way(&self) -> bool {
        self.progress != Progress::NotRunning && !is_still_starting(self.pod, &self.resolved.roles)
    }

    /// What its gangs are to count of it.
    pub(super) fn observed(&self) -> Option<Box<Observed>> {
        let signals = Some(self.signals()).filter(|it| *it != Signals::NONE && self.is_under_way())?;
        let idle: Vec<_> = IdleKind::ALL.into_iter().filter_map(|kind| self.own_idleness(kind)).collect();
        let fault = signals.gpus.as_ref().and_then(|it| it.fault.clone());
        (!idle.is_empty() || fault.is_some()).then(|| Box::new(Observed { idle, fault }))
    }

    /// When its own idleness had lasted for a time-out.
    fn idle_at(&self, kind: IdleKind) -> Option<Time> {
        Some(self.own_idleness(kind)?.since + self.resolved.policy.idle_timeout?)
    }

    /// The idleness that every running member is in, as of the last to stop. One that has no GPU shares that of the rest.
    pub(super) fn shared_idleness(&self, kind: IdleKind) -> Option<Idleness> {
        let timeout = self.facts.signals.and(self.resolved.policy.idle_timeout)?;
        let mut latest = self.own_idleness(kind);
        let only_shares = || kind != IdleKind::Idle && self.tie != Tie::Nobody && !self.may_have_gpus();
        let has_one_to_share = || self.gangs().any(|gang| gang.latest_idleness(kind).is_some());
        if latest.is_none() && !(has_one_to_share() && only_shares() && self.is_under_way()) || self.is_a_submitter() {
            return None;
        }
        let mut last_exit = None;
        for gang in self.others_of(self.idle_at(kind)) {
            gang.is_all_in(kind).then_some(())?;
            (latest, last_exit) = (latest.max(gang.latest_idleness(kind).cloned()), last_exit.max(gang.last_exit));
        }
        let idleness = latest?;
        let since = idleness.since.max(last_exit.unwrap_or_default());
        self.has_passed(since + timeout).then_some(Idleness { since, ..idleness })
    }

    /// What has to be checked before a rule ends it for idleness that it shares. None if none may.
    pub(super) fn idle_terms(&self, kind: IdleKind) -> Option<Hang> {
        let may_end = kind != IdleKind::GpuSpin && self.signals_are_fresh() && self.may_be_failed_for_its_quiet();
        may_end.then(|| Hang { idleness: Some(kind), ..self.terms_of(self.idle_at(kind)) })
    }

    /// An XID error of its own, or of another member.
    pub(super) fn gpu_fault(&self) -> Option<Arc<str>> {
        let own = self.facts.signals?.of_pod.gpus.as_ref().and_then(|it| it.fault.as_ref());
        own.or_else(|| self.gangs().find_map(|gang| gang.gpu_fault())).cloned()
    }

    /// The least that its GPUs leave of it, where the agent has seen it idle for `timeout`.
    pub(super) fn progress_by_its_gpus(&self, timeout: Duration) -> Progress {
        if self.facts.signals.is_none() || !self.may_have_gpus() {
            return Progress::Hung;
        }
        let gpus = self.signals().gpus.as_ref();
        if gpus.and_then(|it| it.worked_at).is_some_and(|at| !self.has_passed(at + timeout)) {
            return Progress::AtWork;
        }
        // Where nothing exports them, the agent's word stands as it does with no Prometheus.
        let are_ruled_out = gpus.is_none_or(|it| self.lasting(it.unused.as_ref()).is_some());
        if are_ruled_out && self.signals_are_fresh() { Progress::Hung } else { Progress::Unconfirmed }
    }
}
