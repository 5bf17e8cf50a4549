//! For how long one pod has been quiet, and what has been said of that.

use std::sync::Arc;
use std::time::Duration;

use super::cgroups::Cgroups;
use super::cpu::{WORK_CPU, micros};
use super::logs::{Lines, Log, Output};
use super::target::Work;
use super::usage::{self, Life, Meter, Process, Reading, Seen};
use super::writing::Writing;
use super::{HangReason, Options, Roots, Snapshot, Statement, Target, evidence};
use crate::policy::Grace;
use crate::procfs::{Member, Root};
use crate::workload::stacks::Details;

/// A sample that is later than this, beyond a whole period, means that the node or the agent stood still.
const STALL: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// A write that does not show on the pod is made again, ever more rarely.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);
/// The processes' own counters move in steps of this, so they have nothing to add while the whole pod has used less.
const TICK: Duration = Duration::from_millis(10);
/// But a thread that is starved of all CPU shows only there. So they are read in one of every so many samples, and in
/// each of the last ones before a time-out.
const MOST_SKIPPED: u8 = 9;
const LAST_SAMPLES: u32 = 4;

/// How long something has been missing.
#[derive(Clone, Copy, Default)]
struct Silence {
    lasted: Duration,
    /// It has been broken, so a statement from before this agent began no longer stands.
    was_broken: bool,
}

impl Silence {
    const BROKEN: Self = Self { lasted: Duration::ZERO, was_broken: true };

    fn left_of(self, timeout: Grace) -> Option<Duration> {
        timeout.map(|timeout| timeout.saturating_sub(self.lasted))
    }
}

pub struct Tracker {
    work: Vec<Work>,
    pattern: Option<Arc<str>>,
    /// None if the pattern cannot be used.
    logs: Option<Vec<Log>>,
    /// The sidecars', which come and go without the work's silence being broken.
    shipped: Vec<Log>,
    lines: Option<Lines>,
    cgroups: Option<Cgroups>,

    pub due: Duration,
    sampled: Duration,
    /// The time since the sample before, if it counts.
    step: Duration,
    idle: Silence,
    silent: Silence,
    /// The present sample has shown life already.
    is_alive: bool,
    before: Option<Reading>,
    /// The pod's CPU time when its processes were last read, and in how many samples since they have not been.
    read_at: Option<(Duration, u8)>,
    meter: Meter,
    writing: Writing,
    /// The process that last showed life, which is likely to again.
    busiest: Option<Process>,

    /// None for not hung.
    said: Option<HangReason>,
    said_at: Duration,
    retry_after: Duration,
    stacks_read_at: Duration,
}

impl Tracker {
    pub fn new(target: &Target, roots: &Roots, now: Duration) -> Self {
        let lines = Lines::new(target.pattern.as_deref(), target.probes.iter().map(|(path, _)| &**path));
        let follow = |lines: Lines| {
            target.work.iter().map(|work| Log::follow(roots.pod_logs.join(&work.log), lines.clone())).collect()
        };
        Self {
            work: target.work.clone(),
            pattern: target.pattern.clone(),
            logs: lines.clone().map(follow),
            shipped: Vec::new(),
            lines,
            cgroups: None,
            due: now,
            sampled: now,
            step: Duration::ZERO,
            idle: Silence::default(),
            silent: Silence::default(),
            is_alive: false,
            before: None,
            read_at: None,
            meter: Meter::default(),
            writing: Writing::default(),
            busiest: None,
            said: None,
            said_at: now,
            retry_after: Duration::ZERO,
            stacks_read_at: now,
        }
    }

    pub fn follows(&self, target: &Target) -> bool {
        self.work == target.work && self.pattern == target.pattern
    }

