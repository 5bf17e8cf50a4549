//! Which containers matter, then one module for each row of the verdict table.

use lastcall_core::rules::Reason::{self, *};
use serde_json::json;

use crate::build::{Ctr, HOUR, Pod, at, exited, pod, policy, running, stamp, stuck, waiting};

#[track_caller]
fn assert_blames(pod: &Pod, reason: Reason, container: &str, code: Option<i32>, retryable: bool) {
    let verdict = pod.at(HOUR);
    assert_eq!((verdict.reason.clone(), verdict.container.as_deref()), (Some(reason), Some(container)));
    assert_eq!((verdict.exit_code, verdict.retryable()), (code, Some(retryable)));
}

/// Active until exactly `second`, and says so.
#[track_caller]
fn assert_falls_due(pod: &Pod, second: u64, reason: Reason) {
    let before = pod.at(second - 1);
    assert_eq!((before.reason, before.due, before.upcoming), (None, Some(at(second)), Some(reason.clone())));
    assert_eq!((pod.at(second).reason, pod.at(second).due), (Some(reason), None));
}

fn blocked() -> Ctr {
    waiting("main", "PodInitializing")
}

fn crashing(restarts: i32) -> Ctr {
    waiting("proxy", "CrashLoopBackOff").native().restarted(restarts, 290)
}

mod roles {
    use super::*;

    fn beside(other: Ctr) -> Pod {
        pod([other, exited("work", 0, 10)])
    }

    #[test]
    fn an_unknown_container_is_main() {
        assert_eq!(
            beside(running("upload")).annotate("kubectl.kubernetes.io/default-container", "work").reason(),
            None
        );
    }

    #[test]
    fn known_names_are_sidecars() {
        for name in ["istio-proxy", "linkerd-proxy", "vault-agent", "daprd", "linkerd-debug", "alloydb-auth-proxy"] {
            assert_eq!(beside(running(name)).reason(), Some(Completed), "{name}");
        }
    }

    #[test]
    fn a_broad_pattern_needs_the_image_to_agree() {
        for (name, image) in [
            ("csql-db", "gcr.io/cloud-sql-connectors/cloud-sql-proxy:2"),
            ("consul-dataplane-web", "hashicorp/consul-dataplane:1"),
        ] {
            assert_eq!(beside(running(name).spec("image", image)).reason(), Some(Completed), "{name}");
            assert_eq!(beside(running(name).spec("image", "export:1")).reason(), None, "{name}");
        }
    }

    #[test]
    fn a_flag_adds_globs() {
        let policy = policy(&[("sidecars", "x[1,2], log-*")]);
        assert_eq!(beside(running("x2")).under(&policy, HOUR).reason, Some(Completed));
        assert_eq!(beside(running("log-a")).under(&policy, HOUR).reason, Some(Completed));
        assert_eq!(beside(running("a-log-a")).under(&policy, HOUR).reason, None);
    }

    #[test]
    fn lists_of_ours_and_of_older_tools_add_sidecars() {
        for key in ["lastcall/sidecars", "nrmitchi.com/sidecars", "lemonade.com/sidecars", "riskified.com/sidecars"] {
            assert_eq!(beside(running("x")).annotate(key, "absent, x,").reason(), Some(Completed), "{key}");
        }
    }

    #[test]
    fn a_container_can_mark_itself() {
        let kruise = |value| {
            running("x").spec("env", json!([{"name": "KRUISE_TERMINATE_SIDECAR_WHEN_JOB_EXIT", "value": value}]))
        };
        assert_eq!(beside(kruise("true")).reason(), Some(Completed));
        assert_eq!(beside(kruise("false")).reason(), None);
        let with_image = json!([{"name": "KRUISE_TERMINATE_SIDECAR_WHEN_JOB_EXIT_WITH_IMAGE", "value": "exit:1"}]);
        assert_eq!(beside(running("x").spec("env", with_image)).reason(), Some(Completed));
        assert_eq!(beside(running("x").native()).reason(), Some(Completed));
    }

    #[test]
    fn naming_the_mains_overrides_everything() {
        let both = beside(running("istio-proxy")).note("main", "work,istio-proxy").note("sidecars", "istio-proxy");
        assert_eq!(both.reason(), None);
    }

