//! Incidents, and a leader's ledger of them.

use std::collections::BTreeMap;
use std::time::Duration;

use lastcall_core::api::meta::OwnerRef;
use lastcall_core::api::resources::is_a_gpu;
use lastcall_core::history::{self, Amounts, Labels, LedgerSettings, Outcome, Stored};
use lastcall_core::workload::Engine;
use pyo3::prelude::*;

use crate::convert::{Owner, from_seconds, seconds, value_error};
use crate::store::Store;

#[pyclass(frozen, module = "lastcall._core")]
#[derive(Clone)]
pub struct Incident(pub Stored);

#[pymethods]
impl Incident {
    #[getter]
    fn namespace(&self) -> &str {
        &self.0.namespace
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn owners(&self) -> Vec<(String, String, String)> {
        let it = &self.0.spec;
        let spelt = |OwnerRef { api_version, kind, name, uid }: &OwnerRef| {
            let spelling = Engine::of(api_version, kind).map_or_else(|| kind.to_lowercase(), |it| it.names[0].into());
            (kind.to_string(), format!("{spelling}/{name}"), uid.to_string())
        };
        [&it.workload, &it.run].into_iter().chain(&it.owners).map(spelt).collect()
    }

    #[getter]
    fn labels(&self) -> Labels {
        self.0.spec.all_labels()
    }

    #[getter]
    fn finding(&self) -> &str {
        &self.0.spec.finding
    }

    #[getter]
    fn words(&self) -> (&str, &str) {
        (&self.0.spec.message, &self.0.spec.hint)
    }

    #[getter]
    fn pods(&self) -> (Vec<&str>, u32, Vec<String>) {
        let it = &self.0.spec;
        (it.pods.iter().map(|pod| &*pod.name).collect(), it.pod_count, it.culprits.clone())
    }

    #[getter]
    fn times(&self) -> (f64, f64, Option<f64>, Option<f64>) {
        let it = &self.0.spec;
        (seconds(it.since), seconds(it.seen_at.max(it.since)), it.until.map(seconds), it.over_by.map(seconds))
    }

    #[getter]
    fn expires(&self) -> Option<f64> {
        self.0.spec.expires.map(seconds)
    }

    #[getter]
    fn ending(&self) -> (&str, Option<&str>, Option<&str>) {
        let it = &self.0.spec;
        (it.ending.name(), it.afterwards.map(history::Ending::name), it.outcome.map(Outcome::name))
    }

    #[getter]
    fn verdict(&self) -> Option<FinalVerdict> {
        self.0.spec.verdict.clone().map(FinalVerdict::from)
    }

    #[getter]
    fn held(&self) -> (Amounts, Amounts) {
        (self.0.spec.held.clone(), self.0.spec.freed.clone())
    }

    #[getter]
    fn usage(&self) -> Vec<(String, Amounts, Amounts)> {
        self.0.spec.usage.iter().map(|it| (it.node.clone(), it.seconds.clone(), it.holding.clone())).collect()
    }

    #[getter]
    fn installation(&self) -> (&str, bool) {
        (&self.0.spec.installation, self.0.spec.dry_run)
    }

    #[getter]
    fn dropped(&self) -> BTreeMap<String, u32> {
        self.0.dropped.clone()
    }

    #[staticmethod]
    fn read_all(py: Python, page: &[u8]) -> PyResult<Vec<Self>> {
        Ok(py.detach(|| Stored::read_all(page)).map_err(value_error)?.into_iter().map(Self).collect())
    }

    #[staticmethod]
    fn is_a_gpu(resource: &str) -> bool {
        is_a_gpu(resource)
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct FinalVerdict {
    pod: String,
    at: f64,
    succeeded: bool,
    reason: String,
    message: String,
    container: Option<String>,
    exit_code: Option<i32>,
    retryable: Option<bool>,
    by_lastcall: bool,
    dry_run: bool,
}

impl From<history::FinalVerdict> for FinalVerdict {
    fn from(it: history::FinalVerdict) -> Self {
        let history::FinalVerdict {
            pod,
            at,
            succeeded,
            reason,
            message,
            container,
            exit_code,
            retryable,
            by_lastcall,
            dry_run,
        } = it;
        Self { pod, at: seconds(at), succeeded, reason, message, container, exit_code, retryable, by_lastcall, dry_run }
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Alert {
    news: &'static str,
    id: String,
    at: f64,
    is_new: bool,
    namespace: String,
    owner: Owner,
    top: Option<Owner>,
    labels: Labels,
    reason: Option<String>,
    message: String,
    incident: Option<Incident>,
}

impl From<history::Alert> for Alert {
    fn from(it: history::Alert) -> Self {
        let history::Alert { news, id, at, is_new, namespace, run, top, labels, reason, message, incident } = it;
        let incident =
            incident.map(|spec| Incident(Stored { namespace: namespace.clone(), spec: *spec, ..Stored::default() }));
        let (news, at, owner, top) = (news.name(), seconds(at), Owner(run), top.map(Owner));
        Self { news, id, at, is_new, namespace, owner, top, labels, reason, message, incident }
    }
}

#[pyclass(frozen, module = "lastcall._core")]
pub struct IncidentWrite {
    case: u64,
    #[pyo3(get)]
    incident: Incident,
    #[pyo3(get)]
    body: String,
}

#[pyclass(frozen, module = "lastcall._core")]
pub struct Ledger(Py<Store>);

#[pymethods]
impl Ledger {
    #[new]
    #[pyo3(signature = (store, installation, *, dry_run, retention))]
    fn new(store: Bound<Store>, installation: String, dry_run: bool, retention: Option<f64>) -> Self {
        let retention = retention.map(|it| Duration::try_from_secs_f64(it).unwrap_or(Duration::MAX));
        store.borrow_mut().0.open_ledger(LedgerSettings { installation, dry_run, retention });
        Self(store.unbind())
    }

    fn adopt(&self, py: Python, incident: &Incident, now: f64) {
        self.0.borrow_mut(py).0.adopt_incident(&incident.0, from_seconds(now));
    }

    fn review(&self, py: Python, now: f64, limit: usize) -> (Vec<Alert>, bool) {
        let store = &mut self.0.borrow_mut(py).0;
        let (alerts, has_more) = py.detach(|| store.review_history(from_seconds(now), limit));
        (alerts.into_iter().map(Alert::from).collect(), has_more)
    }

    fn next_write(&self, py: Python) -> Option<IncidentWrite> {
        let (case, stored) = self.0.borrow_mut(py).0.ledger()?.next_write()?;
        Some(IncidentWrite { case, body: stored.body(), incident: Incident(stored) })
    }

    #[pyo3(signature = (write, *, is_worth_a_retry))]
    fn settle(&self, py: Python, write: &IncidentWrite, is_worth_a_retry: bool) -> bool {
        let store = &mut self.0.borrow_mut(py).0;
        store.ledger().is_some_and(|it| it.settle_write(write.case, &write.incident.0.name, is_worth_a_retry))
    }

    fn write_all_again(&self, py: Python) {
        self.0.borrow_mut(py).0.ledger().map(history::Ledger::write_all_again);
    }

    fn take_overflow(&self, py: Python) -> usize {
        self.0.borrow_mut(py).0.take_overflow()
    }
}
