//! Maps containers to their processes, and remembers what cannot have changed.
//!
//! The kernel gives each new process a new `/proc/PID` inode, so one pass over the directory tells
//! which PIDs are still the same processes, without opening anything. Between two look-ups that are close
//! together, even that is left out: only the PIDs handed out meanwhile can be new. The first pass takes what it can
//! from the cgroups' own lists.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use rustix::time::{ClockId, clock_gettime};

use super::{ContainerRef, Root, Stat, cgroup_tree, parse_traffic};

/// A runtime forks on the host and then moves the child into its container, so the cgroup of a
/// process younger than this is not final.
const SETTLING_SECONDS: u64 = 5;
/// How long a listing is built on. This bounds the effect of PIDs that were handed out of turn, as by a restore.
const LISTING_SECONDS: u64 = 10;
/// Trying a PID costs about as much as listing this many.
const LISTED_FOR_EACH_TRIED: usize = 4;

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
    membership: Option<Arc<ContainerRef>>,
    /// Of the container's ID, so that a look-up passes over the others without following a pointer.
    fingerprint: u64,
    /// When `membership` was read, in seconds after boot. None once it is known to be final.
    provisional: Option<u64>,
    /// It was read in the look that is under way.
    is_fresh: bool,
}

pub struct Scanner {
    pub root: Root,
    /// In PID order.
    known: Vec<Known>,
    /// None if the next look-up has to list.
    mark: Option<Watermark>,
    /// In seconds after boot.
    listed_at: u64,
    shares_our_pids: bool,
    /// Where the host's are mounted, until the first listing.
    cgroups: Option<PathBuf>,
}

/// How far the kernel had got, before a look.
#[derive(Clone, Copy)]
struct Watermark {
    forks: u64,
    last_pid: u32,
}

impl Watermark {
    /// None if they cannot account for every fork: the numbers have wrapped, or one was slow to show.
    fn pids_since(self, before: Self) -> Option<RangeInclusive<u32>> {
        let handed_out = self.last_pid.checked_sub(before.last_pid)?;
        (self.forks.checked_sub(before.forks)? <= handed_out.into()).then(|| before.last_pid + 1..=self.last_pid)
    }
}

impl Known {
    /// None for one that is gone, or unreadable for the moment.
    fn read(root: &mut Root, pid: u32, inode: u64, now: u64) -> Option<Self> {
        Some(Self::new(pid, inode, root.membership(pid)?.map(Arc::new), now))
    }

    fn new(pid: u32, inode: u64, membership: Option<Arc<ContainerRef>>, now: u64) -> Self {
        let (fingerprint, provisional) =
            (membership.as_deref().map_or(0, fingerprint), membership.is_none().then_some(now));
        Self { pid, inode, membership, fingerprint, provisional, is_fresh: true }
    }
}

impl Scanner {
    pub fn new(root: Root, cgroups: Option<PathBuf>) -> Self {
        let shares_our_pids = root.shares_our_pids();
        let cgroups = cgroups.filter(|_| shares_our_pids && root.is_procfs);
        Self { shares_our_pids, cgroups, root, known: Vec::new(), mark: None, listed_at: 0 }
    }

    /// A process that has gone may stay known. That is noticed when its stat is read.
    fn refresh(&mut self) -> io::Result<()> {
        let now = clock_gettime(ClockId::Boottime).tv_sec.cast_unsigned();
        let forks = self.root.forks();
        let mark = forks.and_then(|forks| Some(Watermark { forks, last_pid: self.root.last_pid()? }));
        let new = mark.zip(self.mark.take()).and_then(|(mark, before)| match mark.pids_since(before) {
            _ if mark.forks == before.forks => Some((before, mark.last_pid + 1..=mark.last_pid)),
            Some(pids) if self.shares_our_pids && now < self.listed_at + LISTING_SECONDS => Some((mark, pids)),
            _ => None,
        });
        let is_few = |pids: &RangeInclusive<u32>| pids.size_hint().0 <= 16 + self.known.len() / LISTED_FOR_EACH_TRIED;
        self.mark = match new.filter(|(_, pids)| is_few(pids)) {
            Some((mark, pids)) => self.try_pids(pids, now).then_some(mark),
            None => self.list(now)?.then_some(mark).flatten(),
        };
        self.settle(now);
        Ok(())
    }

