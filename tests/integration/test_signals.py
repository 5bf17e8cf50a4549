"""Made-up series in a real Prometheus: what is found, what looks like it and is not, and what a rule then ends."""

import asyncio
import contextlib
import json
from datetime import datetime

import pytest

import lastcall
from lastcall.library.policy import PolicyFile
from lastcall.signals.inquiry import Poller
from lastcall.signals.source import NoAnswerError
from tests.cluster.seal import NODE_ADDRESS
from tests.support import policies, virtual
from tests.support.policies import rule
from tests.support.prometheus import Prometheus
from tests.support.replica import command
from tests.support.series import (
    IDLE_CPU,
    NOW,
    SPINNING,
    TRAINING,
    UNUSED,
    Series,
    at,
    between,
    running,
    stated_idle,
    until,
)

GPU, TWO_GPUS = {"nvidia.com/gpu": "1"}, {"nvidia.com/gpu": "2"}
STOPS, HANGS, RESTS = until(-100, 1, IDLE_CPU), until(-100, TRAINING, SPINNING), until(-100, TRAINING, UNUSED)
FOUND = {
    "deadlocked": ("Idle", -100),
    "for-days": ("Idle", -2 * 24 * 60),
    "never-worked": ("Idle", -180),
    "its-total-repeated": ("Idle", -180),
    "two-replicas": ("Idle", -180),
    "reset": ("Idle", -100),
    "name-used-again": ("Idle", -45),
    "after-a-gap": ("Idle", -60),
    "scraped-each-minute": ("Idle", -100),
    "impatient": ("Idle", -10),
    'odd.n\\me"(': ("Idle", -100),
    "all-quiet": ("Idle", -50),
    "independent": ("Idle", -180),
    "idle-with-a-gpu": ("Idle", -100),
    "gpu-idle": ("GpuIdle", -100),
    "gpu-idle-exported": ("GpuIdle", -100),
    "gpu-idle-on-the-host": ("GpuIdle", -100),
    "spins": ("GpuSpin", -100),
    "spins-exported": ("GpuSpin", -100),
    "spins-after-computing": ("GpuSpin", -100),
    "spinning-gang": ("GpuSpin", -100),
    "stale-xid": ("GpuSpin", -100),
    "first-xid": ("GpuIdle", -100),
    "stated-gpu-unused": ("Hung", 0),
    "stated-gpu-spins": ("Hung", 0),
    "stated-no-exporter": ("Hung", 0),
}
"""By workload: the finding, and its since."""


def without_gpus(series):
    def pod(name, cpu=IDLE_CPU, traffic=4, **fields):
        return series.of_pod(running(name, **fields), cpu, traffic)

    yield from (
        pod("deadlocked", STOPS),
        pod("never-worked"),
        pod("its-total-repeated", 0.007),
        pod('odd.n\\me"(', STOPS),
    )
    yield series.of_pod(
        running("for-days", started=-4320), until(-2880, 1, IDLE_CPU), first=-4320, every=60, total=False
    )
    for replica in "ab":
        yield series.of_pod(running("two-replicas"), 0.007, 300, labels={"replica": replica})
    yield series.of_pod(running("reset"), STOPS, resets=[-20])
    yield series.of_pod(running("scraped-each-minute"), STOPS, every=60)
    yield from (pod("name-used-again", started=-45), pod("after-a-gap", between(-70, -60, None, IDLE_CPU)))
    yield pod("impatient", until(-10, 1, IDLE_CPU), idle_timeout="2m")
    yield from (pod(f"all-quiet-{it}", until(-50 - 50 * it, 1, IDLE_CPU), job="all-quiet", rank=it) for it in range(2))
    yield from (pod(f"independent-{it}", it or IDLE_CPU, job="independent", gang="false") for it in range(2))

    # Healthy, or unknown.
    yield from (pod("busy", 1), pod("light", 0.02), pod("downloading", traffic=2000), pod("young", started=-20))
    yield from (pod("a-burst", between(-15, -14.5, 1, IDLE_CPU)), pod("resumed", until(-1, IDLE_CPU, 1)))
    yield series.of_pod(running("busy-and-reset"), 1, resets=[-29, -15, -1])
    yield from (pod("scrapes-stopped", until(-3, IDLE_CPU, None)), pod("gap", between(-15, -10, None, IDLE_CPU)))
    yield from (pod("gap-in-traffic", traffic=between(-15, -10, None, 4)), pod("no-traffic", traffic=None))
    yield from (running("unscraped"), running("deadlocked", namespace="other"))
    yield from (pod("on-the-host", spec={"hostNetwork": True}), pod("on-a-tpu", requests={"google.com/tpu": "4"}))
    yield from (
        pod("patient", STOPS, idle_timeout="2h"),
        pod("off", idle_timeout="off"),
        pod("never-stuck", stuck_after="off"),
    )
    yield pod("a-service", spec={"restartPolicy": "Always"})
    yield series.of_pod(running("busy-sidecar", others=["upload"]), others={"upload": 0.5}, total=False)
    yield series.of_pod(running("main-unscraped", others=["upload"]), None, others={"upload": IDLE_CPU})
    yield from (pod(f"half-quiet-{it}", it or IDLE_CPU, job="half-quiet", rank=it) for it in range(2))
    yield from (pod(f"half-quiet-job-{it}", it or IDLE_CPU, job="half-quiet-job") for it in range(2))
    for name, (sign, rate) in {
        "writing": ("fs_writes_bytes", 32768),
        "throttled": ("cpu_cfs_throttled_periods", 10),
    }.items():
        series.add(f"container_{sign}_total", {"namespace": "ml", "pod": name, "container": "main"}, rate)
        yield pod(name)
    series.of_pod(running("elsewhere"), labels={"cluster": "a"})
    yield series.of_pod(running("elsewhere"), 1, labels={"cluster": "b"})


