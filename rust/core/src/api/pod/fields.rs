//! Where each field of a [`Pod`] is found.

use smallvec::SmallVec;

use super::{
    Condition, ConditionKind, Container, Exit, HostPort, Phase, Pod, PreStop, Probe, RestartPolicy, RestartRule, State,
    Status,
};
use crate::api::meta::condition_status;
use crate::api::node::VIRTUAL_KUBELET_TAINT;
use crate::wire::{Bytes, Fault, Identity, Kind, Result, Source, Text, fields, lossy, read_object};

impl Kind for Pod<'_> {
    const NAME: &'static str = "Pod";
    type Object<'a> = Pod<'a>;

    fn read<'a>(source: &mut impl Source<'a>, pod: &mut Pod<'a>) -> Result {
        let mut draft = Draft::new(pod);
        fields!(source {
            1 "metadata" => draft.pod.meta.read(source)?,
            2 "spec" => draft.spec(source)?,
            3 "status" => draft.status(source)?,
        })?;
        draft.finish();
        Ok(())
    }

    fn identity<'o>(pod: &'o Pod) -> Identity<'o> {
        pod.meta.identity()
    }
}

impl<'a> Pod<'a> {
    /// The answer to a `get`. Through this, no other crate compiles the readers again.
    pub fn from_response(body: &'a [u8]) -> Result<Self> {
        read_object::<Pod>(body)
    }
}

/// A pod being read. Its statuses may come before its spec, so the two are joined at the end.
pub struct Draft<'p, 'a> {
    pub pod: &'p mut Pod<'a>,
    statuses: Vec<NamedStatus<'a>>,
    has_restart_policy: bool,
}

#[derive(Default)]
struct NamedStatus<'a> {
    name: Bytes<'a>,
    image: Bytes<'a>,
    status: Status<'a>,
}

impl<'p, 'a> Draft<'p, 'a> {
    pub fn new(pod: &'p mut Pod<'a>) -> Self {
        // A vector's own first allocation, for four, would be too large for malloc's fast path.
        (pod.containers, pod.meta.annotations) = (Vec::with_capacity(2), Vec::with_capacity(4));
        (pod.meta.labels, pod.conditions) = (Vec::with_capacity(8), Vec::with_capacity(4));
        Self { pod, statuses: Vec::with_capacity(2), has_restart_policy: false }
    }

