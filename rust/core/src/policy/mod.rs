//! What the operator has asked for. A pod's annotations can override part of it.

mod selector;
mod settings;
mod sidecars;
mod syntax;

pub use selector::Selector;
pub use settings::{PodPolicy, SETTINGS, Scope, Setting};
pub use sidecars::KnownSidecar;
pub use syntax::{FinishBy, Form, Grace, parse_switch};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// For a pod with no annotations.
    pub defaults: PodPolicy,
}

impl Policy {
    /// Sets a default from its text. The error is a whole sentence.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let setting = Setting::named(name).ok_or_else(|| format!("there is no setting {name:?}"))?;
        setting.set(&mut self.defaults, value).map_err(|wanted| format!("{name} is {value:?}, but must be {wanted}"))
    }
}
