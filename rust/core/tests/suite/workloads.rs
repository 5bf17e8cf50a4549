//! The engines with kinds of their own.

use lastcall_core::plan::{Action, Mode, Observer};
use lastcall_core::policy::Policy;
use lastcall_core::rules::Hold;
use lastcall_core::store::{Row, Store, Target};
use lastcall_core::workload::{ENGINES, Engine};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::build::{HOUR, Pod, at, exited, job, look_at, pod, policy, running, stamp, verdict_in, waiting};
use crate::generate::seeded;
use crate::hangs::stated;
use crate::watcher::{Watch, now};

fn engine(name: &str) -> &'static Engine {
    ENGINES.into_iter().find(|engine| engine.names[0] == name).unwrap()
}

/// It is called `w`.
pub fn object(kind: &str, spec: Value, status: Value) -> Value {
    let Engine { group, versions, kind, .. } = engine(kind);
    let metadata = json!({"name": "w", "namespace": "ns", "uid": kind, "creationTimestamp": stamp(0)});
    let mut object = json!({"apiVersion": format!("{group}/{}", versions[0]), "kind": kind, "metadata": metadata});
    (object["spec"], object["status"]) = (spec, status);
    object
}

pub fn under(mut child: Value, owner: &Value) -> Value {
    let (api_version, kind, metadata) = (&owner["apiVersion"], &owner["kind"], &owner["metadata"]);
    child["metadata"]["ownerReferences"] =
        json!([{"apiVersion": api_version, "kind": kind, "name": metadata["name"], "uid": metadata["uid"]}]);
    child
}

pub fn ended(kind: &str, second: u64) -> Value {
    json!({"conditions": [{"type": kind, "status": "True", "lastTransitionTime": stamp(second)}]})
}

fn member(name: &str, pod: Pod, labels: &Value) -> Pod {
    let pod = pod.set("metadata", "name", name).set("metadata", "uid", name).set("metadata", "labels", labels.clone());
    pod.set("metadata", "creationTimestamp", stamp(0))
}

fn at_work() -> Pod {
    pod([running("main")])
}

fn unplaced() -> Pod {
    pod([running("main")]).unscheduled("Unschedulable")
}

fn unpullable() -> Pod {
    pod([waiting("main", "ImagePullBackOff")]).phase("Pending")
}

fn failed() -> Pod {
    pod([exited("main", 1, 10)]).phase("Failed")
}

fn quiet() -> Pod {
    stated(at_work().note("on-hang", "fail"), HOUR)
}

pub fn audit(objects: &[Value]) -> Vec<Row> {
    look_at(&objects.into(), &Policy::default(), HOUR).audit(at(HOUR))
}

/// Such as `pytorchjob/w Image: culprit`.
pub fn rows(objects: &[Value]) -> Vec<String> {
    let words =
        |row: Row| format!("{}/{} {}: {}", row.spelling, row.name, row.found.kind.name(), row.culprits.join(","));
    audit(objects).into_iter().map(|row| words(row).trim_end_matches(": ").into()).collect()
}

/// The names of the pods that are to be ended.
fn doomed(objects: &[Value], policy: &Policy) -> Vec<String> {
    let mut store = look_at(&objects.into(), policy, HOUR);
    store.take_verdicts(at(HOUR)).filter(|verdict| verdict.finish).map(|verdict| verdict.name.into()).collect()
}

fn kubeflow(operator: &str, role: &str, number: u32, pod: Pod) -> Value {
    let labels = json!({
        "training.kubeflow.org/job-name": "w",
        "training.kubeflow.org/operator-name": operator,
        "training.kubeflow.org/replica-type": role,
    });
    let owner = object(if operator == "mpi-operator" { "mpijob" } else { "pytorchjob" }, json!({}), json!({}));
    under(member(&format!("{role}-{number}"), pod, &labels).0, &owner)
}

fn torch(role: &str, number: u32, pod: Pod) -> Value {
    kubeflow("pytorchjob-controller", role, number, pod)
}

