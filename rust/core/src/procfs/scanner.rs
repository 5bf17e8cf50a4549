//! Maps containers to their processes, and remembers what cannot have changed.
//!
//! The kernel gives each new process a new `/proc/PID` inode, so one pass over the directory tells
//! which PIDs are still the same processes, without opening anything. If nothing has forked since the
//! last pass, even that is left out.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use rustix::time::{ClockId, clock_gettime};

use super::{Membership, Root, Stat, parse_traffic};

/// A runtime forks on the host and then moves the child into its container, so the cgroup of a
/// process younger than this is not final.
const SETTLING_SECONDS: u64 = 5;

/// A live process of a container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub stat: Stat,
    /// Started by the runtime and not by the container: its first process, a hook, a probe or an exec.
    pub started_by_runtime: bool,
}

/// A container's ID, and the PID of one of its processes.
pub type Member<'m> = (&'m str, u32);

struct Known {
    pid: u32,
    inode: u64,
    membership: Option<Box<Membership>>,
    /// Of the container's ID, so that a look-up passes over the others without following a pointer.
    fingerprint: u64,
    /// When `membership` was read, in seconds after boot. None once it is known to be final.
    provisional: Option<u64>,
}

pub struct Scanner {
    pub root: Root,
    /// In PID order.
    known: Vec<Known>,
    /// The allocation of the pass before last, to fill again.
    spare: Vec<Known>,
    /// The kernel's count of forks before the last listing.
    forks: Option<u64>,
}

impl Scanner {
    pub fn new(root: Root) -> Self {
        Self { root, known: Vec::new(), spare: Vec::new(), forks: None }
    }

    fn refresh(&mut self) -> io::Result<()> {
        let now = clock_gettime(ClockId::Boottime).tv_sec.cast_unsigned();
        let Self { root, known, spare, forks } = self;
        let forks_now = root.forks();
        // With no fork there is no new process. One that has gone is noticed when its stat is read.
        if forks_now.is_some() && forks_now == *forks && known.iter().all(|it| it.provisional.is_none()) {
            return Ok(());
        }
        let listed = root.list()?;
        *forks = forks_now;
        std::mem::swap(known, spare);
        let mut before = spare.drain(..).peekable();
        for (pid, inode) in listed {
            while before.next_if(|gone| gone.pid < pid).is_some() {}
            // The kernel reports inode 1 when it could not make one.
            let same = before.next_if(|old| root.is_procfs && (old.pid, old.inode) == (pid, inode) && inode > 1);
            if let Some(old) = same.filter(|old| old.provisional.is_none_or(|read| !was_young(root, pid, read))) {
                known.push(Known { provisional: None, ..old });
            } else if let Some(membership) = root.membership(pid) {
                let (fingerprint, provisional) =
                    (membership.as_ref().map_or(0, fingerprint), membership.is_none().then_some(now));
                known.push(Known { pid, inode, membership: membership.map(Box::new), fingerprint, provisional });
            } else {
                // Gone, or unreadable for the moment: worth another listing.
                *forks = None;
            }
        }
        Ok(())
    }

    /// Every container, with its live PIDs in order.
    pub fn containers(&mut self) -> io::Result<BTreeMap<Membership, Vec<u32>>> {
        self.refresh()?;
        let mut containers: BTreeMap<&Membership, Vec<u32>> = BTreeMap::new();
        for Known { pid, membership, .. } in &self.known {
            if let Some(membership) = membership
                && self.root.stat(*pid).is_some_and(|stat| !stat.zombie)
            {
                containers.entry(membership).or_default().push(*pid);
            }
        }
        Ok(containers.into_iter().map(|(membership, pids)| (membership.clone(), pids)).collect())
    }

    /// By the pod's UID, its processes. Nothing unless `is_wanted`, or if the listing fails.
    pub fn by_pod(&mut self, is_wanted: bool) -> (&mut Root, HashMap<&str, Vec<Member<'_>>>) {
        let is_listed = is_wanted && self.refresh().is_ok();
        let mut pods: HashMap<&str, Vec<_>> = HashMap::default();
        for Known { pid, membership, .. } in self.known.iter().take_while(|_| is_listed) {
            if let Some(Membership { pod_uid: Some(uid), container_id }) = membership.as_deref() {
                pods.entry(uid).or_default().push((&**container_id, *pid));
            }
        }
        (&mut self.root, pods)
    }

    /// The CPU time that some processes of one container have used, and the bytes that their pod has moved.
    pub fn usage(&mut self, pids: &[u32]) -> (Duration, Option<u64>) {
        let cpu = pids.iter().filter_map(|&pid| self.root.stat(pid)).map(|stat| stat.cpu).sum();
        (cpu, pids.iter().find_map(|pid| parse_traffic(self.root.read(pid, "net/dev")?)))
    }

    /// The live processes of one container of one pod, oldest first.
    pub fn processes(&mut self, container: &Membership) -> io::Result<Vec<Process>> {
        self.refresh()?;
        let (Self { root, known, .. }, wanted) = (self, fingerprint(container));
        let in_pod = |pid| {
            let found = known.binary_search_by_key(&pid, |it| it.pid).ok().and_then(|at| known[at].membership.as_ref());
            found.is_some_and(|membership| membership.pod_uid == container.pod_uid)
        };
        let inside = known.iter().filter(|it| it.fingerprint == wanted && it.membership.as_deref() == Some(container));
        let live = inside.filter_map(|it| Some((it.pid, root.stat(it.pid).filter(|stat| !stat.zombie)?)));
        let mut processes: Vec<_> =
            live.map(|(pid, stat)| Process { pid, started_by_runtime: !in_pod(stat.parent), stat }).collect();
        processes.sort_unstable_by_key(|process| (process.stat.start, !process.started_by_runtime, process.pid));
        Ok(processes)
    }
}

fn fingerprint(membership: &Membership) -> u64 {
    FixedState::default().hash_one(&membership.container_id)
}

fn was_young(root: &mut Root, pid: u32, at: u64) -> bool {
    let ticks = rustix::param::clock_ticks_per_second();
    root.stat(pid).is_none_or(|stat| stat.start / ticks + SETTLING_SECONDS > at)
}
