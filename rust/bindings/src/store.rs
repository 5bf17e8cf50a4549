use std::collections::BTreeMap;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use lastcall_core::pod::PreStop;
use lastcall_core::rules::restart::Restart;
use lastcall_core::rules::{Outcome, Record};
use lastcall_core::store::{self, Duty, Feed, Now, Step, Warning};
use lastcall_core::time::Time;
use pyo3::prelude::*;

use crate::rules::{Policy, Verdict, from_seconds, since_epoch, value_error};

fn seconds(time: Time) -> f64 {
    since_epoch(time).as_secs_f64()
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
#[derive(Clone)]
pub struct Stop {
    container: String,
    id: String,
    signal: String,
    with_kubelet: bool,
    hook: Option<&'static str>,
    hook_seconds: i64,
    exec_probe: bool,
    restart: bool,
    forced: bool,
}

impl From<store::Stop> for Stop {
    fn from(stop: store::Stop) -> Self {
        let store::Stop { container, id, signal, with_kubelet, pre_stop, exec_probe, restart } = stop;
        let (hook, hook_seconds) = match pre_stop {
            None => (None, 0),
            Some(PreStop::Exec) => (Some("exec"), 0),
            Some(PreStop::Sleep { seconds }) => (Some("sleep"), seconds),
            Some(PreStop::Opaque) => (Some("opaque"), 0),
        };
        let (restart, forced) = (restart.is_some(), restart == Some(Restart::Forced));
        Self { container, id, signal, with_kubelet, hook, hook_seconds, exec_probe, restart, forced }
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Case {
    verdict: Py<Verdict>,
    uid: String,
    resource_version: String,
    node: String,
    owner: Option<(String, String, String, String)>,
    labels: Vec<(String, String)>,
    step: Option<&'static str>,
    report: bool,
    warning: Option<&'static str>,
    stops: Vec<Stop>,
    since: f64,
    from_grace: bool,
    unrecoverable: bool,
    running: bool,
    termination_grace: f64,
    recorded_at: Option<f64>,
    ended_at: f64,
    reported_to: String,
}

impl Case {
    fn new(py: Python, case: store::Case) -> PyResult<Py<Self>> {
        let converted = Self {
            verdict: Py::new(py, Verdict(case.verdict))?,
            uid: case.uid,
            resource_version: case.resource_version,
            node: case.node,
            owner: case.owner.map(Into::into),
            labels: case.labels,
            step: case.step.map(Step::name),
            report: case.report,
            warning: case.warning.map(Warning::name),
            stops: case.stops.into_iter().map(Stop::from).collect(),
            since: seconds(case.since),
            from_grace: case.from_grace,
            unrecoverable: case.unrecoverable,
            running: case.running,
            termination_grace: case.termination_grace.as_secs_f64(),
            recorded_at: case.recorded_at.map(seconds),
            ended_at: seconds(case.ended_at),
            reported_to: case.reported_to,
        };
        Py::new(py, converted)
    }

    fn all(py: Python, cases: Vec<store::Case>) -> PyResult<Vec<Py<Self>>> {
        cases.into_iter().map(|case| Self::new(py, case)).collect()
    }
}

#[pymethods]
impl Case {
    fn record(&self, at: f64) -> (&str, String) {
        (Record::ANNOTATION, Record::annotation(&self.verdict.get().0, from_seconds(at), &self.resource_version))
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Batch {
    cases: Vec<Py<Case>>,
    odd: Vec<String>,
    events: usize,
    error: Option<(i32, String)>,
}

#[pyclass(module = "lastcall._core")]
pub struct Store {
    feed: Feed,
    born: Instant,
}

impl Store {
    fn with_duty(policy: &Policy, duty: Duty) -> Self {
        Self { feed: Feed::new(store::Store::new(policy.0.clone(), duty)), born: Instant::now() }
    }

    fn now(&self) -> Now {
        let wall = Time::default() + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Now { wall, steady: self.born.elapsed() }
    }
}

#[pymethods]
impl Store {
    #[staticmethod]
    fn for_controller(policy: &Policy, webhooks: bool, horizon: f64) -> Self {
        Self::with_duty(policy, Duty::Controller { webhooks, horizon: from_seconds(horizon) })
    }

    #[staticmethod]
    fn for_agent(policy: &Policy) -> Self {
        Self::with_duty(policy, Duty::Agent)
    }

    fn begin_list(&mut self) {
        self.feed.begin_list();
    }

    fn begin_page(&mut self) {
        self.feed.begin_page();
    }

    fn end_page(&mut self, py: Python) -> PyResult<String> {
        py.detach(|| self.feed.end_page()).map_err(value_error)
    }

    fn begin_watch(&mut self) {
        self.feed.begin_watch();
    }

    fn feed(&mut self, py: Python, chunk: &[u8]) -> PyResult<Batch> {
        let now = self.now();
        let store::Batch { cases, odd, events, error } = py.detach(|| self.feed.feed(chunk, now));
        Ok(Batch { cases: Case::all(py, cases)?, odd, events, error })
    }

    fn wake(&mut self, py: Python, limit: usize) -> PyResult<Vec<Py<Case>>> {
        let now = self.now();
        Case::all(py, py.detach(|| self.feed.store.wake(now, limit)))
    }

    fn case(&self, py: Python, uid: &str) -> PyResult<Option<Py<Case>>> {
        self.feed.store.case(uid, self.now()).map(|case| Case::new(py, case)).transpose()
    }

    fn backlog(&self, py: Python) -> Vec<String> {
        py.detach(|| self.feed.store.backlog().iter().map(ToString::to_string).collect())
    }

    fn first_time(&mut self, uid: &str, mark: u8) -> bool {
        self.feed.store.first_time(uid, mark)
    }

    #[getter]
    fn resource_version(&self) -> &str {
        self.feed.resource_version()
    }

    #[getter]
    fn next_wake(&self) -> Option<f64> {
        self.feed.store.next_wake().map(seconds)
    }

    #[getter]
    fn oldest_overdue(&self) -> Option<f64> {
        self.feed.store.oldest_overdue().map(seconds)
    }

    #[getter]
    fn by_verdict(&self) -> BTreeMap<&'static str, usize> {
        Outcome::ALL.map(Outcome::name).into_iter().zip(self.feed.store.census().by_outcome).collect()
    }

    #[getter]
    fn lingering(&self) -> usize {
        self.feed.store.census().lingering
    }
}
