"""No false success, wrong cause or leaked secret, on the real kubelet and with default settings."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import lastcall as library
from tests.support.objects import (
    MAIN,
    WORK,
    condition,
    holds,
    indexed,
    job,
    pod,
    pods_of,
    ready_pod,
    shell,
    sidecar,
    status_of,
)
from tests.support.waiting import eventually

TIDY = sidecar("main", exits=0)
DEFAULT_DRAIN = {**MAIN, "drain": None}
SECRET = "S3CR3T"


@pytest.fixture
def wait(kubeconfig, stack):
    """Begins to wait, and returns a function that gives the result."""
    pool = stack.enter_context(ThreadPoolExecutor(16))
    return lambda target: pool.submit(library.wait, target, kubeconfig=kubeconfig, timeout=90).result


def test_an_upload_finishes_and_an_essential_sidecar_s_failure_is_the_pod_s(api, start, wait):
    start().ready()
    essential = {**DEFAULT_DRAIN, "essential": "upload"}
    api.create("jobs", job(pod("whole", WORK, shell("upload", "sleep 20"), annotations=DEFAULT_DRAIN)))
    spoilt = pod("spoilt", WORK, shell("upload", "sleep 6; exit 1"), sidecar("istio-proxy"), annotations=essential)
    api.create("jobs", job(spoilt, backoffLimit=0))
    api.create("jobs", job(pod("hurried", WORK, sidecar(), annotations=DEFAULT_DRAIN), activeDeadlineSeconds=15))
    results = {name: wait(f"job/{name}") for name in ("whole", "spoilt", "hurried")}

    assert results["whole"]()
    assert status_of(pods_of(api, "whole")[0], "upload")["state"]["terminated"]["exitCode"] == 0
    assert (results["spoilt"]().outcome, "SidecarFailed" in results["spoilt"]().message) == ("failed", True)
    assert (bool(results["hurried"]()), holds(api.get("jobs/hurried"), "Complete")) == (True, True)


def test_wait_takes_no_main_that_exits_0_on_sigterm_for_a_success(api, wait):
    for name in ("suspended", "deleted"):
        api.create("jobs", job(pod(name, TIDY)))
    api.create("jobs", job(pod("counted", TIDY), podReplacementPolicy="Failed"))
    quick = shell("main", f"[ $JOB_COMPLETION_INDEX != 0 ] || {{ {TIDY['command'][-1]}; }}")
    api.create("jobs", job(pod("scaled", quick), **indexed(2)))
    results = {name: wait(f"job/{name}") for name in ("suspended", "deleted", "counted", "scaled")}
    of_the_pod = wait(f"pod/{ready_pod(api, 'suspended')}")
    eventually(lambda: api.get("jobs/scaled")["status"].get("succeeded"), 60)
    ready_pod(api, "deleted"), ready_pod(api, "scaled")
    counted = ready_pod(api, "counted")

    api.patch("jobs/suspended", {"spec": {"suspend": True}})
    api.patch("jobs/scaled", {"spec": {"completions": 1, "parallelism": 1}})
    api.delete("jobs/deleted", propagationPolicy="Foreground")
    api.delete(f"pods/{counted}")

    assert (of_the_pod().reason, results["counted"]().reason) == ("Disrupted", "Disrupted")
    assert holds(api.get("jobs/counted"), "Complete"), "the Job goes by the exit code"
    eventually(lambda: not pods_of(api, "suspended") and not api.find("jobs/deleted"))
    api.delete("jobs/suspended"), api.delete("jobs/scaled")
    assert [results[name]().reason for name in ("suspended", "deleted", "scaled")] == ["Deleted"] * 3


def test_a_pod_that_its_own_job_deletes_is_reported_with_the_real_cause_or_not_at_all(api, start, new_receiver, wait):
    receiver = new_receiver()
    start(f"--webhook-url={receiver.url}", "--webhook-failures-only").ready()

    def first_exits(code):
        return shell(
            "main", f"[ $JOB_COMPLETION_INDEX != 0 ] || {{ sleep 4; exit {code}; }}; {sidecar()['command'][-1]}"
        )

    api.create("jobs", job(pod("looping", shell("main", "sleep 1; exit 9"), restartPolicy="OnFailure"), backoffLimit=1))
    api.create("jobs", job(pod("late", TIDY), activeDeadlineSeconds=6))
    api.create("jobs", job(pod("gang", first_exits(7)), backoffLimit=0, **indexed(3)))
    api.create(
        "jobs", job(pod("led", first_exits(0)), successPolicy={"rules": [{"succeededIndexes": "0"}]}, **indexed(3))
    )
    results = {name: wait(f"job/{name}") for name in ("looping", "late", "gang", "led")}

    assert [it().outcome for it in results.values()] == ["failed", "failed", "failed", "succeeded"]
    eventually(lambda: len(api.list("pods")) == 2 and len(receiver.messages) >= 3, 60)
    told = [message.json["data"] for message in receiver.messages]
    assert sorted((it["owner"]["name"], it["reason"], it["exitCode"], it["retryable"]) for it in told) == [
        ("gang", "ContainerFailed", 7, False),
        ("late", "DeadlineExceeded", None, False),
        ("looping", "ContainerFailed", 9, False),
    ]
    assert not any("describe pod" in it["message"] for it in told if it["deleted"])
    assert ("exit code 9" in results["looping"]().message, "exit code 7" in results["gang"]().message) == (True, True)


def test_nothing_that_a_pod_can_write_is_passed_on(api, start, new_receiver, lastcall):
    receivers = new_receiver(), new_receiver()
    urls = [
        f"--webhook-url={it.url}#format={form}" for it, form in zip(receivers, ("slack", "cloudevents"), strict=True)
    ]
    replica = start(*urls, "--webhook-stuck", "--stuck-after=4s", "--start-grace=off").ready()
    api.create("secrets", {"metadata": {"name": "keys"}, "stringData": {"key": SECRET, "odd": f"{SECRET}\0"}})

    def knowing(container, key="key"):
        return container | {"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": key}}}]}

    says = {"exec": {"command": ["sh", "-c", "echo $KEY; echo $KEY >&2; exit 1"]}}
    probed = sidecar("proxy", restartPolicy="Always", startupProbe=says | {"periodSeconds": 1, "failureThreshold": 999})
    mains = {
        "message": knowing(shell("main", "echo $KEY > /dev/termination-log; exit 1")),
        "log": knowing(shell("main", "echo $KEY; exit 1", terminationMessagePolicy="FallbackToLogsOnError")),
        "variable": knowing(WORK, "odd"),
        "program": knowing(WORK | {"command": ["psql $(KEY)"]}),
        "hook": knowing(sidecar("main", lifecycle={"postStart": says})),
    }
    for name, main in mains.items():
        api.create("pods", pod(name, main, sidecar(), annotations=MAIN))
    api.create("pods", pod("probe", WORK, initContainers=[knowing(probed)]))

    eventually(lambda: all(len(it.messages) >= len(mains) + 1 for it in receivers), 60, replica.output)
    eventually(
        lambda: (
            len({it["regarding"]["name"] for it in api.list("events", fieldSelector="reportingController=lastcall")})
            == 6
        )
    )

    ours = api.list("events", fieldSelector="reportingController=lastcall")
    records = [(it["metadata"]["annotations"], condition(it, "lastcall/Finished")) for it in api.list("pods")]
    bodies = [message.body.decode() for receiver in receivers for message in receiver.messages]
    assert SECRET not in json.dumps([replica.output(), ours, records, bodies])
    shown = {it["name"] for it in json.loads(lastcall("explain", "-ojson").stdout) if SECRET in it["message"]}
    assert shown >= {"message", "log", "variable", "program"}
