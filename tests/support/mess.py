"""A namespace with one of each kind of stuck work, and some that is healthy."""

from tests.cluster import node
from tests.support.objects import IDLE, indexed, job, pod, shell, sidecar

GPU = "nvidia.com/gpu"
STUCK = {
    ("CronJob", "nightly"): ("Outlived", "fluent-bit"),
    ("Job", "migrate"): ("Volume", 'configmap "schema" not found'),
    ("Job", "backup"): ("Unscheduled", "unbound immediate PersistentVolumeClaims"),
    ("Job", "finetune"): ("Unscheduled", f"Insufficient {GPU}"),
    ("Job", "ingest"): ("CrashLoop", "exit code 3"),
    ("Job", "train"): ("DeadRank", "Index 1 has failed for good"),
    ("Job", "reindex"): ("NoPods", "exceeded quota: team"),
    ("Pod", "export"): ("Finalizer", "example.com/archive"),
    ("Job", "report"): ("Misconfigured", "Did you mean lastcall/main?"),
}
"""The finding of each workload, and words of its message."""


def _pod(name, *containers, asks=None, annotations=None, **spec):
    if asks:
        containers[0]["resources"] = {"requests": asks, "limits": {GPU: asks[GPU]} if GPU in asks else {}}
    return pod(name, *containers, labels={}, annotations={"drain": None, **(annotations or {})}, **spec)


def make(cluster, api, stack):
    def offer_gpus(count):
        cluster.api.patch(
            f"nodes/{node.NAME}/status", {"status": {it: {GPU: count} for it in ("capacity", "allocatable")}}
        )

    offer_gpus("4"), stack.callback(offer_gpus, "0")
    small = {"cpu": "100m", "memory": "128Mi"}

    run = job(_pod("nightly", shell("etl", "true"), sidecar("fluent-bit"), asks={"cpu": "250m", "memory": "512Mi"}))
    schedule = {"schedule": "@hourly", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": run["spec"]}}
    api.create("cronjobs", {"metadata": {"name": "nightly"}, "spec": schedule})
    api.patch("cronjobs/nightly/status", {"status": {"lastScheduleTime": "2026-01-01T00:00:00Z"}})

    def mounting(name, **source):
        main = shell("main", "true", volumeMounts=[{"name": "data", "mountPath": "/data"}])
        return job(_pod(name, main, asks=small, volumes=[{"name": "data", **source}]))

    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    api.create("persistentvolumeclaims", {"metadata": {"name": "archive"}, "spec": claim})
    scope = {"matchExpressions": [{"scopeName": "Terminating", "operator": "Exists"}]}
    api.create("resourcequotas", {"metadata": {"name": "team"}, "spec": {"hard": {"cpu": "1"}, "scopeSelector": scope}})
    api.patch("resourcequotas/team/status", {"status": {"hard": {"cpu": "1"}, "used": {"cpu": "0"}}})
    rank = shell("rank", f'[ "$JOB_COMPLETION_INDEX" = 1 ] && exit 1; {IDLE}')
    ranks = indexed(3) | {"backoffLimitPerIndex": 0}
    for manifest in (
        mounting("migrate", configMap={"name": "schema"}),
        mounting("backup", persistentVolumeClaim={"claimName": "archive"}),
        job(_pod("finetune", shell("main", "true"), asks={GPU: "8"})),
        job(_pod("ingest", shell("main", "exit 3"), asks=small, restartPolicy="OnFailure"), backoffLimit=1000),
        job(_pod("train", rank, asks={"cpu": "200m", "memory": "256Mi", GPU: "1"}, subdomain="train"), **ranks),
        job(_pod("reindex", shell("main", "true"), asks={"cpu": "4"}, activeDeadlineSeconds=86400)),
        job(_pod("report", shell("main", "true"), sidecar(), asks=small, annotations={"mian": "main"})),
        job(_pod("at-work", sidecar("main"), sidecar("istio-proxy"))),
        job(_pod("fetching", shell("main", "true"), initContainers=[sidecar("fetch")])),
        job(_pod("done", shell("main", "true"))),
        job(_pod("queued", shell("main", "true")), suspend=True),
    ):
        api.create("jobs", manifest)

    web = _pod("web", sidecar("web"), restartPolicy="Always")
    template = {"metadata": {"labels": {"app": "web"}}, "spec": web["spec"]}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    (
        api.create("deployments", {"metadata": {"name": "web"}, "spec": spec}),
        stack.callback(api.delete, "deployments/web"),
    )

    export = _pod("export", shell("main", "true"))
    export["metadata"]["finalizers"] = ["example.com/archive"]
    api.create("pods", export), api.delete("pods/export")
    stack.callback(api.patch, "pods/export", {"metadata": {"finalizers": []}})
