"""Gangs on the real kubelet, with a real agent. Their ranks count as hung after a few silent seconds."""

import signal
import time

import pytest

from tests.support import accounts
from tests.support.objects import IDLE, condition, holds, indexed, job, pod, pods_of, shell, warnings
from tests.support.waiting import consistently, eventually

SILENT = f'trap "exit 143" TERM; {IDLE}'
TALKING = "while :; do echo step; sleep 1; done"


@pytest.fixture(autouse=True)
def _agent(start_agent):
    start_agent("--detect-hangs")


def ranks(name, count, script, *, seconds=5, on_hang="fail", jobset=None, **spec):
    template = pod(name, shell("main", script), annotations={"output-timeout": f"{seconds}s", "on-hang": on_hang})
    if jobset:
        template["metadata"]["labels"] = template["metadata"]["labels"] | {"jobset.sigs.k8s.io/jobset-name": jobset}
    return job(template, **indexed(count), **spec)


def having(kind, pods):
    return {it["metadata"]["name"] for it in pods if holds(it, f"lastcall/{kind}")}


def test_quiet_members_of_working_gangs_are_neither_ended_nor_told_of(api, start, lastcall):
    start()
    api.create("jobs", ranks("leader", 1, TALKING, jobset="saving"))
    api.create("jobs", ranks("workers", 2, SILENT, jobset="saving"))
    api.create("jobs", ranks("one-talks", 2, f'[ "$JOB_COMPLETION_INDEX" = 0 ] && {TALKING}; {SILENT}', on_hang="warn"))
    for name in ("first", "second"):
        api.create("jobs", ranks(name, 1, SILENT, jobset="hung", backoffLimit=0))

    eventually(lambda: all(holds(api.get(f"jobs/{name}"), "Failed") for name in ("first", "second")), 90)
    healthy = {"labelSelector": "job-name in (leader,workers,one-talks)"}
    eventually(lambda: len(having("Hung", api.list("pods", **healthy))) == 3, 60)

    for name in ("one-talks", "workers"):
        assert "timed out. It has not" in lastcall("wait", f"job/{name}", "--fail-on-stuck", "--timeout=1s").stderr
    assert lastcall("audit", "--exit-code").returncode == 0
    assert having("Finished", api.list("pods", **healthy)) == set()
    told = {it["regarding"]["name"].partition("-")[0] for it in api.list("events", fieldSelector="reason=Hung")}
    assert told == {"first", "second"}


def test_a_silent_rank_works_on_after_another_has_succeeded(cluster, api, start):
    start()
    script = """if [ "$JOB_COMPLETION_INDEX" = 0 ]; then
        trap "exit 0" USR1; while :; do echo step; sleep 1; done; else trap "exit 0" USR1; sleep 9999 & wait; fi"""
    api.create("jobs", ranks("train", 2, script, seconds=10, backoffLimit=0))
    (silent,) = eventually(lambda: having("Hung", pods_of(api, "train")), 90)
    (talking,) = {it["metadata"]["name"] for it in pods_of(api, "train")} - {silent}

    cluster.kubectl("exec", "-n", api.namespace, talking, "--", "kill", "-USR1", "1")

    exited = time.monotonic()
    consistently(lambda: not having("Finished", pods_of(api, "train")), 5)
    assert eventually(lambda: having("Finished", pods_of(api, "train")), 60) == {silent}
    assert time.monotonic() - exited > 7


def test_a_large_gang_is_ended_whole_across_a_failover_and_its_replacements_are_spared(api, start, proxy):
    """More ranks than may be failed in a minute. A replacement knows itself by a file, and talks.

    The first leader dies with one rank ended, and another between its record and its deadline.
    """
    accounts.released_lease(api)
    flags = [*accounts.timings(8, 6, 1), "--max-failures-per-minute=2"]
    script = f"[ -f /again/yes ] && {TALKING}; {SILENT}"
    gang = ranks("train", 8, script, backoffLimit=100)
    spec = gang["spec"]["template"]["spec"]
    spec["volumes"] = [{"name": "again", "configMap": {"name": "again", "optional": True}}]
    spec["containers"][0]["volumeMounts"] = [{"name": "again", "mountPath": "/again"}]
    api.create("jobs", gang)
    old = eventually(lambda: len(hung := having("Hung", pods_of(api, "train"))) == 8 and hung, 120)
    api.create("configmaps", {"metadata": {"name": "again"}, "data": {"yes": ""}})

    def deadlines():
        return [it.path for it in proxy.writes() if b"activeDeadlineSeconds" in it.body and "dryRun" not in it.query]

    def past_their_deadline():
        return {it["metadata"]["name"] for it in pods_of(api, "train") if "activeDeadlineSeconds" in it["spec"]}

    proxy.fault = lambda it: "hang" if it.path in set(deadlines()) - set(deadlines()[:1]) else None
    slow = start(*flags, "--kube-api-qps=1", via=proxy, elect=True)
    eventually(lambda: len(set(deadlines())) > 1 and past_their_deadline(), what=slow.output)
    slow.stop(signal.SIGKILL)
    assert past_their_deadline() < having("Finished", pods_of(api, "train")) < old
    eventually(lambda: any(holds(it, "Ready") for it in pods_of(api, "train") if it["metadata"]["name"] not in old), 90)
    start(*flags, elect=True)

    eventually(lambda: past_their_deadline() >= old, 45)
    consistently(lambda: having("Finished", pods_of(api, "train")) == old, 3)
    assert {condition(api.get(f"pods/{name}"), "lastcall/Finished")["reason"] for name in old} == {"Hung"}
    assert warnings(api, "FailureRateLimited") == []