fn torch_job(mut spec: Value, status: Value) -> Value {
    spec["pytorchReplicaSpecs"]["Worker"]["replicas"] = 2.into();
    object("pytorchjob", spec, status)
}

fn spark(role: &str, number: u32, pod: Pod) -> Value {
    let pod = member(&format!("{role}-{number}"), pod, &json!({"spark-app-selector": "id", "spark-role": role})).0;
    let driver = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "driver-0", "uid": "driver-0"}});
    if role == "driver" { pod } else { under(pod, &driver) }
}

fn dask(component: &str, pod: Pod) -> Value {
    let pod = member(component, pod, &json!({"dask.org/cluster-name": "w", "dask.org/component": component}));
    let replica_set = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "rs", "uid": "rs"}});
    match component {
        "job-runner" => under(pod.0, &object("daskjob", json!({}), json!({}))),
        _ => under(pod.policy("Always").0, &replica_set),
    }
}

/// A job, its cluster, and then the head and a worker of each group.
fn ray(mut spec: Value, status: Value, pods: [Pod; 3]) -> Vec<Value> {
    let groups =
        json!([{"groupName": "gpu", "minReplicas": 1}, {"groupName": "extra", "replicas": 1, "minReplicas": 0}]);
    spec["rayClusterSpec"] = json!({"headGroupSpec": {}, "workerGroupSpecs": groups});
    let cluster = object("raycluster", spec["rayClusterSpec"].clone(), json!({}));
    let job = object("rayjob", spec, status);
    let pods = ["head", "gpu", "extra"].into_iter().zip(pods).map(|(group, pod)| {
        let labels = json!({"ray.io/cluster": "w", "ray.io/node-type": group, "ray.io/group": group});
        under(member(group, pod.policy("Always"), &labels).0, &cluster)
    });
    [job.clone(), under(cluster.clone(), &job)].into_iter().chain(pods).collect()
}

#[test]
fn a_gang_that_lacks_its_minimum_is_one_row_with_its_culprits() {
    let looping = || pod([waiting("main", "CrashLoopBackOff").restarted(9, HOUR - 9)]).policy("OnFailure");
    let gang = |master, workers: [Pod; 2]| {
        let workers = (0..).zip(workers).map(|(number, pod)| torch("worker", number, pod));
        rows(&workers.chain([torch("master", 0, master)]).collect::<Vec<_>>())
    };
    assert_eq!(gang(unpullable(), [unplaced(), at_work()]), ["pytorchjob/w Image: master-0"]);
    assert_eq!(gang(looping(), [unplaced(), looping()]), ["pytorchjob/w Unscheduled: worker-0"]);
    assert_eq!(gang(looping(), [looping(), at_work()]), ["pytorchjob/w CrashLoop: master-0,worker-0"]);
    assert_eq!(gang(looping(), [failed(), at_work()]), ["pytorchjob/w DeadRank: worker-0"]);
    assert_eq!(gang(at_work(), [at_work(), at_work()]), [""; 0]);
}

#[test]
fn a_rule_goes_by_a_pod_s_own_finding_and_never_by_its_gang_s() {
    let policy = crate::build::rules(&["name: R, action: fail, when: {finding: Unscheduled}"]);
    let gang =
        [torch("master", 0, unplaced().note("main", "main")), torch("worker", 0, at_work().note("main", "main"))];
    assert_eq!(doomed(&gang, &policy), ["master-0"]);
}

