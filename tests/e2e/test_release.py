"""The chart, installed on the real kubelet from the Dockerfile's image."""

import json
import signal

import pytest

from tests.cluster import tools
from tests.cluster.api import RefusedError
from tests.support import race
from tests.support.objects import (
    HIDDEN_WORKER,
    IDLE,
    MAIN,
    WORK,
    holds,
    is_torn_down,
    is_untouched,
    job,
    pod,
    pods_of,
    shell,
    sidecar,
    status_of,
)
from tests.support.prometheus import for_monitor
from tests.support.recorded import replay
from tests.support.release import Release, check, results
from tests.support.waiting import consistently, eventually

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def shared(cluster, helm, image, receiver):
    agent = {"enabled": True, "detectHangs": True, "confine": tools.KUBERNETES_VERSION >= "1.30"}
    values = {"networkPolicy": {"enabled": True}, "webhooks": {"secretName": "hooks", "bearerToken": True}}
    with Release(cluster, helm, agent=agent, **values) as release:
        secret = {"metadata": {"name": "hooks"}, "stringData": {"urls": receiver.url, "token": "t0ken"}}
        release.api.create("secrets", secret)
        yield release


@pytest.fixture
def release(shared):
    return shared.have()


def completes_with_one_pod(api, name):
    eventually(
        lambda: holds(api.get(f"jobs/{name}"), "Complete") and all(map(is_torn_down, pods_of(api, name))), 90, name
    )
    (only,) = pods_of(api, name)
    assert only["status"]["phase"] == "Succeeded"
    return only["metadata"]["name"]


def test_a_stuck_job_finishes_and_the_agent_reaches_another_user_s_worker(release, api, receiver):
    spec = {"terminationGracePeriodSeconds": 200, "securityContext": {"runAsUser": 1234}}
    api.create("jobs", job(pod("stuck", WORK, shell("proxy", HIDDEN_WORKER), annotations=MAIN, **spec)))

    name = completes_with_one_pod(api, "stuck")

    assert b"flushed" in api.raw("GET", f"pods/{name}/log", container="proxy")
    eventually(lambda: name in receiver.accepted())
    assert receiver.messages[-1].headers["Authorization"] == "Bearer t0ken"


def test_prometheus_scrapes_the_controller_and_the_agent_and_every_panel_has_data(release, cluster, helm, api, stack):
    monitoring = {"serviceMonitor": True, "dashboard": True}
    objects = helm.render(release.api.namespace, monitoring=monitoring, **release.values)
    by_kind = {it["kind"]: it for it in objects}
    for service in (it for it in objects if it["kind"] == "Service" and it["metadata"]["name"].endswith("-metrics")):
        release.api.create("services", service)
    api.create("jobs", job(pod("finished", WORK, sidecar(), annotations=MAIN)))
    api.create("pods", pod("mistaken", WORK, sidecar(), annotations={"mian": "main"}))
    completes_with_one_pod(api, "finished")
    prometheus = for_monitor(cluster, by_kind["ServiceMonitor"])
    stack.callback(prometheus.process.stop)

    def scraped():
        return sorted(it["metric"]["service"] for it in prometheus.query("up == 1"))

    eventually(
        lambda: scraped() == ["lastcall-agent-metrics", "lastcall-metrics", "lastcall-metrics"],
        60,
        lambda: str(scraped()),
    )
    (dashboard,) = [it for it in objects if it["metadata"]["name"].endswith("-dashboard")]
    panels = json.loads(dashboard["data"]["lastcall.json"])["panels"]
    queries = [it["expr"].replace("$namespace", release.api.namespace) for panel in panels for it in panel["targets"]]
    eventually(
        lambda: all(map(prometheus.query, queries)), 30, lambda: str([it for it in queries if not prometheus.query(it)])
    )
    assert prometheus.query('lastcall_deliveries_total{queue="webhook-0", result="abandoned"} == 0')


def test_check_passes_and_cleans_up(release, cluster, api):
    result = check(cluster, release.api.namespace, api.namespace)

    assert result.returncode == 0, result.stdout + result.stderr
    assert results(result.stdout) == dict.fromkeys(("leader", "rights", "gate", "canary"), "ok")
    assert f"service account {release.api.namespace}/lastcall" in result.stdout
    assert api.list("jobs") == []


