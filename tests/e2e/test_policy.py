"""The policy file, namespaces that opt in, and the settings that reach beyond one pod, on the real kubelet."""

import json

import pytest

from tests.cluster import images, node, registry
from tests.support import policies
from tests.support.objects import (
    IDLE,
    MAIN,
    NEVER_PULLED,
    condition,
    holds,
    is_untouched,
    job,
    pod,
    pods_of,
    shell,
    sidecar,
)
from tests.support.policies import publish, rule
from tests.support.waiting import consistently, eventually


@pytest.fixture
def other(cluster):
    api = cluster.new_namespace()
    yield api
    api.delete("pods", gracePeriodSeconds=0)


def finished(api, name, timeout=60):
    return eventually(lambda: condition(api.get(f"pods/{name}"), "lastcall/Finished"), timeout, f"{name} to end")


def test_one_installation_gives_two_namespaces_their_own_graces(cluster, api, other, start, tmp_path):
    policies.label(cluster, other, team=other.namespace)
    profiles = [
        {"name": "patient", "match": {"namespaceSelector": f"team={other.namespace}"}},
        {"name": "quick", "match": {"namespaces": ["test-*"]}, "settings": {"imagePullGrace": "1s"}},
    ]
    start(publish(tmp_path, profiles=profiles), f"--namespace={other.namespace}").ready()

    for each in (other, api):
        each.create("pods", pod("doomed", NEVER_PULLED))

    assert finished(api, "doomed")["reason"] == "ImagePullFailed"
    consistently(lambda: is_untouched(other.get("pods/doomed")), 3)
    policies.label(cluster, other, team=None)
    assert finished(other, "doomed")["reason"] == "ImagePullFailed"


def test_a_namespace_opts_in_and_out_while_its_pods_run(cluster, api, start):
    replica = start(f"--namespace-selector=batch={api.namespace}").ready()
    for name, drain in (("first", "0s"), ("second", "1h")):
        api.create("pods", pod(name, shell("main", "true"), sidecar(), labels={}, annotations={**MAIN, "drain": drain}))
    api.create("pods", pod("labelled", shell("main", "sleep 3"), sidecar(), annotations=MAIN))
    finished(api, "labelled")
    assert is_untouched(api.get("pods/first"))

    policies.label(cluster, api, batch=api.namespace)
    assert finished(api, "first")["reason"] == "Completed"

    policies.label(cluster, api, batch=None)
    eventually(lambda: replica.metric("pods") == 2)
    api.patch("pods/second", {"metadata": {"annotations": {"lastcall/drain": "0s"}}})
    consistently(lambda: is_untouched(api.get("pods/second")), 3)


def test_the_shipped_rules_know_a_real_registry_s_answers_and_fail_the_job(cluster, api, start, stack, tmp_path):
    public, private = (stack.enter_context(registry.running(cluster.host, private=it)) for it in (False, True))
    replica = start(publish(tmp_path, **policies.shipped("recommended", "1s")), "--fail-job").ready()
    absent = {"name": "main", "image": f"{public}/team/app:nope"}
    api.create("jobs", job(pod("absent", absent)))
    api.create("pods", pod("private", {"name": "main", "image": f"{private}/team/app:1"}))
    api.create("pods", pod("unreachable", {"name": "main", "image": images.ABSENT}))
    # Its first pod is given an image that exists.
    api.create("jobs", job(pod("half", absent | {"command": ["sh", "-c", IDLE]}), completions=2, parallelism=2))
    healthy = eventually(lambda: pods_of(api, "half"))[0]["metadata"]["name"]
    cluster.kubectl("set", "image", "-n", api.namespace, f"pod/{healthy}", f"main={images.BUSYBOX}")

    failed = eventually(lambda: condition(api.get("jobs/absent"), "Failed"), 90, replica.output)

    (evidence,) = [it for it in pods_of(api, "absent") if not is_untouched(it)]
    assert (failed["reason"], "not found" in failed["message"]) == ("ImageNotFound", True)
    assert holds(evidence, "lastcall/Unrecoverable")
    assert "the tag that your pipeline pushed" in condition(evidence, "lastcall/Finished")["message"]
    assert finished(api, "private")["reason"] == "ImageUnauthorized"
    assert holds(api.get("pods/private"), "lastcall/Retryable")
    assert f"{healthy} is at work" in replica.wait_for("sparing the pod's Job", 60)["why"]
    assert not condition(api.get("jobs/half"), "FailureTarget")
    assert is_untouched(api.get(f"pods/{healthy}"))
    assert is_untouched(api.get("pods/unreachable"))