    #[test]
    fn ephemeral_containers_never_count() {
        let debugged = beside(running("daprd")).set("spec", "ephemeralContainers", json!([running("debug").0]));
        assert_eq!(
            debugged.set("status", "ephemeralContainerStatuses", json!([running("debug").1])).reason(),
            Some(Completed)
        );
    }
}

mod long_running {
    use super::*;

    #[test]
    fn comes_before_everything() {
        assert_eq!(stuck().policy("Always").note("ignore", "true").reason(), Some(LongRunning));
    }

    #[test]
    fn covers_an_unknown_policy() {
        assert_eq!(stuck().policy("Sometimes").reason(), Some(LongRunning));
    }
}

mod opted_out {
    use super::*;

    #[test]
    fn comes_before_a_record_and_a_mistake() {
        let verdict = stuck().note("ignore", "true").note("drain", "soon").finished("Completed", 20).at(HOUR);
        assert_eq!((verdict.reason, verdict.finish), (Some(OptedOut), false));
    }

    #[test]
    fn false_does_not_opt_out() {
        assert_eq!(stuck().note("ignore", "false").reason(), Some(Completed));
    }
}

mod recorded {
    use lastcall_core::rules::{Outcome, Record};

    use super::*;

    fn record() -> String {
        let verdict = pod([exited("main", 3, 10), running("daprd")]).at(HOUR);
        Record { at: at(20), by: String::new(), hint: String::new(), with_gang: false }.annotation(
            &verdict,
            "7",
            usize::MAX,
        )
    }

    #[test]
    fn outlives_the_teardown() {
        let torn_down =
            pod([exited("daprd", 143, 5), exited("main", 137, 25).state("reason", "ContainerStatusUnknown")]);
        let torn_down = torn_down.phase("Failed").note("verdict", &record()).finished("ContainerFailed", 20);
        assert_blames(&torn_down, ContainerFailed, "main", Some(3), false);
    }

    #[test]
    fn the_annotation_alone_is_not_believed() {
        assert_eq!(pod([running("main")]).note("verdict", &record()).reason(), None);
        let unset =
            pod([running("main")]).note("verdict", &record()).condition("lastcall/Finished", false, "Completed", 20);
        assert_eq!(unset.reason(), None);
    }

    #[test]
    fn the_condition_wins_over_an_edited_annotation() {
        for edited in [&*record(), "junk"] {
            let verdict = stuck().note("verdict", edited).finished("Completed", 20).at(HOUR);
            assert_eq!(
                (verdict.reason, verdict.exit_code, verdict.message.as_deref()),
                (Some(Completed), None, Some("said so"))
            );
        }
    }

    #[test]
    fn format_1_stays_readable() {
        let stored = r#"{"version":1,"verdict":"failed","reason":"OOMKilled","container":"main","exitCode":137,"retryable":false,"message":"m","at":"2027-01-15T08:00:20.5Z","over":"7"}"#;
        assert_blames(&stuck().note("verdict", stored).finished("OOMKilled", 20), OOMKilled, "main", Some(137), false);
    }

    #[test]
    fn an_unknown_reason_is_honoured() {
        let verdict = stuck().finished("FromTheFuture", 20).condition("lastcall/Retryable", true, "", 20).at(HOUR);
        assert_eq!(verdict.reason.as_ref().map(Reason::name), Some("FromTheFuture"));
        assert_eq!((verdict.outcome, verdict.retryable(), verdict.finish), (Outcome::Failed, Some(true), true));
    }

    #[test]
    fn an_edited_annotation_cannot_make_a_success_of_an_unknown_reason() {
        let edited = stuck().finished("Novel", 20).note("verdict", r#"{"verdict":"succeeded","reason":"Novel"}"#);
        for phase in ["Running", "Failed"] {
            assert_eq!(edited.clone().phase(phase).at(HOUR).outcome, Outcome::Failed);
        }
        assert_eq!(edited.phase("Succeeded").at(HOUR).outcome, Outcome::Succeeded);
    }
}

mod misconfigured {
    use super::*;

