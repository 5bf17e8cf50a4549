//! Findings: of one pod, of a Job, in an audit, and as the controller tells of them.

use lastcall_core::plan::{Action, Installation, Mode, Observer, Receiver, Warning, WorkItem};
use lastcall_core::policy::FindingKind;
use lastcall_core::policy::Policy;
use lastcall_core::rules::Verdict;
use lastcall_core::store::{Row, Store};
use serde_json::{Value, json};

use crate::build::{
    Ctr, HOUR, Pod, at, event, exited, job, look_at, node, observer, pod, rules, running, saying, stamp, stuck, waiting,
};
use crate::watcher::{Watch, action, now, openings, trouble, warning};

fn name(verdict: &Verdict) -> Option<String> {
    verdict.finding.as_ref().map(|found| found.kind.name().into())
}

fn words(verdict: &Verdict) -> String {
    verdict.finding.as_ref().map(|found| format!("{} {}", found.message, found.hint)).unwrap()
}

fn creating() -> Pod {
    pod([waiting("main", "ContainerCreating")]).phase("Pending").condition("PodReadyToStartContainers", false, "", 1)
}

fn looping(name: &str) -> Ctr {
    waiting(name, "CrashLoopBackOff").restarted(7, HOUR - 60)
}

fn held(pod: Pod) -> Pod {
    pod.set("metadata", "finalizers", json!(["example.com/keep"]))
}

fn asking(container: Ctr, requests: &Value) -> Ctr {
    container.spec("resources", json!({"requests": requests}))
}

fn named(pod: Pod, name: &str) -> Pod {
    pod.set("metadata", "name", name).set("metadata", "uid", name)
}

fn rank(index: u32, pod: Pod) -> Pod {
    named(pod, &format!("rank-{index}"))
        .of_job()
        .annotate("batch.kubernetes.io/job-completion-index", &index.to_string())
}

fn refusal(when: u64) -> Value {
    let mut refusal = event("FailedCreate", when, 1);
    refusal["involvedObject"] = json!({"kind": "Job", "uid": "j"});
    refusal["message"] = "Error creating: pods \"j-x\" is forbidden: exceeded quota: team".into();
    refusal
}

fn audit(objects: &[Value]) -> Vec<Row> {
    look_at(&objects.into(), &Policy::default(), HOUR).audit(at(HOUR))
}

fn gist(rows: &[Row]) -> Vec<String> {
    rows.iter()
        .map(|row| format!("{}/{} {} {}", row.kind, row.name, row.found.kind.name(), row.pods.join(",")))
        .collect()
}

#[test]
fn each_finding_quotes_its_cause() {
    let cases = [
        ("Unscheduled", creating().unscheduled("Unschedulable"), vec![], "said so"),
        ("Volume", creating(), vec![event("FailedMount", 9, 1)], "said so"),
        ("Sandbox", creating(), vec![event("FailedMount", 5, 1), event("FailedCreatePodSandBox", 9, 1)], "node n"),
        ("NotStarted", creating(), vec![], "ContainerCreating"),
        ("NotStarted", creating(), vec![event("FailedMount", 5, 1), event("Pulling/main", 9, 1)], "a pull"),
        ("Image", pod([waiting("main", "ImagePullBackOff")]), vec![], "main:1"),
        ("Start", pod([waiting("main", "CreateContainerConfigError")]), vec![], "CreateContainerConfigError"),
        ("CrashLoop", pod([looping("main")]).policy("OnFailure"), vec![], "7 times, last with exit code 1"),
        ("Outlived", pod([exited("work", 0, 10), running("envoy")]), vec![], "lastcall/sidecars: envoy"),
        ("SidecarDown", pod([running("work"), exited("istio-proxy", 1, 10)]), vec![], "istio-proxy"),
        ("NodeLost", pod([running("main")]), vec![node(false)], "is not Ready"),
        ("Finalizer", held(pod([exited("main", 0, 10)]).phase("Succeeded").deleted(20, 0)), vec![], "example.com/keep"),
        ("Misconfigured", stuck().note("dran", "1s"), vec![], "lastcall/drain"),
        ("Unfinished", stuck(), vec![], "lastcall/enabled=true"),
    ];
    for (expected, pod, facts, quoted) in cases {
        let verdict = pod.beside(&facts, HOUR);
        assert_eq!(name(&verdict).as_deref(), Some(expected));
        assert!(words(&verdict).contains(quoted) && verdict.message.is_some(), "{}", words(&verdict));
    }
}

