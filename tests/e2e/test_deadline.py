"""Failing a pod by its deadline, on the real kubelet, by a plain `lastcall run` with no gate."""

import signal

import pytest

from lastcall import classify
from tests.support import full_node
from tests.support.objects import (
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
    torn_down,
    warnings,
)
from tests.support.waiting import consistently, eventually

FAILS = shell("main", "sleep 1; exit 3")


def test_neither_a_replacement_nor_a_queued_pod_meets_a_failed_one_that_is_slow_to_stop(cluster, api, start):
    start(ungated=False)
    most = full_node.most_of_the_cpu(cluster)
    api.create("jobs", full_node.with_sidecar("full", most, stops_in=6, work="sleep 2; exit 3"))
    api.patch("jobs/full", {"spec": {"backoffLimit": 0}})
    retried = pod("retried", FAILS, full_node.slow_to_stop(14), annotations=MAIN, terminationGracePeriodSeconds=60)
    api.create("jobs", job(retried, podReplacementPolicy="Failed"))
    eventually(lambda: any(it["spec"].get("nodeName") for it in pods_of(api, "full")))
    api.create("jobs", full_node.bystander("queued", most))

    attempts = eventually(lambda: len(pods := pods_of(api, "retried")) == 2 and pods, 90)

    assert any(map(is_torn_down, attempts))
    eventually(lambda: holds(api.get("jobs/queued"), "Complete") or full_node.rejected(api), 60)
    assert full_node.rejected(api) == {}


def test_a_success_is_left_alone_and_says_what_would_end_it(api, start):
    start(ungated=False)
    api.create("pods", pod("done", WORK, sidecar(), annotations=MAIN))

    (note,) = eventually(lambda: warnings(api, "NoGate"), 60)

    assert ("Install the chart" in note, "--allow-ungated" in note) == (True, True)
    assert is_untouched(api.get("pods/done"))


def test_the_outcome_reads_the_same_either_way_and_across_a_failover(api, start, proxy, new_receiver, lastcall):
    receiver = new_receiver()
    proxy.fault = lambda request: "hang" if "/pods/interrupted" in request.path and b"spec" in request.body else None
    first = start(f"--webhook-url={receiver.url}", via=proxy)
    ways = {"phase": "phase", "deadline": "auto", "interrupted": "auto"}
    for name, way in ways.items():
        api.create("jobs", job(pod(name, FAILS, sidecar(), annotations={**MAIN, "finish-by": way}), backoffLimit=0))
    eventually(lambda: sum(holds(it, "lastcall/Reported") for it in api.list("pods")) == 2, 60, first.output)
    eventually(lambda: holds(pods_of(api, "interrupted")[0], "lastcall/Deadline"))

    first.stop(signal.SIGKILL)
    start(f"--webhook-url={receiver.url}")

    def reading(name):
        own_name = pods_of(api, name)[0]["metadata"]["name"]
        ended = torn_down(api, own_name, timeout=60)
        (verdict,), waited = classify(ended), lastcall("wait", f"job/{name}")
        (data,) = eventually(
            lambda: [it.json["data"] for it in receiver.messages if it.json["data"]["name"] == own_name]
        )
        told = {key: data[key] for key in ("verdict", "reason", "container", "exitCode", "phase", "finishedByLastcall")}
        text = [verdict.message, condition(ended, "lastcall/Finished")["message"], data["message"], waited.stderr]
        return (
            verdict.reason,
            told,
            waited.returncode,
            [it.replace(own_name, "POD").replace(name, "JOB") for it in text],
        )

    eventually(lambda: all(holds(it, "Failed") for it in api.list("jobs")), 60)
    assert reading("phase") == reading("deadline") == reading("interrupted")
    assert [pods_of(api, name)[0]["spec"].get("activeDeadlineSeconds") for name in ways] == [None, 1, 1]


class TestAQuotaThatRefusesDeadlines:
    @pytest.fixture(autouse=True)
    def quota(self, cluster, api):
        if int(cluster.api.get("/version")["minor"].rstrip("+")) < 33:
            pytest.skip("this version of Kubernetes charges no quota for a new deadline")
        spec = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}
        api.create("resourcequotas", {"metadata": {"name": "none"}, "spec": spec})
        eventually(lambda: api.get("resourcequotas/none")["status"])

    def test_the_phase_is_written_instead(self, api, start):
        start()
        api.create("pods", pod("failing", FAILS, sidecar(), annotations=MAIN))

        ended = torn_down(api, "failing", timeout=60)

        assert (classify(ended)[0].reason, condition(ended, "lastcall/Deadline")["reason"]) == (
            "ContainerFailed",
            "FinishedByPhase",
        )
        assert "exceeded quota" in eventually(lambda: warnings(api, "DeadlineRefused"))[0]

    def test_with_no_gate_a_pod_that_may_recover_is_given_no_verdict_and_does(self, api, start):
        start("--start-grace=1s", ungated=False)
        late = shell("main", "true", envFrom=[{"secretRef": {"name": "late"}}])
        api.create("pods", pod("waiting", late))
        eventually(lambda: warnings(api, "NoGate"), 60)

        api.create("secrets", {"metadata": {"name": "late"}})

        assert torn_down(api, "waiting", timeout=60)["status"]["phase"] == "Succeeded"
        assert is_untouched(api.get("pods/waiting"))


def test_a_pod_that_found_no_node_is_failed_with_no_gate_and_asks_for_no_more_nodes(api, start):
    start("--unschedulable-grace=1s", ungated=False)
    api.create("pods", pod("homeless", WORK, nodeSelector={"absent": "yes"}))

    ended = torn_down(api, "homeless", timeout=60)

    assert condition(ended, "lastcall/Finished")["reason"] == "Unschedulable"
    consistently(lambda: condition(api.get("pods/homeless"), "PodScheduled")["reason"] == "PodFailed", 1)
