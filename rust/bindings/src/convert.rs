//! Times, errors and text, between the two languages.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lastcall_core::api::meta::OwnerRef;
use lastcall_core::time::{self, Time};
use lastcall_core::{text, wire};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyString, PyType};

/// Becomes the named tuple of the same name.
#[derive(Clone)]
pub struct Owner(pub OwnerRef);

impl<'py> IntoPyObject<'py> for Owner {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let OwnerRef { api_version, kind, name, uid } = self.0;
        CLASS.import(py, "lastcall.library.owner", "Owner")?.call1((&*api_version, &*kind, &*name, uid.as_str()))
    }
}

pub fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[allow(clippy::cast_possible_truncation)] // The cast saturates.
pub fn from_seconds(seconds: f64) -> Time {
    Time::from_millis((seconds * 1000.0).round() as i64)
}

fn since_epoch(time: Time) -> Duration {
    Duration::from_millis(time.millis().cast_unsigned())
}

pub fn moment(time: Time) -> SystemTime {
    UNIX_EPOCH + since_epoch(time)
}

pub fn seconds(time: Time) -> f64 {
    since_epoch(time).as_secs_f64()
}

#[pyfunction]
pub fn continue_token(py: Python, page: &[u8]) -> PyResult<String> {
    Ok(py.detach(|| wire::PageEnd::of(page)).map_err(value_error)?.continue_token)
}

#[pyfunction]
pub fn yaml_to_json<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    Ok(PyBytes::new(py, &py.detach(|| wire::yaml_to_json(text)).map_err(value_error)?))
}

#[pyfunction]
pub fn status_message(body: &[u8]) -> Option<String> {
    wire::Refusal::from_body(body).map(|refusal| refusal.message)
}

#[pyfunction]
pub fn parse_duration(text: &str) -> Option<f64> {
    time::parse_duration(text).map(|span| span.as_secs_f64())
}

#[pyfunction]
pub fn format_duration(seconds: f64) -> String {
    time::format_duration(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

#[pyfunction]
pub fn inert(text: &Bound<'_, PyString>) -> String {
    text::inert(&text.to_string_lossy()).into_owned()
}

#[pyfunction]
pub fn without_credentials(text: &Bound<'_, PyString>) -> String {
    text::without_credentials(&text.to_string_lossy()).into_owned()
}

#[pyfunction]
pub fn format_age(seconds: f64) -> String {
    time::format_age(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}
