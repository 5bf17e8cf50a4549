"""The installed chart on two nodes, one of them on cgroup v2 with the systemd driver. The tests run in order."""

import pytest

from tests.cluster import node, vm
from tests.cluster.cluster import running
from tests.support import full_node
from tests.support.corpus import BLOCKED
from tests.support.objects import (
    HIDDEN_WORKER,
    MAIN,
    WORK,
    condition,
    holds,
    is_torn_down,
    is_untouched,
    job,
    pod,
    pods_of,
    shell,
    sidecar,
)
from tests.support.release import Release
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(1800)
SLOW = 300


@pytest.fixture(scope="session")
def cluster():
    with running(node_lifecycle=True) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def guest(cluster, image):
    guest = vm.join(cluster, image)
    yield guest
    print(guest.qemu.output()[-3000:])


@pytest.fixture(scope="module")
def release(cluster, helm, guest):
    apart = [{"topologyKey": "kubernetes.io/hostname", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    values = {"agent": {"enabled": True, "detectHangs": True}, "policy": {"lostNodeGrace": "5s"}}
    release = Release(cluster, helm, topologySpreadConstraints=apart, **values)
    release.upgrade("--timeout=10m")
    yield release
    print(release.logs())


def test_the_agent_reaches_a_hidden_worker_there(release, api):
    api.create(
        "pods",
        pod(
            "cgroup", shell("main", "stat -f -c %t /sys/fs/cgroup; cat /proc/1/cgroup"), nodeName=vm.NAME, hostPID=True
        ),
    )
    spec = {"nodeName": vm.NAME, "terminationGracePeriodSeconds": 280}
    api.create("pods", pod("stuck", shell("main", "sleep 5"), shell("proxy", HIDDEN_WORKER), annotations=MAIN, **spec))

    eventually(lambda: all(map(is_torn_down, api.list("pods"))), SLOW)

    assert b"flushed" in api.raw("GET", "pods/stuck/log", container="proxy")
    cgroup2_magic, of_systemd = api.raw("GET", "pods/cgroup/log").decode().split()
    assert (cgroup2_magic, of_systemd.endswith("/init.scope")) == ("63677270", True)


def test_a_hang_is_told_from_quiet_work_there(release, api):
    scripts = {
        "hangs": BLOCKED,
        "computes": "while :; do :; done",
        "writes": "exec 3>/data/out; while :; do printf %16384s >&3; read -t 1 <>/data/never; done",
    }
    throttled = {"limits": {"cpu": "50m"}, "requests": {"cpu": "1m"}}
    for name, script in scripts.items():
        main = shell(
            "main",
            f"mkfifo /data/never; {script}",
            resources=throttled,
            volumeMounts=[{"name": "data", "mountPath": "/data"}],
        )
        settings = {"idle-timeout": "30s" if name == "hangs" else "15s", "on-hang": "fail"}
        api.create("pods", pod(name, main, annotations=settings, nodeName=vm.NAME, volumes=[{"name": "data"}]))

    finished = eventually(lambda: condition(api.get("pods/hangs"), "lastcall/Finished"), SLOW)

    assert (finished["reason"], "B/s on disks" in finished["message"]) == ("Hung", True)
    for name in ("computes", "writes"):
        assert holds(api.get(f"pods/{name}"), "Ready")
        assert is_untouched(api.get(f"pods/{name}"))


def test_the_gate_guards_both_nodes_when_both_are_full(release, api):
    port = {"ports": [{"containerPort": 8000, "hostPort": 18000}]}
    api.create("jobs", full_node.with_sidecar("fills", port, stops_in=12, completions=2))
    eventually(lambda: {it["spec"].get("nodeName") for it in api.list("pods")} == {node.NAME, vm.NAME}, SLOW)

    for number in range(6):
        api.create("jobs", full_node.bystander(f"bystander-{number}", port))

    full_node.complete_unharmed(api, SLOW)


def test_the_leader_s_node_is_lost_with_a_pod_on_it(release, cluster, guest, api):
    def leader_s_node():
        return (release.api.find(f"pods/{release.leader()}") or {}).get("spec", {}).get("nodeName")

    if leader_s_node() != vm.NAME:
        # Or the leader's replacement may reach the Lease before the emulated standby does.
        cluster.kubectl("cordon", node.NAME)
        release.api.delete(f"pods/{release.leader()}")
        eventually(lambda: leader_s_node() == vm.NAME, SLOW, release.logs)
        cluster.kubectl("uncordon", node.NAME)
    eventually(lambda: [holds(it, "Ready") for it in release.pods()] == [True] * 2, SLOW, release.logs)
    cluster.kubectl("cordon", node.NAME)
    impatient = [
        {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}
    ]
    main = shell(
        "main",
        f'[ "$NODE" = {node.NAME} ] || sleep 9999',
        env=[{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
    )
    api.create("jobs", job(pod("moves", main, tolerations=impatient), podReplacementPolicy="Failed"))
    stranded = eventually(lambda: [it for it in pods_of(api, "moves") if holds(it, "Ready")], SLOW)[0]["metadata"][
        "name"
    ]
    cluster.kubectl("uncordon", node.NAME)

    guest.freeze()

    api.create(
        "jobs",
        job(pod("meanwhile", WORK, sidecar(), annotations=MAIN, nodeSelector={"kubernetes.io/hostname": node.NAME})),
    )
    eventually(lambda: all(holds(it, "Complete") for it in api.list("jobs")), SLOW, release.logs)
    assert condition(api.get(f"pods/{stranded}"), "lastcall/Finished")["reason"] == "Disrupted"
    guest.thaw()
    eventually(lambda: api.find(f"pods/{stranded}") is None, SLOW)
    assert leader_s_node() == node.NAME
