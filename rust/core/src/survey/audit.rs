//! The stuck work of a survey: one row for each workload and finding, dearest first.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Survey;
use crate::api::meta::OwnerRef;
use crate::api::resources::Resources;
use crate::rules::findings::Found;

/// What a core costs about as much as.
const BYTES_PER_CORE: u128 = 8 << 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub namespace: String,
    /// Of the topmost owner that is known, or of the pod.
    pub kind: String,
    pub name: String,
    /// That of the pod which has had it longest, with what all the pods hold.
    pub found: Found,
    pub pods: Vec<String>,
    /// What each pod holds, times the seconds that it has had the finding.
    pub held_for: Resources,
}

impl Row {
    /// Any GPU time outweighs any amount of the rest.
    fn cost(&self) -> (u128, u128) {
        (self.held_for.gpus(), self.held_for.get("cpu").saturating_add(self.held_for.get("memory") / BYTES_PER_CORE))
    }
}

impl Survey {
    pub fn audit(&mut self) -> Vec<Row> {
        self.verdicts();
        let of_pods = self.verdicts.iter().filter_map(|verdict| {
            let job = verdict.owner.as_ref().and_then(|owner| self.known.jobs.get(&owner.uid));
            let owner = job.and_then(|job| job.owner.as_ref()).or(verdict.owner.as_ref());
            Some((&verdict.namespace, top(owner, "Pod", &verdict.name), *verdict.finding.clone()?, Some(&verdict.name)))
        });
        let jobs = self.known.jobs.values();
        let of_jobs = jobs.filter_map(|job| {
            Some((&job.namespace, top(job.owner.as_ref(), "Job", &job.name), self.finding_of(job)?, None))
        });

        let mut rows = BTreeMap::new();
        for (namespace, (kind, name), found, pod) in of_pods.chain(of_jobs) {
            if found.stuck_at.is_none_or(|stuck| self.now < stuck) {
                continue;
            }
            let row = rows.entry((namespace, kind, name, found.kind.clone())).or_insert_with(|| Row {
                namespace: namespace.clone(),
                kind: kind.into(),
                name: name.into(),
                found: Found { held: Resources::default(), ..found.clone() },
                pods: Vec::new(),
                held_for: Resources::default(),
            });
            let age = Duration::from_millis(self.now.millis().abs_diff(found.since.millis()));
            row.pods.extend(pod.cloned());
            row.held_for.add(&found.held.times(age.as_secs()));
            row.found.held.add(&found.held);
            if found.since < row.found.since {
                row.found = Found { held: std::mem::take(&mut row.found.held), ..found };
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_by_key(|row| (std::cmp::Reverse(row.cost()), row.found.since));
        rows
    }
}

fn top<'t>(owner: Option<&'t OwnerRef>, kind: &'t str, name: &'t str) -> (&'t str, &'t str) {
    owner.map_or((kind, name), |owner| (&owner.kind, &owner.name))
}