    #[test]
    fn a_main_must_be_an_ordinary_container() {
        assert!(stuck().note("main", "main,mian").message().contains("\"mian\""));
        assert_eq!(stuck().init([exited("setup", 0, 3)]).note("main", "setup").reason(), Some(Misconfigured));
    }

    #[test]
    fn a_misspelling_is_named_with_the_nearest_right_one() {
        for (key, value, meant) in [
            ("lastcall/ignored", "true", "lastcall/ignore?"),
            ("lastcall/imagePullGrace", "1h", "lastcall/image-pull-grace?"),
            ("lastcall/sidecar", "proxy", "lastcall/sidecars?"),
            ("lastcall.io/ignore", "true", "lastcall/ignore?"),
            ("last-call/drain", "1h", "lastcall/drain?"),
            ("lastcall/essential", "prxy", "\"proxy\"?"),
            ("lastcall/max-termination-grace", "off", "the operator's"),
        ] {
            let pod = stuck().annotate(key, value);
            assert_eq!(pod.reason(), Some(Misconfigured), "{key}");
            assert!(pod.message().contains(meant), "{}", pod.message());
        }
        assert_eq!(stuck().set("metadata", "labels", json!({"lastcall/ignore": "true"})).reason(), Some(Misconfigured));
    }

    #[test]
    fn other_people_s_keys_are_not_ours_to_judge() {
        for key in ["lastcall/enabled", "lastcall/converted", "lastcall.example/team", "lastpass.com/ignore"] {
            assert_eq!(stuck().annotate(key, "true").reason(), Some(Completed), "{key}");
        }
    }

    #[test]
    fn a_main_must_be_left() {
        assert_eq!(stuck().note("main", " ").reason(), Some(Misconfigured));
        assert_eq!(pod([running("istio-proxy")]).reason(), Some(Misconfigured));
    }

    #[test]
    fn every_value_must_be_readable() {
        for (name, value) in [
            ("drain", "5"),
            ("drain", "off"),
            ("ignore", "yes"),
            ("fail-fast", ""),
            ("start-grace", "-1s"),
            ("finish-by", "axe"),
        ] {
            let pod = stuck().note(name, value);
            assert_eq!((pod.reason(), pod.at(HOUR).finish), (Some(Misconfigured), false), "{name}");
            assert!(pod.message().contains(name));
        }
    }
}

mod deadline_exceeded {
    use super::*;

    #[test]
    fn comes_before_the_exit_code_and_needs_the_phase() {
        let late = pod([exited("main", 137, 10)]).set("status", "reason", "DeadlineExceeded");
        assert_eq!(late.reason(), Some(ContainerFailed));
        let verdict = late.phase("Failed").at(HOUR);
        assert_eq!((verdict.reason.clone(), verdict.retryable()), (Some(DeadlineExceeded), Some(false)));
    }

    #[test]
    fn a_main_that_exits_0_when_it_is_cut_off_has_not_succeeded() {
        for phase in ["Running", "Succeeded", "Failed"] {
            assert_eq!(stuck().deadline(10).phase(phase).reason(), Some(DeadlineExceeded), "{phase}");
        }
    }

    #[test]
    fn work_that_ended_before_the_deadline_has() {
        let late = stuck().deadline(11).phase("Failed").set("status", "reason", "DeadlineExceeded");
        assert_eq!(late.reason(), Some(Completed));
    }
}

mod disrupted {
    use super::*;

    fn killed(when: u64) -> Pod {
        pod([exited("main", 143, when)]).phase("Failed")
    }

    #[test]
    fn by_eviction_preemption_or_refusal() {
        for reason in ["Evicted", "Preempting", "NodeShutdown", "OutOfcpu", "UnexpectedAdmissionError"] {
            assert_eq!(killed(10).set("status", "reason", reason).reason(), Some(Disrupted), "{reason}");
        }
        let refused = killed(10).set("status", "reason", "Novel").set("status", "message", "Pod was rejected: no");
        assert_eq!(refused.reason(), Some(Disrupted));
        assert_eq!(
            killed(10).condition("DisruptionTarget", true, "PreemptionByScheduler", 9).reason(),
            Some(Disrupted)
        );
    }

