"""The installed chart remembers what got stuck, across a killed leader."""

import json
import time
from datetime import datetime

import pytest

from tests.cluster import images
from tests.support.objects import ENABLED, IDLE, NEVER_PULLED, holds, job, pod, pods_of, shell
from tests.support.replica import command
from tests.support.waiting import eventually

CORES = 0.05
HOLDS = {"resources": {"requests": {"cpu": "50m", "memory": "16Mi"}}}


def needing(secret):
    return shell("main", IDLE, envFrom=[{"secretRef": {"name": secret}}], **HOLDS)


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def test_each_ending_leaves_one_right_incident_across_a_killed_leader(cluster, api, release):
    trial = {"name": "trial", "match": {"podSelector": "trial"}, "settings": {"dryRun": True}}
    release.have(policy={"stuckAfter": "5s", "imagePullGrace": "25s"}, policyFile={"profiles": [trial]})

    def lastcall(*arguments):
        return command(*arguments, "-n", api.namespace, f"--kubeconfig={cluster.kubeconfig}", check=True).stdout

    def endings():
        return sorted((it["spec"]["run"]["name"], it["spec"]["ending"]) for it in api.list("incidents"))

    mains = {"recovers": needing("late"), "is-deleted": needing("never"), "is-ended": NEVER_PULLED | HOLDS}
    mains |= {"is-tried": NEVER_PULLED | HOLDS, "is-healthy": shell("main", IDLE, **HOLDS)}
    for name, main in mains.items():
        labels = ENABLED | {"team": "ml"} | ({"trial": "true"} if name == "is-tried" else {})
        api.create("jobs", job(pod(name, main, labels=labels), backoffLimit=0))
    eventually(lambda: len(endings()) == 4, 60, release.logs)
    began = {name: seconds(pods_of(api, name)[0]["status"]["startTime"]) for name in mains}

    release.kill(release.leader())
    api.create("secrets", {"metadata": {"name": "late"}})
    eventually(
        lambda: holds(api.get("jobs/is-ended"), "Failed") and ("is-tried", "wouldEnd") in endings(), 120, release.logs
    )
    eventually(lambda: ("recovers", "recovered") in endings(), 60, release.logs)
    ended = {
        "recovers": seconds(
            pods_of(api, "recovers")[0]["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]
        ),
        "is-ended": seconds(
            json.loads(pods_of(api, "is-ended")[0]["metadata"]["annotations"]["lastcall/verdict"])["at"]
        ),
    }
    api.delete("jobs")
    ended |= dict.fromkeys(("is-deleted", "is-tried"), time.time())
    eventually(
        lambda: not api.list("pods") and all("until" in it["spec"] for it in api.list("incidents")), 60, release.logs
    )

    expected = {"is-deleted": "deleted", "is-ended": "ended", "is-tried": "wouldEnd", "recovers": "recovered"}
    assert endings() == sorted(expected.items())
    rows = json.loads(lastcall("report", "--by=workload", "--price=cpu=3600", "-ojson"))
    by_report = {it["group"].rpartition("/")[2]: it["cost"] / CORES for it in rows}
    assert by_report == {name: pytest.approx(ended[name] - began[name], abs=5) for name in expected}
    by_history = json.loads(lastcall("history", "-ojson"))
    assert by_report == {it["name"]: pytest.approx(seconds(it["until"]) - seconds(it["since"])) for it in by_history}
    assert [it["group"] for it in json.loads(lastcall("report", "--by=label:team", "-ojson"))] == ["ml"]
    assert images.ABSENT in lastcall("explain", "job/is-ended")
    assert 'secret "never" not found' in lastcall("explain", "job/is-deleted")
