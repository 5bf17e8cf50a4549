use std::collections::BTreeMap;

use lastcall_core::signals::{self, Matchers, Refusal};
use pyo3::prelude::*;

use crate::convert::{from_seconds, value_error};
use crate::store::Store;

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Query {
    endpoint: &'static str,
    parameters: BTreeMap<&'static str, String>,
    is_optional: bool,
}

#[pyclass(module = "lastcall._core")]
pub struct Inquiry(signals::Inquiry);

#[pymethods]
impl Inquiry {
    #[new]
    fn new(py: Python, store: &mut Store, matchers: &str, now: f64) -> PyResult<Self> {
        let matchers = Matchers::parse(matchers).map_err(value_error)?;
        Ok(Self(py.detach(|| store.0.begin_inquiry(matchers, from_seconds(now)))))
    }

    #[staticmethod]
    fn check_matchers(matchers: &str) -> PyResult<()> {
        Matchers::parse(matchers).map(drop).map_err(value_error)
    }

    #[staticmethod]
    fn error_in(body: &[u8]) -> Option<String> {
        Refusal::in_body(body).map(|it| it.to_string())
    }

    fn next_query(&mut self, py: Python) -> Option<Query> {
        let signals::Query { endpoint, parameters, is_optional } = py.detach(|| self.0.next_query())?;
        Some(Query { endpoint, parameters: parameters.into_iter().collect(), is_optional })
    }

    fn take_answer(&mut self, py: Python, store: &Store, body: &[u8]) -> PyResult<()> {
        py.detach(|| store.0.take_answer(&mut self.0, body)).map_err(value_error)
    }

    fn end(&self, py: Python, store: &mut Store) -> Option<String> {
        py.detach(|| store.0.end_inquiry(&self.0));
        self.0.remark.clone()
    }
}
