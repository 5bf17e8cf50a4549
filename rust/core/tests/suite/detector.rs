//! The agent's sampling, on a made-up node and on virtual time.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use lastcall_core::api::pod::Pod as Model;
use lastcall_core::hang::{Detector, HangReason, Lines, Output, Roots, Statement, Target};
use lastcall_core::policy::Policy;
use lastcall_core::procfs::parse_peers;
use lastcall_core::rules::Facts;
use lastcall_core::wire::read_object;
use proptest::prelude::*;
use serde_json::json;

use crate::build::{Ctr, Pod, at, pod, running, waiting};
use crate::generate::{cuts, seeded, split};

const MAIN: u32 = 10;

fn container(name: &str, digit: &str) -> Ctr {
    running(name).status("containerID", format!("containerd://{}", digit.repeat(64)))
}

/// With a sample each second.
fn watched(others: impl IntoIterator<Item = Ctr>) -> Pod {
    let pod = pod([container("main", "a")].into_iter().chain(others)).set("metadata", "uid", "0a");
    pod.note("main", "main").note("idle-timeout", "30s")
}

fn by_pattern() -> Pod {
    watched([]).note("output-timeout", "30s").note("progress-pattern", "^step [0-9]+$")
}

struct Node {
    folder: tempfile::TempDir,
    detector: Detector,
    pod: Pod,
    second: u64,
}

impl Node {
    fn new(pod: Pod) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("proc")).unwrap();
        let node = Self { detector: Self::detector(&folder), folder, pod, second: 0 };
        node.process(MAIN, "a", 1, 'S', 0);
        for name in ["main", "db", "shipper", "istio-proxy"] {
            node.write(&format!("logs/ns_p_0a/{name}/0.log"), "");
        }
        node
    }

    fn detector(folder: &tempfile::TempDir) -> Detector {
        let [proc, pod_logs, cgroups] = ["proc", "logs", "cgroups"].map(|name| folder.path().join(name));
        Detector::new(Roots { proc, pod_logs, cgroups }).unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// `ticks` are those of children that it has waited for.
    fn process(&self, pid: u32, digit: &str, parent: u32, state: char, ticks: u64) {
        self.write(&format!("proc/{pid}/cgroup"), &format!("0::/kubepods/pod0a/{}\n", digit.repeat(64)));
        let stat = format!("{pid} (work\u{7}) {state} {parent} {}{ticks} 0 20 0 1 0 {pid}", "0 ".repeat(11));
        self.write(&format!("proc/{pid}/stat"), &stat);
        self.traffic(pid, 0, 0);
    }

    fn traffic(&self, pid: u32, bytes: u64, switches: u64) {
        self.write(&format!("proc/{pid}/net/dev"), &format!("Inter-|\n eth0: {bytes} {}", "0 ".repeat(15)));
        self.write(&format!("proc/{pid}/net/snmp"), &format!("Tcp: InSegs\nTcp: {bytes}\nUdp: InDatagrams\nUdp: 0\n"));
        self.write(&format!("proc/{pid}/task/{pid}/status"), &format!("voluntary_ctxt_switches:\t{switches}\n"));
    }

    fn log(&self, entry: &str) {
        self.log_of("main", entry);
    }

    fn log_of(&self, name: &str, entry: &str) {
        let mut file = fs::File::options().append(true).open(self.path(&format!("logs/ns_p_0a/{name}/0.log"))).unwrap();
        writeln!(file, "2026-01-01T00:00:00Z {entry}").unwrap();
    }

    fn rotate(&self) {
        let log = "logs/ns_p_0a/main/0.log";
        let rotated =
            (0..999).map(|count| self.path(&format!("{log}.{count:04}"))).find(|path| !path.exists()).unwrap();
        fs::rename(self.path(log), rotated).unwrap();
        self.write(log, "");
    }

    /// Samples each second, after `each`, and writes what is stated to the pod. Returns the first statement.
    fn run(&mut self, seconds: u64, each: impl Fn(&Self, u64)) -> Option<(u64, Statement)> {
        for second in self.second..self.second + seconds {
            each(self, second);
            self.second = second + 1;
            let json = self.pod.0.to_string();
            let model = read_object::<Model>(json.as_bytes()).unwrap();
            let target = Target::of(&model, &Facts::default(), &Policy::default(), at(second));
            if let Some((_, statement)) = self.detector.sample(target.as_slice(), Duration::from_secs(second)).0.pop() {
                self.apply(&statement);
                return Some((second, statement));
            }
        }
        None
    }

    fn apply(&mut self, statement: &Statement) {
        self.pod.0["status"]["conditions"] = match statement {
            Statement::Hung { reason, evidence, .. } => {
                json!([{"type": "lastcall/Hung", "status": "True", "reason": reason.name(), "message": evidence}])
            }
            Statement::StillHung | Statement::Moved(_) => return,
            Statement::NotHung => json!([]),
        };
    }

    fn hangs(&mut self, each: impl Fn(&Self, u64)) -> Option<(u64, HangReason)> {
        self.run(100, each).map(|(second, statement)| match statement {
            Statement::Hung { reason, .. } => (second, reason),
            other => panic!("{other:?}"),
        })
    }
}

