//! Instants and Go-style durations, at millisecond resolution.

use std::fmt;
use std::num::NonZeroI64;
use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::fmt::temporal::DateTimeParser;
use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch. Arithmetic saturates, as pods choose the operands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "i64", into = "i64")]
#[repr(Rust, packed(4))] // So that one beside a small number takes 12 bytes, and not 16.
pub struct Time(
    /// One more than that, so that an `Option<Time>` takes no more room.
    NonZeroI64,
);

impl Time {
    /// Late in the year 9999: the last day that every consumer can represent.
    const MAX_MILLIS: i64 = 253_402_128_000_000;

    pub fn from_millis(millis: i64) -> Self {
        Self(NonZeroI64::new(millis.clamp(0, Self::MAX_MILLIS) + 1).unwrap_or(NonZeroI64::MAX))
    }

    pub fn millis(self) -> i64 {
        self.0.get() - 1
    }

    pub fn parse(rfc3339: impl AsRef<[u8]>) -> Option<Self> {
        Some(Self::from_millis(DateTimeParser::new().parse_timestamp(rfc3339).ok()?.as_millisecond()))
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.millis() - earlier.millis()).try_into().unwrap_or(0))
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.millis()).unwrap_or_default()
    }

    /// In whole seconds, as Kubernetes keeps its times.
    #[must_use]
    pub fn floor(self) -> Self {
        Self::from_millis(self.millis() / 1000 * 1000)
    }

    /// Runtimes report the epoch for something that never happened.
    pub fn if_real(self) -> Option<Self> {
        (self.millis() > 0).then_some(self)
    }
}

impl Default for Time {
    fn default() -> Self {
        Self::from_millis(0)
    }
}

impl From<i64> for Time {
    fn from(millis: i64) -> Self {
        Self::from_millis(millis)
    }
}

impl From<Time> for i64 {
    fn from(time: Time) -> Self {
        time.millis()
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

fn whole_millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self::from_millis(self.millis().saturating_add(whole_millis(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self::from_millis(self.millis().saturating_sub(whole_millis(span)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        jiff::Timestamp::from_millisecond(self.millis()).map_err(|_| fmt::Error)?.fmt(out)
    }
}

/// The earlier of two optional deadlines.
pub fn earliest(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    a.into_iter().chain(b).min()
}

/// Parses a non-negative duration in Go's syntax, such as `90s` or `1h30m`.
///
/// Friendlier parsers accept `1d` or `5 min`, which no other Kubernetes tool would.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let mut rest = text.trim();
    rest = rest.strip_prefix('+').unwrap_or(rest);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    let numeric = |byte: u8| byte.is_ascii_digit() || byte == b'.';
    let mut total = Duration::ZERO;
    loop {
        let (number, tail) = rest.split_at(rest.bytes().position(|byte| !numeric(byte))?);
        let (unit, tail) = tail.split_at(tail.bytes().position(numeric).unwrap_or(tail.len()));
        let unit: u64 = match unit {
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            "ms" => 1_000_000,
            "us" | "µs" | "μs" => 1000,
            "ns" => 1,
            _ => return None,
        };
        let part = match number.parse() {
            Ok(whole) => Duration::from_nanos(unit.checked_mul(whole)?),
            Err(_) => {
                Duration::try_from_secs_f64(number.parse::<f64>().ok()? * Duration::from_nanos(unit).as_secs_f64())
                    .ok()?
            }
        };
        total = total.checked_add(part)?;
        if tail.is_empty() {
            // Go's own limit: the nanoseconds fit an int64.
            return (total <= const { Duration::from_nanos(i64::MAX.cast_unsigned()) }).then_some(total);
        }
        rest = tail;
    }
}

/// Writes a duration as people do: `5m`, `1h30m`, `250ms`.
pub fn format_duration(span: Duration) -> String {
    let seconds = span.as_secs();
    let parts =
        [(seconds / 3600, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s"), (u64::from(span.subsec_millis()), "ms")];
    let shown = parts.iter().filter(|(count, _)| *count > 0);
    let text = shown.fold(String::new(), |text, (count, unit)| text + &count.to_string() + unit);
    if text.is_empty() { "0s".into() } else { text }
}

/// As kubectl shows one: 45s, 5m30s, 19h, 3d4h.
pub fn format_age(age: Duration) -> String {
    const UNITS: [(char, u64); 4] = [('d', 86400), ('h', 3600), ('m', 60), ('s', 1)];
    let seconds = age.as_secs();
    let Some(&[(unit, size), (lesser, lesser_size)]) = UNITS.windows(2).find(|pair| seconds >= 2 * pair[0].1) else {
        return format!("{seconds}s");
    };
    let (whole, rest) = (seconds / size, seconds % size / lesser_size);
    if rest > 0 && whole < 8 { format!("{whole}{unit}{rest}{lesser}") } else { format!("{whole}{unit}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_follow_go() {
        for (text, millis) in
            [("0", 0), ("90s", 90_000), ("1h30m", 5_400_000), ("1.5s", 1500), (".5m", 30_000), ("7ms", 7)]
        {
            assert_eq!(parse_duration(text), Some(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "1d", "-1s", "s", "1.2.3s", "5 m", "1e3s", "3000000h", "1m30"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    #[test]
    fn durations_read_back_as_written() {
        for text in ["0s", "5m", "1h30m", "2s500ms"] {
            assert_eq!(format_duration(parse_duration(text).unwrap()), text);
        }
    }

    #[test]
    fn every_form_of_a_time_agrees() {
        let usual = Time::parse("2028-02-29T23:59:58Z");
        assert_eq!(usual, Some(Time::from_millis(1_835_481_598_000)));
        assert_eq!(usual, Time::parse("2028-03-01T01:59:58.000+02:00"));
        assert_eq!(Time::parse("2027-02-29T23:59:58Z").or(Time::parse("2028-0x-29T23:59:58Z")), None);
    }

    #[test]
    fn far_deadlines_stay_printable() {
        assert!((Time::from_millis(1) + Duration::MAX).to_string().starts_with("9999-"));
    }
}