    #[test]
    fn by_deletion_only_if_it_came_mid_work() {
        assert_eq!(killed(110).deleted(100, 30).reason(), Some(Disrupted));
        assert_eq!(killed(110).deleted(112, 0).reason(), Some(Disrupted));
        assert_eq!(killed(10).deleted(100, 0).reason(), Some(ContainerFailed));
        let done = pod([exited("main", 0, 10), exited("daprd", 143, 101)]).phase("Failed");
        assert_eq!(done.deleted(100, 30).reason(), Some(Completed));
    }

    #[test]
    fn also_when_main_exits_0_on_the_signal() {
        let tidy = |when| pod([exited("main", 0, when)]).phase("Succeeded");
        assert_eq!(tidy(100).deleted(100, 30).reason(), Some(Disrupted));
        assert_eq!(tidy(101).deleted(100, 0).reason(), Some(Disrupted));
        assert_eq!(tidy(101).condition("DisruptionTarget", true, "", 100).deleted(103, 0).reason(), Some(Disrupted));
        for done_first in
            [tidy(99).deleted(100, 30), tidy(100).deleted(100, 0), tidy(101).condition("DisruptionTarget", true, "", 9)]
        {
            assert_eq!(done_first.reason(), Some(Completed));
        }
    }

    #[test]
    fn not_when_the_work_was_done_before_an_eviction() {
        let evicted = |when| stuck().phase("Failed").condition("DisruptionTarget", true, "", when).reason();
        assert_eq!((evicted(10), evicted(11)), (Some(Disrupted), Some(Completed)));
    }

    #[test]
    fn by_a_restart_of_the_runtime() {
        assert_blames(&pod([exited("main", 255, 9).state("reason", "Unknown")]), Disrupted, "main", Some(255), true);
    }

    #[test]
    fn by_a_lost_main_but_not_a_lost_sidecar() {
        let lost = |name| exited(name, 137, 0).state("reason", "ContainerStatusUnknown").state("finishedAt", ());
        assert_blames(&pod([lost("main"), running("daprd")]), Disrupted, "main", Some(137), true);
        assert_eq!(pod([running("main"), lost("daprd")]).reason(), None);
        assert_eq!(pod([lost("main")]).policy("OnFailure").reason(), None);
    }
}

mod leaving {
    use super::*;

    #[test]
    fn is_active_for_five_minutes_and_never_acted_on() {
        assert_falls_due(&stuck().deleted(20, 30), 350, Disrupted);
        assert!(!stuck().deleted(20, 30).at(HOUR).finish);
    }

    #[test]
    fn a_disruption_target_stays_active() {
        assert_eq!(stuck().condition("DisruptionTarget", true, "", 5).reason(), None);
        assert_eq!(stuck().condition("DisruptionTarget", false, "", 5).reason(), Some(Completed));
    }
}

mod restarting_all {
    use super::*;

    #[test]
    fn by_the_condition() {
        assert_eq!(pod([exited("main", 137, 9)]).condition("AllContainersRestarting", true, "", 9).reason(), None);
    }

    #[test]
    fn by_any_container_s_rule_until_the_phase_is_terminal() {
        let watcher = |code| exited("watch", code, 9).rule("RestartAllContainers", "In", &[88]).native();
        assert_eq!(stuck().init([watcher(88)]).reason(), None);
        assert_eq!(stuck().init([watcher(1)]).reason(), Some(Completed));
        assert_eq!(stuck().init([watcher(88)]).phase("Succeeded").reason(), Some(Completed));
    }
}

mod init_failed {
    use super::*;

    #[test]
    fn blames_the_init_container() {
        assert_blames(&pod([blocked()]).init([exited("fetch", 2, 5)]), InitContainerFailed, "fetch", Some(2), false);
        let starved = exited("fetch", 137, 5).state("reason", "OOMKilled");
        assert_blames(&pod([blocked()]).init([starved]), OOMKilled, "fetch", Some(137), false);
    }

    #[test]
    fn not_when_it_is_retried_or_native() {
        assert_eq!(pod([blocked()]).init([exited("fetch", 2, 5)]).policy("OnFailure").reason(), None);
        assert_eq!(pod([blocked()]).init([exited("proxy", 137, 5).native()]).reason(), None);
    }
}

mod init_stalled {
    use super::*;

