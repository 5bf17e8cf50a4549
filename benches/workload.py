"""A realistic cluster: objects shaped by the real API server, then copied under new names for sizes it cannot hold."""

import json
import math
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from benches import protobuf
from tests.support import recorded
from tests.support.custom import Kind

PODS_A_NODE, PODS_A_JOB, NAMESPACES = 30, 10, 200
JOBS_A_GANG = 10
"""One in so many is a PyTorchJob, whose ranks are all at work."""
KINDS = {"pods": b"Pod", "events": b"Event", "jobs": b"Job", "nodes": b"Node", "namespaces": b"Namespace"}
GANGS = "pytorchjobs"

_PROTOBUF = {"Accept": "application/vnd.kubernetes.protobuf"}
_PATIENT = {"lastcall/drain": "10000h", "lastcall/image-pull-grace": "10000h"}
_DAY = 86_400

# Out of every 20 pods. None needs a write, as no peer makes one.
_MIX = {
    "work-in-progress": 11,
    "native-sidecar-exits-143": 4,
    "long-running": 1,
    "init-fails": 1,
    "main-fails": 1,
    "sidecar-outlives-main": 1,
    "image-pull-backoff": 1,
}
_CYCLE = sum(_MIX.values())
# What a copy replaces. It keeps their lengths, and so stays valid protobuf.
_POD, _JOB, _NODE, _NAMESPACE = "-000000000000", "-900000000000", "node-0000", "team-000"
_EVENT_TIME = 1_700_000_000


def node_of(pod):
    """The pods of one node are all in the same state of the mix."""
    return pod // (_CYCLE * PODS_A_NODE) * _CYCLE + pod % _CYCLE


def is_a_rank(pod):
    return pod % (JOBS_A_GANG * PODS_A_JOB) < PODS_A_JOB


def _first_pod_on(node):
    return node // _CYCLE * _CYCLE * PODS_A_NODE + node % _CYCLE