def with_gpus(series):
    def pod(name, shape, cpu=1, *, gpu=None, requests=GPU, **fields):
        return series.of_gpu(series.of_pod(running(name, requests=requests, **fields), cpu), shape, **(gpu or {}))

    def xid(shape, before, after):
        return lambda minute: shape(minute) | {"XID_ERRORS": before if minute < -101 else after}

    computing = SPINNING | {"POWER_USAGE": 900}
    yield from (pod("idle-with-a-gpu", RESTS, STOPS), pod("gpu-idle", RESTS), pod("spins", HANGS))
    yield from (
        pod(f"{name}-exported", it, gpu={"exported": True}) for name, it in {"gpu-idle": RESTS, "spins": HANGS}.items()
    )
    yield pod("gpu-idle-on-the-host", RESTS, STOPS, spec={"hostNetwork": True})
    yield pod("spins-after-computing", until(-100, computing, SPINNING))
    yield from (pod("stale-xid", xid(HANGS, 43, 43)), pod("first-xid", xid(RESTS, None, 48)))
    yield from (pod(f"spinning-gang-{it}", xid(HANGS, 0, 79 * it), job="spinning-gang", rank=it) for it in range(2))
    yield series.of_pod(running("spinning-gang-2", job="spinning-gang", rank=2), 1)
    for name, shape in {"gpu-unused": UNUSED, "gpu-spins": HANGS, "gpu-works": TRAINING, "no-exporter": None}.items():
        yield stated_idle(pod(f"stated-{name}", shape, IDLE_CPU, on_hang="fail"), 0)

    # Healthy, or unknown.
    yield from (pod("training", TRAINING), pod("only-on-its-gpu", TRAINING, IDLE_CPU), pod("compute-bound", computing))
    yield from (pod("always-low-power", SPINNING), pod("gpu-unscraped", None, IDLE_CPU))
    yield from (pod("a-kernel", between(-15, -14, TRAINING, UNUSED)), pod("gpu-gap", between(-15, -10, None, UNUSED)))
    yield pod("peak-of-a-namesake", HANGS, started=-90)
    yield pod("one-of-two-unscraped", UNUSED, requests=TWO_GPUS)
    yield series.of_gpu(pod("one-of-two-works", UNUSED, requests=TWO_GPUS), TRAINING, number=1)
    yield pod("mig", UNUSED, IDLE_CPU, gpu={"labels": {"GPU_I_ID": "3"}}, requests={"nvidia.com/mig-1g.10gb": "1"})
    yield pod("mig-by-the-usual-name", HANGS, gpu={"labels": {"GPU_I_ID": "3"}})
    yield from (pod(f"sharing-{it}", HANGS, gpu={"labels": {"UUID": "GPU-shared"}}) for it in range(2))
    yield pod("claims", None, IDLE_CPU, requests=None, spec={"resourceClaims": [{"name": "gpu"}]})
    yield from (pod(f"evaluating-{it}", HANGS if it else TRAINING, job="evaluating", rank=it) for it in range(2))


