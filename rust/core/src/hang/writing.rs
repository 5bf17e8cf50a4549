//! Work that is silent but writes heavily may be saving a checkpoint, which an ending would cut in half.

use std::time::Duration;

/// In bytes a second: to disks, and over the network.
const HEAVY: [u128; 2] = [256 << 10, 1 << 20];
/// Writing puts a hang off for at most so many time-outs, or for this long if that is more.
const MOST_TIMEOUTS: u32 = 3;
const AT_LEAST: Duration = Duration::from_secs(120);

/// The ranks of a gang talk all the time, which must not use up what a disk is allowed.
#[derive(Clone, Copy, Default)]
pub(super) struct Writing([Burst; 2]);

#[derive(Clone, Copy, Default)]
struct Burst {
    lasted: Duration,
    /// Since the last heavy sample.
    pause: Option<Duration>,
    puts_it_off: bool,
}

impl Writing {
    /// `moved` is in the order of [`HEAVY`].
    pub fn note(&mut self, moved: [u64; 2], within: Duration, timeout: Duration) {
        for ((burst, bytes), heavy) in self.0.iter_mut().zip(moved).zip(HEAVY) {
            let is_heavy = !within.is_zero() && u128::from(bytes) * 1000 >= heavy * within.as_millis();
            burst.pause = if is_heavy { Some(Duration::ZERO) } else { burst.pause.map(|pause| pause + within) };
            // A checkpoint has pauses, as between its files. One of a whole time-out ends it.
            burst.pause = burst.pause.filter(|pause| *pause < timeout);
            burst.lasted = if burst.pause.is_some() { burst.lasted + within } else { Duration::ZERO };
            let allowed = timeout.saturating_mul(MOST_TIMEOUTS).max(AT_LEAST).saturating_add(timeout / 2);
            burst.puts_it_off = burst.pause.is_some_and(|pause| pause < timeout / 2) && burst.lasted < allowed;
        }
    }

    pub fn puts_it_off(&self) -> bool {
        self.0.iter().any(|burst| burst.puts_it_off)
    }
}