#[test]
fn a_member_above_the_minimum_is_not_stuck_and_no_grace_fails_it() {
    let elastic = torch_job(json!({"elasticPolicy": {"minReplicas": 1}}), json!({}));
    let gang = |job: &Value, first, second: Pod| [job.clone(), torch("worker", 0, first), torch("worker", 1, second)];
    let failing = policy(&[("fail-managed", "true")]);
    for second in [unpullable(), failed()] {
        assert_eq!(rows(&gang(&elastic, at_work(), second.clone())), [""; 0]);
        assert_eq!(rows(&gang(&torch_job(json!({}), json!({})), at_work(), second)).len(), 1);
    }
    assert_eq!(doomed(&gang(&elastic, at_work(), unpullable()), &failing), [""; 0]);
    assert_eq!(doomed(&gang(&elastic, unplaced(), unpullable()), &failing), ["worker-1"]);

    let running = json!({"jobDeploymentStatus": "Running"});
    assert_eq!(rows(&ray(json!({}), running.clone(), [at_work(), at_work(), unplaced()])), [""; 0]);
    assert_eq!(rows(&ray(json!({}), running, [at_work(), unplaced(), at_work()])), ["rayjob/w Unscheduled: gpu"]);
    let starting = json!({"jobDeploymentStatus": "Initializing"});
    assert_eq!(rows(&ray(json!({}), starting, [at_work(), at_work(), unplaced()])), ["rayjob/w Unscheduled: extra"]);

    let with = |executor| {
        rows(&[spark("driver", 0, at_work()), spark("executor", 1, executor), spark("executor", 2, unplaced())])
    };
    assert_eq!(with(at_work()), [""; 0]);
    assert_eq!(with(unplaced()), ["pod/driver-0 Unscheduled: executor-1,executor-2"]);
}

#[test]
fn every_scheduler_s_group_has_its_minimum() {
    type Join = fn(Pod) -> Pod;
    let kinds: [(&str, Value, Join); 4] = [
        ("scheduling.x-k8s.io/v1alpha1", json!({"minMember": 2}), |pod| {
            pod.set("metadata", "labels", json!({"scheduling.x-k8s.io/pod-group": "w"}))
        }),
        ("scheduling.volcano.sh/v1beta1", json!({"minMember": 2}), |pod| {
            pod.annotate("scheduling.k8s.io/group-name", "w")
        }),
        ("scheduling.run.ai/v2alpha2", json!({"minMember": 2}), |pod| pod.annotate("pod-group-name", "w")),
        ("scheduling.k8s.io/v1alpha2", json!({"schedulingPolicy": {"gang": {"minCount": 2}}}), |pod| {
            pod.set("spec", "schedulingGroup", json!({"podGroupName": "w"}))
        }),
    ];
    for (api_version, spec, join) in kinds {
        let mut group = object("podgroup", spec, json!({"phase": "Running"}));
        group["apiVersion"] = api_version.into();
        let pods = |pods: [Pod; 3]| {
            ["a", "b", "c"].into_iter().zip(pods).map(|(name, it)| join(member(name, it, &json!({}))).0)
        };
        let with = |members| pods(members).chain([group.clone()]).collect::<Vec<_>>();
        assert_eq!(rows(&with([at_work(), at_work(), unplaced()])), [""; 0]);
        assert_eq!(rows(&with([at_work(), unplaced(), unplaced()])), ["podgroup/w Unscheduled: b,c"]);
        assert_eq!(rows(&with([at_work(), failed(), failed()])), ["podgroup/w DeadRank: b,c"]);
        assert_eq!(doomed(&with([quiet(), quiet(), quiet()]), &Policy::default()), ["a", "b", "c"]);

        let unknown: Vec<_> = pods([quiet(), quiet(), quiet()]).collect();
        assert_eq!((rows(&unknown), doomed(&unknown, &Policy::default())), (vec!["podgroup/w Hung".into()], vec![]));
    }
}

#[test]
fn a_group_of_one_takes_no_rank_out_of_its_job_s_gang() {
    let rank = |index: &str, pod: Pod| {
        let pod = member(index, pod, &json!({})).of_job().annotate("batch.kubernetes.io/job-completion-index", index);
        pod.annotate("pod-group-name", if index == "0" { "w" } else { "other" }).0
    };
    let mut group = object("podgroup", json!({"minMember": 1}), json!({}));
    group["apiVersion"] = "scheduling.run.ai/v2alpha2".into();
    assert_eq!(rows(&[rank("0", quiet()), rank("1", at_work()), group.clone()]), [""; 0]);
    assert_eq!(doomed(&[rank("0", quiet()), rank("1", quiet()), group], &Policy::default()), ["0"]);
}