def test_check_fails_where_no_controller_takes_the_canary(release, cluster, api):
    result = check(cluster, release.api.namespace, api.namespace, "--label=other=label", "--timeout=8s")

    assert result.returncode == 1
    assert result.stdout.splitlines()[-1].startswith("FAIL  canary  after 8s")


def test_deleting_the_leader_and_a_rolling_upgrade_lose_nothing(release, api, receiver):
    names = [f"job-{number}" for number in range(10)]
    for number, name in enumerate(names):
        api.create("jobs", job(pod(name, shell("main", f"sleep {2 * number}"), sidecar(), annotations=MAIN)))
    api.create("pods", pod("healthy", sidecar("main"), sidecar(), annotations=MAIN))
    eventually(lambda: holds(api.get("jobs/job-0"), "Complete"), 60)

    release.api.delete(f"pods/{(deleted := release.leader())}")
    eventually(lambda: release.leader() != deleted)
    before = {it["metadata"]["name"] for it in release.api.list("pods")}
    release.upgrade(podAnnotations={"upgraded": "yes"})

    pods = {completes_with_one_pod(api, name) for name in names}
    eventually(lambda: pods <= set(receiver.accepted()) and release.leader() not in before)
    assert is_untouched(api.get("pods/healthy"))


@pytest.fixture
def leaderless(shared, cluster):
    """Only the admission policy is left to hold a phase."""
    if not cluster.api.find("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"):
        pytest.skip("this version of Kubernetes has no ValidatingAdmissionPolicy")
    shared.have(replicaCount=0, agent={"enabled": False})
    eventually(lambda: not shared.api.list("pods", fieldSelector="status.phase=Running"), 60)


def test_the_policy_closes_the_race_with_no_leader_and_matches_no_other_pod(leaderless, cluster, api, start):
    api.create("pods", pod("raced", WORK, sidecar(), annotations=MAIN))
    replay(api, "init-fails", "not-ours")

    with race.held_open(api, "raced"):
        replica = start()
        replica.wait_for("finished pod")
        replica.stop(signal.SIGKILL)
        with pytest.raises(RefusedError, match="its phase is final"):
            race.put_running_back(api, "raced")

    eventually(lambda: is_torn_down(api.get("pods/raced")), 60)
    assert api.get("pods/raced")["status"]["phase"] == "Succeeded"
    assert api.patch("pods/not-ours/status", {"status": {"phase": "Running"}})["status"]["phase"] == "Running"


def test_the_policy_survives_a_kubelet_restart_and_never_blocks_a_deletion(leaderless, cluster, api, start):
    stubborn = shell("proxy", f"trap : TERM; {IDLE}")
    for name in ("kept", "deleted"):
        api.create("pods", pod(name, WORK, stubborn, annotations=MAIN, terminationGracePeriodSeconds=6))
    replica = start()
    eventually(lambda: len(replica.logged("finished pod")) == 2, 60)
    replica.stop(signal.SIGKILL)

    cluster.node.kubelet.stop()
    assert not is_torn_down(api.get("pods/kept"))
    api.delete("pods/deleted")
    cluster.node.start_kubelet()

    def is_running(name):
        return name in cluster.host.run("ctr", "--namespace=k8s.io", "tasks", "list", "--quiet")

    proxy_id = status_of(api.get("pods/kept"), "proxy")["containerID"].partition("://")[2]
    eventually(lambda: not is_running(proxy_id) and api.find("pods/deleted") is None, 90)
    assert api.get("pods/kept")["status"]["phase"] == "Succeeded"
    api.delete("pods/kept")
    eventually(lambda: api.find("pods/kept") is None, 60)


def test_uninstalling_leaves_users_pods_alone(release, api):
    api.create("pods", pod("healthy", sidecar("main"), sidecar(), annotations=MAIN))
    api.create("pods", pod("finished", WORK, sidecar(), annotations=MAIN))
    eventually(lambda: holds(api.get("pods/healthy"), "Ready") and is_torn_down(api.get("pods/finished")), 60)

    def states():
        return [
            (it["status"]["phase"], it["status"]["containerStatuses"], it["metadata"].get("finalizers"))
            for it in api.list("pods")
        ]

    before = states()
    release.uninstall()

    consistently(lambda: states() == before, 1)
