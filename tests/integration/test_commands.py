"""explain, restart and check against the real API server."""

import json

import pytest
from kubernetes import client, config

from lastcall import classify
from tests.support import accounts, recorded
from tests.support.recorded import HEALTHY, STUCK, replay


def test_every_form_of_the_server_s_pods_gets_the_same_verdicts(cluster, api):
    for file in recorded.FOLDER.glob("*.json"):
        replay(api, file.stem, age=3600)
    protobuf = api.raw("GET", "pods", headers={"Accept": "application/vnd.kubernetes.protobuf"})
    models = client.CoreV1Api(config.new_client_from_config(str(cluster.kubeconfig))).list_namespaced_pod(api.namespace)
    saved = cluster.kubectl("get", "pods,serviceaccounts", "-n", api.namespace, "-o", "yaml")

    expected = classify(api.raw("GET", "pods"))

    assert protobuf.startswith(b"k8s\0")
    assert len(expected) == 20
    for form in (
        protobuf,
        api.get("pods"),
        api.list("pods"),
        models,
        models.items,
        models.to_dict(),
        [it.to_dict() for it in models.items],
        saved,
    ):
        assert classify(form) == expected


def test_explain_chooses_live_pods_as_kubectl_does(api, lastcall):
    replay(api, STUCK, labels={"team": api.namespace}), replay(api, HEALTHY)

    def names(*arguments):
        return [it["name"] for it in json.loads(lastcall("explain", "-o", "json", *arguments).stdout)]

    assert names() == [STUCK, HEALTHY]
    assert names(f"pod/{HEALTHY}") == [HEALTHY]
    assert names("-A", "-l", f"team={api.namespace}") == [STUCK]
    assert names("-n", "kube-public") == []


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["explain", "absent"], 1, 'pods "absent" not found'),
        (["explain", "job/absent"], 1, 'jobs "absent" not found'),
        (["wait", "job/absent"], 1, '"absent" not found'),
        (["audit", "-n", "absent"], 1, 'namespace "absent" not found'),
        (["-n", "absent", "explain"], 1, 'namespace "absent" not found'),
        (["audit", "--as", "nobody"], 1, 'User "nobody" cannot list resource "pods"'),
        (["explain", "-l", "a b"], 2, "check -l"),
        (["explain", "--context", "absent"], 2, "absent"),
        (["restart", HEALTHY, "-c", "main"], 2, "restartPolicy is Never"),
        (["restart", HEALTHY, "-c", "absent"], 2, "no such container"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(api, lastcall, arguments, code, words):
    before = replay(api, HEALTHY)

    result = lastcall(*arguments)

    assert (result.returncode, result.stderr.count("\n")) == (code, 1)
    assert words in result.stderr
    assert api.get(f"pods/{HEALTHY}") == before


def test_check_names_a_missing_leader_and_a_missing_right(api, lastcall):
    accounts.create(api, "limited", without="patch pods/status")

    result = lastcall(
        "check", f"--leader-elect-resource-namespace={api.namespace}", f"--service-account={api.namespace}/limited"
    )

    failures = [line for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert result.returncode == 1
    assert "is lastcall running" in failures[0]
    assert "may not patch pods/status" in failures[1]


def test_check_finds_the_lease_unless_several_have_its_name(cluster, api, lastcall):
    name, home = api.namespace, cluster.new_namespace()
    home.create("leases", {"metadata": {"name": name}, "spec": {"holderIdentity": "gone", "leaseDurationSeconds": 1}})
    assert (
        f"nobody has renewed the Lease {home.namespace}/{name}"
        in lastcall("check", "--leader-elect-resource-name", name).stdout
    )

    accounts.released_lease(cluster.new_namespace(), name)

    assert "pass --leader-elect-resource-namespace" in lastcall("check", "--leader-elect-resource-name", name).stderr
