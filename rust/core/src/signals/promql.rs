//! The series that are asked for, and the floors that tell work from none.
//!
//! A query is several terms in one, each marked by the label `signal`. `max by` comes before any `sum` or `count`,
//! so that two replicas' copies of a series count once.

use std::time::Duration;

use serde::Deserialize;

use super::cover::Cover;
use super::grid::Grid;
use super::matchers::Matchers;

/// In cores, for the whole pod with its probes.
const CPU: f64 = 0.01;
/// In bytes a second, both ways. Two HTTP probes take about 200.
const TRAFFIC: f64 = 500.0;
/// Work that takes no CPU to speak of, each above a rate. Not every cAdvisor has these.
const OTHER_SIGNS: [(&str, f64); 4] = [
    ("container_fs_reads_bytes_total", 4096.0),
    ("container_fs_writes_bytes_total", 4096.0),
    ("container_cpu_cfs_throttled_periods_total", 1.0),
    ("container_pressure_cpu_waiting_seconds_total", 0.05),
];
/// In percent of the time.
pub const GPU_IN_USE: f64 = 1.0;
pub const GPU_IN_FULL_USE: f64 = 95.0;
pub const NO_MEMORY_TRAFFIC: f64 = 1.0;
/// Of a GPU's peak power.
pub const SPIN_POWER: f64 = 0.6;

pub const CPU_SECONDS: &str = "container_cpu_usage_seconds_total";
const RECEIVED: &str = "container_network_receive_bytes_total";
const SENT: &str = "container_network_transmit_bytes_total";
const GPU_USE: &str = "DCGM_FI_DEV_GPU_UTIL";
const MEMORY_USE: &str = "DCGM_FI_DEV_MEM_COPY_UTIL";
const POWER: &str = "DCGM_FI_DEV_POWER_USAGE";
const XID: &str = "DCGM_FI_DEV_XID_ERRORS";

const POD: &str = "namespace,pod";
const GPUS_POD: &str = "namespace,pod,exported_namespace,exported_pod";
const GPU: &str = "namespace,pod,exported_namespace,exported_pod,Hostname,UUID,gpu,GPU_I_ID";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Signal {
    /// How many series of CPU there are at all.
    Scraped,
    /// These two are there only while they are under their floors.
    Cpu,
    Traffic,
    /// Of each GPU.
    MostUse,
    LeastUse,
    MemoryUse,
    Xid,
    /// How many of a pod's containers or GPUs have no gap, while all of them are so.
    Quiet,
    Unused,
    Spinning,
    /// The most that any of a pod's GPUs has drawn.
    Power,
}

/// The terms about some series, at the steps of a grid.
pub struct Terms {
    matchers: String,
    grid: Grid,
}