fn quiet(_: &Node, _: u64) {}

#[test]
fn a_rate_is_tested_and_not_any_change() {
    let using =
        |ticks: fn(u64) -> u64| Node::new(watched([])).hangs(|node, at| node.process(MAIN, "a", 1, 'S', ticks(at)));
    assert_eq!(using(|second| second / 5), Some((30, HangReason::Idle)));
    assert_eq!(using(|second| second), None, "1% of a core");
    assert_eq!(using(|second| second / 25 * 5), None, "a burst now and then");
    assert_eq!(using(|second| second.min(10) * 100), Some((41, HangReason::Idle)));
}

#[test]
fn many_blocked_ranks_are_idle_and_one_at_work_among_them_is_not() {
    let with = |ticks_of_one: fn(u64) -> u64| {
        Node::new(watched([])).hangs(|node, second| {
            (11..74).for_each(|pid| node.process(pid, "a", MAIN, 'S', (second + u64::from(pid)) / 4));
            node.process(74, "a", MAIN, 'S', ticks_of_one(second));
        })
    };
    assert_eq!((with(|second| second / 4), with(|second| second)), (Some((30, HangReason::Idle)), None));
}

#[test]
fn a_launcher_s_polling_is_no_life_but_all_that_its_ranks_do_is() {
    // The main process takes 1% of a core, and has one child of its own name.
    let with = |name: &str, ticks_of_a_rank: u64, interface: &str, rate: u64| {
        Node::new(watched([])).hangs(|node, second| {
            for (pid, parent, ticks) in [(MAIN, 1, second), (11, MAIN, second * ticks_of_a_rank)] {
                node.process(pid, "a", parent, 'S', ticks);
                node.traffic(pid, second * rate, second);
                for (file, old, new) in [("stat", "work\u{7}", name), ("net/dev", "eth0", interface)] {
                    let file = format!("proc/{pid}/{file}");
                    node.write(&file, &fs::read_to_string(node.path(&file)).unwrap().replace(old, new));
                }
            }
        })
    };
    assert_eq!(with("pt_elastic", 0, "lo", 1_100), Some((30, HangReason::Idle)));
    assert_eq!(with("python", 0, "lo", 0), None);
    assert_eq!(with("pt_elastic", 1, "lo", 1_100), None, "a forked rank at 1% of a core");
    assert_eq!(with("pt_elastic", 0, "eth0", 1_100), None, "a slow download");
    assert_eq!(with("pt_elastic", 0, "lo", 10_000), None, "ranks that talk");
}

#[test]
fn children_that_come_and_go_count_once_and_together() {
    let with = |count: u32, ticks: u64| {
        Node::new(watched([])).hangs(|node, second| {
            let first = 100 + u32::try_from(second / 5).unwrap() * count;
            (100..first).for_each(|pid| drop(fs::remove_dir_all(node.path(&format!("proc/{pid}")))));
            (first..first + count).for_each(|pid| node.process(pid, "a", MAIN, 'S', ticks));
            node.process(MAIN, "a", 1, 'S', u64::from(first - 100) * ticks);
        })
    };
    assert_eq!((with(1, 2), with(4, 2)), (Some((30, HangReason::Idle)), None));
}

