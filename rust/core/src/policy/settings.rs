//! The table of settings.
//!
//! An entry here gives the flag, the variable, the annotation, a profile's key and the Python keyword.
//! `make generate` then adds the chart's value, its schema and the docs.

use std::sync::Arc;
use std::time::Duration;

use super::syntax::{
    AUTO_SWITCH, COUNT, DURATION, FINISH_BY, FinishBy, Form, GLOBS, GRACE, Globs, Grace, ON_HANG, OnHang, PATTERN,
    SWITCH, TIMEOUT,
};

/// Who may set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetBy {
    /// The operator, and a pod for itself.
    Pod,
    /// The operator alone, as it protects other people's work.
    Operator,
    /// A profile of the policy file alone. It has no flag.
    Profile,
}

pub struct Setting {
    /// As the annotation spells it after `lastcall/`.
    pub name: &'static str,
    pub form: Form,
    /// Empty if it is unset by default.
    pub default: &'static str,
    pub set_by: SetBy,
    pub help: &'static str,
    set: fn(&mut PodPolicy, &str) -> Result<(), &'static str>,
}

macro_rules! settings {
    ($($(#[doc = $help:literal])+ $name:literal $field:ident: $type:ty = $syntax:ident($default:literal), $set_by:ident;)+) => {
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
            set_by: SetBy::$set_by,
            help: concat!($($help),+).trim_ascii(),
            set: |policy, text| ($syntax.parse)(text).map(|value| ($syntax.put)(&mut policy.$field, value)),
        }),+];
    };
}

settings! {
    /// Treat containers whose name matches this glob as sidecars, and not as the work.
    "sidecars" sidecars: Globs = GLOBS(""), Operator;

    /// Fail a pod as soon as one main container fails, even while another is at work.
    "fail-fast" fail_fast: bool = SWITCH("false"), Pod;

    /// How long to leave sidecars running after the main containers exit, so that they can flush. Default: 3s for a
    /// well-known one, 15s for one that is named as a sidecar, and 5m after a success for any other or an essential one.
    "drain" drain: Option<Duration> = DURATION(""), Pod;

    /// Fail a pod whose image has failed to pull for this long. It gets three times as long if the registry throttles
    /// or cannot be reached.
    "image-pull-grace" image_pull_grace: Grace = GRACE("5m"), Pod;

    /// Fail a pod once a container has been unable to start for this long, as for a missing Secret, or once a sidecar
    /// that it needs has kept crashing for this long.
    "start-grace" start_grace: Grace = GRACE("5m"), Pod;

    /// Fail a pod that has waited this long for a node.
    "unschedulable-grace" unschedulable_grace: Grace = GRACE("off"), Pod;

    /// Fail a pod that has been on a node this long with no main or init container started.
    "pending-grace" pending_grace: Grace = GRACE("off"), Pod;

    /// Count a pod as hung once it has used next to no CPU, traffic or disk, and written no output, for this long. This
    /// needs the agent, with --detect-hangs. It is also the time for the findings from Prometheus.
    "idle-timeout" idle_timeout: Grace = TIMEOUT("30m"), Pod;

    /// Count a pod as hung once it has written no output for this long, however busy it is.
    "output-timeout" output_timeout: Grace = TIMEOUT("off"), Pod;

    /// Only lines that match this regular expression count as output for output-timeout.
    "progress-pattern" progress_pattern: Option<Arc<str>> = PATTERN(""), Pod;

    /// What to do about a hung pod: only warn of it, or fail it too.
    "on-hang" on_hang: OnHang = ON_HANG("warn"), Pod;

    /// Whether the pods of one workload can only make progress together. auto goes by their engine. With false, a hung
    /// pod is ended even while the others are at work.
    "gang" gang: Option<bool> = AUTO_SWITCH("auto"), Pod;

    /// Let a grace, a rule or a hang fail a pod that another controller or a workflow engine manages, even if it does
    /// not name its mains.
    "fail-managed" fail_managed: bool = SWITCH("false"), Pod;

    /// Report work as stuck once it has not moved for this long. This ends nothing.
    "stuck-after" stuck_after: Grace = GRACE("10m"), Pod;

    /// How to end a pod. auto fails it by its activeDeadlineSeconds, and writes the phase for a success. phase writes
    /// the phase for both. signal first has the agent signal its processes.
    "finish-by" finish_by: FinishBy = FINISH_BY("auto"), Pod;

    /// Turn the sidecars of new pods into native sidecars, so that the kubelet ends the pod with no help.
    "native-sidecars" native_sidecars: bool = SWITCH("false"), Pod;

    /// When a pod cannot start and no retry would help, fail its whole Job, unless another of the Job's pods is at
    /// work.
    "fail-job" fail_job: bool = SWITCH("false"), Pod;

    /// Fail a pod this long past its deletion time while its node is unreachable or gone, so that it is replaced. The
    /// old copy may still be running.
    "lost-node-grace" lost_node_grace: Grace = GRACE("off"), Pod;

    /// Write no phase to a running pod whose terminationGracePeriodSeconds is longer than this, as that would free its
    /// quota long before it has stopped.
    "max-termination-grace" max_termination_grace: Grace = GRACE("5m"), Operator;

    /// Fail at most this many pods a minute in each namespace for a grace that ran out, a rule or a hang. Pods whose
    /// containers exit do not count.
    "max-failures-per-minute" max_failures_per_minute: u64 = COUNT("20"), Operator;

    /// Only log and count what would be done to these pods.
    "dry-run" dry_run: bool = SWITCH("false"), Profile;

    /// The containers that do the work, by name or glob. The others are sidecars. A pod that has none of them, or that
    /// names its own mains or sidecars, is not affected.
    "main" main: Globs = GLOBS(""), Profile;

    /// The sidecars whose failure is the pod's, by name or glob, unless the pod names its own.
    "essential" essential: Globs = GLOBS(""), Profile;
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