#[test]
fn a_node_is_gone_only_if_every_node_is_known() {
    let elsewhere = pod([running("main")]).set("spec", "nodeName", "other");
    assert_eq!(name(&elsewhere.beside(&[node(true)], HOUR)), None);

    let mut watch = Watch::new(Mode::Observer(Observer::default()));
    watch.list(&[elsewhere], 0);
    watch.list_nodes(&[node(true)], 0);
    assert!(words(&watch.store.take_verdicts(at(HOUR)).next().unwrap()).starts_with("Node other is gone"));
}

#[test]
fn each_reading_of_an_outlived_pod_does_what_the_hint_says() {
    let unclear = pod([exited("pgbouncer", 0, 10), running("etl"), running("logs")]).note("sidecars", "logs");
    let hint = unclear.at(HOUR).finding.unwrap().hint;
    let readings = hint.split("lastcall/sidecars: ").skip(1).map(|it| it.split_once(' ').unwrap());
    let followed = readings.map(|(names, says)| (unclear.clone().note("sidecars", names).at(HOUR).finish, &says[..14]));
    assert_eq!(followed.collect::<Vec<_>>(), [(true, "would stop etl"), (false, "would stop not")]);
}

#[test]
fn a_start_that_is_getting_somewhere_is_offered_no_grace_and_no_log() {
    let owning = saying(event("VolumePermissionChangeInProgress", HOUR - 30, 9), "Setting volume ownership");
    let volume = [owning, saying(event("FailedMount", HOUR - 9, 9), "Unable to attach or mount volumes: timed out")];
    for verdict in
        [creating().beside(&volume, HOUR), creating().beside(&[event("Pulling/main", 9, 1)], HOUR), creating().at(8)]
    {
        assert!(!words(&verdict).contains("grace") && !words(&verdict).contains("log"), "{}", words(&verdict));
    }
    assert!(words(&creating().beside(&volume, HOUR)).starts_with("Setting volume ownership"));
    assert!(words(&creating().at(HOUR)).contains("even one that would have run"));

    let impatient = creating().note("pending-grace", "5m");
    assert_eq!([HOUR, 2 * HOUR].map(|second| impatient.beside(&volume, second).finish), [false, true]);
}

#[test]
fn an_unfinished_pod_goes_on_only_with_what_runs() {
    let blocked = pod([waiting("main", "PodInitializing")]).init([exited("fetch", 1, 10)]);
    assert!(words(&blocked.at(HOUR)).contains("the pod still waits to start main."));
    let outlived = pod([exited("main", 0, 10), running("daprd"), waiting("vault-agent", "ErrImagePull")]).at(HOUR);
    assert!(words(&outlived).contains("goes on with daprd.") && outlived.message.unwrap().ends_with("by: daprd."));
}

#[test]
fn an_annotation_on_the_job_and_not_on_its_template_is_a_mistake() {
    let mut annotated = job(&json!({}), &json!({"active": 1}));
    annotated["metadata"]["annotations"] = json!({"lastcall/main": "main", "lastcall/enabled": "true"});
    let meshed = pod([exited("main", 0, 10), running("daprd")]).of_job();
    let verdict = meshed.beside(std::slice::from_ref(&annotated), HOUR);
    assert!(!verdict.finish && words(&verdict).starts_with("lastcall/main is on the Job itself"));

    let mut watch = Watch::controller(false);
    watch.list_jobs(std::slice::from_ref(&annotated), 0);
    assert_eq!(warning(&watch.event("ADDED", &meshed, 20).work), Some(Warning::Misconfigured));
    assert!(meshed.note("main", "main").beside(&[annotated], HOUR).finish);
}

#[test]
fn a_warning_gives_the_age_of_the_trouble() {
    for (pod, says) in
        [(creating(), "not started for 59m59s"), (pod([exited("a", 0, 0), running("b")]), "stuck for 1h ")]
    {
        let work = Watch::controller(false).event("ADDED", &pod, HOUR).work;
        assert!(matches!(&work[..], [WorkItem::Opening(it)] if it.note.as_ref().unwrap().contains(says)), "{work:?}");
    }
}