#[test]
fn what_serves_or_holds_room_is_no_batch_work() {
    let placeholder = quiet().annotate("yunikorn.apache.org/placeholder", "true");
    let labelled = member("p", quiet(), &json!({"placeholder": "true"})).set("spec", "schedulerName", "yunikorn");
    let server =
        quiet().annotate("kueue.x-k8s.io/pod-group-name", "w").annotate("kueue.x-k8s.io/pod-group-serving", "true");
    let mut service = ray(json!({}), json!({}), [unpullable(), unplaced(), at_work()]).split_off(1);
    service[0]["metadata"]["ownerReferences"] = json!([]);
    service[1]["spec"]["restartPolicy"] = "Never".into();
    for objects in [vec![placeholder.0], vec![labelled.0], vec![server.0], service, vec![dask("worker", unpullable())]]
    {
        assert_eq!((rows(&objects), doomed(&objects, &policy(&[("fail-managed", "true")]))), (vec![], vec![]));
    }
    assert_eq!(rows(&[member("p", quiet(), &json!({"placeholder": "true"})).0]), ["pod/p Hung"]);
    assert_eq!(rows(&[dask("job-runner", at_work()), dask("worker", unpullable())]), ["daskjob/w Image: worker"]);
}

#[test]
fn each_engine_s_hang_is_ended_through_the_pods_that_end_it() {
    let mpi = |role, pod| kubeflow("mpi-operator", role, 0, pod);
    let mpi_job = object("mpijob", json!({"mpiReplicaSpecs": {}}), json!({}));
    let ended = |objects: &[Value]| doomed(objects, &Policy::default());
    let torches = [torch("master", 0, quiet()), torch("worker", 0, quiet()), torch_job(json!({}), json!({}))];
    assert_eq!(ended(&torches), ["master-0", "worker-0"]);
    assert_eq!(ended(&torches[..2]), [""; 0], "its minimum is not known");
    assert_eq!(ended(&[mpi("launcher", quiet()), mpi("worker", quiet()), mpi_job.clone()]), ["launcher-0"]);
    assert_eq!(ended(&[mpi("launcher", quiet()), mpi("worker", at_work()), mpi_job]), [""; 0]);
    assert_eq!(ended(&[spark("driver", 0, quiet()), spark("executor", 1, quiet())]), ["driver-0"]);
    assert_eq!(ended(&[dask("job-runner", quiet()), dask("worker", quiet())]), ["job-runner"]);
    assert_eq!(ended(&[dask("job-runner", quiet()), dask("worker", at_work())]), [""; 0]);

    let mut cluster = ray(json!({}), json!({"jobDeploymentStatus": "Running"}), [quiet(), quiet(), quiet()]);
    let submitter = under(crate::build::job(&json!({}), &json!({"active": 1})), &cluster[0]);
    cluster.extend([submitter, quiet().of_job().0]);
    let rows = audit(&cluster);
    assert_eq!((ended(&cluster), rows.len(), rows[0].pods.len()), (vec![], 1, 3));
}

#[test]
fn a_gang_waits_in_silence_for_a_member_that_is_on_its_way() {
    let gang = |other| [torch("master", 0, quiet()), torch("worker", 0, other), torch_job(json!({}), json!({}))];
    let queued = unplaced().set("spec", "schedulingGates", json!([{"name": "queue"}]));
    for coming in [queued, pod([waiting("main", "ContainerCreating")]).phase("Pending")] {
        assert_eq!(doomed(&gang(coming), &Policy::default()), [""; 0]);
    }
    assert_eq!(doomed(&gang(unplaced()), &Policy::default()), ["master-0"]);
}

