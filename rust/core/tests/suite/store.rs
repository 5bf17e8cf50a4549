use std::time::Duration;

use lastcall_core::policy::Policy;
use lastcall_core::store::{Batch, Duty, Feed, Now, Step, Store, Warning};
use serde_json::json;

use crate::build::{HOUR, Pod, at, exited, pod, running, stuck, waiting};

fn now(second: u64) -> Now {
    Now { wall: at(second), steady: Duration::from_secs(second) }
}

struct Watch(Feed);

impl Watch {
    fn new(duty: Duty) -> Self {
        Self(Feed::new(Store::new(Policy::default(), duty)))
    }

    fn controller(webhooks: bool) -> Self {
        let mut watch = Self::new(Duty::Controller { webhooks, horizon: at(0) });
        watch.list(&[], 0);
        watch
    }

    fn list(&mut self, pods: &[Pod], second: u64) -> Batch {
        let items: Vec<_> = pods.iter().map(|pod| &pod.0).collect();
        self.0.begin_list();
        let page = json!({"metadata": {"resourceVersion": "9"}, "items": items}).to_string();
        let batch = self.0.feed(page.as_bytes(), now(second));
        self.0.end_page().unwrap();
        batch
    }

    fn event(&mut self, kind: &str, pod: &Pod, second: u64) -> Batch {
        self.0.feed(json!({"type": kind, "object": pod.0}).to_string().as_bytes(), now(second))
    }

    fn see(&mut self, pod: &Pod, second: u64) -> Option<Step> {
        self.event("MODIFIED", pod, second).cases.pop()?.step
    }

    fn wake(&mut self, second: u64) -> Option<Step> {
        self.0.store.wake(now(second), 10).pop()?.step
    }

    fn pods(&self) -> usize {
        self.0.store.census().by_outcome.iter().sum()
    }
}

#[test]
fn a_pod_that_needs_nothing_is_only_counted() {
    let mut watch = Watch::controller(true);
    assert!(watch.event("ADDED", &pod([running("main")]), 5).cases.is_empty());
    assert_eq!((watch.pods(), watch.0.store.next_wake()), (1, None));
    watch.event("DELETED", &pod([running("main")]), 6);
    assert_eq!(watch.pods(), 0);
}

#[test]
fn a_pod_is_handed_over_when_it_falls_due_and_again_only_when_it_changes() {
    let mut watch = Watch::controller(false);
    assert_eq!(watch.see(&stuck(), 11), None);
    assert_eq!((watch.0.store.next_wake(), watch.wake(24)), (Some(at(25)), None));
    assert_eq!(watch.wake(26), Some(Step::Phase));
    assert_eq!(watch.0.store.oldest_overdue(), Some(at(25)));
    assert!(watch.list(&[stuck()], 27).cases.is_empty());
    assert_eq!(watch.see(&stuck().set("metadata", "resourceVersion", "2"), 28), Some(Step::Phase));
    assert_eq!(watch.see(&stuck().phase("Succeeded").finished("Completed", 28), 28), None);
    assert_eq!((watch.0.store.oldest_overdue(), watch.0.store.census().lingering), (None, 1));
    assert_eq!(watch.see(&stuck().finished("Completed", 28), 29), Some(Step::Repair));
}

#[test]
fn a_grace_runs_from_the_first_sighting_on_one_clock_for_alternating_reasons() {
    let mut watch = Watch::controller(false);
    assert_eq!(watch.see(&pod([waiting("main", "ErrImagePull")]), HOUR), None);
    watch.see(&pod([waiting("main", "ImagePullBackOff")]), HOUR + 100);
    watch.list(&[pod([waiting("main", "ErrImagePull")])], HOUR + 200);
    assert_eq!((watch.wake(HOUR + 299), watch.wake(HOUR + 300)), (None, Some(Step::Phase)));
}

