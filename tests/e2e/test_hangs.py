"""Hung and healthy programs under the chart's own agent. The tests share one release. -s prints the times."""

import json
import signal
import subprocess
import time
from datetime import datetime

import pytest

from tests.cluster import tools
from tests.cluster.api import Api, RefusedError
from tests.support import corpus, full_node
from tests.support.objects import condition, holds, indexed, is_untouched, job, pod, pods_of, shell, status_of
from tests.support.recorded import HEALTHY, replay
from tests.support.release import Release
from tests.support.waiting import consistently, eventually

pytestmark = pytest.mark.timeout(600)

SECONDS = 20
TIMEOUT = f"{SECONDS}s"
PLAIN = {"builds": True, "stopped": True, "heartbeats": False, "logs-now-and-then": False, "one-rank-talks": False}
"""The cases that also run with only a time-out on output, and whether that ends them."""


@pytest.fixture(scope="module")
def release(cluster, helm, image, receiver):
    if not cluster.api.find("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"):
        pytest.skip("this version of Kubernetes has no ValidatingAdmissionPolicy")
    agent = {"enabled": True, "detectHangs": True, "stacks": True}
    values = {"agent": agent, "webhooks": {"secretName": "hooks", "stuck": True, "logTail": 5}}
    with Release(cluster, helm, logFormat="json", policy={"maxFailuresPerMinute": 100}, **values) as release:
        release.api.create("secrets", {"metadata": {"name": "hooks"}, "stringData": {"urls": receiver.url}})
        yield release.have()


@pytest.fixture(scope="module")
def cases(cluster):
    with cluster.host.online():
        java = tools.conda("openjdk 17.*") / "java"
    with corpus.slow_server() as port:
        yield corpus.cases(java, port)


def agent_of(release):
    return release.api.list("pods", labelSelector="app.kubernetes.io/component=agent")[0]


def outcomes(api):
    """By case: whether each of its pods has been ended."""
    ended = {}
    for it in api.list("pods"):
        ended.setdefault(it["metadata"]["labels"]["case"], []).append(holds(it, "lastcall/Finished"))
    return ended


def run_to_its_end(api, doomed):
    """Returns the cases that were ended, once the others have all run for two time-outs."""

    def has_started(it):
        return "running" in status_of(it, "main")["state"] or holds(it, "lastcall/Finished")

    eventually(lambda: all(map(has_started, api.list("pods", labelSelector="case!=stuck-init"))), 120)
    until = time.monotonic() + 2 * SECONDS
    eventually(lambda: all(all(outcomes(api)[name]) for name in doomed), 150, lambda: str(outcomes(api)))
    time.sleep(max(0, until - time.monotonic()))
    eventually(
        lambda: all(it["status"]["phase"] == "Failed" for it in api.list("pods") if holds(it, "lastcall/Finished"))
    )
    return {name for name, ended in outcomes(api).items() if any(ended)}


def seconds_to_the_statement(api, release, hung):
    name, container = hung["metadata"]["name"], "fetch" if "initContainers" in hung["spec"] else "main"
    lines = api.raw("GET", f"pods/{name}/log", container=container, timestamps="true").decode().splitlines()
    last_step = next(line for line in reversed(lines) if line.endswith(" step")).split()[0]
    records = map(json.loads, release.api.raw("GET", f"pods/{agent_of(release)['metadata']['name']}/log").splitlines())
    stated = next(it for it in records if (it["msg"], it.get("pod")) == ("pod is hung", f"{api.namespace}/{name}"))
    return (datetime.fromisoformat(stated["time"]) - datetime.fromisoformat(last_step)).total_seconds()


def test_each_hung_program_is_ended_with_evidence_and_no_healthy_one_is(release, cluster, api, cases, stack, receiver):
    for name, case in cases.items():
        corpus.submit(api, name, case, case.settings(TIMEOUT))
    for name in PLAIN:
        corpus.submit(api, f"plain-{name}", cases[name], {"idle-timeout": "off", "output-timeout": TIMEOUT})
    eventually(lambda: holds(api.get("pods/behind-an-exec"), "Ready"), 90)
    session = [cluster.host.which("kubectl"), f"--kubeconfig={cluster.kubeconfig}", "exec", "-n", api.namespace]
    stack.callback(subprocess.Popen([*session, "behind-an-exec", "--", "md5sum", "/dev/zero"]).kill)
    doomed = {name for name, case in cases.items() if case.reason} | {f"plain-{it}" for it in PLAIN if PLAIN[it]}

    assert run_to_its_end(api, doomed) == doomed

    for it in api.list("pods", labelSelector=f"case in ({','.join(cases)})"):
        name = it["metadata"]["labels"]["case"]
        case, statement = cases[name], condition(it, "lastcall/Hung")
        if not case.reason:
            assert statement is None or it["metadata"]["name"].startswith("one-rank-talks-1"), statement
            continue
        seconds = seconds_to_the_statement(api, release, it)
        print(f"{name:20}{statement['reason']:12}{seconds:5.1f}s  {statement['message']}")
        assert (statement["reason"], it["status"]["phase"]) == (case.reason, "Failed")
        assert case.evidence in condition(it, "lastcall/Finished")["message"]
        assert holds(it, "lastcall/Retryable")
        assert seconds >= SECONDS
    (sent,) = [it.json["data"] for it in receiver.messages if it.json["data"]["name"] == "blocked-read"]
    assert (sent["reason"], "Connected to: " in sent["message"]) == ("Hung", True)
    assert "Stopped: " in api.list("events", fieldSelector="reason=Hung,regarding.name=stopped")[0]["note"]