#[test]
fn the_pods_of_an_earlier_attempt_are_another_gang() {
    let of = |name, attempt: &str, pod: Pod| {
        let labels = json!({"jobset.sigs.k8s.io/jobset-name": "w", "jobset.sigs.k8s.io/restart-attempt": attempt});
        member(name, pod, &labels).0
    };
    assert_eq!(rows(&[of("old", "0", failed()), of("new", "1", at_work())]), [""; 0]);
    assert_eq!(doomed(&[of("old", "0", at_work()), of("new", "1", quiet())], &Policy::default()), ["new"]);
}

#[test]
fn a_managed_pod_is_failed_only_when_asked_and_where_that_helps() {
    let (asked, unasked) = (policy(&[("fail-managed", "true")]), Policy::default());
    let hold = |pod: &Value, policy: &Policy| verdict_in(pod, policy, HOUR).hold;
    let step = |pod: Pod| member("p", pod, &json!({"workflows.argoproj.io/workflow": "w"})).0;
    assert_eq!([&unasked, &asked].map(|policy| hold(&step(unpullable()), policy)), [Some(Hold::Foreign), None]);
    assert_eq!(hold(&step(quiet()), &unasked), None);
    assert_eq!(hold(&step(stated(at_work(), HOUR)), &policy(&[("on-hang", "fail")])), Some(Hold::Foreign));
    assert_eq!(hold(&step(unpullable().note("on-hang", "fail")), &unasked), Some(Hold::Foreign));
    assert_eq!(hold(&step(pod([exited("main", 1, 9), running("istio-proxy")])), &asked), Some(Hold::Foreign));

    let by_exit_code = torch_job(json!({"pytorchReplicaSpecs": {"Worker": {"restartPolicy": "ExitCode"}}}), json!({}));
    let endless = [torch("worker", 0, unpullable().policy("OnFailure")), spark("executor", 1, unpullable())];
    for objects in endless.into_iter().chain([json!([torch("worker", 0, unpullable()), by_exit_code])]) {
        assert_eq!(hold(&objects, &asked), Some(Hold::Recreated));
    }
    let restarted = [torch("worker", 0, quiet().policy("OnFailure")), torch_job(json!({}), json!({}))];
    assert_eq!(doomed(&restarted, &unasked), ["worker-0"]);
    assert!(verdict_in(&restarted.into(), &unasked, HOUR).sequel.unwrap().contains("creates it again"));
}

#[test]
fn airflow_is_never_given_an_exit_code_that_it_would_take_for_a_success() {
    let task =
        |pod: Pod| member("p", pod.note("main", "main"), &json!({"kubernetes_pod_operator": "True"})).at(HOUR).hold;
    for sidecar in ["istio-proxy", "airflow-xcom-sidecar"] {
        assert_eq!(
            task(stated(pod([running("main"), running(sidecar)]).note("on-hang", "fail"), HOUR)),
            Some(Hold::Misread)
        );
        assert_eq!(task(pod([waiting("main", "ImagePullBackOff"), running(sidecar)])), None);
    }
    assert_eq!(task(quiet()), None);
}

