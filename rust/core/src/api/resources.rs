//! A `ResourceList`: amounts of CPU, memory and the like.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::wire::{Bytes, Result, Source};

/// As it was written. Few are ever added up, so they are not parsed until then.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceList<'a>(Vec<(Bytes<'a>, Bytes<'a>)>);

impl<'a> ResourceList<'a> {
    pub(super) fn read(&mut self, source: &mut impl Source<'a>) -> Result {
        source.quantities(|name, quantity| self.0.push((name, quantity)))
    }

    pub fn has_extended(&self) -> bool {
        self.0.iter().any(|(name, _)| name.contains(&b'/'))
    }

    /// The API server sorts a list by name. Were `other` not sorted, some would only be kept.
    pub(super) fn remove_all(&mut self, other: &Self) {
        self.0.retain(|entry| other.0.binary_search(entry).is_err());
    }
}

/// By resource, in thousandths of its unit. They are few, and sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources(Vec<(CompactString, u128)>);

impl From<&ResourceList<'_>> for Resources {
    /// Of a resource that is listed twice, the larger amount. The API server lets no quantity through that cannot be read.
    fn from(list: &ResourceList) -> Self {
        let amounts = list.0.iter().filter_map(|(name, it)| {
            Some((CompactString::from_utf8_lossy(name), parse_quantity(str::from_utf8(it).ok()?)?))
        });
        let mut amounts: Vec<_> = amounts.collect();
        amounts.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)));
        amounts.dedup_by(|later, first| later.0 == first.0);
        Self(amounts)
    }
}

impl Resources {
    pub fn iter(&self) -> impl Iterator<Item = (&str, u128)> {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// None if it is not listed.
    pub fn find(&self, name: &str) -> Option<u128> {
        self.0.binary_search_by(|it| (*it.0).cmp(name)).ok().map(|place| self.0[place].1)
    }

    pub fn get(&self, name: &str) -> u128 {
        self.find(name).unwrap_or(0)
    }

    pub fn gpus(&self) -> u128 {
        self.iter().filter(|(name, _)| is_a_gpu(name)).map(|(_, amount)| amount).fold(0, u128::saturating_add)
    }

    pub fn set(&mut self, name: &str, amount: u128) {
        self.overlay(&Self(vec![(name.into(), amount)]));
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, u128::saturating_add);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, u128::saturating_sub);
        self.0.retain(|(_, amount)| *amount > 0);
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, u128::max);
    }

    /// Takes the other's amount of each resource that the other lists.
    pub fn overlay(&mut self, other: &Self) {
        self.combine(other, |_, theirs| theirs);
    }

    #[must_use]
    pub fn without_zeros(mut self) -> Self {
        self.0.retain(|(_, amount)| *amount > 0);
        self.0.shrink_to_fit();
        self
    }

    #[must_use]
    pub fn times(&self, factor: u64) -> Self {
        Self(self.0.iter().map(|(name, amount)| (name.clone(), amount.saturating_mul(factor.into()))).collect())
    }

    /// In cores, bytes and counts.
    #[allow(clippy::cast_precision_loss)]
    pub fn in_units(&self) -> BTreeMap<String, f64> {
        self.iter().map(|(name, amount)| (name.into(), amount as f64 / 1000.0)).collect()
    }

    fn combine(&mut self, other: &Self, with: fn(u128, u128) -> u128) {
        let listed = self.0.len();
        for (name, amount) in &other.0 {
            match self.0[..listed].binary_search_by(|it| it.0.cmp(name)) {
                Ok(place) => self.0[place].1 = with(self.0[place].1, *amount),
                Err(_) => self.0.push((name.clone(), with(0, *amount))),
            }
        }
        if self.0.len() > listed {
            self.0.sort();
        }
    }
}

/// Of any make, whole or partitioned. Intel's other resources are shares of a card, such as its memory.
pub fn is_a_gpu(resource: &str) -> bool {
    resource.ends_with("/gpu")
        || resource.starts_with("nvidia.com/mig-")
        || matches!(resource, "gpu.intel.com/i915" | "gpu.intel.com/xe")
}

/// Thousandths, rounded up as Kubernetes rounds them.
fn parse_quantity(text: &str) -> Option<u128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let position = |units: &[&str]| units.iter().position(|unit| *unit == suffix).and_then(|it| i32::try_from(it).ok());
    let (twos, tens) = if let Some(step) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * (step + 1), 0)
    } else if let Some(step) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * (step - 3))
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into())
    };
    let digits = [whole, fraction].concat().parse::<u128>().ok()?.checked_mul(1 << twos)?;
    let tens: i32 = tens + 3 - i32::try_from(fraction.len()).ok()?;
    let scale = 10_u128.checked_pow(tens.unsigned_abs())?;
    if tens < 0 { Some(digits.div_ceil(scale)) } else { digits.checked_mul(scale) }
}

#[cfg(test)]
mod tests {
    use super::parse_quantity;

    #[test]
    fn quantities_follow_kubernetes() {
        let amounts = [("2", 2000), ("250m", 250), ("0.5", 500), ("1n", 1), ("1.5Ki", 1_536_000), ("12e3", 12_000_000)];
        for (text, thousandths) in amounts.into_iter().chain([("1E", 10_u128.pow(21)), ("1Ei", 1000 << 60)]) {
            assert_eq!(parse_quantity(text), Some(thousandths), "{text}");
        }
        for text in ["", "m", "-1", "1K", "1.2.3", "1e99", "1 Gi"] {
            assert_eq!(parse_quantity(text), None, "{text}");
        }
    }
}