#[test]
fn shares_of_an_intel_card_are_no_gpus() {
    let requests =
        json!({"gpu.intel.com/i915": "1", "gpu.intel.com/memory.max": "8G", "gpu.intel.com/millicores": "500"});
    let rows = audit(&[pod([asking(exited("work", 0, 0), &requests), running("envoy")]).0]);
    assert_eq!(rows[0].found.held.gpus(), 1000);
}

#[test]
fn work_that_moves_has_none() {
    let recovered = running("main").state("startedAt", stamp(600)).restarted(3, 500);
    let cases = [
        pod([running("main"), running("other")]),
        pod([recovered]).policy("OnFailure"),
        pod([waiting("main", "PodInitializing")]).init([running("fetch")]),
        pod([running("main"), looping("shipper")]).policy("OnFailure").note("sidecars", "shipper"),
        pod([running("main"), exited("fetch", 0, 10)]).note("main", "main,fetch"),
        pod([looping("web")]).policy("Always"),
        pod([exited("main", 1, 10)]).phase("Failed"),
        creating().unscheduled("SchedulingGated").set("spec", "schedulingGates", json!([{"name": "queue"}])),
        creating().deleted(HOUR - 5, 30),
        held(stuck().deleted(HOUR - 5, 30)),
        held(pod([running("main")])),
    ];
    for pod in cases {
        assert_eq!(name(&pod.beside(&[node(true)], HOUR)), None, "{}", pod.0);
    }
    assert_eq!(name(&stuck().at(20)), None, "it is draining");
}

#[test]
fn work_is_stuck_once_its_finding_is_older_than_the_setting() {
    let stuck_at = |pod: Pod| pod.at(HOUR).finding.unwrap().stuck_at;
    assert_eq!(stuck_at(creating()), Some(at(601)));
    assert_eq!(stuck_at(creating().note("stuck-after", "2h")), Some(at(2 * HOUR + 1)));
    assert_eq!(stuck_at(creating().note("stuck-after", "off")), None);
    assert_eq!(audit(&[creating().note("stuck-after", "2h").0]), []);
}

#[test]
fn an_audit_has_a_row_for_each_workload_dearest_first() {
    let outlived = |requests: Value| pod([asking(exited("work", 0, 0), &requests), running("envoy")]);
    let mut of_cron_job = job(&json!({}), &json!({"active": 2}));
    of_cron_job["metadata"]["ownerReferences"] = json!([{"kind": "CronJob", "name": "nightly"}]);
    let unplaced = pod([asking(running("main"), &json!({"nvidia.com/gpu": "8"}))]).unscheduled("Unschedulable");

    let rows = audit(&[
        named(unplaced, "queued").0,
        named(outlived(json!({"cpu": "30"})), "a").of_job().0,
        named(outlived(json!({"cpu": "2", "memory": "1Gi"})), "b").of_job().0,
        named(outlived(json!({"nvidia.com/gpu": "1"})), "gpu").0,
        named(pod([running("main")]), "healthy").0,
        of_cron_job,
    ]);

    assert_eq!(gist(&rows), ["Pod/gpu Outlived gpu", "CronJob/nightly Outlived a,b", "Pod/queued Unscheduled queued"]);
    assert_eq!((rows[1].found.held.get("cpu"), rows[1].found.held.get("memory")), (32_000, 1000 << 30));
    assert_eq!((rows[0].held_for.gpus(), rows[2].found.held.iter().count()), (3_600_000, 0));
}

