//! How the values of settings are written.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use glob::Pattern;

use super::pattern::{MAX_COST, Parsed, TOO_COSTLY};
use crate::time::parse_duration;

/// How long a problem may last. None is `off`.
pub type Grace = Option<Duration>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FinishBy {
    /// By deadline where that can be, and otherwise by phase.
    #[default]
    Auto,
    Phase,
    Signal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnHang {
    #[default]
    Warn,
    Fail,
}

/// Most lists are empty, and each pod gets a copy, which then counts no references.
#[derive(Clone, Debug, Default)]
pub struct Globs(Option<Arc<[Pattern]>>);

impl Deref for Globs {
    type Target = [Pattern];

    fn deref(&self) -> &[Pattern] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl FromIterator<Pattern> for Globs {
    fn from_iter<I: IntoIterator<Item = Pattern>>(globs: I) -> Self {
        Self(Some(Arc::from_iter(globs)).filter(|it| !it.is_empty()))
    }
}

/// The kind of value, from which a flag's type and a schema follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Switch,
    Count,
    Duration,
    Grace,
    Choice(&'static [&'static str]),
    Globs,
    Pattern,
}

pub(super) struct Syntax<T> {
    pub form: Form,
    /// The error says what the text should have been.
    pub parse: fn(&str) -> Result<T, &'static str>,
    /// Puts a value over the one in force.
    pub put: fn(&mut T, T),
}

impl<T> Syntax<T> {
    const fn new(form: Form, parse: fn(&str) -> Result<T, &'static str>) -> Self {
        Self { form, parse, put: |old, new| *old = new }
    }
}

pub(super) const SWITCH: Syntax<bool> = Syntax::new(Form::Switch, parse_switch);

pub(super) const COUNT: Syntax<u64> =
    Syntax::new(Form::Count, |text| text.trim().parse().map_err(|_| "a whole number"));

pub(super) const DURATION: Syntax<Option<Duration>> =
    Syntax::new(Form::Duration, |text| parse_duration(text).map(Some).ok_or("a duration such as 90s or 1h30m"));

pub(super) const GRACE: Syntax<Grace> = Syntax::new(Form::Grace, |text| match text.trim() {
    "off" => Ok(None),
    text => parse_duration(text).map(Some).ok_or("a duration such as 90s or 1h30m, or off"),
});

pub(super) const FINISH_BY: Syntax<FinishBy> =
    Syntax::new(Form::Choice(&["auto", "phase", "signal"]), |text| match text.trim() {
        "auto" => Ok(FinishBy::Auto),
        "phase" => Ok(FinishBy::Phase),
        "signal" => Ok(FinishBy::Signal),
        _ => Err("auto, phase or signal"),
    });

/// Somebody who writes 0 means off, and would get the opposite.
pub(super) const TIMEOUT: Syntax<Grace> = Syntax::new(Form::Grace, |text| {
    let timeout = (GRACE.parse)(text)?;
    if timeout.is_some_and(|timeout| timeout < Duration::from_secs(1)) {
        Err("at least 1s, or off")
    } else {
        Ok(timeout)
    }
});

pub(super) const ON_HANG: Syntax<OnHang> = Syntax::new(Form::Choice(&["warn", "fail"]), |text| match text.trim() {
    "warn" => Ok(OnHang::Warn),
    "fail" => Ok(OnHang::Fail),
    _ => Err("warn or fail"),
});

/// None is `auto`.
pub(super) const AUTO_SWITCH: Syntax<Option<bool>> = Syntax::new(Form::Choice(&["auto", "true", "false"]), |text| {
    if text.trim() == "auto" { Ok(None) } else { parse_switch(text).map(Some).map_err(|_| "auto, true or false") }
});

/// Only checked here, since every judgement reads the annotation. The agent compiles it. Empty is none.
pub(super) const PATTERN: Syntax<Option<Arc<str>>> = Syntax::new(Form::Pattern, |text| {
    const VALID: &str = "a regular expression of at most 1024 bytes";
    let parsed = Parsed::new(text).ok_or(VALID)?;
    if parsed.cost() > MAX_COST {
        return Err(TOO_COSTLY);
    }
    parsed.is_valid().then(|| (!text.is_empty()).then(|| text.into())).ok_or(VALID)
});

/// They add up: a profile that took a sidecar away would make a main of it, whose crash could fail finished work.
pub(super) const GLOBS: Syntax<Globs> = Syntax {
    form: Form::Globs,
    parse: |text| {
        split_outside(text, ['[', ']']).map(|glob| Pattern::new(glob).map_err(|_| "a glob such as log-*")).collect()
    },
    put: |old, new| *old = old.iter().chain(&*new).cloned().collect(),
};

pub fn parse_switch(text: &str) -> Result<bool, &'static str> {
    match text.trim() {
        "true" | "True" | "TRUE" => Ok(true),
        "false" | "False" | "FALSE" => Ok(false),
        _ => Err("true or false"),
    }
}

/// The items of a list with commas, but for commas inside `brackets`.
pub(super) fn split_outside(text: &str, [open, close]: [char; 2]) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let items = text.split(move |c| {
        inside = c == open || inside && c != close;
        c == ',' && !inside
    });
    items.map(str::trim).filter(|item| !item.is_empty())
}
