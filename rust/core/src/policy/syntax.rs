//! How the values of settings are written.

use std::sync::Arc;
use std::time::Duration;

use glob::Pattern;

use crate::time::parse_duration;

/// How long a problem may last. None is `off`.
pub type Grace = Option<Duration>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FinishBy {
    #[default]
    Phase,
    Signal,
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
}

pub(super) struct Syntax<T> {
    pub form: Form,
    /// The error says what the text should have been.
    pub parse: fn(&str) -> Result<T, &'static str>,
}

pub(super) const SWITCH: Syntax<bool> = Syntax { form: Form::Switch, parse: parse_switch };

pub(super) const COUNT: Syntax<u64> =
    Syntax { form: Form::Count, parse: |text| text.trim().parse().map_err(|_| "a whole number") };

pub(super) const DURATION: Syntax<Option<Duration>> = Syntax {
    form: Form::Duration,
    parse: |text| parse_duration(text).map(Some).ok_or("a duration such as 90s or 1h30m"),
};

pub(super) const GRACE: Syntax<Grace> = Syntax {
    form: Form::Grace,
    parse: |text| match text.trim() {
        "off" => Ok(None),
        text => parse_duration(text).map(Some).ok_or("a duration such as 90s or 1h30m, or off"),
    },
};

pub(super) const FINISH_BY: Syntax<FinishBy> = Syntax {
    form: Form::Choice(&["phase", "signal"]),
    parse: |text| match text.trim() {
        "phase" => Ok(FinishBy::Phase),
        "signal" => Ok(FinishBy::Signal),
        _ => Err("phase or signal"),
    },
};

pub(super) const GLOBS: Syntax<Arc<[Pattern]>> = Syntax {
    form: Form::Globs,
    parse: |text| {
        split_outside(text, ['[', ']']).map(|glob| Pattern::new(glob).map_err(|_| "a glob such as log-*")).collect()
    },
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
