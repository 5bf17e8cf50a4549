//! What the operator has asked for, by flags and in the policy file. A pod's annotations can override part of it.

pub mod file;
mod findings;
mod pattern;
mod scope;
mod selector;
mod settings;
mod sidecars;
mod syntax;

use std::sync::Arc;

pub use findings::FindingKind;
pub use scope::{ENABLED, Match, OptIn, Place};
pub use selector::Selector;
pub use settings::{PodPolicy, SETTINGS, SetBy, Setting};
pub use sidecars::KnownSidecar;
pub use syntax::{FinishBy, Form, Grace, OnHang, parse_switch};

use file::{Condition, Mistake, PolicyFile, Profile, Rule};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// For a pod with no profile and no annotations.
    pub defaults: PodPolicy,
    pub file: Option<Arc<PolicyFile>>,
    /// None where a watch's own selector is enough.
    pub opt_in: Option<OptIn>,
    /// For an observer that has the policy of a namespaced installation: the one for all other namespaces.
    pub elsewhere: Option<Arc<Self>>,
}

impl Policy {
    /// Sets a default from its text. The error is a whole sentence.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        set(&mut self.defaults, name, value)
    }

    /// The same, in every profile too.
    pub fn set_everywhere(&mut self, name: &str, value: &str) -> Result<(), String> {
        let profiles = self.file.iter_mut().flat_map(|file| &mut Arc::make_mut(file).profiles);
        profiles.map(|it| &mut it.settings).chain([&mut self.defaults]).try_for_each(|it| set(it, name, value))
    }

    /// Its profiles start from the defaults as they are now.
    pub fn read_file(&mut self, text: &str) -> Result<(), Mistake> {
        self.file = Some(Arc::new(PolicyFile::parse(text, &self.defaults)?));
        Ok(())
    }

    pub fn for_namespace(&self, name: &str) -> &Self {
        self.elsewhere.as_deref().filter(|_| self.opt_in.as_ref().is_some_and(|it| !it.watches(name))).unwrap_or(self)
    }

    /// The first that matches.
    pub fn profile(&self, place: &Place) -> Option<&Profile> {
        self.file.as_ref()?.profiles.iter().find(|profile| profile.scope.covers(place) == Some(true))
    }

    /// Before a pod's annotations.
    pub fn settings(&self, place: &Place) -> &PodPolicy {
        self.profile(place).map_or(&self.defaults, |profile| &profile.settings)
    }

    /// Whether the labels of the pod's namespace, which are not known, could give it a profile or a shield.
    pub fn is_in_doubt(&self, place: &Place) -> bool {
        self.file.as_ref().filter(|_| place.namespace_labels.is_none()).is_some_and(|file| {
            let first = file.profiles.iter().map(|it| it.scope.covers(place)).find(|covers| *covers != Some(false));
            first == Some(None) || file.shields_by_namespace.iter().any(|scope| scope.covers(place).is_none())
        })
    }

    pub fn opts_in(&self, place: &Place) -> bool {
        self.opt_in.as_ref().map_or_else(|| place.has_default_label(), |opt_in| opt_in.covers(place))
    }

    pub fn reads_namespaces(&self) -> bool {
        self.opt_in.as_ref().is_some_and(|opt_in| !opt_in.namespaces.is_empty())
            || self.file.as_ref().is_some_and(|file| {
                let mut scopes = file.profiles.iter().map(|it| &it.scope).chain(file.rules.iter().map(|it| &it.scope));
                scopes.any(|scope| scope.namespace_selector.is_some())
            })
    }

    /// The first rule that never matches without Prometheus.
    pub fn rule_on_signals(&self) -> Option<&str> {
        let asks = |it: &&Arc<Rule>| matches!(it.when.last(), Some(Condition::Finding(kind)) if kind.is_from_signals());
        Some(&self.file.as_ref()?.rules.iter().find(asks)?.name)
    }
}

fn set(policy: &mut PodPolicy, name: &str, value: &str) -> Result<(), String> {
    let setting = Setting::named(name).ok_or_else(|| format!("there is no setting {name:?}"))?;
    setting.set(policy, value).map_err(|wanted| format!("{name} is {value:?}, but must be {wanted}"))
}
