"""List and watch, and credentials, through faults."""

import asyncio
import sys
from types import SimpleNamespace

import pytest

from lastcall import _core
from lastcall.kube import reflector
from lastcall.kube.cache import Cache
from lastcall.kube.client import Client
from lastcall.kube.credentials import Connection, Credentials
from lastcall.kube.selection import Scope
from lastcall.runtime.clock import Clock
from lastcall.runtime.pacing import Backoff
from lastcall.runtime.supervisor import Supervisor
from tests.support import accounts
from tests.support.objects import holds
from tests.support.recorded import HEALTHY, STUCK, replay
from tests.support.waiting import consistently, eventually

EXEC_PLUG_IN = """
import json, sys
print(json.dumps({"apiVersion": "v1", "kind": "ExecCredential", "status": {"token": open(sys.argv[1]).read()}}))
"""


@pytest.fixture
async def watching(cluster, api, proxy, tmp_path, monkeypatch):
    """Starts a cache of pods in this process, where its pages and waits can be made small."""
    monkeypatch.setattr(reflector, "PAGE_SIZE", 2)
    monkeypatch.setattr(reflector, "_IDLE_TIMEOUT", 2.0)
    monkeypatch.setattr(reflector, "_BACKOFF", Backoff(0.05, 0.2))
    for number in range(5):
        replay(api, HEALTHY, f"pod-{number}")
    credentials = await Credentials.load(
        Connection(str(cluster.write_kubeconfig(tmp_path / "config", server=proxy.url)))
    )
    async with Client(credentials) as client, Supervisor() as supervisor:
        store = _core.Store.for_controller(_core.Policy({}), 1, "", [], 0)
        pods = Cache(client, store, [Scope(api.namespace)], Clock())

        async def until(check):
            await asyncio.to_thread(eventually, check, 30, lambda: str(proxy.requests))

        async def holding(count):
            await until(lambda: any(it.is_watch and it.status == 200 for it in proxy.requests))
            async with asyncio.timeout(30):
                while sum(store.by_verdict.values()) != count:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)

        yield SimpleNamespace(start=lambda: pods.start(supervisor), until=until, holding=holding, cache=pods)


def lists(proxy):
    return [request for request in proxy.requests if request.is_pod_list]


def once(proxy, fault, when):
    def inject(request):
        if when(request):
            proxy.heal()
            return fault
        return None

    proxy.fault = inject


@pytest.mark.parametrize("status", [500, 504])
async def test_a_list_is_paged_and_a_failed_page_is_asked_for_again(watching, proxy, status):
    once(proxy, status, lambda request: "continue" in request.query)
    watching.start()

    await watching.holding(5)

    assert [(request.status, "continue" in request.query) for request in lists(proxy)] == [
        (200, False),
        (status, True),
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


async def test_a_watch_that_died_unnoticed_is_opened_afresh_on_demand(watching, api, proxy, monkeypatch):
    monkeypatch.setattr(reflector, "_IDLE_TIMEOUT", 75.0)
    monkeypatch.setattr("lastcall.kube.cache._SUSPECT_AFTER", 0.0)
    watching.start()
    await watching.holding(5)
    proxy.silence()
    api.delete("pods/pod-0", gracePeriodSeconds=0)

    watching.cache.verify()

    assert not watching.cache.is_live
    await watching.holding(4)
    assert len(lists(proxy)) == 3


def test_a_refused_watch_makes_the_leader_unready_and_then_give_way(api, start, proxy):
    accounts.released_lease(api)
    leader = start(*accounts.timings(6, 5, 0.5), via=proxy, elect=True)
    leader.wait_for("leading")
    standby = start(*accounts.timings(6, 5, 0.5), elect=True).ready()

    proxy.fault = lambda request: 403 if request.is_pod_watch else None
    proxy.cut()

    eventually(lambda: leader.probe("/readyz")[0] == 503)
    assert leader.wait() == 1
    assert leader.logged("released the Lease")
    assert leader.logged("gave up the Lease, as the watch of pods has been failing")
    standby.wait_for("leading")


def test_a_blind_standby_does_not_take_the_lease(api, start, proxy):
    accounts.released_lease(api)
    leader = start(elect=True)
    leader.wait_for("leading")
    standby = start(via=proxy, elect=True).ready()
    proxy.fault = lambda request: 500 if request.is_pod_watch else None
    proxy.cut()
    eventually(lambda: standby.probe("/readyz")[0] == 503)

    leader.stop()

    consistently(lambda: not accounts.holder(api), 3)
    proxy.heal()
    standby.wait_for("leading")


def test_a_namespace_that_is_gone_does_not_stop_the_others(api, start):
    replica = start("--namespace=gone", user={"token": accounts.create(api, "limited")}).ready()

    finishes_a_new_pod(api, "stuck")

    assert [it["namespace"] for it in replica.logged("may not watch pods")] == ["gone"]


def test_the_log_level_is_obeyed(api, start):
    replica = start("--log-level=warning")

    finishes_a_new_pod(api, "stuck")

    assert {it["level"] for it in replica.logged("")} == {"warning"}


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