#[test]
fn pods_are_left_over_once_no_clean_up_is_due() {
    let left = |spec, status: &str| {
        let status = json!({"jobDeploymentStatus": "Complete", "jobStatus": status, "endTime": stamp(100)});
        audit(&ray(spec, status, [at_work(), at_work(), unpullable()]))
            .pop()
            .map(|row| (row.found.since, row.found.hint))
    };
    let (since, hint) = left(json!({"ttlSecondsAfterFinished": HOUR}), "SUCCEEDED").unwrap();
    assert_eq!(since, at(100));
    assert!(
        hint.contains("shutdownAfterJobFinishes: true") && hint.ends_with("kubectl delete rayjob w -n ns"),
        "{hint}"
    );
    let shutdown = |ttl: u64| json!({"shutdownAfterJobFinishes": true, "ttlSecondsAfterFinished": ttl});
    assert_eq!((left(shutdown(HOUR), "SUCCEEDED"), left(shutdown(60), "SUCCEEDED").unwrap().0), (None, at(160)));
    let rule = json!({"policy": "DeleteCluster", "condition": {"jobStatus": "FAILED", "ttlSeconds": HOUR}});
    let by_rule = json!({"deletionStrategy": {"deletionRules": [rule]}});
    assert_eq!(["FAILED", "SUCCEEDED"].map(|status| left(by_rule.clone(), status).is_some()), [false, true]);

    assert_eq!(rows(&[spark("driver", 0, failed()), spark("executor", 1, at_work())]), ["pod/driver-0 Leftover"]);
    let orphan = spark("executor", 1, at_work());
    assert_eq!(rows(&[orphan.clone(), crate::build::node(true)]), ["pod/driver-0 Leftover"]);
    let notebook = member("driver-0", at_work(), &json!({})).0;
    assert_eq!(rows(&[orphan.clone(), notebook, crate::build::node(true)]), [""; 0]);
    assert_eq!(rows(&[orphan]), [""; 0], "it may have been saved alone");
    let retried = |name, pod: Pod| {
        let mut launcher = kubeflow("mpi-operator", "launcher", 0, pod);
        (launcher["metadata"]["uid"], launcher["metadata"]["ownerReferences"]) =
            (Value::String(name), at_work().of_job().0["metadata"]["ownerReferences"].clone());
        launcher
    };
    let worker = kubeflow("mpi-operator", "worker", 0, at_work());
    assert_eq!(rows(&[retried("first".into(), failed()), worker]), [""; 0]);

    let workflow = object("workflow", json!({}), json!({"phase": "Succeeded", "finishedAt": stamp(9)}));
    let started = under(crate::build::job(&json!({}), &json!({"active": 1})), &workflow);
    assert_eq!(rows(&[workflow, started, at_work().of_job().0]), [""; 0], "it may start a Job and move on");
}

#[test]
fn each_engine_has_its_own_idea_of_success() {
    let succeeded = |status| json!({"conditions": [{"type": "Succeeded", "status": status}]});
    let ray = |state, job| json!({"jobDeploymentStatus": state, "jobStatus": job});
    let (spark, volcano) = (|it| json!({"applicationState": {"state": it}}), |it| json!({"state": {"phase": it}}));
    let cases = [
        ("jobset", json!({"replicatedJobs": []}), [ended("Completed", 9), ended("Failed", 9), ended("Suspended", 9)]),
        ("trainjob", json!({"runtimeRef": {}}), [ended("Complete", 9), ended("Failed", 9), ended("Created", 9)]),
        ("tfjob", json!({"tfReplicaSpecs": {}}), [ended("Succeeded", 9), ended("Failed", 9), ended("Restarting", 9)]),
        (
            "rayjob",
            json!({"clusterSelector": {}}),
            [ray("Complete", "SUCCEEDED"), ray("Complete", "STOPPED"), ray("Retrying", "FAILED")],
        ),
        ("sparkapplication", json!({"driver": {}}), ["COMPLETED", "FAILED", "SUBMISSION_FAILED"].map(spark)),
        ("daskjob", json!({"job": {}}), ["Successful", "Failed", "Running"].map(|it| json!({"jobStatus": it}))),
        ("vcjob", json!({"tasks": []}), ["Completed", "Terminated", "Aborted"].map(volcano)),
        ("workflow", json!({}), ["Succeeded", "Error", "Running"].map(|it| json!({"phase": it}))),
        ("taskrun", json!({}), ["True", "False", "Unknown"].map(succeeded)),
    ];
    for (kind, spec, statuses) in cases {
        let endings = statuses.map(|status| {
            let store = look_at(&object(kind, spec.clone(), status), &Policy::default(), HOUR);
            store.ending(engine(kind).kind, at(HOUR)).map(|ending| ending.succeeded)
        });
        assert_eq!(endings, [Some(true), Some(false), None], "{kind}");
    }
}

