//! Where each field of a [`Pod`] is found, by protobuf number and by JSON name.
//!
//! The numbers are those of `generated.proto` in `k8s.io/api/core/v1` and `k8s.io/apimachinery`.

use super::json::Json;
use super::protobuf::{Protobuf, sealed};
use super::source::{Bytes, Result, Source, fields, lossy};
use super::{Fault, Item, OddPod};
use crate::pod::{
    Condition, ConditionKind, Container, Exit, Owner, Phase, Pod, PreStop, RestartPolicy, RestartRule, State, Status,
};
use crate::rules::annotations;

/// A pod being read. Its statuses may come before its spec, so the two are joined at the end.
pub struct Draft<'a> {
    pub pod: Pod<'a>,
    statuses: Vec<(Bytes<'a>, Status<'a>)>,
}

impl Default for Draft<'_> {
    fn default() -> Self {
        // A vector's own first allocation, for four, would be too large for malloc's fast path.
        let pod = Pod { containers: Vec::with_capacity(2), ..Pod::default() };
        Self { pod, statuses: Vec::with_capacity(2) }
    }
}

impl<'a> Draft<'a> {
    fn read(&mut self, source: &mut impl Source<'a>) -> Result {
        fields!(source {
            1 "metadata" => self.metadata(source)?,
            2 "spec" => self.spec(source)?,
            3 "status" => self.status(source)?,
        })
    }

    pub fn finish(mut self) -> Pod<'a> {
        self.pod.containers.sort_by_key(|container| !container.init);
        self.statuses.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for container in &mut self.pod.containers {
            if let Ok(at) = self.statuses.binary_search_by(|(name, _)| (**name).cmp(container.name.as_bytes())) {
                container.status = std::mem::take(&mut self.statuses[at].1);
            }
        }
        self.pod
    }

    pub fn metadata(&mut self, source: &mut impl Source<'a>) -> Result {
        let pod = &mut self.pod;
        fields!(source {
            1 "name" => pod.name = source.text()?,
            3 "namespace" => pod.namespace = source.text()?,
            5 "uid" => pod.uid = source.text()?,
            6 "resourceVersion" => pod.resource_version = lossy(source.scalar()?),
            8 "creationTimestamp" => pod.created = source.time()?,
            9 "deletionTimestamp" => pod.deletion = source.time()?,
            10 "deletionGracePeriodSeconds" => pod.deletion_grace_seconds = Some(source.int()?),
            11 "labels" => source.entries(|key, value| pod.labels.push((lossy(key), lossy(value))))?,
            12 "annotations" => source.entries(|key, value| {
                if annotations::is_understood(&key) {
                    pod.annotations.push((lossy(key), lossy(value)));
                }
            })?,
            13 "ownerReferences" => source.repeated(|source| owner(source, &mut pod.owner))?,
        })
    }

    pub fn spec(&mut self, source: &mut impl Source<'a>) -> Result {
        let pod = &mut self.pod;
        fields!(source {
            2 "containers" => source.repeated(|source| container(source, false, &mut pod.containers))?,
            3 "restartPolicy" => pod.restart_policy = restart_policy(source)?.unwrap_or_default(),
            4 "terminationGracePeriodSeconds" => pod.termination_grace_seconds = Some(source.int()?),
            10 "nodeName" => pod.node = source.text()?,
            20 "initContainers" => source.repeated(|source| container(source, true, &mut pod.containers))?,
            38 "schedulingGates" => source.repeated(|source| source.skip().map(|()| pod.gated = true))?,
        })
    }

    pub fn status(&mut self, source: &mut impl Source<'a>) -> Result {
        let Self { pod, statuses } = self;
        fields!(source {
            1 "phase" => pod.phase = match &*source.bytes()? {
                b"Pending" => Phase::Pending,
                b"Running" => Phase::Running,
                b"Succeeded" => Phase::Succeeded,
                b"Failed" => Phase::Failed,
                _ => Phase::Unknown,
            },
            2 "conditions" => source.repeated(|source| condition(source, &mut pod.conditions))?,
            3 "message" => pod.message = source.text()?,
            4 "reason" => pod.reason = source.text()?,
            7 "startTime" => pod.start_time = source.time()?,
            8 "containerStatuses" => source.repeated(|source| container_status(source, statuses))?,
            10 "initContainerStatuses" => source.repeated(|source| container_status(source, statuses))?,
        })
    }
}

