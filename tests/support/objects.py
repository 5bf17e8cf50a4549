"""Builds and reads Kubernetes objects."""

from tests.cluster.images import ABSENT, BUSYBOX
from tests.support.waiting import eventually

ENABLED = {"lastcall/enabled": "true"}
MAIN = {"main": "main"}
IDLE = "while :; do sleep 9999 & wait; done"
_WORKER = f"sh -c 'trap \"echo flushed; exit 0\" TERM; {IDLE}'"
HIDDEN_WORKER = f"trap : TERM; {_WORKER}; echo done"
"""Its shell waits for the worker, and passes no signal on."""


def shell(name, script, **fields):
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], **fields}


WORK = shell("main", "sleep 1")
NEVER_PULLED = {"name": "main", "image": ABSENT, "imagePullPolicy": "Never"}


def sidecar(name="proxy", *, exits=143, **fields):
    return shell(name, f'trap "exit {exits}" TERM; {IDLE}', **fields)


def pod(name, *containers, annotations=None, labels=None, **spec):
    """Opted in, with no drain. Annotations are given without their `lastcall/`, and None removes one."""
    annotations = {"drain": "0s", **(annotations or {})}
    annotations = {f"lastcall/{key}": value for key, value in annotations.items() if value is not None}
    metadata = {"name": name, "labels": ENABLED if labels is None else labels, "annotations": annotations}
    spec = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 2, "automountServiceAccountToken": False, **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": list(containers), **spec}}


def job(template, **spec):
    """It may retry, so that a pod ended wrongly shows up as a second pod."""
    metadata = dict(template["metadata"])
    name, template = metadata.pop("name"), {"metadata": metadata, "spec": template["spec"]}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template, **spec}}


def indexed(ranks):
    """The fields of a Job whose ranks all run at once."""
    return {"completionMode": "Indexed", "completions": ranks, "parallelism": ranks}


def condition(thing, kind):
    conditions = (thing or {}).get("status", {}).get("conditions") or []
    return next((it for it in conditions if it["type"] == kind), None)


def holds(thing, kind):
    return (condition(thing, kind) or {}).get("status") == "True"


def status_of(pod, name):
    statuses = pod["status"].get("containerStatuses", []) + pod["status"].get("initContainerStatuses", [])
    return next((it for it in statuses if it["name"] == name), {"state": {}, "restartCount": 0})


def is_torn_down(pod):
    statuses = pod["status"].get("containerStatuses", [])
    return pod["status"]["phase"] in ("Succeeded", "Failed") and not any("running" in it["state"] for it in statuses)


def is_untouched(pod):
    conditions = pod["status"].get("conditions", [])
    written = any(it["type"].startswith("lastcall/") for it in conditions)
    return not written and "lastcall/verdict" not in pod["metadata"].get("annotations", {})


def pods_of(api, job_name):
    return api.list("pods", labelSelector=f"job-name={job_name}")


def ready_pod(api, job_name):
    """Waits for a pod of the Job to be Ready, and returns its name."""
    ready = eventually(lambda: [it for it in pods_of(api, job_name) if holds(it, "Ready")], 60, f"a pod of {job_name}")
    return ready[0]["metadata"]["name"]


def torn_down(api, name, timeout=40):
    """Waits for that, and returns the pod."""
    return eventually(lambda: is_torn_down(it := api.get(f"pods/{name}")) and it, timeout, f"the teardown of {name}")


def warnings(api, reason):
    """The notes of the Events on pods."""
    events = api.list("events", fieldSelector=f"reason={reason}")
    return [it["note"] for it in events if it["regarding"]["kind"] == "Pod"]
