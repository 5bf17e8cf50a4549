//! The points that have come in for one pod, and what follows from them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::answer::{GpuId, Point, Series};
use super::grid::Grid;
use super::promql::{SPIN_POWER, Signal};
use super::subject::Subject;
use super::survey::Present;
use super::{Gpus, Signals, Stretch};
use crate::text::excerpt;
use crate::time::Time;

const NAME_BYTES: usize = 80;

pub struct Evidence {
    pub subject: Subject,
    present: Present,
    /// When the known stretches were last seen to go on.
    known_until: Time,
    tracks: Vec<Track>,
    xids: BTreeMap<GpuId, Vec<Point>>,
}

/// One signal on one grid.
struct Track {
    signal: Signal,
    grid: Grid,
    /// It only dates what another has proven.
    is_far: bool,
    points: Vec<Point>,
}

/// A stretch that has yet to get its words.
struct Run {
    from: Time,
    /// Its grid does not reach back to its beginning.
    is_cut_off: bool,
}

impl Evidence {
    pub fn new(subject: Subject, present: Present, known_until: Time) -> Self {
        Self { subject, present, known_until, tracks: Vec::new(), xids: BTreeMap::new() }
    }

    /// Whether the present leaves it worth asking for.
    pub fn wants(&self, signal: Signal) -> bool {
        let (Subject { devices, has_own_network, .. }, present) = (&self.subject, &self.present);
        let has_own_gpus =
            !present.shares_a_gpu && !devices.other_gpus && present.gpus.len() >= devices.whole_gpus.max(1);
        match signal {
            Signal::Quiet => *has_own_network && !present.uses_a_gpu() && present.use_of_cpu_and_network().is_some(),
            Signal::Unused => has_own_gpus && !present.uses_a_gpu(),
            Signal::Spinning => has_own_gpus && present.marks_of_a_spin().is_some(),
            Signal::Xid => {
                present.xids().is_some_and(|xids| self.known_gpus().and_then(|it| it.known_xids) != Some(xids))
            }
            _ => false,
        }
    }

    /// Whether it takes a look at the pod's whole life, which is needed once.
    pub fn wants_the_past_of(&self, signal: Signal) -> bool {
        let lacks_its_peak = signal == Signal::Spinning && self.known_gpus().is_none_or(|it| it.peak.is_none());
        self.wants(signal)
            && (signal == Signal::Xid
                || lacks_its_peak
                || self.going_on(signal).is_none() && self.run(signal, false).is_some_and(|run| run.is_cut_off))
    }

    /// How far back to look, at full resolution.
    pub fn span(&self, signal: Signal, now: Time) -> Duration {
        let unseen = self.known(signal).map_or(Duration::MAX, |_| now.since(self.known_until));
        unseen.min(self.subject.timeout).min(now.since(self.subject.settled))
    }

    pub fn add(&mut self, series: Series, grid: Grid, is_far: bool) {
        let Some(signal) = series.labels.signal else { return };
        let place =
            self.tracks.iter().position(|it| (it.signal, it.grid.step, it.is_far) == (signal, grid.step, is_far));
        match place {
            _ if signal == Signal::Xid => self.xids.entry(series.labels.gpu()).or_default().extend(series.values),
            Some(place) => self.tracks[place].points.extend(series.values),
            None => self.tracks.push(Track { signal, grid, is_far, points: series.values }),
        }
    }

    fn known_gpus(&self) -> Option<&Gpus> {
        self.subject.known.gpus.as_deref()
    }

    fn known(&self, signal: Signal) -> Option<&Stretch> {
        let stretch = match signal {
            Signal::Quiet => &self.subject.known.quiet,
            Signal::Unused => &self.known_gpus()?.unused,
            Signal::Spinning => &self.known_gpus()?.spinning,
            _ => &None,
        };
        stretch.as_ref().filter(|it| it.proven_from >= self.subject.settled)
    }

    fn tracks(&self, signal: Signal) -> impl Iterator<Item = &Track> {
        self.tracks.iter().filter(move |it| it.signal == signal)
    }

    fn peak(&self) -> Option<f64> {
        let own = self.tracks(Signal::Power).flat_map(|track| {
            track.points.iter().filter(|it| it.at >= self.subject.started + track.grid.window).map(|it| it.value)
        });
        own.chain(self.known_gpus().and_then(|it| it.peak)).reduce(f64::max)
    }

