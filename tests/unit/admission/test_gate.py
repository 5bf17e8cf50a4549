"""The gate's timing and bounds, on virtual time."""

import asyncio
import json

import pytest

from lastcall._core import Sight
from lastcall.admission.gate import Gate
from lastcall.admission.review import Review
from tests.support.admission import binding
from tests.support.recorded import HEALTHY, STUCK
from tests.support.virtual import World, finished, pod

pytestmark = pytest.mark.looptime

NODE = pod(STUCK, "any")["spec"]["nodeName"]


def torn_down(name):
    thing = finished(pod(STUCK, name))
    thing["status"]["containerStatuses"][1]["state"] = {"terminated": {"exitCode": 143}}
    thing["status"]["conditions"] = [
        it for it in thing["status"]["conditions"] if it["type"] != "PodReadyToStartContainers"
    ]
    return thing


class Gated(World):
    """Its API server cannot say what fits, unless a test has it."""

    def __init__(self, **options):
        super().__init__()
        self.client.answer = lambda _: 500
        self.gate = Gate(
            self.cache, self.client, self.clock, **{"bypassed": {"kube-system"}, "is_open": False} | options
        )

    async def bind(self, name="new", namespace="default", timeout=10):
        """Whether it was admitted, and after how long."""
        began = self.clock.steady()
        answer = await self.gate.review(Review("uid", namespace, True, False, binding(name, NODE)), timeout)
        return answer["response"]["allowed"], pytest.approx(self.clock.steady() - began, abs=0.06)

    def later(self, seconds, thing):
        asyncio.get_running_loop().call_later(seconds, self.put, thing)


async def test_a_node_with_no_teardown_costs_no_wait_and_no_request():
    world = Gated()
    world.put(pod(HEALTHY, "working")), world.put(torn_down("old"))

    assert await world.bind() == (True, 0)
    assert world.client.requests == []


async def test_a_binding_waits_for_the_teardowns_that_it_found_and_not_for_later_ones():
    world = Gated()
    world.put(finished(pod(STUCK, "first")))
    world.later(1, finished(pod(STUCK, "second"))), world.later(2, torn_down("first"))

    assert await world.bind() == (True, 2)
    assert world.client.requests == []


async def test_a_teardown_that_the_watch_brings_just_after_the_binding_counts():
    world = Gated()
    world.put(pod(HEALTHY, "hasty", drain="0s"))
    world.later(0.2, finished(pod(STUCK, "hasty"))), world.later(3, torn_down("hasty"))

    assert await world.bind() == (True, 3)


@pytest.mark.parametrize(("timeout", "answered"), [(10, 4), (3, 1.8)])
async def test_it_refuses_in_time_when_it_cannot_tell_what_fits(timeout, answered):
    world = Gated()
    world.put(finished(pod(STUCK, "slow")))

    assert await world.bind(timeout=timeout) == (False, answered)
    world.client.answer = lambda _: "hang"
    assert await world.bind(timeout=timeout) == (False, timeout - 0.2)


async def test_a_teardown_that_never_ends_does_not_close_the_node():
    world = Gated()
    world.put(finished(pod(STUCK, "slow")))
    await asyncio.sleep(61)

    assert await world.bind() == (True, 0)


async def test_a_blind_replica_asks_the_server_and_admits_if_that_fails_too():
    world = Gated()
    world.see(Sight.BLIND)
    assert await world.bind() == (True, 0)

    listed = json.dumps({"metadata": {"resourceVersion": "1"}, "items": [finished(pod(STUCK, "unseen"))]}).encode()
    newcomer = json.dumps({"metadata": {"resourceVersion": "1"}, "items": [pod(HEALTHY, "new")]}).encode()
    full = json.dumps({"status": {"allocatable": {"pods": "1"}}}).encode()
    world.client.answer = lambda it: full if it.route.name else newcomer if it.route.namespace else listed

    assert await world.bind() == (False, 0)


async def test_what_waits_is_bounded():
    world = Gated()
    world.put(finished(pod(STUCK, "slow")))
    world.later(1, torn_down("slow"))

    answers = await asyncio.gather(*(world.bind(f"pod-{number}") for number in range(300)))

    assert answers == [(True, 1)] * 256 + [(False, 0)] * 44


async def test_a_replica_that_is_stopping_answers_at_once():
    world = Gated()
    world.put(finished(pod(STUCK, "slow")))
    asyncio.get_running_loop().call_later(1, world.gate.stop_waiting)

    assert [await world.bind(), await world.bind()] == [(False, 1), (False, 0)]


async def test_bypassed_namespaces_and_an_open_gate_never_wait():
    for world, namespace in ((Gated(), "kube-system"), (Gated(is_open=True), "default")):
        world.put(finished(pod(STUCK, "slow")))
        assert await world.bind(namespace=namespace) == (True, 0)