def to_come(series):
    """For a controller that starts at NOW."""
    for name, shapes in {
        "ends": [until(5, TRAINING, UNUSED), until(15, TRAINING, UNUSED)],
        "works": [UNUSED, TRAINING],
    }.items():
        for rank, shape in enumerate(shapes):
            pod = running(f"{name}-{rank}", namespace="later", started=-10, requests=GPU, job=name, rank=rank)
            yield series.of_gpu(series.of_pod(pod, 1, first=-10, last=70), shape, first=-10, last=70)


@pytest.fixture(scope="module")
def made_up():
    series = Series()
    return series, [*without_gpus(series), *with_gpus(series)], [*to_come(series)]


@pytest.fixture(scope="module")
def prometheus(cluster, made_up):
    address = NODE_ADDRESS if cluster.host.sealed else "127.0.0.1"
    with contextlib.closing(Prometheus(cluster.host, backfill=str(made_up[0]), address=address)) as prometheus:
        yield prometheus


@pytest.fixture(scope="module")
def saved(made_up, tmp_path_factory):
    (file := tmp_path_factory.mktemp("signals") / "pods.json").write_text(
        json.dumps({"kind": "List", "items": made_up[1]})
    )
    return file


@pytest.fixture(scope="module")
def ask(prometheus, saved):
    def ask(name, *flags, url=prometheus.url):
        result = command(name, "-f", saved, f"--now={at(0)}", f"--prometheus-url={url}", "-ojson", *flags)
        assert (result.returncode, result.stderr.count("Prometheus")) == (0, 0), result.stderr
        return {it["name"]: it for it in json.loads(result.stdout) if it["namespace"] == "ml" or name == "audit"}

    return ask


@pytest.fixture(scope="module")
def rows(ask):
    return ask("audit")


def test_just_the_stuck_work_is_found_and_dated(rows):
    assert {name: row["finding"] for name, row in rows.items()} == {name: it for name, (it, _) in FOUND.items()}
    late = {
        name: (datetime.fromisoformat(row["since"]) - NOW).total_seconds() / 60 - FOUND[name][1]
        for name, row in rows.items()
    }
    assert {name: it for name, it in late.items() if not -1 <= it <= 1} == {}
    assert {row["namespace"] for row in rows.values()} == {"ml"}


def test_a_message_has_its_figures_and_only_an_xid_of_the_pod_s_own_time(rows):
    assert (
        "for 30m or more. Seen of pod two-replicas: 0.70% of a core, 300 B/s of traffic."
        in rows["two-replicas"]["message"]
    )
    assert "100% use of its GPU, 0% memory traffic, 210 W against a peak of 950 W." in rows["spins"]["message"]
    assert (
        f"GPU 0 of pod spinning-gang-1, on node node-b, reported XID 79 by {at(-100)}"
        in rows["spinning-gang"]["message"]
    )
    assert "XID 48" in rows["first-xid"]["message"]
    assert "XID" not in rows["stale-xid"]["message"]
    assert (len(rows["spinning-gang"]["pods"]), rows["spinning-gang"]["held"]["nvidia.com/gpu"]) == (3, 2)


def test_only_a_rule_ends_idle_work_and_a_gpu_holds_back_the_agent(ask, tmp_path):
    def ended(*flags):
        return {name for name, it in ask("explain", *flags).items() if it["action"] == "finish"}

    by_the_agent = {"stated-gpu-unused", "stated-no-exporter"}
    assert ended() == by_the_agent

    rules = [rule("Wasteful", lasting="1h", finding="GpuIdle"), rule("Spins", "warn", finding="GpuSpin")]
    flag = policies.publish(tmp_path, rules=[*rules, rule("Sly", finding="Spins")])
    assert ended(flag) - by_the_agent == {
        "idle-with-a-gpu",
        "first-xid",
        *(it for it in FOUND if it.startswith("gpu-idle")),
    }


def test_no_rule_may_fail_a_spin_and_one_that_lacks_prometheus_is_told_of(saved, tmp_path):
    refused = command("audit", "-f", saved, policies.publish(tmp_path, rules=[rule("Spins", finding="GpuSpin")]))
    unasked = command("audit", "-f", saved, policies.publish(tmp_path, rules=[rule("Sleeps", finding="Idle")]))

    assert (refused.returncode, "GpuSpin can only be warned of" in refused.stderr) == (2, True)
    assert "judging without the rule Sleeps" in unasked.stderr


