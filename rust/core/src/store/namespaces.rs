//! Keeps the labels of namespaces, and has their pods judged again when those change.

use foldhash::HashMap;

use super::{Store, WatchState};
use crate::api::meta::Labels;
use crate::api::namespace::{Namespace, OwnedLabels};

#[derive(Default)]
pub struct Namespaces {
    /// Each with the list that last showed it.
    by_name: HashMap<Box<str>, (OwnedLabels, u16)>,
    pub state: WatchState,
    pub listing: u16,
}

impl Namespaces {
    pub fn labels(&self, name: &str) -> Option<&Labels<'static>> {
        if self.by_name.is_empty() { None } else { self.by_name.get(name).map(|(labels, _)| &**labels) }
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }
}

impl Store {
    pub(super) fn apply_namespace(&mut self, namespace: &Namespace) {
        let (name, labels) = (&*namespace.meta.name, namespace.labels());
        if self.namespaces.labels(name) != Some(&labels) {
            self.namespace_changed(name);
        }
        self.namespaces.by_name.insert(name.into(), (labels, self.namespaces.listing));
    }

    pub(super) fn remove_namespace(&mut self, name: &str) {
        self.namespaces.by_name.remove(name);
        self.namespace_changed(name);
    }

    pub(super) fn end_namespace_listing(&mut self) {
        let Namespaces { by_name, listing, .. } = &self.namespaces;
        let gone: Vec<_> = by_name.iter().filter(|(_, kept)| kept.1 != *listing).map(|it| it.0.clone()).collect();
        for name in gone {
            self.remove_namespace(&name);
        }
    }

    /// Labels that can no longer be kept up to date are not gone by.
    pub(super) fn set_namespaces_watch(&mut self, state: WatchState) {
        self.namespaces.state = state;
        if state == WatchState::Off {
            for name in std::mem::take(&mut self.namespaces.by_name).into_keys() {
                self.namespace_changed(&name);
            }
        }
    }

    fn namespace_changed(&mut self, name: &str) {
        self.stale.extend(self.indexes.by_namespace.pods(self.pods.find_name(name)));
        self.review_owners(Some(name));
    }
}
