use std::collections::BTreeMap;

use lastcall_core::api::pod::PreStop;
use lastcall_core::plan::{self, WorkItem};
use lastcall_core::rules::fail_job;
use lastcall_core::rules::restart::Restart;
use lastcall_core::workload;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::convert::{Owner, seconds, value_error};
use crate::look::Finding;
use crate::rules::Verdict;
use crate::workload::Engine;

#[pyclass(frozen, eq, hash, rename_all = "SCREAMING_SNAKE_CASE", module = "lastcall._core")]
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Action {
    Phase,
    Signal,
    Deadline,
    SetDeadline,
    Repair,
    ClearUnschedulable,
    FailJob,
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct PodRef {
    namespace: String,
    name: String,
    uid: String,
    owner: Option<Owner>,
    engine: Option<Engine>,
    workloads: Vec<Owner>,
    dry_run: bool,
}

impl From<plan::PodRef> for PodRef {
    fn from(plan::PodRef { namespace, name, uid, owner, engine, top, dry_run }: plan::PodRef) -> Self {
        let known = owner.clone().filter(|it| workload::Engine::of(&it.api_version, &it.kind).is_some());
        let workloads = known.into_iter().chain(top).map(Owner).collect();
        Self { namespace, name, uid, owner: owner.map(Owner), engine: engine.map(Engine), workloads, dry_run }
    }
}

#[pymethods]
impl PodRef {
    fn __str__(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Finish {
    pod: Py<PodRef>,
    action: Action,
    verdict: Py<Verdict>,
    instead_of: Option<&'static str>,
    needs_gate: bool,
    unschedulable: bool,
    resource_version: String,
    due_since: f64,
    from_grace: bool,
    failures_a_minute: u64,
    unrecoverable: bool,
    fails_job: bool,
    recorded_at: f64,
    hung_with: Option<(Vec<String>, String)>,
    idleness: Option<String>,
    counts_as: String,
    gang_size: u32,
    record: (&'static str, String),
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Report {
    pod: Py<PodRef>,
    verdict: Py<Verdict>,
    episode: Option<String>,
    parent: Option<Owner>,
    suspended: bool,
    labels: BTreeMap<String, String>,
    deleted: bool,
    finished_by_lastcall: bool,
    ended_at: f64,
    seen_at: f64,
    receivers: Vec<String>,
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Notice {
    pod: Py<PodRef>,
    reason: String,
    summary: &'static str,
    message: String,
    at: f64,
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Opening {
    pod: Py<PodRef>,
    episode: String,
    finding: String,
    note: Option<String>,
    insight: u8,
    report: Option<Py<Report>>,
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Stalled {
    namespace: String,
    owner: Owner,
    top: Option<Owner>,
    episode: String,
    finding: Finding,
    seen_at: f64,
    dry_run: bool,
    receivers: Vec<String>,
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Closing {
    owner: Option<Owner>,
    episode: String,
    finding: String,
    seconds: f64,
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Stop {
    pod: Py<PodRef>,
    container: String,
    id: String,
    signal: String,
    grace: f64,
    with_kubelet: bool,
    ended_at: Option<f64>,
    hook: Option<&'static str>,
    hook_seconds: i64,
    exec_probe: bool,
    restart: bool,
    forced: bool,
}

#[pyclass(frozen, from_py_object, module = "lastcall._core")]
#[derive(Clone)]
pub struct Receiver(pub plan::Receiver);

#[pymethods]
impl Receiver {
    #[new]
    #[pyo3(signature = (fingerprint, *, failures_only, stuck, namespaces, workloads = false))]
    fn new(
        fingerprint: String,
        failures_only: bool,
        stuck: bool,
        namespaces: Vec<String>,
        workloads: bool,
    ) -> PyResult<Self> {
        let namespaces = namespaces.iter().map(|glob| glob.parse()).collect::<Result<_, _>>().map_err(value_error)?;
        Ok(Self(plan::Receiver { fingerprint, failures_only, stuck, workloads, namespaces }))
    }

    fn covers(&self, namespace: &str) -> bool {
        self.0.covers(namespace)
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Veto {
    is_final: bool,
    why: String,
}

impl From<fail_job::Veto> for Veto {
    fn from(veto: fail_job::Veto) -> Self {
        match veto {
            fail_job::Veto::NotYet => Self { is_final: false, why: "another pod may be starting".into() },
            fail_job::Veto::Spare(why) => Self { is_final: true, why },
        }
    }
}

pub fn to_python(py: Python, work: Vec<WorkItem>) -> PyResult<Vec<Py<PyAny>>> {
    work.into_iter().map(|item| one(py, item)).collect()
}

fn report(py: Python, it: plan::Report) -> PyResult<Py<Report>> {
    let report = Report {
        pod: Py::new(py, PodRef::from(it.pod))?,
        verdict: Py::new(py, Verdict(Box::new(it.verdict)))?,
        episode: it.episode,
        parent: it.parent.map(Owner),
        suspended: it.suspended,
        labels: it.labels.into_iter().collect(),
        deleted: it.deleted,
        finished_by_lastcall: it.finished_by_lastcall,
        ended_at: seconds(it.ended_at),
        seen_at: seconds(it.seen_at),
        receivers: it.receivers,
    };
    Py::new(py, report)
}

fn one(py: Python, item: WorkItem) -> PyResult<Py<PyAny>> {
    let pod = |pod: plan::PodRef| Py::new(py, PodRef::from(pod));
    match item {
        WorkItem::Finish(it) => Finish {
            pod: pod(it.pod)?,
            action: match it.action {
                plan::Action::Phase => Action::Phase,
                plan::Action::Signal => Action::Signal,
                plan::Action::Deadline => Action::Deadline,
                plan::Action::SetDeadline => Action::SetDeadline,
                plan::Action::ClearUnschedulable => Action::ClearUnschedulable,
                plan::Action::Repair => Action::Repair,
                plan::Action::FailJob => Action::FailJob,
            },
            verdict: Py::new(py, Verdict(Box::new(it.verdict)))?,
            instead_of: it.instead_of,
            needs_gate: it.needs_gate,
            unschedulable: it.unschedulable,
            resource_version: it.resource_version,
            due_since: seconds(it.due_since),
            from_grace: it.from_grace,
            failures_a_minute: it.failures_a_minute,
            unrecoverable: it.unrecoverable,
            fails_job: it.fails_job,
            recorded_at: seconds(it.recorded_at),
            hung_with: it.hung_with,
            idleness: it.idleness.map(|it| it.name().into()),
            counts_as: it.counts_as,
            gang_size: it.gang_size,
            record: it.record,
        }
        .into_py_any(py),
        WorkItem::Report(it) => Ok(report(py, it)?.into_any()),
        WorkItem::Opening(it) => Opening {
            episode: it.episode.of(&it.pod.uid),
            finding: it.episode.finding.name().into(),
            pod: pod(it.pod)?,
            note: it.note,
            insight: it.insight,
            report: it.report.map(|it| report(py, it)).transpose()?,
        }
        .into_py_any(py),
        WorkItem::Stalled(it) => Stalled {
            episode: it.episode.of(&it.owner.uid),
            finding: (&it.found).into(),
            namespace: it.namespace,
            owner: Owner(it.owner),
            top: it.top.map(Owner),
            dry_run: it.dry_run,
            seen_at: seconds(it.seen_at),
            receivers: it.receivers,
        }
        .into_py_any(py),
        WorkItem::Closing(it) => Closing {
            episode: it.episode.of(&it.uid),
            finding: it.episode.finding.name().into(),
            owner: it.owner.map(Owner),
            seconds: it.until.since(it.episode.since).as_secs_f64(),
        }
        .into_py_any(py),
        WorkItem::Notice(plan::Notice { pod: it, warning, message, at }) => {
            Notice { pod: pod(it)?, reason: warning.name(), summary: warning.summary(), message, at: seconds(at) }
                .into_py_any(py)
        }
        WorkItem::Stop(it) => {
            let (hook, hook_seconds) = match it.pre_stop {
                None => (None, 0),
                Some(PreStop::Exec) => (Some("exec"), 0),
                Some(PreStop::Sleep { seconds }) => (Some("sleep"), seconds),
                Some(PreStop::Opaque) => (Some("opaque"), 0),
            };
            Stop {
                pod: pod(it.pod)?,
                container: it.container,
                id: it.id,
                signal: it.signal,
                grace: it.grace.as_secs_f64(),
                with_kubelet: it.with_kubelet,
                ended_at: it.ended_at.map(seconds),
                hook,
                hook_seconds,
                exec_probe: it.exec_probe,
                restart: it.restart.is_some(),
                forced: it.restart == Some(Restart::Forced),
            }
            .into_py_any(py)
        }
    }
}
