//! Keeps Jobs, and the ranks of Indexed ones.

use std::num::NonZeroU64;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Store, Uid};
use crate::api::job::Job;
use crate::api::pod::Pod;
use crate::plan::Mode;
use crate::rules::Judgement;
use crate::rules::findings::jobs::{DeadRank, Ranks};
use crate::survey::KeptJob;

#[derive(Default)]
pub struct Jobs {
    /// By UID, each with its scope and the list that last showed it.
    pub by_uid: HashMap<Box<str>, (KeptJob, u16, u32)>,
    gangs: HashMap<Arc<str>, Gang>,
}

/// The pods of one Indexed Job.
#[derive(Default)]
struct Gang {
    pods: HashSet<Uid>,
    ranks: Ranks,
    dead: Option<DeadRank>,
}

impl Jobs {
    pub fn of(&self, pod: &Pod) -> Option<&KeptJob> {
        if self.by_uid.is_empty() { None } else { self.by_uid.get(&*pod.job()?.uid).map(|(job, ..)| job) }
    }

    pub fn dead_rank(&self, gang: Option<&str>) -> Option<&DeadRank> {
        self.gangs.get(gang?)?.dead.as_ref()
    }
}

impl Store {
    pub(super) fn apply_job(&mut self, job: &Job, scope: u16) {
        // The controller goes by no more than these.
        let matters = job.meta.owner.is_some() || job.state.suspended || !job.state.failed_indexes.is_empty();
        if matters || matches!(self.mode, Mode::Observer { .. }) {
            let listing = self.scopes[usize::from(scope)].job_listing;
            self.jobs.by_uid.insert((*job.meta.uid).into(), (job.into(), scope, listing));
            self.review_gang(&job.meta.uid);
        } else {
            self.jobs.by_uid.remove(&*job.meta.uid);
        }
    }

    pub(super) fn end_job_listing(&mut self, scope: u16) {
        let current = self.scopes[usize::from(scope)].job_listing;
        self.jobs.by_uid.retain(|_, (_, its_scope, listing)| *its_scope != scope || *listing == current);
    }

    /// Returns the UID of the pod's Job, if that is an Indexed one.
    pub(super) fn join_gang(&mut self, uid: &Uid, pod: &Pod) -> Option<Arc<str>> {
        let job = &*pod.completion_index().and(pod.job())?.uid;
        let key = self.jobs.gangs.get_key_value(job).map_or_else(|| job.into(), |(key, _)| key.clone());
        self.jobs.gangs.entry(key.clone()).or_default().pods.insert(uid.clone());
        Some(key)
    }

    pub(super) fn note_rank(&mut self, job: &str, pod: &Pod, judgement: &Judgement) {
        if let Some((gang, index)) = self.jobs.gangs.get_mut(job).zip(pod.completion_index()) {
            gang.ranks.note(pod, index, judgement);
            self.review_gang(job);
        }
    }

    pub(super) fn leave_gang(&mut self, job: &str, uid: &str) {
        let Some(gang) = self.jobs.gangs.get_mut(job) else { return };
        gang.pods.remove(uid);
        gang.ranks.forget(uid);
        if gang.pods.is_empty() {
            self.jobs.gangs.remove(job);
        }
        self.review_gang(job);
    }

    /// Once no pod of a Job is at work, its hung ones may be due.
    pub(super) fn stopped_work(&mut self, job: Option<NonZeroU64>) {
        if let Some(job) = job.filter(|job| !self.indexes.at_work.contains_key(job)) {
            let hung = self.indexes.hung.range((job, Uid::default())..).take_while(|(its_job, _)| *its_job == job);
            self.judge_again(hung.map(|(_, uid)| uid.clone()).collect());
        }
    }

    fn review_gang(&mut self, job: &str) {
        let Jobs { by_uid, gangs } = &mut self.jobs;
        let Some(gang) = gangs.get_mut(job) else { return };
        let dead = gang.ranks.dead(by_uid.get(job).map(|(job, ..)| &job.state));
        // A long queue of ranks changes its longest-waiting one all the time, which is no news to those that run.
        let is_news = dead.is_some() != gang.dead.is_some();
        gang.dead = dead;
        if is_news {
            let pods = gang.pods.iter().cloned().collect();
            self.judge_again(pods);
        }
    }
}
