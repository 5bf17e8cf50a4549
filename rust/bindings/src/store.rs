use std::collections::BTreeMap;
use std::time::Duration;

use lastcall_core::api::pod::Pod;
use lastcall_core::plan::{Installation, Mode, Observer};
use lastcall_core::policy::FindingKind;
use lastcall_core::rules::Outcome;
use lastcall_core::store::{self, Now, Target, Watched};
use lastcall_core::workload::stacks;
use pyo3::prelude::*;

use crate::admission::{Selector, Teardowns};
use crate::convert::{from_seconds, seconds, value_error};
#[cfg(target_os = "linux")]
use crate::hang::Targets;
use crate::history::Incident;
use crate::look::{self, Chain, Change, Link, Row};
use crate::policy::Policy;
use crate::rules::Verdict;
use crate::work::{Receiver, Veto, to_python};
use crate::workload::Engine;

fn moment((wall, steady): (f64, f64)) -> Now {
    Now { wall: from_seconds(wall), steady: Duration::try_from_secs_f64(steady).unwrap_or_default() }
}

#[pyclass(frozen, eq, from_py_object, rename_all = "UPPERCASE", module = "lastcall._core")]
#[derive(Clone, Copy, PartialEq)]
pub enum WatchState {
    Off,
    Down,
    Live,
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Batch {
    work: Vec<Py<PyAny>>,
    unreadable: Vec<String>,
    events: usize,
    error: Option<(i32, String)>,
}

#[derive(FromPyObject)]
enum Kind {
    Owners(Engine),
    Named(String),
}

#[pyclass(module = "lastcall._core")]
pub struct Feed(store::Feed);

#[pymethods]
impl Feed {
    #[new]
    fn new(kind: Kind, scope: u16) -> PyResult<Self> {
        Ok(Self(store::Feed::new(match kind {
            Kind::Owners(Engine(engine)) => Watched::Owners { engine, scope },
            Kind::Named(name) => match &*name {
                "pods" => Watched::Pods { scope },
                "events" => Watched::Events { scope },
                "owners' events" => Watched::OwnersEvents,
                "namespaces" => Watched::Namespaces,
                "nodes" => Watched::Nodes,
                _ => return Err(value_error(format!("there is no feed of {name}"))),
            },
        })))
    }

    fn begin_list(&mut self, store: &mut Store) {
        self.0.begin_list(&mut store.0);
    }

    fn begin_page(&mut self) {
        self.0.begin_page();
    }

    fn end_page(&mut self, py: Python, store: &mut Store) -> PyResult<String> {
        py.detach(|| self.0.end_page(&mut store.0)).map_err(value_error)
    }

    fn begin_watch(&mut self) {
        self.0.begin_watch();
    }

    fn feed(&mut self, py: Python, store: &mut Store, chunk: &[u8], now: (f64, f64)) -> PyResult<Batch> {
        let store::Batch { work, unreadable, events, error } =
            py.detach(|| self.0.feed(&mut store.0, chunk, moment(now)));
        Ok(Batch { work: to_python(py, work)?, unreadable, events, error })
    }

    fn set_watch_state(&self, store: &mut Store, state: WatchState, now: (f64, f64)) {
        let state = match state {
            WatchState::Off => store::WatchState::Off,
            WatchState::Down => store::WatchState::Down,
            WatchState::Live => store::WatchState::Live,
        };
        store.0.set_watch_state(self.0.watched, state, moment(now));
    }

    #[getter]
    fn resource_version(&self) -> &str {
        self.0.resource_version()
    }
}

#[pyclass(module = "lastcall._core")]
pub struct Store(pub store::Store);

#[pymethods]
impl Store {
    #[staticmethod]
    #[pyo3(signature = (policy, scopes, name, receivers, horizon, *, selector = None, passes_on_output = false, keeps_history = false))]
    #[allow(clippy::too_many_arguments)] // They are keywords.
    fn for_controller(
        policy: &Policy,
        scopes: u16,
        name: String,
        receivers: Vec<Receiver>,
        horizon: f64,
        selector: Option<&Selector>,
        passes_on_output: bool,
        keeps_history: bool,
    ) -> Self {
        let follows_workloads = keeps_history || receivers.iter().any(|receiver| receiver.0.workloads);
        let receivers = receivers.into_iter().map(|receiver| receiver.0).collect();
        let selector = selector.map(|it| it.0.clone()).unwrap_or_default();
        let installation = Installation {
            name,
            selector,
            receivers,
            horizon: from_seconds(horizon),
            passes_on_output,
            follows_workloads,
        };
        Self(store::Store::new(policy.0.clone(), Mode::Controller(installation), scopes))
    }

    #[staticmethod]
    fn for_agent(policy: &Policy, scopes: u16) -> Self {
        Self(store::Store::new(policy.0.clone(), Mode::Agent, scopes))
    }