#[test]
fn a_thread_that_stays_runnable_is_life_though_the_first_one_sleeps() {
    let with = |is_runnable: fn(u64) -> bool| {
        Node::new(watched([])).hangs(|node, second| {
            let stat = |state| format!("10 (work) {state} 1 {}20 0 2 0 10", "0 ".repeat(13));
            node.write("proc/10/stat", &stat('S'));
            node.write("proc/10/task/11/stat", &stat(if is_runnable(second) { 'R' } else { 'S' }));
        })
    };
    assert_eq!((with(|_| true), with(|second| second % 3 == 0)), (None, Some((30, HangReason::Idle))));
}

#[test]
fn what_a_sidecar_ships_is_output_but_not_what_a_proxy_logs() {
    let beside = |name: &'static str, pod: fn(Pod) -> Pod, line: &'static str| {
        Node::new(pod(watched([container(name, "b")]))).hangs(|node, _| {
            node.process(20, "b", 1, 'S', 0);
            node.log_of(name, line);
        })
    };
    let by_pattern = |pod: Pod| pod.note("output-timeout", "30s").note("progress-pattern", "step");
    assert_eq!(beside("shipper", |it| it, "stdout F hello"), None);
    assert_eq!(beside("shipper", by_pattern, "stdout F step 1"), None);
    assert_eq!(beside("shipper", by_pattern, "stdout F hello"), Some((30, HangReason::NoProgress)));
    assert_eq!(beside("istio-proxy", |it| it, "stdout F hello"), Some((30, HangReason::Idle)));
}

#[test]
fn heavy_writing_puts_a_hang_off_up_to_a_bound_and_is_in_the_evidence() {
    let writing =
        |node: &Node, bytes: u64| node.write("cgroups/memory/pod0a/memory.stat", &format!("total_cache {bytes}"));
    let stated = |bytes: fn(u64) -> u64| match Node::new(by_pattern()).run(999, |node, at| writing(node, bytes(at))) {
        Some((second, Statement::Hung { evidence, .. })) => (second, evidence),
        other => panic!("{other:?}"),
    };
    assert_eq!(stated(|second| second << 12).0, 30, "a trickle");
    assert_eq!(stated(|second| second.min(60) << 20).0, 75, "a checkpoint");
    let (second, evidence) = stated(|second| second << 20);
    assert!(second == 135 && evidence.contains(" 1048576 B/s of disk"), "{second}: {evidence}");

    let mut silent_rank = Node::new(by_pattern());
    silent_rank.hangs(|node, _| writing(node, 0));
    silent_rank.run(500, quiet);
    assert_eq!(silent_rank.run(5, |node, at| writing(node, at << 20)).unwrap().1, Statement::NotHung);
}

fn snmp(node: &Node, segments: u64, refused: u64) {
    node.write("proc/10/net/snmp", &format!("Tcp: InSegs AttemptFails\nTcp: {segments} {refused}\nUdp: X\nUdp: 0\n"));
}

#[test]
fn refused_connections_are_no_traffic_and_datagrams_over_ipv6_are() {
    let with = |counters: fn(&Node, u64)| {
        Node::new(watched([])).hangs(|node, second| {
            node.traffic(MAIN, second * 300, second);
            counters(node, second);
        })
    };
    assert_eq!(with(|node, second| snmp(node, second, 2 * second)), Some((30, HangReason::Idle)));
    assert_eq!(with(|node, second| snmp(node, second, 0)), None);
    let over_ipv6 = |node: &Node, second| {
        snmp(node, 0, 0);
        node.write("proc/10/net/snmp6", &format!("Ip6InReceives \t0\nUdp6InDatagrams   \t{second}\n"));
    };
    assert_eq!(with(over_ipv6), None);
}

#[test]
fn stacks_are_asked_for_with_a_statement_and_twice_in_each_time_out_unless_the_pod_refuses() {
    let asks = |pod: Pod| {
        let mut node = Node::new(pod);
        node.detector.options.reads_stacks = true;
        let Some((_, Statement::Hung { snapshot, .. })) = node.run(99, quiet) else { panic!() };
        let details =
            json!({"type": "lastcall/HangDetails", "status": "True", "message": snapshot.details.clone().into_json()});
        node.pod.0["status"]["conditions"].as_array_mut().unwrap().push(details);
        let Some((second, Statement::Moved(again))) = node.run(99, quiet) else { panic!() };
        (snapshot.wants_stacks(), second, again.wants_stacks())
    };
    assert_eq!((asks(watched([])), asks(watched([]).note("stacks", "false"))), ((true, 45, true), (false, 45, false)));
}

