"""Records objects from the real API server in both encodings, with every field that the core reads set.

The core's tests hold its protobuf field numbers against them. Run this again after teaching it a new field.
"""

from pathlib import Path

from tests.cluster.api import RefusedError
from tests.cluster.cluster import running
from tests.support.objects import shell

FOLDER = Path(__file__).parents[1] / "tests/fixtures/wire"
GATES = ("ContainerRestartRules", "ContainerStopSignals", "ImageVolume", "PodLevelResources")
EXEC = {"exec": {"command": ["true"]}}


def moment(second):
    return f"2026-01-01T00:00:{second:02}Z"


def spec():
    def asking(cpu):
        return {"resources": {"requests": {"cpu": cpu, "memory": "1Mi"}}}

    http = {"httpGet": {"path": "/ready", "port": 80}, "periodSeconds": 3}
    rule = {"action": "Restart", "exitCodes": {"operator": "NotIn", "values": [0, 42]}}
    port = {"containerPort": 80, "hostPort": 8080, "hostIP": "10.0.0.1", "protocol": "UDP"}
    marker = {"name": "KRUISE_TERMINATE_SIDECAR_WHEN_JOB_EXIT", "value": "true"}
    resize = [{"resourceName": "cpu", "restartPolicy": "NotRequired"}]
    return {
        "restartPolicy": "OnFailure",
        "terminationGracePeriodSeconds": 45,
        "activeDeadlineSeconds": 3600,
        "hostPID": True,
        "subdomain": "ranks",
        "volumes": [{"name": "model", "image": {"reference": "model:1"}}],
        "priorityClassName": "system-cluster-critical",
        "os": {"name": "linux"},
        "nodeName": "virtual",
        "tolerations": [{"key": "virtual-kubelet.io/provider", "operator": "Exists"}],
        "runtimeClassName": "heavy",
        "resources": {"requests": {"memory": "1Gi"}},
        "resourceClaims": [{"name": "device", "resourceClaimName": "device"}],
        "initContainers": [shell("native", "", restartPolicy="Always", **asking("30m")), shell("step", "")],
        "containers": [
            shell("live", "", livenessProbe=EXEC, lifecycle={"preStop": EXEC}, ports=[port], **asking("100m")),
            shell("ready", "", readinessProbe=EXEC, lifecycle={"preStop": {"sleep": {"seconds": 7}}}, env=[marker]),
            shell("start", "", startupProbe=EXEC, lifecycle={"postStart": EXEC}, resizePolicy=resize),
            shell("ruled", "", readinessProbe=http, restartPolicy="Never", restartPolicyRules=[rule]),
        ],
    }


def status():
    def of(name, state, **fields):
        return {
            "name": name,
            "image": "other:1",
            "imageID": "",
            "ready": False,
            "restartCount": 0,
            "state": state,
            **fields,
        }

    ended = {"terminated": {"exitCode": 3, "signal": 9, "reason": "Error", "message": "boom", "finishedAt": moment(3)}}
    running = {"running": {"startedAt": moment(4)}}
    condition = {
        "type": "lastcall/Finished",
        "status": "True",
        "reason": "R",
        "message": "M",
        "lastProbeTime": moment(6),
        "lastTransitionTime": moment(5),
    }
    return {
        "phase": "Running",
        "reason": "Reason",
        "message": "Message",
        "startTime": moment(1),
        "conditions": [condition],
        "initContainerStatuses": [of("step", ended)],
        "containerStatuses": [
            of(
                "live",
                running,
                lastState=ended,
                restartCount=2,
                containerID="a://b",
                started=True,
                stopSignal="SIGUSR1",
                allocatedResources={"cpu": "200m"},
                resources={"requests": {"cpu": "300m"}},
            ),
            of("ready", {"waiting": {"reason": "ErrImagePull", "message": "no"}}),
        ],
    }


