//! What the rules and a controller make of the agent's statement.

use lastcall_core::plan::{Action, WorkItem};
use lastcall_core::policy::FindingKind;
use lastcall_core::policy::Policy;
use lastcall_core::rules::{Reason, Verdict};
use lastcall_core::store::WatchState;
use serde_json::json;

use crate::build::{HOUR, Pod, at, exited, pod, rules, running, stamp, verdict_in, waiting};
use crate::watcher::{PODS, Watch, action, now};

/// Stated at second 100, about the instance of `main` that the builders make.
pub fn stated(pod: Pod, confirmed: u64) -> Pod {
    let mut pod = pod.condition("lastcall/Hung", true, "Idle", 100);
    let statement = pod.0["status"]["conditions"].as_array_mut().unwrap().last_mut().unwrap();
    statement["message"] = "Nothing from \"main\" (container main-id).\u{1b}[2J".into();
    statement["lastProbeTime"] = stamp(confirmed).into();
    pod
}

fn working() -> Pod {
    pod([running("main")]).note("on-hang", "fail")
}

fn rank(name: &str) -> Pod {
    working().of_job().set("metadata", "name", name).set("metadata", "uid", name)
}

fn gist(verdict: &Verdict) -> (Option<&str>, bool) {
    (verdict.finding.as_ref().map(|found| found.kind.name()), verdict.finish)
}

#[test]
fn a_hang_is_stuck_at_once_and_by_default_no_more() {
    let verdict = stated(pod([running("main")]), 100).at(100);
    let found = verdict.finding.as_ref().unwrap();
    assert_eq!((gist(&verdict), found.stuck_at), ((Some("Hung"), false), Some(at(100))));
    assert!(found.message.ends_with(r"main-id).\u{1b}[2J"), "{}", found.message);
}

#[test]
fn only_a_fresh_statement_about_the_present_instances_ends_a_pod() {
    let verdict = stated(working(), 100).at(194);
    assert_eq!((&verdict.reason, verdict.retryable(), verdict.finish), (&Some(Reason::Hung), Some(true), true));
    assert_eq!(gist(&stated(working(), 100).at(195)), (Some("Hung"), false));
    assert_eq!(gist(&stated(working(), HOUR).at(100)), (Some("Hung"), false), "from a clock that is far ahead");
    assert_eq!(gist(&stated(working().note("idle-timeout", "30s"), 100).at(110)), (Some("Hung"), false));
    for containers in
        [vec![running("main").status("containerID", "containerd://next")], vec![running("main"), running("b")]]
    {
        assert_eq!(gist(&stated(pod(containers).note("on-hang", "fail"), 100).at(100)), (None, false));
    }
}

#[test]
fn what_may_not_be_hung_work_is_not_ended() {
    let failing = |containers: Vec<_>| stated(pod(containers).note("on-hang", "fail"), 100).at(100);
    assert_eq!(gist(&failing(vec![exited("work", 0, 9), running("main")])), (Some("Outlived"), false));
    assert!(!failing(vec![running("main"), waiting("istio-proxy", "ContainerCreating")]).finish);
    let by_flag = crate::build::policy(&[("on-hang", "fail")]);
    let notebook = stated(pod([running("main")]).policy("OnFailure"), 100);
    assert_eq!([notebook.clone(), notebook.of_job()].map(|pod| pod.under(&by_flag, 100).finish), [false, true]);
    assert!(!stated(working(), 100).under(&rules(&["name: W, action: wait, when: {running: {}}"]), 100).finish);
}

#[test]
fn a_setting_that_would_end_everything_or_cannot_be_read_is_a_mistake() {
    for (key, value) in [("idle-timeout", "0"), ("output-timeout", "0s"), ("progress-pattern", "step (")] {
        assert_eq!(working().note(key, value).reason(), Some(Reason::Misconfigured));
    }
}

#[test]
fn a_pod_of_a_job_is_ended_only_when_every_running_pod_is_hung() {
    let by_rule = rules(&["name: R, action: fail, when: {finding: Hung}"]);
    for (policy, on_hang) in [(Policy::default(), "fail"), (by_rule, "warn")] {
        let is_ended = |other: Pod| {
            let pods = json!([stated(rank("a").note("on-hang", on_hang), 100).0, other.0]);
            verdict_in(&pods, &policy, 100).finish
        };
        assert!(!is_ended(rank("b")) && !is_ended(rank("b").note("ignore", "true")) && !is_ended(stated(rank("b"), 1)));
        assert!(
            is_ended(stated(rank("b"), 100))
                && is_ended(rank("b").phase("Pending").set("status", "containerStatuses", json!([])))
                && is_ended(working())
        );
    }
}

#[test]
fn the_last_rank_to_hang_brings_the_others_back_to_be_judged() {
    let mut watch = Watch::controller(false);
    watch.see(&rank("b"), 90);
    let work = watch.event("ADDED", &stated(rank("a"), 100), 100).work;
    assert_eq!((action(&work), crate::watcher::trouble(&work)), (None, Some(FindingKind::Hung)));
    assert_eq!(watch.see(&stated(rank("b"), 110), 110), Some(Action::Deadline));
    let work = watch.store.wake(now(110), 9);
    let [WorkItem::Finish(finish), ..] = &*work else { panic!("{work:?}") };
    assert_eq!((&*finish.pod.name, finish.from_grace, finish.hung_with.is_some()), ("a", true, true));

    watch.see(&rank("b"), 111);
    assert_eq!(action(&watch.store.work("a", now(111))), None);
    let page = json!({"items": [rank("b").0]}).to_string();
    assert_eq!(
        ["j", "other"].map(|job| watch.store.has_work_of(page.as_bytes(), &[job.into()], None, at(111)).unwrap()),
        [true, false]
    );
}

#[test]
fn a_watcher_goes_by_its_own_clock_too_and_waits_after_an_outage() {
    let mut watch = Watch::controller(false);
    assert_eq!(watch.see(&stated(working(), 190), 100), Some(Action::Deadline));
    assert_eq!(action(&watch.store.work("u", now(195))), None);

    watch.store.set_watch_state(PODS, WatchState::Down, now(200));
    watch.store.set_watch_state(PODS, WatchState::Live, now(220));
    assert_eq!(watch.see(&stated(working(), 199), 220), None);
    assert_eq!(watch.wake(250), Some(Action::Deadline));
}

#[test]
fn a_progress_pattern_that_is_costly_to_compile_is_a_misconfiguration() {
    let under = |pattern: &str| pod([running("main")]).note("progress-pattern", pattern).at(5);
    assert_eq!(under(r"(?i)step \d+[\s\S]*loss").reason, None);
    let refused = under(&format!("(?i){}", r"\p{Any}{0}".repeat(100)));
    assert_eq!(refused.reason, Some(Reason::Misconfigured));
    assert!(refused.message.unwrap().contains("at most 64 classes"));
}