def test_rules_end_a_crash_loop_a_missing_volume_and_a_long_init(api, start, tmp_path, new_receiver, lastcall):
    rules = [
        rule("KeepsCrashing", restarts={"atLeast": 2}, hint="Read the log."),
        rule("NoVolume", lasting="3s", event={"reason": "FailedMount", "message": "not found"}),
        rule("LongInit", lasting="5s", running={"kind": "init"}),
    ]
    receiver, flag = new_receiver(), publish(tmp_path, rules=rules)
    start(flag, f"--webhook-url={receiver.url}").ready()

    def mounting(name):
        main = shell("main", IDLE, volumeMounts=[{"name": "data", "mountPath": "/data"}])
        return pod(name, main, volumes=[{"name": "data", "configMap": {"name": name}}])

    api.create("pods", pod("loops", shell("main", "exit 3"), sidecar("istio-proxy"), restartPolicy="OnFailure"))
    api.create("pods", pod("initialises", shell("main", "true"), initContainers=[sidecar("fetch")]))
    api.create("pods", mounting("missing")), api.create("pods", mounting("late"))
    eventually(lambda: api.list("events", fieldSelector="reason=FailedMount,regarding.name=late"))
    api.create("configmaps", {"metadata": {"name": "late"}})

    reasons = [finished(api, name, 90)["reason"] for name in ("loops", "missing", "initialises")]

    assert reasons == ["KeepsCrashing", "NoVolume", "LongInit"]
    assert is_untouched(api.get("pods/late"))
    eventually(lambda: "loops" in receiver.accepted())
    (data,) = [it.json["data"] for it in receiver.messages if it.json["data"]["name"] == "loops"]
    assert (data["hint"], data["exitCode"], data["retryable"]) == ("Read the log.", 3, True)
    assert eventually(lambda: api.list("events", fieldSelector="reason=KeepsCrashing"))[0]["note"].endswith("the log.")
    assert json.loads(lastcall("explain", "loops", "-ojson").stdout)[0]["hint"] == "Read the log."


def test_a_reload_reaches_running_pods_and_a_broken_one_changes_nothing(api, start, tmp_path):
    replica = start(publish(tmp_path)).ready()
    for name in ("first", "second"):
        api.create("pods", pod(name, sidecar(name)))
    eventually(lambda: all(holds(it, "Ready") for it in api.list("pods")))

    publish(tmp_path, rules=[rule("TooLong", running={"container": "first|third"})])
    assert finished(api, "first")["reason"] == "TooLong"

    publish(tmp_path, rules=[rule("TooLong", runing={})])
    assert "Did you mean running?" in replica.wait_for("keeping the last good policy")["error"]
    assert replica.metric("policy_file_broken") == 1
    api.create("pods", pod("third", sidecar("third")))
    assert finished(api, "third")["reason"] == "TooLong"
    assert is_untouched(api.get("pods/second"))

    publish(tmp_path)
    eventually(lambda: (replica.metric("policy_file_broken"), replica.metric("policy_reloads_total")) == (0, 2))


def test_a_pod_on_a_lost_node_is_replaced(cluster, api, start, stack):
    def set_node(name, **fields):
        cluster.api.patch(f"nodes/{name}", fields)

    lost, pool = api.namespace, {api.namespace: "yes"}
    cluster.add_stand_in_node(lost), stack.callback(cluster.api.delete, f"nodes/{lost}")
    cluster.api.patch(f"nodes/{lost}/status", {"status": {"allocatable": {"pods": "1"}}})
    set_node(lost, metadata={"labels": pool}, spec={"unschedulable": False})
    start("--lost-node-grace=2s").ready()
    api.create("jobs", job(pod("moves", shell("main", "true"), nodeSelector=pool), podReplacementPolicy="Failed"))
    (stranded,) = eventually(lambda: api.list("pods", fieldSelector=f"spec.nodeName={lost}"))
    name = stranded["metadata"]["name"]
    set_node(lost, spec={"unschedulable": True}), set_node(node.NAME, metadata={"labels": pool})
    api.delete(f"pods/{name}", gracePeriodSeconds=1)
    consistently(lambda: len(pods_of(api, "moves")) == 1 and is_untouched(api.get(f"pods/{name}")), 4)

    cluster.api.patch(f"nodes/{lost}/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})

    assert finished(api, name)["reason"] == "Disrupted"
    eventually(lambda: holds(api.get("jobs/moves"), "Complete"), 60)
