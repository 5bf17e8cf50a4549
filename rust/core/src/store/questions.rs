//! Answers that go by the store's policy and namespaces, for the webhooks, the actuator and the agent.

use super::Store;
use crate::admission::sidecars_to_convert;
use crate::api::pod::Pod;
use crate::api::saved::read_saved;
#[cfg(target_os = "linux")]
use crate::hang::Target;
use crate::policy::{FindingKind, Place, Selector};
use crate::rules::fail_job::{Veto, by_pod};
use crate::rules::{Facts, idle_kind_of, judge};
use crate::time::Time;
use crate::wire::Result;
use crate::workload::gangs_of;

impl Store {
    /// For a pod that is being admitted. `selector` is that of the store's own watch. Also says if it is a dry run.
    pub fn sidecars_to_convert(&self, pod: &Pod, selector: &Selector, minor: u8) -> Option<(Vec<String>, bool)> {
        let namespace = self.namespaces.labels(&pod.meta.namespace);
        let place = Place::of(&pod.meta, namespace);
        let is_ours =
            self.policy.opt_in.as_ref().map_or_else(|| selector.matches(place.labels), |it| it.covers(&place));
        let is_sure = is_ours && !self.policy.is_in_doubt(&place);
        let names = is_sure.then(|| sidecars_to_convert(pod, namespace, &self.policy, minor))??;
        Some((names, self.policy.settings(&place).dry_run))
    }

    /// The pods for the agent to sample.
    #[cfg(target_os = "linux")]
    pub fn hang_targets(&self, now: Time) -> Vec<Target> {
        let pods = self.pods.iter().filter_map(|(_, entry)| entry.outcome.and_then(|_| self.pods.unpack(entry)));
        pods.filter_map(|pod| Target::of(&pod, &self.facts_of_namespace(&pod), &self.policy, now)).collect()
    }

    /// Its processes may be stopping, or be gone, so what they show now says nothing of a hang.
    pub fn is_ending(&self, uid: &str) -> bool {
        self.entry(uid).and_then(|entry| self.pods.unpack(entry)).is_none_or(|pod| pod.is_over())
    }

    /// Whether a page has a pod of these gangs that runs and is not known to be hung, or one that cannot be read.
    /// With `idleness`, that is the finding to go by.
    pub fn has_work_of(
        &self,
        page: &[u8],
        gangs: &[String],
        idleness: Option<&FindingKind>,
        now: Time,
    ) -> Result<bool> {
        let saved = read_saved(page, |pod| {
            let signals = self.signals.as_ref().map(|it| it.facts(self.pods.find(&pod.meta.uid)));
            let facts = Facts { signals, ..self.facts_of_namespace(pod) };
            gangs_of(pod).iter().any(|it| gangs.contains(it))
                && judge(pod, &facts, &self.policy, now).may_be_at_work(idleness.and_then(idle_kind_of))
        })?;
        Ok(saved.pods.contains(&true) || !saved.unreadable.is_empty())
    }

    fn facts_of_namespace(&self, pod: &Pod) -> Facts<'_> {
        Facts { namespace: self.namespaces.labels(&pod.meta.namespace), ..Facts::default() }
    }

    /// What a page of an owner's pods has against failing it for the pod `failed`.
    pub fn veto_among(&self, page: &[u8], failed: &str, failed_at: Time, now: Time) -> Result<Option<Veto>> {
        let saved = read_saved(page, |pod| {
            by_pod(pod, &self.facts_of_namespace(pod), &self.policy, failed_at, now).filter(|_| pod.meta.uid != failed)
        })?;
        let unreadable = saved.unreadable.first().map(|it| Veto::Spare(it.complaint.clone()));
        Ok(saved.pods.into_iter().flatten().chain(unreadable).max())
    }
}