/// Reads the pod that fills `message`.
pub fn protobuf_pod(message: &[u8]) -> Item<'_> {
    let mut draft = Draft::default();
    match draft.read(&mut Protobuf::new(message)) {
        Ok(()) => Ok(draft.finish()),
        Err(error) => Err(OddPod::new(&draft.pod, &sealed(error))),
    }
}

/// Reads the next value as a pod. The outer error is for JSON that cannot even be skipped.
pub fn json_pod<'a>(json: &mut Json<'a>) -> Result<Item<'a>> {
    let (start, mut draft) = (*json, Draft::default());
    match draft.read(json) {
        Ok(()) => Ok(Ok(draft.finish())),
        Err(error) if matches!(error.fault(), Fault::Expected(_)) => {
            *json = start;
            json.skip()?;
            Ok(Err(OddPod::new(&draft.pod, &error)))
        }
        Err(error) => Err(error),
    }
}

fn owner<'a>(source: &mut impl Source<'a>, chosen: &mut Option<Owner<'a>>) -> Result {
    let (mut owner, mut controller) = (Owner::default(), false);
    fields!(source {
        1 "kind" => owner.kind = source.text()?,
        3 "name" => owner.name = source.text()?,
        4 "uid" => owner.uid = source.text()?,
        5 "apiVersion" => owner.api_version = source.text()?,
        6 "controller" => controller = source.bool()?,
    })?;
    if controller || chosen.is_none() {
        *chosen = Some(owner);
    }
    Ok(())
}

fn restart_policy<'a>(source: &mut impl Source<'a>) -> Result<Option<RestartPolicy>> {
    Ok(match &*source.bytes()? {
        b"" => None,
        b"Always" => Some(RestartPolicy::Always),
        b"OnFailure" => Some(RestartPolicy::OnFailure),
        b"Never" => Some(RestartPolicy::Never),
        _ => Some(RestartPolicy::Unknown),
    })
}

fn container<'a>(source: &mut impl Source<'a>, init: bool, into: &mut Vec<Container<'a>>) -> Result {
    let mut it = Container { init, ..Container::default() };
    fields!(source {
        1 "name" => it.name = source.text()?,
        2 "image" => it.image = source.text()?,
        7 "env" => source.repeated(|source| is_kruise_marker(source).map(|marks| it.kruise_sidecar |= marks))?,
        10 "livenessProbe" => it.exec_probe |= is_exec_probe(source)?,
        11 "readinessProbe" => it.exec_probe |= is_exec_probe(source)?,
        12 "lifecycle" => fields!(source { 2 "preStop" => it.pre_stop = Some(pre_stop(source)?) })?,
        22 "startupProbe" => it.exec_probe |= is_exec_probe(source)?,
        24 "restartPolicy" => it.restart_policy = restart_policy(source)?,
        25 "restartPolicyRules" => source.repeated(|source| restart_rule(source, &mut it.restart_rules))?,
    })?;
    into.push(it);
    Ok(())
}

fn is_kruise_marker<'a>(source: &mut impl Source<'a>) -> Result<bool> {
    let (mut named, mut set) = (false, false);
    fields!(source {
        1 "name" => named = *source.bytes()? == *b"KRUISE_TERMINATE_SIDECAR_WHEN_JOB_EXIT",
        2 "value" => set = source.scalar()?.eq_ignore_ascii_case(b"true"),
    })?;
    Ok(named && set)
}

fn is_exec_probe<'a>(source: &mut impl Source<'a>) -> Result<bool> {
    let mut exec = false;
    fields!(source {
        // The handler is a message of its own in protobuf, and inline in JSON.
        1 "handler" => fields!(source { 1 "exec" => source.skip().map(|()| exec = true)? })?,
        1000 "exec" => source.skip().map(|()| exec = true)?,
    })?;
    Ok(exec)
}

fn pre_stop<'a>(source: &mut impl Source<'a>) -> Result<PreStop> {
    let mut hook = PreStop::Opaque;
    fields!(source {
        1 "exec" => source.skip().map(|()| hook = PreStop::Exec)?,
        4 "sleep" => fields!(source { 1 "seconds" => hook = PreStop::Sleep { seconds: source.int()? } })?,
    })?;
    Ok(hook)
}

