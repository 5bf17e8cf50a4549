//! The operator's rules: each condition, their order, and how a watcher applies them.

use lastcall_core::plan::{Action, Warning, WorkItem};
use lastcall_core::policy::FindingKind;
use lastcall_core::policy::Policy;
use lastcall_core::rules::{Reason, Verdict};
use serde_json::{Value, json};

use crate::build::{Ctr, HOUR, Pod, at, event, exited, node, pod, rules, running, stamp, stuck, waiting};
use crate::watcher::{Watch, now, trouble, warning};

const NOT_FOUND: &str = "name: Gone, action: fail, for: 30s, retryable: false, hint: Push it., \
                         when: {waiting: {reason: ErrImagePull|ImagePullBackOff, message: not found}}";

fn failing(when: &str) -> Policy {
    rules(&[&format!("name: R, action: fail, for: 1m, when: {{{when}}}")])
}

fn reason(verdict: &Verdict) -> &str {
    verdict.reason.as_ref().map_or("", Reason::name)
}

/// At second 200, before any built-in grace has run out.
fn fails(when: &str, pod: &Pod, facts: &[Value]) -> bool {
    reason(&pod.judged(facts, &failing(when), 200)) == "R"
}

fn absent(name: &str) -> Ctr {
    waiting(name, "ErrImagePull").state("message", "failed to resolve: not found")
}

fn backing_off() -> Pod {
    pod([waiting("main", "ImagePullBackOff").state("message", "Back-off pulling image \"main:1\"")])
}

fn creating() -> Pod {
    pod([waiting("main", "ContainerCreating")]).phase("Pending").condition("PodReadyToStartContainers", false, "", 1)
}

fn told(what: &str, message: &str, first: u64, last: u64) -> Value {
    let mut event = event(what, last, 2);
    (event["message"], event["firstTimestamp"]) = (message.into(), stamp(first).into());
    event
}

#[test]
fn a_fail_rule_gives_its_name_its_hint_and_its_word_on_retrying() {
    let (policy, pod) = (rules(&[NOT_FOUND]), pod([absent("main")]));
    assert_eq!((pod.under(&policy, 30).reason, pod.under(&policy, 30).due), (None, Some(at(31))));
    let verdict = pod.under(&policy, 31);
    assert_eq!((reason(&verdict), verdict.retryable(), verdict.finish), ("Gone", Some(false), true));
    assert_eq!((verdict.container.as_deref(), verdict.hint()), (Some("main"), Some("Push it.")));
    let message = verdict.message.unwrap();
    assert!(message.contains("failed to resolve: not found") && message.ends_with("Hint: Push it."), "{message}");
}

#[test]
fn names_and_reasons_match_whole_and_messages_anywhere() {
    let pod = pod([absent("main")]);
    assert!(fails("waiting: {container: m.*, reason: Err.*, message: resolve}", &pod, &[]));
    let names = ["main.*", "x|m.*", ".*", "ain.*", "main-.*", "m|x.*"];
    let matches = names.map(|it| fails(&format!("waiting: {{container: {it}}}"), &pod, &[]));
    assert_eq!(matches, [true, true, true, false, false, false]);
    for miss in ["container: mai", "reason: ImagePull", "reason: Err|Pull", "message: ^resolve"] {
        assert!(!fails(&format!("waiting: {{{miss}}}"), &pod, &[]), "{miss}");
    }
}

#[test]
fn a_back_off_that_leaves_its_cause_out_takes_it_from_the_event() {
    let failure = told("Failed/main", "Failed to pull image \"main:1\": not found", 2, 190);
    assert!(fails("waiting: {message: not found}", &backing_off(), &[failure]));
    assert!(!fails("waiting: {message: not found}", &backing_off(), &[]));
}

#[test]
fn a_rule_takes_no_other_work_with_it() {
    let looping = || waiting("b", "CrashLoopBackOff").restarted(5, 100);
    let spared = [
        ("waiting: {}", pod([running("main"), absent("istio-proxy")])),
        ("waiting: {}", pod([running("a"), absent("b")]).of_job()),
        ("waiting: {}", pod([exited("a", 0, 9), absent("b")]).of_job()),
        ("waiting: {}", pod([waiting("main", "PodInitializing")]).init([running("fetch")])),
        ("waiting: {}", pod([backing_off_from("old:1")])),
        ("restarts: {atLeast: 3}", pod([running("a"), looping()]).policy("OnFailure")),
        ("restarts: {atLeast: 3}", pod([exited("a", 0, 9), looping()]).policy("OnFailure")),
        ("running: {kind: main}", pod([exited("a", 0, 9), running("b")])),
        ("running: {container: proxy}", stuck()),
        ("finding: Unfinished", stuck()),
        ("running: {}", pod([running("main")]).deleted(100, 500)),
        ("running: {}", pod([running("main")]).note("ignore", "true")),
    ];
    for (when, pod) in spared {
        assert!(!fails(when, &pod, &[]), "{when} {}", pod.0);
    }
    assert!(fails("restarts: {atLeast: 3}", &pod([running("a"), looping()]).note("fail-fast", "true"), &[]));
    assert!(fails("finding: Outlived", &pod([exited("a", 0, 9), running("b")]), &[]));
}