    /// The first step of the track's last run.
    #[allow(clippy::cast_precision_loss)]
    fn first_step(&self, track: &Track) -> Option<Time> {
        let (Track { signal, grid, is_far, points }, settled) = (track, self.subject.settled);
        let all = if *signal == Signal::Quiet { self.subject.containers } else { self.present.gpus.len() };
        let first =
            grid.first_of_last_run(points.iter().filter(|it| it.value >= all as f64).map(|it| it.at), settled)?;
        if *signal != Signal::Spinning {
            return Some(first);
        }
        let (power, limit) = (self.tracks(Signal::Power).find(|it| it.is_far == *is_far)?, SPIN_POWER * self.peak()?);
        let last_high = power.points.iter().filter(|it| it.value >= limit).map(|it| it.at).max();
        let low = power.points.iter().map(|it| it.at).filter(|&at| Some(at) > last_high);
        Some(first.max(grid.first_of_last_run(low, settled)?))
    }

    fn run(&self, signal: Signal, is_far: bool) -> Option<Run> {
        let runs = self.tracks(signal).filter(|it| it.is_far == is_far).filter_map(|track| {
            let (first, grid) = (self.first_step(track)?, track.grid);
            let from = first - grid.window;
            Some(Run { from, is_cut_off: first <= grid.start && from >= self.subject.settled + grid.step })
        });
        runs.min_by_key(|run| run.from)
    }

    /// The known stretch, if no step since has broken it.
    fn going_on(&self, signal: Signal) -> Option<&Stretch> {
        let joins =
            |track: &Track| self.first_step(track).is_some_and(|first| first <= self.known_until + track.grid.step);
        self.known(signal).filter(|_| self.tracks(signal).filter(|it| !it.is_far).any(joins))
    }

    fn stretch(&self, signal: Signal) -> Option<Stretch> {
        let Run { from, is_cut_off } = self.run(signal, false).filter(|_| self.wants(signal))?;
        self.going_on(signal).cloned().or_else(|| {
            let far = self.run(signal, true).filter(|_| is_cut_off);
            let since = far.map_or(from, |far| far.from.min(from));
            Some(Stretch { proven_from: from, since, figures: self.figures(signal)?.into() })
        })
    }

    fn figures(&self, signal: Signal) -> Option<String> {
        let gpus = match self.present.gpus.len() {
            1 => "its GPU".into(),
            count => format!("its {count} GPUs"),
        };
        Some(match signal {
            Signal::Quiet => {
                let (cores, bytes) = self.present.use_of_cpu_and_network()?;
                format!("{:.2}% of a core, {bytes:.0} B/s of traffic", 100.0 * cores)
            }
            Signal::Unused => format!("0% use of {gpus}"),
            _ => {
                let ((usage, memory), peak) = self.present.marks_of_a_spin().zip(self.peak())?;
                let power =
                    self.tracks(Signal::Power).find(|it| !it.is_far)?.points.iter().max_by_key(|it| it.at)?.value;
                format!(
                    "{usage:.0}% use of {gpus}, {memory:.0}% memory traffic, {power:.0} W against a peak of {peak:.0} W"
                )
            }
        })
    }

    /// The exporter repeats a GPU's last XID for ever, so only a change is an error of this pod's time.
    fn fault(&self) -> Option<Arc<str>> {
        let changes = self.xids.iter().filter_map(|(gpu, points)| {
            let mut own: Vec<_> = points.iter().filter(|it| it.at >= self.subject.started).collect();
            own.sort_by_key(|it| it.at);
            let change =
                own.windows(2).rfind(|pair| pair[1].value > 0.0 && pair[0].value.total_cmp(&pair[1].value).is_ne())?;
            Some((*change[1], gpu))
        });
        let (Point { at, value }, gpu) = changes.max_by_key(|(point, _)| point.at)?;
        let [gpu, pod, node] = [&gpu.index, &self.subject.name, &self.subject.node].map(|it| excerpt(it, NAME_BYTES));
        Some(format!("GPU {gpu} of pod {pod}, on node {node}, reported XID {value:.0} by {at}.").into())
    }

    pub fn conclude(&self, now: Time) -> Signals {
        let known = self.known_gpus();
        let gpus = (known.is_some() || !self.present.gpus.is_empty()).then(|| {
            let spinning = self.stretch(Signal::Spinning);
            let is_working = self.present.uses_a_gpu() && spinning.is_none();
            Box::new(Gpus {
                unused: self.stretch(Signal::Unused),
                spinning,
                worked_at: is_working.then_some(now).or(known.and_then(|it| it.worked_at)),
                fault: self.fault().or_else(|| known?.fault.clone()),
                peak: self.peak(),
                known_xids: self.present.xids(),
            })
        });
        Signals { quiet: self.stretch(Signal::Quiet), gpus }
    }
}
