use std::io;
use std::os::fd::IntoRawFd;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use lastcall_core::procfs::{self, Membership, Root, Target};
use pyo3::prelude::*;

#[pyclass(frozen, module = "lastcall._core")]
pub struct Member {
    container: Membership,
    start: u64,
    #[pyo3(get)]
    pid: u32,
    #[pyo3(get)]
    name: String,
    #[pyo3(get)]
    entered: bool,
}

impl Member {
    fn target(&self) -> Target<'_> {
        Target { container: &self.container, pid: self.pid, start: self.start }
    }
}

type Container = (String, Option<String>, Vec<u32>);

#[pyclass(frozen, module = "lastcall._core")]
pub struct Scanner(Mutex<procfs::Scanner>);

impl Scanner {
    fn with<T: Send>(&self, py: Python, work: impl Send + FnOnce(&mut procfs::Scanner) -> T) -> T {
        py.detach(|| work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

#[pymethods]
impl Scanner {
    #[new]
    fn new(root: PathBuf) -> io::Result<Self> {
        Ok(Self(Mutex::new(procfs::Scanner::new(Root::open(&root)?))))
    }

    fn containers(&self, py: Python) -> io::Result<Vec<Container>> {
        let containers = self.with(py, procfs::Scanner::containers)?;
        Ok(containers.into_iter().map(|(it, pids)| (it.container_id, it.pod_uid, pids)).collect())
    }

    fn members(&self, py: Python, container_id: String, pod_uid: String) -> io::Result<Vec<Member>> {
        let container = Membership { container_id, pod_uid: Some(pod_uid) };
        let members = self.with(py, |scanner| scanner.members(&container))?;
        let convert = |procfs::Member { pid, stat, entered }| Member {
            container: container.clone(),
            start: stat.start,
            pid,
            name: stat.name,
            entered,
        };
        Ok(members.into_iter().map(convert).collect())
    }

    fn is_sandbox(&self, py: Python, member: &Member) -> bool {
        let pod_uid = member.container.pod_uid.as_deref().unwrap_or_default();
        self.with(py, |scanner| scanner.root.is_sandbox(member.pid, pod_uid))
    }

    fn signal(&self, py: Python, member: &Member, number: i32) -> io::Result<bool> {
        self.with(py, |scanner| member.target().signal(&mut scanner.root, number))
    }

    fn open_pidfd(&self, py: Python, member: &Member) -> io::Result<Option<i32>> {
        Ok(self.with(py, |scanner| member.target().open(&mut scanner.root))?.map(IntoRawFd::into_raw_fd))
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
