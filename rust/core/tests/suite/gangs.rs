//! Pods that can only make progress together.

use lastcall_core::plan::{Action, Finish, WorkItem};
use lastcall_core::policy::Policy;
use serde_json::{Value, json};

use crate::build::{HOUR, Pod, at, exited, job, look_at, pod, rules, running, stamp, verdict_in};
use crate::hangs::stated;
use crate::watcher::{Watch, action, now, trouble};

fn named(pod: Pod, name: &str) -> Pod {
    pod.note("on-hang", "fail").set("metadata", "name", name).set("metadata", "uid", name)
}

fn ranked(index: u32, pod: Pod) -> Pod {
    named(pod, &index.to_string()).of_job().annotate("batch.kubernetes.io/job-completion-index", &index.to_string())
}

fn rank(index: u32) -> Pod {
    ranked(index, pod([running("main")]))
}

fn indexed(mut spec: Value) -> Value {
    (spec["completionMode"], spec["completions"]) = ("Indexed".into(), 2.into());
    job(&spec, &json!({"active": 2}))
}

/// The first pod's finding, and whether it is to be ended.
fn gist(objects: &[Value], second: u64) -> (Option<String>, bool) {
    let verdict = verdict_in(&objects.into(), &Policy::default(), second);
    (verdict.finding.map(|found| found.kind.name().into()), verdict.finish)
}

fn hung(is_ended: bool) -> (Option<String>, bool) {
    (Some("Hung".into()), is_ended)
}

fn finish(work: &[WorkItem]) -> &Finish {
    work.iter().find_map(|item| if let WorkItem::Finish(finish) = item { Some(finish) } else { None }).unwrap()
}

#[test]
fn a_quiet_member_of_a_working_gang_has_no_finding() {
    assert_eq!(gist(&[stated(rank(0), 100).0, rank(1).0], 100), (None, false));
    assert_eq!(gist(&[stated(rank(0), 100).0, stated(rank(1), 100).0], 100), hung(true));

    let mut watch = Watch::controller(false);
    watch.see(&rank(1), 90);
    assert_eq!(trouble(&watch.event("ADDED", &stated(rank(0).note("on-hang", "warn"), 100), 100).work), None);
    watch.see(&stated(rank(1).note("on-hang", "warn"), 100), 100);
    assert!(trouble(&watch.store.wake(now(101), 9)).is_some());
}

#[test]
fn a_hung_gang_keeps_its_finding_when_nobody_confirms_the_statements() {
    assert_eq!(gist(&[stated(rank(0), 100).0, stated(rank(1), 100).0], HOUR), hung(false));
    assert_eq!(gist(&[stated(rank(0), HOUR).0, stated(rank(1), 100).0], HOUR), hung(false));
}

#[test]
fn labels_make_one_gang_of_several_owners_within_a_namespace() {
    for label in ["jobset.sigs.k8s.io/jobset-name", "spark-app-selector"] {
        let member = |name, group: &str| {
            named(pod([running("main")]), name).set("metadata", "labels", json!({label: group, "spark-role": "driver"}))
        };
        let quiet = stated(member("worker", "a").note("main", "main").of_job(), 100);
        let beside = |other: Pod| gist(&[quiet.0.clone(), other.0], 100);
        assert_eq!(beside(member("leader", "a")), (None, false));
        assert_eq!(beside(member("leader", "b")), hung(true));
        assert_eq!(beside(member("leader", "a").set("metadata", "namespace", "other")), hung(true));

        let mut watch = Watch::controller(false);
        let work = watch.event("ADDED", &quiet, 100).work;
        let (gang, selector) = finish(&work).hung_with.clone().unwrap();
        let page = json!({"items": [member("unwatched", "a").0]}).to_string();
        assert!(watch.store.has_work_of(page.as_bytes(), &gang, None, at(100)).unwrap());
        assert_eq!(selector, format!("{label}=a"));
    }
}

#[test]
fn the_last_rank_gets_a_whole_time_out_after_another_has_exited() {
    let done = ranked(1, pod([exited("main", 0, 200)]).phase("Succeeded"));
    let draining = ranked(1, pod([exited("main", 0, 200), running("istio-proxy")]));
    for other in [done.clone(), draining, rank(1).deleted(200, 30)] {
        let at = |second| gist(&[stated(rank(0), second).0, other.0.clone()], second);
        assert_eq!([at(1999), at(2000)], [(None, false), hung(true)]);
    }

    let mut watch = Watch::controller(false);
    watch.see(&done, 200);
    assert_eq!(watch.see(&stated(rank(0), 1990), 1990), None);
    assert_eq!(watch.wake(2000), Some(Action::Deadline));
}

#[test]
fn a_shard_has_its_finding_at_once_and_is_ended_alone_only_if_it_says_so() {
    let (turns, alone) =
        (indexed(json!({"parallelism": 1})), indexed(json!({"parallelism": 2, "backoffLimitPerIndex": 0})));
    for job in [turns, alone.clone()] {
        let beside = |pod: Pod| gist(&[stated(pod, 100).0, rank(1).0, job.clone()], 100);
        assert_eq!(beside(rank(0)), hung(false));
        assert_eq!(beside(rank(0).note("gang", "false")), hung(true));
        assert_eq!(beside(rank(0).note("gang", "true")), (None, false));
    }
    assert_eq!(gist(&[stated(rank(0).set("spec", "subdomain", "ranks"), 100).0, rank(1).0, alone], 100), (None, false));

    let work = Watch::controller(false).event("ADDED", &stated(rank(0).note("gang", "false"), 100), 100).work;
    assert_eq!((&finish(&work).hung_with, &*finish(&work).counts_as), (&None, "0"));
}

#[test]
fn a_shard_that_has_failed_holds_no_other_up() {
    let mut shards = indexed(json!({"parallelism": 2, "backoffLimitPerIndex": 0}));
    shards["status"]["failedIndexes"] = "1".into();
    let rows = |pod: Pod| look_at(&json!([pod.0, shards]), &Policy::default(), HOUR).audit(at(HOUR)).len();
    assert_eq!([rows(rank(0)), rows(rank(0).set("spec", "subdomain", "ranks"))], [0, 1]);
}

#[test]
fn a_new_leader_completes_an_ending_and_spares_the_replacements() {
    let by_rule = rules(&["name: R, action: fail, when: {finding: Hung}"]);
    for (policy, on_hang, reason) in [(Policy::default(), "fail", "Hung"), (by_rule, "warn", "R")] {
        let old = |index| stated(rank(index).note("on-hang", on_hang), 100);
        let mut first = Watch::under(policy.clone());
        first.see(&old(1), 100);
        first.see(&old(0), 100);
        let work = first.store.work("0", now(105));
        let Finish { record: (key, record), counts_as, .. } = finish(&work);
        assert_eq!(counts_as, "j");

        let ended =
            ranked(0, pod([exited("main", 143, 106)]).phase("Failed")).finished(reason, 105).annotate(key, record);
        let replacement = named(rank(0), "again").set("metadata", "creationTimestamp", stamp(110));
        let mut next = Watch::under(policy);
        next.list(&[replacement.clone(), old(1), ended], 120);
        next.store.wake(now(121), 9);
        let work = next.store.work("1", now(125));
        assert_eq!((finish(&work).action, &finish(&work).hung_with), (Action::Deadline, &None));

        next.see(&stated(replacement.note("on-hang", on_hang), 130), 130);
        assert_eq!(action(&next.store.work("again", now(140))), None);
    }
}