    fn stalled(main: Ctr, sandbox: bool) -> Pod {
        let pod = pod([main]).init([exited("fetch", 0, 50).state("reason", "OOMKilled")]);
        pod.condition("PodReadyToStartContainers", sandbox, "", 51)
    }

    #[test]
    fn fails_after_the_start_grace() {
        assert_falls_due(&stalled(blocked(), false), 350, OOMKilled);
    }

    #[test]
    fn not_if_the_pod_went_on() {
        assert_eq!(stalled(blocked(), true).reason(), None);
        assert_eq!(stalled(running("main"), false).reason(), None);
    }
}

mod main_failed {
    use super::*;

    #[test]
    fn blames_the_first_to_fail() {
        assert_blames(&pod([exited("a", 1, 20), exited("b", 2, 10)]), ContainerFailed, "b", Some(2), false);
    }

    #[test]
    fn waits_for_other_mains_without_fail_fast() {
        let retried = exited("b", 1, 9).spec("restartPolicy", "OnFailure");
        for other in
            [running("b"), retried, waiting("b", "CrashLoopBackOff").restarted(1, 9), waiting("b", "ContainerCreating")]
        {
            let pod = pod([exited("a", 1, 10), other]);
            assert_eq!(pod.reason(), None);
            assert_eq!(pod.note("fail-fast", "true").reason(), Some(ContainerFailed));
        }
    }

    #[test]
    fn fail_fast_comes_from_our_annotations_or_the_flag_and_the_pod_has_the_last_word() {
        let (racing, flag) = (pod([exited("a", 1, 10), running("b")]), policy(&[("fail-fast", "true")]));
        assert_eq!(racing.clone().note("main", "a,b").reason(), Some(ContainerFailed));
        assert_eq!(racing.clone().note("sidecars", "absent").reason(), Some(ContainerFailed));
        assert_eq!(racing.clone().annotate("lemonade.com/sidecars", "absent").reason(), None);
        assert_eq!(racing.under(&flag, HOUR).reason, Some(ContainerFailed));
        assert_eq!(racing.note("main", "a,b").note("fail-fast", "false").under(&flag, HOUR).reason, None);
    }

    #[test]
    fn restart_rules_come_first_then_the_container_s_policy() {
        let ruled = |code| pod([exited("main", code, 10).rule("Restart", "NotIn", &[0, 42])]).policy("OnFailure");
        assert_eq!(ruled(1).reason(), None);
        assert_eq!(ruled(42).reason(), Some(ContainerFailed));
        assert_eq!(pod([exited("main", 1, 10)]).policy("OnFailure").reason(), None);
    }

    #[test]
    fn says_what_happened_and_where_to_look() {
        let message = pod([exited("main", 139, 10).state("message", "boom\n\x1b[2J")]).message();
        let expected = r#"Container "main" (image main:1) ended with exit code 139 (SIGSEGV): boom\n\u{1b}[2J. See: kubectl logs p -n ns -c main"#;
        assert_eq!(message, expected);
    }
}

mod sidecar_failed {
    use super::*;

    fn with(main: Ctr, proxy: Ctr) -> Pod {
        pod([main, proxy]).note("main", "main").note("essential", "proxy")
    }

    #[test]
    fn when_it_ends_before_the_last_main() {
        assert_blames(&with(running("main"), exited("proxy", 0, 9)), SidecarFailed, "proxy", Some(0), true);
        assert_eq!(with(exited("main", 0, 10), exited("proxy", 1, 9)).reason(), Some(SidecarFailed));
        assert_eq!(with(exited("main", 0, 10), exited("proxy", 0, 10)).reason(), Some(Completed));
        assert_eq!(with(exited("main", 1, 10), exited("proxy", 1, 9)).reason(), Some(ContainerFailed));
    }

