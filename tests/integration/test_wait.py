"""`wait` beside the real Job controller, over a seeded range of Jobs whose pods end in every way."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor

import lastcall
from lastcall.runtime.clock import timestamp
from tests.cluster.api import RefusedError
from tests.support.objects import holds, indexed, job
from tests.support.recorded import STUCK, manifest
from tests.support.waiting import eventually

JOBS = 30
LINGERS_FOR = 3
FAIL_ON_3 = {
    "rules": [{"action": "FailJob", "onExitCodes": {"containerName": "main", "operator": "In", "values": [3]}}]
}


def shape(dice):
    spec = dice.choice(
        [
            {"completions": 1},
            {"completions": 3, "parallelism": 2},
            {"parallelism": 3},
            {"parallelism": 2},
            indexed(3),
            indexed(3) | {"backoffLimitPerIndex": 0},
            indexed(3) | {"successPolicy": {"rules": [{"succeededIndexes": "0"}]}},
        ]
    )
    limit = {} if "backoffLimitPerIndex" in spec else {"backoffLimit": dice.choice([0, 0, 1])}
    return spec | limit | dice.choice([{}, {}, {"podFailurePolicy": FAIL_ON_3}])


class Kubelet:
    """Each main exits after a while. Its sidecar stops with it, or lives on until somebody ends the pod."""

    def __init__(self, api, dice):
        self._api, self._dice, self._fates = api, dice, {}

    def make_a_pass(self):
        for pod in self._api.list("pods", fieldSelector="status.phase!=Failed,status.phase!=Succeeded"):
            name, now, dice = pod["metadata"]["name"], time.time(), self._dice
            fate = now + dice.uniform(1, 4), dice.choice([0, 0, 0, 0, 1, 3]), dice.choice([0, LINGERS_FOR])
            exits_at, code, lingers = self._fates.setdefault(name, fate)
            if now >= exits_at:
                is_over = now >= exits_at + lingers
                ended = {"terminated": {"exitCode": code, "finishedAt": timestamp(exits_at)}}
                states = {"main": ended, "proxy": {"terminated": {"exitCode": 0}} if is_over else {"running": {}}}
                fields = {"image": "", "imageID": "", "ready": False, "restartCount": 0}
                status = {"containerStatuses": [{"name": it, "state": state, **fields} for it, state in states.items()]}
                status["phase"] = ("Failed" if code else "Succeeded") if is_over else "Running"
                with contextlib.suppress(RefusedError):
                    self._api.patch(f"pods/{name}/status", {"status": status})


def test_wait_says_what_the_job_controller_comes_to(api, kubeconfig):
    dice = random.Random(21)
    shapes, kubelet = {f"job-{number}": shape(dice) for number in range(JOBS)}, Kubelet(api, dice)
    for name, spec in shapes.items():
        template = manifest(STUCK, name, containers=[{"name": it, "image": it} for it in ("main", "proxy")])
        api.create("jobs", job(template, **spec))

    def have_all_ended():
        kubelet.make_a_pass()
        jobs = api.list("jobs")
        return all(holds(it, "Complete") or holds(it, "Failed") for it in jobs) and jobs

    with ThreadPoolExecutor(JOBS) as pool:
        waits = {name: pool.submit(lastcall.wait, f"job/{name}", kubeconfig=kubeconfig, timeout=120) for name in shapes}
        jobs = eventually(have_all_ended, 120)

    truth = {it["metadata"]["name"]: "succeeded" if holds(it, "Complete") else "failed" for it in jobs}
    results = {name: wait.result() for name, wait in waits.items()}
    assert [(shapes[name], it) for name, it in results.items() if it.outcome != truth[name]] == []
    early = ("though a pod still runs", "will not retry")
    assert all(any(words in it.message for it in results.values()) for words in early)
