"""Work that is cut off or spoilt gets its true outcome, on the real kubelet."""

import re

import pytest
import yaml

from tests.cluster import images
from tests.support.distribution import ROOT
from tests.support.objects import (
    MAIN,
    WORK,
    condition,
    holds,
    is_untouched,
    job,
    pod,
    pods_of,
    ready_pod,
    shell,
    sidecar,
    warnings,
)
from tests.support.waiting import eventually

TIDY = sidecar("main", exits=0)


@pytest.fixture
def reports(start, new_receiver):
    """The first payload for each Job, or for each pod that has none."""
    receiver = new_receiver()
    start(f"--webhook-url={receiver.url}", "--start-grace=3s", "--unschedulable-grace=2s").ready()

    def report(name):
        def find():
            payloads = (message.json["data"] for message in list(receiver.messages))
            return next((it for it in payloads if (it["owner"] or it)["name"] == name), None)

        return eventually(find, 90, f"the report of {name}")

    return report


def test_a_main_that_exits_0_when_it_is_cut_off_has_not_succeeded(api, reports):
    for name in ("deleted", "suspended"):
        api.create("jobs", job(pod(name, TIDY), backoffLimit=0))
    api.create("jobs", job(pod("late", TIDY, sidecar(), annotations=MAIN, activeDeadlineSeconds=6), backoffLimit=0))

    api.delete(f"pods/{ready_pod(api, 'deleted')}")
    ready_pod(api, "suspended")
    api.patch("jobs/suspended", {"spec": {"suspend": True}})

    found = {name: reports(name) for name in ("deleted", "suspended", "late")}
    assert {name: (it["reason"], it["deleted"]) for name, it in found.items()} == {
        "deleted": ("Disrupted", True),
        "suspended": ("Disrupted", True),
        "late": ("DeadlineExceeded", False),
    }
    assert found["deleted"]["phase"] == "Succeeded", "the kubelet goes by the exit code"


def test_a_deadline_inside_the_drain_does_not_fail_finished_work(api, reports):
    annotations = {**MAIN, "drain": "5m"}
    api.create("jobs", job(pod("hurried", WORK, sidecar(), annotations=annotations, activeDeadlineSeconds=12)))

    assert (reports("hurried")["reason"], reports("hurried")["phase"]) == ("Completed", "Succeeded")
    eventually(lambda: holds(api.get("jobs/hurried"), "Complete"))


def test_finished_work_that_a_sidecar_s_crash_spoils_is_warned_of(api, reports):
    crashes = shell("proxy", "sleep 4; exit 1")
    api.create("jobs", job(pod("spoilt", WORK, crashes, annotations={**MAIN, "drain": "5m"}), backoffLimit=0))

    assert (reports("spoilt")["verdict"], reports("spoilt")["phase"]) == ("succeeded", "Failed")
    events = eventually(lambda: api.list("events", fieldSelector="reason=WorkMayRepeat"))
    assert "native-sidecars" in events[0]["note"]


def test_an_essential_sidecar_that_never_comes_up_fails_a_main_that_exits_0(api, reports):
    # With no drain, a sidecar that a busy node starts only as the main ends would crash too late to count.
    annotations = {**MAIN, "essential": "proxy", "image-pull-grace": "3s", "drain": None}
    sidecars = {"absent": {"name": "proxy", "image": images.ABSENT}, "crashing": shell("proxy", "exit 1")}
    sidecars["crashing-late"] = shell("proxy", "sleep 2; exit 1")
    for name, proxy in sidecars.items():
        api.create("pods", pod(name, WORK, proxy, annotations=annotations, restartPolicy="OnFailure"))

    assert {(reports(name)["reason"], reports(name)["container"]) for name in sidecars} == {("SidecarFailed", "proxy")}


def test_a_sidecar_that_crashed_earlier_is_not_left_to_signals(api, reports):
    containers = shell("main", "sleep 3"), shell("crashed", "exit 1"), sidecar(exits=0)
    api.create("jobs", job(pod("work", *containers, annotations={**MAIN, "finish-by": "signal"})))

    assert reports("work")["phase"] == "Succeeded"
    assert condition(pods_of(api, "work")[0], "lastcall/Signalled") is None


def test_a_pod_that_no_scheduler_answers_for_is_reached_by_its_grace(api, reports):
    api.create("pods", pod("unheard", WORK, schedulerName="absent"))

    assert reports("unheard")["reason"] == "Unschedulable"


def test_the_real_cause_decides_under_the_documented_pod_failure_policy(api, start):
    page = (ROOT / "docs/verdicts.md").read_text()
    policy = yaml.safe_load(re.search(r"```yaml\n(podFailurePolicy:.*?)```", page, re.DOTALL)[1])
    mains = {
        "passing": shell("main", "exit 42"),
        "bug": shell("main", "exit 1"),
        "bad-name": {"name": "main", "image": "Not/Valid"},
        "no-image": {"name": "main", "image": images.ABSENT},
    }
    start("--image-pull-grace=2s")
    for name, main in mains.items():
        api.create("jobs", job(pod(name, main, sidecar(), annotations=MAIN), backoffLimit=0, **policy))
    fail_fast = pod(
        "fail-fast", sidecar("main"), shell("other", "sleep 1; exit 42"), annotations={"main": "main,other"}
    )
    api.create("jobs", job(fail_fast, backoffLimit=0, **policy))

    def reason(name):
        return eventually(lambda: condition(api.get(f"jobs/{name}"), "Failed"), 150, name)["reason"]

    assert {name: reason(name) for name in (*mains, "fail-fast")} == {
        "passing": "BackoffLimitExceeded",
        "bug": "PodFailurePolicy",
        "bad-name": "PodFailurePolicy",
        "no-image": "BackoffLimitExceeded",
        "fail-fast": "BackoffLimitExceeded",
    }


def test_a_pod_is_held_if_its_teardown_would_set_off_a_rule_and_the_rule_that_is_named_frees_it(api, start, lastcall):
    naive = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [42]}}

    def submit(name, *rules):
        template = pod(name, shell("main", "exit 42"), sidecar(), annotations=MAIN)
        api.create("jobs", job(template, backoffLimit=0, podFailurePolicy={"rules": rules}))

    start()
    submit("held", naive)
    (note,) = eventually(lambda: warnings(api, "PodFailurePolicy"), 60)
    submit("mended", yaml.safe_load(re.search(r"\{action: .*\}", note)[0]), naive)

    assert eventually(lambda: condition(api.get("jobs/mended"), "Failed"), 60)["reason"] == "BackoffLimitExceeded"
    assert is_untouched(pods_of(api, "held")[0])
    assert "(PodFailurePolicy)" in lastcall("explain", "job/held").stdout