    #[test]
    fn when_it_fails_during_the_drain() {
        let failing = |second| with(exited("main", 0, 10), exited("proxy", 1, second));
        assert_blames(&failing(10), SidecarFailed, "proxy", Some(1), true);
        assert_eq!(failing(309).phase("Failed").reason(), Some(SidecarFailed));
        assert_eq!(failing(310).reason(), Some(Completed));
        assert_eq!(failing(20).phase("Succeeded").reason(), Some(Completed), "another tool has stopped it");

        let native = pod([exited("main", 0, 10), running("daprd")]).init([exited("upload", 1, 11).native()]);
        assert_eq!(native.note("essential", "upload").at(12).reason, None);
    }

    #[test]
    fn it_is_part_of_the_work_that_a_deletion_cuts_off() {
        let cut =
            |second| with(exited("main", 0, 10), exited("proxy", 0, second)).phase("Succeeded").deleted(second, 30);
        assert_eq!([20, 400].map(|second| cut(second).reason()), [Some(Disrupted), Some(Completed)]);
    }

    #[test]
    fn when_it_cannot_start_or_stay_up() {
        assert_falls_due(&with(running("main"), waiting("proxy", "ErrImagePull")), 301, SidecarFailed);
        assert_falls_due(&pod([blocked()]).init([crashing(3)]).note("essential", "proxy"), 301, SidecarFailed);
    }

    #[test]
    fn mains_that_exit_0_wait_for_it_to_come_up() {
        let done = |proxy| with(exited("main", 0, 10), proxy).policy("OnFailure");
        assert_falls_due(&done(waiting("proxy", "ErrImagePull")), 301, SidecarFailed);
        assert_falls_due(&done(waiting("proxy", "ContainerCreating")), 310, SidecarFailed);
        assert_falls_due(&done(waiting("proxy", "CrashLoopBackOff").restarted(2, 12)), 310, SidecarFailed);
        let restarted = done(running("proxy").restarted(2, 12).state("startedAt", stamp(40)));
        assert_eq!([49, 50].map(|second| restarted.at(second).reason), [None, Some(Completed)]);
        assert_eq!(restarted.at(50).due, Some(at(340)), "it drains afresh");
        assert_eq!(done(waiting("proxy", "ErrImagePull")).note("image-pull-grace", "off").reason(), None);
        assert_eq!(done(exited("proxy", 1, 11)).at(12).reason, None, "it is about to be restarted");
        assert_eq!(
            done(exited("proxy", 128, 11).state("reason", "StartError")).policy("Never").reason(),
            Some(SidecarFailed)
        );
    }

    #[test]
    fn never_unless_it_is_essential() {
        for proxy in [exited("proxy", 1, 9), waiting("proxy", "InvalidImageName"), waiting("proxy", "ErrImagePull")] {
            assert_eq!(pod([running("main"), proxy]).note("main", "main").reason(), None);
        }
    }
}

mod completed {
    use super::*;

    #[test]
    fn needs_every_main() {
        assert_eq!(pod([exited("a", 0, 9), running("b")]).note("main", "a,b").reason(), None);
        assert_eq!(stuck().set("status", "containerStatuses", json!([running("proxy").1])).reason(), None);
        let verdict = stuck().at(HOUR);
        assert_eq!((verdict.reason.clone(), verdict.retryable()), (Some(Completed), None));
    }

    #[test]
    fn mentions_an_out_of_memory_kill() {
        assert!(pod([exited("main", 0, 9).state("reason", "OOMKilled")]).message().contains("OOMKilled"));
    }
}

mod invalid_image_name {
    use super::*;

    #[test]
    fn fails_at_once() {
        let verdict = pod([waiting("main", "InvalidImageName")]).at(1);
        assert_eq!(
            (verdict.reason.clone(), verdict.retryable(), verdict.finish),
            (Some(InvalidImageName), Some(false), true)
        );
        assert_eq!(pod([blocked()]).init([waiting("fetch", "InvalidImageName")]).reason(), Some(InvalidImageName));
    }

    #[test]
    fn spares_a_running_main() {
        assert_eq!(pod([running("main"), waiting("other", "InvalidImageName")]).reason(), None);
        let native = waiting("proxy", "InvalidImageName").native();
        assert_eq!(pod([blocked()]).init([native.clone()]).reason(), Some(InvalidImageName));
        assert_eq!(pod([running("main")]).init([native]).note("main", "main").reason(), None);
    }
}

mod image_pull_failed {
    use super::*;

