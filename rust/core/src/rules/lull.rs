//! What signals count for: a lull of the pod's own, one that its whole gang is in, and a GPU that shows life.

use std::sync::Arc;
use std::time::Duration;

use super::context::RuleContext;
use super::hang::{Hang, is_still_starting};
use super::words::NAME_BYTES;
use crate::policy::FindingKind;
use crate::signals::{Devices, FRESH_FOR, KEPT_FOR, Signals, Spell, last_start_or_exit};
use crate::text::excerpt;
use crate::time::Time;
use crate::workload::{Lull, LullKind, Observed, Progress, Tie};

impl From<LullKind> for FindingKind {
    fn from(kind: LullKind) -> Self {
        match kind {
            LullKind::Idle => Self::Idle,
            LullKind::GpuIdle => Self::GpuIdle,
            LullKind::GpuSpin => Self::GpuSpin,
        }
    }
}

pub fn lull_named(finding: &FindingKind) -> Option<LullKind> {
    LullKind::ALL.into_iter().find(|kind| FindingKind::from(*kind) == *finding)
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

    /// `spell`, if it has been seen for a whole time-out with the containers that run now.
    fn lasting(&self, spell: Option<&'c Spell>) -> Option<&'c Spell> {
        let (spell, as_of, timeout) = (spell?, self.facts.signals?.as_of, self.resolved.policy.idle_timeout?);
        let has_lasted = spell.proven_from >= last_start_or_exit(self.pod) && as_of >= spell.proven_from + timeout;
        (has_lasted && !self.has_passed(as_of + KEPT_FOR)).then_some(spell)
    }

    fn own_lull(&self, kind: LullKind) -> Option<Lull> {
        let Signals { quiet, gpus } = self.signals();
        let unused = || self.lasting(gpus.as_ref()?.unused.as_ref());
        let spells = match kind {
            LullKind::Idle => {
                let quiet = self.lasting(quiet.as_ref()).filter(|_| !Devices::of(self.pod).are_unseen())?;
                if self.may_have_gpus() { vec![quiet, unused()?] } else { vec![quiet] }
            }
            LullKind::GpuIdle => vec![unused()?],
            LullKind::GpuSpin => vec![self.lasting(gpus.as_ref()?.spinning.as_ref())?],
        };
        let figures: Vec<_> = spells.iter().map(|it| &*it.figures).collect();
        let figures = format!("Seen of pod {}: {}.", excerpt(&self.pod.meta.name, NAME_BYTES), figures.join(", "));
        let since = spells.iter().map(|it| it.since).max()?;
        self.is_under_way().then(|| Lull { kind, since, figures: figures.into() })
    }

    fn is_under_way(&self) -> bool {
        self.progress != Progress::NotRunning && !is_still_starting(self.pod, &self.resolved.roles)
    }

    /// What its gangs are to count of it.
    pub(super) fn observed(&self) -> Option<Box<Observed>> {
        let signals = Some(self.signals()).filter(|it| *it != Signals::NONE && self.is_under_way())?;
        let lulls: Vec<_> = LullKind::ALL.into_iter().filter_map(|kind| self.own_lull(kind)).collect();
        let fault = signals.gpus.as_ref().and_then(|it| it.fault.clone());
        (!lulls.is_empty() || fault.is_some()).then(|| Box::new(Observed { lulls, fault }))
    }

    /// When its own lull had lasted for a time-out.
    fn lulled_at(&self, kind: LullKind) -> Option<Time> {
        Some(self.own_lull(kind)?.since + self.resolved.policy.idle_timeout?)
    }

    /// The lull that every running member is in, as of the last to stop. One that has no GPU shares that of the rest.
    pub(super) fn shared_lull(&self, kind: LullKind) -> Option<Lull> {
        let timeout = self.facts.signals.and(self.resolved.policy.idle_timeout)?;
        let mut latest = self.own_lull(kind);
        let only_shares = || kind != LullKind::Idle && self.tie() != Tie::Nobody && !self.may_have_gpus();
        let has_one_to_share = || self.gangs().any(|gang| gang.latest_lull(kind).is_some());
        if latest.is_none() && !(has_one_to_share() && only_shares() && self.is_under_way()) || self.is_a_submitter() {
            return None;
        }
        let mut last_exit = None;
        for gang in self.others_of(self.lulled_at(kind)) {
            gang.is_all_in(kind).then_some(())?;
            (latest, last_exit) = (latest.max(gang.latest_lull(kind).cloned()), last_exit.max(gang.last_exit));
        }
        let lull = latest?;
        let since = lull.since.max(last_exit.unwrap_or_default());
        self.has_passed(since + timeout).then_some(Lull { since, ..lull })
    }

    /// What has to be checked before a rule ends it for a lull that it shares. None if none may.
    pub(super) fn lull_terms(&self, kind: LullKind) -> Option<Hang> {
        let may_end = kind != LullKind::GpuSpin && self.signals_are_fresh() && self.may_be_failed_for_its_quiet();
        may_end.then(|| Hang { lull: Some(kind), ..self.terms_of(self.lulled_at(kind)) })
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
