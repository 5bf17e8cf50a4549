"""How long the real API server and a controller with default settings take to end a large gang, and who waits."""

import itertools
import json
import signal
import time
from datetime import UTC, datetime

from tests.support import recorded
from tests.support.objects import condition, indexed
from tests.support.recorded import STUCK, in_parallel, replay
from tests.support.replica import Replica
from tests.support.waiting import eventually

QPS, BURST = 100, 200
REQUESTS_A_RANK = 3
"""The trial of its deadline, the record, and the deadline."""
_HUNG = json.loads((recorded.RELEASED / "hung.json").read_text())


def start_a_gang(api, ranks):
    spec = indexed(ranks) | {"managedBy": "example.com/nobody"}
    job = api.create("jobs", {"metadata": {"name": "train"}, "spec": spec | {"template": {"spec": _HUNG["spec"]}}})
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": job["metadata"]["uid"]}
    status = json.loads(json.dumps(_HUNG["status"]).replace("2026-12-29", "2026-01-01"))

    def start(rank):
        annotations = {"lastcall/on-hang": "fail", "batch.kubernetes.io/job-completion-index": str(rank)}
        pod = recorded.manifest("../released/hung", f"train-{rank}")
        labels = pod["metadata"]["labels"] | job["spec"]["selector"]["matchLabels"]
        pod["metadata"] |= {"labels": labels, "annotations": annotations, "ownerReferences": [owner]}
        api.create("pods", pod)
        api.patch(f"pods/train-{rank}/status", {"status": status | {"conditions": status["conditions"][1:]}})

    in_parallel(start, range(ranks))


def state_hung(api, rank):
    times = dict.fromkeys(("lastProbeTime", "lastTransitionTime"), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
    conditions = [condition(_HUNG, "lastcall/Hung") | times]
    headers = {"Content-Type": "application/strategic-merge-patch+json"}
    api.raw("PATCH", f"pods/train-{rank}/status", {"status": {"conditions": conditions}}, headers=headers)


def test_ending_a_hung_gang(stopwatch, cluster, size, results, request, tmp_path):
    ranks, api, others = size(1000, 10), cluster.new_namespace(), cluster.new_namespace()
    start_a_gang(api, ranks)
    replica = Replica(tmp_path / "log", f"--kubeconfig={cluster.kubeconfig}", "--no-leader-elect", "--allow-ungated")
    request.addfinalizer(lambda: replica.stop(signal.SIGKILL))
    replica.ready()
    in_parallel(lambda rank: state_hung(api, rank), range(1, ranks))

    def ended(namespace):
        lines = (it for it in replica.logged("finished pod") if it["pod"].startswith(f"{namespace.namespace}/"))
        return {it["pod"].partition("/")[2]: datetime.fromisoformat(it["time"]).timestamp() for it in lines}

    assert not ended(api)
    state_hung(api, 0)
    began, due = time.time(), {}
    for name in (f"pod-{number}" for number in itertools.count()):
        replay(others, STUCK, name)
        due[name] = time.time()
        time.sleep(size(1, 0.1))
        if len(ended(api)) == ranks or time.time() > began + 120:
            break
    eventually(lambda: all(it["spec"].get("activeDeadlineSeconds") for it in api.list("pods")), 5, replica.output)
    took = stopwatch.record([max(ended(api).values()) - began])

    allowed = max(REQUESTS_A_RANK * ranks - BURST, 1) / QPS
    measure = f"From the last of {ranks:,} ranks being stated hung to the last write, over what the budget allows"
    results.limit(measure, took / allowed, "times", at_most=1.2, detail=f" ({took:.1f} s against {allowed:.0f})")
    waits = [
        at - due[name] for name, at in eventually(lambda: len(ended(others)) == len(due) and ended(others)).items()
    ]
    results.limit("The longest that another namespace waits meanwhile", max(waits), "s", at_most=1)