fn backing_off_from(image: &str) -> Ctr {
    waiting("main", "ImagePullBackOff").state("message", format!("Back-off pulling image \"{image}\""))
}

#[test]
fn restarts_count_until_the_container_has_ended() {
    let restarted = |container: Ctr, times| pod([container.restarted(times, 100)]).policy("OnFailure");
    assert!(fails("restarts: {atLeast: 3}", &restarted(waiting("main", "CrashLoopBackOff"), 3), &[]));
    assert!(fails("restarts: {atLeast: 3}", &restarted(running("main"), 3), &[]));
    assert!(!fails("restarts: {atLeast: 3}, finding: CrashLoop", &restarted(running("main"), 3), &[]));
    assert!(!fails("restarts: {atLeast: 3}", &restarted(running("main"), 2), &[]));
    assert!(!fails("restarts: {atLeast: 3}", &restarted(exited("main", 0, 150), 3), &[]));
}

#[test]
fn running_counts_from_the_container_s_start() {
    let initialising = pod([waiting("main", "PodInitializing")]).init([running("fetch")]);
    assert_eq!(initialising.under(&failing("running: {kind: init}"), 5).due, Some(at(62)));
    assert!(!fails("running: {kind: main}", &initialising, &[]));
    assert!(!fails("running: {}", &creating().init([running("mesh").native()]), &[]));
}

#[test]
fn an_event_counts_only_from_the_present_trouble() {
    let mount = |first, last| told("FailedMount", "secret \"a\" not found", first, last);
    let when = "event: {reason: FailedMount, message: secret}";
    assert!(fails(when, &creating(), &[mount(2, 190)]));
    assert!(fails(
        when,
        &pod([waiting("a", "X"), waiting("b", "X")]).set("status", "conditions", json!([])),
        &[mount(2, 190)]
    ));
    assert!(!fails("event: {notMessage: secret}", &creating(), &[mount(2, 190)]));
    assert!(!fails(when, &creating(), &[mount(150, 190)]), "too young");
    assert!(!fails(when, &creating(), &[mount(2, 20), event("FailedAttachVolume", 190, 9)]), "it stopped coming");
    assert!(!fails(when, &pod([running("main")]), &[mount(2, 190)]), "the pod got past it");
    assert!(!fails(when, &pod([absent("main")]), &[mount(2, 190), event("Failed/main", 195, 9)]), "and so did this");

    let of_sidecar = told("Failed/istio-proxy", "Failed to pull image", 2, 190);
    let beside = pod([waiting("main", "CreateContainerError"), absent("istio-proxy")]);
    assert!(!fails("event: {message: pull}", &beside, &[of_sidecar]));
    assert!(!fails("event: {}", &creating(), &[told("FailedScheduling", "0/1", 0, 190)]));
}

#[test]
fn the_scheduler_s_latest_word_replaces_its_others() {
    let unscheduled = creating().unscheduled("Unschedulable");
    let no_claim = || told("FailedScheduling", "claim not found", 0, 0);
    assert!(fails("event: {message: claim}", &unscheduled, &[no_claim()]));
    assert!(!fails("event: {message: claim}", &unscheduled, &[no_claim(), told("FailedScheduling", "full", 9, 9)]));
}

#[test]
fn a_wait_rule_shields_from_later_rules_and_the_built_in_graces() {
    let wait = "name: Patience, action: wait, when: {waiting: {}}";
    for pod in
        [pod([absent("main")]), pod([waiting("main", "InvalidImageName")]), creating().note("pending-grace", "1s")]
    {
        let verdict = pod.under(&rules(&[wait, NOT_FOUND]), HOUR);
        assert_eq!((reason(&verdict), verdict.due, &*verdict.rule.as_ref().unwrap().name), ("", None, "Patience"));
    }
    let essential = pod([exited("main", 0, 9), absent("db")]).note("main", "main").note("essential", "db");
    assert_eq!(
        (essential.reason(), essential.under(&rules(&[wait]), HOUR).reason),
        (Some(Reason::SidecarFailed), None)
    );
    assert_eq!(reason(&pod([absent("main")]).under(&rules(&[NOT_FOUND, wait]), HOUR)), "Gone");
    let failed = pod([exited("a", 1, 9), absent("b")]);
    assert_eq!(reason(&failed.under(&rules(&[wait]), HOUR)), "ContainerFailed");
}