pub fn union(terms: impl IntoIterator<Item = (Signal, String)>) -> String {
    let marked = terms.into_iter().map(|(signal, it)| format!(r#"label_replace({it},"signal","{signal:?}","","")"#));
    marked.collect::<Vec<_>>().join(" or ")
}

impl Terms {
    pub fn of_containers(namespaces: &Cover, pods: &Cover, others: &Matchers, grid: Grid) -> Self {
        Self { matchers: format!("namespace=~{namespaces},pod=~{pods}{others}"), grid }
    }

    /// A scrape that sets `pod` to the exporter's own moves the work's to `exported_pod`.
    pub fn of_gpus(pods: &Cover, others: &Matchers, grid: Grid) -> [Self; 2] {
        [format!("exported_pod=~{pods}{others}"), format!(r#"pod=~{pods},exported_pod=""{others}"#)]
            .map(|matchers| Self { matchers, grid })
    }

    /// Any other pod may have the same GPU.
    pub fn of_all_gpus(others: &Matchers, grid: Grid) -> Self {
        Self { matchers: others.to_string().trim_start_matches(',').into(), grid }
    }

    fn range(&self, series: &str, span: Duration) -> String {
        // cAdvisor repeats a pod's total with no container, and some runtimes call its sandbox POD.
        let own = if series == CPU_SECONDS { r#",container!="",container!="POD""# } else { "" };
        format!("{series}{{{}{own}}}[{}s]", self.matchers, span.as_secs())
    }

    fn over(&self, function: &str, series: &str) -> String {
        format!("{function}({})", self.range(series, self.grid.window))
    }

    /// The series that have samples at both ends of the window.
    fn whole(&self, series: &str) -> String {
        let (near, window) = (self.range(series, self.grid.presence), self.grid.window.as_secs());
        format!("count_over_time({near}) and count_over_time({near} offset {window}s)")
    }

    fn cpu(&self) -> String {
        format!("sum by({POD})(max by({POD},container)({}))<{CPU}", self.over("rate", CPU_SECONDS))
    }

    fn traffic(&self) -> String {
        let [received, sent] = [RECEIVED, SENT].map(|it| self.over("rate", it));
        format!("sum by({POD})(max by({POD},interface)({received}+{sent}))<{TRAFFIC}")
    }

    pub fn present_use(&self) -> [(Signal, String); 3] {
        let scraped = format!("count(count_over_time({}))", self.range(CPU_SECONDS, self.grid.presence));
        [(Signal::Scraped, scraped), (Signal::Cpu, self.cpu()), (Signal::Traffic, self.traffic())]
    }

    pub fn quiet(&self) -> (Signal, String) {
        let containers = format!("count by({POD})(max by({POD},container)({}))", self.whole(CPU_SECONDS));
        let signs = OTHER_SIGNS.map(|(series, floor)| format!("{}>{floor}", self.over("rate", series))).join(" or ");
        let (cpu, traffic, network) = (self.cpu(), self.traffic(), self.whole(RECEIVED));
        (
            Signal::Quiet,
            format!("{containers} and {cpu} and {traffic} and on({POD})({network}) unless on({POD})({signs})"),
        )
    }

    pub fn present_gpus(&self) -> [(Signal, String); 4] {
        [
            (Signal::MostUse, format!("max by({GPU})({})", self.over("max_over_time", GPU_USE))),
            (Signal::LeastUse, format!("min by({GPU})({})", self.over("min_over_time", GPU_USE))),
            (Signal::MemoryUse, format!("max by({GPU})({})", self.over("max_over_time", MEMORY_USE))),
            (Signal::Xid, format!("max by({GPU})(last_over_time({}))>0", self.range(XID, self.grid.presence))),
        ]
    }

    fn gpus_with(&self, series: &str) -> String {
        format!("count by({GPUS_POD})(max by({GPU})({}))", self.whole(series))
    }

    fn most(&self, series: &str) -> String {
        format!("max by({GPUS_POD})({})", self.over("max_over_time", series))
    }

    pub fn unused(&self) -> (Signal, String) {
        (Signal::Unused, format!("{} and {}<{GPU_IN_USE}", self.gpus_with(GPU_USE), self.most(GPU_USE)))
    }

    pub fn spinning(&self) -> [(Signal, String); 2] {
        let full = format!("min by({GPUS_POD})({})>={GPU_IN_FULL_USE}", self.over("min_over_time", GPU_USE));
        let marks =
            format!("{} and {full} and {}<={NO_MEMORY_TRAFFIC}", self.gpus_with(GPU_USE), self.most(MEMORY_USE));
        [(Signal::Spinning, marks), (Signal::Power, format!("ceil({})", self.most(POWER)))]
    }

    /// Some exporters have no such series for a GPU until its first error.
    pub fn xids(&self) -> (Signal, String) {
        let [xid, any] =
            [XID, GPU_USE].map(|it| format!("max by({GPU})(last_over_time({}))", self.range(it, self.grid.presence)));
        (Signal::Xid, format!("{xid} or 0*{any}"))
    }
}
