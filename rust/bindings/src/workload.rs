//! The table of engines, and single objects.

use lastcall_core::api::object;
use lastcall_core::api::pod::Pod;
use lastcall_core::wire::{Item, ListDecoder, read_object};
use lastcall_core::workload::{self, ENGINES, Nature};
use pyo3::prelude::*;

use crate::convert::value_error;

#[pyclass(frozen, eq, hash, from_py_object, module = "lastcall._core")]
#[derive(Clone, PartialEq)]
pub struct Engine(pub &'static workload::Engine);

impl std::hash::Hash for Engine {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.0.group, self.0.resource).hash(state);
    }
}

#[pymethods]
impl Engine {
    #[getter]
    fn group(&self) -> &str {
        self.0.group
    }

    #[getter]
    fn versions(&self) -> Vec<&str> {
        self.0.versions.into()
    }

    #[getter]
    fn kind(&self) -> &str {
        self.0.kind
    }

    #[getter]
    fn resource(&self) -> &str {
        self.0.resource
    }

    #[getter]
    fn names(&self) -> Vec<&str> {
        self.0.names.into()
    }

    #[getter]
    fn nature(&self) -> &str {
        match self.0.nature {
            Nature::Run => "run",
            Nature::Standing => "standing",
            Nature::Beside => "beside",
        }
    }

    #[getter]
    fn owns(&self) -> Vec<Self> {
        self.0.owns.iter().filter_map(|kind| workload::Engine::of("", kind).map(Self)).collect()
    }

    #[getter]
    fn is_built_in(&self) -> bool {
        !self.0.group.contains('.')
    }
}

#[pyfunction]
pub fn engines() -> Vec<Engine> {
    ENGINES.map(Engine).into()
}

#[pyclass(frozen, module = "lastcall._core")]
pub struct Object {
    #[pyo3(get)]
    name: String,
    #[pyo3(get)]
    uid: String,
    #[pyo3(get)]
    resource_version: String,
    #[pyo3(get)]
    parent: Option<(Engine, String)>,
    #[pyo3(get)]
    gang_selector: Option<String>,
    owner: Option<workload::Owner>,
}

#[pymethods]
impl Object {
    #[new]
    fn new(body: &[u8], engine: Option<Engine>) -> PyResult<Self> {
        let object = read_object::<object::Object>(body).map_err(value_error)?;
        let owner =
            engine.map(|engine| workload::Owner::read(engine.0, &object, |_| true)).transpose().map_err(value_error)?;
        let gang_selector = match &owner {
            Some(owner) => Some(owner.gang_selector()),
            None => workload::gang_selector(&Pod::from_response(body).map_err(value_error)?),
        };
        let meta = object.meta;
        let parent =
            meta.owner.and_then(|it| Some((Engine(workload::Engine::of(&it.api_version, &it.kind)?), it.name.into())));
        Ok(Self {
            name: meta.name.into(),
            uid: meta.uid.into(),
            resource_version: meta.resource_version.into(),
            parent,
            gang_selector,
            owner,
        })
    }

    #[getter]
    fn selector(&self) -> &str {
        self.owner.as_ref().map_or("", |owner| owner.behaviour.selector())
    }

    #[getter]
    fn succeeded(&self) -> Option<bool> {
        self.owner.as_ref()?.terms().end.as_ref().map(|end| end.succeeded)
    }

    fn veto(&self, uid: &str) -> Option<&str> {
        self.owner.as_ref()?.veto(uid)
    }
}

#[pyfunction]
pub fn names_in(page: &[u8]) -> PyResult<Vec<String>> {
    let mut names = Vec::new();
    let keep = |item: Item<object::Object>| names.extend(item.map(|it| it.meta.name.into_owned()));
    ListDecoder::default().feed::<object::Object>(page, keep).map_err(value_error)?;
    Ok(names)
}