#[test]
fn a_pod_that_has_shown_life_is_read_no_further() {
    let reads = |each: fn(&Node, u64)| {
        let mut node = Node::new(watched([]));
        (11..60).for_each(|pid| node.process(pid, "a", MAIN, 'S', 0));
        node.run(5, each);
        let before = node.detector.reads();
        node.run(10, each);
        node.detector.reads() - before
    };
    assert_eq!(reads(|node, _| node.log("stdout F hello")), 0);
    assert_eq!(reads(|node, second| node.process(30, "a", MAIN, 'S', second * 50)), 10);
    assert!(reads(quiet) > 500);
}

#[test]
fn what_cannot_be_seen_is_alive() {
    let doubts: [fn(&Node, u64); 6] = [
        |node, _| drop(fs::remove_dir_all(node.path("proc/10"))),
        |node, _| drop(fs::remove_dir_all(node.path("logs"))),
        |node, _| drop(fs::remove_file(node.path("proc/10/net/dev"))),
        |node, _| node.write("proc/10/stat", &format!("10 (runsc-gofer) S 1 {}", "0 ".repeat(20))),
        |node, _| node.process(MAIN, "a", 1, 'R', 0),
        |node, _| {
            node.process(11, "a", MAIN, 'S', 0);
            node.write("proc/11/stat", "");
        },
    ];
    for (number, doubt) in doubts.into_iter().enumerate() {
        assert_eq!(Node::new(watched([])).hangs(doubt), None, "{number}");
    }
    assert_eq!(Node::new(by_pattern()).hangs(doubts[0]), None);
    assert_eq!(Node::new(watched([container("unseen", "b")])).hangs(quiet), None);
    assert_eq!(Node::new(watched([]).set("spec", "runtimeClassName", "kata-qemu")).hangs(quiet), None);
    assert_eq!(Node::new(watched([]).note("ignore", "true")).hangs(quiet), None);
}

#[test]
fn a_sidecar_s_work_counts_but_not_a_proxy_s_or_a_visitor_s() {
    let beside = |name: &str| Node::new(watched([container(name, "b")]));
    let busy = |node: &Node, second| node.process(20, "b", 1, 'S', second * 50);
    assert_eq!((beside("db").hangs(busy), beside("istio-proxy").hangs(busy)), (None, Some((30, HangReason::Idle))));

    let session = |node: &Node, second| {
        node.process(20, "a", 1, 'S', 0);
        node.process(21, "a", 20, 'S', second * 50);
    };
    assert_eq!(Node::new(watched([])).hangs(session), Some((30, HangReason::Idle)));
    assert_eq!(Node::new(watched([]).set("spec", "hostPID", true)).hangs(session), None);

    let chatter = |wakes: u64| {
        beside("istio-proxy").hangs(|node, second| {
            node.process(20, "b", 1, 'S', 0);
            node.traffic(MAIN, second * 1000, second * wakes);
        })
    };
    assert_eq!((chatter(0).is_some(), chatter(1)), (true, None));
}

#[test]
fn other_pods_neighbour_discovery_is_no_traffic_but_a_stream_of_another_protocol_is() {
    let receiving = |bytes: u64| {
        Node::new(watched([])).hangs(|node, second| {
            node.traffic(MAIN, second * bytes, second);
            node.write("proc/10/net/snmp", "Tcp: InSegs\nTcp: 0\nUdp: InDatagrams\nUdp: 0\n");
        })
    };
    assert_eq!((receiving(2000), receiving(20_000)), (Some((30, HangReason::Idle)), None));
}