@dataclass(frozen=True)
class Template:
    json: bytes
    protobuf: bytes

    def copy(self, encoding, number, place=None):
        """For the pod of that number, or in the Job and on the node of the pod numbered `place`."""
        place = number if place is None else place
        return (
            getattr(self, encoding)
            .replace(_POD.encode(), b"-%012d" % number)
            .replace(_JOB.encode(), b"-9%011d" % (place // PODS_A_JOB))
            .replace(_NODE.encode(), b"node-%04d" % node_of(place))
            .replace(_NAMESPACE.encode(), b"team-%03d" % (place // PODS_A_JOB % NAMESPACES))
        )


@dataclass(frozen=True)
class Workload:
    cycle: list[Template]
    due: Template
    """Stuck, with no drain."""
    rank: Template
    gang: Template
    job: Template
    node: Template
    namespace: Template
    started: Template
    pull_failed: Template

    def pod(self, encoding, number, place=None):
        template = self.rank if is_a_rank(number) else self.cycle[number % len(self.cycle)]
        return template.copy(encoding, number, place)

    def event(self, encoding, number, place=None):
        """About the pod of that number. In protobuf it has only just happened."""
        cannot_pull = number % _CYCLE == _CYCLE - 1
        event = (self.pull_failed if cannot_pull else self.started).copy(encoding, number, place)
        return event.replace(protobuf.varint(_EVENT_TIME), protobuf.varint(int(time.time())))

    def listing(self, resource, pods):
        """How many of a resource a cluster with so many pods has, and a function that makes each."""

        def one_for_every(step, make):
            return math.ceil(pods / step), lambda encoding, number: make(encoding, number * step)

        def job(encoding, number):
            return self.job.copy(encoding, (number + number // (JOBS_A_GANG - 1) + 1) * PODS_A_JOB)

        gangs = one_for_every(JOBS_A_GANG * PODS_A_JOB, self.gang.copy)
        return {
            "pods": (pods, self.pod),
            "events": one_for_every(9, self.event),
            "jobs": (math.ceil(pods / PODS_A_JOB) - gangs[0], job),
            GANGS: gangs,
            "nodes": (
                _CYCLE * math.ceil(pods / _CYCLE / PODS_A_NODE),
                lambda encoding, number: self.node.copy(encoding, _first_pod_on(number)),
            ),
            "namespaces": (NAMESPACES, one_for_every(PODS_A_JOB, self.namespace.copy)[1]),
        }[resource]

    def names(self, number):
        """That pod's namespace and name."""
        metadata = json.loads(self.pod("json", number))["metadata"]
        return {"namespace": metadata["namespace"], "pod": metadata["name"]}

    def json_page(self, numbers):
        return json_page(b"Pod", (self.pod("json", number) for number in numbers))

    def protobuf_page(self, numbers):
        return protobuf.page(b"Pod", (self.pod("protobuf", number) for number in numbers))


def json_page(kind, items, token=""):
    metadata = json.dumps({"resourceVersion": "1", "continue": token}).encode()
    return b'{"kind":"%bList","apiVersion":"v1","metadata":%b,"items":[%b]}' % (kind, metadata, b",".join(items))


def _read_back(api, path, uids):
    """`uids` gives each UID the ending that copies replace."""
    encodings = [api.raw("GET", path).strip(), protobuf.unwrap(api.raw("GET", path, headers=_PROTOBUF))]
    for uid, ending in uids.items():
        encodings = [it.replace(uid.encode(), (uid[: -len(ending)] + ending).encode()) for it in encodings]
    return Template(*encodings)


def _owner(thing):
    return [{key: thing[key] for key in ("apiVersion", "kind")} | {k: thing["metadata"][k] for k in ("name", "uid")}]


def _job(api):
    """A run of a CronJob, which the Job controller leaves alone."""
    spec = {"parallelism": PODS_A_JOB, "template": {"spec": recorded.load(recorded.STUCK)["spec"]}}
    schedule = {"schedule": "0 3 * * *", "suspend": True, "jobTemplate": {"spec": spec}}
    cron_job = api.create("cronjobs", {"metadata": {"name": "report"}, "spec": schedule})
    metadata = {"name": f"report{_JOB}", "ownerReferences": _owner(cron_job)}
    api.create("jobs", {"metadata": metadata, "spec": spec | {"managedBy": "example.com/nobody"}})
    return api.patch(f"jobs/report{_JOB}/status", {"status": {"active": PODS_A_JOB}})


def _node(api):
    resources = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "500Gi", "pods": "110"}
    pressures = [{"type": f"{it}Pressure", "status": "False"} for it in ("Memory", "Disk", "PID")]
    images = [{"names": [f"registry.example/image-{n}@sha256:{n:064x}"], "sizeBytes": 1 << 30} for n in range(20)]
    status = {"capacity": resources, "conditions": [*pressures, {"type": "Ready", "status": "True"}], "images": images}
    return api.create("nodes", {"metadata": {"name": _NODE}, "spec": {"unschedulable": True}, "status": status})


def _gang(api):
    worker = {"replicas": PODS_A_JOB, "template": {"spec": recorded.load(recorded.HEALTHY)["spec"]}}
    status = {"conditions": [{"type": "Running", "status": "True"}], "replicaStatuses": {"Worker": {"active": 10}}}
    kind = Kind(api, "pytorchjob").__enter__()  # It goes with the cluster.
    kind.create(f"train{_JOB}", {"pytorchReplicaSpecs": {"Worker": worker}}, status=status)
    return api.get(f"/apis/kubeflow.org/v1/namespaces/{_NAMESPACE}/{GANGS}/train{_JOB}")


def _rank(api, gang):
    own = {"job-name": f"train{_JOB}", "operator-name": "pytorchjob-controller", "replica-type": "worker"}
    labels = {f"training.kubeflow.org/{key}": it for key, it in (own | {"replica-index": f"0{_POD}"}).items()}
    return _pod(
        api, gang, recorded.HEALTHY, _PATIENT | {"lastcall/idle-timeout": "1h"}, labels, {"nvidia.com/gpu": "1"}
    )


def _pod(api, job, recording, annotations, labels=None, devices=None):
    name = f"{recording}-{len(annotations)}{_POD}"
    labels = labels or {"job-name": job["metadata"]["name"]}
    labels |= {"lastcall/enabled": "true", "app.kubernetes.io/name": "report"}
    pod = recorded.manifest(recording, name, annotations=annotations, labels=labels, node=_NODE)
    pod["metadata"]["ownerReferences"] = _owner(job)
    first = pod["spec"]["containers"][0]
    first["env"] = [{"name": f"REPORT_SETTING_{number}", "value": f"value-{number}"} for number in range(3)]
    first["resources"] = {
        "requests": {"cpu": "250m", "memory": "256Mi"},
        "limits": {"memory": "1Gi", **(devices or {})},
    }
    api.create("pods", pod, fieldManager="kube-controller-manager")
    # Ended pods are old news, and waiting ones never become slow starters while a benchmark runs.
    status = recorded.status(recording, age=-_DAY if recording == recorded.BAD_IMAGE else _DAY)
    return api.patch(f"pods/{name}/status", {"status": status}, fieldManager="kubelet")


def _event(api, pod, kind, reason, note):
    about = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
    event = {
        "metadata": {"name": f"{about['name']}.1884a3f0c2d1b7e5"},
        "regarding": about | {"apiVersion": "v1", "kind": "Pod", "fieldPath": "spec.containers{main}"},
        "eventTime": f"{datetime.fromtimestamp(_EVENT_TIME, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
        "reportingController": "kubelet",
        "reportingInstance": _NODE,
    }
    return api.create("events", event | {"type": kind, "reason": reason, "action": reason, "note": note})


def shape(cluster):
    api = cluster.new_namespace(_NAMESPACE)
    cluster.api.patch(f"namespaces/{_NAMESPACE}", {"metadata": {"labels": {"tier": "batch"}}})
    job, gang, node = _job(api), _gang(api), _node(cluster.api)
    pods = {recording: _pod(api, job, recording, _PATIENT) for recording in _MIX}
    due, rank = _pod(api, job, recorded.STUCK, {}), _rank(api, gang)
    started = _event(api, pods[recorded.HEALTHY], "Normal", "Started", "Started container main")
    note = 'Failed to pull image "registry.example/report:7": dial tcp 192.0.2.1:443: connect: connection refused'
    pull_failed = _event(api, pods[recorded.BAD_IMAGE], "Warning", "Failed", note)

    # The pods share one UID, but for its ending, so that one Event can be about any of them.
    uids = {it["metadata"]["uid"]: due["metadata"]["uid"][: -len(_POD)] + _POD for it in [*pods.values(), due, rank]}
    uids |= {job["metadata"]["uid"]: _JOB, gang["metadata"]["uid"]: _JOB, node["metadata"]["uid"]: _POD}
    gang["metadata"]["uid"] = gang["metadata"]["uid"][: -len(_JOB)] + _JOB

    def template(resource, thing, api=api):
        return _read_back(api, f"{resource}/{thing['metadata']['name']}", uids)

    templates = {recording: template("pods", pod) for recording, pod in pods.items()}
    return Workload(
        cycle=[templates[recording] for recording in Counter(_MIX).elements()],
        due=template("pods", due),
        rank=template("pods", rank),
        gang=Template(json.dumps(gang).encode(), b""),
        job=template("jobs", job),
        node=template("nodes", node, cluster.api),
        namespace=_read_back(cluster.api, f"namespaces/{_NAMESPACE}", {}),
        started=template("events", started),
        pull_failed=template("events", pull_failed),
    )