    /// What a pod from an API server always has, and this one lacks. A manifest is from none.
    pub fn trimmed_away(&self) -> Option<&'static str> {
        let has_status =
            self.pod.phase != Phase::Unknown || !self.pod.conditions.is_empty() || !self.statuses.is_empty();
        if !has_status && (!self.pod.meta.uid.is_empty() || self.pod.meta.created.is_some()) {
            Some("a status, which looks trimmed away; save the whole pod, with kubectl get pod NAME -o yaml")
        } else if has_status && !self.has_restart_policy {
            Some("spec.restartPolicy, which looks trimmed away; save the whole pod, with kubectl get pod NAME -o yaml")
        } else {
            None
        }
    }

    pub fn finish(mut self) {
        self.pod.containers.sort_by_key(|container| !container.init);
        let mut statuses: SmallVec<[_; 8]> = self.statuses.iter_mut().collect();
        statuses.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        for container in &mut self.pod.containers {
            if let Ok(index) = statuses.binary_search_by(|it| (*it.name).cmp(container.name.as_bytes())) {
                let NamedStatus { image, status, .. } = &mut *statuses[index];
                container.status = std::mem::take(status);
                container.status.granted.remove_all(&container.requests);
                // Once a container exists, the status has the runtime's name for its image and not the spec's.
                container.status.of_other_image = container.status.id.is_empty()
                    && !container.has_started()
                    && !image.is_empty()
                    && **image != *container.image.as_bytes();
            }
        }
    }

    pub fn spec(&mut self, source: &mut impl Source<'a>) -> Result {
        let Self { pod, has_restart_policy, .. } = self;
        fields!(source {
            1 "volumes" => source.repeated(|source| image_volume(source, &mut pod.image_volumes))?,
            2 "containers" => source.repeated(|source| container(source, false, &mut pod.containers))?,
            3 "restartPolicy" => (pod.restart_policy, *has_restart_policy) = (restart_policy(source)?.unwrap_or_default(), true),
            4 "terminationGracePeriodSeconds" => pod.termination_grace_seconds = Some(source.int()?),
            5 "activeDeadlineSeconds" => pod.active_deadline_seconds = Some(source.int()?),
            10 "nodeName" => pod.node = source.text()?,
            11 "hostNetwork" => pod.host_network = source.bool()?,
            12 "hostPID" => pod.host_pid = source.bool()?,
            17 "subdomain" => pod.has_subdomain = !source.bytes()?.is_empty(),
            19 "schedulerName" => pod.scheduler_name = source.text()?,
            20 "initContainers" => source.repeated(|source| container(source, true, &mut pod.containers))?,
            22 "tolerations" => source.repeated(|source| fields!(source {
                1 "key" => pod.tolerates_virtual_kubelet |= *source.bytes()? == *VIRTUAL_KUBELET_TAINT,
            }))?,
            25 "priority" => pod.priority = source.int32()?,
            29 "runtimeClassName" => pod.runtime_class = source.text()?,
            32 "overhead" => pod.overhead.read(source)?,
            38 "schedulingGates" => source.repeated(|source| source.skip().map(|()| pod.gated = true))?,
            39 "resourceClaims" => source.repeated(|source| source.skip().map(|()| pod.claims = true))?,
            40 "resources" => fields!(source { 2 "requests" => pod.pod_level_requests.read(source)? })?,
            43 "schedulingGroup" => fields!(source { 1 "podGroupName" => pod.scheduling_group = source.text()? })?,
        })
    }

    pub fn status(&mut self, source: &mut impl Source<'a>) -> Result {
        let Self { pod, statuses, .. } = self;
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

/// A new last element, to be read in place. These are too large to be worth moving.
fn pushed<T: Default>(list: &mut Vec<T>) -> &mut T {
    let place = list.len();
    list.resize_with(place + 1, T::default);
    &mut list[place]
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
    let (it, mut program) = (pushed(into), None);
    it.init = init;
    fields!(source {
        1 "name" => it.name = source.text()?,
        2 "image" => it.image = source.text()?,
        3 "command" => source.repeated(|source| match program {
            None => source.scalar().map(|word| program = Some(word)),
            Some(_) => source.skip(),
        })?,
        6 "ports" => source.repeated(|source| host_port(source).map(|port| it.host_ports.extend(port)))?,
        7 "env" => source.repeated(|source| is_kruise_marker(source).map(|marks| it.kruise_sidecar |= marks))?,
        8 "resources" => fields!(source { 2 "requests" => it.requests.read(source)? })?,
        10 "livenessProbe" => it.probes.push(probe(source)?),
        11 "readinessProbe" => it.probes.push(probe(source)?),
        12 "lifecycle" => fields!(source {
            1 "postStart" => source.skip().map(|()| it.post_start = true)?,
            2 "preStop" => it.pre_stop = Some(pre_stop(source)?),
        })?,
        22 "startupProbe" => (it.startup_probe, it.exec_probe) = (true, probe(source)?.exec),
        23 "resizePolicy" => source.repeated(|source| source.skip().map(|()| it.resize_policy = true))?,
        24 "restartPolicy" => it.restart_policy = restart_policy(source)?,
        25 "restartPolicyRules" => source.repeated(|source| restart_rule(source, &mut it.restart_rules))?,
    })?;
    it.expands_program = program.is_some_and(|word| word.contains(&b'$'));
    it.exec_probe |= it.probes.iter().any(|probe| probe.exec);
    Ok(())
}

fn image_volume<'a>(source: &mut impl Source<'a>, into: &mut Vec<Text<'a>>) -> Result {
    fields!(source {
        // Like a probe's handler, it is inline in JSON.
        2 "volumeSource" => fields!(source { 30 "image" => fields!(source { 1 "reference" => into.push(source.text()?) })? })?,
        1000 "image" => fields!(source { 1 "reference" => into.push(source.text()?) })?,
    })
}

fn host_port<'a>(source: &mut impl Source<'a>) -> Result<Option<HostPort>> {
    let (mut number, mut protocol, mut address) = (0, Text::from("TCP"), Text::default());
    fields!(source {
        2 "hostPort" => number = source.int32()?,
        4 "protocol" => protocol = source.text()?,
        5 "hostIP" => address = source.text()?,
    })?;
    let address = Some(address).filter(|address| !matches!(&**address, "" | "0.0.0.0"));
    Ok((number > 0).then(|| HostPort { number, protocol: protocol.into(), address: address.map(Into::into) }))
}

fn is_kruise_marker<'a>(source: &mut impl Source<'a>) -> Result<bool> {
    let (mut name, mut value) = (Bytes::default(), Bytes::default());
    fields!(source { 1 "name" => name = source.bytes()?, 2 "value" => value = source.scalar()? })?;
    Ok(match name.strip_prefix(b"KRUISE_TERMINATE_SIDECAR_WHEN_JOB_EXIT") {
        Some(b"") => value.eq_ignore_ascii_case(b"true"),
        Some(b"_WITH_IMAGE") => !value.is_empty(),
        _ => false,
    })
}

