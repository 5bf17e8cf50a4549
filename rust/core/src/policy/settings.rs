//! The table of settings.
//!
//! An entry here gives the flag, the variable, the annotation, a profile's key and the Python keyword.
//! `make generate` then adds the chart's value, its schema and the docs.

use std::sync::Arc;
use std::time::Duration;

use glob::Pattern;

use super::syntax::{
    COUNT, DURATION, FINISH_BY, FinishBy, Form, GLOBS, GRACE, Grace, ON_HANG, OnHang, PATTERN, SWITCH, TIMEOUT,
};

/// Who may set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The operator, and a pod for itself.
    Pod,
    /// The operator alone, as it protects other people's work.
    Operator,
}

pub struct Setting {
    /// As the annotation spells it after `lastcall/`.
    pub name: &'static str,
    pub form: Form,
    /// Empty if it is unset by default.
    pub default: &'static str,
    pub scope: Scope,
    pub help: &'static str,
    set: fn(&mut PodPolicy, &str) -> Result<(), &'static str>,
}

macro_rules! settings {
    ($($(#[doc = $help:literal])+ $name:literal $field:ident: $type:ty = $syntax:ident($default:literal), $scope:ident;)+) => {
        /// The settings in force for one pod.
        #[derive(Clone, Debug)]
        pub struct PodPolicy { $($(#[doc = $help])+ pub $field: $type),+ }

        impl Default for PodPolicy {
            fn default() -> Self {
                Self { $($field: ($syntax.parse)($default).unwrap_or_default()),+ }
            }
        }

        pub const SETTINGS: &[Setting] = &[$(Setting {
            name: $name,
            form: $syntax.form,
            default: $default,
            scope: Scope::$scope,
            help: concat!($($help),+).trim_ascii(),
            set: |policy, text| ($syntax.parse)(text).map(|value| ($syntax.put)(&mut policy.$field, value)),
        }),+];
    };
}

settings! {
    /// Treat containers whose name matches as sidecars.
    "sidecars" sidecars: Arc<[Pattern]> = GLOBS(""), Operator;

    /// Fail a pod as soon as one main container fails, even while another is at work.
    "fail-fast" fail_fast: bool = SWITCH("false"), Pod;

    /// How long sidecars get to flush after the main containers exit. Default: 15s, or 3s if only well-known
    /// sidecars are left.
    "drain" drain: Option<Duration> = DURATION(""), Pod;

    /// How long an image may fail to pull. Three times that if the registry throttles or a transfer breaks.
    "image-pull-grace" image_pull_grace: Grace = GRACE("5m"), Pod;

    /// How long a container may fail to start, or a sidecar that the pod needs may keep crashing.
    "start-grace" start_grace: Grace = GRACE("5m"), Pod;

    /// How long a pod may wait for a node.
    "unschedulable-grace" unschedulable_grace: Grace = GRACE("off"), Pod;

    /// How long a scheduled pod may go with no main or init container started.
    "pending-grace" pending_grace: Grace = GRACE("off"), Pod;

    /// A pod is hung once it has used next to no CPU, traffic or disk, and written no output, for this long. It takes
    /// an agent with --detect-hangs.
    "idle-timeout" idle_timeout: Grace = TIMEOUT("30m"), Pod;

    /// A pod is hung once it has written no output for this long, however busy it is.
    "output-timeout" output_timeout: Grace = TIMEOUT("off"), Pod;

    /// Only lines that match this regular expression count as output for output-timeout.
    "progress-pattern" progress_pattern: Option<Arc<str>> = PATTERN(""), Pod;

    /// Only warn of a hung pod, or fail it too.
    "on-hang" on_hang: OnHang = ON_HANG("warn"), Pod;

    /// How old a finding has to be for its work to count as stuck. It ends nothing.
    "stuck-after" stuck_after: Grace = GRACE("10m"), Pod;

    /// End a pod by writing its phase, or by signals from the agent.
    "finish-by" finish_by: FinishBy = FINISH_BY("phase"), Pod;

    /// Turn the sidecars of new pods into native sidecars, so that the kubelet ends the pod with no help.
    "native-sidecars" native_sidecars: bool = SWITCH("false"), Pod;

    /// After a failure to start that no retry can mend, fail the pod's Job too, unless another of its pods is at work.
    "fail-job" fail_job: bool = SWITCH("false"), Pod;

    /// Fail a pod this long past its deletion time while its node is unreachable or gone, so that it is replaced. The
    /// old copy may still be running.
    "lost-node-grace" lost_node_grace: Grace = GRACE("off"), Pod;

    /// Write no phase while containers run in a pod whose termination grace period is longer than this.
    "max-termination-grace" max_termination_grace: Grace = GRACE("5m"), Operator;

    /// How many pods of one namespace may be failed in a minute for a grace, a rule or a hang.
    "max-failures-per-minute" max_failures_per_minute: u64 = COUNT("20"), Operator;
}

impl Setting {
    pub fn named(name: &str) -> Option<&'static Self> {
        SETTINGS.iter().find(|setting| setting.name == name)
    }

    /// As the policy file and the chart spell it.
    pub fn key(&self) -> String {
        let mut words = self.name.split('-');
        let first = words.next().unwrap_or_default().to_owned();
        words.fold(first, |key, word| key + &word[..1].to_ascii_uppercase() + &word[1..])
    }

    /// The error says what the value should have been.
    pub fn set(&self, policy: &mut PodPolicy, text: &str) -> Result<(), &'static str> {
        (self.set)(policy, text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_is_readable() {
        for setting in SETTINGS.iter().filter(|setting| !setting.default.is_empty()) {
            assert_eq!(setting.set(&mut PodPolicy::default(), setting.default), Ok(()), "{}", setting.name);
        }
    }
}
