//! Pours list pages and watch streams, of any watched kind, into a [`Store`].

use super::{Now, Store, key};
use crate::api::event::Event;
use crate::api::namespace::Namespace;
use crate::api::node::Node;
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::plan::WorkItem;
use crate::wire::{Fault, Identity, Item, Kind, ListDecoder, Refusal, Result, Unreadable, WatchDecoder, WatchEvent};
use crate::workload::Engine;

/// What one list and watch is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watched {
    Pods {
        scope: u16,
    },
    Events {
        scope: u16,
    },
    Owners {
        engine: &'static Engine,
        scope: u16,
    },
    /// Their Warnings. No verdict waits for those.
    OwnersEvents,
    Nodes,
    Namespaces,
}

/// What one chunk gave rise to.
#[derive(Debug, Default)]
pub struct Batch {
    pub work: Vec<WorkItem>,
    /// Complaints about objects that could not be read, and are done without.
    pub unreadable: Vec<String>,
    pub events: usize,
    /// The code and message of a watch's ERROR event. Damaged bytes have code 0.
    pub error: Option<(i32, String)>,
}

enum Response {
    Page(ListDecoder),
    Watch(WatchDecoder),
}

/// One reflector's place in its list or watch.
pub struct Feed {
    pub watched: Watched,
    response: Response,
    resource_version: String,
}

impl Feed {
    pub fn new(watched: Watched) -> Self {
        Self { watched, response: Response::Page(ListDecoder::default()), resource_version: String::new() }
    }

    /// Where a watch resumes.
    pub fn resource_version(&self) -> &str {
        &self.resource_version
    }

    /// Until the last page, objects that the list has not reached yet stay as they are.
    pub fn begin_list(&mut self, store: &mut Store) {
        let listing = match self.watched {
            Watched::Pods { scope } => &mut store.scopes[usize::from(scope)].listing,
            Watched::Owners { engine, scope } => {
                store.owners.begin_list((engine, scope));
                &mut 0
            }
            Watched::Nodes => &mut store.nodes.listing,
            Watched::Namespaces => &mut store.namespaces.listing,
            Watched::Events { .. } | Watched::OwnersEvents => &mut 0,
        };
        *listing = listing.wrapping_add(1);
        self.begin_page();
    }

    /// Starts a page, or starts one again.
    pub fn begin_page(&mut self) {
        self.response = Response::Page(ListDecoder::default());
    }

    /// Returns the continue token. After the last page, which has none, a watch can be fed.
    pub fn end_page(&mut self, store: &mut Store) -> Result<String> {
        let page = match std::mem::replace(&mut self.response, Response::Watch(WatchDecoder::default())) {
            Response::Page(page) => page,
            Response::Watch(_) => ListDecoder::default(),
        };
        let end = page.finish()?;
        if end.continue_token.is_empty() {
            match self.watched {
                Watched::Pods { scope } => store.end_listing(scope),
                Watched::Owners { engine, scope } => store.end_owner_listing((engine, scope)),
                Watched::Nodes => store.end_node_listing(),
                Watched::Namespaces => store.end_namespace_listing(),
                Watched::Events { .. } | Watched::OwnersEvents => {}
            }
            self.resource_version = end.resource_version;
        }
        Ok(end.continue_token)
    }

    pub fn begin_watch(&mut self) {
        self.response = Response::Watch(WatchDecoder::default());
    }

    /// Takes the next bytes of the response. What came before an error is still in the batch.
    pub fn feed(&mut self, store: &mut Store, chunk: &[u8], now: Now) -> Batch {
        match self.watched {
            Watched::Pods { scope } => self.pour::<Pod>(chunk, |change, batch| match change {
                Delta::Applied(pod) => store.apply(pod, scope, now, &mut batch.work),
                Delta::Gone(pod, last) => store.forget(pod.uid, last, scope, now, &mut batch.work),
            }),
            Watched::Owners { engine, scope } => self.pour::<Object>(chunk, |change, batch| match change {
                Delta::Applied(owner) | Delta::Gone(_, Some(owner)) => {
                    let is_gone = matches!(change, Delta::Gone(..));
                    let unreadable = store.apply_owner((engine, scope), owner, is_gone, now.wall);
                    batch.unreadable.extend(unreadable.map(|it| it.complaint));
                }
                Delta::Gone(owner, None) => key(owner.uid).into_iter().for_each(|key| store.remove_owner(key)),
            }),
            Watched::OwnersEvents => self.pour::<Event>(chunk, |change, _| {
                if let Delta::Applied(event) = change {
                    store.apply_owners_event(event, now.wall);
                }
            }),
            // What an Event said stays true after it expires, and goes with its pod.
            Watched::Events { scope } => self.pour::<Event>(chunk, |change, _| {
                if let Delta::Applied(event) = change {
                    store.apply_event(event, scope, now);
                }
            }),
            Watched::Nodes => self.pour::<Node>(chunk, |change, _| match change {
                Delta::Applied(node) => store.apply_node(node),
                Delta::Gone(node, _) => store.remove_node(node.name),
            }),
            Watched::Namespaces => self.pour::<Namespace>(chunk, |change, _| match change {
                Delta::Applied(namespace) => store.apply_namespace(namespace),
                Delta::Gone(namespace, _) => store.remove_namespace(namespace.name),
            }),
        }
    }

    fn pour<K: Kind>(&mut self, chunk: &[u8], mut keep: impl FnMut(Delta<K::Object<'_>>, &mut Batch)) -> Batch {
        let (mut batch, mut refusal) = (Batch::default(), None);
        let mut take = |item: &Item<K::Object<'_>>, deleted: bool| {
            batch.events += 1;
            match item {
                Ok(object) if deleted => keep(Delta::Gone(K::identity(object), Some(object)), &mut batch),
                Ok(object) if K::identity(object).uid.is_empty() => {
                    let error = Fault::Expected("a UID").into();
                    batch.unreadable.push(Unreadable::new(K::NAME, K::identity(object), &error).complaint);
                }
                Ok(object) => keep(Delta::Applied(object), &mut batch),
                Err(unreadable) => {
                    // What was known of it is now out of date.
                    keep(Delta::Gone(unreadable.identity(), None), &mut batch);
                    batch.unreadable.extend((!deleted).then(|| unreadable.complaint.clone()));
                }
            }
        };
        let fed = match &mut self.response {
            Response::Page(page) => page.feed::<K>(chunk, |item| take(&item, false)),
            Response::Watch(watch) => watch.feed::<K>(chunk, |event| {
                let item = match &event {
                    WatchEvent::Error(Refusal { code, message }) => return refusal = Some((*code, message.clone())),
                    WatchEvent::Bookmark(item) => item,
                    WatchEvent::Applied(item) | WatchEvent::Deleted(item) => {
                        take(item, matches!(event, WatchEvent::Deleted(_)));
                        item
                    }
                };
                let reached = item.as_ref().map_or_else(Unreadable::identity, K::identity).resource_version;
                if !reached.is_empty() {
                    reached.clone_into(&mut self.resource_version);
                }
            }),
        };
        Batch { error: refusal.or_else(|| fed.err().map(|error| (0, error.to_string()))), ..batch }
    }
}

enum Delta<'c, T> {
    Applied(&'c T),
    /// With its last state, if that could be read.
    Gone(Identity<'c>, Option<&'c T>),
}
