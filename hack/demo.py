"""Shows Jobs hanging on a throwaway cluster, and lastcall ending them."""

import contextlib
import textwrap

import click

from tests.cluster import node
from tests.cluster.cluster import STAND_IN_NODE, running
from tests.support import admission, full_node, incidents, passes, recorded
from tests.support.distribution import ROOT
from tests.support.objects import ENABLED, condition, holds, indexed, job, pod, pods_of, shell
from tests.support.replica import LASTCALL, Replica, command
from tests.support.waiting import eventually

HEALTHY = "still-working"
PAGE = ROOT / ".cache/demo-report.html"
JOBS = {
    "sidecar-lives-on": "injected-proxy-first",
    "step-failed": "step-fails-next-waits",
    "bad-image": "invalid-image-name",
    "missing-secret": "missing-secret",
    HEALTHY: "work-in-progress",
}
HURRIED = {"lastcall/drain": "2s", "lastcall/start-grace": "10s"}
"""The Jobs ask for these, so that nobody has to wait five minutes."""


def say(text):
    click.secho(f"\n==> {text}", bold=True)


def submit(cluster, api, name, recording):
    saved = recorded.load(recording)
    containers = [container | {"volumeMounts": []} for container in saved["spec"]["containers"]]
    containers[0]["resources"] = {"requests": {"cpu": "50m", "memory": "32Mi"}}
    spec = {"containers": containers, "restartPolicy": "Never", "terminationGracePeriodSeconds": 2}
    spec |= {} if cluster.node else {"nodeName": STAND_IN_NODE}
    metadata = {"name": name, "labels": ENABLED, "annotations": saved["metadata"].get("annotations", {}) | HURRIED}
    api.create("jobs", job({"metadata": metadata, "spec": spec}, backoffLimit=0))
    if not cluster.node:
        (created,) = eventually(lambda: pods_of(api, name))
        recorded.set_status(api, created["metadata"]["name"], recording)


def show_jobs(api, names=JOBS):
    for name in names:
        state = next((it for it in ("Complete", "Failed") if holds(api.get(f"jobs/{name}"), it)), "Running")
        finished = condition(next(iter(pods_of(api, name)), None), "lastcall/Finished") or {}
        click.echo(f"job/{name:20}{state:11}{finished.get('reason', '')}".rstrip())


def show_a_full_node(cluster, api, replica):
    say("On a full node: a Job that never opted in is queued behind one whose sidecar takes 8s to stop")
    most = full_node.most_of_the_cpu(cluster)
    api.create("jobs", full_node.with_sidecar("fills-the-node", most, stops_in=8))
    eventually(lambda: any(it["spec"].get("nodeName") for it in pods_of(api, "fills-the-node")))
    api.create("jobs", full_node.bystander("queued-behind-it", most))

    def refusal():
        answers = (condition(it, "PodScheduled") or {} for it in pods_of(api, "queued-behind-it"))
        return next(answers, {}).get("message", "").partition("denied the request: ")[2]

    click.echo(f"The gate: {eventually(refusal, 60, replica.output)}")
    eventually(lambda: full_node.rejected(api) or holds(api.get("jobs/queued-behind-it"), "Complete"), 60)
    show_jobs(api, ["fills-the-node", "queued-behind-it"])
    click.echo(f"Pods that the kubelet rejected: {len(full_node.rejected(api))}")


def show_a_hang(cluster, api, stack):
    say("A Job that looks healthy, but waits for a file that will never come; idle-timeout: 10s, on-hang: fail")
    flags = [f"--kubeconfig={cluster.kubeconfig}", f"--node-name={node.NAME}", "--metrics-bind-address=0"]
    stack.callback(
        cluster.host.start(LASTCALL, "agent", "--detect-hangs", "--health-probe-bind-address=0", *flags).stop
    )
    waits, settings = shell("main", "until [ -f /input ]; do sleep 1; done"), {"idle-timeout": "10s", "on-hang": "fail"}
    api.create("jobs", job(pod("waits-for-ever", waits, annotations=settings), backoffLimit=0))

    eventually(lambda: holds(api.get("jobs/waits-for-ever"), "Failed"), 90)
    show_jobs(api, ["waits-for-ever"])
    evidence = condition(pods_of(api, "waits-for-ever")[0], "lastcall/Finished")["message"]
    click.echo(textwrap.fill(evidence, 116, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False))


