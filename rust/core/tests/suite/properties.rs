//! What must hold of the rules for every pod.

use lastcall_core::policy::Policy;
use lastcall_core::rules::Outcome;
use proptest::prelude::*;
use serde_json::Value;

use crate::build::{Pod, at, event, node, with_file};
use crate::generate::{any_pod, any_policy_file, seeded};

/// The table's grounds for ending a running main, restated on the raw JSON. None if no main runs.
fn may_end_its_running_main(pod: &Pod) -> Option<bool> {
    let note = |name: &str| pod.0["metadata"]["annotations"][format!("lastcall/{name}")].as_str();
    let statuses = ["containerStatuses", "initContainerStatuses"].map(|key| pod.0["status"][key].as_array().unwrap());
    let state = |name: &str| {
        statuses.iter().copied().flatten().find(|it| it["name"] == name).map_or(&Value::Null, |it| &it["state"])
    };
    let mains = match (note("main"), note("sidecars")) {
        (Some(list), _) => list.split(',').collect(),
        (None, Some(_)) => vec!["a"],
        (None, None) => vec!["a", "b"],
    };
    mains.iter().find(|name| state(name)["running"].is_object())?;

    let exit = |name: &str| &state(name)["terminated"];
    let failed = |name: &str| exit(name)["exitCode"].as_i64().is_some_and(|code| code != 0);
    let lost = |name: &str| exit(name)["reason"] == "ContainerStatusUnknown";
    let cannot_start = |name: &str| {
        matches!(
            state(name)["waiting"]["reason"].as_str(),
            Some("InvalidImageName" | "ErrImagePull" | "CreateContainerError")
        )
    };
    let fail_fast = note("fail-fast").map_or(note("main").or(note("sidecars")).is_some(), |value| value == "true");
    let mut essentials =
        note("essential").into_iter().flat_map(|list| list.split(',')).filter(|name| !mains.contains(name));
    Some(
        failed("setup")
            || lost("setup")
            || mains.iter().any(|name| lost(name))
            || fail_fast && (cannot_start("setup") || mains.iter().any(|name| failed(name) || cannot_start(name)))
            || essentials.any(|name| cannot_start(name) || name != "native" && exit(name).is_object()),
    )
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn a_running_main_is_ended_only_as_the_table_allows(pod in any_pod(), now in 0..4000_u64) {
        let verdict = pod.at(now);
        if let Some(allowed) = may_end_its_running_main(&pod).filter(|_| verdict.finish) {
            prop_assert!(allowed && verdict.outcome == Outcome::Failed, "{verdict:?}");
        }
    }

    #[test]
    fn the_answer_changes_when_it_is_due_and_not_before(pod in any_pod(), now in 0..1000_u64) {
        let answer = |second| {
            let verdict = pod.at(second);
            (verdict.reason, verdict.container, verdict.finish)
        };
        let due = pod.at(now).due.map(|due| (due.millis() - at(0).millis()).cast_unsigned() / 1000);
        prop_assert_eq!(answer(now), answer(due.unwrap_or(1_000_000) - 1));
        if let Some(due) = due {
            prop_assert_ne!(answer(now), answer(due));
        }
    }

    #[test]
    fn a_message_is_one_inert_line_that_fits_an_event(pod in any_pod()) {
        let message = pod.at(4000).message.unwrap_or_default();
        prop_assert!(message.len() <= 1024 && !message.contains(char::is_control), "{message:?}");
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn no_policy_file_ends_an_ignored_pod_or_turns_a_success_into_a_failure(
        pod in any_pod(), twist in 0..8, (profiles, rules) in any_policy_file(), now in 0..4000_u64, ready: bool,
    ) {
        let pod = match twist {
            0 => pod.note("ignore", "true"),
            1 => pod.note("mian", "a"),
            2 => pod.policy("Always"),
            3..6 => pod.succeeding(),
            _ if pod.0["status"]["phase"] == "Succeeded" => pod.succeeding(),
            _ => pod,
        };
        let facts = [node(ready), event("Failed/a", now, 9), event("FailedMount", now, 9)];
        // A profile's settings mean what the flags do, so its graces and sidecars decide about an essential sidecar.
        let has_essential = pod.0["metadata"]["annotations"]["lastcall/essential"].is_string();
        let base = if has_essential { with_file(Policy::default(), &profiles) } else { Policy::default() };
        let before = pod.judged(&facts, &base, now);
        let after = pod.judged(&facts, &with_file(Policy::default(), &(profiles + &rules)), now);
        match before.outcome {
            Outcome::Ignored => prop_assert!(after.outcome == Outcome::Ignored && !after.finish, "{after:?}"),
            Outcome::Succeeded => prop_assert_ne!(after.outcome, Outcome::Failed, "{:?}", after),
            Outcome::Active | Outcome::Failed => {}
        }
    }
}
