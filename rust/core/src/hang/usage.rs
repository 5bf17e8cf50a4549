//! What a pod's processes have used, and whether that is more than next to nothing.

use std::time::Duration;

use foldhash::HashMap;

use super::Target;
use super::cgroups::DiskUse;
use super::cpu::{Cpu, micros};
use crate::procfs::{
    Member, Root, Stat, Traffic, Transport, parse_switches, parse_traffic, parse_transport, parse_udp6,
};

/// Of them all, in microseconds. An idle log shipper or collector takes more than blocked work does.
const SIDECAR_CPU: Floor = Floor { a_second: 10_000, slack: 40_000 };
/// In bytes. Keep-alives stay below it.
const TRAFFIC: Floor = Floor { a_second: 100, slack: 1_500 };
const DISK: Floor = Floor { a_second: 4 << 10, slack: 64 << 10 };
const PAGE_CACHE: Floor = Floor { a_second: 256, slack: 8 << 10 };
/// Bytes that come with no TCP or UDP are mostly other pods' neighbour discovery, and count for this much less.
const NOISE_DISCOUNT: u64 = 32;
/// One probe's connection, request and answer.
const PROBE_BYTES: u64 = 2_000;
/// A connection that is refused, as for a shell that polls a port. So many a second are no traffic.
const REFUSAL_BYTES: u64 = 200;
const REFUSALS: u64 = 4;
/// `torchrun` polls its own rendezvous on the loopback, at 1.1 kB/s. So many bytes a second there are no traffic.
const RENDEZVOUS_BYTES: u64 = 4_000;
const MAX_THREADS: usize = 20_000;

/// What `torchrun` calls its process, in later releases and in earlier ones.
const LAUNCHERS: [&str; 2] = ["pt_elastic", "torchrun"];

/// The processes of gVisor and of virtual machines, which hide the real ones.
const MONITORS: [&str; 6] = ["runsc", "exe", "qemu", "cloud-hyperviso", "firecracker", "virtiofsd"];

pub(super) struct Floor {
    pub a_second: u64,
    /// For a counter that moves in steps.
    pub slack: u64,
}

