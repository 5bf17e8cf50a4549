use std::collections::BTreeMap;

use lastcall_core::policy::{self, Form, SETTINGS, Scope};
use pyo3::prelude::*;

use crate::convert::value_error;

#[pyclass(frozen, module = "lastcall._core")]
pub struct Policy(pub policy::Policy);

#[pymethods]
impl Policy {
    #[new]
    fn new(settings: BTreeMap<String, String>) -> PyResult<Self> {
        let mut policy = policy::Policy::default();
        settings.iter().try_for_each(|(name, value)| policy.set(name, value)).map_err(value_error)?;
        Ok(Self(policy))
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Setting {
    name: &'static str,
    form: &'static str,
    choices: Vec<&'static str>,
    default: &'static str,
    is_annotation: bool,
    help: &'static str,
}

#[pyfunction]
pub fn settings() -> Vec<Setting> {
    let convert = |&policy::Setting { name, form, default, scope, help, .. }| {
        let (form, choices) = match form {
            Form::Switch => ("switch", &[][..]),
            Form::Count => ("count", &[][..]),
            Form::Duration => ("duration", &[][..]),
            Form::Grace => ("grace", &[][..]),
            Form::Globs => ("globs", &[][..]),
            Form::Choice(choices) => ("choice", choices),
        };
        Setting { name, form, choices: choices.into(), default, is_annotation: scope == Scope::Pod, help }
    };
    SETTINGS.iter().map(convert).collect()
}
