//! Which pods something applies to.

use glob::Pattern;

use super::Selector;
use crate::api::meta::{Labels, Meta, label};

/// The label that the default selector asks for.
pub const ENABLED: &str = "lastcall/enabled";

/// All that decides which part of a policy is a pod's.
#[derive(Clone, Copy)]
pub struct Place<'p> {
    pub namespace: &'p str,
    /// None if they are not known.
    pub namespace_labels: Option<&'p Labels<'p>>,
    pub labels: &'p Labels<'p>,
}

impl<'p> Place<'p> {
    pub fn of(meta: &'p Meta, namespace_labels: Option<&'p Labels>) -> Self {
        Self { namespace: &meta.namespace, namespace_labels, labels: &meta.labels }
    }

    pub fn has_default_label(&self) -> bool {
        label(self.labels, ENABLED) == Some(b"true")
    }
}

/// A pod is opted in by its own labels, or by those of its namespace.
#[derive(Clone, Debug, Default)]
pub struct OptIn {
    pub pods: Selector,
    /// An empty one is of no namespace.
    pub namespaces: Selector,
    /// The namespaces that are watched at all. None named means all but the `excluded`.
    pub watched: Vec<String>,
    pub excluded: Vec<String>,
}

impl OptIn {
    pub fn covers(&self, place: &Place) -> bool {
        self.watches(place.namespace)
            && (self.pods.matches(place.labels) || place.namespace_labels.is_some_and(|it| self.takes_all_of(it)))
    }

    pub fn watches(&self, namespace: &str) -> bool {
        let is_among = |names: &[String]| names.iter().any(|it| it == namespace);
        if self.watched.is_empty() { !is_among(&self.excluded) } else { is_among(&self.watched) }
    }

    pub fn takes_all_of(&self, namespace: &Labels) -> bool {
        !self.namespaces.is_empty() && self.namespaces.matches(namespace)
    }
}

/// The `match` of a profile or a rule. The default is every pod.
#[derive(Clone, Debug, Default)]
pub struct Match {
    /// None named means all.
    pub namespaces: Vec<Pattern>,
    pub namespace_selector: Option<Selector>,
    pub pod_selector: Selector,
}

impl Match {
    /// None if that depends on the labels of a namespace that is not known.
    pub fn covers(&self, place: &Place) -> Option<bool> {
        let is_named = self.namespaces.is_empty() || self.namespaces.iter().any(|glob| glob.matches(place.namespace));
        if !is_named || !self.pod_selector.matches(place.labels) {
            return Some(false);
        }
        self.namespace_selector.as_ref().map_or(Some(true), |selector| Some(selector.matches(place.namespace_labels?)))
    }
}
