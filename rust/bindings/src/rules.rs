use std::time::{SystemTime, UNIX_EPOCH};

use lastcall_core::api::pod::Pod;
use lastcall_core::rules::restart::{self, REQUEST_PREFIX, Restart};
use lastcall_core::rules::{self, Hold, Reason};
use lastcall_core::{explain, text, wire};
use pyo3::prelude::*;

use crate::convert::{from_seconds, since_epoch, value_error};
use crate::policy::Policy;

/// One pod's verdict, and what lastcall would do about it.
#[pyclass(frozen, eq, module = "lastcall")]
#[derive(PartialEq)]
pub struct Verdict(pub rules::Verdict);

#[pymethods]
impl Verdict {
    #[getter]
    fn namespace(&self) -> &str {
        &self.0.namespace
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn verdict(&self) -> &str {
        self.0.outcome.name()
    }

    #[getter]
    fn reason(&self) -> Option<&str> {
        self.0.reason.as_ref().map(Reason::name)
    }

    #[getter]
    fn container(&self) -> Option<&str> {
        self.0.container.as_deref()
    }

    #[getter]
    fn exit_code(&self) -> Option<i32> {
        self.0.exit_code
    }

    #[getter]
    fn retryable(&self) -> Option<bool> {
        self.0.retryable()
    }

    #[getter]
    fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    #[getter]
    fn action(&self) -> &str {
        self.0.action()
    }

    #[getter]
    fn due(&self) -> Option<SystemTime> {
        self.0.due.map(|due| UNIX_EPOCH + since_epoch(due))
    }

    #[getter]
    fn hold(&self) -> Option<&str> {
        self.0.hold.map(Hold::name)
    }

    #[getter]
    fn upcoming(&self) -> Option<&str> {
        self.0.upcoming.as_ref().map(Reason::name)
    }

    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("json")?.call_method1("loads", (explain::to_json(std::iter::once(&self.0)),))?.get_item(0)
    }

    fn __repr__(&self) -> String {
        let (pod, reason) = (format!("{}/{}", self.0.namespace, self.0.name), self.reason().unwrap_or("-"));
        format!("<Verdict {}: {} {reason}, action {}>", text::inert(&pod), self.verdict(), self.action())
    }
}

#[pyclass(module = "lastcall._core")]
#[derive(Default)]
pub struct Snapshot(explain::Snapshot);

#[pymethods]
impl Snapshot {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn read(&mut self, py: Python, data: &[u8]) -> PyResult<()> {
        py.detach(|| self.0.read(data)).map_err(value_error)
    }
}

#[pyfunction]
pub fn classify(
    py: Python,
    data: &[u8],
    known: &Snapshot,
    policy: &Policy,
    now: f64,
) -> PyResult<(Vec<Verdict>, Vec<String>)> {
    let saved = py.detach(|| explain::classify(data, &known.0, &policy.0, from_seconds(now))).map_err(value_error)?;
    let complaints = saved.unreadable.into_iter().map(|unreadable| unreadable.complaint);
    Ok((saved.pods.into_iter().map(Verdict).collect(), complaints.collect()))
}

#[pyfunction]
pub fn to_json(verdicts: Vec<Bound<'_, Verdict>>) -> String {
    explain::to_json(verdicts.iter().map(|verdict| &verdict.get().0))
}

#[pyfunction]
pub fn plan_restart(pod: &[u8], container: &str) -> PyResult<(String, String, bool)> {
    let pod = wire::read_object::<Pod>(pod).map_err(value_error)?;
    let found = pod.containers.iter().find(|it| it.name == container);
    let found = found.ok_or_else(|| value_error("the pod has no such container"))?;
    let forced = restart::plan(&pod, found).map_err(value_error)? == Restart::Forced;
    Ok((format!("{REQUEST_PREFIX}{container}"), found.status.id.to_string(), forced))
}