#[test]
fn a_job_has_no_pods_only_if_it_should_have_one() {
    let (nothing, retried) = (json!({}), json!({"failed": 1}));
    let failed = pod([exited("main", 1, 10)]).phase("Failed").of_job().set("metadata", "creationTimestamp", stamp(5)).0;
    let rows = audit(&[job(&nothing, &nothing), refusal(1)]);
    assert_eq!((&*gist(&rows)[0], &*rows[0].found.message), ("Job/j NoPods ", "exceeded quota: team"));
    assert_eq!(audit(&[job(&nothing, &retried), failed.clone(), refusal(20)]).len(), 1);

    assert_eq!(audit(&[job(&nothing, &retried), failed]).len(), 1, "no back-off lasts an hour");

    let just_failed =
        pod([exited("main", 1, HOUR - 900)]).phase("Failed").of_job().set("metadata", "creationTimestamp", stamp(5)).0;
    let ended = json!({"conditions": [{"type": "Failed", "status": "True"}]});
    for objects in [
        vec![job(&json!({"suspend": true}), &nothing), refusal(1)],
        vec![job(&json!({"parallelism": 0}), &nothing)],
        vec![job(&json!({"managedBy": "example.com/other"}), &nothing)],
        vec![job(&nothing, &ended), refusal(1)],
        vec![job(&nothing, &nothing), refusal(1), pod([running("main")]).of_job().0],
        vec![job(&nothing, &retried), refusal(1), just_failed],
    ] {
        assert_eq!(audit(&objects), [], "{}", objects[0]);
    }
}

#[test]
fn ranks_that_run_on_beside_a_dead_one_are_stuck() {
    let (healthy, failed) = (rank(0, pod([running("main")])), rank(1, pod([exited("main", 1, 10)]).phase("Failed")));
    let given_up = job(&json!({}), &json!({"active": 1, "failedIndexes": "1"}));
    assert_eq!(gist(&audit(&[healthy.0.clone(), failed.0.clone(), given_up])), ["Job/j DeadRank rank-0"]);
    assert_eq!(audit(&[healthy.0.clone(), failed.0, job(&json!({}), &json!({"active": 1}))]), []);

    let blocked = rank(1, pod([waiting("main", "ImagePullBackOff")]));
    let rows = audit(&[healthy.0, blocked.0]);
    assert_eq!(
        (gist(&rows), &*rows[0].culprits),
        (vec!["Job/j Image rank-0,rank-1".into()], &["rank-1".to_owned()][..])
    );
}

#[test]
fn a_rule_on_exit_codes_that_a_teardown_would_trip_is_pointed_out() {
    let caution = |action: &str, on: Value| {
        let policy = json!({"podFailurePolicy": {"rules": [{"action": action, "onExitCodes": on}]}});
        stuck().of_job().beside(&[job(&policy, &json!({"active": 1}))], 5).caution
    };
    assert!(caution("FailJob", json!({"operator": "NotIn", "values": [42]})).unwrap().contains("143 of \"proxy\""));
    assert!(caution("Ignore", json!({"containerName": "main", "operator": "In", "values": [137]})).is_some());
    assert_eq!(caution("FailJob", json!({"containerName": "main", "operator": "NotIn", "values": [42]})), None);
    assert_eq!(caution("FailJob", json!({"operator": "In", "values": [42]})), None);
}

#[test]
fn a_trimmed_pod_is_not_judged_as_if_whole() {
    for (part, key) in [("/spec", "restartPolicy"), ("", "status")] {
        let mut pod = stuck().0;
        pod.pointer_mut(part).unwrap().as_object_mut().unwrap().remove(key);
        let mut store = observer(&Policy::default());
        assert!(store.add(pod.to_string().as_bytes(), at(HOUR)).unwrap()[0].contains(key));
        assert_eq!(store.pod_count(), 0);
    }
}

fn stuck_reports(work: &[WorkItem]) -> Vec<Vec<String>> {
    openings(work).filter_map(|opening| Some(opening.report.as_ref()?.receivers.clone())).collect()
}

fn stuck_pods(store: &Store, kind: &FindingKind) -> usize {
    store.census().stuck.get(kind).copied().unwrap_or(0)
}

