use std::collections::BTreeMap;

use lastcall_core::policy::{self, Form, OptIn, SETTINGS, SetBy};
use pyo3::prelude::*;

use crate::admission::Selector;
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

    fn with_file(&self, py: Python, text: &str) -> PyResult<Self> {
        let mut policy = self.0.clone();
        py.detach(|| policy.read_file(text)).map_err(value_error)?;
        Ok(Self(policy))
    }

    fn overridden(&self, settings: BTreeMap<String, String>) -> PyResult<Self> {
        let mut policy = self.0.clone();
        settings.iter().try_for_each(|(name, value)| policy.set_everywhere(name, value)).map_err(value_error)?;
        Ok(Self(policy))
    }

    fn opting_in(&self, pods: &Selector, namespaces: &Selector, watched: Vec<String>, excluded: Vec<String>) -> Self {
        let opt_in = Some(OptIn { pods: pods.0.clone(), namespaces: namespaces.0.clone(), watched, excluded });
        Self(policy::Policy { opt_in, ..self.0.clone() })
    }

    fn or_elsewhere(&self, other: &Self) -> Self {
        Self(policy::Policy { elsewhere: Some(other.0.clone().into()), ..self.0.clone() })
    }

    fn dead_entries(&self) -> Vec<String> {
        self.0.file.iter().flat_map(|file| file.dead_entries()).map(|it| it.to_string()).collect()
    }

    #[getter]
    fn failures_a_minute(&self) -> u64 {
        self.0.defaults.max_failures_per_minute
    }

    #[getter]
    fn reads_namespaces(&self) -> bool {
        self.0.reads_namespaces()
    }

    #[getter]
    fn rule_on_signals(&self) -> Option<&str> {
        self.0.rule_on_signals()
    }

    #[getter]
    fn counts(&self) -> (usize, usize) {
        self.0.file.as_ref().map_or((0, 0), |file| (file.profiles.len(), file.rules.len()))
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Setting {
    name: &'static str,
    key: String,
    form: &'static str,
    choices: Vec<&'static str>,
    default: &'static str,
    is_annotation: bool,
    help: &'static str,
}

#[pyfunction]
pub fn settings() -> Vec<Setting> {
    let convert = |setting: &policy::Setting| {
        let policy::Setting { name, form, default, set_by, help, .. } = *setting;
        let (form, choices) = match form {
            Form::Switch => ("switch", &[][..]),
            Form::Count => ("count", &[][..]),
            Form::Duration => ("duration", &[][..]),
            Form::Grace => ("grace", &[][..]),
            Form::Pattern => ("pattern", &[][..]),
            Form::Globs => ("globs", &[][..]),
            Form::Choice(choices) => ("choice", choices),
        };
        Setting {
            name,
            key: setting.key(),
            form,
            choices: choices.into(),
            default,
            is_annotation: set_by == SetBy::Pod,
            help,
        }
    };
    SETTINGS.iter().filter(|it| it.set_by != SetBy::Profile).map(convert).collect()
}

#[pyfunction]
pub fn policy_schema() -> String {
    policy::file::json_schema().to_string()
}
