use std::io;
use std::os::fd::IntoRawFd;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use lastcall_core::procfs::{self, ContainerRef, Root, SignalTarget};
use pyo3::prelude::*;

#[pyclass(frozen, module = "lastcall._core")]
pub struct Process {
    container: ContainerRef,
    start: u64,
    #[pyo3(get)]
    pid: u32,
    #[pyo3(get)]
    name: String,
    #[pyo3(get)]
    age: f64,
    #[pyo3(get)]
    started_by_runtime: bool,
}

impl Process {
    fn target(&self) -> SignalTarget<'_> {
        SignalTarget { container: &self.container, pid: self.pid, start: self.start }
    }
}

type Container = (String, Option<String>, Vec<u32>);

#[pyclass(frozen, module = "lastcall._core")]
pub struct Scanner {
    scanner: Mutex<procfs::Scanner>,
    #[pyo3(get)]
    root: PathBuf,
}

impl Scanner {
    fn with<T: Send>(&self, py: Python, work: impl Send + FnOnce(&mut procfs::Scanner) -> T) -> T {
        py.detach(|| work(&mut self.scanner.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

#[pymethods]
impl Scanner {
    #[new]
    #[pyo3(signature = (root, cgroups = None))]
    fn new(root: PathBuf, cgroups: Option<PathBuf>) -> io::Result<Self> {
        Ok(Self { scanner: Mutex::new(procfs::Scanner::new(Root::open(&root)?, cgroups)), root })
    }

    fn containers(&self, py: Python) -> io::Result<Vec<Container>> {
        let containers = self.with(py, procfs::Scanner::containers)?;
        Ok(containers.into_iter().map(|(it, pids)| (it.container_id, it.pod_uid, pids)).collect())
    }

    fn processes(&self, py: Python, container_id: String, pod_uid: String) -> io::Result<Vec<Process>> {
        let container = ContainerRef { container_id, pod_uid: Some(pod_uid) };
        let processes = self.with(py, |scanner| scanner.processes(&container))?;
        let convert = |procfs::Process { pid, stat, started_by_runtime }| Process {
            container: container.clone(),
            start: stat.start,
            age: stat.age().as_secs_f64(),
            pid,
            name: stat.name,
            started_by_runtime,
        };
        Ok(processes.into_iter().map(convert).collect())
    }

    fn usage(&self, py: Python, pids: Vec<u32>) -> (f64, Option<u64>) {
        let (cpu, traffic) = self.with(py, |scanner| scanner.usage(&pids));
        (cpu.as_secs_f64(), traffic)
    }

    fn is_sandbox(&self, py: Python, process: &Process) -> bool {
        let pod_uid = process.container.pod_uid.as_deref().unwrap_or_default();
        self.with(py, |scanner| scanner.root.is_sandbox(process.pid, pod_uid))
    }

    fn signal(&self, py: Python, process: &Process, number: i32) -> io::Result<bool> {
        self.with(py, |scanner| process.target().signal(&mut scanner.root, number))
    }

    fn open_pidfd(&self, py: Python, process: &Process) -> io::Result<Option<i32>> {
        Ok(self.with(py, |scanner| process.target().open(&mut scanner.root))?.map(IntoRawFd::into_raw_fd))
    }

    #[getter]
    fn shares_our_pids(&self, py: Python) -> bool {
        self.with(py, |scanner| scanner.root.shares_our_pids())
    }

    #[getter]
    fn reads(&self, py: Python) -> u64 {
        self.with(py, |scanner| scanner.root.reads)
    }
}

#[pyfunction]
pub fn check_pidfd() -> io::Result<()> {
    procfs::pidfd_works()
}
