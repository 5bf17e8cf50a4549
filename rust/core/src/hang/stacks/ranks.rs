//! Tells a pod's ranks from what launches them and what works for them. No environment or command line is read.

use foldhash::HashMap;

use crate::hang::usage::Process;
use crate::workload::stacks::Frame;

/// Where a launcher waits: a part of a file's name, and of a function's.
const LAUNCHERS: [(&str, &str); 9] = [
    ("torch/distributed/elastic/agent/", "run"),
    ("torch/multiprocessing/spawn.py", "join"),
    ("deepspeed/launcher/", "main"),
    ("accelerate/commands/", "launcher"),
    ("stdlib/subprocess.py", "wait"),
    ("stdlib/subprocess.py", "communicate"),
    ("stdlib/multiprocessing/process.py", "join"),
    ("stdlib/multiprocessing/popen_fork.py", "wait"),
    ("stdlib/multiprocessing/util.py", "_exit_function"),
];
/// The same for the processes that a rank starts.
const HELPERS: [(&str, &str); 6] = [
    ("torch/utils/data/", "_worker_loop"),
    ("torch/_inductor/compile_worker/", ""),
    ("stdlib/multiprocessing/resource_tracker.py", "main"),
    ("stdlib/multiprocessing/pool.py", "worker"),
    ("stdlib/concurrent/futures/process.py", "_process_worker"),
    ("site-packages/wandb/sdk/service/", "serve"),
];

/// A Python process.
pub(super) struct Traced<'p> {
    pub process: &'p Process,
    /// None if they could not be read.
    pub frames: Option<Vec<Frame>>,
    /// By where it sleeps in the kernel.
    pub awaits_a_child: bool,
}

/// By its name, which spares a data loader's many workers being read.
pub(super) fn may_be_one(name: &str) -> bool {
    name != "pt_data_worker"
}

impl Traced<'_> {
    fn is_in(&self, places: &[(&str, &str)]) -> bool {
        let is_there =
            |it: &Frame| places.iter().any(|(file, name)| it.file.contains(file) && it.function.contains(name));
        self.frames.iter().flatten().any(is_there)
    }

    /// It was started as a program, and not by `multiprocessing`.
    fn is_a_program(&self) -> bool {
        self.frames.is_some() && !self.is_in(&[("stdlib/multiprocessing/process.py", "_bootstrap")])
    }
}

/// In the order in which they were started. `all` has every process of the work.
pub(super) fn among<'p>(mut traced: Vec<Traced<'p>>, all: &[Process]) -> Vec<Traced<'p>> {
    traced.retain(|it| !it.is_in(&HELPERS));
    let parents: HashMap<_, _> = all.iter().map(|it| (it.pid, it.stat.parent)).collect();
    let places: HashMap<_, _> = traced.iter().enumerate().map(|(place, it)| (it.process.pid, place)).collect();
    // A shell may stand between a launcher and its ranks.
    let mut children = HashMap::<_, Vec<_>>::default();
    for (place, it) in traced.iter().enumerate() {
        let ancestors = std::iter::successors(Some(it.process.stat.parent), |pid| parents.get(pid).copied());
        children.entry(ancestors.take(all.len()).find_map(|pid| places.get(&pid).copied())).or_default().push(place);
    }
    let (mut is_a_rank, mut candidates) = (vec![false; traced.len()], children.remove(&None).unwrap_or_default());
    while let Some(place) = candidates.pop() {
        let (it, own) = (&traced[place], children.remove(&Some(place)).unwrap_or_default());
        let programs: Vec<_> = own.iter().copied().filter(|child| traced[*child].is_a_program()).collect();
        if !own.is_empty() && (it.awaits_a_child || it.is_in(&LAUNCHERS)) {
            candidates.extend(own);
            continue;
        }
        // Lightning's first rank starts the others. Anything else that starts several programs is a launcher that polls.
        let is_a_peer =
            it.is_in(&[("lightning/", "")]) || programs.iter().any(|child| traced[*child].frames == it.frames);
        is_a_rank[place] = is_a_peer || programs.len() < 2;
        candidates.extend(programs.into_iter().filter(|_| is_a_peer || !is_a_rank[place]));
    }
    traced.into_iter().zip(is_a_rank).filter(|(_, is_one)| *is_one).map(|(it, _)| it).collect()
}