fn restart_rule<'a>(source: &mut impl Source<'a>, into: &mut Vec<RestartRule>) -> Result {
    let mut rule = RestartRule::default();
    fields!(source {
        1 "action" => rule.restarts_all = *source.bytes()? == *b"RestartAllContainers",
        2 "exitCodes" => fields!(source {
            1 "operator" => rule.inclusive = match &*source.bytes()? {
                b"In" => Some(true),
                b"NotIn" => Some(false),
                _ => None,
            },
            2 "values" => source.int32s(&mut rule.exit_codes)?,
        })?,
    })?;
    into.push(rule);
    Ok(())
}

fn condition<'a>(source: &mut impl Source<'a>, into: &mut Vec<Condition<'a>>) -> Result {
    let (mut kind, mut status, mut since) = (None, None, None);
    let (mut reason, mut message) = (Bytes::default(), Bytes::default());
    fields!(source {
        1 "type" => kind = match &*source.bytes()? {
            b"PodScheduled" => Some(ConditionKind::Scheduled),
            b"PodReadyToStartContainers" => Some(ConditionKind::SandboxReady),
            b"Initialized" => Some(ConditionKind::Initialized),
            b"Ready" => Some(ConditionKind::Ready),
            b"DisruptionTarget" => Some(ConditionKind::DisruptionTarget),
            b"AllContainersRestarting" => Some(ConditionKind::AllContainersRestarting),
            b"lastcall/Finished" => Some(ConditionKind::Finished),
            b"lastcall/Signalled" => Some(ConditionKind::Signalled),
            b"lastcall/Reported" => Some(ConditionKind::Reported),
            _ => None,
        },
        2 "status" => status = match &*source.scalar()? {
            b"True" | b"true" => Some(true),
            b"False" | b"false" => Some(false),
            _ => None,
        },
        4 "lastTransitionTime" => since = source.time()?,
        5 "reason" => reason = source.bytes()?,
        6 "message" => message = source.bytes()?,
    })?;
    let Some(kind) = kind else { return Ok(()) };
    if matches!(kind, ConditionKind::Ready | ConditionKind::Initialized | ConditionKind::SandboxReady) {
        // Only their status and time are read.
        (reason, message) = Default::default();
    }
    into.push(Condition { kind, status, since, reason: lossy(reason), message: lossy(message) });
    Ok(())
}

fn container_status<'a>(source: &mut impl Source<'a>, into: &mut Vec<(Bytes<'a>, Status<'a>)>) -> Result {
    let (mut name, mut status) = (Bytes::default(), Status::default());
    fields!(source {
        1 "name" => name = source.bytes()?,
        2 "state" => status.state = state(source)?,
        3 "lastState" => if let State::Terminated(exit) = state(source)? { status.last_exit = Some(exit) },
        5 "restartCount" => status.restarts = source.int32()?,
        8 "containerID" => status.id = source.text()?,
        9 "started" => status.started = source.bool()?,
        15 "stopSignal" => status.stop_signal = source.text()?,
    })?;
    into.push((name, status));
    Ok(())
}

fn state<'a>(source: &mut impl Source<'a>) -> Result<State<'a>> {
    let mut states = [None, None, None];
    fields!(source {
        1 "waiting" => {
            let (mut reason, mut message) = Default::default();
            fields!(source { 1 "reason" => reason = source.text()?, 2 "message" => message = source.text()? })?;
            states[1] = Some(State::Waiting { reason, message });
        },
        2 "running" => {
            let mut since = None;
            fields!(source { 1 "startedAt" => since = source.time()? })?;
            states[0] = Some(State::Running { since });
        },
        3 "terminated" => states[2] = Some(State::Terminated(exit(source)?)),
    })?;
    // A careless patch can leave several set. The liveliest wins.
    Ok(states.into_iter().flatten().next().unwrap_or_default())
}

fn exit<'a>(source: &mut impl Source<'a>) -> Result<Exit<'a>> {
    let (mut exit, mut code) = (Exit::default(), None);
    fields!(source {
        1 "exitCode" => code = Some(source.int32()?),
        2 "signal" => exit.signal = source.int32()?,
        3 "reason" => exit.reason = source.text()?,
        4 "message" => exit.message = source.text()?,
        6 "finishedAt" => exit.at = source.time()?,
    })?;
    // Both formats always carry it. Taking an absent one for 0 would turn damage into success.
    exit.code = code.ok_or(Fault::Expected("an exitCode"))?;
    Ok(exit)
}
