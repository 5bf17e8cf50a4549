"""A real Prometheus scrapes the real kubelet's cAdvisor, and there is no agent."""

import contextlib
import json

import pytest

from tests.cluster.seal import NODE_ADDRESS
from tests.support import corpus
from tests.support.objects import condition, holds, indexed, is_untouched, job, pod, pods_of, shell
from tests.support.policies import rule
from tests.support.prometheus import for_the_kubelet
from tests.support.release import BRISK, Release
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(600)

DEADLOCK = "mkfifo /tmp/lock; read line </tmp/lock"
BUSY = "while :; do i=0; while [ $i -lt 8000 ]; do i=$((i+1)); done; sleep 0.3; done"


def test_a_deadlocked_gang_is_found_and_a_rule_ends_it_across_a_failover(cluster, api, helm, image, lastcall, stack):
    prometheus = stack.enter_context(contextlib.closing(for_the_kubelet(cluster)))
    scripts = {
        "deadlocked": (2, DEADLOCK),
        "half-quiet": (2, f'[ "$JOB_COMPLETION_INDEX" = 0 ] || {{ {DEADLOCK}; }}; {BUSY}'),
        "busy": (1, BUSY),
        "downloading": (1, f"sleep 9999 | nc {NODE_ADDRESS} {stack.enter_context(corpus.slow_server())} >/dev/null"),
    }
    for name, (ranks, script) in scripts.items():
        template = pod(name, shell("main", script), annotations={"idle-timeout": "45s"})
        api.create("jobs", job(template, **indexed(ranks), backoffLimit=0))
    release = stack.enter_context(Release(cluster, helm, **BRISK, prometheus={"url": prometheus.url}))
    release.have(policyFile={"rules": [rule("Sleeps", "warn", finding="Idle")]})
    flag = f"--prometheus-url={prometheus.url}"

    waited = lastcall("wait", "job/deadlocked", "--fail-on-stuck", "--timeout=140s", flag)
    assert (waited.returncode, "next to no CPU" in waited.stderr) == (3, True), waited.stderr
    audit = lastcall("audit", flag, "-ojson", "--installation=none")
    assert [(it["name"], it["finding"], len(it["pods"])) for it in json.loads(audit.stdout)] == [
        ("deadlocked", "Idle", 2)
    ]
    quiet = next(it["metadata"]["name"] for it in pods_of(api, "half-quiet") if it["spec"]["hostname"].endswith("1"))
    assert json.loads(lastcall("explain", quiet, flag, "-ojson").stdout)[0]["finding"] is None
    (incident,) = eventually(lambda: api.list("incidents"), 60)
    assert all(map(is_untouched, api.list("pods")))

    release.upgrade(policyFile={"rules": [rule("Sleeps", lasting="10s", finding="Idle")]})
    for it in release.pods():  # The kubelet refreshes a volume when its pod changes.
        release.api.patch(f"pods/{it['metadata']['name']}", {"metadata": {"annotations": {"refresh": "1"}}})
    release.kill(release.leader())
    eventually(lambda: holds(api.get("jobs/deadlocked"), "Failed"), 120, release.logs)

    assert {condition(it, "lastcall/Finished")["reason"] for it in pods_of(api, "deadlocked")} == {"Sleeps"}
    assert all(is_untouched(it) for name in [*scripts][1:] for it in pods_of(api, name))
    eventually(
        lambda: (
            [(it["metadata"]["uid"], it["spec"].get("ending")) for it in api.list("incidents")]
            == [(incident["metadata"]["uid"], "ended")]
        ),
        60,
        lambda: api.list("incidents"),
    )