#[test]
fn the_first_rule_that_has_held_long_enough_wins() {
    let slow = "name: Slow, action: fail, for: 2m, when: {waiting: {}}";
    let (policy, pod) = (rules(&[slow, NOT_FOUND]), pod([absent("main")]));
    assert_eq!([60, HOUR].map(|second| reason(&pod.under(&policy, second)).to_owned()), ["Gone", "Slow"]);
    let elsewhere = format!("{NOT_FOUND}, match: {{namespaces: [other]}}");
    assert_eq!(reason(&pod.under(&rules(&[&elsewhere]), HOUR)), "ImagePullFailed");
}

#[test]
fn a_warn_rule_gives_the_finding_and_ends_nothing() {
    let long = "name: Long, action: warn, for: 1m, hint: Look., when: {running: {}}";
    let working = pod([running("main")]);
    assert!(working.under(&rules(&[long]), 61).finding.is_none());
    let verdict = working.under(&rules(&[long]), 62);
    let found = verdict.finding.as_ref().unwrap();
    assert_eq!((found.kind.name(), found.since, &*found.hint, reason(&verdict)), ("Long", at(2), "Look.", ""));

    let too_long = "name: TooLong, action: fail, for: 5m, when: {finding: Long}";
    assert_eq!(reason(&working.under(&rules(&[long, too_long]), 302)), "TooLong");
    let renamed = stuck().under(&rules(&["name: Label, action: warn, when: {finding: Unfinished}"]), HOUR);
    assert_eq!((reason(&renamed), renamed.finding.as_ref().unwrap().kind.name()), ("Completed", "Label"));
}

