"""Two teams under one release, which is on the host's network. The commands are given no flags."""

import json

from tests.support.objects import IDLE, NEVER_PULLED, condition, holds, is_untouched, job, pod, pods_of, shell, sidecar
from tests.support.policies import rule
from tests.support.replica import command
from tests.support.waiting import eventually

EXPECTED = {
    "roles": "Completed",
    "rule": "TooLong",
    "grace": "ImagePullFailed",
    "essential": "SidecarFailed",
    "healthy": None,
}


def submit(api):
    slow = shell("main", "sleep 2; " + IDLE)
    for template in (
        pod("roles", shell("main", "true"), sidecar("shipper")),
        pod("rule", sidecar("batch")),
        pod("grace", NEVER_PULLED),
        pod("essential", slow, shell("upload", "exit 1")),
        pod("healthy", slow, shell("shipper", "exit 1")),
    ):
        api.create("jobs", job(template, backoffLimit=0))


def test_explain_and_the_controller_agree_and_a_dry_team_is_enforced_by_one_edit(cluster, api, release, stack):
    trial = cluster.new_namespace()
    stack.callback(trial.delete, "pods", gracePeriodSeconds=0), stack.callback(trial.delete, "jobs")

    def install(dry_run):
        roles = {"main": ["main"], "essential": ["upload"]}
        profiles = [
            {"name": "first", "match": {"namespaces": [api.namespace]}, "settings": roles},
            {"name": "second", "match": {"namespaces": [trial.namespace]}, "settings": roles | {"dryRun": dry_run}},
        ]
        release.upgrade(
            replicaCount=1,
            hostNetwork=True,
            ports={"admission": 19443, "metrics": 18080, "probes": 18081},
            policy={"imagePullGrace": "2s"},
            policyFile={"profiles": profiles, "rules": [rule("TooLong", "fail", "3s", running={"container": "batch"})]},
        )

    def explained(team):
        pods = json.loads(
            command("explain", "-n", team.namespace, "-ojson", f"--kubeconfig={cluster.kubeconfig}").stdout
        )
        return {it["owner"]["name"]: it["reason"] for it in pods}

    def ended(team):
        pods = {name: pod for name in EXPECTED for pod in pods_of(team, name)}
        return {name: (condition(pod, "lastcall/Finished") or {}).get("reason") for name, pod in pods.items()}

    install(dry_run=True)
    submit(api), submit(trial)
    eventually(lambda: ended(api) == EXPECTED, 120, lambda: str(ended(api)))
    eventually(lambda: release.logs().count("would finish pod") == 4, 60, release.logs)

    assert explained(trial) == EXPECTED
    assert all(map(is_untouched, trial.list("pods")))
    assert trial.list("events", fieldSelector="reportingController=lastcall") == []

    (before,) = release.pods()
    install(dry_run=False)
    # Any change to a pod has its kubelet bring the ConfigMap at once, and not within the minute.
    release.api.patch(f"pods/{before['metadata']['name']}", {"metadata": {"annotations": {"nudge": "1"}}})

    eventually(lambda: ended(trial) == EXPECTED, 150, lambda: str(ended(trial)))
    eventually(lambda: all(holds(it.get("jobs/roles"), "Complete") for it in (api, trial)))
    assert [it["metadata"]["uid"] for it in release.pods()] == [before["metadata"]["uid"]]