def test_a_matcher_picks_one_cluster_and_stays_a_value(ask, prometheus, saved):
    assert ask("audit", '--prometheus-matcher={cluster=~"a|c"}')["elsewhere"]["finding"] == "Idle"
    assert "elsewhere" not in ask("audit", "--prometheus-matcher=cluster=b")

    flags = [f"--now={at(0)}", f"--prometheus-url={prometheus.url}", r'--prometheus-matcher=cluster="a\"} or {a=\""']
    result = command("audit", "-f", saved, *flags)
    assert "has no recent container_cpu_usage_seconds_total" in result.stderr
    assert "Idle" not in result.stdout


def test_the_python_function_and_a_service_give_the_same(cluster, api, kubeconfig, prometheus, saved, rows):
    if not cluster.host.sealed:
        pytest.skip("needs root, as the API server does not proxy to its own loopback")
    api.create("services", {"metadata": {"name": "prometheus"}, "spec": {"ports": [{"name": "web", "port": 80}]}})
    # The proxy goes only to the address of a pod.
    api.create("pods", {"metadata": {"name": "prometheus"}, "spec": running("it")["spec"]})
    api.patch("pods/prometheus/status", {"status": {"podIP": NODE_ADDRESS}})
    target = {"kind": "Pod", "name": "prometheus", "namespace": api.namespace}
    subset = {
        "addresses": [{"ip": NODE_ADDRESS, "targetRef": target}],
        "ports": [{"name": "web", "port": prometheus.port}],
    }
    api.create("endpoints", {"metadata": {"name": "prometheus"}, "subsets": [subset]})

    for source in (prometheus.url, lastcall.Prometheus(f"service://{api.namespace}/prometheus:web")):
        found = lastcall.audit(saved, now=NOW, prometheus=source, kubeconfig=kubeconfig)
        assert [it.to_dict() for it in found] == [*rows.values()]


async def under_a_controller(prometheus, pods, tmp_path, is_down=lambda minute: False, outsiders=()):
    """An hour on virtual time. Returns the minute of each pod's first write."""
    policies.publish(tmp_path, rules=[rule("Wasteful", lasting="5m", finding="GpuIdle")])
    world = virtual.World(file=PolicyFile.read(tmp_path / "policy.yaml"))

    async def source(query):
        if is_down(world.clock.steady() / 60):
            raise NoAnswerError("down")
        return prometheus.ask(query.endpoint, query.parameters)

    def answer(request):
        if request.route.resource == "pods/status":
            (pod,) = (it for it in pods if it["metadata"]["name"] == request.route.name)
            world.put(virtual.finished(json.loads(json.dumps(pod)), "Failed", "Wasteful"))
        return json.dumps(
            {"kind": "PodList", "metadata": {"resourceVersion": "1"}, "items": [*pods, *outsiders]}
        ).encode()

    poller = Poller(world.cache, lastcall.Prometheus(prometheus.url), source, world.clock)
    world.client.answer = answer
    for pod in pods:
        world.put(pod)
    world.cache.synced.set()
    async with world.leading():
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(poller.run(), 3600)
    return {it.route.name: it.at / 60 for it in reversed(world.client.writes())}


@pytest.mark.looptime
async def test_a_rule_ends_a_gang_once_its_last_gpu_has_rested_and_spares_one_that_works(prometheus, made_up, tmp_path):
    ended = await under_a_controller(prometheus, made_up[2], tmp_path)

    assert ended == dict.fromkeys(["ends-0", "ends-1"], pytest.approx(15 + 30 + 5, abs=1))


@pytest.mark.looptime
async def test_nothing_is_ended_while_prometheus_is_down(prometheus, made_up, tmp_path):
    ended = await under_a_controller(prometheus, made_up[2], tmp_path, between(49, 56, True, False))

    assert ended == dict.fromkeys(["ends-0", "ends-1"], pytest.approx(56.3, abs=0.3))


@pytest.mark.looptime
async def test_a_member_that_is_not_opted_in_holds_the_gang(prometheus, made_up, tmp_path):
    outsider = running("ends-2", namespace="later", requests=GPU, job="ends", rank=2)

    assert await under_a_controller(prometheus, made_up[2], tmp_path, outsiders=[outsider]) == {}