def test_the_culprit_of_each_gang_is_named_and_outlives_its_pods(release, api, lastcall, receiver):
    program, (mounts, spec) = corpus.PROGRAMS / "train.py", corpus.mounted()

    def at(function):
        return f"in {function} {corpus.place(program, function)}"

    waiting = f"2 of 3 ranks wait {at('all_reduce')}. Rank 1 ("
    hung = {
        "loader": (waiting, f" on node) is {at('load_batch')}."),
        "skips": (waiting, f" on node) is {at('barrier')}."),
        "stopped": (waiting, f" on node) is stopped {at('stop')}."),
        "dead-peer": (f"All 2 ranks wait {at('all_reduce')}. Rank 1 (", " failed before that, with exit code 9."),
        "one-pod": (f"7 of 8 ranks wait {at('all_reduce')}. Rank 5 (", f" on node) is {at('load_batch')}."),
        "alike": (f"All 3 ranks wait {at('all_reduce')}, so none of them is the culprit.", ""),
        "refuses": ("Next to no CPU use", ""),
    }
    for name in (*hung, "saves", "evaluates", "starts-slowly"):
        command = [str(it) for it in (corpus.PYTHON, "-IS", program, name)]
        # PID 1 cannot stop itself.
        main = shell("main", '"$@"; exit $?', volumeMounts=mounts, args=["sh", *command])
        settings = {"on-hang": "fail", "gang": "true", "idle-timeout": "10s", "stacks": str(name != "refuses").lower()}
        settings |= {"output-timeout": "10s", "progress-pattern": "^step"} if name == "saves" else {}
        fetch = shell("fetch", 'while [ "$JOB_COMPLETION_INDEX" = 1 ]; do echo fetching; sleep 2; done')
        template = pod(name, main, annotations=settings, **spec, initContainers=[fetch] * (name == "starts-slowly"))
        api.create("jobs", job(template, **indexed(1 if name == "one-pod" else 3), backoffLimitPerIndex=0))

    def failed():
        return {it["metadata"]["name"] for it in api.list("jobs") if holds(it, "Failed")}

    eventually(lambda: failed() >= hung.keys(), 180, lambda: f"{failed()}\n{release.logs()}")
    eventually(
        lambda: all(
            sum(holds(it, "lastcall/Hung") for it in pods_of(api, name)) == 2
            for name in ("saves", "evaluates", "starts-slowly")
        )
    )
    assert {
        it["metadata"]["labels"]["job-name"] for it in api.list("pods") if holds(it, "lastcall/Finished")
    } == hung.keys()
    culprit, rest = json.loads(lastcall("stacks", "job/loader", "-ojson").stdout)
    assert (culprit["culprit"], culprit["frames"][0]["function"], len(rest["pods"])) == (True, "load_batch", 2)
    waited = json.loads(lastcall("wait", "job/loader", "--log-tail=5", "-ojson").stdout)[0]
    assert "step 1 of rank 1\n" in waited["failures"][0]["logTail"]
    sent = [it.json["data"] for it in receiver.messages if it.json["data"]["name"].startswith("loader-")]
    assert {(it["message"].startswith(waiting), "step 1 of rank 1\n" in it["logTail"]) for it in sent} == {(True, True)}

    eventually(lambda: sum(it["spec"]["ending"] == "ended" for it in api.list("incidents")) == len(hung))
    api.delete("jobs")
    api.delete("pods", gracePeriodSeconds=0)
    incidents = {it["name"]: it for it in json.loads(lastcall("history", "-ojson").stdout)}
    assert (incidents.keys(), incidents["loader"]["culprits"]) == (hung.keys(), culprit["pods"])
    for name, (opening, rest) in hung.items():
        event = api.list("events", fieldSelector=f"reason=Hung,regarding.kind=Job,regarding.name={name}")[-1]
        for message in (incidents[name]["message"], event["note"].partition(": ")[2]):
            assert (message.startswith(opening), rest in message) == (True, True), message