    #[staticmethod]
    #[pyo3(signature = (policy, scopes = 1, *, namespaces = Vec::new(), selector = None, only_findings = false, keeps_ended = false))]
    fn for_observer(
        policy: &Policy,
        scopes: u16,
        namespaces: Vec<String>,
        selector: Option<&Selector>,
        only_findings: bool,
        keeps_ended: bool,
    ) -> Self {
        let selector = selector.map(|it| it.0.clone()).unwrap_or_default();
        let observer = Observer { namespaces, selector, only_findings, keeps_ended };
        Self(store::Store::new(policy.0.clone(), Mode::Observer(observer), scopes))
    }

    fn learn(&mut self, py: Python, data: &[u8]) -> PyResult<()> {
        py.detach(|| self.0.learn(data)).map_err(value_error)
    }

    fn add(&mut self, py: Python, data: &[u8], now: f64) -> PyResult<Vec<String>> {
        py.detach(|| self.0.add(data, from_seconds(now))).map_err(value_error)
    }

    #[staticmethod]
    #[pyo3(signature = (data, *, with_signals))]
    fn needs_siblings(data: &[u8], with_signals: bool) -> PyResult<bool> {
        store::Store::needs_siblings(data, with_signals).map_err(value_error)
    }

    fn expect_signals(&mut self) {
        self.0.expect_signals();
    }

    fn note_failed_inquiry(&mut self) {
        self.0.note_failed_inquiry();
    }

    #[getter]
    fn signals_period(&self) -> f64 {
        self.0.signals_period().as_secs_f64()
    }

    fn note_every_node_is_known(&mut self) {
        self.0.end_node_listing();
    }

    #[getter]
    fn pod_count(&self) -> usize {
        self.0.pod_count()
    }

    #[getter]
    fn lacks(&self) -> Vec<String> {
        self.0.lacks()
    }

    #[getter]
    fn instead_of_work(&self) -> Option<&str> {
        self.0.instead_of_work()
    }

    fn take_verdicts(&mut self, py: Python, now: f64) -> Vec<Verdict> {
        py.detach(|| self.0.take_verdicts(from_seconds(now)).map(Verdict).collect())
    }

    #[pyo3(signature = (targets, now, *, take))]
    fn chain(&mut self, py: Python, targets: Vec<(Option<Engine>, String)>, now: f64, take: bool) -> Chain {
        py.detach(|| look::chain(self.0.chain(&look::targets(targets), from_seconds(now), take)))
    }

    #[pyo3(signature = (targets, now, *, afresh = false))]
    fn take_changes(
        &mut self,
        py: Python,
        targets: Vec<(Option<Engine>, String)>,
        now: f64,
        afresh: bool,
    ) -> Vec<Change> {
        let changes = py.detach(|| self.0.take_changes(&look::targets(targets), from_seconds(now), afresh));
        changes.into_iter().map(|it| (it.slot, it.targets, it.verdict.map(Verdict))).collect()
    }

    fn owners_around(&self, py: Python, uid: &str, now: f64) -> Vec<Link> {
        py.detach(|| self.0.owners_around(uid, from_seconds(now)).into_iter().map(Link::from).collect())
    }

    fn selected_work(&self, engine: Option<Engine>) -> Vec<(Option<Engine>, String)> {
        self.0.selected_work(engine.map(|it| it.0)).into_iter().map(|it| (it.engine.map(Engine), it.name)).collect()
    }

    fn audit(&mut self, py: Python, now: f64) -> Vec<Row> {
        py.detach(|| self.0.audit(from_seconds(now)).into_iter().map(Row::from).collect())
    }

    fn take_incidents(&mut self, py: Python) -> Option<(Vec<Incident>, Vec<String>)> {
        let (stored, complaints) = py.detach(|| self.0.take_incidents())?;
        Some((stored.into_iter().map(Incident).collect(), complaints))
    }

    fn stacks(&mut self, py: Python, target: (Option<Engine>, String), now: f64) -> Vec<(String, String)> {
        let target = Target { engine: target.0.map(|it| it.0), name: target.1 };
        let gangs = py.detach(|| self.0.stacks(&target, from_seconds(now)));
        gangs.into_iter().map(|(diagnosis, groups)| (diagnosis.sentence, stacks::to_json(&groups))).collect()
    }

    fn stuck_now(&mut self, py: Python, now: f64) -> Vec<Incident> {
        py.detach(|| self.0.stuck_now(from_seconds(now))).into_iter().map(Incident).collect()
    }

    fn ending(&self, py: Python, uid: &str, now: f64) -> Option<(bool, String, String)> {
        let ending = py.detach(|| self.0.ending(uid, from_seconds(now)))?;
        Some((ending.succeeded, ending.reason, ending.message))
    }

