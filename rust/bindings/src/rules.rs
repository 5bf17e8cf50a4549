use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lastcall_core::rules::restart::{self, Restart};
use lastcall_core::rules::{self, Hold, Reason};
use lastcall_core::time::{self, Time};
use lastcall_core::{explain, policy, text, wire};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[allow(clippy::cast_possible_truncation)] // The cast saturates.
pub fn from_seconds(seconds: f64) -> Time {
    Time::from_millis((seconds * 1000.0).round() as i64)
}

pub fn since_epoch(time: Time) -> Duration {
    Duration::from_millis(time.millis().cast_unsigned())
}

#[pyclass(frozen, module = "lastcall._core")]
pub struct Policy(pub policy::Policy);

#[pymethods]
impl Policy {
    #[new]
    fn new(sidecars: Vec<String>, tuning: BTreeMap<String, String>) -> PyResult<Self> {
        let mut policy = policy::Policy::default();
        let refuse =
            |name: &str, value: &str, wanted| value_error(format!("{name} is {value:?}, but must be {wanted}"));
        for glob in &sidecars {
            policy.add_sidecar(glob).map_err(|wanted| refuse("sidecar", glob, wanted))?;
        }
        for (name, value) in &tuning {
            policy.tuning.set(name, value).map_err(|wanted| refuse(name, value, wanted))?;
        }
        Ok(Self(policy))
    }
}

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
        self.0.reason.map(Reason::name)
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
        self.0.upcoming.map(Reason::name)
    }

    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("json")?.call_method1("loads", (explain::to_json(std::iter::once(&self.0)),))?.get_item(0)
    }

    fn __repr__(&self) -> String {
        let (pod, reason) = (format!("{}/{}", self.0.namespace, self.0.name), self.reason().unwrap_or("-"));
        format!("<Verdict {}: {} {reason}, action {}>", text::inert(&pod), self.verdict(), self.action())
    }
}

#[pyfunction]
pub fn classify(py: Python, data: &[u8], policy: &Policy, now: f64) -> PyResult<(Vec<Verdict>, Vec<String>)> {
    let saved = py.detach(|| explain::classify(data, &policy.0, from_seconds(now))).map_err(value_error)?;
    Ok((saved.pods.into_iter().map(Verdict).collect(), saved.odd.into_iter().map(|odd| odd.complaint).collect()))
}

#[pyfunction]
pub fn continue_token(py: Python, page: &[u8]) -> PyResult<String> {
    let mut decoder = wire::ListDecoder::default();
    let end = py.detach(|| decoder.feed(page, |_| {}).and_then(|()| decoder.finish()));
    Ok(end.map_err(value_error)?.continue_token)
}

#[pyfunction]
pub fn status_message(body: &[u8]) -> Option<String> {
    wire::Refusal::from_body(body).map(|refusal| refusal.message)
}

#[pyfunction]
pub fn to_json(verdicts: Vec<Bound<'_, Verdict>>) -> String {
    explain::to_json(verdicts.iter().map(|verdict| &verdict.get().0))
}

#[pyfunction]
pub fn plan_restart(pod: &[u8], container: &str) -> PyResult<(String, String, bool)> {
    let planned = wire::read_saved(pod, |pod| {
        let found = pod.containers.iter().find(|it| it.name == container).ok_or("the pod has no such container")?;
        let forced = restart::plan(pod, found)? == Restart::Forced;
        Ok::<_, &str>((
            format!("{}{container}", rules::annotations::RESTART_PREFIX),
            found.status.id.to_string(),
            forced,
        ))
    });
    planned.map_err(value_error)?.pods.pop().unwrap_or(Err("the pod cannot be read")).map_err(value_error)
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
pub fn inert(text: &Bound<'_, pyo3::types::PyString>) -> String {
    text::inert(&text.to_string_lossy()).into_owned()
}
