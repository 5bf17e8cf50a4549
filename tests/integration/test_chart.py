"""What the chart renders, held against the real API server and the real flags."""

import json
import re

import pytest
import yaml

from lastcall.cli import lastcall
from lastcall.telemetry import metrics
from tests.support import accounts
from tests.support.distribution import ROOT
from tests.support.helm import HelmError
from tests.support.objects import holds
from tests.support.recorded import BAD_IMAGE, replay
from tests.support.waiting import eventually

EVERYTHING = {
    "agent": {"enabled": True},
    "policy": {
        "sidecars": ["log-*"],
        "failFast": True,
        "drain": "1s",
        "finishBy": "signal",
        "maxFailuresPerMinute": 2_000_000,
    },
    "webhooks": {"secretName": "hooks", "failuresOnly": True, "sign": True, "bearerToken": True, "logTail": 5},
    "monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True, "labels": {"release": "prometheus"}},
    "excludeNamespaces": [],
    "selector": "",
    "extraEnv": [{"name": "A", "value": "b"}],
    "tolerations": [{"operator": "Exists"}],
}


def kinds(objects):
    return {it["kind"] for it in objects}


def rights(objects):
    rules = [rule for it in objects for rule in it.get("rules", [])]
    return {f"{verb} {resource}" for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}


def test_the_default_rights_are_just_the_documented_ones(helm):
    reading = {"list pods", "watch pods", "get nodes", "list events"}
    writing = {
        "patch pods/status",
        "create events",
        *(f"{verb} leases" for verb in ("get", "watch", "create", "update")),
    }

    assert rights(helm.render()) == reading | writing
    assert rights(helm.render(dryRun=True)) == reading
    assert rights(helm.render(**EVERYTHING)) == reading | writing | {"get pods/log"}


def test_what_is_on_by_default(helm):
    default = kinds(helm.render())

    assert {"PodDisruptionBudget", "ValidatingAdmissionPolicy"} <= default
    assert not {"DaemonSet", "Service", "ServiceMonitor", "PrometheusRule", "ConfigMap"} & default
    assert "ValidatingAdmissionPolicy" not in kinds(helm.render(apis=()))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"leaderElection": {"enabled": False}}, "needs leaderElection.enabled"),
        ({"policy": {"startGrace": "5"}}, "startGrace"),
        ({"replicas": 3}, "replicas"),
    ],
)
def test_bad_values_fail_to_render(helm, values, words):
    with pytest.raises(HelmError, match=words):
        helm.render(**values)


@pytest.mark.parametrize(
    "values", [EVERYTHING, {"replicaCount": 1, "leaderElection": {"enabled": False}, "dryRun": True}]
)
def test_the_server_takes_the_objects_and_the_commands_take_the_flags(cluster, api, helm, values):
    objects = [it for it in helm.render(api.namespace, apis=(), **values) if "coreos" not in it["apiVersion"]]

    cluster.kubectl("apply", "--dry-run=server", "-f-", input="\n".join(map(json.dumps, objects)))

    for workload in (it for it in objects if it["kind"] in ("Deployment", "DaemonSet")):
        name, *flags = workload["spec"]["template"]["spec"]["containers"][0]["args"]
        parsed = lastcall.commands[name].make_context(name, flags).params
        assert parsed["selector"] == values.get("selector", "lastcall/enabled=true")


def test_alerts_and_panels_name_only_metrics_that_exist(helm):
    used = set(re.findall(r"lastcall_[a-z_]+", json.dumps(helm.render(**EVERYTHING))))

    assert len(used) > 10
    assert {re.sub("_(total|bucket)$", "", name) for name in used} <= {
        family.name for family in metrics.prometheus_client.REGISTRY.collect()
    }


def test_the_plain_manifests_pass_the_restricted_profile(cluster, api):
    cluster.api.patch(
        f"namespaces/{api.namespace}", {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    objects = yaml.safe_load_all(cluster.kubectl("kustomize", ROOT / "deploy/manifests"))
    (spec,) = [it["spec"]["template"]["spec"] for it in objects if it["kind"] == "Deployment"]

    admitted = api.create(
        "pods", {"metadata": {"name": "p"}, "spec": spec | {"serviceAccountName": "default"}}, dryRun="All"
    )

    assert admitted["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


def test_a_namespaced_install_works_with_roles_alone(cluster, api, helm, start):
    objects = helm.render(api.namespace, namespaces=[api.namespace], replicaCount=0, agent={"enabled": True})
    assert not [kind for kind in kinds(objects) if kind.startswith(("Cluster", "Validating"))]
    cluster.kubectl("apply", "-f-", input="\n".join(json.dumps(it) for it in objects if it["kind"] != "DaemonSet"))
    token = api.create("serviceaccounts/lastcall/token", {"spec": {}})["status"]["token"]
    replay(api, BAD_IMAGE)

    replica = start("--image-pull-grace=1s", *accounts.timings(3, 2, 0.4), user={"token": token}, elect=True)

    eventually(lambda: holds(api.get(f"pods/{BAD_IMAGE}"), "lastcall/Finished"), what=replica.output)
    assert replica.logged("may not get nodes")
