"""Real replicas, each behind its own proxy, contending for a real Lease."""

import itertools
import signal
import time
from functools import partial

import pytest

from tests.cluster import tools
from tests.support import accounts
from tests.support.accounts import holder, timings
from tests.support.objects import is_untouched
from tests.support.recorded import HEALTHY, STUCK, manifest, replay, set_status
from tests.support.waiting import consistently, eventually

LEASE, RENEW = 4, 3
QUICK = timings(LEASE, RENEW, 0.4)
PATIENT = timings(120, 100, 60)
"""So slow that only a watch can explain a handover within the test."""


@pytest.fixture
def join(start, new_proxy):
    def join(*flags, **options):
        proxy = new_proxy()
        replica = start(*(flags or QUICK), via=proxy, elect=True, **options)
        replica.proxy = proxy
        return replica

    return join


@pytest.fixture
def pair(api, join):
    """A leader and a standby."""

    def pair(*flags, **standby_options):
        accounts.released_lease(api)
        leader = join(*flags)
        leader.wait_for("leading")
        standby = join(*flags, **standby_options).ready()
        standby.wait_for("standing by")
        return leader, standby

    return pair


@pytest.fixture
def libfaketime(cluster):
    with cluster.host.online():
        return next(tools.debian("libfaketime").rglob("libfaketimeMT.so.1"))


def finishes_a_pod(api, replica, name="after"):
    replay(api, STUCK, name)
    eventually(lambda: any(it["pod"].endswith(name) for it in replica.logged("finished pod")), 40, replica.output)


def assert_exits_with_one_line(replica, cause):
    assert replica.wait() == 1
    (line,) = [record for record in replica.logged("") if record["level"] == "error"]
    assert line["msg"].startswith("lost the Lease")
    assert cause in line["msg"]
    assert "Traceback" not in replica.output()


def test_sigterm_releases_the_lease_to_a_watching_standby(api, pair):
    leader, standby = pair(*PATIENT)
    finishes_a_pod(api, leader, "before")
    assert (leader.metric("leader"), standby.metric("leader"), standby.proxy.writes()) == (1, 0, [])

    assert leader.stop() == 0

    finishes_a_pod(api, standby)
    spec = api.get("leases/lastcall")["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"], spec["leaseDurationSeconds"]) == (
        standby.identity,
        2,
        120,
    )


def test_a_standby_that_stops_leaves_the_lease_alone(api, pair):
    leader, standby = pair()

    assert standby.stop() == 0
    assert (holder(api), standby.proxy.writes()) == (leader.identity, [])


def test_after_kill_9_the_standby_waits_out_the_lease_then_repairs_first(api, pair):
    leader, standby = pair(*QUICK, "--unschedulable-grace=3s")
    finishes_a_pod(api, leader, "raced")
    api.create("pods", manifest("unschedulable", "queued", node=None))

    leader.stop(signal.SIGKILL)
    replay(api, STUCK)
    api.patch("pods/raced/status", {"status": {"phase": "Running"}})

    eventually(lambda: len(standby.logged("finished pod")) == 2, what=standby.output)
    takeover = standby.proxy.writes()[0]
    assert takeover.at - leader.proxy.writes()[-1].at >= LEASE - 0.5
    assert next(it for it in standby.proxy.writes() if it.is_pod_write).path.endswith("/raced/status")
    queued = next(it for it in standby.proxy.writes() if "/queued/" in it.path)
    assert queued.at - takeover.at < 3, "the standby's grace clock was already running"


def test_a_leader_frozen_past_the_lease_sends_nothing_when_it_thaws(api, pair):
    leader, standby = pair()
    leader.send(signal.SIGSTOP)
    finishes_a_pod(api, standby)
    thawed = time.monotonic()

    leader.send(signal.SIGCONT)

    assert_exits_with_one_line(leader, "renew deadline")
    assert [it for it in leader.proxy.writes() if it.at > thawed] == []


@pytest.mark.parametrize("fault", ["hang", "reset", 429, 500])
def test_a_leader_cut_off_from_its_lease_stops_before_the_standby_starts(api, pair, fault):
    """Its pod writes still get through, and a pod keeps asking for one."""
    leader, standby = pair()
    finishes_a_pod(api, leader, "raced")
    leader.proxy.fault = lambda request: fault if "leases" in request.path else None

    def provoke():
        api.patch("pods/raced/status", {"status": {"phase": "Running"}})
        return standby.logged("wrote the phase again")

    eventually(lambda: leader.probe("/healthz")[0] == 503, what="an unhealthy leader")
    eventually(provoke)

    assert_exits_with_one_line(leader, "renew deadline")
    assert leader.proxy.writes()[-1].at < standby.proxy.writes()[0].at
    assert all(int(it.query["timeout"].removesuffix("ms")) <= RENEW * 1000 for it in leader.proxy.writes())


def test_a_leader_rides_out_short_storms_and_a_flapping_or_slow_link(api, pair):
    leader, standby = pair(*timings(20, 12, 0.4))
    proxy, flaps = leader.proxy, itertools.cycle(["reset", None, 500, None])
    troubles = [lambda _: 429, lambda _: 500, lambda _: next(flaps), lambda _: "hang"]

    def has_recovered(healed):
        """Storms with no watch between them would add up to one long blindness, for which it gives way."""
        answered = [it for it in proxy.requests if it.at > healed and it.status == 200]
        holds = any(it.is_pod_watch and time.monotonic() > it.at + 1.5 for it in answered)
        return holds and any(it.method == "PUT" for it in answered)

    for trouble in troubles:
        proxy.fault = trouble
        proxy.cut()
        time.sleep(1.2)
        proxy.heal()
        proxy.cut()
        eventually(partial(has_recovered, time.monotonic()), what=leader.output)
    proxy.delay = 1.0

    finishes_a_pod(api, leader)
    assert (holder(api), standby.proxy.writes()) == (leader.identity, [])


