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

#[pyclass(frozen, module = "lastcall._core")]
pub struct Statement {
    #[pyo3(get)]
    pod: Py<PodRef>,
    #[pyo3(get)]
    kind: &'static str,
    #[pyo3(get)]
    reason: Option<&'static str>,
    #[pyo3(get)]
    evidence: String,
    snapshot: Option<hang::Snapshot>,
}

#[pymethods]
impl Statement {
    #[getter]
    fn details(&self) -> String {
        self.snapshot.as_ref().map(|it| it.details.clone().into_json()).unwrap_or_default()
    }

    #[getter]
    fn wants_stacks(&self) -> bool {
        self.snapshot.as_ref().is_some_and(hang::Snapshot::wants_stacks)
    }
}

#[pyclass(frozen, module = "lastcall._core")]
pub struct StackReader(Mutex<hang::StackReader>);

#[pymethods]
impl StackReader {
    #[new]
    #[pyo3(signature = (*, proc, py_spy))]
    fn new(proc: PathBuf, py_spy: Option<PathBuf>) -> io::Result<Self> {
        Ok(Self(Mutex::new(hang::StackReader::new(&proc, py_spy)?)))
    }

    fn read(&self, py: Python, statement: &Statement) -> (String, Option<String>) {
        let read = |snapshot| py.detach(|| self.0.lock().unwrap_or_else(PoisonError::into_inner).read(snapshot));
        statement.snapshot.as_ref().map(read).map(|(details, why)| (details.into_json(), why)).unwrap_or_default()
    }
}

#[pyclass(frozen, module = "lastcall._core")]
pub struct Detector(Mutex<hang::Detector>);

#[pymethods]
impl Detector {
    #[new]
    #[pyo3(signature = (*, proc, pod_logs, cgroups, reads_stacks = false, dry_run = false))]
    fn new(proc: PathBuf, pod_logs: PathBuf, cgroups: PathBuf, reads_stacks: bool, dry_run: bool) -> io::Result<Self> {
        let mut detector = hang::Detector::new(Roots { proc, pod_logs, cgroups })?;
        detector.options = hang::Options { reads_stacks, dry_run };
        Ok(Self(Mutex::new(detector)))
    }

    fn sample(&self, py: Python, targets: &Targets, now: f64) -> PyResult<(Vec<Statement>, f64)> {
        let now = Duration::try_from_secs_f64(now).unwrap_or_default();
        let (statements, pause) =
            py.detach(|| self.0.lock().unwrap_or_else(PoisonError::into_inner).sample(&targets.0, now));
        let convert = |(pod, statement)| {
            let (kind, reason, evidence, snapshot) = match statement {
                hang::Statement::Hung { reason, evidence, snapshot } => {
                    ("hung", Some(reason.name()), evidence, Some(snapshot))
                }
                hang::Statement::StillHung => ("still hung", None, String::new(), None),
                hang::Statement::Moved(snapshot) => ("moved", None, String::new(), Some(snapshot)),
                hang::Statement::NotHung => ("not hung", None, String::new(), None),
            };
            Ok(Statement { pod: Py::new(py, PodRef::from(pod))?, kind, reason, evidence, snapshot })
        };
        Ok((statements.into_iter().map(convert).collect::<PyResult<_>>()?, pause.as_secs_f64()))
    }
}
