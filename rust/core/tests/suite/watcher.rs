//! Drives a store as the reflectors do.

use std::time::Duration;

use lastcall_core::plan::{Action, Installation, Mode, Opening, Receiver, Warning, WorkItem};
use lastcall_core::policy::{FindingKind, Policy};
use lastcall_core::store::{Batch, Feed, Now, Store, WatchState, Watched};
use lastcall_core::workload::Engine;
use serde_json::{Value, json};

use crate::build::{Pod, at};

pub const PODS: Watched = Watched::Pods { scope: 0 };
pub const EVENTS: Watched = Watched::Events { scope: 0 };

pub fn jobs() -> Watched {
    Watched::Owners { engine: Engine::of("batch/v1", "Job").unwrap(), scope: 0 }
}

pub fn now(second: u64) -> Now {
    Now { wall: at(second), steady: Duration::from_secs(second) }
}

pub fn installation(webhooks: bool, horizon: u64) -> Mode {
    let receivers = webhooks.then(|| Receiver { fingerprint: "ours".into(), ..Receiver::default() });
    Mode::Controller(Installation {
        name: "us".into(),
        receivers: receivers.into_iter().collect(),
        horizon: at(horizon),
        ..Installation::default()
    })
}

pub fn action(work: &[WorkItem]) -> Option<Action> {
    work.iter().find_map(|item| if let WorkItem::Finish(finish) = item { Some(finish.action) } else { None })
}

pub fn warning(work: &[WorkItem]) -> Option<Warning> {
    work.iter().find_map(|item| if let WorkItem::Notice(notice) = item { Some(notice.warning.clone()) } else { None })
}

pub fn openings(work: &[WorkItem]) -> impl Iterator<Item = &Opening> {
    work.iter().filter_map(|item| if let WorkItem::Opening(opening) = item { Some(&**opening) } else { None })
}

/// The finding that an Event is to tell of.
pub fn trouble(work: &[WorkItem]) -> Option<FindingKind> {
    openings(work).find(|opening| opening.note.is_some()).map(|opening| opening.episode.finding.clone())
}

pub struct Watch {
    pub store: Store,
    pub pods: Feed,
}

impl Watch {
    pub fn new(mode: Mode) -> Self {
        let mut store = Store::new(Policy::default(), mode, 1);
        for watched in [PODS, EVENTS] {
            store.set_watch_state(watched, WatchState::Live, now(0));
        }
        Self { store, pods: Feed::new(PODS) }
    }

    pub fn controller(webhooks: bool) -> Self {
        let mut watch = Self::new(installation(webhooks, 0));
        watch.list(&[], 0);
        watch
    }

    pub fn under(policy: Policy) -> Self {
        let mut watch = Self::controller(false);
        watch.store.set_policy(policy);
        watch
    }

    pub fn list_namespaces(&mut self, namespaces: &[Value], second: u64) {
        list(&mut Feed::new(Watched::Namespaces), &mut self.store, namespaces, second);
    }

    pub fn list(&mut self, pods: &[Pod], second: u64) -> Batch {
        list(&mut self.pods, &mut self.store, &pods.iter().map(|pod| pod.0.clone()).collect::<Vec<_>>(), second)
    }

    pub fn list_nodes(&mut self, nodes: &[Value], second: u64) {
        list(&mut Feed::new(Watched::Nodes), &mut self.store, nodes, second);
    }

    pub fn list_jobs(&mut self, jobs: &[Value], second: u64) {
        list(&mut Feed::new(self::jobs()), &mut self.store, jobs, second);
    }

    /// All of one kind.
    pub fn list_owners(&mut self, owners: &[Value], second: u64) {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| owners[0][key].as_str().unwrap());
        let watched = Watched::Owners { engine: Engine::of(api_version, kind).unwrap(), scope: 0 };
        list(&mut Feed::new(watched), &mut self.store, owners, second);
    }

    pub fn hear(&mut self, event: &Value, second: u64) {
        list(&mut Feed::new(EVENTS), &mut self.store, std::slice::from_ref(event), second);
    }

    pub fn event(&mut self, kind: &str, pod: &Pod, second: u64) -> Batch {
        self.pods.feed(&mut self.store, json!({"type": kind, "object": pod.0}).to_string().as_bytes(), now(second))
    }

    pub fn see(&mut self, pod: &Pod, second: u64) -> Option<Action> {
        action(&self.event("MODIFIED", pod, second).work)
    }

    pub fn wake(&mut self, second: u64) -> Option<Action> {
        action(&self.store.wake(now(second), 10))
    }

    pub fn count(&self) -> usize {
        self.store.census().by_outcome.iter().sum()
    }
}

fn list(feed: &mut Feed, store: &mut Store, items: &[Value], second: u64) -> Batch {
    feed.begin_list(store);
    let page = json!({"metadata": {"resourceVersion": "9"}, "items": items}).to_string();
    let batch = feed.feed(store, page.as_bytes(), now(second));
    feed.end_page(store).unwrap();
    batch
}
