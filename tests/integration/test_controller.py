"""The controller against the real API server, on replayed statuses."""

import json

import pytest

from lastcall import classify
from tests.support import accounts, passes, recorded
from tests.support.objects import condition, holds, is_untouched
from tests.support.recorded import BAD_IMAGE, FAILING, HEALTHY, STUCK, replay
from tests.support.replica import command
from tests.support.waiting import consistently, eventually


def phase(api, name):
    return api.get(f"pods/{name}")["status"]["phase"]


def finished(api):
    return {pod["metadata"]["name"] for pod in api.list("pods") if holds(pod, "lastcall/Finished")}


@pytest.mark.parametrize("json_only", [False, True], ids=["protobuf", "json"])
@pytest.mark.usefixtures("deadlines")
def test_of_all_recorded_pods_just_the_stuck_ones_are_finished(api, start, proxy, failing_passes, json_only):
    proxy.json_only = json_only
    for file in recorded.FOLDER.glob("*.json"):
        replay(api, file.stem, node=None if file.stem == "unschedulable" else "stand-in")
    replay(api, STUCK, "not-opted-in", labels={})
    expected = {
        "draining": "Succeeded",
        "injected-proxy-first": "Succeeded",
        "sidecar-outlives-main": "Succeeded",
        "main-fails": "Failed",
        "out-of-memory": "Failed",
        "step-fails-next-waits": "Failed",
        "invalid-image-name": "Failed",
        "image-pull-backoff": "Failed",
        "missing-secret": "Failed",
        "native-sidecar-never-starts": "Failed",
    }

    replica = start("--image-pull-grace=1s", "--start-grace=1s", via=proxy)

    eventually(lambda: replica.metric("finishes_total") == len(expected), what=replica.output)

    def touched():
        return {pod["metadata"]["name"]: pod["status"]["phase"] for pod in api.list("pods") if not is_untouched(pod)}

    eventually(lambda: touched() == expected, what=lambda: str(touched()))
    writes = [it for it in proxy.requests if it.is_pod_write and "dryRun" not in it.query and it.status != 409]
    assert len(writes) == sum(2 if phase == "Failed" else 1 for phase in expected.values())
    assert replica.stop() == 0


def test_the_record_reads_back_as_the_verdict_that_was_acted_on(api, start):
    (before,) = classify(replay(api, FAILING))
    start()
    eventually(lambda: "activeDeadlineSeconds" in api.get(f"pods/{FAILING}")["spec"])

    (after,) = classify(api.get(f"pods/{FAILING}"))

    assert after.to_dict() == before.to_dict() | dict.fromkeys(["finding", "since", "hint"]) | {
        "action": "none",
        "findings": [],
    }


def test_a_drain_is_waited_out_by_a_timer(api, start):
    replica = start().ready()
    (verdict,) = classify(replay(api, "draining", annotations={"lastcall/drain": "4s"}))

    replica.wait_for("finished pod")

    recorded_at = condition(api.get("pods/draining"), "lastcall/Finished")["lastTransitionTime"]
    assert recorded_at >= verdict.due.strftime("%FT%TZ")


def test_a_grace_runs_from_the_first_sighting_and_a_recovery_cancels_it(api, start, failing_passes):
    for name in ("stays-bad", "recovers"):
        replay(api, BAD_IMAGE, name, age=3600)
    replica = start("--image-pull-grace=1300ms").ready()
    assert finished(api) == set()

    running = {"name": "main", "image": "x", "imageID": "", "ready": True, "restartCount": 0, "state": {"running": {}}}
    api.patch("pods/recovers/status", {"status": {"phase": "Running", "containerStatuses": [running]}})

    replica.wait_for("finished pod")
    consistently(lambda: finished(api) == {"stays-bad"}, 1)
    assert holds(api.get("pods/stays-bad"), "lastcall/Retryable")


def test_a_phase_put_back_is_written_again_each_time_with_a_new_annotation(api, start):
    replay(api, STUCK)
    start("--max-failures-per-minute=0", "--kube-api-qps=0.5").wait_for("finished pod")
    records = set()

    for _ in range(10):
        api.patch(f"pods/{STUCK}/status", {"status": {"phase": "Running"}})
        eventually(lambda: phase(api, STUCK) == "Succeeded", 1.9, "a repair, which no limit may hold up")
        records.add(api.get(f"pods/{STUCK}")["metadata"]["annotations"]["lastcall/verdict"])

    assert len(records) == 10


