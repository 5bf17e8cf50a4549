"""The real kubelet shows an old error while the pod recovers. Each such pod stands beside a doomed one."""

import socket
import time

import pytest

from tests.cluster import images
from tests.support import accounts
from tests.support.objects import (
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
    status_of,
)
from tests.support.waiting import consistently, eventually

DOOMED = {"name": "main", "image": images.ABSENT}


def waiting_reason(pod):
    return status_of(pod, "main")["state"].get("waiting", {}).get("reason")


def only_pod(api, name):
    (only,) = eventually(lambda: pods_of(api, name))
    return only


def fails_as(api, name, reason, timeout=90):
    finished = eventually(lambda: condition(api.get(f"pods/{name}"), "lastcall/Finished"), timeout, f"{name} to fail")
    assert finished["reason"] == reason


def completes_untouched(api, name):
    eventually(
        lambda: holds(api.get(f"jobs/{name}"), "Complete") or not all(map(is_untouched, pods_of(api, name))), 120
    )
    assert is_untouched(only_pod(api, name))


def supply(cluster, image):
    cluster.host.run("ctr", "--namespace=k8s.io", "images", "tag", images.BUSYBOX, image)


@pytest.mark.alone
def test_images_that_arrive_while_the_api_server_is_down_are_not_failed_when_it_returns(cluster, api, start):
    image, names = f"127.0.0.1:1/{api.namespace}:1", [f"late-{number}" for number in range(6)]
    accounts.released_lease(api)
    replicas = [start("--image-pull-grace=5s", *accounts.timings(6, 4, 1), elect=True).ready() for _ in range(2)]
    for name in names:
        api.create("jobs", job(pod(name, shell("main", "sleep 60", image=image))))
    api.create("pods", pod("doomed", NEVER_PULLED))
    failing = ["ErrImageNeverPull"] + ["ErrImagePull"] * len(names)
    eventually(lambda: [waiting_reason(it) for it in api.list("pods")] == failing)

    cluster.api_server.stop()
    try:
        supply(cluster, image)

        def mains():
            return cluster.host.run("ctr", "--namespace=k8s.io", "containers", "list").count(image)

        eventually(lambda: mains() == len(names), 60)
        time.sleep(15)
    finally:
        cluster.start_api_server()

    fails_as(api, "doomed", "ImagePullFailed", 150)
    assert any(replica.alive for replica in replicas)
    for name in names:
        completes_untouched(api, name)


def test_a_pull_that_is_still_under_way_when_the_grace_ends_is_waited_for(cluster, api, start):
    start("--image-pull-grace=7s").ready()
    with socket.socket() as registry:
        registry.bind(("127.0.0.1", 0))
        image = f"127.0.0.1:{registry.getsockname()[1]}/{api.namespace}:1"
        api.create("jobs", job(pod("slow", shell("main", "true", image=image))))
        eventually(lambda: waiting_reason(only_pod(api, "slow")) == "ErrImagePull")
        # Its passes only meet the back-off, so the pull that hangs holds up no pod but its own.
        api.create("pods", pod("doomed", NEVER_PULLED, annotations={"image-pull-grace": "25s"}))
        registry.listen()
        registry.settimeout(60)

        with registry.accept()[0]:
            fails_as(api, "doomed", "ImagePullFailed")
            assert waiting_reason(only_pod(api, "slow")) in ("ErrImagePull", "ImagePullBackOff")
            assert is_untouched(only_pod(api, "slow"))
            supply(cluster, image)

    completes_untouched(api, "slow")


def test_an_image_that_is_pushed_during_a_back_off_gets_to_run(cluster, api, start):
    start("--image-pull-grace=6s").ready()
    image = f"127.0.0.1:1/{api.namespace}:1"
    api.create("jobs", job(pod("pushed", shell("main", "true", image=image, imagePullPolicy="IfNotPresent"))))
    api.create("pods", pod("doomed", DOOMED))

    def events(reason, name):
        found = api.list("events", fieldSelector=f"reason={reason},regarding.name={name}")
        return sum(it.get("deprecatedCount", 1) for it in found)

    eventually(lambda: events("Pulling", only_pod(api, "pushed")["metadata"]["name"]) == 2, 60)
    supply(cluster, image)

    fails_as(api, "doomed", "ImagePullFailed")
    assert events("Pulling", "doomed") >= 3, "the first two began within the grace, which is tripled"
    completes_untouched(api, "pushed")


def test_a_secret_that_appears_behind_a_post_start_hook_is_not_failed(api, start):
    def needing(secret, name, script, **fields):
        return shell(name, script, envFrom=[{"secretRef": {"name": secret}}], **fields)

    start("--start-grace=8s").ready()
    slow = needing(
        "late", "helper", "sleep 1; sleep 45", lifecycle={"postStart": {"exec": {"command": ["sleep", "40"]}}}
    )
    api.create("jobs", job(pod("late", needing("late", "main", "true"), slow, annotations={**MAIN, "drain": "1m"})))
    api.create("pods", pod("doomed", needing("never", "main", "true")))
    eventually(lambda: waiting_reason(only_pod(api, "late")) == "CreateContainerConfigError")
    time.sleep(3)

    api.create("secrets", {"metadata": {"name": "late"}})

    fails_as(api, "doomed", "CreateContainerFailed")
    consistently(lambda: waiting_reason(only_pod(api, "late")) == "CreateContainerConfigError", 5)
    completes_untouched(api, "late")


def test_a_corrected_image_gets_to_run(api, start):
    start("--image-pull-grace=2s").ready()
    api.create("pods", pod("corrected", shell("main", "sleep 8", image=images.ABSENT), sidecar(), annotations=MAIN))
    eventually(lambda: waiting_reason(api.get("pods/corrected")) == "ErrImagePull")
    containers = api.get("pods/corrected")["spec"]["containers"]

    api.patch("pods/corrected", {"spec": {"containers": [containers[0] | {"image": images.BUSYBOX}, containers[1]]}})

    fails_as(api, "corrected", "Completed")