fn probe<'a>(source: &mut impl Source<'a>) -> Result<Probe<'a>> {
    let mut it = Probe::default();
    fields!(source {
        // The handler is a message of its own in protobuf, and inline in JSON.
        1 "handler" => fields!(source {
            1 "exec" => source.skip().map(|()| it.exec = true)?,
            2 "httpGet" => fields!(source { 1 "path" => it.path = source.text()? })?,
        })?,
        4 "periodSeconds" => it.period_seconds = source.int32()?,
        1000 "exec" => source.skip().map(|()| it.exec = true)?,
        1001 "httpGet" => fields!(source { 1 "path" => it.path = source.text()? })?,
    })?;
    Ok(it)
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
    let (mut kind, mut status, mut since, mut probed) = (None, None, None, None);
    let (mut reason, mut message) = (Bytes::default(), Bytes::default());
    fields!(source {
        1 "type" => kind = match &*source.bytes()? {
            b"PodScheduled" => Some(ConditionKind::Scheduled),
            b"PodReadyToStartContainers" => Some(ConditionKind::SandboxReady),
            b"Initialized" => Some(ConditionKind::Initialized),
            b"Ready" => Some(ConditionKind::Ready),
            b"DisruptionTarget" => Some(ConditionKind::DisruptionTarget),
            b"AllContainersRestarting" => Some(ConditionKind::AllContainersRestarting),
            b"PodResizePending" => Some(ConditionKind::ResizePending),
            b"lastcall/Finished" => Some(ConditionKind::Finished),
            b"lastcall/Retryable" => Some(ConditionKind::Retryable),
            b"lastcall/Signalled" => Some(ConditionKind::Signalled),
            b"lastcall/Deadline" => Some(ConditionKind::Deadline),
            b"lastcall/Hung" => Some(ConditionKind::Hung),
            b"lastcall/HangDetails" => Some(ConditionKind::HangDetails),
            b"lastcall/FailJob" => Some(ConditionKind::FailJob),
            b"lastcall/Reported" => Some(ConditionKind::Reported),
            _ => None,
        },
        2 "status" => status = condition_status(source)?,
        3 "lastProbeTime" => probed = source.time()?,
        4 "lastTransitionTime" => since = source.time()?,
        5 "reason" => reason = source.bytes()?,
        6 "message" => message = source.bytes()?,
    })?;
    let Some(kind) = kind else { return Ok(()) };
    let (kind, reason, message) = match kind {
        // Only their status and time are read.
        ConditionKind::Ready if matches!(&*reason, b"PodFailed" | b"PodCompleted") => {
            (ConditionKind::PhaseSeen, "".into(), "".into())
        }
        ConditionKind::Ready | ConditionKind::Initialized | ConditionKind::SandboxReady => (kind, "".into(), "".into()),
        _ => (kind, lossy(reason), lossy(message)),
    };
    into.push(Condition { kind, status, since, probed, reason, message });
    Ok(())
}

fn container_status<'a>(source: &mut impl Source<'a>, into: &mut Vec<NamedStatus<'a>>) -> Result {
    let NamedStatus { name, image, status } = pushed(into);
    fields!(source {
        1 "name" => *name = source.bytes()?,
        2 "state" => state(source, &mut status.state)?,
        3 "lastState" => {
            let mut last = State::Unreported;
            state(source, &mut last)?;
            if let State::Terminated(exit) = last {
                status.last_exit = Some(exit);
            }
        },
        5 "restartCount" => status.restarts = source.int32()?,
        6 "image" => *image = source.bytes()?,
        8 "containerID" => status.id = source.text()?,
        9 "started" => status.started = source.bool()?,
        10 "allocatedResources" => status.granted.read(source)?,
        11 "resources" => fields!(source { 2 "requests" => status.granted.read(source)? })?,
        15 "stopSignal" => status.stop_signal = source.text()?,
    })
}

/// A careless patch can leave several set. The liveliest wins.
fn state<'a>(source: &mut impl Source<'a>, state: &mut State<'a>) -> Result {
    fields!(source {
        1 "waiting" => {
            let (mut reason, mut message) = Default::default();
            fields!(source { 1 "reason" => reason = source.text()?, 2 "message" => message = source.text()? })?;
            if !matches!(state, State::Running { .. }) {
                *state = State::Waiting { reason, message };
            }
        },
        2 "running" => {
            let mut since = None;
            fields!(source { 1 "startedAt" => since = source.time()? })?;
            *state = State::Running { since };
        },
        3 "terminated" => {
            let exit = exit(source)?;
            if !matches!(state, State::Running { .. } | State::Waiting { .. }) {
                *state = State::Terminated(exit);
            }
        },
    })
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
