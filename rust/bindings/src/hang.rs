use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use lastcall_core::hang::{self, Roots};
use pyo3::prelude::*;

use crate::work::PodRef;

#[pyclass(frozen, module = "lastcall._core")]
pub struct Targets(pub Vec<hang::Target>);

#[pymethods]
impl Targets {
    fn __len__(&self) -> usize {
        self.0.len()
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Statement {
    pod: Py<PodRef>,
    is_hung: bool,
    reason: Option<&'static str>,
    evidence: String,
}

#[pyclass(frozen, module = "lastcall._core")]
pub struct Detector(Mutex<hang::Detector>);

#[pymethods]
impl Detector {
    #[new]
    #[pyo3(signature = (*, proc, pod_logs, cgroups))]
    fn new(proc: PathBuf, pod_logs: PathBuf, cgroups: PathBuf) -> io::Result<Self> {
        Ok(Self(Mutex::new(hang::Detector::new(Roots { proc, pod_logs, cgroups })?)))
    }

    fn sample(&self, py: Python, targets: &Targets, now: f64) -> PyResult<(Vec<Statement>, f64)> {
        let now = Duration::try_from_secs_f64(now).unwrap_or_default();
        let (statements, pause) =
            py.detach(|| self.0.lock().unwrap_or_else(PoisonError::into_inner).sample(&targets.0, now));
        let convert = |(pod, statement)| {
            let (is_hung, reason, evidence) = match statement {
                hang::Statement::Hung { reason, evidence } => (true, Some(reason.name()), evidence),
                hang::Statement::StillHung => (true, None, String::new()),
                hang::Statement::NotHung => (false, None, String::new()),
            };
            Ok(Statement { pod: Py::new(py, PodRef::from(pod))?, is_hung, reason, evidence })
        };
        Ok((statements.into_iter().map(convert).collect::<PyResult<_>>()?, pause.as_secs_f64()))
    }
}