@pytest.mark.parametrize("change", ["opts out", "is replaced", "is ended by the kubelet", "is deleted"])
def test_a_pod_that_changes_under_the_write_is_judged_again(api, start, proxy, change):
    def meddle(request):
        if request.is_pod_write:
            proxy.heal()
            if change == "opts out":
                api.patch(f"pods/{STUCK}", {"metadata": {"annotations": {"lastcall/ignore": "true"}}})
            elif change == "is ended by the kubelet":
                api.patch(f"pods/{STUCK}/status", {"status": {"phase": "Failed"}})
            else:
                api.delete(f"pods/{STUCK}", gracePeriodSeconds=0)
                if change == "is replaced":
                    replay(api, HEALTHY, STUCK)

    proxy.fault = meddle
    replay(api, STUCK)
    replica = start(via=proxy)

    eventually(lambda: [it for it in proxy.requests if it.is_pod_write and it.status], what=replica.output)
    consistently(lambda: all(map(is_untouched, api.list("pods"))), 1)
    assert {it.status for it in proxy.requests if it.is_pod_write} <= {404, 409, 422}
    assert replica.metric("queue_depth") == 0, "nor does a retry wait for its time"


def test_a_conflict_over_a_harmless_change_ends_in_a_finish(api, start, proxy):
    def meddle(request):
        if request.is_pod_write:
            proxy.heal()
            api.patch(f"pods/{STUCK}", {"metadata": {"labels": {"new": "label"}}})

    proxy.fault = meddle
    replay(api, STUCK)
    start(via=proxy).wait_for("finished pod")

    assert [it.status for it in proxy.requests if it.is_pod_write] == [409, 200]


def test_a_write_that_hangs_or_fails_holds_up_no_other(api, start, proxy):
    faults = {"hangs": "hang", "refused": 500}
    proxy.fault = lambda request: faults.get(request.path.split("/")[-2]) if request.is_pod_write else None
    replica = start(via=proxy).ready()
    for name in (*faults, "fine"):
        replay(api, STUCK, name)

    eventually(lambda: finished(api) == {"fine"}, 10)
    assert replica.metric("oldest_overdue_seconds") > 0
    del faults["refused"]
    eventually(lambda: finished(api) == {"fine", "refused"})


def test_a_dry_run_writes_nothing_at_all(api, start, proxy, new_receiver):
    receiver = new_receiver()
    for recording in (STUCK, "init-fails", "misspelt-main"):
        replay(api, recording)

    replica = start("--dry-run", f"--webhook-url={receiver.url}", via=proxy, elect=True)
    replica.wait_for("would finish pod")
    api.patch(f"pods/{STUCK}", {"metadata": {"labels": {"new": "label"}}})

    consistently(lambda: replica.metric("finishes_total", dry_run="true") == 1, 1)
    assert replica.logged("leaving pod alone")
    assert replica.stop() == 0
    assert (proxy.writes(), receiver.messages) == ([], [])


def warnings(api, reason):
    return api.list("events", fieldSelector=f"reason={reason}")


def test_a_terminal_phase_that_the_kubelet_wrote_over_ours_is_warned_of_and_left(api, start):
    replay(api, STUCK)
    start().wait_for("finished pod")

    api.patch(f"pods/{STUCK}/status", {"status": {"phase": "Failed"}})

    eventually(lambda: warnings(api, "PhaseOverruled"))
    assert phase(api, STUCK) == "Failed"


def test_a_long_termination_grace_holds_the_phase_back_only_while_something_runs(api, start):
    replay(api, STUCK, terminationGracePeriodSeconds=301)
    replay(api, STUCK, "at-the-limit", terminationGracePeriodSeconds=300)
    replay(api, "invalid-image-name", terminationGracePeriodSeconds=301)
    start()

    (event,) = eventually(lambda: warnings(api, "TerminationGraceTooLong"))

    assert (event["regarding"]["name"], event["type"]) == (STUCK, "Warning")
    eventually(lambda: finished(api) == {"at-the-limit", "invalid-image-name"})