def test_by_default_a_hang_is_only_told_of_and_is_taken_back(release, api, lastcall, cluster, receiver):
    script = "trap 'while :; do echo back; sleep 1; done' USR1; sleep 9999 & wait"
    api.create("pods", pod("pauses", shell("main", script), annotations={"idle-timeout": "3s"}))

    stated = eventually(lambda: condition(api.get("pods/pauses"), "lastcall/Hung"), 60)

    (row,) = json.loads(lastcall("audit", "-ojson").stdout)
    assert (row["finding"], row["message"].endswith(f" (sleep). {stated['message']}")) == ("Hung", True)
    (group,) = json.loads(lastcall("stacks", "pauses", "-ojson").stdout)
    assert (group["frames"], {(it["program"], it["state"]) for it in group["threads"]}) == (
        [],
        {("sh", "S"), ("sleep", "S")},
    )
    assert "on-hang: fail" in lastcall("explain", "pauses").stdout
    eventually(lambda: "pauses" in receiver.accepted() and api.list("events", fieldSelector="reason=Hung"))
    consistently(lambda: condition(api.get("pods/pauses"), "lastcall/Hung") == stated, 5)
    cluster.kubectl("exec", "-n", api.namespace, "pauses", "--", "kill", "-USR1", "1")
    eventually(lambda: not holds(api.get("pods/pauses"), "lastcall/Hung"))
    assert api.get("pods/pauses")["status"]["phase"] == "Running"


def test_a_hung_pod_on_a_full_node_is_ended_across_a_failover_and_harms_no_other(release, cluster, api):
    most = full_node.most_of_the_cpu(cluster)
    settings = {"idle-timeout": "6s", "on-hang": "fail"}
    api.create(
        "pods",
        pod("hangs", shell("main", corpus.BLOCKED, **most), annotations=settings, terminationGracePeriodSeconds=6),
    )
    eventually(lambda: holds(api.get("pods/hangs"), "Ready"), 90)
    api.create("jobs", full_node.bystander("queued", most))

    release.kill(release.leader())

    full_node.complete_unharmed(api)
    assert condition(api.get("pods/hangs"), "lastcall/Finished")["reason"] == "Hung"


def test_time_that_the_agent_was_frozen_for_does_not_count(release, cluster, api):
    def signal_agent(number):
        container = status_of(agent_of(release), "agent")["containerID"].partition("://")[2]
        cluster.host.run("ctr", "--namespace=k8s.io", "tasks", "kill", f"--signal={number.value}", container)

    api.create("pods", pod("quiet", shell("main", corpus.BLOCKED), annotations={"idle-timeout": "8s"}))
    eventually(lambda: holds(api.get("pods/quiet"), "Ready"), 60)
    signal_agent(signal.SIGSTOP)
    time.sleep(10)

    signal_agent(signal.SIGCONT)

    consistently(lambda: is_untouched(api.get("pods/quiet")), 3)
    eventually(lambda: holds(api.get("pods/quiet"), "lastcall/Hung"))


def test_the_agent_may_write_its_conditions_on_its_own_node_and_nothing_else(release, cluster, api):
    own = agent_of(release)["metadata"]
    bound = {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": own["name"], "uid": own["uid"]}}
    tokens = [release.api.create("serviceaccounts/lastcall-agent/token", {"spec": it}) for it in (bound, {})]
    agent, unbound = (Api(api.server, api.authority, it["status"]["token"], api.namespace) for it in tokens)
    api.create("pods", pod("here", shell("main", corpus.BLOCKED), labels={"a": "b"}))
    replay(api, HEALTHY, "elsewhere", labels={})
    eventually(lambda: holds(api.get("pods/here"), "Ready"), 60)

    def write(client, name, patch):
        headers = {"Content-Type": "application/strategic-merge-patch+json"}
        return json.loads(client.raw("PATCH", f"pods/{name}/status", patch, headers=headers))

    def stating(kind, status="True"):
        return {"status": {"conditions": [{"type": kind, "status": status}]}}

    for kind in ("lastcall/Hung", "lastcall/HangDetails"):
        assert holds(write(agent, "here", stating(kind)), kind)
    for patch in (
        {"status": {"phase": "Failed"}},
        {"status": {"reason": "Evicted"}},
        {"status": {"containerStatuses": None}},
        {"metadata": {"labels": {"a": None}}},
        {"metadata": {"annotations": {"lastcall/on-hang": "fail"}}},
        {"metadata": {"finalizers": ["example.com/keep"]}},
        stating("lastcall/Finished"),
        stating("Ready", "False"),
    ):
        with pytest.raises(RefusedError, match="only the condition"):
            write(agent, "here", patch)
    for client, name in ((agent, "elsewhere"), (unbound, "here")):
        with pytest.raises(RefusedError, match="its own node"):
            write(client, name, stating("lastcall/Hung", "False"))
