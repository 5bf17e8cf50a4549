//! Label selectors, for what no watch can filter: saved pods, those being admitted, and the policy file.

use super::syntax::split_outside;
use crate::api::meta::{Labels, label};

/// Of a selector that is compared with itself or another, which costs the cube of this.
const MAX_COMPARED_VALUES: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<(String, Test)>);

#[derive(Clone, Debug, PartialEq)]
enum Test {
    Exists,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    /// Reads kubectl's syntax. The error is the term that cannot be read.
    pub fn parse(text: &str) -> Result<Self, &str> {
        split_outside(text, ['(', ')']).map(|term| requirement(term).ok_or(term)).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|(key, test)| test.passes(label(labels, key)))
    }

    pub fn matches_nothing(&self) -> bool {
        self.is_small() && self.0.iter().any(|(key, _)| !samples(key, [self]).any(|it| self.allows(key, it.as_deref())))
    }

    /// Whether it matches all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        let follows = |(key, test): &(String, Test)| {
            samples(key, [self, other]).all(|it| test.passes(it.as_deref()) || !other.allows(key, it.as_deref()))
        };
        self.is_empty() || self.is_small() && other.is_small() && self.0.iter().all(follows)
    }

    fn allows(&self, key: &str, value: Option<&[u8]>) -> bool {
        self.0.iter().all(|(its, test)| its != key || test.passes(value))
    }

    fn is_small(&self) -> bool {
        self.0.iter().map(|(_, test)| test.edges().len().max(1)).sum::<usize>() <= MAX_COMPARED_VALUES
    }
}

impl Test {
    fn passes(&self, value: Option<&[u8]>) -> bool {
        let among = |values: &[String]| values.iter().any(|it| Some(it.as_bytes()) == value);
        let number = || str::from_utf8(value?).ok()?.parse::<i64>().ok();
        match self {
            Self::Exists => value.is_some(),
            Self::Absent => value.is_none(),
            Self::In(values) => among(values),
            Self::NotIn(values) => !among(values),
            Self::Above(bound) => number().is_some_and(|number| number > *bound),
            Self::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }

    /// The values at which its answer changes. A number's sign keeps it apart from those that other terms name.
    fn edges(&self) -> Vec<String> {
        match self {
            Self::Exists | Self::Absent => Vec::new(),
            Self::In(values) | Self::NotIn(values) => values.clone(),
            Self::Above(bound) | Self::Below(bound) => {
                [-1, 0, 1].map(|step| format!("{:+}", bound.saturating_add(step))).into()
            }
        }
    }
}

/// One value of the label for each way that the selectors can take it, and its absence.
fn samples<const N: usize>(key: &str, selectors: [&Selector; N]) -> impl Iterator<Item = Option<Vec<u8>>> {
    let tests = selectors.into_iter().flat_map(|it| &it.0).filter(move |(its, _)| its == key);
    tests.flat_map(|(_, test)| test.edges()).map(|it| Some(it.into())).chain([None, Some("any other".into())])
}

fn requirement(term: &str) -> Option<(String, Test)> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let word = |text: &str| Some(text.trim().to_owned()).filter(|word| word.chars().all(is_plain));
    let set =
        |text: &str| text.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(word).collect::<Option<_>>();
    let (key, test) = if let Some(key) = term.strip_prefix('!') {
        (key, Test::Absent)
    } else {
        let (key, rest) = term.split_at(term.find(|c| !is_plain(c)).unwrap_or(term.len()));
        let operators = ["!=", "==", "=", "notin", "in", ">", "<", ""];
        let test = match operators.into_iter().find_map(|it| Some((it, rest.trim_start().strip_prefix(it)?)))? {
            ("", "") => Test::Exists,
            ("=" | "==", value) => Test::In(vec![word(value)?]),
            ("!=", value) => Test::NotIn(vec![word(value)?]),
            ("in", values) => Test::In(set(values)?),
            ("notin", values) => Test::NotIn(set(values)?),
            (">", bound) => Test::Above(bound.trim().parse().ok()?),
            ("<", bound) => Test::Below(bound.trim().parse().ok()?),
            _ => return None,
        };
        (key, test)
    };
    Some((word(key).filter(|key| !key.is_empty())?, test))
}
