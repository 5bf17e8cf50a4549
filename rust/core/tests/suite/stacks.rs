//! Which rank a hung gang waits for, and which of several failures came first.

use lastcall_core::plan::WorkItem;
use lastcall_core::policy::Policy;
use lastcall_core::store::Target;
use lastcall_core::workload::Engine;
use serde_json::{Value, json};

use crate::build::{Pod, at, exited, job, look_at, pod, running, stamp};
use crate::watcher::{Watch, now, openings};
use crate::workloads::ended;

const STATED: u64 = 1000;

/// The innermost first, each as `FUNCTION FILE:LINE`.
fn stack(ranks: &[u16], frames: &str) -> Value {
    let frame = |text: &str| {
        let (function, (file, line)) = text.split_once(' ').map(|(a, b)| (a, b.split_once(':').unwrap())).unwrap();
        json!({"function": function, "file": file, "line": line.parse::<u32>().unwrap()})
    };
    json!({"ranks": ranks, "frames": frames.split(", ").map(frame).collect::<Value>()})
}

fn reducing() -> Value {
    stack(&[0], "all_reduce /app/train.py:3, <module> /app/train.py:9")
}

fn loading() -> Value {
    stack(&[0], "wait stdlib/threading.py:629, load_batch /app/train.py:5, <module> /app/train.py:8")
}

fn member(rank: usize, pod: Pod) -> Pod {
    let pod = pod.of_job().set("metadata", "name", format!("j-{rank}")).set("metadata", "uid", rank.to_string());
    let pod = pod.set("spec", "nodeName", format!("node-{rank}")).set("status", "startTime", stamp(0));
    pod.annotate("batch.kubernetes.io/job-completion-index", &rank.to_string())
}

fn stated(pod: Pod, mut details: Value, since: u64) -> Pod {
    let mut pod =
        pod.condition("lastcall/Hung", true, "Idle", since).condition("lastcall/HangDetails", true, "Idle", since);
    details["containers"] = json!(["main-id"]);
    pod.0["status"]["conditions"][3]["message"] = details.to_string().into();
    pod
}

fn hung(rank: usize, stack: &Value) -> Pod {
    let stacks = if stack.is_null() { json!({}) } else { json!({"stacks": [stack]}) };
    stated(member(rank, pod([running("main")])), stacks, STATED)
}

/// What `audit` says before the evidence, and the culprits.
fn audited(pods: impl IntoIterator<Item = Pod>) -> (String, Vec<String>) {
    let saved: Value = pods.into_iter().map(|it| it.0).collect();
    let row = look_at(&saved, &Policy::default(), STATED).audit(at(STATED)).remove(0);
    (row.found.message.trim_end_matches("said so").trim().into(), row.culprits)
}

fn gang(stacks: &[Value]) -> (String, Vec<String>) {
    audited(stacks.iter().enumerate().map(|(rank, stack)| hung(rank, stack)))
}

#[test]
fn a_small_group_beside_a_large_one_is_the_culprit() {
    let sentence =
        "3 of 4 ranks wait in all_reduce (train.py:3). Rank 2 (j-2 on node-2) is in load_batch (train.py:5).";
    assert_eq!(gang(&[reducing(), reducing(), loading(), reducing()]), (sentence.into(), vec!["j-2".into()]));
}

#[test]
fn there_is_none_where_all_agree_or_no_majority_does_or_too_few_could_be_read() {
    let of_another_program = json!({"ranks": [0], "threads": [{"program": "python", "state": "S", "count": 1}]});
    let cases = [
        (vec![reducing(); 3], "All 3 ranks wait in all_reduce (train.py:3), so none of them is the culprit."),
        (vec![reducing(), loading()], "No majority of the 2 ranks is in one place, so there is no culprit. Rank 0 "),
        (
            vec![reducing(), reducing(), of_another_program],
            "2 of 3 ranks wait in all_reduce (train.py:3). 1 could not be",
        ),
        (vec![reducing(), reducing(), loading(), Value::Null, Value::Null], "No majority of the 5 ranks"),
        (vec![Value::Null; 2], ""),
    ];
    for (stacks, opening) in cases {
        let (sentence, culprits) = gang(&stacks);
        assert!(sentence.starts_with(opening) && culprits.is_empty(), "{sentence}");
    }
}

#[test]
fn a_library_that_polls_splits_no_group_but_another_caller_or_a_stop_does() {
    let in_torch = |line: u32, caller: &str| {
        let library = format!("all_reduce site-packages/torch/c10d.py:{line}, wrapper site-packages/torch/log.py:81");
        stack(&[0], &format!("{library}, sync /train.py:3, {caller}"))
    };
    let (sentence, culprits) = gang(&[
        in_torch(1, "train /train.py:20"),
        in_torch(2, "train /train.py:20"),
        in_torch(1, "evaluate /train.py:30"),
    ]);
    assert!(sentence.ends_with("is in all_reduce (train.py:3), by way of evaluate (train.py:30)."), "{sentence}");
    assert_eq!(culprits, ["j-2"]);

    let mut stopped = reducing();
    stopped["stopped"] = true.into();
    assert!(gang(&[stopped, reducing(), reducing()]).0.contains("Rank 0 (j-0 on node-0) is stopped in all_reduce"));
}