    /// False if a process could not be read.
    fn list(&mut self, now: u64) -> io::Result<bool> {
        let Self { root, known, cgroups, .. } = self;
        let listed = root.list()?;
        // After the listing, so that a PID which is used again in between has another inode in the next.
        let mut members = cgroups.take().as_deref().map(cgroup_tree::members).unwrap_or_default();
        let (count, mut before) = (listed.len(), std::mem::take(known).into_iter().peekable());
        known.reserve_exact(count);
        known.extend(listed.into_iter().filter_map(|(pid, inode)| {
            while before.next_if(|gone| gone.pid < pid).is_some() {}
            // The kernel reports inode 1 when it could not make one.
            let same = before.next_if(|old| root.is_procfs && (old.pid, old.inode) == (pid, inode) && inode > 1);
            same.or_else(|| Some(Known::new(pid, inode, Some(members.remove(&pid)?), now)))
                .or_else(|| Known::read(root, pid, inode, now))
        }));
        self.listed_at = now;
        Ok(known.len() == count)
    }

    /// The same.
    fn try_pids(&mut self, pids: RangeInclusive<u32>, now: u64) -> bool {
        let (Self { root, known, .. }, mut is_complete) = (self, true);
        let places =
            known.partition_point(|it| it.pid < *pids.start())..known.partition_point(|it| it.pid <= *pids.end());
        let found = pids.filter_map(|pid| {
            let inode = root.inode(pid)?;
            let found = match root.stat(pid) {
                Some(stat) if stat.is_thread => return None,
                stat => stat.and_then(|_| Known::read(root, pid, inode, now)),
            };
            is_complete &= found.is_some();
            found
        });
        known.splice(places, found.collect::<Vec<_>>());
        is_complete
    }

    /// Reads those again that may have been moved into a container since an earlier look.
    fn settle(&mut self, now: u64) {
        let Self { root, known, mark, .. } = self;
        known.retain_mut(|it| {
            let is_fresh = std::mem::take(&mut it.is_fresh);
            let Some(read) = it.provisional.filter(|_| !is_fresh) else { return true };
            if !was_young(root, it.pid, read) {
                it.provisional = None;
            } else if let Some(again) = Known::read(root, it.pid, it.inode, now) {
                *it = Known { is_fresh: false, ..again };
            } else {
                // Unless it has gone, it is worth another listing.
                *mark = mark.filter(|_| root.inode(it.pid).is_none());
                return false;
            }
            true
        });
    }

    /// Every container, with its live PIDs in order.
    pub fn containers(&mut self) -> io::Result<BTreeMap<ContainerRef, Vec<u32>>> {
        self.refresh()?;
        let mut containers: BTreeMap<&ContainerRef, Vec<u32>> = BTreeMap::new();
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
            if let Some(ContainerRef { pod_uid: Some(uid), container_id }) = membership.as_deref() {
                pods.entry(uid).or_default().push((&**container_id, *pid));
            }
        }
        (&mut self.root, pods)
    }

    /// The CPU time that some processes of one container have used, and the bytes that their pod has moved.
    pub fn usage(&mut self, pids: &[u32]) -> (Duration, Option<u64>) {
        let cpu = pids.iter().filter_map(|&pid| self.root.stat(pid)).map(|stat| stat.cpu).sum();
        (cpu, pids.iter().find_map(|pid| Some(parse_traffic(self.root.read(pid, "net/dev")?)?.all)))
    }

    /// The live processes of one container of one pod, oldest first.
    pub fn processes(&mut self, container: &ContainerRef) -> io::Result<Vec<Process>> {
        self.refresh()?;
        let (Self { root, known, .. }, wanted) = (self, fingerprint(container));
        let in_pod = |pid| {
            let found =
                known.binary_search_by_key(&pid, |it| it.pid).ok().and_then(|index| known[index].membership.as_ref());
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

fn fingerprint(membership: &ContainerRef) -> u64 {
    crate::fingerprint(&membership.container_id)
}

fn was_young(root: &mut Root, pid: u32, at: u64) -> bool {
    let ticks = rustix::param::clock_ticks_per_second();
    root.stat(pid).is_none_or(|stat| stat.start / ticks + SETTLING_SECONDS > at)
}