#[test]
fn the_controller_tells_of_stuck_work_and_counts_it_while_it_lasts() {
    let receiver = |name: &str, stuck, glob: &str| Receiver {
        workloads: false,
        fingerprint: name.into(),
        stuck,
        namespaces: vec![glob.parse().unwrap()],
        ..Receiver::default()
    };
    let receivers = vec![receiver("ours", true, "n*"), receiver("quiet", false, "*"), receiver("theirs", true, "ml-*")];
    let mut watch = Watch::new(Mode::Controller(Installation { receivers, ..Installation::default() }));
    let outlived = pod([asking(exited("work", 0, 10), &json!({"cpu": "2"})), running("envoy")]);
    watch.list(std::slice::from_ref(&outlived), 20);
    assert!(watch.store.wake(now(609), 10).is_empty());

    let work = watch.store.wake(now(610), 10);

    assert_eq!((trouble(&work), stuck_reports(&work)), (Some(FindingKind::Outlived), vec![vec!["ours".into()]]));
    assert_eq!((stuck_pods(&watch.store, &FindingKind::Outlived), watch.store.census().held.get("cpu")), (1, 2000));
    watch.event("DELETED", &outlived, 700);
    assert_eq!((stuck_pods(&watch.store, &FindingKind::Outlived), watch.store.census().held.iter().count()), (0, 0));
}

#[test]
fn the_controller_does_not_call_stuck_what_it_is_about_to_end() {
    let mut watch = Watch::controller(false);
    let work = watch.event("ADDED", &stuck(), HOUR).work;
    assert_eq!((action(&work), trouble(&work), stuck_reports(&work)), (Some(Action::Phase), None, vec![]));
}

#[test]
fn the_controller_sees_a_dead_rank_come_and_go() {
    let (mut watch, blocked) = (Watch::controller(false), rank(1, creating().unscheduled("Unschedulable")));
    watch.list(&[rank(0, pod([running("main")])), blocked], HOUR);
    watch.wake(HOUR);
    assert_eq!(stuck_pods(&watch.store, &FindingKind::DeadRank), 1);

    watch.see(&rank(1, pod([running("main")])), HOUR);
    watch.wake(HOUR);
    assert_eq!(stuck_pods(&watch.store, &FindingKind::DeadRank), 0);
}

#[test]
fn the_scheduler_is_quoted_as_far_as_its_count_of_the_nodes() {
    let count = "0/9 nodes are available: 9 Insufficient nvidia.com/gpu.";
    let mut pod = creating().unscheduled("Unschedulable");
    pod.0["status"]["conditions"][0]["message"] =
        format!("{count} no new claims to deallocate, preemption: 0/9").into();
    assert_eq!(pod.at(HOUR).finding.unwrap().message, count);
}

#[test]
fn the_steps_of_a_workflow_do_not_outlive_each_other() {
    let of = |label: &str, containers: [Ctr; 2]| {
        name(&pod(containers).set("metadata", "labels", json!({label: "x"})).at(HOUR))
    };
    let (tekton, argo) = ("tekton.dev/taskRun", "workflows.argoproj.io/workflow");
    assert_eq!(of(tekton, [exited("step-clone", 0, 9), running("step-build")]), None);
    assert_eq!(of(argo, [exited("main", 0, 9), running("wait")]), None);
    assert_eq!(of(tekton, [exited("step-build", 0, 9), running("sidecar-db")]).unwrap(), "Outlived");
    assert_eq!(of(tekton, [exited("step-build", 137, 9), running("step-push")]).unwrap(), "Outlived");
    assert_eq!(of("app", [exited("main", 0, 9), running("wait")]).unwrap(), "Outlived");
}

#[test]
fn a_pod_that_awaits_its_turn_is_not_stuck_and_no_grace_fails_it() {
    let waiting = |scheduler: &str, said: &str| {
        let mut pod = creating().unscheduled("Unschedulable").note("unschedulable-grace", "5m");
        pod.0["status"]["conditions"][0]["message"] = said.into();
        pod.set("spec", "schedulerName", scheduler)
    };
    let gist = |verdict: Verdict| (name(&verdict).is_some(), verdict.finish);
    let queued = waiting("volcano", "pod group is not ready, 2 Pending, 2 minAvailable").at(HOUR);
    assert!(queued.message.as_ref().unwrap().starts_with("The pod waits in the queue of volcano: pod group"));
    assert_eq!([gist(queued), gist(waiting("yunikorn", "").at(HOUR))], [(false, false); 2]);
    assert_eq!(gist(waiting("volcano", "0/3 nodes are unavailable: 3 Insufficient cpu.").at(HOUR)), (true, true));

    let mut adding = event("TriggeredScaleUp", 1000, 9);
    (adding["type"], adding["firstTimestamp"]) = ("Normal".into(), stamp(60).into());
    let beside = |events: &[&Value], second| {
        gist(waiting("default-scheduler", "").beside(&events.iter().copied().cloned().collect::<Vec<_>>(), second))
    };
    assert_eq!([beside(&[&adding], HOUR + 59), beside(&[&adding], HOUR + 60)], [(false, false), (true, true)]);
    assert_eq!(beside(&[&adding, &event("FailedScaleUp", 1001, 1)], 1100), (true, true));
}

