//! Reads where a hung pod's processes are, without stopping or signalling any.

mod python;
mod ranks;
mod tracer;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use python::python_stack;

use super::usage::{Process, ProcessRole};
use crate::procfs::Root;
use crate::text::excerpt;
use crate::workload::stacks::{Details, Frame, Stack, Threads};
use ranks::Traced;
use tracer::Tracer;

/// Of one pod.
const MAX_TIME: Duration = Duration::from_secs(20);
const MAX_TRACED: usize = 128;
const MAX_THREADS: usize = 512;
const MAX_KINDS_OF_THREAD: usize = 12;

/// A statement's data, and the processes whose stacks are to join it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub details: Details,
    /// Oldest first, so each comes after its parent.
    processes: Vec<Process>,
}

impl Snapshot {
    pub(super) fn new(details: Details, all: &[Process]) -> Self {
        let mut processes: Vec<_> =
            all.iter().filter(|it| it.role == ProcessRole::Work && !it.stat.zombie).cloned().collect();
        processes.sort_by_key(|it| (it.stat.start, it.pid));
        Self { details, processes }
    }

    pub fn wants_stacks(&self) -> bool {
        !self.processes.is_empty()
    }
}

pub struct StackReader {
    root: Root,
    tracer: Option<Tracer>,
}

impl StackReader {
    /// With no `py_spy`, Python is read like any other program.
    pub fn new(proc: &Path, py_spy: Option<PathBuf>) -> io::Result<Self> {
        Ok(Self { root: Root::open(proc)?, tracer: py_spy.map(Tracer::new) })
    }

    /// The snapshot's data with the stacks of now, and why the first that could not be read could not.
    pub fn read(&mut self, Snapshot { details, processes }: &Snapshot) -> (Details, Option<String>) {
        let (deadline, mut failure, mut budget) = (Instant::now() + MAX_TIME, None, MAX_TRACED);
        let mut traced = Vec::new();
        for process in processes.iter().filter(|it| ranks::may_be_one(&it.stat.name)) {
            if !self.root.program(process.pid).is_some_and(|it| it.starts_with("python")) {
                continue;
            }
            budget = budget.saturating_sub(1);
            let frames = self.trace(process, deadline, budget > 0).map_err(|why| failure.get_or_insert(why)).ok();
            let awaits_a_child = self.root.wait_channel(process.pid, process.pid).is_some_and(|it| it == "do_wait");
            traced.push(Traced { process, frames, awaits_a_child });
        }
        let mut details = Details { stacks: Vec::new(), unread: 0, ..details.clone() };
        for (rank, Traced { process, frames, .. }) in (0..u16::MAX).zip(ranks::among(traced, processes)) {
            let Some(frames) = frames.map(python::telling) else {
                details.unread += 1;
                continue;
            };
            let stopped = matches!(process.stat.state, 'T' | 't');
            match details.stacks.iter_mut().find(|it| (&it.frames, it.stopped) == (&frames, stopped)) {
                Some(alike) => alike.ranks.push(rank),
                None => details.stacks.push(Stack { ranks: vec![rank], frames, stopped, threads: Vec::new() }),
            }
        }
        if details.stacks.is_empty() {
            (details.stacks, details.unread) = (self.threads(processes).into_iter().collect(), 0);
        }
        (details, failure)
    }

    fn trace(&mut self, process: &Process, deadline: Instant, is_allowed: bool) -> Result<Vec<Frame>, String> {
        let tracer = self.tracer.as_mut().ok_or("py-spy is not installed")?;
        let mut failure = String::from("the pod has too many processes, or they take too long");
        // A process that runs can change its stack under the reader.
        for _ in (0..2).take_while(|_| is_allowed && Instant::now() < deadline) {
            let mut is_the_same = || self.root.stat(process.pid).is_some_and(|it| it.start == process.stat.start);
            let dump = if is_the_same() { tracer.dump(process.pid, deadline) } else { Err("it has gone".into()) };
            match dump.and_then(|it| python_stack(&it).ok_or_else(|| "py-spy found no frame".into())) {
                Ok(frames) if is_the_same() => return Ok(frames),
                Ok(_) => {}
                Err(why) => failure = why,
            }
        }
        Err(failure)
    }

    /// The whole pod as one rank. The first thread of its oldest process that has no child speaks for it.
    fn threads(&mut self, processes: &[Process]) -> Option<Stack> {
        let is_a_leaf = |it: &&Process| processes.iter().all(|other| other.stat.parent != it.pid);
        let is_stopped = |it: &&Process| matches!(it.stat.state, 'T' | 't');
        let first = processes.iter().find(is_stopped).or_else(|| processes.iter().find(is_a_leaf))?;
        let (mut counts, mut budget) = (BTreeMap::<_, u32>::new(), MAX_THREADS);
        let mut foremost = None;
        for process in [first].into_iter().chain(processes.iter().filter(|it| it.pid != first.pid)) {
            for thread in self.root.threads(process.pid, budget).unwrap_or_default() {
                budget -= 1;
                let Some(stat) = self.root.thread_stat(process.pid, thread) else { continue };
                let wait = self.root.wait_channel(process.pid, thread).unwrap_or_default();
                let kind = [&process.stat.name, &stat.state.to_string(), &wait].map(|it| excerpt(it, 48).into_owned());
                foremost.get_or_insert_with(|| kind.clone());
                *counts.entry(kind).or_default() += 1;
            }
        }
        let mut kinds: Vec<_> = counts.into_iter().collect();
        kinds.sort_by_key(|(kind, count)| (Some(kind) != foremost.as_ref(), std::cmp::Reverse(*count)));
        let kinds = kinds.into_iter().take(MAX_KINDS_OF_THREAD);
        let threads = kinds.map(|([program, state, wait], count)| Threads { program, state, wait, count }).collect();
        foremost.map(|_| Stack { ranks: vec![0], frames: Vec::new(), threads, stopped: is_stopped(&first) })
    }
}
