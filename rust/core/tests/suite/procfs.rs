use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use lastcall_core::procfs::{ContainerRef, Root, Scanner, SignalTarget, parse_cgroup, parse_stat};
use proptest::prelude::*;

use crate::generate::seeded;

const UID: &str = "0a1b2c3d-1111-2222-3333-444455556666";

fn id(digit: char) -> String {
    digit.to_string().repeat(64)
}

fn membership(digit: char, uid: Option<&str>) -> ContainerRef {
    ContainerRef { container_id: id(digit), pod_uid: uid.map(Into::into) }
}

fn parse(template: &str) -> Option<ContainerRef> {
    let text = template.replace("U_ID", &UID.replace('-', "_")).replace("UID", UID).replace("OTHER", &id('b'));
    parse_cgroup(text.replace("ID", &id('a')).as_bytes())
}

#[test]
fn every_shape_of_cgroup_gives_the_container_under_the_pod() {
    for file in [
        "0::/kubepods/burstable/podUID/ID",
        "0::/kubepods/podUID/crio-ID",
        "12:pids:/\n4:cpu,cpuacct:/kubepods/besteffort/podUID/ID\n0::/\n",
        "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podU_ID.slice/cri-containerd-ID.scope",
        "0::/kubepods.slice/kubepods-podU_ID.slice/crio-ID.scope/container",
        "1:name=systemd:/kubepods.slice/kubepods-podU_ID.slice/docker-ID.scope/a/b",
        "3:memory:/system.slice/containerd.service/kubepods-burstable-podU_ID.slice:cri-containerd:ID",
        "0::/docker/OTHER/kubepods/burstable/podUID/ID",
        "0::/kubepods/podUID/ID/docker/OTHER",
        "0::/kubepods/podUID/ID/kubepods/pod9999/OTHER",
        "0::/../../podUID/ID",
        "0::/kubepods/podUID/ID (deleted)",
    ] {
        assert_eq!(parse(file), Some(membership('a', Some(UID))), "{file}");
    }
    assert_eq!(parse("0::/../ID"), Some(membership('a', None)));
}

#[test]
fn what_is_not_a_pod_s_container_gives_nothing() {
    for file in [
        "",
        "0::/",
        "0::/system.slice/kubelet.service",
        "0::/docker/ID/system.slice/containerd.service",
        "0::/kubepods/podUID",
        "0::/kubepods/podUID/crio-conmon-ID",
        "0::/kubepods-podU_ID.slice/crio-conmon-ID.scope",
        "0::/kubepods/podUID/IDa",
    ] {
        assert_eq!(parse(file), None, "{file}");
    }
}

fn stat(name: &str, state: char, parent: u32, threads: u32, start: u64) -> String {
    format!("1 ({name}) {state} {parent} 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 {start} 0 0\n")
}

fn add(root: &Path, pid: u32, container: char, stat: &str) {
    let folder = root.join(pid.to_string());
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("cgroup"), format!("0::/kubepods/pod{UID}/{}\n", id(container))).unwrap();
    fs::write(folder.join("stat"), stat).unwrap();
}

#[test]
fn a_scan_copes_with_zombies_odd_names_and_missing_files() {
    let root = tempfile::tempdir().unwrap();
    add(root.path(), 30, 'a', &stat("sh", 'S', 2, 1, 100));
    add(root.path(), 7, 'a', &stat("a) Z 1 (\nb", 'R', 30, 1, 200));
    add(root.path(), 8, 'a', &stat("dead", 'Z', 30, 1, 200));
    add(root.path(), 9, 'a', &stat("threads live on", 'Z', 2, 4, 300));
    add(root.path(), 10, 'b', "");
    fs::create_dir_all(root.path().join("11/cgroup")).unwrap();
    fs::create_dir(root.path().join("sys")).unwrap();
    let mut scanner = Scanner::new(Root::open(root.path()).unwrap(), None);

    assert_eq!(Vec::from_iter(scanner.containers().unwrap()), [(membership('a', Some(UID)), vec![7, 9, 30])]);
    let processes = scanner.processes(&membership('a', Some(UID))).unwrap();
    assert_eq!(
        processes.iter().map(|it| (it.pid, it.started_by_runtime)).collect::<Vec<_>>(),
        [(30, true), (7, false), (9, true)]
    );
    assert_eq!(scanner.processes(&membership('a', Some("ffff"))).unwrap(), []);
}

#[test]
fn a_signal_goes_only_to_the_process_that_was_found() {
    let (root, mut child) = (tempfile::tempdir().unwrap(), Command::new("sleep").arg("30").spawn().unwrap());
    let pid = child.id();
    add(root.path(), pid, 'a', &stat("sleep", 'S', 1, 1, 100));
    let mut root = Root::open(root.path()).unwrap();
    let mut send = |container: ContainerRef, start, number| {
        SignalTarget { container: &container, pid, start }.signal(&mut root, number).unwrap()
    };

    assert!(!send(membership('b', Some(UID)), 100, 9));
    assert!(!send(membership('a', Some("ffff")), 100, 9));
    assert!(!send(membership('a', None), 100, 9));
    assert!(!send(membership('a', Some(UID)), 99, 9));
    assert!(send(membership('a', Some(UID)), 100, 37));
    assert_eq!(child.wait().unwrap().signal(), Some(37));
    assert!(!send(membership('a', Some(UID)), 100, 9));
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_process_name_reads_back(name in any::<String>()) {
        let parsed = parse_stat(stat(&name, 'S', 5, 1, 77).as_bytes()).unwrap();
        prop_assert_eq!((parsed.name, parsed.parent, parsed.start, parsed.zombie), (name, 5, 77, false));
    }

    #[test]
    fn nothing_that_a_container_names_below_itself_changes_its_membership(below in "[^\n]*") {
        prop_assert_eq!(parse(&format!("0::/kubepods/podUID/ID/{below}")), Some(membership('a', Some(UID))));
    }
}
