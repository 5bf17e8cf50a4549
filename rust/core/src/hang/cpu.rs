//! Whether any one process of the work has used a CPU, or has waited for one. Many that are blocked are still idle.

use std::time::Duration;

use foldhash::HashMap;

use super::usage::{Floor, Life, Process, ProcessRole, Reading};

/// Of one process, in microseconds. A shell that polls each second takes up to 0.2% of a core, a blocked JVM as much,
/// and a blocked rank of `torchrun` 0.3%.
pub(super) const WORK_CPU: Floor = Floor { a_second: 5_000, slack: 30_000 };
/// `torchrun` itself polls each rank ten times a second, which takes 0.5% of a core for 64 of them.
const LAUNCHER_CPU: Floor = Floor { a_second: 30_000, slack: 60_000 };
/// A thread that only wakes to poll is often found runnable once on a busy node, and seldom so many times running.
const STARVED_AFTER: u8 = 3;

#[derive(Default)]
pub(super) struct Cpu {
    /// By PID and start: how full its bucket is, and in how many samples running it has had a runnable thread.
    processes: HashMap<(u32, u64), (u64, u8)>,
    /// One bucket for all that have come or gone.
    turnover: u64,
}

pub(super) fn micros(span: Duration) -> u64 {
    span.as_micros().try_into().unwrap_or(u64::MAX)
}

impl Cpu {
    pub fn measure(&mut self, before: &Reading, now: &Reading, within: Duration) -> Life {
        // A child's time goes to its parent when that waits for it, and most of it has been counted by then.
        let (mut inherited, mut turnover) = (HashMap::<u32, u64>::default(), 0_u64);
        for gone in before.processes.iter().filter(|it| it.role == ProcessRole::Work && now.find(it).is_none()) {
            let ancestors = std::iter::successors(Some(gone), |it| before.by_pid(it.stat.parent));
            match ancestors.take(before.processes.len()).find(|it| now.find(it).is_some()) {
                Some(heir) => *inherited.entry(heir.pid).or_default() += micros(gone.stat.cpu),
                None => turnover = turnover.saturating_add(micros(gone.stat.cpu)),
            }
        }
        let (mut life, known) = (Life::None, std::mem::take(&mut self.processes));
        for process @ Process { pid, role, stat, is_runnable, is_a_launcher } in &now.processes {
            let (mut level, streak) = known.get(&(*pid, stat.start)).copied().unwrap_or_default();
            let streak = if *is_runnable { streak.saturating_add(1) } else { 0 };
            let counted =
                before.find(process).map(|was| micros(was.cpu).saturating_add(*inherited.get(pid).unwrap_or(&0)));
            // It is less where a child went without being waited for, and took its time with it.
            let used = micros(stat.cpu).abs_diff(counted.unwrap_or(0)) * u64::from(*role == ProcessRole::Work);
            turnover = turnover.saturating_add(if counted.is_some() { 0 } else { used });
            let floor = if *is_a_launcher { LAUNCHER_CPU } else { WORK_CPU };
            life = life.max(match streak {
                _ if counted.is_some() && floor.overflows(&mut level, used, within) => Life::Shown,
                STARVED_AFTER.. => Life::Shown,
                2.. => Life::InDoubt,
                _ => Life::None,
            });
            self.processes.insert((*pid, stat.start), (level, streak));
        }
        if WORK_CPU.overflows(&mut self.turnover, turnover, within) { Life::Shown } else { life }
    }
}
