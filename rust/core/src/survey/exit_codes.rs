//! Warns of a Job's `onExitCodes` rule that a teardown would trip.

use crate::api::job::FailureRule;
use crate::api::pod::Pod;
use crate::policy::Policy;
use crate::rules::Facts;
use crate::rules::roles::{Resolved, Role};
use crate::text::excerpt;

/// After SIGTERM, and after SIGKILL. The kubelet also makes the last up for a container that never started.
const TEARDOWN_CODES: [i32; 2] = [143, 137];

pub fn caution(pod: &Pod, facts: &Facts, policy: &Policy, rules: &[FailureRule]) -> Option<String> {
    if rules.is_empty() {
        return None;
    }
    let resolved = Resolved::new(pod, facts.namespace, policy);
    let containers = || pod.containers.iter().zip(&resolved.roles);
    let mut retryable_is_handled = false;
    for (number, rule) in (1..).zip(rules) {
        retryable_is_handled |=
            rule.conditions.iter().any(|it| matches!(&**it, "lastcall/Retryable" | "lastcall/Finished"));
        let opening =
            format!("Rule {number} of the Job's podFailurePolicy ({} on onExitCodes) would match", rule.action);
        let sidecars = containers().filter(|(_, role)| matches!(role, Role::Sidecar { .. }));
        let mut exits = sidecars.flat_map(|(sidecar, _)| TEARDOWN_CODES.map(|code| (&sidecar.name, code)));
        if let Some((name, code)) = exits.find(|(name, code)| rule.action != "Count" && rule.matches(name, *code)) {
            let name = excerpt(name, 80);
            return Some(format!(
                "{opening} the {code} of \"{name}\" being stopped. Give it the containerName of a main."
            ));
        }
        let never_started = containers().any(|(main, role)| *role == Role::Main && rule.matches(&main.name, 137));
        if never_started && rule.action == "Ignore" && !retryable_is_handled {
            return Some(format!(
                "{opening} the made-up 137 of a main that never started, and retry it for ever. Put a rule on the \
                 condition lastcall/Retryable before it."
            ));
        }
    }
    None
}