def test_a_saturated_rate_limit_does_not_starve_renewal(api, pair):
    for number in range(30):
        replay(api, STUCK, f"stuck-{number}")
    leader, _ = pair(*QUICK, "--kube-api-qps=0.5")

    consistently(lambda: leader.probe("/healthz")[0] == 200, LEASE)
    assert leader.metric("queue_depth", queue="finishes") > 0


def test_a_leader_that_sees_another_holder_exits_and_leaves_the_lease_to_it(api, join):
    accounts.released_lease(api)
    leader = join(*PATIENT)
    leader.wait_for("leading")

    api.patch("leases/lastcall", {"spec": {"holderIdentity": "usurper"}})

    assert_exits_with_one_line(leader, "held by usurper")
    assert holder(api) == "usurper"


@pytest.mark.parametrize("tampering", ["deleted", "holder cleared", "duration cut"])
def test_tampering_that_the_leader_cannot_see_never_yields_two_leaders(api, pair, tampering):
    leader, standby = pair()
    leader.proxy.black_hole()

    if tampering == "deleted":
        api.delete("leases/lastcall")
    else:
        spec = {"holderIdentity": None} if tampering == "holder cleared" else {"leaseDurationSeconds": 1}
        api.patch("leases/lastcall", {"spec": spec})

    eventually(lambda: standby.metric("leader"), what=standby.output)
    assert leader.metric("leader") == 0
    assert_exits_with_one_line(leader, "renew deadline")


def test_of_replicas_that_start_together_with_no_lease_one_leads(api, join):
    replicas = [join() for _ in range(3)]

    (leader,) = eventually(lambda: [it for it in replicas if it.logged("leading")])

    finishes_a_pod(api, leader)
    assert api.get("leases/lastcall")["spec"]["leaseTransitions"] == 0
    assert all(it.alive and not it.metric("leader") for it in replicas if it is not leader)


def test_an_oddly_filled_lease_is_waited_out_and_its_other_fields_are_kept(api, join):
    spec = {"holderIdentity": "ghost", "renewTime": "2999-01-01T00:00:00.000000Z", "leaseTransitions": 2**31 - 1}
    api.create("leases", {"metadata": {"name": "lastcall", "labels": {"keep": "me"}}, "spec": spec})
    replica = join()

    replica.wait_for("leading")

    first_look = next(it for it in replica.proxy.requests if "leases" in it.path)
    assert replica.proxy.writes()[0].at - first_look.at >= LEASE
    assert api.get("leases/lastcall")["metadata"]["labels"] == {"keep": "me"}


def test_a_standby_that_may_not_watch_polls(api, pair):
    leader, standby = pair(
        *timings(120, 100, 0.4), user={"token": accounts.create(api, "poller", without="watch leases")}
    )
    standby.wait_for("polling the Lease")

    leader.stop()

    finishes_a_pod(api, standby)


@pytest.mark.parametrize("skew", ["+2h", "-2h"])
def test_a_skewed_wall_clock_neither_steals_the_lease_nor_loses_it(api, pair, join, libfaketime, skew):
    skewed = {"LD_PRELOAD": str(libfaketime), "FAKETIME": skew, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    leader, standby = pair(environment=skewed)
    consistently(lambda: holder(api) == leader.identity, LEASE + 0.5)

    leader.stop()
    standby.wait_for("leading")
    honest = join().ready()

    consistently(lambda: holder(api) == standby.identity, LEASE + 0.5)
    assert standby.logged("leading")[0]["time"][:13] != honest.logged("")[0]["time"][:13], "the skew took effect"


def test_it_shares_a_lease_with_client_go_in_both_directions(cluster, api, join, stack):
    accounts.released_lease(api)
    first = join()
    first.wait_for("leading")
    scheduler = accounts.start_client_go_elector(cluster, api, QUICK)
    stack.callback(scheduler.stop)
    consistently(lambda: holder(api) == first.identity, LEASE + 1)

    first.stop()
    theirs = eventually(lambda: holder(api), LEASE + 10)
    second = join().ready()
    consistently(lambda: holder(api) == theirs, LEASE + 1)
    scheduler.stop(signal.SIGTERM)

    finishes_a_pod(api, second)


def test_a_restart_of_the_api_server_and_a_compaction_lose_nothing(cluster, api, pair):
    """The pods change while the replicas cannot see, and that history is then gone."""
    for name in ("sticks", "vanishes", "works-on"):
        replay(api, HEALTHY, name)
    leader, standby = pair(*timings(60, 50, 0.4))
    for replica in (leader, standby):
        replica.proxy.fault = lambda request: "hang" if request.path.endswith("/pods") else None
        replica.proxy.silence()
    set_status(api, "sticks", STUCK)
    api.delete("pods/vanishes", gracePeriodSeconds=0)

    revision = api.get("pods")["metadata"]["resourceVersion"]
    cluster.host.run("etcdctl", f"--endpoints={cluster.etcd}", "compact", revision)
    cluster.api_server.stop()
    cluster.start_api_server()
    for replica in (leader, standby):
        replica.proxy.heal()
        replica.proxy.cut()

    leader.wait_for("finished pod", 60)
    for replica in (leader, standby):
        eventually(lambda replica=replica: replica.metric("lists_total") == 2, 60)
        eventually(lambda replica=replica: replica.metric("pods") == 2, 60)
    assert holder(api) == leader.identity
    assert is_untouched(api.get("pods/works-on"))
