//! Puts a hang into words, short enough for an Event. It never reads a command line or an environment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use super::usage::{Process, ProcessRole, Seen};
use super::{HangReason, Target};
use crate::procfs::{Root, parse_peers};
use crate::text::{excerpt, inert};
use crate::time::format_duration;

const TREE_BYTES: usize = 320;
const MAX_DEPTH: usize = 6;
const MAX_LISTED: usize = 3;
/// Where a process waits is read for so many of them.
const MAX_CHANNELS: usize = 64;

pub fn describe(
    target: &Target,
    hang: HangReason,
    lasted: Duration,
    seen: Seen,
    root: &mut Root,
    all: &[Process],
) -> String {
    let names =
        target.work.iter().map(|work| format!("\"{}\" (container {})", inert(&work.name), inert(&work.instance)));
    let lack = match hang {
        HangReason::Idle => "Next to no CPU use, output or traffic".into(),
        HangReason::Silent => "No output".into(),
        HangReason::NoProgress => {
            format!("No line matching \"{}\"", excerpt(target.pattern.as_deref().unwrap_or_default(), 60))
        }
    };
    let lasted = format_duration(Duration::from_secs(lasted.as_secs()));
    let mut text = format!("{lack} for {lasted} from {}.", names.collect::<Vec<_>>().join(" and "));

    if let millis @ 1.. = seen.during.as_millis() {
        let (rate, hundredths) =
            (|bytes: u64| u128::from(bytes) * 1000 / millis, seen.cpu.as_millis() * 10_000 / millis);
        let (whole, part, traffic) = (hundredths / 100, hundredths % 100, rate(seen.traffic));
        let _ = write!(text, " Seen: {whole}.{part:02}% of a core, {traffic} B/s of traffic");
        let _ = match seen.disk {
            Some(bytes) => write!(text, ", {} B/s of disk I/O or new page cache.", rate(bytes)),
            None => write!(text, "; disks cannot be seen."),
        };
    }

    let work: Vec<_> = all.iter().filter(|process| process.role == ProcessRole::Work).collect();
    let _ = write!(text, " Processes: {}.", excerpt(&Tree::new(&work, root).describe(), TREE_BYTES));
    let mut list = |title: &str, items: BTreeSet<String>| {
        let more = items.len().checked_sub(MAX_LISTED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
        let shown: Vec<_> = items.into_iter().take(MAX_LISTED).chain(more).collect();
        if !shown.is_empty() {
            let _ = write!(text, " {title}: {}.", shown.join(", "));
        }
    };
    for (title, states) in [("Stopped", "Tt"), ("In D state", "D"), ("Zombies", "Z")] {
        let found = work.iter().filter(|it| states.contains(it.stat.state) && !it.stat.first_thread_exited);
        list(title, found.map(|it| format!("{}[{}]", excerpt(&it.stat.name, 16), it.pid)).collect());
    }
    let mut peers = BTreeSet::new();
    if let Some(process) = all.iter().find(|process| process.stat.state != 'Z') {
        for file in ["net/tcp", "net/tcp6"] {
            peers.extend(parse_peers(root.read(process.pid, file).unwrap_or_default()).map(|peer| peer.to_string()));
        }
    }
    list("Connected to", peers);
    text
}

/// As in `sh (S) > [python (S, 9 threads, in futex_wait), 4x sleep (S)]`.
struct Tree {
    /// By the parent's PID, or 0 for those at the top: each child's PID and label.
    children: BTreeMap<u32, Vec<(u32, String)>>,
}

impl Tree {
    /// `processes` are in the order of their PIDs.
    fn new(processes: &[&Process], root: &mut Root) -> Self {
        let mut children: BTreeMap<u32, Vec<_>> = BTreeMap::new();
        for (place, Process { pid, stat, .. }) in processes.iter().enumerate() {
            let mut label = format!("{} ({}", inert(&stat.name), stat.state);
            if stat.threads > 1 {
                let _ = write!(label, ", {} threads", stat.threads);
            }
            if let Some(channel) = (place < MAX_CHANNELS).then(|| root.wait_channel(*pid, *pid)).flatten() {
                let _ = write!(label, ", in {}", excerpt(&channel, 40));
            }
            let has_parent = processes.binary_search_by_key(&stat.parent, |it| it.pid).is_ok();
            children.entry(if has_parent { stat.parent } else { 0 }).or_default().push((*pid, label + ")"));
        }
        Self { children }
    }

    fn describe(&self) -> String {
        self.below(0, MAX_DEPTH).join(", ")
    }

    fn below(&self, parent: u32, depth: usize) -> Vec<String> {
        let mut alike: BTreeMap<String, usize> = BTreeMap::new();
        for (pid, label) in self.children.get(&parent).into_iter().flatten() {
            let whole = match &*depth.checked_sub(1).map(|depth| self.below(*pid, depth)).unwrap_or_default() {
                [] => label.clone(),
                [only] => format!("{label} > {only}"),
                several => format!("{label} > [{}]", several.join(", ")),
            };
            *alike.entry(whole).or_default() += 1;
        }
        alike.into_iter().map(|(whole, count)| if count > 1 { format!("{count}x {whole}") } else { whole }).collect()
    }
}
