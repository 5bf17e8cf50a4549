"""Work for a node that has room for one pod at a time, and a record of the pods that its kubelet turns away."""

from tests.support.objects import IDLE, MAIN, holds, job, pod, shell
from tests.support.waiting import eventually

_WIDGET = "example.com/widget"


def _node(cluster):
    return cluster.api.list("nodes", fieldSelector="spec.unschedulable=false")[0]


def scarce_things(cluster):
    """By name, the fields of a container that takes all there is of something. No two compete."""
    path = f"nodes/{_node(cluster)['metadata']['name']}"
    cluster.api.patch(f"{path}/status", {"status": {"capacity": {_WIDGET: "1"}}})
    eventually(lambda: _WIDGET in cluster.api.get(path)["status"]["allocatable"], 60)
    return {
        "cpu": most_of_the_cpu(cluster),
        "port": {"ports": [{"containerPort": 8000, "hostPort": 18000}]},
        "widget": {"resources": {"limits": {_WIDGET: "1"}}},
    }


def most_of_the_cpu(cluster):
    cores = int(_node(cluster)["status"]["allocatable"]["cpu"])
    return {"resources": {"requests": {"cpu": f"{cores * 600}m"}}}


def with_sidecar(name, takes, *, stops_in, completions=1):
    """A Job that lastcall finishes, whose sidecar needs `stops_in` seconds after SIGTERM."""
    slow = shell("proxy", f'trap "sleep {stops_in}; exit 143" TERM; {IDLE}')
    template = pod(name, shell("main", "sleep 1", **takes), slow, annotations=MAIN, terminationGracePeriodSeconds=60)
    return job(template, completions=completions, parallelism=min(completions, 2))


def bystander(name, takes):
    """A Job that never opted in, and has one try."""
    return job(pod(name, shell("main", "true", **takes), labels={}, annotations={"drain": None}), backoffLimit=0)


def queue_behind_a_teardown(api, things, *, stops_in, bystanders=5):
    for name, takes in things.items():
        api.create("jobs", with_sidecar(name, takes, stops_in=stops_in))
    eventually(lambda: len(api.list("pods", fieldSelector="spec.nodeName!=")) == len(things))
    for name, takes in things.items():
        for number in range(bystanders):
            api.create("jobs", bystander(f"{name}-bystander-{number}", takes))


def rejected(api):
    """The kubelet's reason for each pod that it would not take."""
    failed = api.list("pods", fieldSelector="status.phase=Failed")
    return {it["metadata"]["name"]: it["status"].get("reason") for it in failed if not holds(it, "lastcall/Finished")}


def complete_unharmed(api, timeout=240):
    def settled():
        assert rejected(api) == {}
        return all(holds(it, "Complete") for it in api.list("jobs"))

    eventually(settled, timeout, lambda: str([(it["metadata"]["name"], it["status"]) for it in api.list("jobs")]))
