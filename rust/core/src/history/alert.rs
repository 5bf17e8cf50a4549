//! What a webhook hears of a whole workload.

use super::{Conclusion, Incident, Labels};
use crate::api::meta::OwnerRef;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    Stuck,
    Recovered,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Alert {
    pub news: News,
    /// The same from every replica.
    pub id: String,
    pub at: Time,
    /// No leader before can have known of it, however long ago it was.
    pub is_new: bool,
    pub namespace: String,
    pub run: OwnerRef,
    /// The topmost of its owners.
    pub top: Option<OwnerRef>,
    pub labels: Labels,
    pub reason: Option<String>,
    pub message: String,
    /// Its latest, if it has had one.
    pub incident: Option<Box<Incident>>,
}

impl News {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stuck => "stuck",
            Self::Recovered => "recovered",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
        }
    }
}

impl Alert {
    pub(super) fn about(news: News, namespace: &str, incident: &Incident, at: Time) -> Self {
        let Incident { run, workload, finding, stuck_at, .. } = incident;
        let whose =
            if run.uid.is_empty() { format!("{namespace}.{}.{}", run.kind, run.name) } else { run.uid.to_string() };
        let stuck_at = stuck_at.unwrap_or_default().millis() / 1000;
        Self {
            news,
            id: format!("{whose}.{finding}.{stuck_at}.{}", news.name()),
            at,
            is_new: false,
            namespace: namespace.into(),
            run: run.clone(),
            top: Some(workload.clone()).filter(|it| it != run),
            labels: incident.all_labels(),
            reason: None,
            message: incident.message.clone(),
            incident: Some(Box::new(incident.clone())),
        }
    }

    /// A run has one final outcome, so its UID is the ID of that.
    pub(super) fn of(Conclusion { workload, run, at, ending, .. }: Conclusion, incident: Option<&Incident>) -> Self {
        let top = Some(workload.top()).filter(|it| *it != run);
        Self {
            news: if ending.succeeded { News::Succeeded } else { News::Failed },
            id: format!("{}.final", run.uid),
            at,
            is_new: false,
            namespace: workload.namespace,
            run,
            top,
            labels: workload.pod_labels.unwrap_or_default().into_iter().chain(workload.labels).collect(),
            reason: Some(ending.reason),
            message: ending.message,
            incident: incident.cloned().map(Box::new),
        }
    }
}
