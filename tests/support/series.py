"""Made-up series of cAdvisor and dcgm-exporter, and the running pods that they are of. Times are minutes from NOW."""

import json
from collections import defaultdict
from datetime import UTC, datetime

from tests.support import recorded
from tests.support.virtual import EPOCH

NOW = datetime.fromtimestamp(EPOCH, UTC)
TRAINING = {"GPU_UTIL": 97, "MEM_COPY_UTIL": 45, "POWER_USAGE": 950}
SPINNING = {"GPU_UTIL": 100, "MEM_COPY_UTIL": 0, "POWER_USAGE": 210}
UNUSED = {"GPU_UTIL": 0, "MEM_COPY_UTIL": 0, "POWER_USAGE": 80}
IDLE_CPU = 0.001


def at(minutes):
    return datetime.fromtimestamp(EPOCH + 60 * minutes, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def until(moment, before, after):
    return lambda minute: before if minute < moment else after


def between(first, last, inside, outside):
    return lambda minute: inside if first <= minute < last else outside


def _value(shape, minute):
    """A shape is a value, or a function of the time. None is no sample."""
    return shape(minute) if callable(shape) else shape


def running(
    name, *, namespace="ml", started=-180, requests=None, job=None, rank=None, others=(), spec=None, **annotations
):
    """With a `rank`, it is one of a gang."""
    pod = json.loads((recorded.RELEASED / "hung.json").read_text())
    metadata, status = pod["metadata"], pod["status"]
    metadata |= {"name": name, "namespace": namespace, "uid": f"{namespace}-{name}", "creationTimestamp": at(started)}
    metadata["annotations"] = {f"lastcall/{key.replace('_', '-')}": value for key, value in annotations.items()}
    if job:
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": job, "controller": True}
        metadata["ownerReferences"] = [owner]
        metadata["labels"]["batch.kubernetes.io/controller-uid"] = job
    if rank is not None:
        metadata["annotations"]["batch.kubernetes.io/job-completion-index"] = str(rank)
    (main,), (its_status,) = pod["spec"]["containers"], status["containerStatuses"]
    its_status["state"] = {"running": {"startedAt": at(started)}}
    status["containerStatuses"] += [its_status | {"name": it} for it in others]
    status["conditions"] = [it | {"lastTransitionTime": at(started)} for it in status["conditions"][1:]]
    status["startTime"] = at(started)
    containers = [
        main | {"resources": {"requests": {"cpu": "1", **(requests or {})}}},
        *(main | {"name": it} for it in others),
    ]
    pod["spec"] |= {"containers": containers, "nodeName": "node-b", **(spec or {})}
    return pod


def stated_idle(pod, minute):
    """By the agent."""
    (statement, *_) = json.loads((recorded.RELEASED / "hung.json").read_text())["status"]["conditions"]
    pod["status"]["conditions"].append(statement | dict.fromkeys(("lastProbeTime", "lastTransitionTime"), at(minute)))
    return pod


class Series:
    def __init__(self, first=-180, last=0, every=30):
        self._span, self._lines = {"first": first, "last": last, "every": every}, defaultdict(list)

    def add(self, name, labels, shape, *, resets=(), **span):
        """The shape of a counter is its rate. It goes on counting through a gap, at the rate before that."""
        first, last, every = (self._span | span).values()
        spelled, total, rate = ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items()), 1000.0, 0
        for second in range(first * 60 + 7, last * 60, every):
            value = _value(shape, second / 60)
            rate = rate if value is None else value
            total = 0 if any(0 <= second - it * 60 < every for it in resets) else total + rate * every
            if value is not None:
                sample = total if name.endswith("_total") else value
                self._lines[name].append(f"{name}{{{spelled}}} {sample} {EPOCH + second:.0f}\n")

    def of_pod(self, pod, cpu=IDLE_CPU, traffic=4, *, others=None, labels=None, total=True, **span):
        """`others` has the CPU of containers beside the main."""
        own = {"namespace": pod["metadata"]["namespace"], "pod": pod["metadata"]["name"], **(labels or {})}
        for container, shape in ({"main": cpu} | (others or {}) | ({"": cpu} if total else {})).items():
            self.add("container_cpu_usage_seconds_total", own | {"container": container}, shape, **span)
        for way, shape in {"receive": traffic, "transmit": lambda it: _value(traffic, it) and 0}.items():
            self.add(f"container_network_{way}_bytes_total", own | {"interface": "eth0"}, shape, **span)
        return pod

    def of_gpu(self, pod, shape, *, number=0, exported=False, labels=None, **span):
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        own = {
            "gpu": str(number),
            "UUID": f"GPU-{name}-{number}",
            "Hostname": "node-b",
            "namespace": namespace,
            "pod": name,
        }
        if exported:
            own |= {"exported_namespace": namespace, "exported_pod": name, "namespace": "gpu", "pod": "dcgm-exporter-1"}
        for field in (*TRAINING, "XID_ERRORS"):

            def value(minute, field=field):
                return (_value(shape, minute) or {}).get(field)

            self.add(f"DCGM_FI_DEV_{field}", own | (labels or {}), value, **span)
        return pod

    def __str__(self):
        return "".join(line for lines in self._lines.values() for line in lines) + "# EOF\n"