#[test]
fn use_of_a_disk_is_read_from_either_kind_of_cgroup() {
    let v1 = |node: &Node, at| {
        node.write("cgroups/memory/kubepods/a/pod0a/memory.stat", &format!("total_cache {}", at * 4096));
    };
    let v2 = |node: &Node, at: u64| {
        node.write("cgroups/cgroup.controllers", "");
        node.write("cgroups/kubepods.slice/kubepods-pod0a.slice/memory.stat", "file 0");
        node.write(
            "cgroups/kubepods.slice/kubepods-pod0a.slice/io.stat",
            &format!("8:0 rbytes=0 wbytes={}", at * 20_000),
        );
    };
    assert_eq!((Node::new(watched([])).hangs(v1), Node::new(watched([])).hangs(v2)), (None, None));
}

#[test]
fn pages_that_the_kernel_takes_back_are_no_use_of_a_disk() {
    let reclaim = |node: &Node, second: u64| {
        node.write("cgroups/memory/pod0a/memory.stat", &format!("total_cache {}", (99 - second) << 20));
    };
    assert_eq!(Node::new(watched([])).hangs(reclaim), Some((30, HangReason::Idle)));
}

#[test]
fn time_that_was_not_observed_does_not_count() {
    let mut node = Node::new(watched([]));
    node.run(21, quiet);
    node.second = 1000;
    assert_eq!(node.hangs(quiet), Some((1010, HangReason::Idle)));
}

#[test]
fn it_writes_on_a_change_and_on_a_timer_only_for_a_waiting_verdict() {
    let mut node = Node::new(watched([]));
    assert!(node.hangs(quiet).is_some());
    assert_eq!(node.run(100, quiet), None);
    node.pod = node.pod.note("on-hang", "fail");
    assert_eq!([(); 2].map(|()| node.run(9, quiet).unwrap()), [131, 134].map(|second| (second, Statement::StillHung)));
    assert_eq!(node.run(9, |node, _| node.log("stderr F back")), Some((135, Statement::NotHung)));
}

#[test]
fn a_write_that_is_lost_is_made_again_ever_more_rarely() {
    let mut node = Node::new(watched([]));
    let seconds = [(); 4].map(|()| {
        node.pod = watched([]);
        node.hangs(quiet).unwrap().0
    });
    assert_eq!(seconds, [30, 32, 36, 44]);
}

#[test]
fn a_new_agent_neither_confirms_nor_denies_what_it_has_not_seen() {
    let restarted = || {
        let mut node = Node::new(watched([]).note("on-hang", "fail"));
        node.hangs(quiet);
        node.detector = Node::detector(&node.folder);
        node
    };
    assert_eq!(restarted().hangs(quiet), Some((61, HangReason::Idle)));
    assert_eq!(restarted().run(9, |node, _| node.log("stdout F back")), Some((32, Statement::NotHung)));
    let mut node = restarted();
    node.pod = node.pod.note("idle-timeout", "off");
    assert_eq!(node.run(9, quiet), Some((31, Statement::NotHung)));
}

#[test]
fn any_line_of_an_init_container_is_progress() {
    let initialising = || {
        let pod = pod([waiting("work", "PodInitializing")]).init([container("main", "a")]).set("metadata", "uid", "0a");
        Node::new(pod.note("output-timeout", "30s").note("progress-pattern", "^step [0-9]+$"))
    };
    assert_eq!(initialising().hangs(|node, _| node.log("stdout F downloading")), None);
    assert_eq!(initialising().hangs(quiet), Some((30, HangReason::Silent)));
}

#[test]
fn progress_is_followed_through_rotations_and_split_lines() {
    let every_20s = |progress: fn(&Node)| {
        Node::new(by_pattern()).hangs(|node, second| {
            node.log("stdout F heartbeat");
            if second % 20 == 19 {
                progress(node);
            }
        })
    };
    assert_eq!(every_20s(|node| node.log("stdout F not step 1")), Some((30, HangReason::NoProgress)));
    assert_eq!(every_20s(Node::rotate), Some((30, HangReason::NoProgress)));
    let signs: [fn(&Node); 7] = [
        |node| node.log("stdout F 5%\rstep 1\r"),
        |node| ["stdout P st", "stderr F other", "stdout F ep 1"].into_iter().for_each(|entry| node.log(entry)),
        |node| (node.log("stdout F step 1"), node.rotate()).1,
        |node| (node.rotate(), node.log("stdout F step 1")).1,
        // What could not be read might have been progress.
        |node| (node.rotate(), node.rotate()).1,
        |node| node.log(&format!("stdout F {}", "flood\nT stdout F ".repeat(70_000))),
        |node| node.log("in another format"),
    ];
    for (number, sign) in signs.into_iter().enumerate() {
        assert_eq!(every_20s(sign), None, "{number}");
    }
}