    fn pulling(message: &str) -> Pod {
        pod([waiting("main", "ImagePullBackOff").state("message", message)])
    }

    #[test]
    fn the_grace_runs_from_when_it_could_have_started() {
        assert_falls_due(&pulling(""), 301, ImagePullFailed);
        assert_falls_due(&pulling("").init([exited("fetch", 0, 1000)]), 1300, ImagePullFailed);
        assert_falls_due(&pod([waiting("main", "ErrImagePull").restarted(1, 2000)]).of_job(), 2300, ImagePullFailed);
    }

    #[test]
    fn throttling_or_a_broken_transfer_triples_the_grace() {
        for message in [
            "read: connection reset by peer",
            "failed to copy: unexpected EOF",
            "dial tcp: i/o timeout",
            "context canceled",
            "429 Too Many Requests",
            "toomanyrequests: slow down",
            "unexpected status: 503",
            "Rate\u{a0}limit reached",
            "pull QPS exceeded",
        ] {
            assert_falls_due(&pulling(message), 901, ImagePullFailed);
        }
    }

    #[test]
    fn a_name_that_looks_like_throttling_does_not() {
        for message in ["\"host:500/throttle:503\": not found", "dial tcp 10.0.0.1:5000: refused", "sha256:4295031"] {
            assert_falls_due(&pulling(message), 301, ImagePullFailed);
        }
    }

    #[test]
    fn a_status_of_an_image_that_has_been_corrected_counts_for_nothing() {
        let old_status = waiting("main", "InvalidImageName").status("image", "Old").status("containerID", "");
        assert_eq!(pod([old_status]).reason(), None);
        assert_eq!(pulling("Back-off pulling image \"old:1\"").reason(), None);
        assert_eq!(pulling("Back-off pulling image \"main:1\"").reason(), Some(ImagePullFailed));
    }

    #[test]
    fn work_that_may_be_done_is_not_failed_for_an_undeclared_container() {
        for problem in ["ErrImagePull", "InvalidImageName", "CreateContainerError"] {
            let done = pod([exited("work", 0, 10), waiting("helper", problem)]).of_job();
            assert_eq!(done.under(&policy(&[("fail-fast", "true")]), HOUR).reason, None, "{problem}");
            assert!(done.note("main", "work,helper").at(HOUR).finish, "{problem}");
        }
    }

    #[test]
    fn a_bare_pod_that_has_run_is_left_alone_unless_it_declares_its_containers() {
        let notebook = pod([waiting("main", "ErrImagePull").restarted(1, 9)]).policy("OnFailure");
        assert_eq!(notebook.reason(), None);
        assert_eq!(notebook.note("main", "main").reason(), Some(ImagePullFailed));
    }

    #[test]
    fn the_pod_can_set_the_grace() {
        assert_falls_due(&pulling("").note("image-pull-grace", "10s"), 11, ImagePullFailed);
        assert_eq!(pulling("").note("image-pull-grace", "off").at(1).due, None);
    }

    #[test]
    fn two_stuck_mains_do_not_shield_each_other() {
        assert_blames(
            &pod([waiting("a", "ErrImagePull"), waiting("b", "ErrImagePull")]),
            ImagePullFailed,
            "a",
            None,
            true,
        );
    }
}

mod create_container_failed {
    use super::*;

    #[test]
    fn fails_after_the_start_grace() {
        for reason in ["CreateContainerConfigError", "CreateContainerError", "RunContainerError", "PostStartHookError"]
        {
            assert_falls_due(&pod([waiting("main", reason)]), 301, CreateContainerFailed);
        }
    }

    #[test]
    fn a_slow_create_triples_the_grace() {
        let slow = waiting("main", "CreateContainerError").state("message", "name \"a\" is reserved for \"b\"");
        assert_falls_due(&pod([slow]), 901, CreateContainerFailed);
    }

