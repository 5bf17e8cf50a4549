//! A short regular expression that matches some names, and as few others as it can.

use std::collections::BTreeSet;
use std::fmt;

use super::matchers::literal;

/// A query has up to twenty, and `VictoriaMetrics` takes none above 16 KiB.
const MAX_BYTES: usize = 400;
const LONGEST_NAME: usize = 253;
/// To go through more is not worth what it would spare the server.
pub(super) const MOST_NAMES: usize = 20_000;

/// Displays as a string in a query.
pub struct Cover {
    beginnings: BTreeSet<String>,
    /// How many bytes of a name count.
    length: usize,
}

impl Cover {
    pub fn of<'n>(names: &(impl Iterator<Item = &'n str> + Clone)) -> Self {
        let cut_to = |length| {
            let (mut beginnings, mut bytes) = (BTreeSet::new(), 0);
            for it in names.clone().map(|name| beginning(name, length)) {
                bytes += if beginnings.insert(it) { it.len() + 1 } else { 0 };
                (bytes <= MAX_BYTES).then_some(())?;
            }
            Some(Self { beginnings: beginnings.into_iter().map(Into::into).collect(), length })
        };
        let longest = if names.clone().nth(MOST_NAMES).is_none() { LONGEST_NAME } else { 0 };
        let lengths: Vec<_> = (1..=longest).collect();
        let length = lengths.partition_point(|&length| cut_to(length).is_some());
        cut_to(length).unwrap_or(Self { beginnings: [String::new()].into(), length: 0 })
    }

    pub fn has(&self, name: &str) -> bool {
        self.beginnings.contains(beginning(name, self.length))
    }
}

fn beginning(name: &str, length: usize) -> &str {
    name.get(..length).unwrap_or(name)
}

impl fmt::Display for Cover {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let escaped: Vec<_> = self.beginnings.iter().map(|it| regex::escape(it).replace(r"\-", "-")).collect();
        out.write_str(&literal(&match self.length {
            0 => ".+".into(),
            LONGEST_NAME => escaped.join("|"),
            _ => format!("({}).*", escaped.join("|")),
        }))
    }
}
