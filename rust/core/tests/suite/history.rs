//! One incident for each episode, with the right times and amounts, whoever leads.

use std::collections::BTreeMap;
use std::time::Duration;

use lastcall_core::history::{Ending, Incident, LedgerSettings, Outcome, Stored, Usage};
use lastcall_core::plan::{Installation, Mode, Receiver};
use lastcall_core::policy::Policy;
use lastcall_core::store::WatchState;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::build::{Ctr, HOUR, Pod, at, exited, job, pod, policy, running, stamp, waiting};
use crate::generate::seeded;
use crate::watcher::{PODS, Watch, jobs, now};
use crate::workloads::{ended, object, under};

/// The cluster, and the replica that leads.
struct Scene {
    policy: Policy,
    watch: Watch,
    second: u64,
    pods: BTreeMap<String, Pod>,
    jobs: Vec<Value>,
    stored: BTreeMap<String, Stored>,
    alerts: Vec<String>,
}

impl Scene {
    fn new(settings: &[(&str, &str)]) -> Self {
        let (pods, stored, alerts) = Default::default();
        let (watch, jobs) = (Watch::controller(false), vec![job(&json!({}), &json!({"active": 1}))]);
        let mut scene = Self { policy: policy(settings), watch, second: 0, pods, jobs, stored, alerts };
        scene.fail_over(0);
        scene
    }

    /// A new process leads from `second`.
    fn fail_over(&mut self, second: u64) {
        let receivers = vec![Receiver { workloads: true, ..Receiver::default() }];
        let installation = Installation { receivers, follows_workloads: true, ..Installation::default() };
        (self.watch, self.second) = (Watch::new(Mode::Controller(installation)), second);
        self.watch.store.set_policy(self.policy.clone());
        self.watch.list(&self.pods.values().cloned().collect::<Vec<_>>(), second);
        self.watch.list_jobs(&self.jobs, second);
        self.watch.store.set_watch_state(jobs(), WatchState::Live, now(second));
        let retention = Some(Duration::from_secs(24 * HOUR));
        self.watch.store.open_ledger(LedgerSettings { installation: "us".into(), dry_run: false, retention });
        self.stored.values().for_each(|it| self.watch.store.adopt_incident(it, at(second)));
    }

    fn until(&mut self, last: u64) -> &mut Self {
        for second in self.second..=last {
            let store = &mut self.watch.store;
            store.wake(now(second), 1000);
            self.alerts.extend(store.review_history(at(second), 1000).0.iter().map(|it| it.news.name().to_owned()));
            while let Some((_, stored)) = store.ledger().unwrap().next_write() {
                self.stored.insert(stored.name.clone(), Stored::read(stored.body().as_bytes()).unwrap());
            }
        }
        self.second = last;
        self
    }

    /// With no word to the leader.
    fn put(&mut self, pod: Pod) -> Pod {
        self.pods.insert(pod.0["metadata"]["uid"].as_str().unwrap().into(), pod.clone());
        pod
    }

    fn see(&mut self, second: u64, pod: Pod) {
        let pod = self.until(second).put(pod);
        self.watch.event("MODIFIED", &pod, second);
    }

    fn delete(&mut self, second: u64, uid: &str) {
        let pod = self.until(second).pods.remove(uid).unwrap();
        self.watch.event("DELETED", &pod, second);
    }

    fn set_jobs(&mut self, second: u64, jobs: Vec<Value>) {
        self.until(second).jobs = jobs;
        self.watch.list_jobs(&self.jobs, second);
    }

    fn only(&mut self, second: u64) -> Incident {
        assert_eq!(self.until(second).stored.len(), 1, "{:#?}", self.stored);
        self.stored.values().next().unwrap().spec.clone()
    }
}

/// It holds two cores.
fn try_at(second: u64, main: Ctr) -> Pod {
    let pod = pod([main.spec("resources", json!({"requests": {"cpu": "2"}}))]).of_job();
    let pod = pod.set("metadata", "name", format!("j-{second}")).set("metadata", "uid", second.to_string());
    let pod = pod.set("metadata", "creationTimestamp", stamp(second)).set("status", "startTime", stamp(second));
    pod.condition("PodScheduled", true, "", second).condition("PodReadyToStartContainers", true, "", second)
}

fn unpullable(second: u64) -> Pod {
    try_at(second, waiting("main", "ImagePullBackOff")).phase("Pending")
}

fn started(second: u64) -> Pod {
    try_at(0, running("main").state("startedAt", stamp(second)))
}

fn failed(second: u64, when: u64) -> Pod {
    unpullable(second).finished("ImagePullFailed", when).phase("Failed")
}