    /// The cheap part of a sample. True if all the pod's processes have to be read too.
    pub fn sample_cheaply(&mut self, target: &Target, root: &mut Root, roots: &Roots, now: Duration) -> bool {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.sampled, now));
        self.step = if now > self.due + target.period + STALL { Duration::ZERO } else { elapsed };
        let logs = self.logs.as_mut().filter(|logs| !logs.is_empty());
        let output = logs.and_then(|logs| logs.iter_mut().map(Log::read).max()).unwrap_or(Output::Progress);
        let output = output.max(self.read_shipped(target, roots));
        if output == Output::Progress {
            (self.silent, self.writing) = (Silence::BROKEN, Writing::default());
        } else {
            self.silent.lasted += self.step;
        }

        self.is_alive = output != Output::None || target.idle_timeout.is_none() || self.busiest_is_busy(root);
        if self.is_alive {
            self.idle = Silence::BROKEN;
        }
        let needs_a_look = !self.is_alive || self.is_gathering_evidence(target);
        if !needs_a_look {
            self.before = None;
        }
        needs_a_look
    }

    fn read_shipped(&mut self, target: &Target, roots: &Roots) -> Output {
        let paths: Vec<_> = target.shippers.iter().map(|it| roots.pod_logs.join(it)).collect();
        self.shipped.retain(|log| paths.contains(&log.path));
        for path in paths {
            if self.shipped.iter().all(|log| log.path != path) {
                self.shipped.extend(self.lines.clone().map(|lines| Log::follow(path, lines)));
            }
        }
        self.shipped.iter_mut().map(Log::read).max().unwrap_or_default()
    }

    fn is_gathering_evidence(&self, target: &Target) -> bool {
        target.output_timeout.is_some_and(|timeout| self.silent.lasted >= timeout / 2)
    }

    fn busiest_is_busy(&mut self, root: &mut Root) -> bool {
        self.busiest = self.busiest.take().and_then(|was| {
            let stat = root.stat(was.pid).filter(|stat| stat.start == was.stat.start)?;
            let used = micros(stat.cpu.saturating_sub(was.stat.cpu));
            WORK_CPU.overflows(&mut 0, used, self.step).then_some(Process { stat, ..was })
        });
        self.busiest.is_some()
    }

    /// The rest of a sample. Returns the pod's processes, unless they are in doubt.
    pub fn look(
        &mut self,
        target: &Target,
        root: &mut Root,
        members: &[Member],
        roots: &Roots,
    ) -> Option<Vec<Process>> {
        let cgroups = self.cgroups.get_or_insert_with(|| Cgroups::find(&roots.cgroups, &target.pod.uid));
        let (cpu_time, disk) = (cgroups.cpu_time(), cgroups.disk_use());
        let processes = self.unchanged(target, cpu_time).or_else(|| {
            self.read_at = cpu_time.map(|it| (it, 0));
            usage::processes(target, root, members)
        });
        let reads_switches = self.meter.has_had_traffic || !target.proxies.is_empty();
        let reading = processes.and_then(|processes| Reading::take(root, processes, reads_switches, disk));
        match (self.before.take(), &reading) {
            (_, None) => (self.idle, self.silent) = (Silence::BROKEN, Silence::BROKEN),
            (None, Some(_)) => self.meter.seen = Seen::default(),
            (Some(before), Some(now)) => {
                let (life, moved) = self.meter.measure(target, &before, now, self.step);
                target.output_timeout.inspect(|timeout| self.writing.note(moved, self.step, *timeout));
                match life {
                    Life::Shown => {
                        (self.idle, self.busiest) = (Silence::BROKEN, now.busiest(&before).cloned());
                        if !self.is_gathering_evidence(target) {
                            self.meter.seen = Seen::default();
                        }
                    }
                    Life::None if !self.is_alive => self.idle.lasted += self.step,
                    Life::None | Life::InDoubt => {}
                }
            }
        }
        self.before = reading;
        self.before.as_ref().filter(|_| self.hang(target).is_some()).map(|reading| reading.processes.clone())
    }

    /// The processes as they were last read, if reading them again can wait.
    fn unchanged(&mut self, target: &Target, cpu_time: Option<Duration>) -> Option<Vec<Process>> {
        let left = [self.idle.left_of(target.idle_timeout), self.silent.left_of(target.output_timeout)];
        let is_stated = self.said.is_some() && self.said == self.hang(target) && target.confirm_every.is_none();
        let is_far_off = left.into_iter().flatten().all(|left| left > LAST_SAMPLES * target.period);
        let (processes, (then, skipped)) = (&self.before.as_ref()?.processes, self.read_at.as_mut()?);
        let has_rested = cpu_time?.checked_sub(*then)? < TICK && processes.iter().all(|it| !it.is_runnable);
        (has_rested && (is_stated || is_far_off) && *skipped < MOST_SKIPPED).then(|| {
            *skipped += 1;
            processes.clone()
        })
    }

    fn hang(&self, target: &Target) -> Option<HangReason> {
        let silent = if target.pattern.is_some() { HangReason::NoProgress } else { HangReason::Silent };
        let silences = [
            (HangReason::Idle, self.idle.left_of(target.idle_timeout)),
            (silent, self.silent.left_of(target.output_timeout).filter(|_| !self.writing.puts_it_off())),
        ];
        let over = silences.into_iter().filter(|(_, left)| *left == Some(Duration::ZERO)).map(|(hang, _)| hang);
        over.min_by_key(|hang| Some(*hang) != self.said)
    }

    /// Ends a sample: sets the next, and says what has to be written.
    pub fn conclude(
        &mut self,
        target: &Target,
        options: Options,
        root: &mut Root,
        processes: Option<&[Process]>,
        now: Duration,
    ) -> Option<Statement> {
        let left = [self.idle.left_of(target.idle_timeout), self.silent.left_of(target.output_timeout)];
        let until_a_timeout = left.into_iter().flatten().filter(|left| !left.is_zero()).min();
        self.due = now + until_a_timeout.map_or(target.period, |left| left.clamp(SHORTEST_PAUSE, target.period));

        let (hang, stated) = (self.hang(target), target.stated.as_ref());
        let is_shown = match hang {
            Some(hang) => stated.is_some_and(|(reason, is_about_it)| reason == hang.name() && *is_about_it),
            None => stated.is_none_or(|(reason, is_about_it)| *is_about_it && self.may_still_stand(reason)),
        };
        if hang != self.said {
            self.retry_after = FIRST_RETRY;
        } else if is_shown {
            let is_due = hang.is_some() && target.confirm_every.is_some_and(|period| now >= self.said_at + period);
            self.said_at = if is_due { now } else { self.said_at };
            return is_due.then_some(Statement::StillHung);
        } else if now >= self.said_at + self.retry_after {
            self.retry_after = (2 * self.retry_after).clamp(FIRST_RETRY, SLOWEST_RETRY);
        } else {
            return None;
        }
        (self.said, self.said_at) = (hang, now);
        Some(hang.map_or(Statement::NotHung, |reason| {
            let lasted = if reason == HangReason::Idle { self.idle.lasted } else { self.silent.lasted };
            let evidence =
                evidence::describe(target, reason, lasted, self.meter.seen, root, processes.unwrap_or_default());
            let containers = target.work.iter().map(|it| it.instance.clone()).collect();
            let details = Details::new(containers, lasted.as_secs(), options.dry_run);
            self.stacks_read_at = now;
            let readable = processes.filter(|_| options.reads_stacks && target.allows_stacks);
            Statement::Hung { reason, evidence, snapshot: Snapshot::new(details, readable.unwrap_or_default()) }
        }))
    }

    /// Twice in a time-out, so that when the last rank of a gang is stated hung, every stack is of that hang.
    pub fn stacks_due(
        &mut self,
        target: &Target,
        options: Options,
        processes: Option<Vec<Process>>,
        now: Duration,
    ) -> Option<Snapshot> {
        let (processes, details) = processes.filter(|_| options.reads_stacks).zip(target.details.as_ref())?;
        let period = (target.idle_timeout.into_iter().chain(target.output_timeout).min()? / 2).max(FIRST_RETRY);
        (now >= self.stacks_read_at + period).then(|| {
            self.stacks_read_at = now;
            Snapshot::new(details.clone(), if target.allows_stacks { &processes } else { &[] })
        })
    }

    /// An earlier agent's statement is left alone, and unconfirmed, until this one knows better.
    fn may_still_stand(&self, reason: &str) -> bool {
        if reason == HangReason::Idle.name() {
            !self.idle.was_broken
        } else {
            !self.silent.was_broken && !self.writing.puts_it_off()
        }
    }
}
