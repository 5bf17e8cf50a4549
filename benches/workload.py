"""Realistic pods: shaped by the real API server, then copied under new names for sizes that it cannot hold."""

from collections import Counter
from dataclasses import dataclass

from tests.support import recorded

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
_NUMBER = b"0" * 12


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def envelope(kind, raw):
    return b"k8s\0" + delimited(1, delimited(1, b"v1") + delimited(2, kind)) + delimited(2, raw)


def _unwrap(enveloped):
    """The object's own bytes, which follow the prefix and a short TypeMeta."""
    rest, length, shift = enveloped[6 + enveloped[5] + 1 :], 0, 0
    for used, byte in enumerate(rest, 1):
        length, shift = length | (byte & 127) << shift, shift + 7
        if byte < 128:
            return rest[used : used + length]
    raise ValueError("no object")


@dataclass(frozen=True)
class Template:
    """A pod whose name and UID end in twelve zeros. Its copies keep its length, and so stay valid protobuf."""

    json: bytes
    protobuf: bytes

    def copy(self, encoding, number):
        return getattr(self, encoding).replace(b"-" + _NUMBER, b"-%012d" % number)


@dataclass(frozen=True)
class Workload:
    cycle: list[Template]
    due: Template
    """Stuck, with no drain."""

    def pod(self, encoding, number):
        return self.cycle[number % len(self.cycle)].copy(encoding, number)

    def json_page(self, numbers):
        items = b",".join(self.pod("json", number) for number in numbers)
        return b'{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":[%b]}' % items

    def protobuf_page(self, numbers, token=""):
        metadata = delimited(1, delimited(2, b"1") + delimited(3, token.encode()))
        return envelope(
            b"PodList", metadata + b"".join(delimited(2, self.pod("protobuf", number)) for number in numbers)
        )


def frame(kind, pod):
    event = delimited(1, kind) + delimited(2, delimited(1, envelope(b"Pod", pod)))
    return len(event).to_bytes(4, "big") + event


def _template(api, recording, annotations):
    name = f"{recording}-{len(annotations)}-{_NUMBER.decode()}"
    labels = {"lastcall/enabled": "true", "job-name": "nightly-report-29412", "app.kubernetes.io/name": "report"}
    pod = recorded.manifest(recording, name, annotations=annotations, labels=labels)
    pod["metadata"]["ownerReferences"] = [
        {"apiVersion": "batch/v1", "kind": "Job", "name": "report", "uid": api.job_uid}
    ]
    first = pod["spec"]["containers"][0]
    first["env"] = [{"name": f"REPORT_SETTING_{number}", "value": f"value-{number}"} for number in range(3)]
    first["resources"] = {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}}
    api.create("pods", pod, fieldManager="kube-controller-manager")
    # Ended pods are old news, and waiting ones never become slow starters while a benchmark runs.
    status = recorded.status(recording, age=-_DAY if recording == recorded.BAD_IMAGE else _DAY)
    uid = api.patch(f"pods/{name}/status", {"status": status}, fieldManager="kubelet")["metadata"]["uid"].encode()
    encodings = api.raw("GET", f"pods/{name}").strip(), _unwrap(api.raw("GET", f"pods/{name}", headers=_PROTOBUF))
    return Template(*(it.replace(uid, uid[:-12] + _NUMBER) for it in encodings))


def shape(cluster):
    api = cluster.new_namespace("batch")
    spec = {"suspend": True, "template": {"spec": recorded.load(recorded.STUCK)["spec"]}}
    api.job_uid = api.create("jobs", {"metadata": {"name": "report"}, "spec": spec})["metadata"]["uid"]
    templates = {recording: _template(api, recording, _PATIENT) for recording in _MIX}
    return Workload(
        [templates[recording] for recording in Counter(_MIX).elements()], _template(api, recorded.STUCK, {})
    )
