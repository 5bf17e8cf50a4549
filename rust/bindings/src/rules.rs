use std::time::SystemTime;

use lastcall_core::api::pod::Pod;
use lastcall_core::api::saved::read_saved;
use lastcall_core::policy::Place;
use lastcall_core::rules::restart::{self, REQUEST_PREFIX, Restart};
use lastcall_core::rules::{self, Hold, Reason};
use lastcall_core::text;
use pyo3::prelude::*;

use crate::convert::{Owner, moment, value_error};
use crate::look::Finding;

/// One pod's verdict, and what lastcall would do about it.
#[pyclass(frozen, eq, module = "lastcall")]
#[derive(PartialEq)]
pub struct Verdict(pub Box<rules::Verdict>);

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
    fn culprit(&self) -> Option<(String, String)> {
        self.0.culprit.as_deref().cloned()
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
        self.0.due.map(moment)
    }

    #[getter]
    fn hold(&self) -> Option<&str> {
        self.0.hold.map(Hold::name)
    }

    #[getter]
    fn upcoming(&self) -> Option<&str> {
        self.0.upcoming.as_ref().map(Reason::name)
    }

    #[getter]
    fn finding(&self) -> Option<&str> {
        self.0.finding.as_ref().map(|found| found.kind.name())
    }

    #[getter]
    fn findings(&self) -> Vec<Finding> {
        self.0.findings().map(Finding::from).collect()
    }

    #[getter]
    fn since(&self) -> Option<SystemTime> {
        self.0.finding.as_ref().map(|found| moment(found.since))
    }

    #[getter]
    fn stuck_at(&self) -> Option<SystemTime> {
        Some(moment(self.0.finding.as_ref()?.stuck_at?))
    }

    #[getter]
    fn cause(&self) -> Option<&str> {
        self.0.finding.as_ref().map(|found| &*found.message)
    }

    #[getter]
    fn hint(&self) -> Option<&str> {
        self.0.hint()
    }

    #[getter]
    fn profile(&self) -> Option<&str> {
        self.0.profile.as_deref()
    }

    #[getter]
    fn rule(&self) -> Option<&str> {
        self.0.rule.as_ref().map(|rule| &*rule.name)
    }

    #[getter]
    fn rule_action(&self) -> Option<&str> {
        self.0.rule.as_ref().map(|rule| rule.effect.name())
    }

    #[getter]
    fn rule_hint(&self) -> Option<&str> {
        self.0.rule_hint.as_deref()
    }

    #[getter]
    fn owner(&self) -> Option<Owner> {
        self.0.owner.clone().map(Owner)
    }

    #[getter]
    fn node(&self) -> Option<&str> {
        Some(&*self.0.node).filter(|node| !node.is_empty())
    }

    #[getter]
    fn phase(&self) -> &str {
        self.0.phase.name()
    }

    #[getter]
    fn opted_in(&self) -> bool {
        self.0.opted_in
    }

    #[getter]
    fn may_clear(&self) -> bool {
        self.0.may_clear
    }

    #[getter]
    fn is_recorded(&self) -> bool {
        self.0.is_recorded
    }

    #[getter]
    fn guard(&self) -> Option<&str> {
        self.0.guard.as_deref()
    }

    #[getter]
    fn caution(&self) -> Option<&str> {
        self.0.caution.as_deref()
    }

    #[getter]
    fn after_failure(&self) -> Option<&str> {
        self.0.sequel.as_deref()
    }

    #[getter]
    fn dry_run(&self) -> bool {
        self.0.dry_run
    }

    #[staticmethod]
    fn _unpickle(state: &str) -> PyResult<Self> {
        serde_json::from_str(state).map(Self).map_err(value_error)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        Ok((py.get_type::<Self>().getattr("_unpickle")?, (serde_json::to_string(&self.0).map_err(value_error)?,)))
    }

    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("json")?.call_method1("loads", (rules::to_json(std::iter::once(&*self.0)),))?.get_item(0)
    }

    fn __repr__(&self) -> String {
        let (pod, reason) = (format!("{}/{}", self.0.namespace, self.0.name), self.reason().unwrap_or("-"));
        format!("<Verdict {}: {} {reason}, action {}>", text::inert(&pod), self.verdict(), self.action())
    }
}

#[pyfunction]
pub fn to_json(verdicts: Vec<Bound<'_, Verdict>>) -> String {
    rules::to_json(verdicts.iter().map(|verdict| &*verdict.get().0))
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct RestartRequest {
    uid: String,
    node: String,
    is_labelled: bool,
    key: String,
    instance: String,
    forced: bool,
}

#[pyfunction]
pub fn plan_restart(pod: &[u8], container: &str) -> PyResult<RestartRequest> {
    let pod = Pod::from_response(pod).map_err(value_error)?;
    let found = pod.containers.iter().find(|it| it.name == container);
    let found = found.ok_or_else(|| value_error("the pod has no such container"))?;
    Ok(RestartRequest {
        uid: pod.meta.uid.to_string(),
        node: pod.node.to_string(),
        is_labelled: Place::of(&pod.meta, None).has_default_label(),
        key: format!("{REQUEST_PREFIX}{container}"),
        instance: found.status.id.to_string(),
        forced: restart::plan(&pod, found).map_err(value_error)? == Restart::Forced,
    })
}

/// The namespace, pod, name and ID of each container of some pods, and whether it runs.
type Instance = (String, String, String, String, bool);

#[pyfunction]
pub fn instances(pods: &[u8]) -> PyResult<Vec<Instance>> {
    let of_pod = |Pod { meta, containers, .. }: &Pod| {
        let started = containers.iter().filter(|it| !it.status.id.is_empty());
        let (namespace, pod) = (meta.namespace.to_string(), meta.name.to_string());
        started
            .map(|it| (namespace.clone(), pod.clone(), it.name.to_string(), it.status.id.to_string(), it.is_running()))
            .collect::<Vec<_>>()
    };
    Ok(read_saved(pods, of_pod).map_err(value_error)?.pods.concat())
}
