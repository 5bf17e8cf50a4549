//! The first answer of an inquiry: which pods are quiet at present, and what each GPU is doing.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::answer::{self, GpuId, Refusal, name_in};
use super::cover::Cover;
use super::promql::{GPU_IN_FULL_USE, GPU_IN_USE, NO_MEMORY_TRAFFIC, Signal};
use crate::fingerprint;

#[derive(Default)]
pub struct Survey {
    /// By path. Most are not batch work.
    pods: HashMap<String, Present>,
    pub(super) is_scraped: bool,
}

#[derive(Clone, Default)]
pub(super) struct Present {
    cpu: Option<f64>,
    traffic: Option<f64>,
    pub gpus: BTreeMap<GpuId, Gpu>,
    /// One of them is divided, or is another pod's as well.
    pub shares_a_gpu: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Gpu {
    most_use: Option<f64>,
    least_use: Option<f64>,
    memory_use: Option<f64>,
    xid: Option<f64>,
}

impl Survey {
    pub(super) fn read(body: &[u8]) -> Result<Self, Refusal> {
        let (mut survey, mut holders) = (Self::default(), HashMap::<_, HashSet<_>>::default());
        for series in answer::read(body)? {
            let (Some(signal), Some(point)) = (series.labels.signal, series.value) else { continue };
            survey.is_scraped |= signal == Signal::Scraped;
            let pod = survey.pods.entry(series.labels.pod()).or_default();
            match signal {
                Signal::Cpu => pod.cpu = Some(point.value),
                Signal::Traffic => pod.traffic = Some(point.value),
                Signal::MostUse | Signal::LeastUse | Signal::MemoryUse | Signal::Xid => {
                    pod.shares_a_gpu |= series.labels.is_of_a_partition();
                    pod.gpus.entry(series.labels.gpu()).or_default().take(signal, point.value);
                    holders.entry(series.labels.gpu()).or_default().extend(series.labels.holder());
                }
                _ => {}
            }
        }
        let shared = holders.into_iter().filter(|(gpu, pods)| !gpu.uuid.is_empty() && pods.len() > 1);
        for pod in shared.flat_map(|(_, pods)| pods) {
            survey.pods.entry(pod).or_default().shares_a_gpu = true;
        }
        survey.pods.retain(|_, pod| pod.use_of_cpu_and_network().is_some() || !pod.gpus.is_empty());
        Ok(survey)
    }

    /// Those of the pods that it has anything on, whatever their namespaces.
    pub fn names(&self) -> HashSet<&str> {
        self.pods.keys().map(|path| name_in(path)).collect()
    }

    pub(super) fn of(&self, path: &str) -> Present {
        self.pods.get(path).cloned().unwrap_or_default()
    }

    /// About how many series a query for these pods will be answered with.
    pub(super) fn count(&self, pods: &Cover, series_of: impl Fn(&Present) -> usize) -> usize {
        self.pods.iter().filter(|(path, _)| pods.has(name_in(path))).map(|(_, it)| series_of(it)).sum()
    }
}

impl Gpu {
    /// An exporter that was replaced leaves two series for a while.
    fn take(&mut self, signal: Signal, value: f64) {
        let (field, pick): (_, fn(f64, f64) -> f64) = match signal {
            Signal::MostUse => (&mut self.most_use, f64::max),
            Signal::LeastUse => (&mut self.least_use, f64::min),
            Signal::MemoryUse => (&mut self.memory_use, f64::max),
            _ => (&mut self.xid, f64::max),
        };
        *field = Some(field.map_or(value, |other| pick(other, value)));
    }
}

impl Present {
    /// None unless both are under their floors.
    pub fn use_of_cpu_and_network(&self) -> Option<(f64, f64)> {
        self.cpu.zip(self.traffic)
    }

    pub fn uses_a_gpu(&self) -> bool {
        self.gpus.values().any(|gpu| gpu.most_use.is_some_and(|it| it >= GPU_IN_USE))
    }

    /// The least use of its GPUs and the most of their memory, if those are a spin's.
    pub fn marks_of_a_spin(&self) -> Option<(f64, f64)> {
        let each: Option<Vec<_>> = self.gpus.values().map(|gpu| gpu.least_use.zip(gpu.memory_use)).collect();
        let all = each?.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        all.filter(|&(least, memory)| least >= GPU_IN_FULL_USE && memory <= NO_MEMORY_TRAFFIC)
    }

    /// A fingerprint, if there are any.
    pub fn xids(&self) -> Option<u64> {
        let all: Vec<_> = self.gpus.iter().filter_map(|(id, gpu)| Some((id, gpu.xid?.to_bits()))).collect();
        (!all.is_empty()).then(|| fingerprint(all))
    }
}
