//! The steps at which a range query is evaluated, and what a row of them proves.

use std::time::Duration;

use crate::time::Time;

const MINUTE: Duration = Duration::from_secs(60);
/// Prometheus refuses more than 11,000.
const MOST_STEPS: u32 = 10_000;
/// In one answer, at about 20 bytes each.
const MOST_POINTS: usize = 1_500_000;

/// How closely a pod is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// For scrapes up to 90s apart.
    Usual,
    /// As well as that, for a time-out that is too short for it. It takes scrapes about 10s apart.
    Brief,
}

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub start: Time,
    pub end: Time,
    pub step: Duration,
    /// A series has a gap at a step if it has no sample this near.
    pub presence: Duration,
    /// What a step sums up. Windows overlap by more than any gap that passes, so that no work falls between two.
    pub window: Duration,
}

impl Pace {
    pub fn for_timeout(timeout: Duration) -> Self {
        if timeout < 5 * MINUTE { Self::Brief } else { Self::Usual }
    }
}

impl Grid {
    /// Of one step.
    pub fn at(end: Time, pace: Pace) -> Self {
        let (step, presence) = match pace {
            Pace::Usual => (MINUTE, 2 * MINUTE),
            Pace::Brief => (MINUTE / 6, MINUTE / 2),
        };
        Self { start: end, end, step, presence, window: presence + 2 * step }
    }

    /// Back over `span`, or over as much of it as an answer with this many `series` has room for.
    pub fn back(self, span: Duration, series: usize) -> Self {
        let steps = u32::try_from(span.as_secs().div_ceil(self.step.as_secs())).unwrap_or(u32::MAX);
        Self { start: self.end - self.step * steps.min(room_for(series)), ..self }
    }

    /// Back over all of `span`, in steps as long as that takes.
    pub fn stretched(self, span: Duration, series: usize) -> Self {
        let reach = self.step * room_for(series);
        let step = self.step * u32::try_from(span.as_secs().div_ceil(reach.as_secs())).unwrap_or(u32::MAX).max(1);
        Self { step, window: self.window.saturating_sub(self.step) + step, ..self }.back(span, series)
    }

    /// The first of the steps that follow each other up to the end, and whose windows lie after `earliest`.
    ///
    /// A query front end may have moved every step back, to align it for its cache.
    pub fn first_of_last_run(&self, steps: impl Iterator<Item = Time>, earliest: Time) -> Option<Time> {
        let mut steps: Vec<_> = steps.filter(|&at| at >= earliest + self.window).collect();
        steps.sort_unstable();
        let mut first = steps.pop().filter(|&last| last + self.step > self.end)?;
        while let Some(before) = steps.pop().filter(|&before| before + self.step >= first) {
            first = before;
        }
        Some(first)
    }
}

fn room_for(series: usize) -> u32 {
    u32::try_from(MOST_POINTS / series.max(1)).unwrap_or(u32::MAX).clamp(1, MOST_STEPS)
}