#[test]
fn the_evidence_is_short_and_inert_however_many_processes_there_are() {
    let mut node = Node::new(watched([]));
    (11..200).for_each(|pid| {
        node.process(pid, "a", if pid < 100 { MAIN } else { pid - 1 }, ['D', 'T', 'Z'][pid as usize % 3], 0);
    });
    node.write("proc/10/task/10/wchan", "do_wait");
    let Some((_, Statement::Hung { evidence, .. })) = node.run(99, quiet) else { panic!() };
    for part in
        [r#"30s from "main" (container aaaaaaaaaaaa)"#, r"work\u{7} (S, in do_wait) > [", "In D state: ", "Zombies: "]
    {
        assert!(evidence.contains(part), "{part} in {evidence}");
    }
    assert!(evidence.len() < 850 && !evidence.contains(char::is_control), "{evidence}");
}

#[test]
fn peers_are_the_far_ends_of_established_connections() {
    let word = |bytes: [u8; 4]| format!("{:08X}", u32::from_ne_bytes(bytes));
    let (v4, mapped) = (word([10, 0, 0, 7]), [[0; 4], [0; 4], [0, 0, 255, 255], [10, 0, 0, 8]].map(word).concat());
    let file = format!("sl local rem st\n0: {v4}:1 {v4}:1538 01\n1: {v4}:1 {v4}:0 0A\n2: {mapped}:1 {mapped}:0050 01");
    let peers: Vec<_> = parse_peers(file.as_bytes()).map(|peer| peer.to_string()).collect();
    assert_eq!(peers, ["10.0.0.7:5432", "10.0.0.8:80"]);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn where_a_log_is_split_changes_nothing(cuts in cuts(), last in 0..3_usize) {
        let (entry, expected) = [("GET /up HTTP/1.1", Output::None), ("ep", Output::Progress), ("op", Output::Other)][last];
        let opening = if last == 0 { "T stdout F kube-probe/1.34" } else { "T stdout P st" };
        let log = format!("{opening}\nT stderr F \"GET /up HTTP/1.1\" 200\nT stdout F {entry}\n");
        let mut lines = Lines::new(Some("step"), ["/up"].into_iter()).unwrap();
        prop_assert_eq!(split(log.as_bytes(), &cuts).into_iter().map(|part| lines.feed(part)).max(), Some(expected));
    }
}

fn with_a_cgroup(pod: Pod) -> Node {
    let node = Node::new(pod);
    node.write("cgroups/cgroup.controllers", "");
    node.write("cgroups/kubepods/pod0a/cpu.stat", "usage_usec 7\n");
    node
}

#[test]
fn the_processes_of_a_pod_that_uses_no_cpu_are_seldom_read() {
    let reads = |mut node: Node| {
        (11..111).for_each(|pid| node.process(pid, "a", MAIN, 'S', 0));
        assert_eq!(node.hangs(quiet), Some((30, HangReason::Idle)));
        node.detector.reads()
    };
    // A made-up /proc has every cgroup read again in each sample, which is the half that stays.
    let (with, without) = (reads(with_a_cgroup(watched([]))), reads(Node::new(watched([]))));
    assert!(without - with > 20 * 100, "{with} against {without}");
}

#[test]
fn a_cgroup_s_counter_hides_neither_a_burst_nor_a_thread_that_gets_no_cpu_at_all() {
    let burst = |node: &Node, second| {
        if second == 3 {
            node.process(MAIN, "a", 1, 'S', 5);
            node.write("cgroups/kubepods/pod0a/cpu.stat", "usage_usec 50007\n");
        }
    };
    assert_eq!(with_a_cgroup(watched([])).hangs(burst), Some((33, HangReason::Idle)));

    for from in [1, 21, 27, 28] {
        let starved = |node: &Node, second| node.process(MAIN, "a", 1, if second < from { 'S' } else { 'R' }, 0);
        assert_eq!(with_a_cgroup(watched([])).hangs(starved), None, "{from}");
    }
}