    #[test]
    fn a_native_sidecar_that_is_never_tried_again_is_blamed() {
        let pod = pod([blocked()]).init([exited("proxy", 128, 5).state("reason", "StartError").native()]);
        assert_falls_due(&pod, 305, CreateContainerFailed);
        assert_blames(&pod, CreateContainerFailed, "proxy", Some(128), true);
    }

    #[test]
    fn spares_a_running_main() {
        assert_eq!(pod([running("main"), waiting("other", "CreateContainerError")]).at(1).due, None);
    }
}

mod startup_crash_loop {
    use super::*;

    #[test]
    fn the_grace_runs_from_the_first_start() {
        assert_falls_due(&pod([blocked()]).init([crashing(3)]), 301, StartupCrashLoop);
        assert_blames(&pod([blocked()]).init([crashing(3)]), StartupCrashLoop, "proxy", Some(1), true);
    }

    #[test]
    fn waits_for_a_later_init_container_that_is_at_work() {
        for sidecar in [crashing(9), waiting("proxy", "ErrImagePull").native()] {
            assert_eq!(pod([blocked()]).init([sidecar, running("fetch")]).reason(), None);
        }
        assert_falls_due(&pod([blocked()]).init([crashing(9), exited("fetch", 0, 1000)]), 1300, StartupCrashLoop);
    }

    #[test]
    fn needs_all_its_conditions() {
        assert_eq!(pod([blocked()]).init([crashing(2)]).reason(), None);
        assert_eq!(pod([blocked()]).init([crashing(3).status("started", true)]).reason(), None);
        assert_eq!(
            pod([running("main")]).init([crashing(9)]).note("main", "main").note("essential", "proxy").reason(),
            None
        );
    }
}

mod unschedulable {
    use super::*;

    #[test]
    fn is_off_by_default() {
        let homeless = pod([blocked()]).unscheduled("Unschedulable");
        assert_eq!(homeless.reason(), None);
        assert_falls_due(&homeless.note("unschedulable-grace", "1m"), 60, Unschedulable);
    }

    #[test]
    fn covers_a_pod_that_no_scheduler_answers_for() {
        let unheard = pod([blocked()]).unscheduled("").set("status", "conditions", json!([]));
        let unheard = unheard.set("metadata", "creationTimestamp", stamp(5)).note("unschedulable-grace", "1m");
        assert_falls_due(&unheard, 65, Unschedulable);
        assert!(unheard.message().contains("schedulerName"));
    }

    #[test]
    fn a_gate_does_not_count() {
        assert_eq!(pod([blocked()]).unscheduled("SchedulingGated").note("unschedulable-grace", "1m").reason(), None);
    }
}

mod start_timeout {
    use super::*;

    #[test]
    fn is_off_by_default() {
        assert_eq!(pod([blocked()]).reason(), None);
        assert_falls_due(&pod([blocked()]).note("pending-grace", "1m"), 60, StartTimeout);
    }

    #[test]
    fn work_in_an_init_container_does_not_count() {
        let impatient = pod([blocked()]).note("pending-grace", "1m");
        assert_eq!(impatient.clone().init([running("fetch")]).reason(), None);
        assert_eq!(impatient.clone().unscheduled("Unschedulable").reason(), None);
        assert_eq!(impatient.clone().init([running("proxy").native()]).reason(), Some(StartTimeout));
        assert_falls_due(&impatient.init([exited("fetch", 0, 1000)]), 1060, StartTimeout);
    }
}

mod other_terminal_phase {
    use super::*;

    #[test]
    fn follows_the_phase() {
        assert_eq!(pod([blocked()]).phase("Succeeded").reason(), Some(Completed));
        let verdict = pod([blocked()]).phase("Failed").set("status", "reason", "Novel").at(HOUR);
        assert_eq!((verdict.reason.clone(), verdict.retryable(), verdict.finish), (Some(PodFailed), Some(true), false));
    }
}

mod anything_else {
    use super::*;

    #[test]
    fn is_active_with_nothing_due() {
        for main in
            [waiting("main", "NovelError"), waiting("main", "CrashLoopBackOff").restarted(9, 5), running("main")]
        {
            let verdict = pod([main]).at(HOUR);
            assert_eq!((verdict.reason, verdict.due, verdict.finish), (None, None, false));
        }
    }
}
