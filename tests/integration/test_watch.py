"""List and watch, and credentials, through faults."""

import asyncio
import sys

import pytest

from lastcall import _core
from lastcall.kube import watch
from lastcall.kube.client import Client
from lastcall.kube.credentials import Connection, Credentials
from lastcall.runtime.crew import Crew
from lastcall.runtime.pacing import Backoff
from tests.support import accounts
from tests.support.objects import holds
from tests.support.recorded import HEALTHY, STUCK, replay
from tests.support.waiting import eventually

EXEC_PLUG_IN = """
import json, sys
print(json.dumps({"apiVersion": "v1", "kind": "ExecCredential", "status": {"token": open(sys.argv[1]).read()}}))
"""


@pytest.fixture
async def watching(cluster, api, proxy, tmp_path, monkeypatch):
    """Starts a PodWatch in this process, where its pages and waits can be made small."""
    monkeypatch.setattr(watch, "PAGE_SIZE", 2)
    monkeypatch.setattr(watch, "_IDLE_TIMEOUT", 2.0)
    monkeypatch.setattr(watch, "_BACKOFF", Backoff(0.05, 0.2))
    for number in range(5):
        replay(api, HEALTHY, f"pod-{number}")
    credentials = await Credentials.load(
        Connection(str(cluster.write_kubeconfig(tmp_path / "config", server=proxy.url)))
    )
    async with Client(credentials) as client, Crew() as crew:
        store = _core.Store.for_controller(_core.Policy([], {}), False, 0)
        pods = watch.PodWatch(client, watch.Scope(api.namespace, "", ""), store, lambda *_: None)

        async def until(check):
            await asyncio.to_thread(eventually, check, 30, lambda: str(proxy.requests))

        async def holding(count):
            await until(lambda: any(it.is_watch and it.status == 200 for it in proxy.requests))
            async with asyncio.timeout(30):
                while sum(store.by_verdict.values()) != count:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)

        pods.start, pods.until, pods.holding = lambda: crew.start("watch", pods.run()), until, holding
        yield pods


def lists(proxy):
    return [request for request in proxy.requests if request.is_pod_list]


def once(proxy, fault, when):
    def inject(request):
        if when(request):
            proxy.heal()
            return fault
        return None

    proxy.fault = inject


async def test_a_list_is_paged_and_a_failed_page_is_asked_for_again(watching, proxy):
    once(proxy, 500, lambda request: "continue" in request.query)
    watching.start()

    await watching.holding(5)

    assert [(request.status, "continue" in request.query) for request in lists(proxy)] == [
        (200, False),
        (500, True),
        (200, True),
        (200, True),
    ]


async def test_an_expired_continue_token_restarts_the_list_unpaged(watching, proxy):
    once(proxy, 410, lambda request: "continue" in request.query)
    watching.start()

    await watching.holding(5)

    assert [request.query.get("limit") for request in lists(proxy)] == ["2", "2", None]


@pytest.mark.parametrize("fault", ["silence", "reset", 429, 503])
async def test_a_broken_watch_resumes_without_a_list(watching, api, proxy, fault):
    watching.start()
    await watching.holding(5)
    once(proxy, fault if fault != "silence" else None, lambda request: request.is_watch)
    proxy.silence() if fault == "silence" else proxy.cut()

    api.delete("pods/pod-0", gracePeriodSeconds=0)

    await watching.holding(4)
    assert len(lists(proxy)) == 3
    if fault == 429:
        refused, retried = [request for request in proxy.requests if request.is_watch][1:3]
        assert retried.at - refused.at >= 1, "Retry-After"


async def test_a_410_status_lists_again_and_drops_what_was_deleted(watching, api, proxy):
    watching.start()
    await watching.holding(5)
    proxy.fault = lambda request: 410 if request.is_watch else None
    proxy.silence()

    api.delete("pods/pod-0", gracePeriodSeconds=0)

    await watching.holding(4)
    assert len(lists(proxy)) > 3


async def test_the_server_s_bookmark_advances_the_version(watching, cluster, proxy):
    def shorten(request):
        if request.is_watch:
            request.query["timeoutSeconds"] = "3"  # The server sends a bookmark shortly before the end.

    proxy.fault = shorten
    watching.start()
    await watching.holding(5)
    elsewhere = cluster.new_namespace()
    newest = int(replay(elsewhere, HEALTHY)["metadata"]["resourceVersion"])
    elsewhere.delete("pods", gracePeriodSeconds=0)

    await watching.until(lambda: any(int(it.query.get("resourceVersion", 0)) >= newest for it in proxy.requests))
    assert len(lists(proxy)) == 3


def finishes_a_new_pod(api, name):
    replay(api, STUCK, name)
    eventually(lambda: holds(api.get(f"pods/{name}"), "lastcall/Finished"), 60)


@pytest.mark.parametrize("source", ["token file", "exec plug-in"])
def test_a_rotated_token_is_picked_up_and_never_logged(api, start, proxy, tmp_path, source):
    file, old = tmp_path / "token", accounts.create(api, "old")
    file.write_text(old + "\n")
    users = {
        "token file": {"tokenFile": str(file)},
        "exec plug-in": {
            "exec": {"apiVersion": "v1", "command": sys.executable, "args": ["-c", EXEC_PLUG_IN, str(file)]}
        },
    }
    replica = start(
        "--leader-elect-lease-duration=6s",
        "--leader-elect-renew-deadline=5s",
        "--leader-elect-retry-period=500ms",
        via=proxy,
        user=users[source],
        elect=accounts.released_lease(api),
    )
    finishes_a_new_pod(api, "before")

    file.write_text(accounts.create(api, "new"))
    api.delete("serviceaccounts/old")

    eventually(lambda: any(request.status == 401 for request in proxy.requests), 40, "the server to notice")
    finishes_a_new_pod(api, "after")
    assert replica.metric("leader") == 1
    assert old not in replica.output()


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        ("list pods", 'cannot list resource "pods"'),
        ("watch pods", 'cannot watch resource "pods"'),
        ("create leases", 'cannot create resource "leases"'),
    ],
)
def test_a_missing_right_is_named(api, start, missing, words):
    replica = start(user={"token": accounts.create(api, "limited", without=missing)}, elect=True)

    assert replica.wait() == 1
    assert words in replica.logged("")[-1]["msg"]


def test_a_bad_selector_is_bad_usage(start):
    replica = start("--selector=a b c")

    assert replica.wait() == 2
    assert "--selector" in replica.logged("")[-1]["msg"]


def test_it_is_not_ready_until_the_pods_are_in_sync(start, proxy):
    proxy.fault = lambda request: "reset"
    replica = start(via=proxy)
    replica.wait_for("pod watch interrupted")
    assert (replica.probe("/healthz")[0], replica.probe("/readyz")[0]) == (200, 503)

    proxy.heal()

    replica.ready()