def create(cluster, api):
    overhead = {"metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": {"cpu": "5m"}}}
    cluster.api.create("/apis/node.k8s.io/v1/runtimeclasses", overhead)
    owners = [{"apiVersion": "example.com/v1", "kind": "Other", "name": name, "uid": name} for name in "ab"]
    owners[1]["controller"] = True
    metadata = {"labels": {"a": "b"}, "annotations": {"lastcall/main": "live"}, "ownerReferences": owners}
    api.create("pods", {"metadata": {"name": "a", "finalizers": ["example.com/keep"], **metadata}, "spec": spec()})
    api.patch("pods/a/status", {"status": status()})
    api.delete("pods/a", gracePeriodSeconds=9)
    gated = {"containers": [shell("a", "")], "schedulingGates": [{"name": "g"}]}
    for name in "bc":
        api.create("pods", {"metadata": {"name": name}, "spec": gated | {"hostNetwork": name == "b"}})

    node = {
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": moment(9)}],
        "allocatable": {"cpu": "2"},
        "nodeInfo": {"kubeletVersion": "v1.33.1"},
    }
    taints = [{"key": "virtual-kubelet.io/provider", "effect": "NoSchedule"}]
    cluster.api.create("nodes", {"metadata": {"name": "virtual"}, "spec": {"taints": taints}, "status": node})

    about = {"kind": "Pod", "namespace": api.namespace, "name": "a", "uid": "u", "fieldPath": "spec.containers{live}"}
    old = {"involvedObject": about, "source": {"component": "kubelet"}, "lastTimestamp": moment(6), "count": 4}
    old["firstTimestamp"] = moment(2)
    api.create(
        f"/api/v1/namespaces/{api.namespace}/events",
        {"metadata": {"name": "old"}, "type": "Warning", "reason": "R", "message": "M", **old},
    )
    new = {
        "regarding": about,
        "eventTime": "2026-01-01T00:00:07.250000Z",
        "reportingController": "example.com/c",
        "reportingInstance": "i",
    }
    new |= {"type": "Normal", "reason": "R", "action": "A"}
    api.create("events", {"metadata": {"name": "new"}, **new})
    api.create(
        "events",
        {
            "metadata": {"name": "series"},
            "series": {"count": 5, "lastObservedTime": "2026-01-01T00:00:08.500000Z"},
            **new,
        },
    )


def create_jobs(api):
    """No controller runs these, so their statuses stay."""
    on_codes = {"containerName": "a", "operator": "In", "values": [1, 42]}
    rules = [
        {"action": "FailJob", "onExitCodes": on_codes},
        {"action": "Ignore", "onPodConditions": [{"type": "lastcall/Retryable"}]},
    ]
    labels = {"metadata": {"labels": {"team": "ml"}}}
    template = {"template": {**labels, "spec": {"containers": [shell("a", "")], "restartPolicy": "Never"}}}
    limits = {"parallelism": 2, "completions": 9, "activeDeadlineSeconds": 60, "backoffLimit": 4}
    indexed = {"completionMode": "Indexed", "backoffLimitPerIndex": 1, "podFailurePolicy": {"rules": rules}}
    indexed["successPolicy"] = {"rules": [{"succeededCount": 3}]}
    for name, fields in (("a", {"managedBy": "example.com/other", **limits, **indexed}), ("b", {"suspend": True})):
        api.create("jobs", {"metadata": {"name": name}, "spec": {**template, **fields}})
    ending = {"type": "FailureTarget", "status": "True", "reason": "R", "message": "M", "lastTransitionTime": moment(2)}
    counts = {"active": 1, "succeeded": 2, "failed": 3, "completedIndexes": "0,1", "failedIndexes": "5"}
    counts["terminating"] = 4
    api.patch("jobs/a/status", {"status": {"startTime": moment(1), "conditions": [ending], **counts}})

    schedule = {"schedule": "0 3 * * *", "timeZone": "Europe/Paris", "concurrencyPolicy": "Forbid", "suspend": True}
    schedule["startingDeadlineSeconds"] = 30
    for name in "ab":
        api.create("cronjobs", {"metadata": {"name": name}, "spec": {"jobTemplate": {"spec": template}, **schedule}})
    runs = {"lastScheduleTime": moment(2), "lastSuccessfulTime": moment(1), "active": [{"name": "a"}]}
    api.patch("cronjobs/a/status", {"status": runs})


def main():
    FOLDER.mkdir(exist_ok=True)
    with running(with_node=False, feature_gates=GATES) as cluster:
        api = cluster.new_namespace("wire")
        create(cluster, api)
        create_jobs(api)
        version = api.get("events")["metadata"]["resourceVersion"]
        exact = {"resourceVersion": version, "resourceVersionMatch": "Exact"}
        requests = {
            "pods": (api, "pods", {"limit": 2, **exact}),
            "nodes": (cluster.api, "nodes", exact),
            "namespaces": (cluster.api, "namespaces", exact),
            "events": (api, "events", exact),
            "jobs": (api, "jobs", exact),
            "cronjobs": (api, "cronjobs", exact),
            "watch": (api, "pods", {"watch": "true", "timeoutSeconds": 1, "fieldSelector": "metadata.name=c"}),
            "refusal": (api, "pods/absent", {}),
        }
        for name, (client, path, query) in requests.items():
            for suffix, accept in (("json", "application/json"), ("pb", "application/vnd.kubernetes.protobuf")):
                try:
                    body = client.raw("GET", path, headers={"Accept": accept}, **query)
                except RefusedError as refusal:
                    body = refusal.body
                (FOLDER / f"{name}.{suffix}").write_bytes(body)


if __name__ == "__main__":
    main()