#[test]
fn each_role_is_compared_apart_and_a_lone_pod_within_itself() {
    let of = |rank, role: &str, stack: Value| {
        let labels = json!({"jobset.sigs.k8s.io/jobset-name": "w", "jobset.sigs.k8s.io/replicatedjob-name": role});
        hung(rank, &stack).set("metadata", "labels", labels)
    };
    let (sentence, culprits) =
        audited([of(0, "server", loading()), of(1, "worker", reducing()), of(2, "worker", reducing())]);
    assert!(sentence.starts_with("All 2 worker ranks wait") && culprits.is_empty(), "{sentence}");

    let stacks = json!({"stacks": [stack(&[0, 1, 3], "barrier /a.py:1"), stack(&[2], "load /a.py:2")]});
    let sentence = "3 of 4 ranks wait in barrier (a.py:1). Rank 2 (p on n) is in load (a.py:2).";
    assert_eq!(audited([stated(pod([running("main")]), stacks, STATED)]).0, sentence);
}

#[test]
fn a_dead_peer_is_the_culprit_but_the_pods_of_an_earlier_attempt_are_not_counted() {
    let created = |pod: Pod, second| pod.set("metadata", "creationTimestamp", stamp(second));
    let dead = member(2, pod([exited("main", 9, 5)]).phase("Failed"));
    let gang = |second| {
        [reducing(), reducing()].into_iter().enumerate().map(move |(rank, it)| created(hung(rank, &it), second))
    };
    let later = |pods: Vec<Pod>| {
        let mut store = look_at(&pods.into_iter().map(|it| it.0).collect(), &Policy::default(), 9999);
        let target = Target { engine: Engine::of("batch/v1", "Job"), name: "j".into() };
        store.stacks(&target, at(9999)).remove(0).0
    };
    let found = later(gang(0).chain([dead.clone()]).collect());
    assert!(found.sentence.ends_with("Rank 2 (j-2 on node-2) failed before that, with exit code 9."), "{found:?}");
    assert_eq!(found.culprits, ["j-2"]);

    let earlier = stated(member(3, pod([running("main")])), json!({"stacks": [loading()]}), 3).finished("Hung", 4);
    let found = later(gang(10).chain([dead, earlier.phase("Failed")]).collect());
    assert!(found.sentence.starts_with("All 2 ranks") && found.culprits.is_empty(), "{found:?}");
}

fn endings(work: &[WorkItem]) -> Vec<String> {
    let message = |it: &WorkItem| if let WorkItem::Finish(it) = it { it.verdict.message.clone() } else { None };
    work.iter().filter_map(message).collect()
}

#[test]
fn no_rank_is_ended_before_the_stacks_are_compared_and_the_last_has_the_same_sentence() {
    let mut watch = Watch::controller(false);
    let pods = [reducing(), reducing(), loading()].into_iter().enumerate();
    let pods: Vec<_> = pods.map(|(rank, it)| hung(rank, &it).note("on-hang", "fail")).collect();
    (0..3).for_each(|rank| drop(watch.event("ADDED", &member(rank, pod([running("main")])), 0)));
    let mut work: Vec<_> = pods.iter().flat_map(|pod| watch.event("MODIFIED", pod, STATED).work).collect();
    work.extend(watch.store.wake(now(STATED), 99));
    let all = endings(&work);
    assert!(all.len() == 3 && all.iter().all(|it| it.starts_with("2 of 3 ranks wait")), "{all:#?}");

    pods[1..].iter().for_each(|pod| drop(watch.event("DELETED", pod, STATED)));
    watch.store.wake(now(STATED + 1), 99);
    assert_eq!(endings(&watch.store.work("0", now(STATED + 1))), all[..1]);
}

#[test]
fn a_hang_that_was_told_of_without_stacks_is_told_of_again_with_them() {
    let mut watch = Watch::controller(false);
    let mut told = |stacks: [Value; 3], second| {
        let mut work: Vec<_> =
            (0..3).flat_map(|rank| watch.event("MODIFIED", &hung(rank, &stacks[rank]), second).work).collect();
        work.extend(watch.store.wake(now(second), 99));
        openings(&work).last().map(|it| (it.insight, it.note.clone().unwrap()[..6].to_owned()))
    };
    assert_eq!(told([Value::Null, Value::Null, Value::Null], STATED), Some((0, "said s".into())));
    assert_eq!(told([reducing(), reducing(), loading()], STATED + 9), Some((2, "2 of 3".into())));
}

#[test]
fn a_dry_run_s_statement_ends_nothing_and_odd_details_leave_the_sentence_to_go_by() {
    let failing = || pod([running("main")]).note("on-hang", "fail");
    assert!(stated(failing(), json!({"version": 9, "new": 1}), STATED).at(STATED).finish);
    let trial = stated(failing(), json!({"dryRun": true}), STATED).at(STATED);
    assert!(trial.finding.is_some() && !trial.finish);

    let mut odd = stated(failing(), json!({}), STATED);
    odd.0["status"]["conditions"][3]["message"] = "[".into();
    assert!(odd.at(STATED).finding.is_none(), "the sentence names no container");
}

#[test]
fn of_ranks_that_crash_together_the_first_is_named_with_its_node_and_of_retries_the_last() {
    let message = |pods: &[Pod]| {
        let saved = pods.iter().map(|it| it.0.clone()).chain([job(&json!({}), &ended("Failed", 99))]).collect();
        look_at(&saved, &Policy::default(), 99).ending("j", at(99)).unwrap().message
    };
    let crashed = |rank, code, second| member(rank, pod([exited("main", code, second)]).phase("Failed"));
    let first = message(&[crashed(0, 1, 52), crashed(1, 137, 50), crashed(2, 1, 51)]);
    assert!(first.starts_with("Pod j-1 on node node-1 was the first of 3 to fail"), "{first}");
    let tied = message(&[crashed(0, 1, 50), crashed(1, 139, 50)]);
    assert!(tied.starts_with("Pod j-1 on node node-1 was among the first of 2"), "{tied}");
    let retried = message(&[crashed(0, 1, 50), crashed(1, 2, 70).set("status", "startTime", stamp(60))]);
    assert!(retried.starts_with("Pod j-1: "), "{retried}");
}