#[test]
fn an_owner_that_cannot_be_made_sense_of_leaves_the_labels_to_go_by() {
    let done = torch_job(json!({}), ended("Succeeded", 9));
    let (mut later, mut odd) = (done.clone(), done.clone());
    (later["apiVersion"], odd["spec"]) = ("kubeflow.org/v9".into(), json!(["odd"]));
    assert_eq!(rows(&[done, torch("worker", 0, unpullable())]), ["pytorchjob/w Leftover"]);
    for owner in [later, odd] {
        assert_eq!(rows(&[owner, torch("worker", 0, unpullable())]), ["pytorchjob/w Image: worker-0"]);
    }

    let (set, job) = (
        object("jobset", json!({"replicatedJobs": []}), json!({})),
        crate::build::job(&json!({}), &json!({"active": 1})),
    );
    let pod = member("p", unpullable().of_job(), &json!({"jobset.sigs.k8s.io/jobset-name": "w"})).0;
    let circle = [under(set.clone(), &job), under(job, &set), pod];
    assert_eq!(rows(&circle), ["jobset/w Image: p"]);
    let target = Target { engine: Some(engine("jobset")), name: "w".into() };
    assert_eq!(look_at(&circle.into(), &Policy::default(), HOUR).chain(&[target], at(HOUR), false).pods.len(), 1);
}

#[test]
fn the_controller_asks_for_the_kinds_of_its_pods_and_judges_again_when_they_come() {
    let mut watch = Watch::controller(false);
    watch.see(&at_work(), HOUR);
    assert!(watch.store.wanted_engines().is_empty());

    assert_eq!(watch.see(&Pod(torch("worker", 0, quiet())), HOUR), None);
    assert_eq!(watch.store.wanted_engines(), [engine("pytorchjob")]);
    watch.store.wake(now(HOUR), 9);
    watch.list_owners(&[torch_job(json!({}), json!({}))], HOUR);
    assert_eq!(watch.wake(HOUR + 1), Some(Action::Deadline));
}

fn in_state(state: usize) -> Pod {
    let done = || pod([exited("main", 0, HOUR - 60)]).phase("Succeeded");
    let crashing = || pod([waiting("main", "CrashLoopBackOff").restarted(5, HOUR - 9)]).policy("OnFailure");
    let leaving = || at_work().deleted(HOUR - 9, 30);
    [at_work, at_work, at_work, unplaced, unpullable, failed, quiet, done, crashing, leaving][state]()
}

/// Its pods, and then its owner.
fn gang(shape: usize, states: &[usize]) -> Vec<Value> {
    let pods = (0..).zip(states).map(|(number, state)| match (shape, number, in_state(*state)) {
        (0 | 1, _, pod) => {
            let index = json!({"batch.kubernetes.io/job-completion-index": number.to_string()});
            member(&format!("rank-{number}"), pod.of_job(), &index).0
        }
        (2 | 3, _, pod) => torch("worker", number, pod),
        (_, 0, pod) => spark("driver", 0, pod),
        (_, _, pod) => spark("executor", number, pod),
    });
    let indexed = json!({"completionMode": "Indexed", "completions": states.len(), "parallelism": states.len()});
    let owner = match shape {
        0 => Some(job(&indexed, &json!({}))),
        1 => Some(job(&indexed, &json!({"failedIndexes": "1"}))),
        2 => Some(torch_job(json!({}), json!({}))),
        3 => Some(torch_job(json!({"elasticPolicy": {"minReplicas": 2}}), json!({}))),
        _ => None,
    };
    pods.chain(owner).collect()
}

proptest! {
    #![proptest_config(seeded(1500))]

    /// A store that keeps what has ended judges every pod again, once it has them all.
    #[test]
    fn a_saved_pod_that_is_judged_once_would_fare_no_better_twice(shape in 0..5_usize, states in vec(0..10_usize, 1..5)) {
        let [once, twice] = [false, true].map(|keeps_ended| {
            let mut store = Store::new(Policy::default(), Mode::Observer(Observer { keeps_ended, ..Observer::default() }), 1);
            store.add(Value::from(gang(shape, &states)).to_string().as_bytes(), at(HOUR)).unwrap();
            store.take_verdicts(at(HOUR)).collect::<Vec<_>>()
        });
        prop_assert_eq!((once.len(), &once), (states.len(), &twice));
    }
}