#[test]
fn a_watcher_needs_the_whole_time_and_then_proof() {
    let mut watch = Watch::under(rules(&[NOT_FOUND]));
    assert_eq!(watch.see(&pod([absent("main")]), HOUR), None);
    watch.hear(&event("Failed/main", HOUR + 20, 2), HOUR + 20);
    assert_eq!([29, 40].map(|second| watch.wake(HOUR + second)), [None; 2]);
    watch.hear(&event("Pulling/main", HOUR + 41, 3), HOUR + 41);
    assert_eq!(watch.wake(HOUR + 50), None);
    watch.hear(&event("Failed/main", HOUR + 51, 3), HOUR + 51);
    assert_eq!(watch.wake(HOUR + 51), None);
    let work = watch.store.wake(now(HOUR + 53), 9);
    let [WorkItem::Finish(finish), ..] = &*work else { panic!("{work:?}") };
    assert!(finish.from_grace && finish.unrecoverable && finish.record.1.contains(r#""hint":"Push it.""#));
}

#[test]
fn a_clock_runs_on_between_attempts_and_stops_at_another_error() {
    let due_after = |between: &Pod| {
        let mut watch = Watch::under(failing("waiting: {reason: ErrImagePull, message: not found}"));
        for (pod, second) in [(&pod([absent("main")]), 10), (between, 20), (&pod([absent("main")]), 30)] {
            watch.see(pod, second);
        }
        watch.store.next_wake()
    };
    assert_eq!(due_after(&backing_off()), Some(at(70)));
    assert_eq!(due_after(&pod([waiting("main", "ErrImagePull").state("message", "throttled")])), Some(at(90)));
}

#[test]
fn a_shield_holds_between_attempts_too() {
    let mut watch = Watch::under(rules(&["name: W, action: wait, when: {waiting: {message: not found}}"]));
    watch.see(&pod([absent("main")]), 10);
    watch.see(&backing_off(), 20);
    watch.hear(&event("Failed/main", HOUR, 2), HOUR);
    assert_eq!([0, 5].map(|second| watch.wake(HOUR + second)), [None; 2]);
}

#[test]
fn a_new_rule_waits_for_its_own_time_and_a_reload_keeps_the_clocks_of_the_others() {
    let mut watch = Watch::under(Policy::default());
    watch.see(&pod([running("main")]), 10);
    watch.store.set_policy(rules(&["name: Long, action: fail, for: 1h, when: {running: {}}"]));
    assert_eq!(watch.wake(2 * HOUR), None);
    watch.store.set_policy(rules(&[NOT_FOUND, "name: Long, action: fail, for: 50m, when: {running: {}}"]));
    assert_eq!([59, 60].map(|second| watch.wake(2 * HOUR + second)), [None, Some(Action::Deadline)]);
}

#[test]
fn a_running_container_is_not_failed_on_a_status_that_may_be_stale() {
    let mut watch = Watch::under(failing("running: {kind: main}"));
    watch.see(&pod([running("main"), waiting("istio-proxy", "ContainerCreating")]), 10);
    assert_eq!(watch.wake(HOUR), None);

    watch.list_nodes(&[node(false)], HOUR);
    let work = watch.event("MODIFIED", &pod([running("main")]), HOUR).work;
    assert_eq!((crate::watcher::action(&work), warning(&work)), (None, Some(Warning::NodeNotReady)));
}

#[test]
fn a_warn_rule_is_counted_and_told_of_under_its_name() {
    let mut watch = Watch::under(rules(&["name: Long, action: warn, when: {running: {}}"]));
    let work = watch.event("ADDED", &pod([running("main")]), HOUR).work;
    let long = FindingKind::Rule("Long".into());
    assert_eq!((watch.store.census().stuck[&long], trouble(&work)), (1, Some(long)));
}

#[test]
fn a_recorded_hint_is_believed_only_beside_the_condition() {
    let hint = |hint: &str| {
        let record = json!({"reason": "Gone", "hint": hint}).to_string();
        pod([absent("main")]).finished("Gone", 40).note("verdict", &record).phase("Failed").at(HOUR).rule_hint
    };
    assert_eq!((hint("said so").as_deref(), hint("forged")), (Some("said so"), None));
}

#[test]
fn the_gate_has_warning_even_of_a_rule_that_holds_at_once() {
    let mut watch = Watch::under(rules(&["name: R, action: fail, when: {restarts: {atLeast: 1}}"]));
    assert_eq!(watch.see(&pod([running("main").restarted(1, 9)]).policy("OnFailure"), 10), None);
    assert_eq!((watch.store.teardowns("n", at(10)).in_doubt, watch.wake(12)), (true, Some(Action::Deadline)));
}

#[test]
fn a_limit_on_running_time_holds_up_no_binding_until_its_last_minute() {
    let mut watch = Watch::under(rules(&["name: R, action: fail, for: 1h, hint: Hm., when: {running: {}}"]));
    watch.see(&pod([running("main")]), 10);
    assert!(!watch.store.teardowns("n", at(10)).in_doubt);

    let last_minute = watch.store.next_wake().unwrap().millis().abs_diff(at(0).millis()) / 1000;
    assert_eq!((watch.wake(last_minute), watch.store.teardowns("n", at(last_minute)).in_doubt), (None, true));
    assert_eq!([59, 60].map(|second| watch.wake(last_minute + second)), [None, Some(Action::Deadline)]);
}

#[test]
fn a_limit_on_running_time_is_foretold_in_the_words_of_its_verdict() {
    let policy = rules(&["name: R, action: fail, for: 1h, hint: Hm., when: {running: {}}"]);
    let [early, late] = [100, 2 * HOUR].map(|second| pod([running("main")]).judged(&[], &policy, second));
    assert_eq!((early.upcoming, early.message, early.rule), (late.reason, late.message, late.rule));
}

#[test]
fn the_recommended_rules_end_no_container_that_is_at_work() {
    let mut recommended = Policy::default();
    recommended.read_file(include_str!("../../../../deploy/policies/recommended.yaml")).unwrap();
    let crashing = |name| waiting(name, "CrashLoopBackOff").restarted(10, 190);
    let missing = waiting("a", "ErrImagePull").state("message", "manifest unknown");
    for (troubled, name) in [(crashing("a"), "KeepsCrashing"), (missing, "ImageNotFound")] {
        let beside =
            |other| pod([troubled.clone(), other]).policy("OnFailure").note("main", "a,b").under(&recommended, 200);
        assert_eq!([reason(&beside(running("b"))), reason(&beside(crashing("b")))], ["", name]);
    }
    let needs_its_proxy = pod([running("main"), crashing("daprd")]).policy("OnFailure").note("essential", "daprd");
    assert_eq!(reason(&needs_its_proxy.note("fail-fast", "true").under(&recommended, 200)), "");
}
