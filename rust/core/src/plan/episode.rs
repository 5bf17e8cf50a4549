//! An episode is one spell of a pod or an owner being stuck with one finding. It opens once, and closes once.

use std::time::Duration;

use crate::api::resources::Resources;
use crate::policy::FindingKind;
use crate::time::Time;

/// A finding that comes back within this has only flapped, as a crash loop's does with each turn of its back-off.
pub const FADING: Duration = Duration::from_secs(360);

/// Every replica gives the same episode of a pod the same one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EpisodeId {
    pub finding: FindingKind,
    pub since: Time,
}

/// When its finding was last there.
pub type Closed = (EpisodeId, Time);

#[derive(Debug)]
struct Episode {
    id: EpisodeId,
    /// From when its finding last dated itself. One that comes back with a later date is new trouble.
    dated: Time,
    state: EpisodeState,
}

#[derive(Debug)]
enum EpisodeState {
    /// With what the pod holds meanwhile.
    Open(Resources),
    /// Each with when the finding went.
    Fading(Time),
    Closed(Time),
}

/// A pod's latest for each finding.
#[derive(Debug, Default)]
pub struct Episodes(Vec<Episode>);

impl EpisodeId {
    /// Unique among all objects.
    pub fn of(&self, uid: &str) -> String {
        format!("{uid}.{}.{}", self.finding.name(), self.since.millis() / 1000)
    }
}

impl Episodes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those whose findings the pod has now, each with what the pod holds.
    pub fn present(&self) -> impl Iterator<Item = (&EpisodeId, &Resources)> {
        self.0
            .iter()
            .filter_map(|it| if let EpisodeState::Open(held) = &it.state { Some((&it.id, held)) } else { None })
    }

    /// When one closes if nothing changes.
    pub fn next_closing(&self) -> Option<Time> {
        self.0
            .iter()
            .filter_map(|it| if let EpisodeState::Fading(went) = it.state { Some(went + FADING) } else { None })
            .min()
    }

    /// `stuck` has the findings that the pod is stuck with. Returns the episodes that have closed.
    pub fn update(&mut self, stuck: Vec<(EpisodeId, Resources)>, now: Time) -> Vec<Closed> {
        let mut closed = Vec::new();
        for episode in &mut self.0 {
            let found = stuck.iter().map(|(it, _)| it).find(|it| it.finding == episode.id.finding);
            match episode.state {
                EpisodeState::Open(_) if found.is_none() => episode.state = EpisodeState::Fading(now),
                EpisodeState::Fading(went)
                    if now >= went + FADING || found.is_some_and(|it| it.since > episode.dated) =>
                {
                    episode.state = EpisodeState::Closed(went);
                    closed.push((episode.id.clone(), went));
                }
                _ => {}
            }
        }
        for (found, held) in stuck {
            self.open(found, held);
        }
        closed
    }

    fn open(&mut self, mut id: EpisodeId, held: Resources) {
        let dated = id.since;
        if let Some(place) = self.0.iter().position(|it| it.id.finding == id.finding) {
            id = match self.0.remove(place) {
                // A crash loop dates itself from the pod's start, even if it has been over in between.
                Episode { state: EpisodeState::Closed(went), dated: before, .. } if dated <= before => {
                    EpisodeId { since: went, ..id }
                }
                Episode { state: EpisodeState::Closed(_), .. } => id,
                going_on => going_on.id,
            };
        }
        self.0.reserve_exact(1);
        self.0.push(Episode { id, dated, state: EpisodeState::Open(held) });
    }

    /// For a pod that is gone, or no longer opted in.
    pub fn close_all(&mut self, now: Time) -> Vec<Closed> {
        let went = |state: &EpisodeState| match state {
            EpisodeState::Open(_) => Some(now),
            EpisodeState::Fading(went) => Some(*went),
            EpisodeState::Closed(_) => None,
        };
        std::mem::take(&mut self.0).into_iter().filter_map(|it| Some((it.id, went(&it.state)?))).collect()
    }
}
