"""The definition of incidents, and made-up ones."""

import random
from datetime import UTC, datetime

from lastcall.runtime.clock import timestamp
from tests.support.distribution import ROOT
from tests.support.waiting import eventually

DEFINITION = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/incidents.history.lastcall"
NOW = datetime(2027, 1, 15, 12, tzinfo=UTC)
GPU, GIB, HOUR = "nvidia.com/gpu", 1 << 30, 3600

_TEAMS = {
    "vision": ("train", "finetune", "evaluate"),
    "speech": ("transcribe", "distil"),
    "search": ("reindex", "embed"),
    "data": ("nightly", "backfill", "export"),
    "ci": ("integration",),
}
_TROUBLES = {
    "Hung": ("No output and no CPU for 30m. python3 (S, 12 threads) waits on a socket.", "Hung"),
    "DeadRank": ("Index 1 has failed for good, while the others run on.", None),
    "Image": ("Cannot pull the image: manifest unknown.", "ImagePullFailed"),
    "Outlived": ('"etl" ended with exit code 0, and fluent-bit runs on.', None),
    "Volume": ('MountVolume.SetUp failed for volume "data": configmap "schema" not found', None),
}


def install(cluster):
    if not cluster.api.find(DEFINITION):
        cluster.kubectl("apply", "-f", ROOT / "deploy/manifests/crds.yaml")
    eventually(lambda: cluster.api.find("/apis/history.lastcall/v1/incidents"))
    eventually(lambda: "incidents" in cluster.kubectl("api-resources", "--api-group=history.lastcall"))


def remove(cluster):
    cluster.kubectl("delete", "-f", ROOT / "deploy/manifests/crds.yaml", "--ignore-not-found")


def incident(name, *, began=2.0, hours=1.0, held=None, namespace="batch", nodes=("node-1",), now=NOW, **spec):
    """It began so many hours before `now`. Each node holds `held`."""
    since, held = now.timestamp() - began * HOUR, {"cpu": 2} if held is None else held
    workload = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": f"uid-{name}"}
    until, is_open = timestamp(since + hours * HOUR), spec.get("ending") == "open"
    seconds = {resource: amount * hours * HOUR for resource, amount in held.items()}
    spec = {
        "workload": workload,
        "run": workload,
        "finding": "Hung",
        "message": "It is quiet.",
        "since": timestamp(since),
        "seenAt": until,
        **({} if is_open else {"until": until}),
        "ending": "recovered",
        "pods": [{"name": f"{name}-0", "uid": f"uid-{name}-0"}],
        "podCount": len(nodes),
        "held": {resource: amount * len(nodes) for resource, amount in held.items()},
        "usage": [{"node": node, "seconds": seconds, "holding": held if is_open else {}} for node in nodes],
        "installation": "lastcall/lastcall",
        **spec,
    }
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "history.lastcall/v1", "kind": "Incident", "metadata": metadata, "spec": spec}


def listed(incidents):
    return {"apiVersion": "v1", "kind": "List", "items": list(incidents)}


def a_week(count):
    """Always the same."""
    chance = random.Random(count)
    for number in range(count):
        team, finding = chance.choice([*_TEAMS]), chance.choice([*_TROUBLES])
        (message, reason), gpus = (
            _TROUBLES[finding],
            chance.choice((1, 4, 8)) * (team in ("vision", "speech", "search")),
        )
        held = {"cpu": 4 + 4 * gpus, "memory": (16 + 32 * gpus) * GIB} | ({GPU: gpus} if gpus else {})
        hours, pool = chance.randint(2, 60) / 12, "gpu" if gpus else "cpu"
        nodes = [f"{pool}-{it:02}" for it in chance.sample(range(12), 2 if finding in ("Hung", "DeadRank") else 1)]
        name = f"{chance.choice(_TEAMS[team])}-{number}"
        more = {"ending": chance.choice(("recovered", "deleted"))}
        if reason:
            verdict = {"pod": f"{name}-0", "at": timestamp(NOW.timestamp()), "reason": reason, "byLastcall": True}
            more = {"ending": "ended", "verdict": verdict | {"message": message}, "freed": held}
        more |= {"finding": finding, "message": message, "labels": {"team": team}, "namespace": team, "nodes": nodes}
        yield incident(name, began=chance.randint(60, 2000) / 12, hours=hours, held=held, **more)