#[test]
fn a_trouble_that_cleared_or_changed_starts_a_new_grace() {
    for interlude in ["ContainerCreating", "ErrImagePull"] {
        let mut watch = Watch::controller(false);
        let first = if interlude == "ContainerCreating" { "CreateContainerError" } else { interlude };
        watch.see(&pod([waiting("main", first)]), HOUR);
        watch.see(&pod([waiting("main", interlude)]), HOUR + 100);
        watch.see(&pod([waiting("main", "CreateContainerError")]), HOUR + 200);
        assert_eq!(watch.0.store.next_wake(), Some(at(HOUR + 500)));
    }
}

#[test]
fn an_ended_pod_gets_the_verdict_that_explain_gives_it() {
    let ended = pod([waiting("main", "ErrImagePull")]).phase("Failed");
    assert_eq!(Watch::controller(false).event("ADDED", &ended, HOUR).cases[0].verdict, ended.at(HOUR));
}

#[test]
fn throttling_is_remembered_through_a_terse_back_off_message() {
    let mut watch = Watch::controller(false);
    watch.see(&pod([waiting("main", "ErrImagePull").state("message", "429 Too Many Requests")]), HOUR);
    watch.see(&pod([waiting("main", "ImagePullBackOff")]), HOUR + 1);
    assert_eq!(watch.0.store.next_wake(), Some(at(HOUR + 900)));
}

#[test]
fn setting_the_wall_clock_forward_cuts_no_grace_short() {
    let mut watch = Watch::controller(false);
    watch.see(&pod([waiting("main", "ErrImagePull")]), 10);
    let cases = watch.0.store.wake(Now { wall: at(HOUR), steady: Duration::from_secs(20) }, 10);
    assert!(cases.iter().all(|case| case.step.is_none()));
    assert_eq!(watch.0.store.next_wake(), Some(at(HOUR + 290)));
}

#[test]
fn time_behind_a_gate_does_not_count_though_the_condition_keeps_its_time() {
    let mut watch = Watch::controller(false);
    let pending = |reason| pod([waiting("main", "")]).unscheduled(reason).note("unschedulable-grace", "1m");
    watch.see(&pending("SchedulingGated"), 1);
    assert_eq!(watch.see(&pending("Unschedulable"), HOUR), None);
    assert_eq!(watch.wake(HOUR + 60), Some(Step::Phase));
}

