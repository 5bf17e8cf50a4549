//! What an inquiry has to know of a pod.

use std::time::Duration;

use super::Signals;
use crate::api::pod::{Pod, State};
use crate::api::resources::is_a_gpu;
use crate::time::Time;

const WHOLE_GPU: &str = "nvidia.com/gpu";

pub struct Subject {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) node: String,
    pub(super) started: Time,
    /// Any series from before this is of other containers, or of another pod with its name.
    pub(super) settled: Time,
    pub(super) containers: usize,
    pub(super) devices: Devices,
    /// On its node's network, its series have the node's traffic, or a part of that.
    pub(super) has_own_network: bool,
    pub(super) timeout: Duration,
    pub(super) known: Signals,
}

/// What a pod can work on with no CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Devices {
    pub(super) whole_gpus: usize,
    /// A MIG instance, a time slice, or a GPU of another make.
    pub(super) other_gpus: bool,
    /// What it has claimed may be GPUs.
    claims: bool,
    /// Any other extended resource, such as a TPU or RDMA.
    others: bool,
}

impl Subject {
    /// `known` is what the last inquiry found.
    pub fn new(pod: &Pod, timeout: Duration, known: &Signals) -> Self {
        let settled = last_start_or_exit(pod);
        Self {
            namespace: pod.meta.namespace.to_string(),
            name: pod.meta.name.to_string(),
            node: pod.node.to_string(),
            started: pod.start_time.max(pod.meta.created).unwrap_or(settled),
            settled,
            containers: pod.containers.iter().filter(|it| it.is_running()).count(),
            devices: Devices::of(pod),
            has_own_network: !pod.host_network,
            timeout,
            known: known.clone(),
        }
    }
}

impl Devices {
    pub fn of(pod: &Pod) -> Self {
        let mut devices = Self { claims: pod.claims, ..Self::default() };
        if pod.containers.iter().all(|it| !it.requests.has_extended()) {
            return devices;
        }
        for (name, amount) in pod.requests().iter().filter(|(name, amount)| name.contains('/') && *amount > 0) {
            match name {
                WHOLE_GPU => devices.whole_gpus = (amount / 1000).try_into().unwrap_or(usize::MAX),
                _ if is_a_gpu(name) || name.starts_with("nvidia.com/") => devices.other_gpus = true,
                _ => devices.others = true,
            }
        }
        devices
    }

    pub fn may_have_gpus(self) -> bool {
        self.whole_gpus > 0 || self.other_gpus || self.claims
    }

    /// No series tells whether they are in use.
    pub fn are_unseen(self) -> bool {
        self.others || self.other_gpus
    }
}

pub fn last_start_or_exit(pod: &Pod) -> Time {
    let changes = pod.containers.iter().map(|container| match container.status.state {
        State::Running { since } => since,
        _ => container.latest_exit_time(),
    });
    changes.chain([pod.start_time, pod.meta.created]).max().flatten().unwrap_or_default()
}
