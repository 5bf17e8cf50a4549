//! The operator's settings for the rules. A pod's annotations override them.

use std::time::Duration;

use glob::Pattern;

use crate::time::parse_duration;

/// Sidecars that meshes and cloud agents inject. None holds work that a teardown would lose.
const KNOWN_SIDECARS: [&str; 10] = [
    "istio-proxy",
    "linkerd-proxy",
    "consul-dataplane",
    "kuma-sidecar",
    "cloud-sql-proxy",
    "cloudsql-proxy",
    "vault-agent",
    "daprd",
    "otc-container",
    "xray-daemon",
];
const KNOWN_SIDECAR_PREFIX: &str = "csql-";

/// How long a trouble may last. None is `off`.
pub type Grace = Option<Duration>;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub sidecars: Vec<Pattern>,
    pub tuning: Tuning,
}

/// The settings that a pod can override.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub fail_fast: bool,
    /// None picks a drain by what is left running.
    pub drain: Option<Duration>,
    pub image_pull_grace: Grace,
    pub start_grace: Grace,
    pub unschedulable_grace: Grace,
    pub pending_grace: Grace,
    pub finish_by: FinishBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinishBy {
    Phase,
    Signal,
}

impl Default for Tuning {
    fn default() -> Self {
        let five_minutes = Some(Duration::from_secs(300));
        Self {
            fail_fast: false,
            drain: None,
            image_pull_grace: five_minutes,
            start_grace: five_minutes,
            unschedulable_grace: None,
            pending_grace: None,
            finish_by: FinishBy::Phase,
        }
    }
}

impl Tuning {
    /// Sets the value that a flag and an annotation both call `name`. Other names are passed over.
    /// The error says what the value should have been.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let grace = || match value.trim() {
            "off" => Ok(None),
            text => parse_duration(text).map(Some).ok_or("a duration such as 90s or 1h30m, or off"),
        };
        match name {
            "fail-fast" => self.fail_fast = parse_bool(value)?,
            "drain" => self.drain = Some(parse_duration(value).ok_or("a duration such as 90s or 1h30m")?),
            "image-pull-grace" => self.image_pull_grace = grace()?,
            "start-grace" => self.start_grace = grace()?,
            "unschedulable-grace" => self.unschedulable_grace = grace()?,
            "pending-grace" => self.pending_grace = grace()?,
            "finish-by" => {
                self.finish_by = match value.trim() {
                    "phase" => FinishBy::Phase,
                    "signal" => FinishBy::Signal,
                    _ => return Err("phase or signal"),
                }
            }
            _ => {}
        }
        Ok(())
    }
}

pub(crate) fn parse_bool(value: &str) -> Result<bool, &'static str> {
    match value.trim() {
        "true" | "True" | "TRUE" => Ok(true),
        "false" | "False" | "FALSE" => Ok(false),
        _ => Err("true or false"),
    }
}

impl Policy {
    pub fn add_sidecar(&mut self, glob: &str) -> Result<(), &'static str> {
        self.sidecars.push(Pattern::new(glob).map_err(|_| "a glob such as log-*")?);
        Ok(())
    }

    pub fn knows_sidecar(&self, name: &str) -> bool {
        KNOWN_SIDECARS.contains(&name)
            || name.starts_with(KNOWN_SIDECAR_PREFIX)
            || self.sidecars.iter().any(|glob| glob.matches(name))
    }
}