fn hung(since: u64) -> Pod {
    let mut pod = started(2).condition("lastcall/Hung", true, "Idle", since);
    pod.0["status"]["conditions"][2]["message"] = "Quiet: main-id".into();
    pod
}

/// Its finding, times and ending, and the core-seconds that it held.
fn gist(it: &Incident) -> String {
    let second = |time: lastcall_core::time::Time| time.since(at(0)).as_secs();
    let cores: f64 = it.usage.iter().filter_map(|it| it.seconds.get("cpu")).fold(0.0, |sum, it| sum + it);
    let until = it.until.map(|until| second(until).to_string()).unwrap_or_default();
    format!("{} {}..{until} {} {cores}", it.finding, second(it.since), it.ending.name())
}

const PATIENT: &[(&str, &str)] = &[("image-pull-grace", "off")];

#[test]
fn work_that_recovers_has_one_incident_from_the_start_of_its_finding() {
    let mut scene = Scene::new(PATIENT);
    scene.see(0, unpullable(0));
    assert!(scene.until(599).stored.is_empty(), "it is not stuck yet");
    assert_eq!(scene.only(605).ending, Ending::Open);
    scene.see(900, started(900));

    let it = scene.only(910);
    assert_eq!((gist(&it), it.over_by, it.held["cpu"]), ("Image 0..900 recovered 1800".into(), None, 2.0));
    assert!(it.freed.is_empty() && it.usage[0].holding.is_empty());
    scene.set_jobs(1000, vec![job(&json!({}), &ended("Complete", 1000))]);
    assert_eq!(scene.only(1005).outcome, Some(Outcome::Succeeded));
    assert_eq!(scene.alerts, ["stuck", "recovered", "succeeded"]);
}

#[test]
fn healthy_work_and_a_success_that_is_finished_in_time_leave_none() {
    let mut scene = Scene::new(&[]);
    scene.see(0, unpullable(0));
    scene.see(200, started(200));
    scene.see(300, try_at(0, exited("main", 0, 300)).finished("Completed", 303).phase("Succeeded"));
    scene.set_jobs(304, vec![job(&json!({}), &ended("Complete", 304))]);
    assert!(scene.until(2000).stored.is_empty());
    assert_eq!(scene.alerts, ["succeeded"]);
}

#[test]
fn the_retries_of_a_job_are_one_incident_and_a_new_leader_does_not_count_them_again() {
    let mut scene = Scene::new(&[]);
    for start in [0, 310, 630, 1300] {
        scene.see(start, unpullable(start));
        scene.see(start + 300, failed(start, start + 300));
        scene.until(start + 305).fail_over(start + 306);
    }
    scene.set_jobs(1610, vec![job(&json!({}), &ended("Failed", 1610))]);

    let it = scene.only(1700);
    assert_eq!((&*it.finding, it.ending, it.pod_count, it.freed["cpu"]), ("Image", Ending::Ended, 4, 2.0));
    assert_eq!((it.usage[0].seconds["cpu"], it.verdict.unwrap().pod), (2400.0, "j-1300".into()));
    assert_eq!(scene.alerts.iter().filter(|it| *it == "failed").count(), 1);
}

#[test]
fn an_ending_is_kept_though_the_pod_and_its_job_go_at_once() {
    let mut scene = Scene::new(&[]);
    scene.see(0, unpullable(0));
    scene.until(300);
    scene.watch.event("MODIFIED", &failed(0, 300), 300);
    scene.watch.list_jobs(&[job(&json!({}), &ended("Failed", 300))], 300);
    scene.watch.event("DELETED", &failed(0, 300), 300);
    scene.watch.list_jobs(&[], 300);

    let it = scene.only(305);
    assert_eq!((gist(&it), it.outcome), ("Image 0..300 ended 600".into(), Some(Outcome::Failed)));
    assert_eq!(scene.alerts, ["failed"]);
}

#[test]
fn work_that_is_deleted_while_stuck_has_failed() {
    let mut scene = Scene::new(PATIENT);
    scene.see(0, unpullable(0));
    scene.set_jobs(700, vec![]);
    scene.see(700, unpullable(0).deleted(700, 30));
    scene.delete(702, "0");
    let it = scene.only(710);
    assert_eq!((gist(&it), it.outcome), ("Image 0..700 deleted 1400".into(), Some(Outcome::Deleted)));
    assert_eq!(scene.alerts, ["stuck", "failed"]);
}

