//! The operator's label matchers, for a store that several clusters share.

use std::fmt::{self, Write};
use std::sync::LazyLock;

use regex::Regex;

use crate::text::excerpt;

const MAX_BYTES: usize = 256;

static ONE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"^ *([a-zA-Z_][a-zA-Z0-9_]*) *(=~|!~|!=|=) *(?:("(?:[^"\\]|\\.)*")|'([^'\\]*)'|([^,"']*)) *(?:,|$)"#)
        .ok()
});

/// Displays as in a query, each with a comma before it.
#[derive(Clone, Debug, Default)]
pub struct Matchers(String);

impl Matchers {
    /// Such as `cluster=prod`, or `{cluster="prod",region=~"eu-.*"}`. Each value is quoted anew, and so stays a value.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mistake = || format!(r#""{}" is not a label matcher such as cluster="prod""#, excerpt(text, 80));
        let text = text.trim();
        let (mut rest, mut all) =
            (text.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(text), String::new());
        if rest.len() > MAX_BYTES {
            return Err(format!("label matchers may take {MAX_BYTES} bytes at most"));
        }
        while !rest.is_empty() {
            let found = ONE.as_ref().and_then(|it| it.captures(rest)).ok_or_else(mistake)?;
            let value = match (found.get(3), found.get(4).or(found.get(5))) {
                (Some(quoted), _) => serde_json::from_str(quoted.as_str()).map_err(|_| mistake())?,
                (_, bare) => bare.map_or("", |it| it.as_str().trim()).to_owned(),
            };
            let _ = write!(all, ",{}{}{}", &found[1], &found[2], literal(&value));
            rest = &rest[found[0].len()..];
        }
        Ok(Self(all))
    }
}

impl fmt::Display for Matchers {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Each of JSON's escapes is also one in a query.
pub fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
