"""Incidents on the real API server: their bounds, what goes wrong in writing them, and webhooks for whole workloads."""

import json
import signal
from datetime import UTC, datetime

import pytest

import lastcall as library
from tests.support import accounts, incidents, recorded
from tests.support.helm import CHART
from tests.support.objects import holds, job, pods_of
from tests.support.recorded import BAD_IMAGE, FAILING, HEALTHY, STUCK, replay
from tests.support.waiting import consistently, eventually

pytestmark = pytest.mark.usefixtures("definition")

HOPELESS = "invalid-image-name"
PATIENT = ("--stuck-after=1s", "--image-pull-grace=off")
BY_PHASE = "--finish-by=phase"


def endings(api):
    return {it["spec"]["run"]["name"]: it["spec"]["ending"] for it in api.list("incidents")}


def submit(api, name, recording, annotations=None, **spec):
    api.create("jobs", job(recorded.manifest(recording, name, annotations=annotations), **{"backoffLimit": 0, **spec}))
    (pod,) = eventually(lambda: pods_of(api, name))
    recorded.set_status(api, pod["metadata"]["name"], recording, age=5)
    return pod["metadata"]["name"]


def plant(api, name, **options):
    made = incidents.incident(name, namespace=api.namespace, now=datetime.now(UTC), **options)
    return api.create("incidents", made, fieldValidation="Strict")


def test_with_no_definition_it_says_so_once_ends_pods_and_catches_up_later(cluster, api, start, lastcall):
    incidents.remove(cluster)
    replica = start("--history", BY_PHASE)
    replay(api, HOPELESS, "first"), replay(api, HOPELESS, "second")

    eventually(lambda: replica.metric("incidents_dropped_total", cause="definition") == 2, 30, replica.output)
    assert [it["status"]["phase"] for it in api.list("pods")] == ["Failed"] * 2
    assert len(replica.logged("history is missing")) == 1
    assert "definition incidents.history.lastcall is not installed" in lastcall("history").stderr
    assert "Covers only what is stuck now" in lastcall("report").stdout

    incidents.install(cluster)
    eventually(lambda: endings(api) == {"first": "ended", "second": "ended"}, 60, replica.output)
    assert "dropped" not in lastcall("report").stdout


def test_a_missing_right_a_hanging_server_and_a_full_store_hold_up_no_ending(api, start, proxy):
    powerless = start("--history", BY_PHASE, user={"token": accounts.create(api, "controller")})
    replay(api, HOPELESS, "first")
    eventually(lambda: powerless.metric("incidents_dropped_total", cause="right"), 30, powerless.output)
    assert len(powerless.logged("history is missing incidents, as it lacks a right")) == 1
    powerless.stop()

    answers = [500, 500, "hang"]
    proxy.fault = lambda it: answers.pop(0) if answers and "/incidents/" in it.path else None
    replica = start("--history", BY_PHASE, via=proxy)
    eventually(lambda: not answers, 30, replica.output)
    replay(api, HOPELESS, "second")
    eventually(lambda: api.get("pods/second")["status"]["phase"] == "Failed")
    assert endings(api) == {}
    eventually(lambda: endings(api) == {"first": "ended", "second": "ended"}, 60, replica.output)
    assert len(replica.logged("history is missing")) == 1


@pytest.mark.parametrize("cause", ["limit", "quota"])
def test_a_storm_is_bounded_and_a_team_is_told_how_many_were_dropped(cluster, api, start, tmp_path, cause):
    if cause == "quota":
        count = "count/incidents.history.lastcall"
        api.create("resourcequotas", {"metadata": {"name": "team"}, "spec": {"hard": {count: "3"}}})
        eventually(lambda: api.get("resourcequotas/team")["status"].get("hard"))
        api.patch("resourcequotas/team/status", {"status": {"used": {count: "0"}}})
    replica = start("--history", BY_PHASE, *["--history-namespace-limit=3"] * (cause == "limit"))
    recorded.in_parallel(lambda it: replay(api, HOPELESS, f"pod-{it}"), range(10))

    api.create("serviceaccounts", {"metadata": {"name": "viewer"}})
    cluster.kubectl(
        "create",
        "rolebinding",
        "view",
        "-n",
        api.namespace,
        "--clusterrole=view",
        f"--serviceaccount={api.namespace}:viewer",
    )
    token = api.create("serviceaccounts/viewer/token", {"spec": {}})["status"]["token"]
    theirs = cluster.write_kubeconfig(tmp_path / "viewer", user={"token": token}, namespace=api.namespace)
    eventually(lambda: library.report(kubeconfig=theirs).dropped == 7, 40, replica.output)
    assert len(library.history(kubeconfig=theirs)) == 3
    assert (replica.metric("incidents_dropped_total", cause=cause), len(replica.logged("history is missing"))) == (7, 1)
    with pytest.raises(library.LastcallError, match="forbidden"):
        library.history(kubeconfig=theirs, all_namespaces=True)


def test_old_incidents_expire_or_make_room(api, start):
    ours = {"installation": f"{api.namespace}/lastcall"}
    plant(api, "expired", began=50, **ours), plant(api, "oldest", began=20, **ours), plant(api, "old", began=5, **ours)
    accounts.released_lease(api)
    replica = start("--history", "--history-retention=2d", "--history-limit=2", BY_PHASE, elect=True)
    eventually(lambda: endings(api).keys() == {"oldest", "old"}, 30, replica.output)
    replay(api, HOPELESS, "new")
    eventually(lambda: endings(api).keys() == {"old", "new"}, 30, replica.output)


