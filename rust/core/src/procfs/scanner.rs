//! Maps containers to their processes, and remembers what cannot have changed.
//!
//! The kernel gives each new process a new `/proc/PID` inode, so one pass over the directory tells
//! which PIDs are still the same processes, without opening anything.

use std::collections::BTreeMap;
use std::io;

use foldhash::HashMap;
use rustix::time::{ClockId, clock_gettime};

use super::{Membership, Root, Stat};

/// A runtime forks on the host and then moves the child into its container, so the cgroup of a
/// process younger than this is not final.
const SETTLING_SECONDS: u64 = 5;

/// A live process of a container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub pid: u32,
    pub stat: Stat,
    /// Started by the runtime and not by the container: its first process, a hook, a probe or an exec.
    pub entered: bool,
}

struct Known {
    inode: u64,
    membership: Option<Membership>,
    /// When `membership` was read, in seconds after boot. None once it is known to be final.
    provisional: Option<u64>,
    pass: u64,
}

pub struct Scanner {
    pub root: Root,
    known: HashMap<u32, Known>,
    pass: u64,
}

impl Scanner {
    pub fn new(root: Root) -> Self {
        Self { root, known: HashMap::default(), pass: 0 }
    }

    fn refresh(&mut self) -> io::Result<()> {
        let now = clock_gettime(ClockId::Boottime).tv_sec.cast_unsigned();
        let Self { root, known, pass } = self;
        *pass += 1;
        for (pid, inode) in root.list()? {
            // The kernel reports inode 1 when it could not make one.
            if let Some(entry) = known.get_mut(&pid).filter(|entry| root.is_procfs && entry.inode == inode && inode > 1)
            {
                entry.provisional = entry.provisional.filter(|&read| was_young(root, pid, read));
                entry.pass = *pass;
                if entry.provisional.is_none() {
                    continue;
                }
            }
            let entry = match root.read(pid, "cgroup").map(super::parse_cgroup) {
                Some(membership) => {
                    Known { inode, provisional: membership.is_none().then_some(now), membership, pass: *pass }
                }
                // Gone, or unreadable for the moment: there is nothing to remember.
                None => continue,
            };
            known.insert(pid, entry);
        }
        known.retain(|_, entry| entry.pass == *pass);
        Ok(())
    }

    /// Every container, with its live PIDs in order.
    pub fn containers(&mut self) -> io::Result<BTreeMap<Membership, Vec<u32>>> {
        self.refresh()?;
        let mut containers: BTreeMap<&Membership, Vec<u32>> = BTreeMap::new();
        for (&pid, entry) in &self.known {
            if let Some(membership) = &entry.membership
                && self.root.stat(pid).is_some_and(|stat| !stat.zombie)
            {
                containers.entry(membership).or_default().push(pid);
            }
        }
        for pids in containers.values_mut() {
            pids.sort_unstable();
        }
        Ok(containers.into_iter().map(|(membership, pids)| (membership.clone(), pids)).collect())
    }

    /// The live processes of one container of one pod, oldest first.
    pub fn members(&mut self, container: &Membership) -> io::Result<Vec<Member>> {
        self.refresh()?;
        let Self { root, known, .. } = self;
        let in_pod = |pid| {
            let membership = known.get(&pid).and_then(|entry| entry.membership.as_ref());
            membership.is_some_and(|membership| membership.pod_uid == container.pod_uid)
        };
        let pids = known.iter().filter(|(_, entry)| entry.membership.as_ref() == Some(container));
        let live = pids.filter_map(|(&pid, _)| Some((pid, root.stat(pid).filter(|stat| !stat.zombie)?)));
        let mut members: Vec<_> = live.map(|(pid, stat)| Member { pid, entered: !in_pod(stat.parent), stat }).collect();
        members.sort_unstable_by_key(|member| (member.stat.start, !member.entered, member.pid));
        Ok(members)
    }
}

fn was_young(root: &mut Root, pid: u32, at: u64) -> bool {
    let ticks = rustix::param::clock_ticks_per_second();
    root.stat(pid).is_none_or(|stat| stat.start / ticks + SETTLING_SECONDS > at)
}