def show_two_gangs(api):
    say("Two gangs shaped as JobSets, each a leader and two silent workers. One leader logs, and the other has hung")
    silent, settings = "sleep 9999", {"idle-timeout": "10s", "on-hang": "fail"}
    for gang, leads in {"saving": "while :; do echo saving; sleep 1; done", "deadlocked": silent}.items():
        for role, script, size in (("leader", leads, 1), ("workers", silent, 2)):
            labels = ENABLED | {"jobset.sigs.k8s.io/jobset-name": gang}
            template = pod(f"{gang}-{role}", shell("main", script), annotations=settings, labels=labels)
            api.create("jobs", job(template, backoffLimit=0, **indexed(size)))

    eventually(lambda: all(holds(api.get(f"jobs/deadlocked-{it}"), "Failed") for it in ("leader", "workers")), 90)
    eventually(lambda: all(holds(it, "lastcall/Hung") for it in pods_of(api, "saving-workers")), 30)
    show_jobs(api, [f"{gang}-{role}" for gang in ("deadlocked", "saving") for role in ("leader", "workers")])


def show_the_report(api, kubeconfig):
    say("The Jobs are deleted, and lastcall history still has what went wrong")
    api.delete("jobs")
    eventually(lambda: all("until" in it["spec"] for it in api.list("incidents")), 60)
    click.echo(command("history", kubeconfig).stdout.partition("\n\n")[0])
    PAGE.write_text(command("report", kubeconfig, "--since=1d", "-ohtml", check=True).stdout)


def main():
    say("Starting a throwaway cluster")
    with running() as cluster, contextlib.ExitStack() as stack:
        if cluster.node:
            click.echo("etcd, the API server, the controller manager, the scheduler, a kubelet and containerd are up.")
        else:
            click.echo(
                "Without root there is no kubelet. The control plane is real; pod statuses are replayed recordings."
            )
        api, kubeconfig = cluster.api.within("default"), f"--kubeconfig={cluster.kubeconfig}"

        say("Submitting four Jobs that hang, and one that is just slow")
        for name, recording in JOBS.items():
            submit(cluster, api, name, recording)

        def explanation():
            table = command("explain", kubeconfig).stdout
            return table if "3 to finish now" in table and "CreateContainerFailed" in table else None

        table = eventually(explanation, 90, "the Jobs to hang")
        show_jobs(api)

        say("lastcall explain")
        for line in table.splitlines():
            click.echo(textwrap.fill(line, 116, subsequent_indent="    ", break_on_hyphens=False))

        say("lastcall run --history --no-leader-elect --admission-cert-dir=..., behind its gate and admission policy")
        gate = admission.Endpoint(cluster.host.folder / "gate")
        admission.register_gate(cluster, stack, api.namespace, gate)
        admission.apply_policy(cluster, stack, api.namespace)
        if not cluster.node:
            stack.enter_context(passes.failing(api)), stack.enter_context(passes.honouring_deadlines(api))
        incidents.install(cluster)
        flags = [kubeconfig, "--history", "--no-leader-elect", *gate.flags]
        replica = Replica(cluster.host.folder / "lastcall.log", *flags)
        stack.callback(replica.stop)
        stuck = JOBS.keys() - {HEALTHY}
        for count in range(len(stuck)):
            record = eventually(lambda count=count: replica.logged("finished pod")[count:], 60, replica.output)[0]
            click.echo(f"{record['time'][11:19]} finished {record['pod']}: {record['reason']}, by its {record['by']}")
        for name in stuck:
            eventually(lambda name=name: any(holds(api.get(f"jobs/{name}"), it) for it in ("Complete", "Failed")), 60)

        say("Each stuck Job has its outcome, and the slow one works on")
        show_jobs(api)
        if cluster.node:
            show_a_hang(cluster, api, stack)
            show_two_gangs(api)
            show_a_full_node(cluster, api, replica)
        else:
            click.echo("\nLeft out, as they need a kubelet: hung Jobs and gangs, and the gate on a full node.")
        eventually(lambda: len(api.list("incidents")) >= len(stuck) - 1, 30, replica.output)
        show_the_report(api, kubeconfig)
        say("Removing the cluster")
    say(f"lastcall report -o html has written {PAGE}")


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