def test_a_verdict_from_a_grace_waits_for_its_node_to_be_ready(cluster, api, start, failing_passes):
    cluster.add_stand_in_node(api.namespace, ready=False)
    replay(api, BAD_IMAGE, node=api.namespace)
    replay(api, BAD_IMAGE, "on-no-such-node", node="absent")
    replay(api, STUCK, node=api.namespace)
    start("--image-pull-grace=1s")

    eventually(lambda: len(warnings(api, "NodeNotReady")) == 2)
    assert finished(api) == {STUCK}
    cluster.api.patch(
        f"nodes/{api.namespace}/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    )

    eventually(lambda: finished(api) == {STUCK, BAD_IMAGE})


def test_without_the_right_to_watch_nodes_it_says_so_once_and_goes_on(api, start, proxy, failing_passes):
    proxy.fault = lambda request: 403 if request.path.endswith("/nodes") else None
    for name in ("a", "b"):
        replay(api, BAD_IMAGE, name, node=f"node-{name}")
    replica = start("--image-pull-grace=1s", via=proxy)

    eventually(lambda: finished(api) == {"a", "b"})
    assert [it["msg"][:21] for it in replica.logged("") if "nodes" in str(it)] == ["may not watch nodes, "]


def test_with_the_rights_of_an_older_installation_it_does_what_it_can(api, start, failing_passes):
    replay(api, STUCK), replay(api, BAD_IMAGE)
    replica = start("--image-pull-grace=1s", user={"token": accounts.create(api, "older", without="watch events")})

    eventually(lambda: finished(api) == {STUCK})
    consistently(lambda: finished(api) == {STUCK} and replica.probe("/readyz")[0] == 200, 4)
    said = [it["msg"] for it in replica.logged("") if "events" in str(it)]
    assert len(said) == len(set(said)) == len(replica.logged("may not watch events")) == 2  # Of pods, and of owners.


def test_a_virtual_kubelet_s_pod_is_held_back_with_a_reason(cluster, api, start):
    cluster.api.create("nodes", {"metadata": {"name": api.namespace, "labels": {"type": "virtual-kubelet"}}})
    replay(api, STUCK, node=api.namespace)
    start()

    eventually(lambda: warnings(api, "VirtualNode"))
    assert finished(api) == set()
    table = command("explain", "-n", api.namespace, f"--kubeconfig={cluster.kubeconfig}").stdout
    assert "its virtual kubelet would not stop it" in table


def test_a_pod_whose_annotations_are_nearly_full_is_finished_or_warned_of(api, start):
    for name, room in (("tight", 150), ("full", 5)):
        used = sum(len(key + value) for key, value in recorded.manifest(STUCK, name)["metadata"]["annotations"].items())
        replay(api, STUCK, name, annotations={"x": "y" * ((256 << 10) - used - 1 - room)})
    start()

    (event,) = eventually(lambda: warnings(api, "FinishRefused"))

    assert (finished(api), event["regarding"]["name"]) == ({"tight"}, "full")
    assert classify(api.get("pods/tight"))[0].reason == "Completed"


@pytest.mark.parametrize(
    "name", [it.stem for it in sorted(recorded.RELEASED.glob("*.json")) if "lastcall/verdict" in it.read_text()]
)
def test_a_pod_that_an_earlier_release_finished_is_repaired_with_its_record_whole(api, start, name):
    saved = json.loads((recorded.RELEASED / f"{name}.json").read_text())
    metadata = {key: saved["metadata"][key] for key in ("name", "labels", "annotations")}
    api.create("pods", {"metadata": metadata, "spec": saved["spec"] | {"nodeName": "stand-in"}})
    api.patch(f"pods/{name}/status", {"status": saved["status"] | {"phase": "Running"}})
    start()

    eventually(lambda: phase(api, name) == saved["status"]["phase"])

    before, after = (
        json.loads(it["metadata"]["annotations"]["lastcall/verdict"]) for it in (saved, api.get(f"pods/{name}"))
    )
    assert after | {"over": "", "by": ""} == before | {"over": "", "by": ""}


def test_a_verdict_with_a_reason_of_a_later_release_is_repaired_and_shown(api, start):
    status = recorded.status(HEALTHY)
    status["conditions"].append({"type": "lastcall/Finished", "status": "True", "reason": "Novel", "message": "Why."})
    edited = {"lastcall/verdict": '{"verdict": "succeeded", "reason": "Novel"}'}
    api.create("pods", recorded.manifest(HEALTHY, "later", annotations=edited))
    api.patch("pods/later/status", {"status": status})
    start()

    (event,) = eventually(lambda: warnings(api, "Novel"))

    eventually(lambda: phase(api, "later") == "Failed")
    assert (event["type"], event["note"]) == ("Warning", "Why.")


def test_failures_from_a_grace_are_limited_for_each_namespace(cluster, api, start, stack, failing_passes):
    other = cluster.new_namespace()
    stack.enter_context(passes.failing(other))
    stack.callback(other.delete, "pods", gracePeriodSeconds=0)
    for number in range(8):
        replay(api, BAD_IMAGE, f"bad-{number}")
    replay(other, BAD_IMAGE)
    start("--image-pull-grace=1s", "--max-failures-per-minute=3", f"--namespace={other.namespace}")

    eventually(lambda: len(warnings(api, "FailureRateLimited")) == 5)
    replay(api, FAILING)

    eventually(lambda: FAILING in finished(api) and finished(other))
    assert len(finished(api)) == 4


def test_an_excluded_namespace_is_left_alone_and_an_empty_selector_takes_every_pod(cluster, api, start, stack):
    system = cluster.api.within("kube-system")
    stack.callback(system.delete, f"pods/{STUCK}", gracePeriodSeconds=0)
    eventually(lambda: system.find("serviceaccounts/default"))
    replay(system, STUCK), replay(api, STUCK, labels={})

    start(everywhere=True, environment={"LASTCALL_SELECTOR": ""})

    eventually(lambda: finished(api))
    consistently(lambda: not finished(system), 0.5)