#[test]
fn what_ends_with_no_leader_is_closed_by_its_status_or_by_the_last_word_of_it() {
    let after = |change: fn(&mut Scene)| {
        let mut scene = Scene::new(PATIENT);
        scene.see(0, unpullable(0));
        let seen = scene.only(1000).seen_at.since(at(0)).as_secs();
        assert!((900..=1000).contains(&seen), "it is renewed after a tenth of its age");
        change(&mut scene);
        scene.fail_over(3000);
        (scene.only(3005), seen)
    };
    let (it, _) = after(|scene| drop(scene.put(started(1500))));
    assert_eq!((gist(&it), it.over_by), ("Image 0..1500 recovered 3000".into(), None));
    let (it, _) = after(|scene| drop(scene.put(failed(0, 1200))));
    assert_eq!((gist(&it), it.over_by), ("Image 0..1200 ended 2400".into(), None));
    let (it, seen) = after(|scene| (scene.pods, scene.jobs) = Default::default());
    assert_eq!(gist(&it), format!("Image 0..{seen} deleted {}", 2 * seen));
    assert_eq!((it.over_by, it.outcome), (Some(at(3001)), None));
}

#[test]
fn nothing_closes_while_the_watch_is_down_and_the_gap_is_not_counted() {
    let mut scene = Scene::new(PATIENT);
    scene.see(0, unpullable(0));
    scene.until(1000).watch.store.set_watch_state(PODS, WatchState::Down, now(1000));
    scene.until(2000).watch.list(&[], 2000);
    scene.watch.store.set_watch_state(PODS, WatchState::Live, now(2000));
    let it = scene.only(2005);
    assert_eq!((gist(&it), it.over_by), ("Image 0..1000 deleted 2000".into(), Some(at(2000))));
}

#[test]
fn a_crash_loop_is_one_incident_and_one_alert_but_a_second_hang_is_another() {
    let looping = |last| try_at(0, waiting("main", "CrashLoopBackOff").restarted(30, last)).policy("OnFailure");
    let up =
        |since| try_at(0, running("main").state("startedAt", stamp(since)).restarted(31, since)).policy("OnFailure");
    let mut scene = Scene::new(&[("start-grace", "off")]);
    for turn in [1000, 1300, 1600] {
        scene.see(turn, looping(turn));
        scene.see(turn + 200, up(turn + 200));
        assert_eq!(scene.only(turn + 290).ending, Ending::Open);
    }
    let it = scene.only(2200);
    assert_eq!((it.ending, it.until), (Ending::Recovered, Some(at(1800))));
    assert_eq!(scene.alerts, ["stuck", "recovered"]);

    let mut scene = Scene::new(&[]);
    for (second, pod) in [(100, hung(100)), (150, started(2)), (170, hung(170)), (200, started(2))] {
        scene.see(second, pod);
    }
    let mut all: Vec<_> = scene.until(210).stored.values().map(|it| gist(&it.spec)).collect();
    all.sort();
    assert_eq!(all, ["Hung 100..150 recovered 100", "Hung 170..200 recovered 60"]);
}

#[test]
fn a_dry_run_keeps_what_it_would_have_ended_and_what_came_of_that() {
    let mut scene = Scene::new(&[("dry-run", "true")]);
    let outlived = |proxy| pod([exited("main", 0, 10), proxy]).note("sidecars", "proxy").note("drain", "5s").of_job();
    scene.see(10, outlived(running("proxy")));
    assert_eq!(gist(&scene.only(20)), "Unfinished 15.. wouldEnd 0");
    scene.fail_over(50);
    scene.see(100, outlived(exited("proxy", 0, 100)).phase("Succeeded"));

    let it = scene.only(110);
    assert_eq!((it.ending, it.afterwards, it.until), (Ending::WouldEnd, Some(Ending::Recovered), Some(at(100))));
    assert_eq!(it.verdict.map(|it| (it.at, it.reason, it.by_lastcall)), Some((at(15), "Completed".into(), false)));
    assert!(scene.alerts.is_empty());
}

