//! Whether the store is up to date, and a clock that runs only while it is.

use std::time::Duration;

use super::{Now, Store, Watched};
use crate::rules::{FirstSeen, Watch};

/// A longer spell of blindness is an outage, which the kubelets may have shared.
const OUTAGE: Duration = Duration::from_secs(5);
/// How long after one they may take to report again.
const CATCHING_UP: Duration = Duration::from_secs(30);

/// The state of one list and watch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WatchState {
    /// Not watched at all, so what depends on it is done without.
    #[default]
    Off,
    Down,
    Live,
}

/// One namespace, or all of them.
#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    pub listing: u16,
    pub synced: bool,
    pods: WatchState,
    pub events: WatchState,
    /// The clock's reading when it last started or stopped, and the steady time of that.
    reading: Duration,
    switched: Option<Duration>,
    running: bool,
    caught_up: Duration,
}

impl Scope {
    pub fn time(&self, now: Now) -> Duration {
        self.reading
            + self.switched.filter(|_| self.running).map(|at| now.steady.saturating_sub(at)).unwrap_or_default()
    }

    pub fn watch<'f>(&self, first_seen: &'f FirstSeen, now: Now) -> Watch<'f> {
        Watch {
            first_seen,
            now: self.time(now),
            live_since: self.running.then_some(self.reading),
            caught_up: self.caught_up,
        }
    }

    fn switch(&mut self, shared: [WatchState; 2], now: Now) {
        let running =
            self.pods == WatchState::Live && self.events != WatchState::Down && !shared.contains(&WatchState::Down);
        let switched = *self.switched.get_or_insert(now.steady);
        if running != self.running {
            // The tick sets what was heard before a stop apart from what is heard during it.
            let tick = Duration::from_millis((!running).into());
            (self.reading, self.switched, self.running) = (self.time(now) + tick, Some(now.steady), running);
            if running && now.steady > switched + OUTAGE {
                self.caught_up = self.reading + CATCHING_UP;
            }
        }
    }
}

impl Store {
    pub fn set_watch_state(&mut self, watched: Watched, state: WatchState, now: Now) {
        match watched {
            Watched::Pods { scope } => self.scopes[usize::from(scope)].pods = state,
            Watched::Events { scope } => self.scopes[usize::from(scope)].events = state,
            Watched::Owners { engine, scope } => self.set_owners_watch((engine, scope), state),
            Watched::OwnersEvents => {}
            Watched::Namespaces => self.set_namespaces_watch(state),
            Watched::Nodes => self.set_nodes_watch(state),
        }
        for scope in &mut self.scopes {
            scope.switch([self.nodes.state, self.namespaces.state], now);
        }
    }

    /// Whether an owner could seem to lack what it has.
    pub(super) fn is_behind(&self) -> bool {
        self.scopes.iter().any(|scope| scope.pods == WatchState::Down) || self.owners.is_behind()
    }

    /// Whether the pod's own watch is live, and that of the namespaces if the policy goes by them.
    pub fn sees(&self, uid: &str) -> bool {
        let may_be_stale = self.namespaces.state == WatchState::Down && self.policy.reads_namespaces();
        !may_be_stale
            && self.entry(uid).is_some_and(|entry| self.scopes[usize::from(entry.scope)].pods == WatchState::Live)
    }
}