#[test]
fn only_a_complete_list_drops_pods() {
    let mut watch = Watch::controller(false);
    watch.see(&stuck(), 11);
    watch.0.begin_list();
    watch.0.feed(br#"{"metadata": {"resourceVersion": "10"}, "items": ["#, now(12));
    assert!(watch.0.end_page().is_err());
    assert_eq!((watch.pods(), watch.0.resource_version()), (1, "1"));
    watch.list(&[], 13);
    assert_eq!((watch.pods(), watch.0.store.next_wake(), watch.0.resource_version()), (0, None, "9"));
}

#[test]
fn an_unreadable_pod_is_forgotten_and_stops_no_other() {
    let mut watch = Watch::controller(false);
    watch.see(&stuck(), HOUR);
    let batch = watch.list(&[stuck().set("status", "conditions", 7), stuck().set("metadata", "uid", "other")], HOUR);
    assert_eq!(batch.odd, ["pod ns/p: expected an array in status.conditions"]);
    assert_eq!(batch.cases[0].uid, "other");
    assert!(watch.0.store.case("u", now(HOUR)).is_none());
}

#[test]
fn bookmarks_advance_the_version_and_errors_come_through() {
    let mut watch = Watch::controller(false);
    watch.event("BOOKMARK", &Pod(json!({"metadata": {"resourceVersion": "77"}})), 1);
    let batch = watch.event("ERROR", &Pod(json!({"status": "Failure", "code": 410, "message": "too old"})), 1);
    assert_eq!((watch.0.resource_version(), watch.pods(), batch.error), ("77", 0, Some((410, "too old".into()))));
}

#[test]
fn a_new_leader_gets_repairs_first() {
    let mut watch = Watch::controller(false);
    watch.see(&stuck(), HOUR);
    watch.see(&stuck().set("metadata", "uid", "raced").finished("Completed", 30), HOUR + 1);
    assert_eq!(watch.0.store.backlog(), ["raced".into(), "u".into()]);
}

#[test]
fn signals_fall_back_to_the_phase() {
    let mut watch = Watch::controller(false);
    let signalled = |pod: Pod| pod.finished("Completed", 100).condition("lastcall/Signalled", true, "", 100);
    assert_eq!(watch.see(&stuck().note("finish-by", "signal"), 100), Some(Step::Signal));
    assert_eq!(watch.see(&signalled(stuck()), 100), None);
    assert_eq!((watch.wake(129), watch.wake(130)), (None, Some(Step::Fallback)));
    let nothing_runs = pod([exited("main", 0, 10), waiting("daprd", "CrashLoopBackOff")]);
    assert_eq!(Watch::controller(false).see(&signalled(nothing_runs), 101), Some(Step::Fallback));
}

#[test]
fn signals_are_not_used_where_they_cannot_give_the_outcome() {
    let would_succeed = pod([running("main"), exited("daprd", 0, 9)]).note("essential", "daprd");
    for pod in [pod([waiting("main", "InvalidImageName")]), would_succeed] {
        assert_eq!(Watch::controller(false).see(&pod.note("finish-by", "signal"), HOUR), Some(Step::Phase));
    }
}

#[test]
fn a_report_is_owed_once_unless_the_verdict_is_history_or_marked() {
    let ended = pod([exited("main", 1, 10)]).phase("Failed");
    let first_sync = |pod: &Pod, horizon| {
        let mut watch = Watch::new(Duty::Controller { webhooks: true, horizon: at(horizon) });
        let reports = watch.list(std::slice::from_ref(pod), HOUR).cases.len();
        reports + watch.event("MODIFIED", &pod.clone().set("metadata", "resourceVersion", "2"), HOUR).cases.len()
    };
    assert_eq!(first_sync(&ended, 5), 1);
    assert_eq!(first_sync(&ended, 50), 0);
    assert_eq!(first_sync(&ended.clone().condition("lastcall/Reported", false, "", 11), 50), 1);
    assert_eq!(first_sync(&ended.condition("lastcall/Reported", true, "", 11), 5), 0);
}

#[test]
fn a_slow_start_is_a_warning_after_ten_minutes() {
    let mut watch = Watch::controller(false);
    watch.see(&pod([waiting("main", "ContainerCreating")]), 1);
    let case = watch.0.store.wake(now(600), 10).remove(0);
    assert_eq!((case.warning, case.step), (Some(Warning::SlowStart), None));
}

#[test]
fn the_agent_stops_only_what_a_record_or_a_request_names() {
    let stops = |pod: Pod| {
        let cases = Watch::new(Duty::Agent).list(&[pod], HOUR).cases;
        cases.into_iter().flat_map(|case| case.stops).map(|stop| (stop.id, stop.with_kubelet)).collect::<Vec<_>>()
    };
    let recorded = stuck().init([running("native").native()]).finished("Completed", 30);
    let requested = |id| pod([running("a"), running("b")]).policy("Always").annotate("restart.lastcall/a", id);
    assert_eq!(stops(stuck()), []);
    assert_eq!(stops(recorded.clone()), [("proxy-id".into(), true)]);
    assert_eq!(stops(recorded.condition("lastcall/Signalled", true, "", 30)), [("proxy-id".into(), false)]);
    assert_eq!(stops(requested("containerd://a-id")), [("a-id".into(), false)]);
    assert_eq!(stops(requested("containerd://earlier")), []);
    assert_eq!(stops(requested("containerd://b-id")), []);
    assert_eq!(stops(requested("containerd://a-id").policy("Never")), []);
}