#[test]
fn a_gang_holds_what_all_its_ranks_do_and_names_its_culprit() {
    let mut scene = Scene::new(PATIENT);
    let spec = json!({"completionMode": "Indexed", "completions": 3, "parallelism": 3});
    scene.set_jobs(0, vec![job(&spec, &json!({"active": 3}))]);
    let rank = |rank: u32, pod: Pod| {
        let pod = pod.set("metadata", "name", format!("j-{rank}")).set("metadata", "uid", format!("j-{rank}"));
        let pod = pod.set("metadata", "labels", json!({"team": "ml", "rank": rank.to_string()}));
        let pod = pod.set("spec", "nodeName", format!("node-{}", rank / 2)).note("gang", "true");
        pod.annotate("batch.kubernetes.io/job-completion-index", &rank.to_string())
    };
    for pod in [rank(0, started(0)), rank(1, started(0)), rank(2, unpullable(0))] {
        scene.see(0, pod);
    }
    scene.until(800).fail_over(850);
    scene.see(1000, rank(2, started(1000)));

    let it = scene.only(1010);
    assert_eq!((gist(&it), it.held["cpu"], it.pod_count), ("Image 0..1000 recovered 6000".into(), 6.0, 3));
    assert_eq!((it.culprits.clone(), it.all_labels()), (vec!["j-2".into()], [("team".into(), "ml".into())].into()));
    let by_node: BTreeMap<_, _> = it.usage.iter().map(|it| (&*it.node, it.seconds["cpu"])).collect();
    assert_eq!(by_node, [("node-0", 4000.0), ("node-1", 2000.0)].into());
}

#[test]
fn a_job_with_no_pod_stays_one_incident_while_a_new_leader_makes_sure_of_it() {
    let mut scene = Scene::new(&[]);
    let mut podless = job(&json!({}), &json!({}));
    podless["metadata"]["labels"] = json!({"team": "ml"});
    scene.set_jobs(0, vec![podless]);
    scene.until(700).fail_over(720);
    assert_eq!(gist(&scene.only(730)), "NoPods 0.. open 0");
    scene.set_jobs(900, vec![]);
    let it = scene.only(910);
    assert_eq!((gist(&it), &*it.labels["team"]), ("NoPods 0..900 deleted 0".into(), "ml"));
}

#[test]
fn each_run_of_a_schedule_has_its_own_incident_under_the_schedule() {
    let mut scene = Scene::new(&[]);
    let schedule = object("cronjob", json!({"schedule": "0 0 1 1 *"}), json!({}));
    for (start, name) in [(0, "first"), (400, "second")] {
        let mut run = under(job(&json!({}), &json!({"active": 1})), &schedule);
        (run["metadata"]["name"], run["metadata"]["uid"]) = (name.into(), name.into());
        scene.set_jobs(start, vec![run.clone()]);
        scene.see(start + 300, Pod(under(failed(start, start + 300).0, &run)));
    }
    let named = |it: &Stored| format!("{}/{} {}", it.spec.workload.kind, it.spec.workload.name, it.spec.run.name);
    let all: Vec<_> = scene.until(710).stored.values().map(named).collect();
    assert_eq!(all, ["CronJob/w first", "CronJob/w second"]);
}

#[test]
fn an_incident_of_any_size_is_cut_down_with_its_totals_whole() {
    let long = |n: usize| format!("{n:0>250}");
    let seconds = |_| (0..16).map(|n| (long(n), 1.0)).collect();
    let usage = (0..64).map(|n| Usage { node: long(n), seconds: seconds(n), ..Usage::default() }).collect();
    let workload = serde_json::from_value(json!({"kind": "Job", "name": "j"})).unwrap();
    let labels = (0..200).map(|n| (long(n), long(n))).collect();
    let (finding, message) = ("Hung".into(), "\"".repeat(100_000));
    let spec = Incident { workload, finding, message, since: at(0), usage, labels, ..Incident::default() };

    let body = Stored { spec, ..Stored::default() }.body();
    let total: f64 = Stored::read(body.as_bytes()).unwrap().spec.usage.iter().map(|it| it.seconds[&long(3)]).sum();
    assert_eq!((body.len() <= 32 << 10, total), (true, 64.0));
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn no_failover_changes_an_incident(mut gaps in prop::collection::vec((1..1400_u64, 0..200_u64), 0..6), is_ended: bool) {
        let mut scene = Scene::new(PATIENT);
        scene.see(0, unpullable(0));
        let mut last = Some(if is_ended { failed(0, 1000) } else { started(1000) });
        scene.until(605);
        gaps.sort_unstable();
        for (from, length) in gaps {
            let from = from.max(scene.second);
            if let Some(pod) = last.take_if(|_| from >= 1000) {
                scene.see(1000, pod);
            }
            scene.until(from);
            last.take_if(|_| from + length >= 1000).map(|pod| scene.put(pod));
            scene.fail_over(from + length);
        }
        if let Some(pod) = last {
            scene.see(1000, pod);
        }
        let ending = if is_ended { "ended" } else { "recovered" };
        prop_assert_eq!(gist(&scene.only(3000)), format!("Image 0..1000 {ending} 2000"));
    }
}
