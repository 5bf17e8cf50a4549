//! What a pod's cgroups count: its CPU time, and its use of disks, which `/proc` shows only to a tracer.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MAX_DEPTH: usize = 6;
const MAX_FOLDERS: usize = 4000;

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct DiskUse {
    pub transferred: u64,
    pub cached: u64,
    pub dirty: u64,
}

/// The pod's folder for each controller, where one was found.
pub struct Cgroups {
    memory: Option<PathBuf>,
    io: Option<PathBuf>,
    cpu: Option<CpuCounter>,
}

enum CpuCounter {
    V1(PathBuf),
    V2(PathBuf),
}

impl Cgroups {
    /// By its name, since the paths in `/proc` are relative to the reader's own cgroup.
    pub fn find(root: &Path, uid: &str) -> Self {
        let names = [format!("pod{uid}"), format!("-pod{}.slice", uid.replace('-', "_"))];
        let find = |hierarchy: &Path| search(hierarchy, &names, MAX_DEPTH, &mut { MAX_FOLDERS });
        if root.join("cgroup.controllers").exists() {
            let pod = find(root);
            Self { cpu: pod.as_ref().map(|it| CpuCounter::V2(it.join("cpu.stat"))), memory: pod.clone(), io: pod }
        } else {
            let cpu = find(&root.join("cpuacct")).map(|it| CpuCounter::V1(it.join("cpuacct.usage")));
            Self { memory: find(&root.join("memory")), io: find(&root.join("blkio")), cpu }
        }
    }

    /// Of every process that the pod has ever had.
    pub fn cpu_time(&self) -> Option<Duration> {
        match self.cpu.as_ref()? {
            CpuCounter::V1(file) => fs::read_to_string(file).ok()?.trim_end().parse().ok().map(Duration::from_nanos),
            CpuCounter::V2(file) => {
                let text = fs::read_to_string(file).ok()?;
                text.lines().find_map(|it| it.strip_prefix("usage_usec "))?.parse().ok().map(Duration::from_micros)
            }
        }
    }

    /// None where there is nothing to go by.
    pub fn disk_use(&self) -> Option<DiskUse> {
        let memory = fs::read_to_string(self.memory.as_ref()?.join("memory.stat")).ok()?;
        let of_io = |name| fs::read_to_string(self.io.as_ref()?.join(name)).ok();
        let io = of_io("io.stat").or_else(|| of_io("blkio.throttle.io_service_bytes_recursive")).unwrap_or_default();
        Some(DiskUse::parse(&memory, &io))
    }
}

impl DiskUse {
    /// From `memory.stat`, and from the file on I/O of either version of cgroups.
    pub fn parse(memory: &str, io: &str) -> Self {
        let named = |text: &str, names: [&str; 2]| {
            let values = text.lines().filter_map(|line| line.split_once(' ')).filter(|(name, _)| names.contains(name));
            values.filter_map(|(_, value)| value.parse().ok()).fold(0, u64::wrapping_add)
        };
        let by_device = io.split_ascii_whitespace().filter_map(|word| word.split_once('='));
        let by_device = by_device.filter(|(name, _)| matches!(*name, "rbytes" | "wbytes"));
        Self {
            transferred: by_device
                .filter_map(|(_, it)| it.parse().ok())
                .fold(named(io, ["Total"; 2]), u64::wrapping_add),
            cached: named(memory, ["file", "total_cache"]),
            dirty: named(memory, ["file_dirty", "total_dirty"]),
        }
    }
}

fn search(folder: &Path, names: &[String; 2], depth: usize, budget: &mut usize) -> Option<PathBuf> {
    *budget = budget.checked_sub(1)?;
    let mut folders =
        fs::read_dir(folder).ok()?.map_while(Result::ok).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
    folders.find_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        if names.iter().any(|wanted| name.ends_with(wanted)) {
            return Some(entry.path());
        }
        // What lies below another pod is that pod's to name as it likes.
        let is_a_pod = name.starts_with("pod") || name.contains("-pod");
        search(&entry.path(), names, depth.checked_sub(1).filter(|_| !is_a_pod)?, budget)
    })
}
