//! A `ResourceList`: amounts of CPU, memory and the like.

use std::collections::BTreeMap;

use crate::wire::{Fault, Result, Source, Text, lossy};

/// By resource, in thousandths of its unit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resources<'a>(pub BTreeMap<Text<'a>, u128>);

impl<'a> Resources<'a> {
    pub fn get(&self, name: &str) -> u128 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, u128::saturating_add);
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, u128::max);
    }

    fn combine(&mut self, other: &Self, with: fn(u128, u128) -> u128) {
        for (name, &amount) in &other.0 {
            let own = self.0.entry(name.clone()).or_default();
            *own = with(*own, amount);
        }
    }

    pub fn into_owned(self) -> Resources<'static> {
        Resources(self.0.into_iter().map(|(name, amount)| (name.into_owned().into(), amount)).collect())
    }

    pub(super) fn read(&mut self, source: &mut impl Source<'a>) -> Result {
        source.quantities(|name, quantity| {
            let amount = parse_quantity(&lossy(quantity)).ok_or(Fault::Expected("a quantity such as 500m or 2Gi"))?;
            self.0.insert(lossy(name), amount);
            Ok(())
        })
    }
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