impl Floor {
    /// A leaky bucket, which a burst fills as well as a steady trickle above the floor. It empties when it overflows.
    pub fn overflows(&self, level: &mut u64, used: u64, within: Duration) -> bool {
        let leaked = u64::try_from(u128::from(self.a_second) * within.as_millis() / 1000).unwrap_or(u64::MAX);
        *level = level.saturating_add(used).saturating_sub(leaked);
        let overflows = *level > self.slack;
        if overflows {
            *level = 0;
        }
        overflows
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ProcessRole {
    Work,
    /// Or the sandbox, which adopts orphans where a pod shares its PID namespace.
    Sidecar,
}

/// The later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Life {
    None,
    /// The time does not count.
    InDoubt,
    Shown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Process {
    pub pid: u32,
    pub role: ProcessRole,
    pub stat: Stat,
    /// Any of its threads is.
    pub is_runnable: bool,
    /// It only watches over the ranks that it has started.
    pub is_a_launcher: bool,
}

/// The processes that count, of a pod's `members`. None if any is in doubt.
pub(super) fn processes(target: &Target, root: &mut Root, members: &[Member]) -> Option<Vec<Process>> {
    let mut all = HashMap::default();
    for &(container, pid) in members {
        match root.stat(pid) {
            Some(stat) => drop(all.insert(pid, (container, stat))),
            None if root.inode(pid).is_some() => return None,
            None => {}
        }
    }
    // Of those that the runtime started in a container, the first is the container's own. The others are probes,
    // hooks and exec sessions.
    let mut firsts: HashMap<&str, (u64, u32)> = HashMap::default();
    for (&pid, (container, stat)) in all.iter().filter(|(_, (_, stat))| !all.contains_key(&stat.parent) && !stat.zombie)
    {
        firsts.entry(container).and_modify(|first| *first = (stat.start, pid).min(*first)).or_insert((stat.start, pid));
    }
    let mut expected = target.work.iter().map(|work| &work.id).chain(&target.sidecars);
    let is_monitor = |(_, pid): &(u64, u32)| {
        let name = &*all[pid].1.name;
        MONITORS.iter().any(|monitor| name == *monitor || name.split('-').next() == Some(monitor))
    };
    if !expected.all(|id| firsts.contains_key(&**id)) || firsts.values().any(is_monitor) {
        return None;
    }
    let is_visitor = |pid: u32| {
        let line = std::iter::successors(Some(pid), |pid| Some(all[pid].1.parent).filter(|it| all.contains_key(it)));
        let top = line.take(all.len()).last().unwrap_or(pid);
        firsts.get(all[&top].0).is_some_and(|&(_, first)| first != top)
    };
    let counted = all.iter().filter(|(pid, (container, _))| {
        target.proxies.iter().all(|id| id != container) && (target.host_pid || !is_visitor(**pid))
    });
    let role = |container| {
        if target.work.iter().any(|work| work.id == container) { ProcessRole::Work } else { ProcessRole::Sidecar }
    };
    let (mut processes, mut budget) = (Vec::new(), MAX_THREADS);
    for (&pid, (container, stat)) in counted {
        budget = budget.checked_sub(stat.threads.try_into().ok()?)?;
        let threads = (stat.state != 'R' && stat.threads > 1).then(|| root.threads(pid, MAX_THREADS).ok()).flatten();
        let mut others = threads.into_iter().flatten().filter_map(|thread| root.thread_stat(pid, thread));
        let is_runnable = stat.state == 'R' || others.any(|it| it.state == 'R');
        // A rank that was forked has its launcher's name.
        let is_a_launcher =
            LAUNCHERS.contains(&&*stat.name) && all.get(&stat.parent).is_none_or(|(_, it)| it.name != stat.name);
        processes.push(Process { pid, role: role(*container), stat: stat.clone(), is_runnable, is_a_launcher });
    }
    processes.sort_unstable_by_key(|process| process.pid);
    Some(processes)
}

/// The counters of one pod at one moment.
pub(super) struct Reading {
    pub processes: Vec<Process>,
    traffic: Traffic,
    transport: Transport,
    /// The sum of all threads' context switches, where that was asked for.
    switches: Option<u64>,
    pub disk: Option<DiskUse>,
}

impl Reading {
    pub fn take(root: &mut Root, processes: Vec<Process>, reads_switches: bool, disk: Option<DiskUse>) -> Option<Self> {
        // A process whose first thread has exited shows no network.
        let (pid, traffic) =
            processes.iter().find_map(|it| Some((it.pid, parse_traffic(root.read(it.pid, "net/dev")?)?)))?;
        let mut transport = parse_transport(root.read(pid, "net/snmp")?)?;
        transport.packets = transport.packets.wrapping_add(root.read(pid, "net/snmp6").map_or(0, parse_udp6));
        let switches = reads_switches.then(|| switches(root, &processes)).flatten();
        Some(Self { processes, traffic, transport, switches, disk })
    }

    fn cpu(&self, role: ProcessRole) -> u64 {
        let of_role = self.processes.iter().filter(|process| process.role == role);
        of_role.map(|process| micros(process.stat.cpu)).fold(0, u64::saturating_add)
    }

    pub fn by_pid(&self, pid: u32) -> Option<&Process> {
        Some(&self.processes[self.processes.binary_search_by_key(&pid, |it| it.pid).ok()?])
    }

    pub fn find(&self, process: &Process) -> Option<&Stat> {
        Some(&self.by_pid(process.pid)?.stat).filter(|stat| stat.start == process.stat.start)
    }

    /// The process of the work that has used the most since `before`.
    pub fn busiest(&self, before: &Self) -> Option<&Process> {
        let work = self.processes.iter().filter(|process| process.role == ProcessRole::Work && !process.is_a_launcher);
        work.max_by_key(|process| Some(process.stat.cpu.saturating_sub(before.find(process)?.cpu)))
    }
}

fn switches(root: &mut Root, processes: &[Process]) -> Option<u64> {
    let (mut total, mut budget) = (0_u64, MAX_THREADS);
    for Process { pid, stat, .. } in processes.iter().filter(|process| !process.stat.zombie) {
        budget = budget.checked_sub(stat.threads.try_into().ok()?)?;
        let threads = if stat.threads > 1 { root.threads(*pid, MAX_THREADS).ok()? } else { vec![*pid] };
        for thread in threads {
            total = total.wrapping_add(parse_switches(root.read(pid, &format!("task/{thread}/status"))?)?);
        }
    }
    Some(total)
}

/// What was used over a run of samples.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seen {
    pub during: Duration,
    pub cpu: Duration,
    pub traffic: u64,
    /// None where it cannot be seen.
    pub disk: Option<u64>,
}

/// Holds successive readings against the floors.
#[derive(Default)]
pub(super) struct Meter {
    cpu: Cpu,
    levels: [u64; 4],
    /// From then on it is worth reading whether anything woke.
    pub has_had_traffic: bool,
    pub seen: Seen,
}

impl Meter {
    /// Also returns the bytes that went to disks, and over the network.
    pub fn measure(&mut self, target: &Target, before: &Reading, now: &Reading, within: Duration) -> (Life, [u64; 2]) {
        // A total falls where a process went without being waited for, and took its time with it.
        let cpu = |role| now.cpu(role).abs_diff(before.cpu(role));
        let has_talked = now.transport.packets != before.transport.packets;
        let traffic = now.traffic.all.abs_diff(before.traffic.all) / if has_talked { 1 } else { NOISE_DISCOUNT };
        let probes = target.probes.iter().map(|(_, period)| within.as_secs() / period.as_secs() + 1).sum();
        let of_probes = PROBE_BYTES * now.transport.accepted.saturating_sub(before.transport.accepted).min(probes);
        let refused = now.transport.refused.saturating_sub(before.transport.refused);
        let of_polling = REFUSAL_BYTES * refused.min(REFUSALS * (within.as_secs() + 1));
        let has_a_launcher = now.processes.iter().any(|it| it.is_a_launcher);
        let on_the_loopback = now.traffic.loopback.abs_diff(before.traffic.loopback);
        let of_rendezvous = on_the_loopback.min(u64::from(has_a_launcher) * RENDEZVOUS_BYTES * (within.as_secs() + 1));
        // Traffic that wakes nobody but a mesh proxy is that proxy's own.
        let has_slept = now.switches.is_some() && now.switches == before.switches;
        let (disk, cached) = now.disk.zip(before.disk).map_or((0, 0), |(now, before)| {
            // Only growth counts: the kernel writes back and reclaims an idle pod's pages too.
            let dirtied = now.dirty.saturating_sub(before.dirty);
            (now.transferred.abs_diff(before.transferred).max(dirtied), now.cached.saturating_sub(before.cached))
        });
        let uses = [
            (SIDECAR_CPU, cpu(ProcessRole::Sidecar)),
            (TRAFFIC, if has_slept { 0 } else { traffic.saturating_sub(of_probes + of_polling + of_rendezvous) }),
            (DISK, disk),
            (PAGE_CACHE, cached),
        ];
        let overflows =
            uses.iter().zip(&mut self.levels).map(|((floor, used), level)| floor.overflows(level, *used, within));
        let is_busy = overflows.fold(false, |any, overflows| any | overflows);
        self.has_had_traffic |= traffic > TRAFFIC.slack;

        self.seen = Seen {
            during: self.seen.during + within,
            cpu: self.seen.cpu.saturating_add(Duration::from_micros(cpu(ProcessRole::Work))),
            traffic: self.seen.traffic.saturating_add(traffic),
            disk: now.disk.map(|_| self.seen.disk.unwrap_or(0).saturating_add(disk.max(cached))),
        };
        // One that forks unseen children may be working.
        let forks = |it: &Process| before.find(it).is_some_and(|was| was.page_faults != it.stat.page_faults);
        let life = self.cpu.measure(before, now, within);
        (if is_busy || now.processes.iter().any(forks) { Life::Shown } else { life }, [disk.max(cached), traffic])
    }
}
