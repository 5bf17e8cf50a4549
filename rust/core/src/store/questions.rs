//! Answers that go by the store's policy and namespaces, about objects that come from elsewhere.

use super::Store;
use crate::admission::sidecars_to_convert;
use crate::api::pod::Pod;
use crate::api::saved::read_saved;
use crate::policy::{Place, Selector};
use crate::rules::Facts;
use crate::rules::job_failure::{Objection, by_pod};
use crate::time::Time;
use crate::wire::Result;

impl Store {
    /// For a pod that is being admitted. `selector` is that of the store's own watch.
    pub fn sidecars_to_convert(&self, pod: &Pod, selector: &Selector, minor: u8) -> Option<Vec<String>> {
        let namespace = self.namespaces.labels(&pod.meta.namespace);
        let place = Place::of(&pod.meta, namespace);
        let is_ours =
            self.policy.opt_in.as_ref().map_or_else(|| selector.matches(place.labels), |it| it.covers(&place));
        (is_ours && !self.policy.is_in_doubt(&place))
            .then(|| sidecars_to_convert(pod, namespace, &self.policy, minor))?
    }

    /// What a page of a Job's pods has against failing the Job for the pod `failed`.
    pub fn objection_among(&self, page: &[u8], failed: &str, failed_at: Time, now: Time) -> Result<Option<Objection>> {
        let saved = read_saved(page, |pod| {
            let facts = Facts { namespace: self.namespaces.labels(&pod.meta.namespace), ..Facts::default() };
            by_pod(pod, &facts, &self.policy, failed_at, now).filter(|_| pod.meta.uid != failed)
        })?;
        let unreadable = saved.unreadable.first().map(|it| Objection::Spare(it.complaint.clone()));
        Ok(saved.pods.into_iter().flatten().chain(unreadable).max())
    }
}