def test_a_dry_run_writes_only_incidents_under_its_own_lease_and_enforcement_carries_them_on(api, start, proxy):
    accounts.released_lease(api), accounts.released_lease(api, "lastcall-dry-run")
    replay(api, STUCK, age=60)
    trial = start("--dry-run", "--history", via=proxy, elect=True)
    eventually(lambda: endings(api) == {STUCK: "wouldEnd"}, 30, trial.output)
    written = {it.path.split("/")[-2] for it in proxy.requests if it.method != "GET"}
    assert (written, accounts.holder(api)) == ({"incidents", "leases"}, "")
    trial.stop()

    real = start("--history", elect=True)
    eventually(lambda: endings(api) == {STUCK: "ended"}, 30, real.output)
    assert len(api.list("incidents")) == 1


@pytest.mark.parametrize("history", ["--history", "--no-history"])
def test_a_webhook_hears_once_of_each_workload_and_a_new_leader_repeats_nothing(api, start, new_receiver, history):
    receiver = new_receiver()
    flags = [history, *PATIENT, BY_PHASE, f"--webhook-url={receiver.url}#workloads"]

    def heard():
        return sorted(f"{it.json['data']['name']} {it.json['type']}" for it in receiver.messages)

    def replaced(replica, count):
        eventually(lambda: len(api.list("events", fieldSelector="reason=Notified")) == count, 40, replica.output)
        replica.stop(signal.SIGKILL)
        return start(*flags)

    replica = start(*flags)
    stuck, _ = submit(api, "recovers", BAD_IMAGE), submit(api, "succeeds", STUCK)
    first = submit(api, "fails", FAILING, {"lastcall/stuck-after": "1h"}, backoffLimit=1)
    replay(api, STUCK, "bare")
    replica = replaced(replica, 3)
    (second,) = eventually(lambda: {it["metadata"]["name"] for it in pods_of(api, "fails")} - {first})
    recorded.set_status(api, second, FAILING, age=5)
    eventually(lambda: "fails lastcall.workload.failed" in heard(), 30, replica.output)
    recorded.set_status(api, stuck, HEALTHY)
    replica = replaced(replica, 5).ready()

    consistently(lambda: len(receiver.messages) == 5, 6)
    assert heard() == [
        "bare lastcall.workload.succeeded",
        "fails lastcall.workload.failed",
        "recovers lastcall.workload.recovered",
        "recovers lastcall.workload.stuck",
        "succeeds lastcall.workload.succeeded",
    ]
    (failure,) = (it.json["data"] for it in receiver.messages if it.json["type"].endswith("failed"))
    assert (failure["reason"], "exit code 3" in failure["message"]) == ("BackoffLimitExceeded", True)
    assert not any(holds(it, "lastcall/Reported") for it in api.list("pods"))


def test_wait_gives_the_cause_once_the_pods_or_the_job_are_gone_but_believes_no_success(api, start, lastcall):
    replica = start("--history", BY_PHASE)
    submit(api, "report", FAILING)
    (stored,) = eventually(
        lambda: [it for it in api.list("incidents") if it["spec"].get("outcome")], 30, replica.output
    )
    replica.stop()

    for gone in ("pods", "jobs"):
        api.delete(gone, gracePeriodSeconds=0)
        eventually(lambda gone=gone: not api.list(gone))
        done = lastcall("wait", "job/report", "-ojson")
        (result,) = json.loads(done.stdout)
        assert (done.returncode, result["failures"][0]["exitCode"]) == (1, 3)
        assert "exit code 3" in lastcall("explain", "job/report", check=True).stdout

    forged = {"outcome": "succeeded", "ending": "recovered", "verdict": {"succeeded": True, "reason": "Completed"}}
    api.patch(f"incidents/{stored['metadata']['name']}", {"spec": forged})
    done = lastcall("wait", "job/report")
    assert (done.returncode, "not found" in done.stderr) == (1, True)

    submit(api, "report", HEALTHY)
    assert "incident" not in lastcall("explain", "job/report").stdout


def test_the_chart_installs_the_definition_on_an_upgrade_shares_it_and_leaves_it(cluster, api, helm, stack):
    incidents.remove(cluster)
    values = {"dryRun": True, "admission": {"gate": False}, "admissionPolicy": {"enabled": False}, "replicaCount": 0}

    def install(name, **more):
        helm("upgrade", "--install", name, CHART, "-n", api.namespace, values=values | more)

    for name in ("first", "second"):
        stack.callback(helm, "uninstall", name, "-n", api.namespace, "--ignore-not-found")
    install("first")
    assert not cluster.api.find(incidents.DEFINITION)
    install("first", history={"enabled": True}), install("second", history={"enabled": True})
    assert cluster.api.find(incidents.DEFINITION)
    incidents.install(cluster)
    plant(api, "train")
    helm("uninstall", "first", "-n", api.namespace), helm("uninstall", "second", "-n", api.namespace)

    assert "deletionTimestamp" not in cluster.api.get(incidents.DEFINITION)["metadata"]
    header, row = map(str.split, cluster.kubectl("get", "incidents", "-n", api.namespace).splitlines())
    assert dict(zip(header, row, strict=True)) == {
        "NAME": "train",
        "KIND": "Job",
        "WORKLOAD": "train",
        "FINDING": "Hung",
        "ENDING": "recovered",
        "PODS": "1",
        "SINCE": "120m",
        "UNTIL": "60m",
    }