#[test]
fn any_scheduler_s_refusal_counts_but_an_error_does_not() {
    let fails = |reason| creating().unscheduled(reason).note("unschedulable-grace", "5m").at(HOUR).finish;
    assert_eq!(["POD_UNSUPPORTED_ON_FARGATE", "SchedulerError"].map(fails), [true, false]);
}

#[test]
fn a_pod_that_its_kubelet_cannot_stop_is_terminating() {
    let deleted = held(pod([running("main")]).deleted(20, 30));
    let verdict = deleted.beside(&[saying(event("FailedKillPod", 99, 1), "KillContainerError")], HOUR);
    assert_eq!(name(&verdict).unwrap(), "Terminating");
    assert!(words(&verdict).contains("has not stopped main: KillContainerError"), "{}", words(&verdict));
    assert_eq!(name(&deleted.at(49)), None);
    assert_eq!(name(&deleted.beside(&[node(false)], HOUR)).unwrap(), "NodeLost");
}

#[test]
fn a_wait_is_explained_by_any_warning_but_a_routine_one() {
    let events = [saying(event("FailedPrepareDynamicResources", 9, 1), "no driver"), event("MissingClusterDNS", 99, 1)];
    assert!(words(&creating().beside(&events, HOUR)).contains("FailedPrepareDynamicResources: no driver"));
    assert!(!words(&creating().beside(&events[1..], HOUR)).contains("DNS"));
}

#[test]
fn an_image_volume_that_cannot_be_pulled_is_named() {
    let main = waiting("main", "ImagePullBackOff").state("message", "Back-off pulling image \"model:typo\"");
    let verdict = pod([main]).set("spec", "volumes", json!([{"image": {"reference": "model:typo"}}])).at(HOUR);
    assert!(words(&verdict).starts_with("\"main\" cannot pull model:typo"), "{}", words(&verdict));
}

#[test]
fn a_known_or_native_sidecar_that_keeps_crashing_is_down() {
    let known = pod([running("main"), looping("istio-proxy")]).policy("OnFailure");
    for pod in [known, pod([running("main")]).init([looping("proxy").native()])] {
        let verdict = pod.at(HOUR);
        assert_eq!((name(&verdict).unwrap(), verdict.finish), ("SidecarDown".into(), false));
        assert!(words(&verdict).contains("has restarted"), "{}", words(&verdict));
    }
}

#[test]
fn the_container_that_holds_the_others_back_is_named() {
    let unready = running("proxy").native().status("started", false).spec("startupProbe", json!({}));
    let hooked = waiting("proxy", "ContainerCreating").spec("lifecycle", json!({"postStart": {}}));
    let probed = pod([waiting("main", "PodInitializing")]).init([unready]);
    let blocked = pod([hooked, waiting("main", "ContainerCreating")]).note("main", "main");
    assert!(words(&probed.at(HOUR)).contains("\"proxy\" has not passed its startupProbe, and holds the others back"));
    assert!(words(&blocked.at(HOUR)).contains("\"proxy\" may still be in its postStart hook"));
}

#[test]
fn a_volume_that_is_being_made_ready_is_never_stuck() {
    let preparing = creating().condition("PodReadyToStartContainers", false, "", 1);
    let verdict = preparing.beside(&[event("VolumePermissionChangeInProgress", HOUR - 30, 50)], HOUR);
    assert_eq!(verdict.finding.unwrap().stuck_at, None);
}

#[test]
fn a_rule_keeps_a_name_that_a_later_finding_has_taken() {
    let policy = rules(&[
        "name: Leftover, action: warn, when: {waiting: {reason: ContainerCreating}}",
        "name: End, action: fail, when: {finding: Leftover}",
    ]);
    assert_eq!(creating().under(&policy, HOUR).reason.unwrap().name(), "End");
}