    fn set_policy(&mut self, py: Python, policy: &Policy) {
        py.detach(|| self.0.set_policy(policy.0.clone()));
    }

    fn wake(&mut self, py: Python, now: (f64, f64), limit: usize) -> PyResult<Vec<Py<PyAny>>> {
        to_python(py, py.detach(|| self.0.wake(moment(now), limit)))
    }

    fn work(&mut self, py: Python, uid: &str, now: (f64, f64)) -> PyResult<Vec<Py<PyAny>>> {
        to_python(py, self.0.work(uid, moment(now)))
    }

    fn backlog(&self, py: Python) -> Vec<String> {
        py.detach(|| self.0.backlog())
    }

    fn sees(&self, uid: &str) -> bool {
        self.0.sees(uid)
    }

    fn first_time(&mut self, uid: &str, what: &str) -> bool {
        self.0.first_time(uid, what)
    }

    fn is_ending(&self, uid: &str) -> bool {
        self.0.is_ending(uid)
    }

    fn report_mark(&self, uid: &str) -> Option<(String, String)> {
        self.0.report_mark(uid)
    }

    fn sidecars_to_convert(
        &self,
        pod: &[u8],
        namespace: &str,
        selector: &Selector,
        minor: u8,
    ) -> PyResult<Option<(Vec<String>, bool)>> {
        let mut pod = Pod::from_response(pod).map_err(value_error)?;
        pod.meta.namespace = namespace.into();
        Ok(self.0.sidecars_to_convert(&pod, &selector.0, minor))
    }

    fn veto_among(&self, page: &[u8], failed: &str, failed_at: f64, now: f64) -> PyResult<Option<Veto>> {
        let veto = self.0.veto_among(page, failed, from_seconds(failed_at), from_seconds(now));
        Ok(veto.map_err(value_error)?.map(Veto::from))
    }

    #[allow(clippy::needless_pass_by_value)] // PyO3 has no slice to lend.
    fn has_work_of(&self, page: &[u8], gangs: Vec<String>, idleness: Option<&str>, now: f64) -> PyResult<bool> {
        self.0
            .has_work_of(page, &gangs, idleness.and_then(FindingKind::built_in), from_seconds(now))
            .map_err(value_error)
    }

    #[cfg(target_os = "linux")]
    fn hang_targets(&self, now: f64) -> Targets {
        Targets(self.0.hang_targets(from_seconds(now)))
    }

    fn awaits_owner(&self, uid: &str, now: f64) -> bool {
        self.0.awaits_owner(uid, from_seconds(now))
    }

    fn note_refused_deadline(&mut self, uid: &str, now: f64) {
        self.0.note_refused_deadline(uid, from_seconds(now));
    }

    fn note_no_gate(&mut self, uid: &str) {
        self.0.note_no_gate(uid);
    }

    fn teardowns(&self, node: &str, now: f64) -> Teardowns {
        let store::Teardowns { awaited, in_doubt, overdue } = self.0.teardowns(node, from_seconds(now));
        Teardowns { awaited, in_doubt, overdue }
    }

    fn longest_teardown(&self, node: &str, now: f64) -> f64 {
        self.0.longest_teardown(node, from_seconds(now)).as_secs_f64()
    }

    #[getter]
    fn wanted_engines(&self) -> Vec<Engine> {
        self.0.wanted_engines().iter().copied().map(Engine).collect()
    }

    #[getter]
    fn next_wake(&self) -> Option<f64> {
        self.0.next_wake().map(seconds)
    }

    #[getter]
    fn oldest_overdue(&self) -> Option<f64> {
        self.0.oldest_overdue().map(seconds)
    }

    #[getter]
    fn oldest_kubelet(&self) -> Option<u8> {
        self.0.oldest_kubelet()
    }

    #[getter]
    fn by_verdict(&self) -> BTreeMap<&'static str, usize> {
        Outcome::ALL.map(Outcome::name).into_iter().zip(self.0.census().by_outcome).collect()
    }

    #[getter]
    fn stuck(&self) -> BTreeMap<String, usize> {
        let none = FindingKind::BUILT_IN.iter().filter(|kind| !kind.is_for_owners()).map(|kind| (kind, &0));
        // A rule can have the name of a finding that is newer than it.
        none.chain(&self.0.census().stuck).fold(BTreeMap::new(), |mut all, (kind, count)| {
            *all.entry(kind.name().into()).or_default() += count;
            all
        })
    }

    #[getter]
    fn stuck_workloads(&self) -> BTreeMap<(String, String), usize> {
        self.0.stuck_workloads()
    }

    #[getter]
    fn held(&self) -> BTreeMap<String, f64> {
        self.0.census().held.in_units()
    }

    #[getter]
    fn overstaying(&self) -> usize {
        self.0.census().overstaying
    }

    #[getter]
    fn lingering(&self) -> usize {
        self.0.census().lingering
    }
}
