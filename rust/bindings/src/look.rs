//! What an observer's store answers with.

use std::collections::BTreeMap;
use std::time::SystemTime;

use lastcall_core::rules::findings::Found;
use lastcall_core::store;
use lastcall_core::workload::Line;
use pyo3::prelude::*;

use crate::convert::moment;
use crate::rules::Verdict;
use crate::workload::Engine;

#[pyclass(frozen, get_all, module = "lastcall._core")]
#[derive(Clone)]
pub struct Finding {
    name: String,
    since: SystemTime,
    stuck_at: Option<SystemTime>,
    message: String,
    hint: String,
}

impl From<&Found> for Finding {
    fn from(Found { kind, since, stuck_at, message, hint, .. }: &Found) -> Self {
        let (name, message, hint) = (kind.name().into(), message.clone(), hint.clone());
        Self { name, since: moment(*since), stuck_at: stuck_at.map(moment), message, hint }
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
pub struct Row {
    namespace: String,
    kind: String,
    name: String,
    spelling: String,
    finding: Finding,
    pods: Vec<String>,
    culprits: Vec<String>,
    held: BTreeMap<String, f64>,
    held_seconds: BTreeMap<String, f64>,
    gpu_seconds: u128,
    blockage: Option<String>,
}

impl From<store::Row> for Row {
    fn from(
        store::Row { namespace, kind, name, spelling, found, pods, culprits, held_for, blockage, .. }: store::Row,
    ) -> Self {
        let (held, held_seconds, gpu_seconds) = (found.held.in_units(), held_for.in_units(), held_for.gpus() / 1000);
        Self {
            namespace,
            kind,
            name,
            spelling,
            finding: (&found).into(),
            pods,
            culprits,
            held,
            held_seconds,
            gpu_seconds,
            blockage,
        }
    }
}

#[pyclass(frozen, get_all, module = "lastcall._core")]
#[derive(Clone)]
pub struct Link {
    engine: Engine,
    namespace: String,
    name: String,
    uid: String,
    has_ended: bool,
    state: String,
    lines: Vec<(String, bool)>,
    suspended: bool,
    finding: Option<Finding>,
}

impl From<store::Link> for Link {
    fn from(store::Link { engine, namespace, name, uid, summary, suspended, has_ended, finding }: store::Link) -> Self {
        let lines = summary.lines.into_iter().map(|line| match line {
            Line::Plain(text) => (text, false),
            Line::Alarm(text) => (text, true),
        });
        let (engine, finding) = (Engine(engine), finding.as_ref().map(Finding::from));
        Self {
            engine,
            namespace,
            name,
            uid,
            has_ended,
            state: summary.state,
            lines: lines.collect(),
            suspended,
            finding,
        }
    }
}

/// The owners, the pods, and the places of the targets that are missing.
pub type Chain = (Vec<Link>, Vec<Verdict>, Vec<usize>);

pub fn chain(store::Chain { owners, pods, missing }: store::Chain) -> Chain {
    (owners.into_iter().map(Link::from).collect(), pods.into_iter().map(Verdict).collect(), missing)
}

/// A pod's number, the places of the targets that it is under, and its verdict.
pub type Change = (u32, Vec<usize>, Option<Verdict>);

pub fn targets(named: Vec<(Option<Engine>, String)>) -> Vec<store::Target> {
    named.into_iter().map(|(engine, name)| store::Target { engine: engine.map(|it| it.0), name }).collect()
}
